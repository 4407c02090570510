"""Word similarity scores to report with each training time, for wordshapes and for other tools."""

import numpy as np

from benchmarks.study import Study
from wordshapes.core.settings import parse_settings
from wordshapes.embeddings.loading import restore_model
from wordshapes.evaluation.metric import (
    aggregate_metrics,
    average_scores,
    predict_items,
    predict_similarity_items,
)
from wordshapes.evaluation.settings import BenchmarkSettings
from wordshapes.storage.serialization import SavedModel


def build_saved_model(words: list[str], vectors: np.ndarray) -> SavedModel:
    """Return a vector model of `words` and their `vectors`."""
    return SavedModel({"shape": "vectors", "words": words}, {"vectors": vectors})


def format_quality(study: Study, saved: SavedModel) -> str:
    """Return `saved`'s mean score on `study`'s benchmarks, and in parentheses on held-out ones."""
    scores = aggregate_metrics(
        predict_similarity_items(restore_model(saved), study.benchmarks), study.benchmarks
    )
    entries = parse_settings(dict[str, BenchmarkSettings], study.params["benchmarks"])
    held_out_scores = [
        scores[name]
        for name, entry in entries.items()
        if name in scores and entry.in_mean and not entry.tuned_on
    ]
    return f"{scores['spearman']:.3f} ({average_scores(held_out_scores):.3f})"


def format_subword_quality(study: Study, saved: SavedModel) -> str:
    """Return `saved`'s scores on `study`'s in-vocabulary pairs, on all pairs and on Rare Words."""
    model = restore_model(saved)
    benchmarks = {name: entry for name, entry in study.benchmarks.items() if entry.in_mean}
    items = {name: predict_items(model, benchmark) for name, benchmark in benchmarks.items()}
    scores = aggregate_metrics(items, benchmarks)
    return "{spearman_known:.3f} known, {spearman:.3f} all, {rw:.3f} on RW".format(**scores)
