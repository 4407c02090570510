"""A static embedding model, in which a word's vector is the mean of its subword tokens' vectors."""

import json
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from tokenizers import Tokenizer

from wordshapes.embeddings.cosines import l2_normalize
from wordshapes.embeddings.vectors.model import Vectors
from wordshapes.embeddings.vocabulary import to_word_list


class Tokens(Vectors):
    """`words` are the tokens that are whole words. Any other word is composed from its tokens."""

    can_compose = True

    def knows(self, words: Iterable[str]) -> np.ndarray:
        return self._compose_vectors(to_word_list(words)).any(axis=1)

    def look_up(self, words: Iterable[str]) -> np.ndarray:
        words = to_word_list(words)
        vectors = self._compose_vectors(words)
        if not (is_known := vectors.any(axis=1)).all():
            raise self.vocabulary.make_lookup_error(words[int(is_known.argmin())])
        return vectors

    def _compose_vectors(self, words: list[str]) -> np.ndarray:
        # `_` joins the words of a phrase. A string with a space may be a mistyped query.
        texts = [(word.replace("_", " ").strip() or word) * (" " not in word) for word in words]
        table, normalize = self.saved.tensors["tokens"], self.saved.info["normalize"]
        return compose_vectors(texts, self._tokenizer, table, normalize)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer.from_str(json.dumps(self.saved.info["tokenizer"]))


def compose_vectors(
    words: list[str], tokenizer: Tokenizer, table: np.ndarray, normalize: bool
) -> np.ndarray:
    """Return the mean of each word's token rows in `table`, with unit norm if `normalize`.

    The row of the unknown token is zero, and a word with no other token gets a zero vector.
    """
    vectors = np.zeros((len(words), table.shape[1]), np.float32)
    for vector, word in zip(vectors, words, strict=True):
        text = word.encode(errors="replace").decode()  # The tokenizer rejects lone surrogates.
        rows = table[tokenizer.encode(text, add_special_tokens=False).ids]
        vector[:] = rows.sum(axis=0) / max(rows.any(axis=1).sum(), 1)
    return l2_normalize(vectors) if normalize else vectors
