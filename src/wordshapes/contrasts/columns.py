"""Selects the groups of a contrast from the columns of a corpus, by values and ranges."""

import re
import unicodedata
from collections import Counter

import numpy as np
import polars as pl

from wordshapes.contrasts.groups import EXCLUDED, Grouping, build_grouping, format_values
from wordshapes.contrasts.settings import ContrastSettings
from wordshapes.core.errors import UserError, suggest_choice

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T].*)?)?")
_SLASHED_DATE = re.compile(r"^(\d{4})/(\d\d?)/(\d\d?)\b")
_RANGE = re.compile(r"(-?\d[\d.-]*?)? *\.\. *(-?\d[\d.-]*)?")


def group_by_column(columns: pl.DataFrame, settings: ContrastSettings) -> Grouping:
    """Return the groups, units and strata that `settings` selects from the documents' `columns`."""
    groups = np.full(len(columns), EXCLUDED, np.int32)
    cells = _read_column(columns, "by", settings.by)
    for group, selectors in enumerate(settings.groups):
        is_member = _match_cells(cells, selectors, "groups", settings.by)
        if len(overlap := np.flatnonzero(is_member & (groups != EXCLUDED))):
            raise UserError(f"groups: {cells[overlap[0]]!r} is in two groups. Remove it from one.")
        groups[is_member] = group
    for name, selectors in settings.where.items():
        is_match = _match_cells(_read_column(columns, "where", name), selectors, "where", name)
        groups[~is_match] = EXCLUDED
    unit_keys, stratum_keys = (
        [key and key.casefold() for key in _read_column(columns, setting, name)] if name else None
        for setting, name in [
            ("together", settings.together),
            ("stratify_by", settings.stratify_by),
        ]
    )
    labels = [group if isinstance(group, str) else ", ".join(group) for group in settings.groups]
    return build_grouping(labels, groups, unit_keys, stratum_keys)


def _match_cells(
    cells: list[str | None], selectors: str | list[str], setting: str, column: str
) -> np.ndarray:
    """Return a mask of the `cells` of `column` that match any of `selectors`."""
    values = [value for value, _ in Counter(cells).most_common() if value is not None]
    matching_values = set()
    for selector in [selectors] if isinstance(selectors, str) else selectors:
        if not (matches := {v for v in values if _is_match(v, _normalize_value(selector))}):
            raise UserError(
                f"{setting}: no document has {selector!r} in the column {column!r}. "
                f"Its most frequent values are {format_values(values)}."
            )
        matching_values |= matches
    return np.array([cell in matching_values for cell in cells], bool)


def _read_column(columns: pl.DataFrame, setting: str, name: str) -> list[str | None]:
    matches = [column for column in columns.columns if column.casefold() == name.casefold()]
    if name not in columns and len(matches) != 1:
        hint = "It has no columns. Provide it as a table, with one row per document."
        if columns.width:
            hint = suggest_choice(name, columns.columns)
        raise UserError(f"{setting}: the corpus has no column {name!r}. {hint}")
    cells = columns[name if name in columns else matches[0]]
    normalized_values = {
        cell: _normalize_value(cell) or None for cell in cells.drop_nulls().unique()
    }
    return list(map(normalized_values.get, cells))


def _normalize_value(value: str) -> str:
    """Return `value` in NFKC, with single spaces, and with YYYY/M/D as YYYY-MM-DD."""
    value = " ".join(unicodedata.normalize("NFKC", value).split())
    return _SLASHED_DATE.sub(lambda date: "{}-{:0>2}-{:0>2}".format(*date.groups()), value)


def _is_match(value: str, selector: str) -> bool:
    """`selector` is a value or an inclusive range. A year or month bound includes all its days."""
    if value == selector or not (range_match := _RANGE.fullmatch(selector)):
        if _NUMBER.fullmatch(value) and _NUMBER.fullmatch(selector):
            return float(value) == float(selector)
        return value.casefold() == selector.casefold()
    low, high = range_match.groups("")
    bounds = [bound for bound in (low, high) if bound]
    if all(map(_NUMBER.fullmatch, [value, *bounds])):
        return float(low or "-inf") <= float(value) <= float(high or "inf")
    if _DATE.fullmatch(value) and all(_DATE.fullmatch(f"{bound}-01"[:10]) for bound in bounds):
        return low <= value and value[: len(high)] <= high
    raise UserError(
        f"the value {value!r} cannot be compared with the range {selector}. Write numbers "
        "as 1913, and dates as 1913-12-02. Leave a cell empty if its value is unknown."
    )
