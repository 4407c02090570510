import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.stats import spearmanr

from wordshapes.core.errors import UserError
from wordshapes.probes.baselines import score_baselines
from wordshapes.probes.decoding import decode_spanning_trees
from wordshapes.probes.groups import build_gold_groups
from wordshapes.probes.scoring import Parses, decode_predictions, score_sentences, summarize_scores
from wordshapes.probes.tasks.depth import Depth
from wordshapes.probes.tasks.distance import Distance
from wordshapes.treebank.reader import read_trees
from wordshapes.treebank.trees import Sentence, compute_tree_metrics

TASKS = [Distance(), Depth()]
METRICS = Distance.metrics | Depth.metrics


def decode_parses(gold, distances, depths):
    return Parses(
        gold, decode_predictions(TASKS, {"distance": distances, "depth": depths}, gold.punctuation)
    )


def build_sentence(text, heads):
    words = text.split()
    tags = ["X" if word.isalpha() else "PUNCT" for word in words]
    return Sentence(words, heads, upos=tags, xpos=["_"] * len(words))


def score_left_to_right(sentences, rule="upos"):
    groups = build_gold_groups(sentences, [0] * len(sentences), rule)
    return score_baselines(TASKS, groups, [])["left to right"]


@pytest.mark.parametrize("length", [1, 2, 3, 8, 30])
@pytest.mark.parametrize("max_distance", [3, 1000])
def test_spanning_tree_weight_matches_scipy(length, max_distance):
    rng = np.random.default_rng(length)
    upper = np.triu(rng.integers(1, max_distance, (40, length, length)), 1)
    all_distances, all_depths = upper + upper.swapaxes(1, 2), rng.random((40, length))
    all_masks = rng.random((40, length)) < 0.3
    all_heads = decode_spanning_trees(all_distances, all_depths, all_masks)

    assert (all_heads == 0).sum(1).tolist() == [1] * 40
    for distances, depths, mask, heads in zip(
        all_distances, all_depths, all_masks, all_heads, strict=True
    ):
        if mask.all():
            continue
        words = np.flatnonzero(~mask)
        assert heads[words[depths[words].argmin()]] == 0
        assert not mask[heads[heads > 0] - 1].any()
        weight = sum(distances[word, heads[word] - 1] for word in words if heads[word])
        assert weight == minimum_spanning_tree(distances[np.ix_(words, words)]).sum()
    assert (compute_tree_metrics(all_heads)[0] == 1).sum((1, 2)).tolist() == [2 * (length - 1)] * 40


def test_spanning_tree_breaks_ties_by_word_index():
    heads = decode_spanning_trees(
        np.ones((1, 4, 4)), np.array([[1, 1, 0, 0]]), np.zeros((1, 4), bool)
    )
    assert heads.tolist() == [[3, 1, 0, 1]]


def test_scores_match_manual_counts():
    scores = score_left_to_right(
        [
            build_sentence(
                "the cat , sat down", [2, 4, 4, 0, 4]
            ),  # a chain if the comma is excluded
            build_sentence("go to town !", [0, 3, 1, 1]),
            build_sentence("hello", [0]),
            build_sentence("? !", [0, 1]),
            build_sentence("a - b", [2, 0, 2]),  # A punctuation root is never predicted.
        ]
    )
    assert scores["edges"] == [3, 2, 0, 0, 1]
    assert scores["correct"] == [3, 1, 0, 0, 1]
    assert scores["root"] == [0, 1, 1, 1, 0]
    summary = summarize_scores(TASKS, scores)
    assert (summary["uuas"], summary["root_accuracy"]) == (0.8333, 0.6)


def test_undefined_scores_are_null():
    expected = {"uuas": None, "dspr": None, "root_accuracy": 1.0, "nspr": None}
    assert summarize_scores(TASKS, score_left_to_right([build_sentence("hello", [0])])) == expected


def test_spearman_scores_match_scipy_averaged_by_length(states):
    rng = np.random.default_rng(0)
    parses, dspr, nspr = [], [], []
    for gold in build_gold_groups(states.sentences("dev"), states.starts["dev"], "upos"):
        distances = (gold.distances + rng.normal(size=gold.distances.shape)).round(1)
        depths = (gold.depths + rng.normal(size=gold.depths.shape)).round(1)
        parses.append(decode_parses(gold, distances, depths))
        if (length := depths.shape[1]) >= 5:
            rows = (distances.reshape(-1, length), gold.distances.reshape(-1, length))
            dspr.append(
                np.mean([result.statistic for result in map(spearmanr, *rows, strict=True)])
            )
            nspr.append(
                np.mean(
                    [
                        result.statistic
                        for result in map(spearmanr, depths, gold.depths, strict=True)
                    ]
                )
            )
    scores = summarize_scores(TASKS, score_sentences(TASKS, parses))
    assert (scores["dspr"], scores["nspr"]) == (round(np.mean(dspr), 4), round(np.mean(nspr), 4))


def test_constant_prediction_has_zero_correlation():
    (gold,) = build_gold_groups([build_sentence("a b c d e", [0, 1, 2, 3, 4])], [0], "upos")
    scores = summarize_scores(
        TASKS, score_sentences(TASKS, [decode_parses(gold, np.zeros((1, 5, 5)), np.zeros((1, 5)))])
    )
    assert scores["dspr"] == scores["nspr"] == 0


@pytest.mark.parametrize("metric", METRICS)
def test_weights_equal_repeated_sentences(states, metric):
    sentences = states.sentences("dev")
    counts = np.random.default_rng(0).integers(3, size=len(sentences))
    repeated_scores = summarize_scores(
        TASKS,
        score_left_to_right([s for s, n in zip(sentences, counts, strict=True) for _ in range(n)]),
    )
    weighted_score = METRICS[metric].aggregate_scores(score_left_to_right(sentences), counts)
    assert weighted_score == pytest.approx(repeated_scores[metric], abs=1e-4)


def test_punctuation_rule_without_matches_is_rejected():
    with pytest.raises(UserError, match="Set `punctuation: upos`"):
        score_left_to_right([build_sentence("猫 だ 。", [0, 1, 1])], "xpos")
    with pytest.raises(UserError, match="Set `punctuation: form`"):
        score_left_to_right([Sentence(["Go", "!"], [0, 1], upos=["V", "."])])
    untagged_sentence = Sentence(["Go", "!"], [0, 1], upos=["_", "_"])
    assert (
        score_left_to_right([untagged_sentence])["edges"]
        == score_left_to_right([untagged_sentence], "form")["edges"]
        == [0]
    )


@pytest.mark.parametrize(
    "split, rule, expected",
    [
        ("dev", "xpos", [0.4297, 0.5692, 0.2519, 0.3474]),
        ("dev", "upos", [0.4309, 0.5692, 0.2604, 0.3474]),
        ("test", "xpos", [0.4299, 0.5495, 0.2797, 0.3329]),
        ("test", "upos", [0.4305, 0.5495, 0.2932, 0.3329]),
    ],
)
@pytest.mark.slow
def test_left_to_right_scores_on_ewt_match_reference(public_data, split, rule, expected):
    sentences = read_trees(public_data / f"ud/en_ewt/en_ewt-ud-{split}.conllu")
    assert summarize_scores(TASKS, score_left_to_right(sentences, rule)) == dict(
        zip(METRICS, expected, strict=True)
    )
