"""Splits words into a transformer's subword tokens, and long token sequences into windows."""

import itertools
import threading
from collections.abc import Iterator
from typing import Any


class SubwordTokenizer:
    """Tokenizes each word separately, so it needs no offsets, which Python tokenizers lack."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._lock = threading.Lock()  # A tokenizer mutates its state during a call.
        self._cache: dict[str, list[int]] = {}
        self._special_ids = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}

        word_ids = self._encode_text("a")
        # Byte-level tokenizers encode a word differently after a space, which is the usual case.
        self._word_prefix = "" if self._encode_text("a a") == word_ids * 2 else " "
        input_ids = tokenizer("a")["input_ids"]
        start = input_ids.index(word_ids[0])
        self.prefix_ids: list[int] = input_ids[:start]  # such as [CLS]
        self.suffix_ids: list[int] = input_ids[start + len(word_ids) :]  # such as [SEP]

    def encode_word(self, word: str) -> list[int]:
        """Return the token ids of `word`: at least one, and no special token except unknown."""
        if word not in self._cache:
            ids = self._encode_text(self._word_prefix + word)
            if self._special_ids.intersection(ids):  # Some vocabularies match `</s>` as text.
                character_ids = itertools.chain(*map(self._encode_text, word))
                ids = [token_id for token_id in character_ids if token_id not in self._special_ids]
            self._cache[word] = ids or [self._tokenizer.unk_token_id or 0]
        return self._cache[word]

    def add_special_tokens(self, ids: list[int]) -> list[int]:
        """Return `ids` between the model's start and end tokens."""
        return self.prefix_ids + ids + self.suffix_ids

    def _encode_text(self, text: str) -> list[int]:
        with self._lock:
            return self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)


def split_windows(length: int, size: int) -> Iterator[tuple[int, range]]:
    """Cover `length` tokens with windows of `size` tokens that overlap by half.

    Yield each window's start, and the positions that are nearer to its center than to another's.
    """
    starts = [*range(0, length - size, max(size // 2, 1)), max(length - size, 0)]
    boundaries = [(left + right + size) // 2 for left, right in itertools.pairwise(starts)]
    for start, bounds in zip(starts, itertools.pairwise([0, *boundaries, length]), strict=True):
        yield start, range(*bounds)
