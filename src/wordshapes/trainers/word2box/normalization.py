"""Normalizes trained boxes so that the volume of an intersection measures similarity.

To second order, log|A∩B| is the mean of log|A∩A| and log|B∩B|, minus a multiple of the squared
distance between the corners. If all boxes have the same self-overlap and the same distance from
the mean box, only the cosine of their offsets from that box varies.
"""

import numpy as np

from wordshapes.embeddings.boxes.algebra import Box, BoxAlgebra
from wordshapes.embeddings.cosines import l2_normalize

_OFFSET_RMS = 0.05  # Relative to the mean side. Small, so that the approximation above holds.
_ITERATION_COUNT = 3


def normalize_boxes(boxes: Box, counts: np.ndarray, algebra: BoxAlgebra) -> Box:
    """Return `boxes` with equal log|A∩A|, and equidistant from their mean weighted by `counts`."""
    radii = (boxes.upper - boxes.lower).mean(axis=1, keepdims=True) / 2
    corners = np.hstack([boxes.lower + radii, boxes.upper - radii])  # without the overall size
    offsets = l2_normalize(corners - np.average(corners, 0, counts**0.75).astype(corners.dtype))
    # At the same position on every dimension, no side is narrow enough to dominate the volume.
    side = max(float((boxes.upper - boxes.lower).mean()), 6 * algebra.intersection_temperature, 1)
    lower, upper = np.hsplit(offsets * (_OFFSET_RMS * side * corners.shape[1] ** 0.5), 2)
    upper = upper + side

    def compute_self_overlaps(growth: np.ndarray) -> np.ndarray:
        box = Box(lower - growth, upper + growth)
        return algebra.log_volume(algebra.intersect(box, box))[:, None]

    growth, step = np.zeros_like(lower[:, :1]), side / 100
    target = np.median(compute_self_overlaps(growth))
    for _ in range(_ITERATION_COUNT):  # Newton's method, with a finite difference.
        overlaps = compute_self_overlaps(growth)
        growth += step * (target - overlaps) / (compute_self_overlaps(growth + step) - overlaps)
    return Box(lower - growth, upper + growth)
