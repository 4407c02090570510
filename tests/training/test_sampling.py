from collections import Counter

import numpy as np
import pytest

from wordshapes.training.randomness import build_alias_table
from wordshapes.training.trainer import TrainerOptions
from wordshapes.training.windows import (
    EMPTY,
    SEGMENT_SIZE,
    Layout,
    WindowSampler,
    get_negative_entries,
)

OPTIONS = TrainerOptions(seed=0, device="cpu")


def iter_examples(corpus, settings, epoch=0):
    """Yield each (center, context words) pair of `epoch`."""
    sampler = WindowSampler(corpus, settings, OPTIONS)
    for group, _ in sampler.iter_batch_groups(epoch):
        for rows, spans in zip(*(np.concatenate(array).tolist() for array in group), strict=True):
            for center in range(SEGMENT_SIZE):
                if (row := rows[sampler.layout.center_offset + center]) != EMPTY:
                    entries = [i for i in range(*spans[center]) if i != center + settings.window]
                    context = tuple(rows[i] for i in entries if rows[i] != EMPTY)
                    yield row - len(corpus.words), context


@pytest.mark.parametrize("window", [1, 5, 40])
def test_windows_do_not_cross_line_boundaries(make_corpus, make_settings, window):
    line_ends = np.cumsum(np.random.default_rng(0).choice([1, 1, 2, 3, 9, 70], 60))
    lines = [line.tolist() for line in np.split(np.arange(line_ends[-1]), line_ends[:-1])]
    expected = [
        (word, (*line[max(0, i - window) : i], *line[i + 1 : i + 1 + window]))
        for line in lines
        for i, word in enumerate(line)
        if len(line) > 1
    ]
    settings = make_settings("word2vec", window=window, shrink_window=False, batch_size=100)
    assert sorted(iter_examples(make_corpus(lines), settings)) == expected


def test_subsampling_is_independent_between_epochs(make_corpus, make_settings):
    corpus, settings = make_corpus([range(20_000)], keep_probability=0.3), make_settings("word2vec")
    centers = [{word for word, _ in iter_examples(corpus, settings, epoch)} for epoch in (0, 1)]
    assert len(centers[0]) == pytest.approx(0.3 * 20_000, rel=0.04)
    assert len(centers[0] & centers[1]) == pytest.approx(0.3**2 * 20_000, rel=0.08)


@pytest.mark.parametrize("close_gaps", [True, False])
def test_windows_skip_dropped_tokens_only_with_close_gaps(make_corpus, make_settings, close_gaps):
    settings = make_settings("word2vec", window=2, close_gaps=close_gaps)
    examples = iter_examples(make_corpus([range(2000)], keep_probability=0.5), settings)
    max_distance = max(abs(center - word) for center, context in examples for word in context)
    assert (max_distance > 2) == close_gaps


def test_shrink_window_samples_sizes_uniformly(make_corpus, make_settings):
    examples = iter_examples(make_corpus([range(20_000)]), make_settings("word2vec", window=4))
    size_counts = Counter(len(context) for _, context in examples)
    assert [size_counts[size] for size in (2, 4, 6, 8)] == pytest.approx([5000] * 4, rel=0.05)


@pytest.mark.parametrize("size", [1, 2, 1000])
def test_alias_table_encodes_exact_distribution(size):
    weights = np.random.default_rng(size).pareto(1, size)
    thresholds, aliases = build_alias_table(weights)
    probabilities = (thresholds + np.bincount(aliases, 1 - thresholds, size)) / size
    np.testing.assert_allclose(probabilities, weights / weights.sum(), rtol=1e-4)


def test_negative_samples_are_proportional_to_count_to_the_exponent(make_corpus, make_settings):
    corpus = make_corpus([[0] * 9000 + [1] * 4000 + [2] * 1000])
    sampler = WindowSampler(corpus, make_settings("word2vec", noise_exponent=0.5), OPTIONS)
    rows = np.concatenate([group.rows for group, _ in sampler.iter_batch_groups(0)])
    negatives = rows[..., sampler.layout.negative_offset :]
    words = negatives[negatives != EMPTY] - len(corpus.words)
    assert np.bincount(words) / words.size == pytest.approx([3 / 6, 2 / 6, 1 / 6], abs=0.02)


def test_each_word_is_a_negative_sample_nearly_its_expected_number_of_times(
    make_corpus, make_settings
):
    sampler = WindowSampler(make_corpus([[*range(1000)] * 16]), make_settings("word2vec"), OPTIONS)
    rows = np.concatenate([group.rows for group, _ in sampler.iter_batch_groups(0)])
    negatives = rows[..., sampler.layout.negative_offset :]
    counts = np.bincount(negatives[negatives != EMPTY] - 1000)
    assert counts.mean() == 30
    assert counts.std() < 1.5  # Independent draws would give √30.


def test_adjacent_centers_have_different_negative_samples(make_settings):
    layout = Layout.from_settings(make_settings("word2vec", window=2, negatives=3))
    first_entries = [get_negative_entries.py_func(layout, center)[0] for center in range(32)]
    assert first_entries == [68, 71, 74, 77] * 8
