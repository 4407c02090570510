"""Maps input words to row indices of a model."""

import difflib
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.corpus.normalize import fold_variants

if TYPE_CHECKING:
    from wordshapes.corpus.query_normalizer import QueryNormalizer

MISSING = -1


class UnknownWordError(UserError):
    """A word is not in the vocabulary."""


def to_word_list(words: Iterable[str]) -> list[str]:
    """Return `words` as a list. Reject a bare string, whose characters would be read as words."""
    if isinstance(words, str) or not isinstance(words, Iterable):
        raise UserError(f"Expected a list of words, such as ['cat'], not {words!r:.60}.")
    words = list(words)
    for index, word in enumerate(words):
        if not isinstance(word, str):
            raise UserError(f"words[{index}] should be a string, not {word!r:.60}.")
    return words


class Vocabulary:
    """Looks up a word by exact match first, and then by its normalized form."""

    def __init__(self, words: list[str], tokenize_settings: dict[str, Any] | None) -> None:
        self.words = words
        self.tokenize_settings = tokenize_settings  # None for an imported model.
        self._normalized_cache: dict[str, int] = {}

    def find_rows(self, words: Iterable[str]) -> np.ndarray:
        """Return the row index of each of `words`, or MISSING."""
        words, rows, cache = to_word_list(words), self._rows, self._normalized_cache
        if uncached_words := [
            word for word in set(words) if word not in rows and word not in cache
        ]:
            cache.update(
                zip(uncached_words, self._find_normalized_rows(uncached_words), strict=True)
            )
        return np.array([rows[word] if word in rows else cache[word] for word in words], np.intp)

    def get_rows(self, words: Iterable[str]) -> np.ndarray:
        """Return the row index of each of `words`, or raise UnknownWordError."""
        words = to_word_list(words)
        if MISSING in (rows := self.find_rows(words)):
            raise self.make_lookup_error(words[int(rows.argmin())])
        return rows

    def make_lookup_error(self, word: str) -> UnknownWordError:
        """Return the error for the unknown `word`, with its known tokens and similar spellings."""
        matches = difflib.get_close_matches(word.lower(), self.words, n=5)
        hint = f" Near spellings: {', '.join(matches)}." if matches else ""
        tokens = self.normalizer.tokenize_queries([word])[0] if self.tokenize_settings else []
        if known_tokens := [token for token in tokens if token in self._rows]:
            hint = f" Known parts of it: {', '.join(known_tokens)}.{hint}"
        return UnknownWordError(f"{word!r} is not in the vocabulary.{hint}")

    def _find_normalized_rows(self, words: list[str]) -> list[int]:
        if self.tokenize_settings is None:
            return [self._caseless_rows.get(_to_caseless_key(word), MISSING) for word in words]
        normalized_words = self.normalizer.normalize_queries(words, self._rows)
        return [self._rows.get(word, MISSING) for word in normalized_words]

    @cached_property
    def normalizer(self) -> QueryNormalizer:
        from wordshapes.corpus.query_normalizer import QueryNormalizer

        return QueryNormalizer(self.tokenize_settings or {})

    @cached_property
    def _rows(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def _caseless_rows(self) -> dict[str, int]:
        """The lowest row index for each key, which is usually that of the most frequent word."""
        return {_to_caseless_key(word): row for word, row in reversed(self._rows.items())}


def _to_caseless_key(word: str) -> str:
    return unicodedata.normalize("NFC", fold_variants(word)).lower().replace("_", " ")
