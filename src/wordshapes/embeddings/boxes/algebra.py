"""Gumbel boxes (Dasgupta et al., 2020 and 2022), on NumPy arrays or torch tensors."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

MIN_SIDE_LENGTH = 1e-23  # Bounds a log side length below by -53, as in the published model.


class Box(NamedTuple):
    lower: Any  # (..., dim)
    upper: Any  # (..., dim)


def split_corners(shapes: np.ndarray) -> Box:
    """Return the boxes whose concatenated corners are the (..., 2 * dim) `shapes`."""
    dim = shapes.shape[-1] // 2
    return Box(shapes[..., :dim], shapes[..., dim:])


@dataclass(frozen=True)
class BoxAlgebra:
    intersection_temperature: float
    volume_sharpness: float
    backend: ModuleType = np  # or torch

    @property
    def side_offset(self) -> float:
        """The expected reduction of a side's length when both endpoints are Gumbel variables."""
        return 2 * np.euler_gamma * self.intersection_temperature

    def intersect(self, a: Box, b: Box) -> Box:
        """Return the intersection of `a` and `b`. It is associative, but not idempotent."""
        return Box(self._smooth_max(a.lower, b.lower), -self._smooth_max(-a.upper, -b.upper))

    def log_volume(self, box: Box) -> Any:
        """Return the log volume of `box`, reduced over the last axis."""
        return self._compute_log_sides(box).sum(-1)

    def compute_log_fractions(self, a: Box, b: Box) -> Any:
        """Return the (..., dim) log of the fraction of each side of `a` that is inside `b`."""
        intersection = self.intersect(a, b)
        return (self._compute_log_sides(intersection) - self._compute_log_sides(a)).clip(max=0)

    def _compute_log_sides(self, box: Box) -> Any:
        # The softplus keeps the side lengths of an empty box positive.
        side = self.volume_sharpness * (box.upper - box.lower - self.side_offset)
        length = self._log_add_exp(side, self.backend.zeros_like(side)) / self.volume_sharpness
        return self.backend.log(length + MIN_SIDE_LENGTH)

    def _smooth_max(self, a: Any, b: Any) -> Any:
        temperature = self.intersection_temperature
        if temperature == 0:
            return self.backend.maximum(a, b)
        return temperature * self._log_add_exp(a / temperature, b / temperature)

    def _log_add_exp(self, a: Any, b: Any) -> Any:
        if self.backend is not np:
            return self.backend.logaddexp(a, b)
        # np.logaddexp is not vectorized, unlike these operations. For |a - b| over 80 the
        # exponential would be subnormal, which is slow and negligible.
        ratio = np.exp(-np.minimum(np.abs(a - b), 80))
        # np.log1p is vectorized only with AVX-512, so compensate the rounding error of 1 + ratio.
        rounded_sum = 1 + ratio
        return np.maximum(a, b) + (np.log(rounded_sum) + (ratio - (rounded_sum - 1)) / rounded_sum)
