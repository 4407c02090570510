"""Predicts a word's universal part-of-speech tag with a linear classifier."""

from collections.abc import Sequence

from wordshapes.probes.classifier import build_control_metrics
from wordshapes.probes.labels import LabelTask
from wordshapes.probes.task import Metric
from wordshapes.treebank.trees import Sentence


class Upos(LabelTask):
    label_name, part, heading, metric_prefix = "upos", "tags", "tag", ""
    metrics = {"upos": Metric("UPOS accuracy", "tagged_right", denominator="tagged")}
    metrics |= build_control_metrics(metric_prefix, "UPOS", "tagged")
    order = 5

    @classmethod
    def find_missing_annotation(cls, sentences: Sequence[Sentence]) -> str:
        return "UPOS tags" if super().find_missing_annotation(sentences) else ""
