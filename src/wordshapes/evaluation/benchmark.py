"""A parsed benchmark, as stored in data/benchmarks/<name>.json, and the ids of its items."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from wordshapes.embeddings.query import Query
from wordshapes.storage.files import read_json, write_json

Kind = Literal["similarity", "analogy", "entailment", "hypernymy", "direction", "sets", "weat"]

METRIC_NAMES: dict[Kind, str] = {
    "similarity": "Spearman",
    "entailment": "Spearman",
    "hypernymy": "average precision",
    "direction": "accuracy",
    "analogy": "accuracy",
    "sets": "mean reciprocal rank",
    "weat": "effect size",
}
WEAT_LISTS = ("x", "y", "a", "b")  # two target lists, then two attribute lists
_DUPLICATE_SUFFIX = re.compile(r" #\d+$")


@dataclass(frozen=True)
class Benchmark:
    kind: Kind
    # Not normalized. Pairs: [a, b]. Analogies: [a, b, c, d]. Sets: [query, *answers].
    # WEAT: [list name, word].
    rows: list[list[str]]
    ratings: list[float] = field(default_factory=list)  # One per pair. True is 1, and false is 0.
    sections: list[str] = field(default_factory=list)  # One per analogy or set query.
    in_mean: bool = False
    tuned_on: bool = False
    note: str = ""

    @cached_property
    def ids(self) -> list[str]:
        """A unique id for each row, independent of the model and of the row order."""
        names = (row[0] if self.kind == "sets" else " / ".join(row) for row in self.rows)
        return number_duplicates(names)

    @property
    def input_words(self) -> list[list[str]]:
        """The words of each row that a model must look up, which excludes the answers."""
        if self.kind == "sets":
            return [Query.parse(row[0]).words for row in self.rows]
        return [row[1:] if self.kind == "weat" else row[:3] for row in self.rows]

    def write(self, path: Path) -> None:
        write_json(path, {key: getattr(self, key) for key in self.__match_args__}, indent=None)


def load_benchmarks(
    names: Iterable[str], directory: Path = Path("data/benchmarks")
) -> dict[str, Benchmark]:
    """Return the benchmark that is stored in `directory` for each of `names`."""
    return {name: Benchmark(**read_json(directory / f"{name}.json")) for name in names}


def number_duplicates(names: Iterable[str]) -> list[str]:
    """Return `names` made unique: the second occurrence of "name" becomes "name #2"."""
    counts, unique_names = Counter[str](), []
    for name in names:
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name} #{counts[name]}")
    return unique_names


def get_pair_key(item_id: str) -> str:
    """Return a key for the word pair `item_id` that ignores word order and letter case."""
    text = unicodedata.normalize("NFKC", _DUPLICATE_SUFFIX.sub("", item_id)).casefold()
    return " / ".join(sorted(text.split(" / ")))


@lru_cache(maxsize=200)  # The models of one report have the same items.
def index_word_pairs(*ids: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys of the distinct word pairs in `ids`, and each id's index into those keys."""
    return np.unique([get_pair_key(item_id) for item_id in ids], return_inverse=True)


@lru_cache(maxsize=100)
def index_dyads(*ids: str) -> np.ndarray:
    """Return (items, 2) unit indices for the halves of `ids`, as in "a / b" or "a / b / c / d"."""
    indices: dict[frozenset[str], int] = {}
    rows = (_DUPLICATE_SUFFIX.sub("", item_id).split(" / ") for item_id in ids)
    halves = (frozenset(h) for w in rows for h in (w[: len(w) // 2], w[len(w) // 2 :]))
    return np.array([indices.setdefault(half, len(indices)) for half in halves], int).reshape(-1, 2)
