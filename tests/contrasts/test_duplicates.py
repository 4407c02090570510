import numpy as np
import pytest

from wordshapes.contrasts.duplicates import find_duplicates
from wordshapes.corpus.texts import Texts

pytestmark = pytest.mark.slow  # These tests compile Numba kernels.

SENTENCE = "the quick brown fox jumps over a very lazy dog near our old barn"


def count_duplicates(documents, seed=0):
    """Return the number of duplicate tokens in each of `documents`."""
    texts = Texts.from_texts(documents, {}, [])
    mask = find_duplicates(texts, np.arange(len(texts)), np.random.default_rng(seed))
    return [int(part.sum()) for part in np.split(mask, texts.starts[1:-1])]


@pytest.mark.parametrize(
    "original, copy",
    [
        (SENTENCE, SENTENCE.upper() + "!"),
        (SENTENCE, f"RT @name: {SENTENCE} #news"),
        (SENTENCE, SENTENCE.replace("very", "rather")),
        (SENTENCE, SENTENCE.replace("jumps ", "").replace("old ", "")),
        ("vote early today", "RT @name: vote early today"),
        ("thank you", "Thank you."),
    ],
)
def test_exactly_one_of_two_near_duplicate_lines_is_kept(original, copy):
    lengths = np.diff(Texts.from_texts([original, copy], {}, []).starts) - 1
    results = {tuple(count_duplicates([original, copy], seed)) for seed in range(8)}
    assert results == {(lengths[0], 0), (0, lengths[1])}


def test_repeated_passage_is_marked_in_distinct_lines():
    documents = [" ".join(f"w{n}x{k}" for k in range(30)) + f" {SENTENCE}" for n in range(5)]
    assert sorted(count_duplicates(documents)) == [0, 14, 14, 14, 14]


def test_shared_phrase_is_not_a_duplicate():
    documents = [
        "the president of the senate opened a long debate on tariffs today",
        "letters reached the president of the senate after his second resignation",
        "",
    ]
    assert count_duplicates(documents) == [0, 0, 0]


def test_repeated_line_within_a_document_counts_once():
    assert count_duplicates(["\n".join([SENTENCE] * 3)]) == [28]
