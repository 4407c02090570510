"""The corpus that trainers read, and the names of the files that store it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from wordshapes.storage.files import read_json

LINE_END = -1

IDS_FILE = "ids.int32"
WORDS_FILE = "words.json"
COUNTS_FILE = "counts.npy"
TOKENIZE_FILE = "tokenize.json"
STARTS_FILE = "starts.int64"
COLUMNS_FILE = "columns.jsonl"
MERGED_FILE = "joined.json"
KEEP_PROBABILITIES_FILE = "keep.npy"


@dataclass(frozen=True)
class Corpus:
    ids: np.ndarray  # (tokens + lines,) int32, memory-mapped; LINE_END terminates each line
    words: list[str]  # (V,) by descending count, then by code point
    counts: np.ndarray  # (V,) int64
    keep_probabilities: np.ndarray  # (V,) float32: the probability that subsampling keeps a token
    tokenize: dict[str, Any]  # the normalization rules: see query_normalizer.py
    phrases: list[Any] = field(default_factory=list)  # the merged phrases: see phrase_merging.py

    @classmethod
    def open(cls, directory: Path) -> Corpus:
        """Open the outputs of the `vocab` and `subsample` stages under `directory`."""
        vocab_directory = directory / "vocab"
        return cls(
            ids=np.memmap(vocab_directory / IDS_FILE, np.int32, mode="r"),
            words=read_json(vocab_directory / WORDS_FILE),
            counts=np.load(vocab_directory / COUNTS_FILE),
            keep_probabilities=np.load(directory / "subsample" / KEEP_PROBABILITIES_FILE),
            tokenize=read_json(vocab_directory / TOKENIZE_FILE),
            phrases=read_json(vocab_directory / MERGED_FILE),
        )
