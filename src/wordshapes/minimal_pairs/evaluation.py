"""Scores a language model on minimal pairs, intact and under interventions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from wordshapes.core.errors import UserError
from wordshapes.encoders.language_model import LanguageModel
from wordshapes.minimal_pairs import interventions
from wordshapes.minimal_pairs.interventions import Subspace
from wordshapes.minimal_pairs.reader import MinimalPair
from wordshapes.minimal_pairs.score_files import (
    CLASS_MEAN,
    CONTROL,
    PROBE,
    WHOLE,
    Effects,
    PairDetails,
    PairItems,
    PairScores,
    measure_effect,
)
from wordshapes.minimal_pairs.settings import MinimalPairSettings
from wordshapes.probes.labels import format_metric_key
from wordshapes.storage.seed_runs import average_seed_metrics
from wordshapes.storage.serialization import SavedModel, get_provenance

# By intervention, the metric keys of the probe's effect and of the layer where it is largest.
_METRIC_KEYS = {
    "interchange": ("recovery", "layer"),
    "ablation": ("accuracy_drop", "ablation_layer"),
}


def evaluate_pairs(
    model: LanguageModel,
    pairs: Sequence[MinimalPair],
    settings: MinimalPairSettings,
    subspaces: SavedModel | None = None,
) -> PairScores:
    """Score `pairs` with `model`, and run the interventions of `settings` in `subspaces`."""
    effective_settings, effects = settings.model_dump(mode="json"), {}
    if subspaces:
        effects = _run_interventions(model, pairs, settings, subspaces)
        effective_settings |= {key: subspaces.info[key] for key in ("task", "layers")}
        effective_settings["interventions"] = list(effects)
    good, bad = [pair.good for pair in pairs], [pair.bad for pair in pairs]
    good_scores, bad_scores = np.split(model.score_sentences(good + bad), 2)
    is_correct, paradigms = good_scores > bad_scores, [pair.paradigm for pair in pairs]
    items = PairItems(
        good=good,
        bad=bad,
        paradigm=paradigms,
        good_score=good_scores.round(4).tolist(),
        bad_score=bad_scores.round(4).tolist(),
        correct=is_correct.astype(int).tolist(),
    )
    metrics = {"accuracy": _round_score(is_correct.mean())}
    for name, record in effects.items():
        metrics |= _summarize_effects(record, effective_settings["layers"], *_METRIC_KEYS[name])
    for paradigm in dict.fromkeys(paradigms) if len(set(paradigms)) > 1 else ():
        key = f"accuracy_{format_metric_key(paradigm)}"
        while key in metrics:  # Two paradigms differ only in case or punctuation.
            key += "_"
        metrics[key] = _round_score(is_correct[np.equal(paradigms, paradigm)].mean())
    details = PairDetails(
        settings=effective_settings,
        is_masked=model.is_masked,
        effects=effects,
        made_with=get_provenance(model.device, "float32", "torch", "transformers"),
    )
    return PairScores(metrics, items, details)


def _run_interventions(
    model: LanguageModel,
    pairs: Sequence[MinimalPair],
    settings: MinimalPairSettings,
    subspaces: SavedModel,
) -> dict[str, Effects]:
    tokens = [(model.tokenize_sentence(p.good), model.tokenize_sentence(p.bad)) for p in pairs]
    interchangeable_indices = [
        index
        for index, pair in enumerate(pairs)
        if not pair.differs_in_target and interventions.find_changed_word(model, tokens[index])
    ]
    names = settings.interventions or ["interchange", "ablation"]
    if not interchangeable_indices:
        if "interchange" in (settings.interventions or ()):
            raise UserError(
                "`interchange` needs pairs that differ in one word of equally many tokens, before "
                "the word that depends on it. There are none. Set `interventions: [ablation]`."
            )
        names = ["ablation"]
    elif subspaces.info["is_label_task"] and not settings.interventions:
        names = ["interchange"]

    layers, effects = subspaces.info["layers"], dict[str, Effects]()
    tensors = {key: torch.tensor(a, device=model.device) for key, a in subspaces.tensors.items()}
    for name in (name for name in _METRIC_KEYS if name in names):
        is_interchange = name == "interchange"
        candidates = interchangeable_indices if is_interchange else range(len(pairs))
        indices = _sample_pairs(pairs, candidates, settings.intervention_pairs)
        counts = subspaces.info["counts"] | ({WHOLE: 1} if is_interchange else {})
        selected_tokens = [tokens[index] for index in indices]
        edits = [
            Subspace(layer, None if kind == WHOLE else tensors[f"{layer}.{kind}.{number}"])
            for kind, count in counts.items()
            for number in range(count)
            for layer in layers
        ]
        if is_interchange:
            totals, changes = interventions.run_interchange(model, selected_tokens, edits)
        else:
            means = {layer: tensors[f"{layer}.mean"] for layer in layers}
            intact, ablated = interventions.run_ablation(model, selected_tokens, edits, means)
            totals, changes = np.ones(len(indices)), np.subtract(intact > 0, ablated > 0, dtype=int)
        runs = iter(changes.round(4).reshape(-1, len(layers), len(indices)).tolist())
        changes_by_kind = {kind: [next(runs) for _ in range(counts[kind])] for kind in counts}
        effects[name] = Effects(
            pairs=indices, totals=totals.round(4).tolist(), changes=changes_by_kind
        )
    return effects


def _sample_pairs(pairs: Sequence[MinimalPair], indices: Sequence[int], limit: int) -> list[int]:
    """Return a fixed random sample of `indices` in `pairs`, with at most `limit` per paradigm."""
    indices_by_paradigm: dict[str, list[int]] = {}
    for index in np.random.default_rng(0).permutation(indices).tolist():
        indices_by_paradigm.setdefault(pairs[index].paradigm, []).append(index)
    return sorted(index for group in indices_by_paradigm.values() for index in group[:limit])


def _summarize_effects(
    effects: Effects, layers: list[int], key: str, layer_key: str
) -> dict[str, Any]:
    """Return the effect of each kind of subspace, at the layer where the probe's is largest."""

    def list_values(kind: str, layer_index: int) -> list[float]:
        return [score.value for score in measure_effect(effects, kind, layer_index)]

    best_index = int(np.argmax([np.mean(list_values(PROBE, i)) for i in range(len(layers))]))
    metrics = average_seed_metrics([{key: _round_score(v)} for v in list_values(PROBE, best_index)])
    for kind in CLASS_MEAN, CONTROL:
        if kind in effects["changes"]:
            metrics[f"{kind}_{key}"] = _round_score(np.mean(list_values(kind, best_index)))
    return metrics | {layer_key: layers[best_index]}


def _round_score(value: Any) -> float | None:
    return None if np.isnan(value) else round(float(value), 4) + 0  # Adding 0 converts -0.0 to 0.0.
