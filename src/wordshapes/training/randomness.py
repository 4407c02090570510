"""Counter-based random numbers: each is a function of (key, counter), so threads share no state."""

import numpy as np

from wordshapes.training.jit import inline, kernel

_GOLDEN_FRACTION = np.uint64(0x9E3779B97F4A7C15)  # 2 ** 64 / the golden ratio


def generate_keys(count: int, *seeds: int) -> np.ndarray:
    """Return `count` independent keys for `draw_uniform`, derived from `seeds`."""
    return np.random.SeedSequence(seeds).generate_state(count, np.uint64)


@inline
def draw_uniform(key: np.uint64, counter: int) -> float:
    """Hash `key` and `counter` to a float in [0, 1), with SplitMix64's finalizer."""
    bits = key + np.uint64(counter) * _GOLDEN_FRACTION
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return _convert_to_fraction(bits)


@inline
def draw_quasi_uniform(key: np.uint64, counter: int) -> float:
    """Like `draw_uniform`, but any run of consecutive values of `counter` covers [0, 1) evenly."""
    return _convert_to_fraction(key + np.uint64(counter) * _GOLDEN_FRACTION)


@inline
def _convert_to_fraction(bits: np.uint64) -> float:
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


def build_alias_table(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the thresholds and aliases of Walker's method, to sample in proportion to `weights`.

    Bucket i yields i with probability thresholds[i], and otherwise aliases[i].
    """
    thresholds = weights * (len(weights) / weights.sum())
    aliases = np.arange(len(thresholds), dtype=np.int32)
    _assign_aliases(thresholds, aliases, np.argsort(thresholds, kind="stable"))
    return thresholds.astype(np.float32), aliases


@kernel
def _assign_aliases(thresholds: np.ndarray, aliases: np.ndarray, order: np.ndarray) -> None:
    low, high = 0, len(thresholds) - 1
    while low < high:
        if thresholds[order[high]] < 1:  # The donor bucket has become underfull.
            underfull_index = order[high]
            high -= 1
        else:
            underfull_index = order[low]
            low += 1
        aliases[underfull_index] = order[high]
        thresholds[order[high]] -= 1 - thresholds[underfull_index]


@inline
def sample_alias_table(thresholds: np.ndarray, aliases: np.ndarray, uniform: float) -> int:
    """Map `uniform`, in [0, 1), to a sample from the table of `thresholds` and `aliases`."""
    scaled_uniform = uniform * len(thresholds)
    bucket = np.uint32(scaled_uniform)
    return aliases[bucket] + (scaled_uniform - bucket < thresholds[bucket]) * (
        bucket - aliases[bucket]
    )
