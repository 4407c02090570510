"""The records in data/scores/minimal_pairs/<name>/, and the effects that they measure."""

from typing import Any, NamedTuple, TypedDict

import numpy as np

from wordshapes.evaluation.intervals import JackknifeScore, estimate_interval

# The kinds of subspace. `whole` is the entire vector, and `control` is a random subspace.
PROBE, CLASS_MEAN, CONTROL, WHOLE = "probe", "class_mean", "control", "whole"


class Effects(TypedDict):
    """An intervention's effect is the sum of its `changes` divided by the sum of `totals`.

    Interchange: the gain in log probability, and the gap between the two sentences.
    Ablation: the intact pair's credit minus the ablated pair's, and 1.
    """

    pairs: list[int]  # indices in the lists of `PairItems`
    totals: list[float]
    changes: dict[str, list[list[list[float]]]]  # by kind: (seeds or samples, layers, pairs)


class PairItems(TypedDict):
    good: list[str]
    bad: list[str]
    paradigm: list[str]
    good_score: list[float]
    bad_score: list[float]
    correct: list[int]


class PairDetails(TypedDict):
    settings: dict[str, Any]  # With a probe, `task` and `layers` are those that were used.
    is_masked: bool
    effects: dict[str, Effects]  # by intervention
    made_with: dict[str, Any]


class PairScores(NamedTuple):
    metrics: dict[str, float | None]
    items: PairItems
    details: PairDetails


def measure_effect(
    effects: Effects, kind: str, layer_index: int, mask: np.ndarray | slice = slice(None)
) -> list[JackknifeScore]:
    """Return the effect of each subspace of `kind` at `layer_index`, on the pairs in `mask`.

    It is NaN unless the mean of the totals is significantly positive, since it is a ratio.
    """
    totals = np.array(effects["totals"])[mask]
    mean_total = estimate_interval(_jackknife_ratio(totals, np.ones(len(totals))))
    is_defined = (totals.min() if mean_total.low is None else mean_total.low) > 0
    return [
        _jackknife_ratio(
            np.array(changes[layer_index])[mask], totals if is_defined else totals * np.nan
        )
        for changes in effects["changes"][kind]
    ]


def _jackknife_ratio(changes: np.ndarray, totals: np.ndarray) -> JackknifeScore:
    value, count = changes.sum() / totals.sum(), len(totals)
    deviations = (changes - value * totals) / (totals.sum() - totals * (count > 1))
    deviations *= np.sqrt(1 - 1 / count)
    return JackknifeScore("difference", value, deviations, resolution=1 / count)
