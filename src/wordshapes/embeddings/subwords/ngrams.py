"""Character n-grams, and fastText's hash of them."""

from itertools import accumulate, chain, pairwise

import numpy as np


def extract_ngrams(word: str, min_n: int, max_n: int) -> list[str]:
    """Return the n-grams of `<word>` of length `min_n` to `max_n`, except a lone `<` or `>`."""
    padded = f"<{word}>"
    ngrams = [
        padded[start : start + length]
        for length in range(max(min_n, 2), max_n + 1)
        for start in range(len(padded) - length + 1)
    ]
    return [*word, *ngrams] if min_n <= 1 <= max_n else ngrams


def hash_ngrams(words: list[str], min_n: int, max_n: int, bucket_count: int) -> list[np.ndarray]:
    """Return, for each of `words`, the indices of its n-grams among `bucket_count` buckets."""
    ngrams = [extract_ngrams(word, min_n, max_n) for word in words]
    buckets = _hash_fnv1a(list(chain.from_iterable(ngrams))) % bucket_count
    offsets = accumulate(map(len, ngrams), initial=0)
    return [buckets[start:stop] for start, stop in pairwise(offsets)]


def _hash_fnv1a(ngrams: list[str]) -> np.ndarray:
    """Return 32-bit hashes of the UTF-8 bytes. Unlike standard FNV-1a, fastText's are signed."""
    padded = np.array([ngram.encode(errors="replace") for ngram in ngrams], "S")
    hashes = np.full(len(ngrams), 2166136261, np.uint32)
    for column in padded.view(np.int8).reshape(-1, padded.itemsize).T:
        updated_hashes = (hashes ^ column.astype(np.uint32)) * np.uint32(16777619)
        hashes = np.where(column != 0, updated_hashes, hashes)
    return hashes
