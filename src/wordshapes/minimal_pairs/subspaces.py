"""The subspaces to intervene in, at each layer: a probe's, the class means', and random ones."""

import numpy as np
from threadpoolctl import threadpool_limits

from wordshapes.core.errors import UserError
from wordshapes.encoders.states import States
from wordshapes.minimal_pairs.score_files import CLASS_MEAN, CONTROL, PROBE
from wordshapes.minimal_pairs.settings import MinimalPairSettings
from wordshapes.probes.grid import get_matrix_name
from wordshapes.probes.labels import LabelTask
from wordshapes.probes.registry import load_saved_tasks
from wordshapes.probes.score_files import GridCell
from wordshapes.probes.sweep import sample_sentences
from wordshapes.storage.seed_runs import split_seed_runs
from wordshapes.storage.serialization import SavedModel

CONTROL_COUNT = 3  # random subspaces per layer
MAX_SENTENCES = 5000  # of the probe's training sentences, for the means and the covariance


@threadpool_limits.wrap(1)  # BLAS rounding depends on the thread count.
def compute_subspaces(
    probe: SavedModel, states: States, settings: MinimalPairSettings
) -> SavedModel:
    """Return the subspaces for `settings`, from `probe` and the `states` that it was trained on.

    The tensors are `LAYER.mean`, and orthonormal bases (width, rank) named `LAYER.KIND.NUMBER`.
    """
    tasks = {task.name: task for task in load_saved_tasks(probe.info)}
    task_name = settings.task or (probe.info["settings"]["tasks"] or list(tasks))[0]
    if task_name not in tasks:
        raise UserError(f"the probe has no task {task_name!r}. Set `task` to one of {list(tasks)}.")
    task, runs = tasks[task_name], split_seed_runs(probe)
    probe_layers = {cell["layer"] for cell in probe.info["grid"]}
    layers = sorted(set(settings.layers or probe_layers - {states.encoder["model_layers"]}))
    sentence_count = min(probe.info["train_sentences"], MAX_SENTENCES)
    sentences, starts = sample_sentences(states, sentence_count, probe.info["seed"])
    rows = np.concatenate(
        [start + np.arange(len(s.words)) for s, start in zip(sentences, starts, strict=True)]
    )
    if is_label_task := isinstance(task, LabelTask):
        labels = np.concatenate([sentence.get_labels(task_name) for sentence in sentences])

    tensors = {}
    for layer in layers:
        vectors = states.mmap_layer("train", layer)[rows].double().numpy()
        vectors -= (mean := vectors.mean(0))
        name = get_matrix_name(task, GridCell(layer=layer, rank=probe.info[task_name]["rank"]))
        matrices = {PROBE: [run.tensors[name].astype(float) for run in runs]}
        if is_label_task:
            class_means = [vectors[labels == c].mean(0) for c in task.labels if c in labels]
            matrices[CLASS_MEAN] = [np.transpose(class_means)]
            # Only the differences between classes matter, so k classes span k - 1 dimensions.
            matrices = {kind: [np.diff(m) for m in group] for kind, group in matrices.items()}
        # A Gaussian combination of centered states has their covariance.
        rng = np.random.default_rng([probe.info["seed"], layer])
        shape = len(vectors), np.linalg.matrix_rank(matrices[PROBE][0])
        matrices[CONTROL] = [vectors.T @ rng.standard_normal(shape) for _ in range(CONTROL_COUNT)]
        tensors[f"{layer}.mean"] = mean.astype(np.float32)
        for kind, group in matrices.items():
            for number, matrix in enumerate(group):
                tensors[f"{layer}.{kind}.{number}"] = _find_orthonormal_basis(matrix)
    info = {
        "task": task_name,
        "is_label_task": is_label_task,
        "layers": layers,
        "counts": {kind: len(group) for kind, group in matrices.items()},
    }
    return SavedModel(info, tensors)


def _find_orthonormal_basis(matrix: np.ndarray) -> np.ndarray:
    singular_vectors = np.linalg.svd(matrix, full_matrices=False).U
    return singular_vectors[:, : np.linalg.matrix_rank(matrix)].astype(np.float32)
