"""Sampling error, estimated from resamples: models trained on bootstrap samples of the corpus."""

from collections.abc import Iterator

import numpy as np

from wordshapes.storage.serialization import SavedModel


def extract_resamples(saved: SavedModel) -> Iterator[SavedModel]:
    """Yield the resamples in `saved`, each stored as prefixed tensors and overrides of `info`."""
    for index, overrides in enumerate(saved.info.get("resamples", [])):
        prefix = f"resample{index}."
        tensors = {
            name.removeprefix(prefix): tensor
            for name, tensor in saved.tensors.items()
            if name.startswith(prefix)
        }
        yield SavedModel(saved.info | overrides | {"resamples": []}, tensors)


def compute_score_interval(score: float, samples: list[float]) -> tuple[float, float]:
    """Return a 95% interval for the expected `score`, from its `samples` in the resamples.

    It is centered on `samples`, because `score` has selection bias for a pair that was chosen by
    it, such as a nearest neighbor. `samples` are biased too, since resamples repeat the model's
    documents. So Student's t margin is widened by the difference between the two.
    """
    from scipy.special import stdtrit

    if len(samples) < 2:
        return -np.inf, np.inf
    center, deviation = np.mean(samples), np.std(samples, ddof=1) * np.sqrt(1 + 1 / len(samples))
    margin = stdtrit(len(samples) - 1, 0.975) * deviation + abs(score - center)
    return float(center - margin), float(center + margin)
