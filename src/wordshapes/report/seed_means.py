"""Merges the runs of an entry with several seeds into one record, whose scores are their means."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from wordshapes.storage.seed_runs import SEED_RUNS_KEY, average_seed_metrics

RUNS_KEY = "runs"  # in a merged record's details and benchmark items: a tuple with every run


def merge_runs(first: Any) -> Any:
    """Return the record of all the runs that are stored in `first`, a model's or probe's scores."""
    runs = (first, *map(first._make, first.details.get(SEED_RUNS_KEY, ())))
    if len(runs) == 1:
        return first
    metrics = average_seed_metrics([run.metrics for run in runs])
    items, details = dict(first.items), first.details | {RUNS_KEY: runs}
    if "grid" in details:  # A probe's scores are linear in its columns, so those are averaged.
        for key in "probe", "cells":
            items[key] = _average_values([run.items[key] for run in runs])
        details["breakdowns"] = _average_values([run.details["breakdowns"] for run in runs])
        details["grid"] = [
            cells[0] | {"test": average_seed_metrics([cell["test"] for cell in cells])}
            for cells in zip(*(run.details["grid"] for run in runs), strict=True)
        ]
    else:  # A rank correlation is not linear, so each run is measured. WEAT's p value has no mean.
        for key in (key for key in items if items[key]["kind"] != "weat"):
            items[key] = items[key] | {RUNS_KEY: tuple(run.items[key] for run in runs)}
    return first._make((metrics, items, details))


def list_item_runs[Items: Mapping[str, Any]](items: Items) -> Sequence[Items]:
    """Return the items of each seed of `items`, which are a benchmark's."""
    return items.get(RUNS_KEY) or [items]


def map_item_runs[Items: Mapping[str, Any]](function: Callable[[Any], Any], items: Items) -> Items:
    """Return `function(items)`, in which `function` is also applied to each seed's items."""
    if RUNS_KEY not in items:
        return function(items)
    return function(items) | {RUNS_KEY: tuple(map(function, items[RUNS_KEY]))}


def _average_values(values: Sequence[Any]) -> Any:
    """Return the elementwise mean of `values`, which are JSON values of one structure."""
    first = values[0]
    if all(value == first for value in values):  # such as labels and sentence lengths
        return first
    if isinstance(first, dict):
        return {key: _average_values([value[key] for value in values]) for key in first}
    if isinstance(first[0], dict):
        return list(map(_average_values, zip(*values, strict=True)))
    return np.mean(values, 0).tolist()
