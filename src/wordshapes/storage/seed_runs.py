"""Stores an entry's runs with several seeds in the files of its first run."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from wordshapes.storage.serialization import SavedModel

SEED_RUNS_KEY = "seed_runs"  # in info.json and details.json: one record per run after the first
SPREAD_SUFFIX = "_sd"


def merge_seed_runs(first: SavedModel, *others: SavedModel) -> SavedModel:
    """Return `first` with each of `others` as prefixed tensors and overrides of its `info`."""
    info, tensors = dict(first.info), dict(first.tensors)
    for number, run in enumerate(others, 1):
        overrides = {key: value for key, value in run.info.items() if value != first.info.get(key)}
        info.setdefault(SEED_RUNS_KEY, []).append(overrides)
        tensors |= {f"run{number}.{name}": tensor for name, tensor in run.tensors.items()}
    return SavedModel(info, tensors)


def split_seed_runs(saved: SavedModel) -> list[SavedModel]:
    """Return each run in `saved`. The first is `saved` itself."""
    runs = [saved]
    for number, overrides in enumerate(saved.info.get(SEED_RUNS_KEY, ()), 1):
        prefix = f"run{number}."
        tensors = {k[len(prefix) :]: a for k, a in saved.tensors.items() if k.startswith(prefix)}
        runs.append(SavedModel(saved.info | overrides | {"resamples": []}, tensors))
    return runs


def merge_seed_scores[Scores: tuple[Any, ...]](first: Scores, *others: Scores) -> Scores:
    """Return `first`, a (metrics, items, details), after adding `others` to its details."""
    if others:
        first[2][SEED_RUNS_KEY] = others
    return first


def average_seed_metrics(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the mean of each metric of `runs`, and its standard deviation if there are several."""
    metrics = {}
    for key, first_value in runs[0].items():
        values: list[Any] = [run.get(key) for run in runs]
        if len(runs) == 1 or key in (
            "layer",
            "coverage",
            "coverage_known",
        ):  # These are not scores.
            metrics[key] = first_value
        elif None in values:
            metrics[key] = metrics[key + SPREAD_SUFFIX] = None
        else:
            metrics[key] = round(statistics.fmean(values), 4)
            metrics[key + SPREAD_SUFFIX] = round(statistics.stdev(values), 4)
    return metrics
