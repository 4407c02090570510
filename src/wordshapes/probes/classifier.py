"""Tasks that assign one class to each word, and their control tasks."""

import hashlib
from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from wordshapes.probes.groups import SentenceGroup
from wordshapes.probes.task import Metric, Outcomes, Task, Tensor
from wordshapes.treebank.trees import NO_LABEL


def build_control_metrics(prefix: str, title: str, denominator: str) -> dict[str, Metric]:
    """Return the selectivity and compression metrics, with keys that start with `prefix`."""
    selectivity, compression = f"{prefix}selectivity", f"{prefix}compression"
    return {
        selectivity: Metric(
            f"{title} selectivity", selectivity, denominator, is_control=True, is_signed=True
        ),
        compression: Metric(f"{title} compression", compression, tolerance=0.2, is_control=True),
    }


@dataclass(frozen=True, eq=False)
class Classifier(Task):
    """A task with a cross-entropy loss. Each word's targets start with its one-hot class."""

    # If set, this is Hewitt and Liang's control task: each word type has one random class.
    control_seed: int | None = None

    metric_prefix: ClassVar[str]  # of the keys of its control metrics

    @property
    def key(self) -> str:
        return self.name if self.control_seed is None else f"{self.name}.control"

    @abstractmethod
    def get_gold_classes(self, group: SentenceGroup) -> np.ndarray:
        """Return each word's class in `group` as (sentences, n), or -1 for an unknown label."""

    def count_classes(self, length: int) -> int:
        """Return the number of classes for a word in a sentence of `length` words."""
        return len(self.labels)

    def sample_classes(self, uniforms: np.ndarray) -> np.ndarray:
        """Map `uniforms` in [0, 1) to classes that follow the training label distribution."""
        counts = np.cumsum(list(self.labels.values()))
        return np.searchsorted(counts, uniforms * counts[-1], side="right")

    def predict(self, points: Tensor) -> Tensor:
        return points

    def compute_logits(self, points: Tensor, targets: Tensor) -> Tensor:
        """Return the logits (..., sentences, n, classes) for `points`."""
        return self.predict(points)

    def targets(self, group: SentenceGroup) -> np.ndarray:
        classes = self.get_gold_classes(group)
        if (seed := self.control_seed) is not None:
            uniforms = [[_hash_word(w, self.name, seed) for w in s.words] for s in group.sentences]
            classes = np.where(classes < 0, -1, self.sample_classes(np.array(uniforms)))
        return encode_one_hot(classes, self.count_classes(classes.shape[1]))

    def loss(self, points: Tensor, targets: Tensor) -> Tensor:
        return self.compute_word_losses(points, targets).sum()

    def compute_word_losses(self, points: Tensor, targets: Tensor) -> Tensor:
        """Return the negative log likelihood of `targets` given `points`: (..., sentences, n)."""
        logits = self.compute_logits(points, targets)
        return -(logits.log_softmax(-1) * targets[..., : logits.shape[-1]]).sum(-1)

    def count_correct(self, points: Tensor, group: SentenceGroup) -> np.ndarray:
        """Return, per sentence of `group`, how many words' argmax class is their target."""
        targets = self.targets(group)
        classes = self.compute_logits(points, points.new_tensor(targets)).argmax(-1, keepdim=True)
        return np.take_along_axis(targets, classes.numpy(), -1).sum((1, 2))

    def encode_labels(self, labels: np.ndarray) -> np.ndarray:
        """Return the class index of each of `labels` (sentences, n), or -1 if it is unknown."""
        indices = {label: index for index, label in enumerate(self.labels)}
        return np.array([[indices.get(label, -1) for label in row] for row in labels.tolist()])

    def compare_labels(self, heading: str, predicted: np.ndarray, gold: np.ndarray) -> Outcomes:
        """Yield an outcome per labeled word, with its `gold` label as its `heading` category."""
        is_correct, labels = (predicted == gold).tolist(), gold.tolist()
        for row, index in np.argwhere(gold != NO_LABEL).tolist():
            yield row, is_correct[row][index], {heading: labels[row][index]}


def encode_one_hot(classes: np.ndarray, class_count: int) -> np.ndarray:
    """Return `classes` as (..., class_count). This avoids scatter, nondeterministic on a GPU."""
    return np.equal.outer(classes, np.arange(class_count)).astype(np.int8)


def compute_logit_gradient(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the cross-entropy's gradient for `logits`. It is zero where a `targets` row is."""
    targets = targets.to(logits.dtype)
    return logits.softmax(-1).mul_(targets.sum(-1, keepdim=True)).sub_(targets)


@lru_cache(maxsize=1 << 18)
def _hash_word(word: str, task_name: str, seed: int) -> float:
    """Hash to [0, 1), so that `word` has the same control class in every split and treebank."""
    digest = hashlib.blake2b(f"{seed} {task_name} {word}".encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48
