"""Fits rectangles whose overlaps follow those of boxes on all their dimensions."""

from itertools import product

import numpy as np

from wordshapes.embeddings.boxes.figure_data import BoxView

_SWEEP_COUNT, _PROPOSAL_COUNT = 120, 96
_PAIR_BUDGET = 300_000  # Sweeps × boxes², which limits the time for a large figure.
_GAP_WEIGHT, _SIZE_WEIGHT, _SQUARENESS_WEIGHT = 0.005, 0.02, 0.02
_MIN_VISIBLE_FRACTION, _MIN_SIDE = 3e-3, 0.06


def fit_layout(view: BoxView) -> np.ndarray:
    """Return (n, 4) rectangles for `view`: left, bottom, right and top.

    A seeded random search moves one rectangle at a time. It starts from disjoint rectangles, and
    rejects a move that puts over half of one in another, unless that is true of their boxes.
    """
    log_fractions, log_sides = np.array(view["log_fractions"]), np.array(view["log_sides"])
    fractions, count = np.exp(log_fractions), len(log_sides)
    # Where an overlap is too small to see, the gap between the rectangles grows as it shrinks.
    gaps = (np.log(_MIN_VISIBLE_FRACTION) - np.maximum(log_fractions, log_fractions.T)).clip(min=0)
    gaps *= 0.6 * count**0.5 / max(gaps.max(), 5)
    is_word = np.logical_not(view["is_intersection"])
    gap_weights = _GAP_WEIGHT * np.outer(is_word, is_word) / (0.3 + gaps)
    log_sides = (log_sides - log_sides.max()).clip(min=-1.5)

    def compute_losses(index: int, proposals: np.ndarray) -> np.ndarray:
        others = np.arange(count) != index
        a, b = proposals[:, None], rectangles[others]
        distances = np.linalg.norm(_compute_overlap_sides(a, b).clip(max=0), axis=-1)
        losses = gap_weights[index, others] * (distances - gaps[index, others]) ** 2
        for drawn_fractions, true_fractions in (
            (compute_fractions(a, b), fractions[index, others]),
            (compute_fractions(b, a), fractions[others, index]),
        ):
            # The square root gives weight to small overlaps, which are the majority.
            losses += (np.sqrt(drawn_fractions) - np.sqrt(true_fractions)) ** 2
            losses += true_fractions * distances  # Attracts a box to one that contains it.
            losses[(drawn_fractions > 0.5) & (true_fractions <= 0.5)] = np.inf
        widths, heights = np.log(proposals[:, 2:] - proposals[:, :2]).T
        size_losses = ((widths + heights) / 2 - log_sides[index]) ** 2
        shape_losses = _SIZE_WEIGHT * size_losses + _SQUARENESS_WEIGHT * (widths - heights) ** 2
        return losses.sum(axis=1) + shape_losses * (1 if is_word[index] else 0.02)

    rng = np.random.default_rng(0)
    corners = 2 * np.column_stack(np.divmod(np.arange(count), int(np.ceil(count**0.5))))
    rectangles = np.hstack([corners, corners + np.exp(log_sides)[:, None]])
    for _ in range(min(_SWEEP_COUNT, _PAIR_BUDGET // count**2)):
        for index in range(count):
            scales = np.geomspace(0.003, count**0.5, _PROPOSAL_COUNT)[:, None]
            shifts, growths = scales * rng.normal(size=(2, _PROPOSAL_COUNT, 2))
            growths *= rng.random(growths.shape) < 0.3
            proposals = rectangles[index] + np.hstack([shifts - growths, shifts + growths])
            proposals = proposals[(proposals[:, 2:] - proposals[:, :2] > _MIN_SIDE).all(axis=1)]
            proposals = np.vstack([rectangles[index], proposals])
            rectangles[index] = proposals[compute_losses(index, proposals).argmin()]
    return rectangles


def find_anchor(rectangles: np.ndarray, index: int) -> np.ndarray:
    """Return the point of `rectangles[index]` to label: one that is in the fewest other rectangles.

    Points left of the center are preferred, since a label extends to the right.
    """
    steps = np.array(list(product([0.2, 0.5, 0.8], [0.55, 0.85, 0.2])))
    lower, upper = rectangles[:, :2], rectangles[:, 2:]
    points = lower[index] + steps * (upper[index] - lower[index])
    is_inside = ((lower < points[:, None]) & (points[:, None] < upper)).all(axis=-1)
    return points[is_inside.sum(axis=1).argmin()]


def compute_fractions(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the fraction of each of the (..., 4) rectangles `a` that is inside that of `b`."""
    return (_compute_overlap_sides(a, b).clip(min=0) / (a[..., 2:] - a[..., :2])).prod(axis=-1)


def _compute_overlap_sides(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
