"""Fits a probe's matrix with Adam, for one layer or for several in one batched matrix product."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wordshapes.compute import resources
from wordshapes.compute.device_check import select_verified_device
from wordshapes.compute.torch_runtime import get_precision_name, select_precision
from wordshapes.probes.groups import SentenceGroup, group_by_length
from wordshapes.probes.settings import ProbeSettings
from wordshapes.probes.task import Arrays, Task
from wordshapes.treebank.trees import Sentence

WORDS_PER_CHUNK = 256
# A small treebank needs MIN_STEPS, but not large batches. A single sentence length per batch would
# lower UUAS by one point.
MIN_CHUNKS_PER_STEP, MAX_CHUNKS_PER_STEP = 2, 4
DEFAULT_EPOCHS, MIN_STEPS = 6, 200
WARMUP_FRACTION = 0.05  # After the warmup, the learning rate decays linearly to zero.
INITIAL_NORM = 0.1  # A small initial matrix reduces overfitting on a small treebank.
BETA1, BETA2 = 0.9, 0.99
SCALE_SAMPLE_WORDS = 8192


@dataclass(frozen=True)
class Chunk:
    """Sentences of n words each, with about WORDS_PER_CHUNK words in total."""

    rows: Tensor  # (sentences * n,): row indices in the stored vectors
    length: int  # n
    targets: dict[str, Tensor]  # by task key


def build_chunks(
    tasks: Sequence[Task], groups: list[SentenceGroup], seed: int, device: str
) -> list[Chunk]:
    """Shuffle and split each of `groups`. Return chunks on `device` with the targets of `tasks`."""
    rng, chunks = np.random.default_rng(seed), []
    for group in groups:
        chunk_count = min(math.ceil(group.rows.size / WORDS_PER_CHUNK), len(group.rows))
        targets = {task.key: task.targets(group) for task in tasks}
        for indices in np.array_split(rng.permutation(len(group.rows)), chunk_count):
            rows = torch.from_numpy(group.rows[indices]).to(device)
            tensors = {key: torch.from_numpy(a[indices]).to(device) for key, a in targets.items()}
            chunks.append(Chunk(rows.flatten(), rows.shape[1], tensors))
    return chunks


def fit_matrix(
    task: Task,
    rank: int,
    vectors: Tensor,
    chunks: list[Chunk],
    settings: ProbeSettings,
    seed: int,
    precision: torch.dtype,
) -> Tensor:
    """Train `task` on `vectors` (..., rows, width), and return its matrix (..., width, columns)."""
    rng = np.random.default_rng(seed)
    epochs = get_epoch_count(settings, len(chunks))
    order = np.concatenate([rng.permutation(len(chunks)) for _ in range(epochs)])
    chunks_per_step = np.clip(len(order) / MIN_STEPS, MIN_CHUNKS_PER_STEP, MAX_CHUNKS_PER_STEP)
    step_count = math.ceil(len(order) / chunks_per_step)
    # Scaling the matrix's rows is equivalent to standardizing the inputs, and is cheaper.
    scale = _estimate_input_scale(task, vectors, chunks, rng)
    *batch_shape, _, width = vectors.shape
    shape = width, task.columns(rank)
    unit_rms = 1 / math.sqrt(math.prod(shape))  # of the entries of a matrix whose norm is 1
    initial_matrix = rng.standard_normal(shape, np.float32) * INITIAL_NORM * unit_rms
    matrix = torch.from_numpy(initial_matrix).to(vectors.device).repeat(*batch_shape, 1, 1)

    # torch.optim.Adam rounds differently, and its first use takes over a second to import.
    first_moment, second_moment = torch.zeros_like(matrix), torch.zeros_like(matrix)
    peak_learning_rate = settings.learning_rate * task.learning_rate_scale * unit_rms
    for step, indices in enumerate(np.array_split(order, step_count), 1):
        batch = [chunks[index] for index in indices]
        gradient = compute_gradient(task, (matrix * scale).to(precision), vectors, batch) * scale
        first_moment.lerp_(gradient, 1 - BETA1)
        second_moment.lerp_(gradient.square_(), 1 - BETA2)
        schedule_factor = min(step / (WARMUP_FRACTION * step_count), 1 - (step - 1) / step_count)
        bias_correction = math.sqrt(1 - BETA2**step) / (1 - BETA1**step)
        step_size = peak_learning_rate * schedule_factor * bias_correction
        matrix.addcdiv_(first_moment, second_moment.sqrt().add_(1e-8), value=-step_size)
    return matrix * scale


def compute_gradient(task: Task, matrix: Tensor, vectors: Tensor, batch: list[Chunk]) -> Tensor:
    """Return the gradient of the summed loss of `batch` with respect to `matrix`, in its dtype."""
    inputs = vectors.index_select(-2, torch.cat([chunk.rows for chunk in batch])).to(matrix.dtype)
    chunk_points = (inputs @ matrix).float().split([len(chunk.rows) for chunk in batch], -2)
    gradients = [
        task.gradient(points.unflatten(-2, (-1, chunk.length)), chunk.targets[task.key])
        for points, chunk in zip(chunk_points, batch, strict=True)
    ]
    return inputs.mT @ torch.cat([g.flatten(-3, -2) for g in gradients], -2).to(matrix.dtype)


def get_epoch_count(settings: ProbeSettings, chunk_count: int) -> int:
    """Return `settings.epochs`, or a default that reaches MIN_STEPS on `chunk_count` chunks."""
    min_epochs = math.ceil(MIN_STEPS * MIN_CHUNKS_PER_STEP / chunk_count)
    return settings.epochs or max(DEFAULT_EPOCHS, min_epochs)


def select_probe_device(tasks: list[Task], sentences: list[Sentence], width: int, rank: int) -> str:
    """Return the training device, after comparing its gradients for `tasks` with a CPU's."""
    precision, sample = select_precision(resources.select_device()), sentences[:16]
    layer_count = 2  # A GPU trains several layers in one batched matrix product.

    def compute_gradients(device: str) -> Arrays:
        generator = torch.Generator().manual_seed(0)
        *starts, row_count = 0, *itertools.accumulate(len(s.words) for s in sample)
        chunks = build_chunks(tasks, group_by_length(sample, starts), 0, device)
        vectors = torch.randn(layer_count, row_count, width, generator=generator).to(device)
        gradients = {}
        for task in tasks:
            matrix = torch.randn(layer_count, width, task.columns(rank), generator=generator)
            matrix = (matrix / math.sqrt(matrix[0].numel())).to(device, precision)
            gradient = compute_gradient(task, matrix, vectors, chunks)
            gradients[f"{task.key} gradient"] = gradient.float().cpu().numpy()
        return gradients

    return select_verified_device(compute_gradients, get_precision_name(precision))


def _estimate_input_scale(
    task: Task, vectors: Tensor, chunks: list[Chunk], rng: np.random.Generator
) -> Tensor:
    """Return the reciprocal of each dimension's root mean square, as (..., width, 1)."""
    rows = torch.cat([chunk.rows for chunk in chunks])
    sample = vectors[..., rows[rng.permutation(len(rows))[:SCALE_SAMPLE_WORDS]], :].float()
    if task.is_translation_invariant:
        sample = sample - sample.mean(-2, keepdim=True)
    rms = sample.square().mean(-2).sqrt()
    # The clamp bounds the amplification of a dimension that is nearly constant in the sample.
    return 1 / rms.clamp_min(rms.median(-1, keepdim=True).values / 10 + 1e-12).unsqueeze(-1)
