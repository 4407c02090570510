"""Spearman's correlation between the ratings of word pairs and a model's similarities."""

import numpy as np
from numpy.typing import ArrayLike

from wordshapes.embeddings.model import Model
from wordshapes.embeddings.vocabulary import MISSING
from wordshapes.evaluation.benchmark import Benchmark, index_word_pairs
from wordshapes.evaluation.intervals import JackknifeScore
from wordshapes.evaluation.metric import Metric, build_items, find_known_words
from wordshapes.evaluation.score_files import BenchmarkItems

MIN_PAIR_COUNT = 3  # Two pairs always have a correlation of ±1.


class SimilarityMetric(Metric):
    """Also the base class of the other metrics on word pairs."""

    def predict_items(self, model: Model, benchmark: Benchmark) -> BenchmarkItems:
        covered_rows = np.flatnonzero(find_known_words(model, benchmark).all(axis=1)).tolist()
        word_columns = [[benchmark.rows[i][column] for i in covered_rows] for column in (0, 1)]
        columns = self.score_pairs(model, *map(model.look_up, word_columns))
        if model.counts is not None:
            rows = np.array([model.vocabulary.find_rows(words) for words in word_columns])
            columns |= self.compare_counts(*np.where(rows == MISSING, 0, model.counts[rows]))
        gold = [benchmark.ratings[i] for i in covered_rows]
        return build_items(benchmark, covered_rows, gold=gold, **columns)

    def score_pairs(self, model: Model, a: np.ndarray, b: np.ndarray) -> dict[str, list]:
        """Return the item columns of `model` for the shapes `a` and `b`, both (pairs, width)."""
        alternatives = {
            name: round_predictions(model.scores[name](a, b)) for name in model.extra_scores
        }
        return {"predicted": round_predictions(model.similarities(a, b)), **alternatives}

    def compare_counts(self, a: np.ndarray, b: np.ndarray) -> dict[str, list]:
        """Return the item columns for the corpus counts `a` and `b`, both (pairs,)."""
        return {"count": np.minimum(a, b).tolist()}

    def compute_score(self, items: BenchmarkItems) -> float | None:
        return correlate_ranks(items["gold"], items["predicted"])

    def jackknife_score(self, items: BenchmarkItems) -> JackknifeScore:
        if not items["ids"]:
            return JackknifeScore("correlation", np.nan, np.zeros(0))
        keys, units = index_word_pairs(*items["ids"])
        if (value := self.compute_score(items)) is None:
            return JackknifeScore("correlation", np.nan, np.zeros(len(keys)), unit_keys=keys)
        replicates = jackknife_spearman(items["gold"], items["predicted"])
        deviations = np.bincount(units, replicates.mean() - replicates)
        deviations *= np.sqrt(1 - 1 / len(replicates))
        return JackknifeScore("correlation", value, deviations, unit_keys=keys)


def round_predictions(scores: np.ndarray) -> list[float]:
    """Return `scores` with the six decimals that items.json stores."""
    return scores.astype(float).round(6).tolist()


def correlate_ranks(gold: ArrayLike, predictions: ArrayLike) -> float | None:
    """Return Spearman's rho, or None if `gold` or `predicted` is too short or is constant."""
    if np.size(gold) < MIN_PAIR_COUNT:
        return None
    x, y = _compute_centered_ranks(gold), _compute_centered_ranks(predictions)
    return float(x @ y / norm) if (norm := np.sqrt((x @ x) * (y @ y))) else None


def jackknife_spearman(gold: ArrayLike, predictions: ArrayLike) -> np.ndarray:
    """Return the rho of `gold` and `predicted` without each pair, in O(n log² n). NaN if undefined.

    A centered rank is a sum of signs, so omitting a pair subtracts one sign from each other rank.
    """
    dense_ranks = [np.unique(values, return_inverse=True)[1] for values in (gold, predictions)]
    x, y = map(_compute_centered_ranks, dense_ranks)
    products = x @ y - x * y + _count_concordance(*dense_ranks)
    squares = np.ones(len(x))
    for ranks, other_ranks in zip(dense_ranks, (y, x), strict=True):
        sums, ties = np.bincount(ranks, other_ranks), np.bincount(ranks).astype(float)
        products += (2 * sums.cumsum() - sums)[ranks]
        cubes = (ties**3).sum() - ties**3 + (ties - 1) ** 3
        squares *= ((len(x) - 1) ** 3 - cubes[ranks]) / 3
    return products / np.sqrt(np.where(squares > 0, squares, np.nan))


def _compute_centered_ranks(values: ArrayLike) -> np.ndarray:
    """Return 2 * rank - (n + 1) for each of `values`, without the slow import of scipy.stats."""
    _, dense_ranks, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (2.0 * ties.cumsum() - ties - len(dense_ranks))[dense_ranks]


def _count_concordance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the sum over j of sign(x[i] - x[j]) * sign(y[i] - y[j]), for dense ranks x and y."""
    size, total = len(x), np.zeros(len(x))
    for bit in range(int(x.max()).bit_length()):  # the highest bit in which x[i] and x[j] differ
        block = x >> bit
        keys, start = np.sort(block * size + y), (block ^ 1) * size
        first, left, right, end = keys.searchsorted([start + k for k in (0, y, y + 1, size)])
        total += ((left - first) - (end - right)) * (2 * (block & 1) - 1)
    return total
