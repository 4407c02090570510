"""Assigns each document to a group, a stratum, and a unit of documents permuted together."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.corpus.records import is_missing

EXCLUDED = -1  # The group index of a document that is in no group.

Keys = Sequence[Hashable]  # one per document; None if the value is missing


class Grouping(NamedTuple):
    """The test permutes units within strata. A unit is one document, or a value of `together`."""

    labels: list[str]  # (groups,)
    groups: np.ndarray  # (documents,) indices into `labels`, or EXCLUDED
    units: np.ndarray  # (documents,) unit indices. No unit is in two groups or two strata.
    strata: np.ndarray  # (documents,) stratum indices


def group_by_labels(
    labels: Iterable[Any],
    together: Iterable[Any] | None,
    text_count: int,
    strata: Iterable[Any] | None = None,
    sort_numbers: bool = False,
) -> Grouping:
    """Return the groups of `labels`, the units of `together`, and `strata`.

    Groups are in order of first occurrence, or with `sort_numbers` ascending if they are numbers.
    """
    cells = _parse_text_values(labels, "groups", text_count)
    names = [name for name in dict.fromkeys(cells) if name is not None]
    if not 2 <= len(set(map(str, names))) == len(names):
        raise UserError(
            f"groups should have two or more distinct labels, not {format_values(names)}. "
            "Use the label None to exclude a text."
        )
    if sort_numbers and all(isinstance(name, Real) for name in names):
        names.sort()
    indices = {name: index for index, name in enumerate(names)}
    unit_keys, stratum_keys = (
        None if values is None else _parse_text_values(values, name, text_count)
        for name, values in [("together", together), ("strata", strata)]
    )
    groups = np.array([indices.get(cell, EXCLUDED) for cell in cells], np.int32)
    return build_grouping(list(map(str, names)), groups, unit_keys, stratum_keys)


def count_units(
    groups: np.ndarray, strata: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the (strata, groups) counts of units, or their sums of `weights`."""
    shape = strata.max(initial=0) + 1, groups.max(initial=0) + 1
    return np.bincount(strata * shape[1] + groups, weights, shape[0] * shape[1]).reshape(shape)


def build_grouping(
    labels: list[str], groups: np.ndarray, unit_keys: Keys | None, stratum_keys: Keys | None
) -> Grouping:
    """Exclude documents with no stratum, and put each unit in its most frequent stratum.

    Splitting a unit between strata would treat one author's documents as independent.
    """
    if stratum_keys is None:
        return Grouping(labels, groups, _assign_units(groups, unit_keys), np.zeros_like(groups))
    groups = np.where([key is None for key in stratum_keys], EXCLUDED, groups)
    units = _assign_units(groups, unit_keys)
    indices: dict[Hashable, int] = {}
    unit_strata: dict[int, int] = {}
    for (unit, key), _ in Counter(zip(units.tolist(), stratum_keys, strict=True)).most_common():
        unit_strata.setdefault(unit, indices.setdefault(key, len(indices)))
    return Grouping(labels, groups, units, np.array([unit_strata[unit] for unit in units.tolist()]))


def _parse_text_values(values: Iterable[Any], name: str, text_count: int) -> list[Any]:
    if isinstance(values, str):
        raise UserError(f"{name} should have a value for each text, as in table[{values!r}].")
    cells = [None if is_missing(value) else value for value in values]
    if len(cells) != text_count:
        raise UserError(f"there are {text_count:,} texts, but {name} has {len(cells):,} values.")
    return cells


def _assign_units(groups: np.ndarray, keys: Keys | None) -> np.ndarray:
    """Return a unit index per distinct pair of `groups` and `keys`, and per key that is None."""
    if keys is None:
        return np.arange(len(groups))
    indices: dict[Hashable, int] = {}
    pairs = enumerate(zip(groups.tolist(), keys, strict=True))
    unit_keys = (document if pair[1] is None else pair for document, pair in pairs)
    return np.array([indices.setdefault(key, len(indices)) for key in unit_keys])


def format_values(values: Sequence[Any]) -> str:
    """Return the first eight of `values`, for an error message."""
    return ", ".join(map(repr, values[:8])) + ", ..." * (len(values) > 8) or "none"
