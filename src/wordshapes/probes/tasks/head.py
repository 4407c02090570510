"""Predicts a word's head as its nearest word, with separate projections for dependents and heads.

Word i has head j with the score -|h_i A - h_j B|^2 / 2, and is the root with the score h_i r.
The cross term of that square is Hewitt and Liang's (2019) bilinear edge probe.
"""

import numpy as np

from wordshapes.probes.classifier import Classifier, build_control_metrics, compute_logit_gradient
from wordshapes.probes.decoding import decode_spanning_trees, to_head_indices
from wordshapes.probes.groups import GoldGroup, SentenceGroup
from wordshapes.probes.task import Arrays, Metric, Outcomes, Tensor, format_edge_length


class Head(Classifier):
    metric_prefix = "head_"
    metrics = {"uas": Metric("UAS", "attached", denominator="length")}
    metrics |= build_control_metrics(metric_prefix, "head", "length")
    order = 3
    learning_rate_scale = 2.5

    def columns(self, rank: int) -> int:
        """A and B each have half of `rank`, and r has one column. More do not improve UAS."""
        return rank + rank % 2 + 1

    def count_classes(self, length: int) -> int:
        return length

    def get_gold_classes(self, group: SentenceGroup) -> np.ndarray:
        return to_head_indices(group.heads)

    def sample_classes(self, uniforms: np.ndarray) -> np.ndarray:
        """Map each of `uniforms` to a control head: the word itself, the first word or the last."""
        length = uniforms.shape[1]
        return np.choose((uniforms * 3).astype(int), [np.arange(length), 0, length - 1])

    def predict(self, points: Tensor) -> Tensor:
        """Return scores (..., dependent, head) for `points`, with root scores on the diagonal."""
        dependents, heads, root_scores = _split_projections(points)
        norms = dependents.square().sum(-1, keepdim=True) + heads.square().sum(-1).unsqueeze(-2)
        scores = (dependents @ heads.mT).sub_(norms, alpha=0.5)
        scores.diagonal(dim1=-2, dim2=-1).copy_(root_scores.squeeze(-1))
        return scores

    def gradient(self, points: Tensor, targets: Tensor) -> Tensor:
        import torch

        dependents, heads, _ = _split_projections(points)
        edge_grad = compute_logit_gradient(self.predict(points), targets)
        root_grad = edge_grad.diagonal(dim1=-2, dim2=-1).clone().unsqueeze(-1)
        edge_grad.diagonal(dim1=-2, dim2=-1).zero_()
        # Each row of `edge_grad` sums to `-root_grad`.
        dependent_grad = (edge_grad @ heads).addcmul_(dependents, root_grad)
        column_sums = edge_grad.sum(-2).unsqueeze(-1)
        head_grad = (edge_grad.mT @ dependents).addcmul_(heads, column_sums, value=-1)
        return torch.cat([dependent_grad, head_grad, root_grad], -1)

    def decode(self, predictions: Arrays, punctuation: np.ndarray) -> Arrays:
        from wordshapes.probes.arborescence import decode_arborescences

        return {"heads": decode_arborescences(predictions["head"])}

    def truth(self, group: SentenceGroup) -> Arrays:
        return {"heads": group.heads}

    def score(self, parse: Arrays, gold: GoldGroup) -> Arrays:
        return {"attached": (parse["heads"] == gold.heads).sum(1)}

    def baseline(self, chain: SentenceGroup, punctuation: np.ndarray) -> Arrays:
        return {"heads": decode_spanning_trees(chain.distances, chain.depths, punctuation)}

    def breakdowns(self, parse: Arrays, gold: GoldGroup) -> Outcomes:
        for (row, index), head in np.ndenumerate(gold.heads):
            length = format_edge_length(index, head - 1) if head else "root"
            yield row, bool(parse["heads"][row, index] == head), {"edge length": length}


def _split_projections(points: Tensor) -> list[Tensor]:
    """Return the products of the word vectors with A, B and r."""
    rank = points.shape[-1] // 2
    return points.split([rank, rank, 1], -1)
