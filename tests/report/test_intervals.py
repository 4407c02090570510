import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr, t

from wordshapes.evaluation.encoder_scoring import cross_validate_layers
from wordshapes.evaluation.intervals import (
    estimate_interval,
    jackknife_difference,
    jackknife_proportion,
)
from wordshapes.evaluation.metric import jackknife_items
from wordshapes.evaluation.metrics.similarity import jackknife_spearman

SIMULATION = runpy.run_path(str(Path(__file__).with_name("simulation.py")))
measure_pairs, compute_coverage = SIMULATION["measure_pairs"], SIMULATION["compute_coverage"]


@pytest.mark.parametrize("size", [10, 30])
@pytest.mark.parametrize("case", SIMULATION["CASES"])
@pytest.mark.slow
def test_interval_coverage_is_near_95_percent(case, size):
    # 0.9 is about three standard errors below 0.95. Intervals for small counts are conservative.
    assert compute_coverage(SIMULATION["CASES"][case], size, 200) >= 0.9


@pytest.mark.parametrize("case", ["UUAS", "difference in accuracy, from word pairs that recur"])
def test_interval_coverage_is_not_excessive(case):
    assert compute_coverage(SIMULATION["CASES"][case], 30, 200) <= 0.985


def test_correlation_variance_matches_naive_jackknife():
    x, y = np.random.default_rng(0).integers(6, size=(2, 40))  # with many ties
    leave_one_out = [spearmanr(np.delete(x, i), np.delete(y, i)).statistic for i in range(40)]
    assert measure_pairs(x, y).value == pytest.approx(spearmanr(x, y).statistic)
    assert measure_pairs(x, y).variance == pytest.approx(39 * np.var(leave_one_out))


@pytest.mark.parametrize("size", [6, 17, 65])
def test_jackknife_spearman_matches_scipy(size):
    rng = np.random.default_rng(size)
    x, y = rng.permutation(size), rng.integers(size, size=size) + np.arange(size) % 2 / 2
    expected = [spearmanr(np.delete(x, i), np.delete(y, i)).statistic for i in range(size)]
    assert jackknife_spearman(x, y) == pytest.approx(expected)


def test_pair_in_two_sets_is_one_unit_regardless_of_order_and_case():
    gold, predicted = np.random.default_rng(0).normal(size=(2, 400))
    ids = [f"B{index} / a{index}" for index in range(400)]
    items = {
        "kind": "similarity",
        "ids": ids[::-1],
        "gold": gold[::-1],
        "predicted": predicted[::-1],
    }
    first = measure_pairs(gold, predicted)
    assert estimate_interval(first, jackknife_items(items)) == pytest.approx(
        estimate_interval(first)
    )


@pytest.mark.parametrize(
    "case", ["equal settings, 1 seed against 3", "other settings of equal quality, 3 seeds a side"]
)
@pytest.mark.slow
def test_seed_comparison_false_positive_rate_is_near_5_percent(case):
    assert 0.9 <= compute_coverage(SIMULATION["SEED_CASES"][case], 10, 200) <= 0.985


def test_layer_selected_on_both_folds_keeps_its_predictions():
    layers = SIMULATION["draw_layers"](np.random.default_rng(0), 200, [0.1, 0.9, 0.3])
    assert cross_validate_layers(layers) == (1, [1, 1], layers[1])


def test_correlation_variance_matches_asymptotic_value():
    x, y = np.random.default_rng(0).normal(size=(2, 1000))
    assert measure_pairs(x, y).variance == pytest.approx(1 / 999, rel=0.25)


def test_fraction_and_difference_have_variance_of_sample_mean():
    a, b = np.random.default_rng(0).random((2, 50))
    assert jackknife_proportion(a).variance == pytest.approx(a.var(ddof=1) / 50)
    assert jackknife_difference(
        [jackknife_proportion(a)], [jackknife_proportion(b)]
    ).variance == pytest.approx((b - a).var(ddof=1) / 50)


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ([], (None, None, None)),
        ([1, 2], (None, None, None)),
        ([2] * 20, (None, None, None)),
        ([1, 3, 2], (0.5, None, None)),
        ([1, 2, 3], (1, None, None)),
        (list(range(8)), (1, None, None)),
    ],
)
def test_degenerate_correlation_has_no_interval(predicted, expected):
    assert estimate_interval(measure_pairs(range(len(predicted)), predicted)) == expected


def test_fraction_has_no_interval_below_five_units():
    assert (
        estimate_interval(jackknife_proportion([1]))
        == estimate_interval(jackknife_proportion([9] * 4, 9))
        == (1, None, None)
    )
    ids = [f"a{i} / b{i} / a{j} / b{j}" for i in range(4) for j in range(4) if i != j]
    score = jackknife_items({"kind": "analogy", "ids": ids, "credit": [0, 1] * 6})
    assert estimate_interval(score) == (0.5, None, None)


def test_identical_items_get_wilson_interval():
    wilson_width = t.ppf(0.975, 7) ** 2 / (8 + t.ppf(0.975, 7) ** 2)
    assert estimate_interval(jackknife_proportion([0] * 8)) == pytest.approx((0, 0, wilson_width))
    assert estimate_interval(jackknife_proportion([3] * 8, 3)) == pytest.approx(
        (1, 1 - wilson_width, 1)
    )
