"""Word vectors with character n-grams, from which out-of-vocabulary vectors are composed."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.embeddings.subwords.ngrams import extract_ngrams, hash_ngrams
from wordshapes.embeddings.vectors.model import Vectors
from wordshapes.embeddings.vocabulary import MISSING, UnknownWordError, to_word_list
from wordshapes.storage.serialization import SavedModel


class Subwords(Vectors):
    """A trained model lists its n-grams in `info["ngrams"]`. An imported model hashes them."""

    can_compose = True

    def __init__(self, saved: SavedModel) -> None:
        super().__init__(saved)
        self._min_n, self._max_n = saved.info["lengths"]
        self._ngrams: list[str] | None = saved.info["ngrams"]
        table = saved.tensors.get("ngrams")
        if table is None or (self._ngrams is not None and len(self._ngrams) != len(table)):
            raise UserError("The model is damaged: it does not have one row for each n-gram.")
        self._ngram_vectors = table

    def knows(self, words: Iterable[str]) -> np.ndarray:
        words = to_word_list(words)
        is_known = super().knows(words)
        ngram_rows = self._find_ngram_rows(list(compress(words, ~is_known)))
        is_known[~is_known] = [len(rows) > 0 for rows in ngram_rows]
        return is_known

    def look_up(self, words: Iterable[str]) -> np.ndarray:
        words = to_word_list(words)
        word_rows = self.vocabulary.find_rows(words)
        vectors, missing_indices = (
            self.vectors[word_rows],
            np.flatnonzero(word_rows == MISSING).tolist(),
        )
        ngram_rows = self._find_ngram_rows([words[index] for index in missing_indices])
        for index, rows in zip(missing_indices, ngram_rows, strict=True):
            if not len(rows):
                error = self.vocabulary.make_lookup_error(words[index])
                raise UnknownWordError(f"{error} It cannot be composed from n-grams either.")
            divisor = len(rows) if self._ngrams is None else len(rows) ** 0.5
            vectors[index] = self._ngram_vectors[rows].sum(axis=0) / divisor
        return vectors

    def _find_ngram_rows(self, words: list[str]) -> list[Any]:
        words = list(map(self._normalize_spelling, words))
        if self._ngrams is None:
            rows: list = hash_ngrams(words, self._min_n, self._max_n, len(self._ngram_vectors))
        else:
            rows = list(map(self._find_listed_rows, words))
        # Tokens contain no whitespace, so such a string is a phrase or a mistyped query.
        return [rows[i] if word.split() == [word] else [] for i, word in enumerate(words)]

    def _find_listed_rows(self, word: str) -> list[int]:
        ngrams = dict.fromkeys(extract_ngrams(word, self._min_n, self._max_n))
        return [self._ngram_index[ngram] for ngram in ngrams if ngram in self._ngram_index]

    def _normalize_spelling(self, word: str) -> str:
        if self.vocabulary.tokenize_settings:
            return self.vocabulary.normalizer.normalize_word(word)
        return unicodedata.normalize("NFC", word)

    @cached_property
    def _ngram_index(self) -> dict[str, int]:
        return {ngram: row for row, ngram in enumerate(self._ngrams or ())}
