"""Predicts a word's dependency relation with a linear classifier on the word and its head.

The matrix also contains DepProbe's classifier (Müller-Eberstein, van der Goot and Plank, 2022),
whose input is the word alone. It selects the root of the distance probe's tree, and labels it.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from wordshapes.probes.classifier import (
    Classifier,
    build_control_metrics,
    compute_logit_gradient,
    encode_one_hot,
)
from wordshapes.probes.decoding import decode_spanning_trees, to_head_indices
from wordshapes.probes.groups import GoldGroup, SentenceGroup
from wordshapes.probes.task import Arrays, Metric, Outcomes, Tensor
from wordshapes.treebank.trees import NO_LABEL, Sentence, strip_subtype

ROOT_CLASS = 0

_SecondaryMetric = partial(Metric, superseded_by="las")


class Relation(Classifier):
    metric_prefix = "relation_"
    metrics = {
        "label_accuracy": _SecondaryMetric("label accuracy", "labelled_right", "labelled"),
        "las": Metric("LAS", "attached_labelled", "labelled"),
        "depprobe_uas": _SecondaryMetric("DepProbe UAS", "depprobe_attached", "length"),
        "depprobe_las": _SecondaryMetric("DepProbe LAS", "depprobe_attached_labelled", "labelled"),
    }
    metrics |= build_control_metrics(metric_prefix, "relation", "labelled")
    order = 4
    learning_rate_scale = 4

    @classmethod
    def labels_in(cls, train: Sequence[Sentence]) -> dict[str, int]:
        """Return the relation counts in `train`, starting with the most frequent root relation."""
        root_counts, dependent_counts = _count_relations(train)
        root_label = max(root_counts, key=root_counts.__getitem__, default="root")
        return {root_label: 0} | dict((root_counts + dependent_counts).most_common())

    @classmethod
    def find_missing_annotation(cls, sentences: Sequence[Sentence]) -> str:
        return "relations" if len(_count_relations(sentences)[1]) < 2 else ""

    def columns(self, rank: int) -> int:
        """There are three projections: DepProbe's, the dependent's and the head's."""
        return 3 * len(self.labels)

    def get_gold_classes(self, group: SentenceGroup) -> np.ndarray:
        return self.encode_labels(group.relations)

    def targets(self, group: SentenceGroup) -> np.ndarray:
        """Return each word's one-hot relation in `group`, followed by its one-hot gold head."""
        heads = encode_one_hot(to_head_indices(group.heads), group.heads.shape[1])
        return np.concatenate([super().targets(group), heads], -1)

    def compute_logits(self, points: Tensor, targets: Tensor) -> Tensor:
        _, dependent_logits, head_logits = points.chunk(3, -1)
        return dependent_logits + targets[..., len(self.labels) :].to(points.dtype) @ head_logits

    def loss(self, points: Tensor, targets: Tensor) -> Tensor:
        class_count = len(self.labels)
        log_likelihoods = points[..., :class_count].log_softmax(-1) * targets[..., :class_count]
        return super().loss(points, targets) - log_likelihoods.sum()

    def gradient(self, points: Tensor, targets: Tensor) -> Tensor:
        import torch

        class_count, targets = len(self.labels), targets.to(points.dtype)
        relations, heads = targets[..., :class_count], targets[..., class_count:]
        pair_grad = compute_logit_gradient(self.compute_logits(points, targets), relations)
        depprobe_grad = compute_logit_gradient(points[..., :class_count], relations)
        return torch.cat([depprobe_grad, pair_grad, heads.mT @ pair_grad], -1)

    def decode(self, predictions: Arrays, punctuation: np.ndarray) -> Arrays:
        """Return the relations, which are DepProbe's if `predictions` has no `heads`."""
        logits, dependent_logits, head_logits = np.split(predictions["relation"], 3, -1)
        root_losses = np.logaddexp.reduce(logits, -1) - logits[..., ROOT_CLASS]
        is_root = encode_one_hot(root_losses.argmin(1), logits.shape[1]) > 0
        parts = {"relations": self._decode_labels(logits, is_root)}
        if (distances := predictions.get("distance")) is not None:
            empty_mask = np.zeros_like(is_root)  # DepProbe treats punctuation as any other word.
            parts["depprobe_heads"] = decode_spanning_trees(distances, ~is_root, empty_mask)
            parts["depprobe_relations"] = parts["relations"]
        if (heads := predictions.get("heads")) is not None:
            head_logits = np.take_along_axis(head_logits, to_head_indices(heads)[..., None], 1)
            parts["relations"] = self._decode_labels(dependent_logits + head_logits, heads == 0)
        return parts

    def truth(self, group: SentenceGroup) -> Arrays:
        return {"relations": group.relations}

    def score(self, parse: Arrays, gold: GoldGroup) -> Arrays:
        """Score `parse` like the CoNLL 2018 scorer: with punctuation, and without subtypes."""
        has_label = gold.relations != NO_LABEL
        is_correct = has_label & (parse["relations"] == gold.relations)
        masks = {"labelled": has_label, "labelled_right": is_correct}
        if "heads" in parse:
            masks["attached_labelled"] = is_correct & (parse["heads"] == gold.heads)
        if "depprobe_heads" in parse:
            is_attached = masks["depprobe_attached"] = parse["depprobe_heads"] == gold.heads
            has_gold_label = parse["depprobe_relations"] == gold.relations
            masks["depprobe_attached_labelled"] = is_attached & has_gold_label
        return {name: mask.sum(1) for name, mask in masks.items()}

    def breakdowns(self, parse: Arrays, gold: GoldGroup) -> Outcomes:
        return self.compare_labels("relation", parse["relations"], gold.relations)

    def _decode_labels(self, logits: np.ndarray, is_root: np.ndarray) -> np.ndarray:
        """If the treebank has a `root` relation, as UD does, assign it only where `is_root`."""
        labels = np.array(list(self.labels))
        if labels[ROOT_CLASS].lower() != "root":
            return labels[logits.argmax(-1)]
        return np.where(is_root, labels[ROOT_CLASS], labels[1:][logits[..., 1:].argmax(-1)])


def _count_relations(sentences: Sequence[Sentence]) -> tuple[Counter[str], Counter[str]]:
    """Return the relation counts of roots, and those of all other words."""
    root_counts, dependent_counts = Counter[str](), Counter[str]()
    pairs = (pair for s in sentences for pair in zip(map(bool, s.heads), s.relations, strict=False))
    for (has_head, relation), count in Counter(pairs).items():
        if relation != NO_LABEL:
            (dependent_counts if has_head else root_counts)[strip_subtype(relation)] += count
    return root_counts, dependent_counts
