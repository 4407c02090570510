from collections import Counter

import numpy as np
import pytest

from wordshapes.trainers.glove.blocks import assign_table_rows, build_blocks, schedule_round
from wordshapes.trainers.svd.trainer import compute_ppmi
from wordshapes.training.cooccurrence import GROUP_COUNT, count_cooccurrences
from wordshapes.training.loop import train
from wordshapes.training.trainer import TrainerOptions


def count_dense_matrix(corpus, settings):
    matrix = np.zeros((len(corpus.words),) * 2)
    for rows, columns, counts in count_cooccurrences(corpus, settings, lambda _, c: c, None):
        matrix[rows, columns] = matrix[columns, rows] = counts
    return matrix


def test_counts_match_manual_calculation(make_corpus, make_settings):
    corpus = make_corpus([[0, 1, 0]])
    settings = make_settings("glove", window=2)
    assert count_dense_matrix(corpus, settings).tolist() == [[1, 2], [2, 0]]
    settings = make_settings("glove", window=2, counting="plus_one")
    assert count_dense_matrix(corpus, settings).tolist() == [[3, 3], [3, 0]]


@pytest.mark.parametrize("window", [1, 4, 15])
def test_counts_match_naive_implementation(corpus, make_settings, window):
    expected, line = Counter(), []
    for word in corpus.ids.tolist():
        for distance, context in enumerate(reversed(line[-window:] if word >= 0 else []), 1):
            expected[word, context] += 1 / distance
            expected[context, word] += 1 / distance
        line = [*line, word] if word >= 0 else []

    matrix = count_dense_matrix(corpus, make_settings("glove", window=window))

    assert np.count_nonzero(matrix) == len(expected)
    np.testing.assert_allclose([matrix[pair] for pair in expected], [*expected.values()], rtol=1e-6)


def test_blocks_contain_each_cell_once_with_its_weight(corpus, make_settings):
    settings = make_settings("glove", x_max=2, alpha=0.5)
    matrix = count_dense_matrix(corpus, settings)
    cells, offsets = build_blocks(corpus, settings, TrainerOptions(0, "cpu"))
    word_by_row = {row: word for word, row in enumerate(assign_table_rows(len(matrix)))}
    a, b = (np.array([word_by_row[row] for row in cells[field]]) for field in "ab")

    assert len(set(zip(a, b, strict=True))) == len(cells) == np.count_nonzero(np.tril(matrix))
    np.testing.assert_allclose(np.exp(cells["log_count"]), matrix[a, b], rtol=1e-5)
    np.testing.assert_allclose(cells["weight"], np.minimum(1, matrix[a, b] / 2) ** 0.5, rtol=1e-5)
    blocks = np.repeat(np.arange(GROUP_COUNT**2), np.diff(offsets))
    assert (blocks == a % GROUP_COUNT * GROUP_COUNT + b % GROUP_COUNT).all()


def test_rounds_cover_every_block_with_disjoint_groups():
    rounds = np.array([schedule_round(index) for index in range(GROUP_COUNT)])
    assert sorted(rounds.flat) == list(range(GROUP_COUNT**2))
    for pairs in rounds:
        group_sets = [{*pair // GROUP_COUNT, *pair % GROUP_COUNT} for pair in pairs]
        assert sorted(group for groups in group_sets for group in groups) == [*range(GROUP_COUNT)]


def test_svd_is_independent_of_thread_count(corpus, make_settings, monkeypatch):
    monkeypatch.setattr("wordshapes.trainers.svd.trainer._MIN_CELLS_PER_SHARD", 1)
    results = set()
    for thread_count in "1", "3":
        monkeypatch.setenv("WORDSHAPES_THREADS", thread_count)
        results.add(train(corpus, make_settings("svd", dim=4), 0).tensors["vectors"].tobytes())
    assert len(results) == 1


def test_svd_matches_numpy_on_dense_matrix(corpus, make_settings):
    settings = make_settings("svd", dim=4)
    matrix = count_dense_matrix(corpus, settings)
    ratio = matrix * matrix.sum() / np.outer(matrix.sum(0), matrix.sum(0))
    expected = np.log(np.maximum(ratio, 1))
    np.testing.assert_allclose(compute_ppmi(corpus, settings, None).toarray(), expected, atol=1e-5)

    vectors = train(corpus, settings, 0).tensors["vectors"]

    u, s, _ = np.linalg.svd(expected)
    np.testing.assert_allclose(vectors @ vectors.T, u[:, :4] * s[:4] @ u[:, :4].T, atol=1e-2)
