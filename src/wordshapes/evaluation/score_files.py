"""The schemas of metrics.json, items.json and details.json in data/scores/models/<name>/."""

from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

from wordshapes.evaluation.benchmark import Kind
from wordshapes.storage.files import write_directory_atomically, write_json

LOW_COVERAGE = 0.2  # A score on a smaller fraction of a benchmark's items is flagged.

# A score for each benchmark name, then `spearman` and `coverage`. A model that composes
# out-of-vocabulary words also has `spearman_known` and `coverage_known`, which exclude those words.
# `<name>_patterns` is the score of a box model's pattern counts alone on an entailment benchmark.
Metrics = dict[str, float | None]


class BenchmarkItems(TypedDict):
    """The items of one benchmark that the model covers, as columns of equal length.

    A WEAT's items are its words: `gold` is the word's list, and `predicted` its association.
    """

    kind: Kind
    in_mean: bool  # Whether the benchmark is included in the `spearman` metric.
    ids: list[str]  # Not normalized: "tiger / cat", and "tiger / cat #2" for a duplicate.
    gold: list[Any]  # Pairs: the rating, or 1 if true. Analogies and sets: the answers, as text.
    predicted: list[Any]  # Pairs: the model's score. Analogies and sets: its top-ranked answer.
    credit: NotRequired[list[float]]  # 1 if correct, 0 if not, ½ for a tie. Sets: reciprocal rank.
    section: NotRequired[list[str]]  # Analogies: the file's section. Sets: the query's operators.
    overlap: NotRequired[list[float]]  # Similarity pairs: the two alternative scores of boxes.
    published: NotRequired[list[float]]
    commoner: NotRequired[list[float]]  # Other pairs: ln(second word's count / first word's count).
    patterns: NotRequired[list[float]]  # The same for 1 + each word's count of Hearst patterns.
    precision: NotRequired[list[float]]  # Sets: precision at PRECISION_CUTOFF.
    count: NotRequired[list[int]]  # Similarity pairs: the corpus count of the less frequent word.
    composed: NotRequired[list[bool]]  # Whether the item has a word composed from n-grams.


class SubsetScore(TypedDict):
    score: float | None
    covered: int
    total: int


class WeatTest(TypedDict):
    p: float | None  # One-sided.
    exact: bool
    missing: dict[str, list[str]]  # By list name.
    composed: list[str]  # The words that the model composed from n-grams.


class BenchmarkSummary(SubsetScore):
    kind: Kind
    in_mean: bool
    tuned_on: bool
    note: str
    hardly_covered: bool  # Whether the coverage is below LOW_COVERAGE.
    sections: dict[str, SubsetScore]  # Empty except for analogies and sets.
    known: NotRequired[SubsetScore]  # On the items without a composed word.
    test: NotRequired[WeatTest]


class MapPoint(TypedDict):
    word: str
    group: str  # The seed word whose neighbor `word` is.
    x: float
    y: float


class QueryResult(TypedDict):
    query: str
    words: list[str]
    scores: list[float]
    missing: list[str]  # The query's unknown words. If there are any, `words` is empty.
    composed: list[str]  # The query's words that the model composed from n-grams.


class ModelDetails(TypedDict):
    """The file also has the keys of the model's `figure_data`."""

    shape: str
    kind: str
    vocabulary: int
    tokens: int | None  # The number of corpus tokens that are in the vocabulary.
    dim: int
    settings: dict[str, Any]
    tokenize: dict[str, Any] | None
    made_with: dict[str, Any]
    loss: list[float]  # One value per epoch; may be empty.
    benchmarks: dict[str, BenchmarkSummary]
    by_epoch: dict[str, list[float | None]]  # By benchmark, and "spearman". Requires snapshots.
    word_map: list[MapPoint]
    queries: list[QueryResult]
    moved_words: NotRequired[list[dict[str, Any]]]  # Requires `init_from`.


class ModelScores[Details = ModelDetails](NamedTuple):
    metrics: Metrics
    items: dict[str, BenchmarkItems]  # By benchmark name.
    details: Details

    def write(self, directory: Path) -> None:
        with write_directory_atomically(directory) as temporary_directory:
            write_json(temporary_directory / "metrics.json", self.metrics)
            write_json(temporary_directory / "items.json", self.items, indent=None)
            write_json(temporary_directory / "details.json", self.details, indent=None)
