"""Maps boxes to vectors whose cosine is the correlation of the boxes."""

from collections.abc import Callable

import numpy as np

from wordshapes.compute.parallel import map_threads
from wordshapes.embeddings.boxes.algebra import Box, BoxAlgebra
from wordshapes.embeddings.cosines import CosineIndex

BLOCK_SIZE = 2**16  # Values per block of the vocabulary, so that temporaries fit in the CPU cache.


class CorrelationIndex:
    """The directions of a vocabulary's `boxes`: their overlap gradients, minus the mean one."""

    def __init__(self, boxes: Box, counts: np.ndarray | None, algebra: BoxAlgebra) -> None:
        weights = np.ones(len(boxes.lower)) if counts is None else counts.clip(min=1) ** 0.75
        weights = (weights / weights.sum()).astype(np.float32)
        self.mean_box = Box(*(np.einsum("w,wd->d", weights, corner) for corner in boxes))
        self._compute_gradients = OverlapGradient(boxes, self.mean_box, algebra)
        gradients = map_blocks(self._compute_gradients, boxes)
        self._mean_gradient = np.einsum("w,wd->d", weights, gradients)
        gradients -= self._mean_gradient
        self.index = CosineIndex(gradients)

    def compute_directions(self, box: Box) -> np.ndarray:
        """Return the (..., 2 * dim) directions of `box`."""
        return self._compute_gradients(box) - self._mean_gradient


class OverlapGradient:
    """The gradient of log|A∩M| with respect to moving each face of M outward.

    M is `mean_box`, shrunk by one temperature at each face. A component is large where A extends
    beyond M, and largest where their intersection is narrow.
    """

    def __init__(self, boxes: Box, mean_box: Box, algebra: BoxAlgebra) -> None:
        # A hard box's gradient is a step function, so smooth it on the scale of the corners' std.
        corner_std = np.mean([corner[:1000].std(axis=0) for corner in boxes])
        temperature = max(algebra.intersection_temperature, float(corner_std), 1e-6)
        self._algebra = BoxAlgebra(temperature, min(algebra.volume_sharpness, 2 / temperature))
        self._mean_box = Box(mean_box.lower + temperature, mean_box.upper - temperature)

    def __call__(self, box: Box) -> np.ndarray:
        """Return the (..., 2 * dim) gradient for A = `box`."""
        algebra, mean = self._algebra, self._mean_box
        temperature = algebra.intersection_temperature
        # M's softmax weight in each face of A∩M. It is near 1 where A extends far beyond M.
        lower = _sigmoid((mean.lower - box.lower) / temperature)
        upper = _sigmoid((box.upper - mean.upper) / temperature)
        side = mean.upper - mean.lower - algebra.side_offset + temperature * np.log(lower * upper)
        exp_side = np.exp((algebra.volume_sharpness * side).clip(-10, 80))
        # The derivative of log softplus. The square root stops a few narrow sides from dominating.
        scale = np.sqrt(exp_side / (1 + exp_side) / np.log1p(exp_side))
        return np.concatenate([scale * lower, scale * upper], axis=-1)


def map_blocks(function: Callable[[Box], np.ndarray], boxes: Box) -> np.ndarray:
    """Return `function` of the (V, dim) `boxes`, computed in parallel on blocks of rows."""
    row_count, dim = boxes.lower.shape
    step = max(1, BLOCK_SIZE // dim)
    slices = (slice(start, start + step) for start in range(0, row_count, step))
    blocks = (Box(boxes.lower[rows], boxes.upper[rows]) for rows in slices)
    return np.concatenate(list(map_threads(function, blocks)))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x.clip(min=-40)))
