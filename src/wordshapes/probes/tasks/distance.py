"""Predicts two words' tree distance as their squared distance (Hewitt and Manning, 2019)."""

import numpy as np

from wordshapes.compute.spearman import compute_spearman
from wordshapes.probes.decoding import decode_spanning_trees
from wordshapes.probes.groups import GoldGroup, SentenceGroup
from wordshapes.probes.task import Arrays, Metric, Outcomes, Task, Tensor, format_edge_length
from wordshapes.treebank.trees import strip_subtype


class Distance(Task):
    metrics = {
        "uuas": Metric("UUAS", "correct", denominator="edges"),
        "dspr": Metric("DSpr", "dspr", is_correlation=True),
    }
    order = 1
    is_translation_invariant = True

    def targets(self, group: SentenceGroup) -> np.ndarray:
        return group.distances

    def predict(self, points: Tensor) -> Tensor:
        # The Gram matrix avoids an (n, n, rank) tensor, and centering reduces the rounding error.
        points = points - points.mean(-2, keepdim=True)
        gram = points @ points.mT
        norms = gram.diagonal(dim1=-2, dim2=-1)
        return (norms.unsqueeze(-1) + norms.unsqueeze(-2)).sub_(gram, alpha=2)

    def loss(self, points: Tensor, targets: Tensor) -> Tensor:
        return (self.predict(points) - targets).abs().mean((-2, -1)).sum()

    def gradient(self, points: Tensor, targets: Tensor) -> Tensor:
        signs = self.predict(points).sub_(targets).sign_()
        laplacian = signs.sum(-1).diag_embed().sub_(signs)
        return laplacian.mul_(4 / points.shape[-2] ** 2) @ points

    def decode(self, predictions: Arrays, punctuation: np.ndarray) -> Arrays:
        distances = predictions["distance"]
        depths = predictions.get("depth", np.zeros(punctuation.shape))  # only to select the root
        heads = decode_spanning_trees(distances, depths, punctuation)
        return {"structural_heads": heads, "distances": distances}

    def truth(self, group: SentenceGroup) -> Arrays:
        return {"distances": group.distances}

    def score(self, parse: Arrays, gold: GoldGroup) -> Arrays:
        return {
            "edges": (gold.edges > 0).sum(1),
            "correct": _match_edges(parse["structural_heads"], gold.edges).sum(1),
            "dspr": np.nan_to_num(compute_spearman(parse["distances"], gold.distances)).mean(1),
        }

    def baseline(self, chain: SentenceGroup, punctuation: np.ndarray) -> Arrays:
        return self.decode({"distance": chain.distances, "depth": chain.depths}, punctuation)

    def breakdowns(self, parse: Arrays, gold: GoldGroup) -> Outcomes:
        is_correct = _match_edges(parse["structural_heads"], gold.edges).tolist()
        for row, index in np.argwhere(gold.edges).tolist():
            sentence, head = gold.sentences[row], gold.edges[row, index] - 1
            is_repeated = any(sentence.words.count(sentence.words[i]) > 1 for i in (index, head))
            categories = {
                "relation": strip_subtype(sentence.relations[index]),
                "edge length": format_edge_length(index, head),
                "repetition": "a repeated word" if is_repeated else "no repeated word",
            }
            yield row, is_correct[row][index], categories


def _match_edges(heads: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return whether each of the gold `edges` (sentences, n) is in `heads`, in either direction."""
    is_reversed = np.take_along_axis(heads, edges - 1, 1) == np.arange(1, edges.shape[1] + 1)
    return (edges > 0) & ((heads == edges) | is_reversed)
