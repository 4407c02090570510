"""Predicts a word's tree depth as its squared norm (Hewitt and Manning, 2019)."""

import numpy as np

from wordshapes.compute.spearman import compute_spearman
from wordshapes.probes.decoding import find_roots
from wordshapes.probes.groups import GoldGroup, SentenceGroup
from wordshapes.probes.task import Arrays, Metric, Task, Tensor


class Depth(Task):
    metrics = {
        # With one item per sentence, this metric has the largest sampling error.
        "root_accuracy": Metric("root accuracy", "root", tolerance=0.05),
        "nspr": Metric("NSpr", "nspr", is_correlation=True),
    }
    order = 2

    def targets(self, group: SentenceGroup) -> np.ndarray:
        return group.depths

    def predict(self, points: Tensor) -> Tensor:
        return points.square().sum(-1)

    def loss(self, points: Tensor, targets: Tensor) -> Tensor:
        return (self.predict(points) - targets).abs().mean(-1).sum()

    def gradient(self, points: Tensor, targets: Tensor) -> Tensor:
        signs = self.predict(points).sub_(targets).sign_()
        return points * signs.unsqueeze(-1).mul_(2 / points.shape[-2])

    def decode(self, predictions: Arrays, punctuation: np.ndarray) -> Arrays:
        return {"depths": predictions["depth"]}

    def truth(self, group: SentenceGroup) -> Arrays:
        return {"depths": group.depths}

    def score(self, parse: Arrays, gold: GoldGroup) -> Arrays:
        roots = find_roots(parse["depths"], gold.punctuation)
        return {
            "root": (roots == gold.depths.argmin(1)).astype(int),
            "nspr": np.nan_to_num(compute_spearman(parse["depths"], gold.depths)),
        }

    def baseline(self, chain: SentenceGroup, punctuation: np.ndarray) -> Arrays:
        return {"depths": chain.depths}
