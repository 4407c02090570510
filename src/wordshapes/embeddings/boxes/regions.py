"""Hard intersections of boxes, and containment relative to a box of the same size."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from wordshapes.embeddings.boxes.algebra import Box, BoxAlgebra, split_corners


class Region(Box):
    """The box that `Boxes.intersect_words` returns. Regions with the same corners are equal."""

    words: tuple[str, ...]  # The operands, sorted. Empty if one of them was a box with no words.
    is_empty: bool

    @classmethod
    def from_shape(cls, shape: np.ndarray, words: Iterable[str], is_empty: bool) -> Self:
        """Return the region of `words` whose concatenated corners are `shape`."""
        region = cls(*split_corners(shape))
        region.words, region.is_empty = tuple(sorted(set(words))), is_empty
        return region

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Box) and all(map(np.array_equal, self, other, strict=True))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(tuple(np.concatenate(self).tolist()))

    def __repr__(self) -> str:
        return f"<{'Empty region' if self.is_empty else 'Region'}: {format_operand(self)}>"


def get_words(operand: str | Box) -> tuple[str, ...]:
    """Return the words whose intersection is `operand`, or none if they are unknown."""
    return (operand,) if isinstance(operand, str) else getattr(operand, "words", ())


def format_operand(operand: str | Box) -> str:
    """Return the label of `operand`, such as "bank & river"."""
    return " & ".join(get_words(operand)) or "unnamed box"


def intersect_shapes(shapes: np.ndarray) -> np.ndarray:
    """Return the (..., width) hard intersections of the (..., n, width) `shapes`."""
    lower, upper = split_corners(shapes)
    return np.concatenate([lower.max(axis=-2), upper.min(axis=-2)], axis=-1)


def score_containment(inner: Box, outer: Box, mean_box: Box, algebra: BoxAlgebra) -> np.ndarray:
    """Return scores in [-1, 1] for `inner` being in `outer`, or -inf where `inner` is larger.

    The reference is `mean_box`, resized to the mean side of `outer`. The score is 1 if `inner` is
    entirely in `outer`, and 0 if the reference contains the same fraction of it.
    """
    side_differences = (outer.upper - outer.lower) - (mean_box.upper - mean_box.lower)
    growth = side_differences.mean(axis=-1, keepdims=True) / 2
    reference = Box(mean_box.lower - growth, mean_box.upper + growth)
    surprisal = -algebra.compute_log_fractions(inner, outer).sum(axis=-1)
    reference_surprisal = 1e-6 - algebra.compute_log_fractions(inner, reference).sum(axis=-1)
    scores = (reference_surprisal - surprisal) / (reference_surprisal + surprisal)
    return np.where(algebra.log_volume(inner) <= algebra.log_volume(outer), scores, -np.inf)
