"""The base class of probe tasks. Each module in tasks/ defines one, and the registry finds it.

A probe is one matrix. Its task receives `points` (..., sentences, n, columns): the word vectors of
sentences of length n, multiplied by that matrix. The report imports tasks too, so they import torch
only inside methods.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from wordshapes.core.errors import UserError, log_message
from wordshapes.probes.groups import GoldGroup, SentenceGroup
from wordshapes.probes.score_files import SentenceScores
from wordshapes.treebank.trees import Sentence

if TYPE_CHECKING:
    import torch

type Tensor = torch.Tensor  # evaluated lazily, so that tasks can use it without importing torch
Arrays = dict[str, np.ndarray]  # each (sentences, ...)
# A scored item's sentence row, whether it is correct, and its category under each heading.
Outcomes = Iterator[tuple[int, bool, dict[str, str]]]

SPEARMAN_LENGTHS = range(5, 51)
MAX_EDGE_LENGTH = 10  # Breakdowns put edges of at least this length in one category.


@dataclass(frozen=True)
class Metric:
    """Defines how a column of per-sentence scores is aggregated into one number."""

    title: str
    column: str
    denominator: str | None = None  # the column to divide by; the default is the sentence count
    is_correlation: bool = False  # if so, it is macro-averaged over sentence lengths
    tolerance: float | None = None  # overrides the default tolerance of `wordshapes check`
    is_control: bool = False  # measured only with `control_tasks`, and never selects a layer
    is_signed: bool = False  # a difference of two fractions, which can be negative
    superseded_by: str | None = None  # If that metric is present, this is omitted from metrics/.

    def aggregate_scores(self, scores: SentenceScores, weights: np.ndarray) -> np.ndarray:
        """Return the metric of `scores` under `weights` (..., sentences), or NaN if undefined."""
        with np.errstate(invalid="ignore"):
            if not self.is_correlation:
                total = weights @ scores[self.denominator] if self.denominator else weights.sum(-1)
                return (weights @ scores[self.column]) / total
            has_length = np.equal.outer(scores["length"], SPEARMAN_LENGTHS).astype(float)
            counts = weights @ has_length
            means = (weights * scores[self.column]) @ has_length / np.maximum(counts, 1e-12)
            return means.sum(-1) / (counts > 0).sum(-1)


@dataclass(frozen=True, eq=False)
class Task(ABC):
    labels: Mapping[str, int] = field(default_factory=dict)  # the saved result of `labels_in`

    # The first metric selects the layer and rank on dev, and the others break ties.
    metrics: ClassVar[dict[str, Metric]]
    order: ClassVar[int] = 99  # the sort key for decoding and for table columns
    is_translation_invariant: ClassVar[bool] = False  # True if it ignores the mean of `points`
    learning_rate_scale: ClassVar[float] = 1

    @property
    def name(self) -> str:
        return self.__module__.rpartition(".")[2]

    @property
    def key(self) -> str:
        """The key of the task's targets, and the prefix of its matrix names."""
        return self.name

    @property
    def has_rank(self) -> bool:
        """Whether `columns` depends on the rank. If not, all ranks use one matrix per layer."""
        return self.columns(1) != self.columns(1024)

    @classmethod
    def labels_in(cls, train: Sequence[Sentence]) -> dict[str, int]:
        """Return the word count of each class label in `train`, if the task has classes."""
        return {}

    @classmethod
    def find_missing_annotation(cls, sentences: Sequence[Sentence]) -> str:
        """Return the name of a required annotation that `sentences` lack, or an empty string."""
        return ""

    def columns(self, rank: int) -> int:
        """Return the matrix's column count for `rank`. Multiple matrices are concatenated."""
        return rank

    @abstractmethod
    def targets(self, group: SentenceGroup) -> np.ndarray:
        """Return the training targets (sentences, ...) of `group`."""

    @abstractmethod
    def predict(self, points: Tensor) -> Tensor:
        """Return the predictions for `points`, which `decode` receives."""

    @abstractmethod
    def loss(self, points: Tensor, targets: Tensor) -> Tensor:
        """Return the loss of `points` against `targets`, summed over sentences."""

    def gradient(self, points: Tensor, targets: Tensor) -> Tensor:
        """Return the gradient of `loss` with respect to `points`."""
        from torch.func import grad

        return grad(self.loss)(points, targets)

    @abstractmethod
    def decode(self, predictions: Arrays, punctuation: np.ndarray) -> Arrays:
        """Return the task's parse parts, such as `heads`. `predictions` has every task's
        predictions by task name, and the parts that earlier tasks decoded."""

    @abstractmethod
    def truth(self, group: SentenceGroup) -> Arrays:
        """Return the gold values in `group` of the parts that `decode` returns."""

    @abstractmethod
    def score(self, parse: Arrays, gold: GoldGroup) -> Arrays:
        """Compare `parse` with `gold`, and return the columns (sentences,) that `metrics` use."""

    def baseline(self, chain: SentenceGroup, punctuation: np.ndarray) -> Arrays:
        """Return the task's parse parts, if any, for the distances and depths of `chain`."""
        return {}

    def breakdowns(self, parse: Arrays, gold: GoldGroup) -> Outcomes:
        """Yield one outcome per item of the first metric, as in (0, True, {"tag": "ADJ"})."""
        yield from ()


def format_edge_length(word_index: int, head_index: int) -> str:
    """Return the breakdown category of the distance from `word_index` to `head_index`."""
    length = abs(word_index - head_index)
    return str(length) if length < MAX_EDGE_LENGTH else f"{MAX_EDGE_LENGTH}+"


def filter_annotated_tasks(
    tasks: list[Task], sentences: list[Sentence], location: str
) -> list[Task]:
    """Return those of `tasks` that `sentences` have annotation for, and log the others."""
    annotated_tasks = []
    for task in tasks:
        if missing_annotation := task.find_missing_annotation(sentences):
            log_message(
                f"{location}: skipping `{task.name}`, as the treebank has no {missing_annotation}."
            )
        else:
            annotated_tasks.append(task)
    if not annotated_tasks:
        raise UserError(f"{location}: no task remains. Add `head` or `distance` to `tasks`.")
    return annotated_tasks
