"""Simulated scores. `python tests/report/simulation.py TRIALS` prints the manual's coverage table.

Each case draws a test set of `size` units, and returns an interval and the true value.
"""

import itertools
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from wordshapes.evaluation.encoder_scoring import cross_validate_layers
from wordshapes.evaluation.intervals import (
    compute_welch_interval,
    estimate_interval,
    jackknife_difference,
    jackknife_proportion,
)
from wordshapes.evaluation.metric import jackknife_items
from wordshapes.probes.registry import get_probe_metrics
from wordshapes.report.statistics.differences import compare_scores
from wordshapes.report.statistics.probes import measure_sentences

METRICS = get_probe_metrics()


def convert_to_spearman(pearson):
    """Return Spearman's correlation of a bivariate normal whose correlation is `pearson`."""
    return 6 / np.pi * np.arcsin(pearson / 2)


def measure_pairs(gold, predicted, prefix=""):
    ids = [f"{prefix}a{index} / b{index}" for index in range(len(gold))]
    items = {"kind": "similarity", "ids": ids, "gold": gold, "predicted": predicted}
    return jackknife_items(items)


def draw_similarity_scores(rng, size, *pearsons):
    """Yield a model's score and true value for each of `pearsons`. Their errors are correlated."""
    gold, shared_error = rng.normal(size=(2, size))
    for pearson in pearsons:
        error = 0.8 * shared_error + 0.6 * rng.normal(size=size)
        predicted = pearson * gold + np.sqrt(1 - pearson**2) * error
        yield measure_pairs(gold, predicted, f"set{size}"), convert_to_spearman(pearson)


def draw_overlapping_sets(rng, size, *pearsons, size_ratio):
    """Yield each model's scores on two sets. The second rates the first's pairs again.

    The second set has `size_ratio` times `size` pairs, and the two ratings correlate at 0.9.
    """
    latent, shared_error, *rating_errors = rng.normal(size=(4, size_ratio * size))
    first, second = np.sqrt(0.9) * latent + np.sqrt(0.1) * np.array(rating_errors)
    for pearson in pearsons:
        error = 0.8 * shared_error + 0.6 * rng.normal(size=len(latent))
        predicted = pearson * latent + np.sqrt(1 - pearson**2) * error
        scores = measure_pairs(first[:size], predicted[:size]), measure_pairs(second, predicted)
        yield scores, convert_to_spearman(pearson * np.sqrt(0.9))


def estimate_overlapping_mean(rng, size, size_ratio=1):
    [(scores, true_value)] = draw_overlapping_sets(rng, size, 0.6, size_ratio=size_ratio)
    return estimate_interval(*scores)[1:], true_value


def compare_overlapping_means(rng, size):
    (a, true_a), (b, true_b) = draw_overlapping_sets(rng, size, 0.5, 0.6, size_ratio=1)
    row = compare_scores("", size, [list(runs) for runs in zip(a, b, strict=True)])
    return row.over_items, true_b - true_a


def draw_layers(rng, size, pearsons):
    """Return an encoder's items by layer. Each layer has its own scale of cosines."""
    gold, shared_error = rng.normal(size=(2, size))
    ids = [f"a{index} / b{index}" for index in range(size)]
    items = {"kind": "similarity", "in_mean": True, "ids": ids, "gold": gold.tolist()}
    layers = {}
    for layer, pearson in enumerate(pearsons):
        error = 0.8 * shared_error + 0.6 * rng.normal(size=size)
        predicted = layer + pearson * gold + np.sqrt(1 - pearson**2) * error
        layers[layer] = {"set": items | {"predicted": predicted.tolist()}}
    return layers


def estimate_best_layer(rng, size):
    *_, sets = cross_validate_layers(draw_layers(rng, size, [0.6] * 4))
    return estimate_interval(jackknife_items(sets["set"]))[1:], convert_to_spearman(0.6)


def compare_seeds(rng, size, run_counts=(3, 3), seed_sd=0.0, setting_sd=0.0):
    """Compare two settings of equal true quality, on 10 * `size` pairs.

    A seed resamples one term of each pair's error, and changes the slope with SD `seed_sd`.
    `setting_sd` is the SD of the error term that is common to all the seeds of one setting.
    """
    gold, shared_error = rng.normal(size=(2, 10 * size))
    scores = []
    for run_count in run_counts:
        systematic_error = shared_error + setting_sd * rng.normal(size=len(gold))
        for _ in range(run_count):
            slope = 0.7 + seed_sd * rng.normal()
            predicted = slope * gold + systematic_error + 0.3 * rng.normal(size=len(gold))
            scores.append(measure_pairs(gold, predicted))
    return compare_scores("", len(gold), [scores], run_counts[0]).over_items_and_seeds, 0


def draw_question_scores(rng, pair_indices, dependence, accuracies):
    """`dependence` is the fraction of the variance in difficulty that is due to the word pairs."""
    ids = [f"a{first} / b{first} / a{second} / b{second}" for first, second in pair_indices]

    def draw_difficulty():
        pair_effects = rng.normal(size=pair_indices.max() + 1)
        pair_term = 0.6 * pair_effects[pair_indices[:, 0]] + 0.8 * pair_effects[pair_indices[:, 1]]
        item_term = rng.normal(size=len(pair_indices))
        return np.sqrt(dependence) * pair_term + np.sqrt(1 - dependence) * item_term

    shared_error = draw_difficulty()
    for accuracy in accuracies:
        credit = 0.8 * shared_error + 0.6 * draw_difficulty() < ndtri(accuracy)
        yield jackknife_items({"kind": "analogy", "ids": ids, "credit": credit}), accuracy


def draw_analogy_scores(rng, size, *accuracies, dependence=0.7):
    """Combine each of `size` word pairs with every other, as in a section of Google's set."""
    pair_indices = np.array(list(itertools.permutations(range(size), 2)))
    return draw_question_scores(rng, pair_indices, dependence, accuracies)


def draw_independent_analogies(rng, size, *accuracies):
    return draw_question_scores(rng, np.arange(2 * size).reshape(size, 2), 0, accuracies)


def draw_word_effects(rng, size, pairs_per_word):
    """Return the ids of `size` * `pairs_per_word` BLESS-like pairs, and a sampler of errors."""
    first = np.arange(size).repeat(pairs_per_word)
    second = rng.integers(3 * size, size=len(first))
    ids = [f"a{a} / b{b}" for a, b in zip(first, second, strict=True)]

    def draw_error():
        first_effects, second_effects = rng.normal(size=(2, 3 * size))
        return (
            0.6 * first_effects[first]
            + 0.48 * second_effects[second]
            + 0.64 * rng.normal(size=len(ids))
        )

    shared_error = draw_error()
    return ids, lambda: 0.8 * shared_error + 0.6 * draw_error()


def draw_direction_scores(rng, size, *accuracies):
    ids, draw_error = draw_word_effects(rng, size, 6)
    for accuracy in accuracies:
        credit = draw_error() < ndtri(accuracy)
        yield jackknife_items({"kind": "direction", "ids": ids, "credit": credit}), accuracy


def draw_hypernymy_scores(rng, size, *margins):
    """20% of the pairs are positive. Their predictions are higher by each of `margins`."""
    ids, draw_error = draw_word_effects(rng, size, 20)
    gold, recall = rng.random(len(ids)) < 0.2, np.linspace(0.0005, 0.9995, 1000)
    for margin in margins:
        true_value = np.mean(recall / (recall + 4 * ndtr(ndtri(recall) - margin)))
        items = {
            "kind": "hypernymy",
            "ids": ids,
            "gold": gold,
            "predicted": margin * gold + draw_error(),
        }
        yield jackknife_items(items), true_value


def draw_set_query_scores(rng, size, *log_rank_shifts):
    """The answer's rank is log-normal, so that a few queries dominate the mean reciprocal rank."""
    shared_error, ranks = rng.normal(size=size), np.arange(1, 10_000)
    for log_rank_shift in log_rank_shifts:
        rank = np.ceil(
            np.exp(2 * (0.8 * shared_error + 0.6 * rng.normal(size=size)) - log_rank_shift)
        )
        probabilities = np.diff(ndtr((np.log(ranks) + log_rank_shift) / 2), prepend=0)
        yield jackknife_items({"kind": "sets", "credit": 1 / rank}), (probabilities / ranks).sum()


def draw_sentence_scores(metric, rng, size, *true_scores):
    """Errors are correlated within a sentence, and DSpr decreases with sentence length."""
    lengths, shared_error = rng.integers(6, 26, size), rng.normal(size=size)
    for true_score in true_scores:
        sentence_effect = 0.8 * shared_error + 0.6 * rng.normal(size=size)
        correlations = 1 - (1 - true_score) * np.exp(0.5 * sentence_effect - 0.125) * lengths / 15.5
        scores = {
            "length": lengths,
            "edges": lengths - 1,
            "correct": rng.binomial(
                lengths - 1, ndtr(ndtri(true_score) * 1.25**0.5 + sentence_effect / 2)
            ),
            "root": sentence_effect < ndtri(true_score),
            "dspr": correlations,
            "nspr": np.tanh(np.arctanh(true_score) + sentence_effect / 2),
        }
        quantiles = ndtri(np.linspace(0.0005, 0.9995, 1000))
        expected_nspr = np.tanh(np.arctanh(true_score) + quantiles / 2).mean()
        true_value = expected_nspr if metric == "nspr" else true_score
        columns = {key: column.tolist() for key, column in scores.items()}
        yield measure_sentences(columns, METRICS[metric]), true_value


def build_score_case(draw_scores, parameter):
    def run_case(rng, size):
        [(score, true_value)] = draw_scores(rng, size, parameter)
        return estimate_interval(score)[1:], true_value

    return run_case


def build_difference_case(draw_scores, *parameters):
    def run_case(rng, size):
        (a, true_a), (b, true_b) = draw_scores(rng, size, *parameters)
        return estimate_interval(jackknife_difference([a], [b]))[1:], true_b - true_a

    return run_case


def estimate_mean(rng, size):
    sets = [
        next(draw_similarity_scores(rng, *arguments))
        for arguments in [(size, 0.7), (3 * size, 0.3)]
    ]
    scores, true_values = zip(*sets, strict=True)
    return estimate_interval(*scores)[1:], np.mean(true_values)


def compare_means(rng, size):
    sets = [list(draw_similarity_scores(rng, count, 0.5, 0.6)) for count in (size, 3 * size)]
    differences = [jackknife_difference([a], [b]) for (a, _), (b, _) in sets]
    return estimate_interval(*differences)[1:], convert_to_spearman(0.6) - convert_to_spearman(0.5)


def estimate_breakdown(rng, size):
    """Each of `size` sentences has a few edges of one relation, with correlated errors."""
    edges = rng.geometric(0.4, size)
    return estimate_interval(
        jackknife_proportion(rng.binomial(edges, rng.beta(1.2, 0.4, size)), edges)
    )[1:], 0.75


def estimate_seed_difference(rng, size):
    run_count = {10: 3, 30: 5}.get(size, 10)
    return compute_welch_interval(
        rng.normal(0.5, 0.01, run_count), rng.normal(0.52, 0.02, run_count)
    ), 0.02


CASES = {
    "Spearman of 0.58": build_score_case(draw_similarity_scores, 0.6),
    "Spearman of 0.84": build_score_case(draw_similarity_scores, 0.85),
    "mean of two sets": estimate_mean,
    "accuracy of 0.3, from word pairs that recur": build_score_case(draw_analogy_scores, 0.3),
    "accuracy of 0.05, from word pairs that recur": build_score_case(draw_analogy_scores, 0.05),
    "accuracy of 0.3, where the pairs have no effect": build_score_case(
        partial(draw_analogy_scores, dependence=0), 0.3
    ),
    "accuracy of 0.7, where no pair recurs": build_score_case(draw_independent_analogies, 0.7),
    "average precision, from words that recur": build_score_case(draw_hypernymy_scores, 1),
    "direction, from words that recur": build_score_case(draw_direction_scores, 0.8),
    "mean reciprocal rank": build_score_case(draw_set_query_scores, -3),
    "UUAS": build_score_case(partial(draw_sentence_scores, "uuas"), 0.8),
    "UUAS of one relation": estimate_breakdown,
    "root accuracy": build_score_case(partial(draw_sentence_scores, "root_accuracy"), 0.88),
    "DSpr": build_score_case(partial(draw_sentence_scores, "dspr"), 0.85),
    "NSpr": build_score_case(partial(draw_sentence_scores, "nspr"), 0.85),
    "difference in Spearman": build_difference_case(draw_similarity_scores, 0.5, 0.6),
    "difference in the mean of two sets": compare_means,
    "difference in accuracy, from word pairs that recur": build_difference_case(
        draw_analogy_scores, 0.3, 0.35
    ),
    "difference in average precision": build_difference_case(draw_hypernymy_scores, 1, 1.3),
    "difference in direction": build_difference_case(draw_direction_scores, 0.7, 0.8),
    "difference in mean reciprocal rank": build_difference_case(draw_set_query_scores, -3, -2.5),
    "difference in UUAS": build_difference_case(partial(draw_sentence_scores, "uuas"), 0.75, 0.8),
    "difference in root accuracy": build_difference_case(
        partial(draw_sentence_scores, "root_accuracy"), 0.8, 0.88
    ),
    "difference in DSpr": build_difference_case(partial(draw_sentence_scores, "dspr"), 0.8, 0.85),
    "difference in NSpr": build_difference_case(partial(draw_sentence_scores, "nspr"), 0.8, 0.85),
    "difference over 3, 5 and 10 seeds": estimate_seed_difference,
    "mean of two sets that rate the same pairs": estimate_overlapping_mean,
    "Spearman of an encoder, with 4 equal layers": estimate_best_layer,
    "mean of a set and a third of it": partial(estimate_overlapping_mean, size_ratio=3),
    "difference in the mean of two sets that rate the same pairs": compare_overlapping_means,
}
SEED_CASES = {
    "equal settings, 2 seeds a side": partial(compare_seeds, run_counts=(2, 2), seed_sd=0.05),
    "equal settings, 3 seeds a side": partial(compare_seeds, seed_sd=0.05),
    "equal settings, 5 seeds a side": partial(compare_seeds, run_counts=(5, 5), seed_sd=0.05),
    "equal settings, 1 seed against 3": partial(compare_seeds, run_counts=(1, 3), seed_sd=0.05),
    "equal settings, 3 seeds a side, all of equal quality": compare_seeds,
    "other settings of equal quality, 3 seeds a side": partial(
        compare_seeds, seed_sd=0.05, setting_sd=0.3
    ),
}


def compute_coverage(run_case, size, trial_count):
    """Return the fraction of `trial_count` trials with an interval that contains the true value."""
    rng = np.random.default_rng(size)
    results = (run_case(rng, size) for _ in range(trial_count))
    return np.mean(
        [low is not None and low <= true_value <= high for (low, high), true_value in results]
    )


if __name__ == "__main__":
    import sys

    for name, case in (CASES | SEED_CASES).items():
        fractions = (
            f"{compute_coverage(case, size, int(sys.argv[1])):.1%}" for size in (10, 30, 60)
        )
        print("", name, *fractions, "", sep=" | ", flush=True)
