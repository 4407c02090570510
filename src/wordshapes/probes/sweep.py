"""Trains a probe for every task, layer and rank, and selects each task's best on the dev split."""

import json
import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wordshapes.compute.torch_runtime import (
    explain_out_of_memory,
    get_precision_name,
    map_parallel,
    select_precision,
)
from wordshapes.core.progress import show_progress
from wordshapes.encoders.encoder import check_layers, check_ranks
from wordshapes.encoders.states import States, get_vectors_path
from wordshapes.probes.classifier import Classifier
from wordshapes.probes.grid import GridScorer, get_matrix_name
from wordshapes.probes.groups import build_gold_groups, group_by_length
from wordshapes.probes.jobs import COMPRESSION_SUFFIX, Job, JobRunner
from wordshapes.probes.online_code import build_blocks
from wordshapes.probes.registry import load_task_classes
from wordshapes.probes.score_files import GridCell, Scores
from wordshapes.probes.scoring import summarize_scores
from wordshapes.probes.settings import ProbeSettings
from wordshapes.probes.task import Arrays, Task, filter_annotated_tasks
from wordshapes.probes.training import build_chunks, get_epoch_count, select_probe_device
from wordshapes.storage.checkpoints import open_checkpoint_directory
from wordshapes.storage.digests import compute_source_digest
from wordshapes.storage.files import write_directory_atomically, write_file_atomically
from wordshapes.storage.seed_runs import merge_seed_runs
from wordshapes.storage.serialization import SavedModel, get_provenance, read_tensors, write_tensors
from wordshapes.treebank.trees import Sentence

DEFAULT_RANK = 128


def train_probes(
    states: States, settings: ProbeSettings, seed: int, directory: Path, location: str = "probe"
) -> None:
    """Train the probes of `settings` on `states`, and save them in `directory`.

    An interrupted run resumes from its completed jobs. Error messages start with `location`.
    """
    seeds = settings.seeds or [seed if settings.seed is None else settings.seed]
    with ExitStack() as checkpoints:  # Each run's checkpoint is kept until all runs are saved.
        runs = [_train_run(states, settings, s, directory, location, checkpoints) for s in seeds]
        with write_directory_atomically(directory) as staging:
            merge_seed_runs(*runs).write(staging)


def _train_run(
    states: States,
    settings: ProbeSettings,
    seed: int,
    directory: Path,
    location: str,
    checkpoints: ExitStack,
) -> SavedModel:
    cells = _list_cells(states, settings, location)
    dev = build_gold_groups(states.sentences("dev"), states.starts["dev"], settings.punctuation)
    sentences, starts = sample_sentences(states, settings.train_sentences, seed)
    classes = load_task_classes(settings.tasks or ())
    names = [name for name in classes if not settings.tasks or name in settings.tasks]
    tasks = [classes[name](classes[name].labels_in(sentences)) for name in names]
    tasks = filter_annotated_tasks(tasks, sentences, location)
    control_seed = seed if settings.control_tasks else None
    control_tasks = [
        task for task in tasks if settings.control_tasks and isinstance(task, Classifier)
    ]
    all_tasks = [*tasks, *(replace(task, control_seed=seed) for task in control_tasks)]
    device = select_probe_device(all_tasks, sentences, states.width, cells[-1]["rank"])
    precision = select_precision(device)
    with explain_out_of_memory("Lower `train_sentences`, or use the CPU."):
        chunks = build_chunks(all_tasks, group_by_length(sentences, starts), seed, device)
        blocks = (
            build_blocks(control_tasks, sentences, starts, seed, device) if control_tasks else []
        )
    info: dict[str, Any] = {
        "shape": "probe",
        "settings": settings.model_dump(mode="json"),
        "seed": seed,
        "control_seed": control_seed,
        "encoder": states.encoder,
        "encoder_path": _make_relative(Path(states.encoder["settings"]["path"]), directory),
        "train_sentences": len(sentences),
        "labels": {task.name: task.labels for task in tasks if task.labels},
        "made_with": get_provenance(device, get_precision_name(precision), "torch"),
        "epochs": get_epoch_count(settings, len(chunks)),
    }
    runner = JobRunner(states, chunks, blocks, settings, seed, device, precision)
    inputs = [*sorted(states.directory.glob("*.json")), get_vectors_path(states.directory, "train")]
    identity = json.dumps([info, compute_source_digest()])

    name = f"probe@{directory.name}" + (f".seed{seed}" if settings.seeds else "")
    checkpoint = checkpoints.enter_context(open_checkpoint_directory(name, identity, inputs))
    results = _run_jobs(runner, runner.list_jobs(all_tasks, cells), checkpoint)
    matrices = {key: a for key, a in results.items() if not key.endswith(COMPRESSION_SUFFIX)}
    scorer = GridScorer(tasks, matrices, states, "dev", dev, control_seed)
    scores = [summarize_scores(tasks, columns) for columns in scorer.score_cells(cells)]
    info["grid"] = [
        {**cell, "dev": dev_scores, "train": _get_compressions(control_tasks, cell, results)}
        for cell, dev_scores in zip(cells, scores, strict=True)
    ]
    info |= {task.name: _select_best_cell(task, cells, scores) for task in tasks}
    return SavedModel(info, matrices)


def _run_jobs(runner: JobRunner, jobs: list[Job], checkpoint: Path) -> Arrays:
    """Run those of `jobs` that have no file in `checkpoint`, and return the results of all."""
    pending_jobs = [job for job in jobs if not (checkpoint / job.name).exists()]
    with show_progress("Training probes", len(pending_jobs)) as advance:
        for job, tensors in zip(
            pending_jobs, map_parallel(runner, pending_jobs, cluster=True), strict=True
        ):
            with write_file_atomically(checkpoint / job.name) as temporary_path:
                write_tensors(temporary_path, tensors)
            advance(1)
    return {key: a for job in jobs for key, a in read_tensors(checkpoint / job.name).items()}


def _list_cells(states: States, settings: ProbeSettings, location: str) -> list[GridCell]:
    layers = sorted(set(settings.layers or states.layers))
    check_layers(layers, states.layers, f"{location}.layers")
    requested_ranks = settings.ranks or [min(DEFAULT_RANK, states.width)]
    ranks = sorted({states.width if rank == "full" else rank for rank in requested_ranks})
    check_ranks(ranks, states.width, f"{location}.ranks")
    return [GridCell(layer=layer, rank=rank) for layer in layers for rank in ranks]


def sample_sentences(
    states: States, limit: int | None, seed: int
) -> tuple[list[Sentence], list[int]]:
    """Return at most `limit` training sentences, and the row index of each one's first word."""
    sentences, starts = states.sentences("train"), states.starts["train"]
    indices = sorted(np.random.default_rng(seed).permutation(len(sentences))[:limit])
    return [sentences[index] for index in indices], [starts[index] for index in indices]


def _get_compressions(tasks: list[Classifier], cell: GridCell, results: Arrays) -> Scores:
    names = {task.metric_prefix: get_matrix_name(task, cell) + COMPRESSION_SUFFIX for task in tasks}
    return {f"{prefix}compression": round(results[names[prefix]].item(), 4) for prefix in names}


def _select_best_cell(task: Task, cells: list[GridCell], scores: list[Scores]) -> GridCell:
    """Maximize the first metric. Break ties by later metrics, then by lowest layer and rank."""
    names = [name for name, metric in task.metrics.items() if not metric.is_control]
    sort_keys = [[cell_scores.get(name) or 0 for name in names] for cell_scores in scores]
    return cells[sort_keys.index(max(sort_keys))]


def _make_relative(path: Path, directory: Path) -> str:
    """Rebase a relative `path` on `directory`, so that the study can be moved."""
    return (path if path.is_absolute() else Path(os.path.relpath(path, directory))).as_posix()
