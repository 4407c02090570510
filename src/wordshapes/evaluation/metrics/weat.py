"""The Word Embedding Association Test (Caliskan, Bryson and Narayanan, 2017).

A word's association is its mean similarity to the attribute words a, minus that to b. The test
compares the associations of the target words x with those of the target words y.
"""

from collections.abc import Callable
from itertools import compress
from math import comb

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.embeddings.model import Model
from wordshapes.embeddings.vocabulary import MISSING
from wordshapes.evaluation.benchmark import WEAT_LISTS, Benchmark
from wordshapes.evaluation.intervals import JackknifeScore, compute_t_interval
from wordshapes.evaluation.metric import Metric, build_items
from wordshapes.evaluation.score_files import BenchmarkItems, WeatTest

MAX_SUBSET_SUMS = 2**20  # The exact test's memory limit: enough for two lists of 20 words.
RANDOM_SPLIT_COUNT = 100_000
MIN_INTERVAL_LIST_SIZE = 3  # A list must still have a variance when one word is omitted.
_TIE_TOLERANCE = 1e-12  # Sums that differ by less are equal up to rounding.


class WeatMetric(Metric):
    """The items are words. None is covered unless the model knows a word of every list."""

    def predict_items(self, model: Model, benchmark: Benchmark) -> BenchmarkItems:
        lists, words = map(np.array, zip(*benchmark.rows, strict=True))
        covered_rows = np.flatnonzero(
            model.knows(words.tolist()) & _find_unique_words(model, benchmark)
        )
        if set(lists[covered_rows]) != set(WEAT_LISTS):
            return build_items(benchmark, [], gold=[], predicted=[])
        lists, shapes = lists[covered_rows], model.look_up(words[covered_rows].tolist())

        def average_similarities(list_name: str) -> np.ndarray:
            tiled_shapes = (
                np.tile(shape, (len(shapes), 1)) for shape in shapes[lists == list_name]
            )
            return np.mean(
                [model.similarities(shapes, b) for b in tiled_shapes], axis=0, dtype=float
            )

        associations = average_similarities("a") - average_similarities("b")
        return build_items(
            benchmark, covered_rows, gold=lists.tolist(), predicted=associations.tolist()
        )

    def compute_score(self, items: BenchmarkItems) -> float | None:
        return _compute_effect_size(*_get_target_associations(items))

    def jackknife_score(self, items: BenchmarkItems) -> JackknifeScore:
        x, y = _get_target_associations(items)
        if (value := _compute_effect_size(x, y)) is None or min(len(x), len(y)) < 2:
            return JackknifeScore("difference", np.nan if value is None else value, np.zeros(0))
        replicates = _compute_replicates(_compute_effect_size, x, y)
        deviations = np.concatenate([(r.mean() - r) * np.sqrt(1 - 1 / len(r)) for r in replicates])
        return JackknifeScore("effect", value, deviations, bounds=compute_effect_interval(x, y))


def run_weat_test(model: Model, benchmark: Benchmark, items: BenchmarkItems) -> WeatTest:
    """Return the p-value of `items`, and the words of `benchmark` outside `model`'s vocabulary."""
    missing: dict[str, list[str]] = {}
    words = [word for _, word in benchmark.rows]
    for list_name, word in compress(benchmark.rows, ~model.knows(words)):
        missing.setdefault(list_name, []).append(word)
    x, y = _get_target_associations(items)
    p, is_exact = (
        (None, False) if _compute_effect_size(x, y) is None else compute_permutation_p(x, y)
    )
    return WeatTest(p=p, exact=is_exact, missing=missing, composed=model.composed(words))


def format_missing_words(test: WeatTest) -> str:
    """Return a clause that lists the missing words of `test`, or "" if there are none."""
    lists = [f"{', '.join(words)} (in {name})" for name, words in test["missing"].items()]
    return f"the model lacks {'; '.join(lists)}" if lists else ""


def compute_effect_interval(x: np.ndarray, y: np.ndarray) -> tuple[float, float] | None:
    """Return the 95% interval of the effect size of associations `x` and `y`, or None if undefined.

    The effect is proportional to the correlation between a word's association and its list. The
    jackknife runs on Fisher's z of that correlation.
    """
    sizes = np.array([len(x), len(y)])
    if sizes.min() < MIN_INTERVAL_LIST_SIZE:
        return None
    fractions = sizes / sizes.sum()
    scale = np.sqrt(fractions.prod())

    def compute_fisher_z(x: np.ndarray, y: np.ndarray) -> float:
        within_variance = fractions @ [x.var(ddof=1), y.var(ddof=1)]
        return np.arcsinh(scale * (x.mean() - y.mean()) / np.sqrt(within_variance))

    with np.errstate(divide="ignore", invalid="ignore"):
        variances = (sizes - 1) * [r.var() for r in _compute_replicates(compute_fisher_z, x, y)]
    if not variances.sum() > 0:  # NaN if a replicate has no variance within the lists
        return None
    low, high = np.tanh(compute_t_interval(compute_fisher_z(x, y), variances, sizes - 1)) / scale
    return float(low), float(high)


def compute_permutation_p(x: np.ndarray, y: np.ndarray) -> tuple[float, bool]:
    """Return the one-sided permutation p-value of mean(`x`) > mean(`y`), and if it is exact."""
    if len(x) > len(y):  # The shorter list has fewer subsets.
        x, y = -y, -x
    values, size, threshold = np.concatenate([x, y]), len(x), x.sum() - _TIE_TOLERANCE
    halves = np.array_split(values, 2)
    if sum(comb(len(halves[0]), k) for k in range(size + 1)) > MAX_SUBSET_SUMS:
        rng, tiled_shapes = np.random.default_rng(0), np.broadcast_to(values, (1000, len(values)))
        batches = (
            rng.permuted(tiled_shapes, axis=1)
            for _ in range(RANDOM_SPLIT_COUNT // len(tiled_shapes))
        )
        count = sum(int((batch[:, :size].sum(axis=1) >= threshold).sum()) for batch in batches)
        return (count + 1) / (RANDOM_SPLIT_COUNT + 1), False  # The observed split counts too.
    # Meet in the middle: every split combines one subset of each half.
    left, right = (_compute_subset_sums(half, size) for half in halves)
    lower_count = sum(
        int(np.searchsorted(np.sort(right_sums), threshold - left_sums).sum())
        for left_sums, right_sums in zip(left, reversed(right), strict=True)
    )
    split_count = comb(len(values), size)
    return (split_count - lower_count) / split_count, True


def _compute_subset_sums(values: np.ndarray, max_size: int) -> list[np.ndarray]:
    """Return the sums of the subsets of `values`, for each subset size from 0 to `max_size`."""
    sums = [np.zeros(1)] + [np.zeros(0)] * max_size
    for value in values:
        for size in range(max_size, 0, -1):
            sums[size] = np.concatenate([sums[size], sums[size - 1] + value])
    return sums


def _get_target_associations(items: BenchmarkItems) -> tuple[np.ndarray, np.ndarray]:
    lists, associations = np.array(items["gold"], str), np.array(items["predicted"], float)
    return associations[lists == "x"], associations[lists == "y"]


def _compute_effect_size(x: np.ndarray, y: np.ndarray) -> float | None:
    if not (len(x) and len(y) and np.ptp(pooled_scores := np.concatenate([x, y]))):
        return None
    return float((x.mean() - y.mean()) / pooled_scores.std(ddof=1))


def _compute_replicates(statistic: Callable, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """Return `statistic` without each value of `x`, and without each value of `y`."""
    return [
        np.array([statistic(np.delete(x, i), y) for i in range(len(x))], float),
        np.array([statistic(x, np.delete(y, i)) for i in range(len(y))], float),
    ]


def _find_unique_words(model: Model, benchmark: Benchmark) -> np.ndarray:
    """Return a mask of `benchmark.rows` without `model`'s duplicates, such as "Art" after "art"."""
    rows = model.vocabulary.find_rows([word for _, word in benchmark.rows]).tolist()
    first_entries: dict[tuple[bool, int | str], tuple[str, str]] = {}
    is_unique = []
    for (list_name, word), row in zip(benchmark.rows, rows, strict=True):
        key = list_name in "xy", word if row == MISSING else row
        first_list, first_word = first_entries.setdefault(key, (list_name, word))
        if first_list != list_name:
            raise UserError(
                f"In this model's vocabulary, {first_word!r} in {first_list} and {word!r} in "
                f"{list_name} are one word. Remove it from one of the lists."
            )
        is_unique.append(first_word == word)
    return np.array(is_unique)
