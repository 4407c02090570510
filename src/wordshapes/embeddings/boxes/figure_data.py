"""Computes the data of box figures. The field names are keys of details.json."""

from typing import Any, TypedDict

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.embeddings.boxes.algebra import BoxAlgebra, split_corners
from wordshapes.embeddings.boxes.regions import Region, format_operand

MAX_VOLUME_SAMPLES = 400


class BoxView(TypedDict):
    words: list[str]  # The labels of the boxes. That of an intersection is "a & b".
    log_fractions: list[list[float]]  # [a][b] is log P(b|a), on all dimensions.
    log_sides: list[float]  # Each box's log volume, divided by `dim`.
    is_intersection: list[bool]
    empty: list[str]  # The labels of the empty intersections, which have no other entry.
    dim: int


class VolumeSample(TypedDict):
    word: str
    rank: int  # The 1-based index in the vocabulary.
    count: int | None
    log_volume: float


def compute_box_view(regions: list[Region], algebra: BoxAlgebra) -> BoxView:
    """Return the sizes and the pairwise overlaps of `regions` under `algebra`."""
    drawn_regions = [region for region in regions if not region.is_empty]
    if len(drawn_regions) < 2:
        raise UserError("A figure of boxes needs two or more different boxes that are not empty.")
    shapes = np.array([np.concatenate(region) for region in drawn_regions], float)
    log_fractions = algebra.compute_log_fractions(
        split_corners(shapes[:, None]), split_corners(shapes)
    )
    dim = log_fractions.shape[-1]
    return BoxView(
        words=list(map(format_operand, drawn_regions)),
        log_fractions=log_fractions.sum(axis=-1).round(4).tolist(),
        log_sides=(algebra.log_volume(split_corners(shapes)) / dim).round(4).tolist(),
        is_intersection=[len(region.words) > 1 for region in drawn_regions],
        empty=[format_operand(region) for region in regions if region.is_empty],
        dim=dim,
    )


def sample_volumes(
    words: list[str], counts: np.ndarray | None, log_volumes: np.ndarray
) -> dict[str, Any]:
    """Return `log_volumes` at log-spaced ranks of `words`, and their correlation with `counts`."""
    rows = np.unique(np.geomspace(1, len(words), MAX_VOLUME_SAMPLES).round().astype(int)) - 1
    samples = [
        VolumeSample(
            word=words[row],
            rank=row + 1,
            count=None if counts is None else int(counts[row]),
            log_volume=round(float(log_volumes[row]), 4),
        )
        for row in rows.tolist()
    ]
    correlation = None
    if counts is not None and np.ptp(counts.clip(min=1)) and np.ptp(log_volumes):
        correlation = round(float(np.corrcoef(np.log(counts.clip(min=1)), log_volumes)[0, 1]), 4)
    return {"volumes": samples, "volume_and_count": correlation}
