"""The online code of Voita and Titov (2020): the description length of the training labels.

The first block of sentences has a uniform code. Each later block is encoded with a probe that was
trained on the preceding blocks.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wordshapes.probes.classifier import Classifier
from wordshapes.probes.groups import group_by_length
from wordshapes.probes.training import Chunk, build_chunks
from wordshapes.treebank.trees import Sentence

BLOCK_END_FRACTIONS = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.0625, 0.125, 0.25, 0.5, 1)


class Block(NamedTuple):
    training_chunks: list[Chunk]  # the sentences of all preceding blocks
    chunks: list[Chunk]


def build_blocks(
    tasks: Sequence[Classifier],
    sentences: Sequence[Sentence],
    starts: Sequence[int],
    seed: int,
    device: str,
) -> list[Block]:
    """Shuffle `sentences` with `seed`, and return their blocks with the targets of `tasks`."""
    order = np.random.default_rng(seed).permutation(len(sentences))

    def build_subset(indices: np.ndarray) -> list[Chunk]:
        groups = group_by_length([sentences[i] for i in indices], [starts[i] for i in indices])
        return build_chunks(tasks, groups, seed, device)

    ends = {math.ceil(fraction * len(order)) for fraction in BLOCK_END_FRACTIONS}
    spans = itertools.pairwise(sorted({0, *ends}))
    return [Block(build_subset(order[:i]), build_subset(order[i:j])) for i, j in spans]


def compute_compression(
    task: Classifier, vectors: Tensor, blocks: list[Block], fit: Callable[[list[Chunk]], Tensor]
) -> Tensor:
    """Return the ratio of the uniform to the online code length, for each layer of `vectors`."""
    # Both lengths are summed on the CPU, because the `mps` device has no float64.
    uniform_length = online_length = torch.zeros(vectors.shape[:-2], dtype=torch.float64)
    for training_chunks, chunks in blocks:
        matrix = fit(training_chunks) if training_chunks else None
        for chunk in chunks:
            targets, class_count = chunk.targets[task.key], task.count_classes(chunk.length)
            code_length = targets[..., :class_count].sum().item() * math.log(class_count)
            uniform_length = uniform_length + code_length
            if matrix is None:
                online_length = online_length + code_length
            else:
                points = vectors.index_select(-2, chunk.rows).float() @ matrix
                losses = task.compute_word_losses(points.unflatten(-2, (-1, chunk.length)), targets)
                online_length = online_length + losses.sum((-2, -1)).cpu()
    return uniform_length / online_length
