"""Times a distance probe against the published method, and five probe tasks against two."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.plain import Example, train_reference_probe
from benchmarks.study import Study
from benchmarks.timing import compare_speed, print_comparison, time_call
from wordshapes.compute import resources
from wordshapes.compute.torch_runtime import limit_torch_threads, select_precision
from wordshapes.encoders.states import States
from wordshapes.probes.grid import GridScorer, get_matrix_name
from wordshapes.probes.groups import build_gold_groups, group_by_length
from wordshapes.probes.score_files import GridCell, Scores
from wordshapes.probes.scoring import summarize_scores
from wordshapes.probes.settings import ProbeSettings
from wordshapes.probes.sweep import train_probes
from wordshapes.probes.tasks.distance import Distance
from wordshapes.probes.training import Chunk, build_chunks, fit_matrix
from wordshapes.treebank.trees import compute_tree_metrics

TASK, CELL = Distance(), GridCell(layer=7, rank=128)


def time_distance_probe(study: Study) -> None:
    """Print the training times of one probe on `study`, excluding the gold distances."""
    states, device = States.open(study.directory / "data/states/bert"), resources.select_device()
    chunks = build_training_chunks(states, device)
    vectors = states.mmap_layer("train", CELL["layer"])
    arguments = vectors.to(device), chunks, ProbeSettings(encoder=""), 0, select_precision(device)
    datasets = [load_examples(states, split, device) for split in ("train", "dev")]

    with limit_torch_threads():
        timing = time_call(lambda: fit_matrix(TASK, CELL["rank"], *arguments).cpu())
    reference_timing = time_call(lambda: train_reference_probe(*datasets, CELL["rank"]).cpu())

    seconds, matrices = zip(timing, reference_timing, strict=True)
    results = [f"UUAS {score_on_dev(states, matrix)['uuas']:.4f}" for matrix in matrices]
    print_comparison(
        "One distance probe, rank 128", "the published recipe, in torch", seconds, results
    )


def time_tasks(study: Study) -> None:
    """Print the times of the `probe` stage on every layer of `study`, for two and five tasks."""
    states = States.open(study.directory / "data/states/bert")

    def run_sweep(task_names: list[str] | None) -> str:
        settings = ProbeSettings(encoder="", tasks=task_names)
        with TemporaryDirectory() as directory:
            train_probes(states, settings, 0, Path(directory, "timed"))
        return f"{len(states.layers)} layers"

    candidates = partial(run_sweep, ["distance", "depth"]), partial(run_sweep, None)
    compare_speed("Distance and depth probes", "all five tasks", *candidates)


def build_training_chunks(states: States, device: str) -> list[Chunk]:
    groups = group_by_length(states.sentences("train"), states.starts["train"])
    return build_chunks([TASK], groups, 0, device)


def load_examples(states: States, split: str, device: str) -> list[Example]:
    vectors = states.mmap_layer(split, CELL["layer"]).float().to(device)
    distances = (compute_tree_metrics(np.array([s.heads]))[0][0] for s in states.sentences(split))
    return [
        (vectors[start : start + len(gold)], torch.from_numpy(gold).to(device))
        for start, gold in zip(states.starts[split], distances, strict=True)
    ]


def score_on_dev(states: States, matrix: torch.Tensor) -> Scores:
    matrices = {get_matrix_name(TASK, CELL): matrix.numpy()}
    gold = build_gold_groups(states.sentences("dev"), states.starts["dev"], "upos")
    [scores] = GridScorer([TASK], matrices, states, "dev", gold).score_cells([CELL])
    return summarize_scores([TASK], scores)
