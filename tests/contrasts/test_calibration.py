"""Seeded simulations of the error rates. benchmarks/contrasts.py has longer ones, on real text."""

import numpy as np
import polars as pl
import pytest

import wordshapes
from wordshapes.contrasts.groups import group_by_labels
from wordshapes.contrasts.segments import split_into_segments

pytestmark = pytest.mark.slow  # These tests compile Numba kernels.


def find_discoveries(table):
    return set(table.filter(pl.col("q") <= 0.05)["word"])


@pytest.fixture(scope="module")
def sentences(document_factory):
    return np.array(document_factory(np.random.default_rng(10), 3000).split("\n"), object)


@pytest.mark.parametrize(
    "format_copy",
    [
        lambda text, other: text,
        lambda text, other: f"RT @{other.split()[0]}: {text}",
        lambda text, other: f"{other} {text} {other[::-1]}",
    ],
    ids=["exact", "retweet", "quotation"],
)
def test_duplicates_cause_no_false_discoveries(model, sentences, format_copy, capsys):
    rng, false_positive_count = np.random.default_rng(11), 0
    for seed in range(5):
        sample = rng.permutation(sentences)
        sources = np.repeat(range(10), 60 // np.arange(1, 11))  # Zipf's law
        copies = [format_copy(sample[k], sample[-1 - index]) for index, k in enumerate(sources)]
        groups = [*np.arange(800) % 2, *sources % 2]
        table = wordshapes.contrast(model, [*sample[:800], *copies], groups, top=0, seed=seed)
        false_positive_count += bool(find_discoveries(table))
    assert false_positive_count <= 1
    assert "of the tokens are duplicates" in capsys.readouterr().err


@pytest.mark.parametrize("long_first", [True, False])
def test_document_length_causes_no_discovery_for_bursty_word(model, sentences, long_first):
    """t0w0 is frequent in one document in five, and is rare and off-topic in the others."""
    rng = np.random.default_rng(12)

    def sample_document():
        if rng.random() < 0.2:
            words = [f"t0w{index}" for index in range(12)]
            return [" ".join(rng.choice(words, 10)) for _ in range(20)]
        lines = [line.split() for line in rng.choice(sentences, 20)]
        lines[0][5] = "t0w0"
        return [" ".join(line) for line in lines]

    sentences = [line for line in sentences if "t0" not in line]
    long_texts = ["\n".join(sample_document()) for _ in range(100)]
    short_texts = [sample_document()[rng.integers(20)] for _ in range(1500)]
    texts = long_texts + short_texts if long_first else short_texts + long_texts
    table = wordshapes.contrast(model, texts, ["\n" in text for text in texts], top=0)
    assert not find_discoveries(table)


def test_line_length_causes_no_false_discoveries(model, sentences):
    """Windows span sentences in multi-sentence lines, and are truncated in the other group."""
    long_texts = [" ".join(sentences[start : start + 15]) for start in range(0, 1500, 15)]
    table = wordshapes.contrast(
        model, [*long_texts, *sentences[1500:]], [0] * 100 + [1] * 1500, top=0
    )
    assert not find_discoveries(table)
    assert (table["p"] <= 0.05).mean() < 0.12


def test_segment_lengths_match_the_shorter_group():
    lengths = np.array([10, 10, 10, 15, 99, 15, 20])
    grouping = group_by_labels([0, 0, 0, 1, None, 1, 1], [0, 1, 2, 3, 3, 3, 4], 7)
    segments = split_into_segments(lengths, grouping)
    documents = np.repeat(range(7), lengths * (grouping.groups >= 0))
    offsets = np.concatenate([np.arange(length) for length in np.delete(lengths, 4)])
    assert segments.get_indices(documents, offsets).tolist() == np.repeat(range(8), 10).tolist()
