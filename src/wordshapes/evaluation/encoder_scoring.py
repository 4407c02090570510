"""Scores an encoder on the similarity benchmarks, and selects its layer by cross-validation."""

from collections.abc import Mapping
from typing import Any
from zlib import crc32

import numpy as np

from wordshapes.core.settings import Settings
from wordshapes.embeddings.vectors.model import Vectors
from wordshapes.evaluation.benchmark import Benchmark, get_pair_key
from wordshapes.evaluation.metric import aggregate_metrics, average_scores, predict_similarity_items
from wordshapes.evaluation.metrics.similarity import correlate_ranks
from wordshapes.evaluation.score_files import BenchmarkItems, Metrics, ModelScores
from wordshapes.storage.serialization import SavedModel

FOLD_COUNT = 2  # With more folds, the selections correlate and the intervals are too narrow.

NamedItems = dict[str, BenchmarkItems]  # by benchmark name


def list_similarity_words(benchmarks: Mapping[str, Benchmark]) -> list[str]:
    """Return the sorted, distinct words of the `benchmarks` whose kind is `similarity`."""
    tables = (benchmark.rows for benchmark in benchmarks.values() if benchmark.kind == "similarity")
    return sorted({word for rows in tables for row in rows for word in row})


def score_encoder(
    words: list[str],
    vectors: Mapping[int, np.ndarray],
    benchmarks: Mapping[str, Benchmark],
    settings: Settings,
) -> ModelScores[dict[str, Any]]:
    """Return the out-of-fold scores on `benchmarks`, from the `vectors` of `words` by layer."""
    scores = {layer: score_word_vectors(words, vectors[layer], benchmarks) for layer in vectors}
    layer_items = {layer: items for layer, (_, items) in scores.items()}
    best_layer, fold_layers, items = (
        cross_validate_layers(layer_items) if scores else (None, [], {})
    )
    metrics = aggregate_metrics(items, benchmarks) | {"layer": best_layer}
    details = {
        "layer": best_layer,
        "fold_layers": fold_layers,
        "layers": list(scores),
        "by_layer": {key: [m[key] for m, _ in scores.values()] for key in [*items, "spearman"]},
        "benchmarks": {
            name: {
                "score": metrics[name],
                "covered": len(items[name]["ids"]),
                "total": len(benchmarks[name].rows),
                "tuned_on": benchmarks[name].tuned_on,
            }
            for name in items
        },
        "settings": settings.model_dump(mode="json"),
    }
    return ModelScores(metrics, items, details)


def score_word_vectors(
    words: list[str], vectors: np.ndarray, benchmarks: Mapping[str, Benchmark]
) -> tuple[Metrics, NamedItems]:
    """Return the metrics and items of the `vectors` of `words` on the similarity `benchmarks`."""
    model = Vectors(SavedModel({"words": words}, {"vectors": vectors.astype(np.float32)}))
    items = predict_similarity_items(model, benchmarks)
    return aggregate_metrics(items, benchmarks), items


def cross_validate_layers(layers: Mapping[int, NamedItems]) -> tuple[int, list[int], NamedItems]:
    """Return the best of `layers` on all pairs, the layer of each fold, and the out-of-fold items.

    A fold's layer is the best on the other fold. A word pair has the same fold in every benchmark.
    """
    folds = {
        name: np.array([crc32(get_pair_key(key).encode()) % FOLD_COUNT for key in items["ids"]])
        for name, items in next(iter(layers.values())).items()
    }
    best_layer = _select_layer(layers, {name: folds[name] >= 0 for name in folds})
    fold_layers = [
        _select_layer(layers, {name: folds[name] != fold for name in folds})
        for fold in range(FOLD_COUNT)
    ]
    out_of_fold_items = {}
    for name, items in layers[best_layer].items():
        # The scale of the cosines varies by layer, so map them to the best layer's by quantile.
        quantiles, predicted = np.sort(items["predicted"]), np.zeros(len(items["ids"]))
        for fold, layer in enumerate(fold_layers):
            cosines, is_in_fold = np.array(layers[layer][name]["predicted"]), folds[name] == fold
            predicted[is_in_fold] = quantiles[np.sort(cosines).searchsorted(cosines[is_in_fold])]
        out_of_fold_items[name] = items | {"predicted": predicted.tolist()}
    return best_layer, fold_layers, out_of_fold_items


def _select_layer(layers: Mapping[int, NamedItems], masks: Mapping[str, np.ndarray]) -> int:
    """Return the best of `layers` on `masks`, over the `in_mean` benchmarks if there are any."""

    def score_layer(layer: int) -> float:
        items = layers[layer]
        names = [name for name in items if items[name]["in_mean"]] or list(items)
        pairs = (np.array([items[n]["gold"], items[n]["predicted"]])[:, masks[n]] for n in names)
        score = average_scores(correlate_ranks(gold, predicted) for gold, predicted in pairs)
        return -np.inf if score is None else score

    return max(layers, key=score_layer)
