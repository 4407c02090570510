"""Splits units into segments whose lengths have the same distribution in every group.

A word that is repeated in a segment gets less weight for each occurrence. A long unit has more
repeats than a short one, so weights by whole units would give the groups different expected
contexts even if their text came from the same source.
"""

from typing import NamedTuple

import numpy as np

from wordshapes.contrasts.groups import EXCLUDED, Grouping


class Segments(NamedTuple):
    """Both arrays have one value for each document, measured in segments."""

    starts: np.ndarray
    token_widths: np.ndarray

    def get_indices(self, documents: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Return the segment index of the token at `offsets[i]` in `documents[i]`, for each i."""
        positions = self.starts[documents] + (offsets + 0.5) * self.token_widths[documents]
        return positions.astype(np.int64)


def split_into_segments(document_lengths: np.ndarray, grouping: Grouping) -> Segments:
    """Return the segments of the units of `grouping`, whose documents have `document_lengths`.

    A unit's segment length is the minimum of the groups' unit lengths at the unit's quantile.
    """
    document_lengths = document_lengths * (grouping.groups != EXCLUDED)
    lengths = np.bincount(grouping.units, document_lengths)
    groups = np.empty(len(lengths), np.int64)
    groups[grouping.units] = grouping.groups

    sorted_units = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
    group_units = [
        sorted_units[groups[sorted_units] == group] for group in range(len(grouping.labels))
    ]
    quantiles = np.zeros(len(lengths))  # weighted by tokens, within the unit's group
    for units in group_units:
        quantiles[units] = (lengths[units].cumsum() - lengths[units] / 2) / lengths[units].sum()
    min_lengths = np.min(
        [np.interp(quantiles, quantiles[u], lengths[u]) for u in group_units if len(u)], 0
    )
    token_widths = (np.rint(lengths / min_lengths) / lengths.clip(min=1))[grouping.units]

    # The documents of a unit are consecutive on this axis, and a unit spans whole segments.
    order = np.argsort(grouping.units, kind="stable")
    widths = (document_lengths * token_widths)[order]
    starts = np.empty(len(order))
    starts[order] = widths.cumsum() - widths
    return Segments(starts, token_widths)
