"""Several groups, strata, exact tests and trajectories."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import wordshapes
from wordshapes.contrasts.columns import group_by_column
from wordshapes.contrasts.contexts import UnitContexts
from wordshapes.contrasts.groups import group_by_labels
from wordshapes.contrasts.permutations import compute_significance, permute_groups
from wordshapes.contrasts.settings import ContrastSettings
from wordshapes.contrasts.trajectories import estimate_squared_distance

SHIFTED_WORDS = ["t0w0", "t2w3", "t5w5", "t7w1"]


@pytest.mark.slow
def test_shift_in_one_of_three_groups_ranks_first(model, texts, document_factory):
    rng = np.random.default_rng(1)
    texts = texts[:80] + [document_factory(rng, moved_words=SHIFTED_WORDS) for _ in range(40)]
    table = wordshapes.contrast(model, texts, np.repeat(list("abc"), 40), top=4)
    assert set(table["word"][:4]) == set(SHIFTED_WORDS)
    row = table.row(by_predicate=pl.col("word") == "t2w3", named=True)
    assert [row[f"near_{label}"][0][:2] for label in "abc"] == ["t2", "t2", "t3"]


@pytest.mark.slow
def test_strata_remove_confounding_and_keep_the_true_effect(model, document_factory):
    rng = np.random.default_rng(2)
    eras = np.repeat([0, 1], 100)
    labels = rng.random(200) < np.where(eras, 0.85, 0.15)
    texts = [
        document_factory(rng, moved_words=SHIFTED_WORDS * era + ["t8w4"] * int(label))
        for era, label in zip(eras.tolist(), labels, strict=True)
    ]
    table = wordshapes.contrast(model, texts, labels, top=0)
    assert set(SHIFTED_WORDS) <= set(table.filter(pl.col("q") <= 0.05)["word"])
    table = wordshapes.contrast(model, texts, labels, strata=eras, top=0)
    assert not set(SHIFTED_WORDS) & set(table.filter(pl.col("q") <= 0.05)["word"])
    assert table["word"][0] == "t8w4" and table["effect"][0] == pytest.approx(1, abs=0.25)


def test_exact_p_matches_scipy():
    vectors = np.random.default_rng(3).normal(size=(8, 3)).astype(np.float32)
    vectors[4:] += 0.7

    def compute_statistic(a, b):
        a, b = (vectors[rows] - vectors.mean(axis=0) for rows in (a, b))
        return ((a.mean(axis=0) - b.mean(axis=0)) ** 2).sum() / ((a**2).sum() + (b**2).sum())

    expected = stats.permutation_test(np.split(np.arange(8), 2), compute_statistic)
    fraction = np.mean(expected.null_distribution >= expected.statistic * (1 - 1e-5))
    contexts = UnitContexts(vectors, np.ones(8, np.float32), np.repeat([0, 1], 4), np.zeros(8, int))
    actual = compute_significance([permute_groups(contexts, None)], is_exact=True)
    assert actual.p[0] == pytest.approx(fraction)
    assert actual.min_q == pytest.approx(2 / 70)


@pytest.mark.slow
def test_few_authors_get_the_smallest_reachable_q(model, texts, capsys):
    authors = np.arange(120) % 6
    table = wordshapes.contrast(model, texts, authors % 2, together=authors, top=0)
    assert "smallest reachable q is 0.1." in capsys.readouterr().err  # 2 of 20 assignments
    assert table["p"].min() == pytest.approx(0.1)


def test_author_stays_in_one_stratum():
    grouping = group_by_labels(list("aaabb"), list("xxxyz"), 5, strata=[1, 2, 2, 2, None])
    assert grouping.groups.tolist() == [0, 0, 0, 1, -1]
    assert len(set(grouping.strata[:4])) == 1


def test_where_excludes_documents():
    columns = pl.DataFrame({"party": list("abab"), "year": ["1900", "1950", "1960", None]})
    settings = ContrastSettings(model="m", by="party", groups=["a", "b"], where={"year": "1945.."})
    assert group_by_column(columns, settings).groups.tolist() == [-1, 1, 0, -1]


@pytest.mark.slow
def test_gradual_change_gives_rising_trajectory(model, document_factory, capsys):
    rng = np.random.default_rng(4)
    periods = np.tile([2, 0, 1, 3], 60)  # Numeric labels are sorted.
    texts = [
        document_factory(rng, moved_words=["t2w3"] * int(rng.random() < p / 3)) for p in periods
    ]
    table = wordshapes.compute_trajectories(model, texts, periods, ["t2w3", "t6w6", "missing"])
    changed_rows, stable_rows, missing_rows = table.partition_by("word")
    assert changed_rows["group"].to_list() == list("0123")
    assert changed_rows["distance"].to_list() == pytest.approx([0, 1 / 3, 2 / 3, 1], abs=0.2)
    assert [words[0][:2] for words in changed_rows["neighbors"][::3]] == ["t2", "t3"]
    assert stable_rows["distance"].max() < changed_rows["low"][1]
    assert missing_rows["distance"].null_count() == 4
    assert "'missing' is not in the vocabulary" in capsys.readouterr().err


@pytest.mark.parametrize("shift", [0, 0.3, 1])
def test_distance_interval_covers_the_true_value(shift):
    rng, groups, hits = np.random.default_rng(5), np.repeat([0, 1], 30), []
    for _ in range(200):
        vectors = rng.normal(size=(60, 20)) * np.linspace(0.5, 1.5, 20) + shift * groups[:, None]
        contexts = UnitContexts(vectors, rng.uniform(1, 3, 60), groups, np.zeros(60, int))
        _, low, high = estimate_squared_distance(contexts, 1)
        hits.append(low <= 20 * shift**2 <= high)
    assert 0.91 <= np.mean(hits) <= 0.995


@pytest.mark.slow
def test_axis_ignores_topics_of_neither_pole(model):
    texts = ["t0w5 t0w6", "t0w5 t4w1", "t4w1 t8w2", "t1w7 t1w8", "unknown"]
    scores = model.project_texts(texts, ["t0w0", "t0w1"], ["t1w0"])
    assert scores[0] > scores[1] > scores[2] == 0 > scores[3] and np.isnan(scores[4])
    means = wordshapes.plot_scores(scores, [1, 1, 2, 3, 4]).axes[0].lines[1].get_ydata()
    assert list(means) == pytest.approx([scores[:2].mean(), 0, scores[3]])
