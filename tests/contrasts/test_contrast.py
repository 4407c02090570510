import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

import wordshapes
from wordshapes.contrasts.columns import group_by_column
from wordshapes.contrasts.contexts import UnitContexts
from wordshapes.contrasts.kernels import add_contexts, sample_assignments
from wordshapes.contrasts.permutations import compute_significance, permute_groups
from wordshapes.contrasts.settings import ContrastSettings
from wordshapes.core.errors import UserError

SHIFTED_WORDS = ["t0w0", "t2w3", "t5w5", "t7w1"]
LABELS = ["old"] * 60 + ["new"] * 60


@pytest.fixture(scope="module")
def shifted_texts(texts, document_factory):
    rng = np.random.default_rng(1)
    return texts[:60] + [document_factory(rng, moved_words=SHIFTED_WORDS) for _ in range(60)]


def find_discoveries(table):
    return set(table.filter(pl.col("q") <= 0.05)["word"])


@pytest.mark.slow
def test_shifted_words_rank_first_with_examples_from_each_group(model, shifted_texts):
    table = wordshapes.contrast(model, shifted_texts, LABELS, top=4)
    assert set(table["word"][:4]) == set(SHIFTED_WORDS) <= find_discoveries(table)
    assert table["z"].is_sorted(descending=True)
    # A complete change of topic has effect 1, the distance between unrelated words.
    assert table["effect"][:4].to_list() == pytest.approx([1] * 4, abs=0.2)
    assert table["effect"][4:].median() < 0.1
    assert table["near_old"][4:].is_null().all()

    row = table.row(by_predicate=pl.col("word") == "t2w3", named=True)
    assert {word[:2] for word in row["near_old"]} == {"t2"}
    assert {word[:2] for word in row["near_new"]} == {"t3"}
    for label, group_texts in ("old", shifted_texts[:60]), ("new", shifted_texts[60:]):
        assert row[f"count_{label}"] == " ".join(group_texts).split().count("t2w3")
        assert len(row[f"lines_{label}"]) == 3
        for line in row[f"lines_{label}"]:
            assert "[t2w3]" in line and re.sub(r"[][]", "", line) in "\n".join(group_texts)


@pytest.mark.slow
def test_box_model_detects_shifted_words(shifted_texts):
    boxes = wordshapes.train(
        shifted_texts, "word2box", dim=16, epochs=10, subsample={"threshold": 0}
    )
    assert set(wordshapes.contrast(boxes, shifted_texts, LABELS)["word"][:4]) == set(SHIFTED_WORDS)


@pytest.mark.slow
def test_random_groups_have_nominal_false_positive_rate(model, texts):
    rng = np.random.default_rng(2)
    tables = [
        wordshapes.contrast(model, texts, rng.permutation(LABELS), top=0, seed=seed)
        for seed in range(30)
    ]
    assert sum(bool(find_discoveries(table)) for table in tables) <= 4
    assert 0.03 < (pl.concat(table["p"] for table in tables) <= 0.05).mean() < 0.07


@pytest.mark.slow
def test_document_length_and_topic_frequency_cause_no_discoveries(model, document_factory):
    rng = np.random.default_rng(3)
    p_values = []
    for _ in range(8):
        texts = [document_factory(rng) for _ in range(120)] + [
            document_factory(rng, 80, first_topic_weight=6) for _ in range(30)
        ]
        p_values.append(wordshapes.contrast(model, texts, [0] * 120 + [1] * 30, top=0)["p"])
    assert (pl.concat(p_values) <= 0.05).mean() < 0.08


@pytest.mark.slow
def test_together_controls_false_positives_from_author_effects(model, document_factory):
    rng = np.random.default_rng(4)
    author_shifts = [rng.choice(model.words, 40).tolist() for _ in range(24)]
    texts = [document_factory(rng, moved_words=words) for words in author_shifts for _ in range(10)]
    authors = np.repeat(range(24), 10)
    assert len(find_discoveries(wordshapes.contrast(model, texts, authors % 2))) > 10
    tables = [
        wordshapes.contrast(model, texts, rng.permutation(24)[authors] % 2, together=authors, top=0)
        for _ in range(8)
    ]
    assert sum(bool(find_discoveries(table)) for table in tables) <= 1
    assert (pl.concat(table["p"] for table in tables) <= 0.05).mean() < 0.08


@pytest.mark.slow
def test_result_is_independent_of_threads_and_unlabeled_texts(model, shifted_texts, monkeypatch):
    monkeypatch.setenv("WORDSHAPES_THREADS", "1")
    table = wordshapes.contrast(model, shifted_texts, LABELS)
    monkeypatch.setenv("WORDSHAPES_THREADS", "3")
    texts = pl.Series([*shifted_texts, "t0w0 t9w9 " * 50, None])
    assert wordshapes.contrast(model, texts, pl.Series([*LABELS, None, "new"])).equals(table)


@pytest.mark.parametrize(
    "groups, options, message",
    [
        (["a"] * 111 + ["b"] * 9, {}, "at least 10 documents in each group, .* 'b' has 9"),
        (LABELS, {"together": [1] * 120}, "'old' has 60 with text, which `together` merges into 1"),
        (LABELS, {"strata": LABELS}, "'old' has 0 with text in a stratum with another group"),
        (["a"] * 120, {}, "two or more distinct labels, not 'a'"),
        (LABELS[1:], {}, "120 texts, but groups has 119"),
        ("party", {}, r"table\['party'\]"),
    ],
)
@pytest.mark.slow
def test_invalid_groups_are_rejected(model, texts, groups, options, message):
    with pytest.raises(UserError, match=message):
        wordshapes.contrast(model, texts, groups, **options)


@pytest.mark.slow
def test_texts_without_known_words_are_rejected(model):
    with pytest.raises(UserError, match="no word of the model is used in 10 documents"):
        wordshapes.contrast(model, ["other words here"] * 120, LABELS)


@pytest.mark.slow
def test_sample_assignments_is_uniform_within_strata():
    sizes, masks = np.array([[2, 1, 1], [1, 0, 2]]), np.empty((2, 7, 30_000), np.float32)
    sample_assignments(np.uint32(7), sizes, masks)
    assert (sizes[:, 1:] == np.add.reduceat(masks, [0, 4], axis=1).T).all()
    _, counts = np.unique(masks[0] + 2 * masks[1], axis=1, return_counts=True)
    assert len(counts) == 12 * 3 and stats.chisquare(counts).pvalue > 0.001


@pytest.mark.slow
def test_permutation_distribution_matches_scipy():
    rng = np.random.default_rng(5)
    vectors, groups = rng.normal(size=(30, 3)).astype(np.float32), np.arange(30) < 12
    vectors[groups] += 0.3

    def compute_statistic(a, b):
        a, b = (vectors[rows] - vectors.mean(axis=0) for rows in (a, b))
        variance = (a**2).sum() / len(a) ** 2 + (b**2).sum() / len(b) ** 2
        return ((a.mean(axis=0) - b.mean(axis=0)) ** 2).sum() / variance

    expected = stats.permutation_test(
        (np.arange(12), np.arange(12, 30)), compute_statistic, n_resamples=2000, random_state=0
    )
    contexts = UnitContexts(vectors, np.ones(30, np.float32), groups * 1, np.zeros(30, int))
    actual = permute_groups(contexts, rng)
    assert actual[0] == pytest.approx(expected.statistic, rel=1e-4)
    assert stats.ks_2samp(actual[1:], expected.null_distribution).pvalue > 0.001


def test_q_matches_benjamini_hochberg_definition():
    statistics = np.random.default_rng(6).chisquare(5, size=(200, 501))
    statistics[:20, 0] += 12
    _, p, q, _ = compute_significance(statistics, is_exact=False)
    adjusted_p = p * len(p) / stats.rankdata(p, "max")
    assert q == pytest.approx([adjusted_p[p >= value].min() for value in p])


def assign_groups(cells, groups, by="x"):
    settings = ContrastSettings(model="m", by=by, groups=groups)
    return group_by_column(pl.DataFrame({"x": cells}), settings).groups.tolist()


@pytest.mark.parametrize(
    "cells, groups, expected",
    [
        (["999", "1912", "1913.0", None, "2022"], ["..1912", "1913..2021"], [0, 0, 1, -1, -1]),
        (["1912-12-31", "1913-01-01 09:00:00"], ["1790..1912", "1913.."], [0, 1]),
        (["2020-02-29", "2020-03-01", "2020-03-02"], ["..2020-02", "2020-03-02.."], [0, -1, 1]),
        (["Whig ", "Left", "left", "Green", ""], [["Whig", "Green"], "Left"], [0, 1, 1, 0, -1]),
        (["2020/2/29 9:00", "2020/03/01", "２０２０/10/1"], ["..2020-02", "2020-03.."], [0, 1, 1]),
        (["Free\xa0Soil", "free  soil", "Cafe\u0301"], ["Free Soil", "Café"], [0, 0, 1]),
        (["-2", "-0.5", "0.5", "1.0"], ["-2..-0.5", "1"], [0, 0, -1, 1]),
    ],
)
def test_groups_match_values_and_ranges(cells, groups, expected):
    assert assign_groups(cells, groups) == expected


def test_together_normalizes_values_and_column_name():
    columns = pl.DataFrame({"Year": list("1112"), "NAME": ["A B", "a\xa0b ", "C", "A B"]})
    settings = ContrastSettings(model="m", by="year", groups=["1", "2"], together="name")
    assert group_by_column(columns, settings).units.tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    "cells, groups, by, message",
    [
        (["1", "2", "3"], ["1..2", "2..3"], "x", "'2' is in two groups"),
        (["a", "b"], ["a", "c"], "x", "no document has 'c' .* 'a', 'b'"),
        (["1900", "3/4/1950"], ["..1912", "1913.."], "x", "'3/4/1950' cannot be compared"),
        (["a", "b"], ["a", "b"], "xx", "no column 'xx'. Did you mean 'x'"),
    ],
)
def test_groups_that_mismatch_the_column_are_rejected(cells, groups, by, message):
    with pytest.raises(UserError, match=message):
        assign_groups(cells, groups, by)


@pytest.mark.slow
def test_add_contexts_matches_formula():
    ids = np.array([1, 0, 2, -1, 0, -1, 1, 3, 0, -1], np.int32)  # The second 0 has no context.
    table = np.array([[9, 1], [2, 1], [-3, 0.5], [0, 0]], np.float32)  # Word 3 is unknown.
    weights, sums = np.array([1, 1, 0.5]), np.zeros((2, 2), np.float32)
    add_contexts(ids, np.array([1, 4, 8]), np.array([0, 0, 1]), weights, table, sums)
    limit = 0.05 * 2.5
    totals = np.array([1 + 0.5 / 2, 0.5])  # of words 1 and 2
    factors = 1 / (1 + totals / limit)
    first, second = [2, -3] * factors * totals.sum() / (totals @ factors)
    assert sums == pytest.approx(np.array([[first + second, 1], [0.5 * first / 2, 0.5]]))
