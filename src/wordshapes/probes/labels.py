"""Tasks that predict one CoNLL-U label per word with a linear classifier."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import ClassVar

import numpy as np

from wordshapes.probes.classifier import Classifier, build_control_metrics, compute_logit_gradient
from wordshapes.probes.groups import GoldGroup, SentenceGroup
from wordshapes.probes.task import Arrays, Metric, Outcomes, Tensor
from wordshapes.treebank.trees import NO_LABEL, Sentence

LABEL_TASK_PATTERN = re.compile(r"xpos|(feats|misc)\.[\w\[\]:-]+")


class LabelTask(Classifier):
    """Words without the label are excluded from training and scoring."""

    label_name: ClassVar[str]  # the argument of `Sentence.get_labels`
    part: ClassVar[str]  # the key of its predictions in a parse
    heading: ClassVar[str] = "label"  # of its breakdown
    order = 6
    learning_rate_scale = 3

    @property
    def name(self) -> str:
        return self.label_name

    @classmethod
    def labels_in(cls, train: Sequence[Sentence]) -> dict[str, int]:
        labels = (label for sentence in train for label in sentence.get_labels(cls.label_name))
        return dict(Counter(label for label in labels if label != NO_LABEL).most_common())

    @classmethod
    def find_missing_annotation(cls, sentences: Sequence[Sentence]) -> str:
        return f"{cls.label_name} with two values" if len(cls.labels_in(sentences)) < 2 else ""

    def columns(self, rank: int) -> int:
        return len(self.labels)

    def get_gold_classes(self, group: SentenceGroup) -> np.ndarray:
        return self.encode_labels(group.get_labels(self.name))

    def gradient(self, points: Tensor, targets: Tensor) -> Tensor:
        return compute_logit_gradient(points, targets)

    def decode(self, predictions: Arrays, punctuation: np.ndarray) -> Arrays:
        return {self.part: np.take(list(self.labels), predictions[self.name].argmax(-1))}

    def truth(self, group: SentenceGroup) -> Arrays:
        return {self.part: group.get_labels(self.name)}

    def score(self, parse: Arrays, gold: GoldGroup) -> Arrays:
        labels, accuracy = gold.get_labels(self.name), next(iter(self.metrics.values()))
        has_label = labels != NO_LABEL
        is_correct = has_label & (parse[self.part] == labels)
        return {str(accuracy.denominator): has_label.sum(1), accuracy.column: is_correct.sum(1)}

    def breakdowns(self, parse: Arrays, gold: GoldGroup) -> Outcomes:
        return self.compare_labels(self.heading, parse[self.part], gold.get_labels(self.name))


def format_metric_key(name: str) -> str:
    """Return `name` in lowercase with underscores: `feats_number` for `feats.Number`."""
    return "_".join(re.findall(r"\w+", name.lower()))


@cache
def create_label_task(task_name: str) -> type[LabelTask]:
    """Return the class of the task `task_name`, which matches LABEL_TASK_PATTERN."""
    key = format_metric_key(task_name)

    class ColumnTask(LabelTask):
        label_name, part, metric_prefix = task_name, f"{key}_labels", f"{key}_"
        metrics = {key: Metric(f"{task_name} accuracy", f"{key}_correct", f"{key}_total")}
        metrics |= build_control_metrics(metric_prefix, task_name, f"{key}_total")

    return ColumnTask
