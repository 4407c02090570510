"""Counts how often English text uses each word as a class name, as in "animals such as cats"."""

import numpy as np

from wordshapes.corpus.corpus import LINE_END, Corpus

# From Hearst (1992). The underscore marks the class name.
PATTERNS = [
    "_ such as",
    "_ such_as",  # if the corpus merges phrases
    "_ including",
    "_ especially",
    "and other _",
    "or other _",
    "type of _",
    "kind of _",
]
PLURAL_SUFFIXES = [("ies", "y"), ("s", ""), ("es", "")]
CHUNK_SIZE = 2**22  # tokens


def count_class_mentions(corpus: Corpus) -> np.ndarray:
    """Return each word's number of PATTERNS matches in `corpus`, singular and plural combined."""
    word_ids = {word: i for i, word in enumerate(corpus.words)}
    mention_counts = np.zeros(len(word_ids), np.int64)
    for pattern in map(str.split, PATTERNS):
        literals = {i: word_ids.get(word) for i, word in enumerate(pattern) if word != "_"}
        if None in literals.values():
            continue
        for start in range(0, len(corpus.ids), CHUNK_SIZE):
            ids = corpus.ids[start : start + CHUNK_SIZE + len(pattern) - 1]
            window_count = max(0, len(ids) - len(pattern) + 1)
            matches = [ids[i:][:window_count] == word_id for i, word_id in literals.items()]
            class_ids = ids[np.flatnonzero(np.all(matches, axis=0)) + pattern.index("_")]
            np.add.at(mention_counts, class_ids[class_ids != LINE_END], 1)
    singular_ids = [_find_singular(word, word_ids, corpus.counts) for word in corpus.words]
    return np.bincount(singular_ids, mention_counts)[singular_ids]


def _find_singular(word: str, word_ids: dict[str, int], counts: np.ndarray) -> int:
    """Return the id of the singular of `word`. The count ratio rejects "and" for "andes"."""
    for plural, singular in PLURAL_SUFFIXES:
        i = word_ids.get(word.removesuffix(plural) + singular) if word.endswith(plural) else None
        if i is not None and 0.1 < counts[i] / counts[word_ids[word]] < 100:
            return i
    return word_ids[word]
