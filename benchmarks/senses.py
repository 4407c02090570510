"""Measures the correlation of box volume with WordNet sense count, controlling for frequency.

python -m benchmarks.senses data/models/word2box /usr/share/wordnet

The second directory contains WordNet's index files, as Debian's `wordnet-base` installs them.
"""

from collections import Counter
from pathlib import Path

import numpy as np
import typer
from scipy.stats import rankdata

from wordshapes.compute.spearman import compute_spearman
from wordshapes.embeddings.boxes.model import Boxes
from wordshapes.embeddings.loading import load_model
from wordshapes.evaluation.intervals import estimate_interval, jackknife_correlation

# Rarer words are undertrained, and more frequent ones are mostly function words.
MIN_COUNT, MAX_COUNT = 100, 20_000


def count_senses(wordnet_directory: Path) -> Counter[str]:
    """Return each word's number of senses, summed over the index files in `wordnet_directory`."""
    sense_counts: Counter[str] = Counter()
    for part_of_speech in "noun", "verb", "adj", "adv":
        for line in (wordnet_directory / f"index.{part_of_speech}").read_text("utf-8").splitlines():
            if not line.startswith(" "):  # The license header is indented.
                word, _, sense_count = line.split()[:3]
                sense_counts[word] += int(sense_count)
    return sense_counts


def compute_partial_spearman(x: np.ndarray, y: np.ndarray, covariate: np.ndarray) -> float:
    """Return the rank correlation of `x` and `y`, controlling for `covariate`."""
    r = np.corrcoef(rankdata([x, y, covariate], axis=1))
    return (r[0, 1] - r[0, 2] * r[1, 2]) / np.sqrt((1 - r[0, 2] ** 2) * (1 - r[1, 2] ** 2))


def main(model_directory: Path, wordnet_directory: Path) -> None:
    if not isinstance(model := load_model(model_directory), Boxes) or model.counts is None:
        raise typer.BadParameter(f"{model_directory} should be a box model with counts.")
    sense_counts = count_senses(wordnet_directory)
    table = np.array([model.log_volumes, model.counts, [sense_counts[word] for word in model]])
    table = table[:, (table[1] >= MIN_COUNT) & (table[1] <= MAX_COUNT) & (table[2] > 0)]
    volumes, counts, senses = table
    measures = {
        "Volume and count": (compute_spearman, [volumes, counts]),
        "Count and senses": (compute_spearman, [counts, senses]),
        "Volume and senses": (compute_spearman, [volumes, senses]),
        "The same, at equal count": (compute_partial_spearman, [volumes, senses, counts]),
    }
    print(f"| Over {len(volumes):,} words | Rank correlation |\n|---|---|")
    for name, (correlate, variables) in measures.items():

        def correlate_subsets(masks, correlate=correlate, variables=variables):
            return np.array([correlate(*(x[mask] for x in variables)) for mask in masks])

        value, low, high = estimate_interval(jackknife_correlation(correlate_subsets, len(volumes)))
        print(f"| {name} | {value:.2f} [{low:.2f}, {high:.2f}] |")


if __name__ == "__main__":
    typer.run(main)
