"""Subsampling of frequent words (Mikolov et al., 2013)."""

from pathlib import Path

import numpy as np

from wordshapes.corpus.corpus import COUNTS_FILE, KEEP_PROBABILITIES_FILE
from wordshapes.corpus.settings import SubsampleSettings
from wordshapes.storage.files import write_directory_atomically


def compute_keep_probabilities(counts: np.ndarray, settings: SubsampleSettings) -> np.ndarray:
    """Return the probability of keeping a token of each word, from the words' `counts`."""
    if settings.threshold == 0:
        return np.ones(len(counts), np.float32)
    # In a small vocabulary every word exceeds a fixed threshold, which would drop most tokens.
    threshold = settings.threshold or max(1e-4, 1 / len(counts))
    ratios = threshold * counts.sum() / counts  # t/f
    probabilities = np.sqrt(ratios) + (ratios if settings.formula == "gensim" else 0)
    return np.minimum(probabilities, 1).astype(np.float32)


def write_subsample(vocab_directory: Path, output_path: Path, settings: SubsampleSettings) -> str:
    """Write the keep probabilities for `vocab_directory` to `output_path`. Return a summary."""
    counts = np.load(vocab_directory / COUNTS_FILE)
    probabilities = compute_keep_probabilities(counts, settings)
    with write_directory_atomically(output_path) as directory:
        np.save(directory / KEEP_PROBABILITIES_FILE, probabilities)
    return f"an epoch keeps about {np.average(probabilities, weights=counts):.0%} of the tokens"
