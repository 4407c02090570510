"""Ranks models, probes and layers, with the same paired intervals as `wordshapes compare`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wordshapes.evaluation.score_files import BenchmarkItems
from wordshapes.report.results import Probes, ProbeScores, WordModels, list_seed_runs
from wordshapes.report.statistics import differences, words
from wordshapes.report.statistics import probes as probe_statistics
from wordshapes.report.statistics.differences import Difference, Verdict, compare_scores
from wordshapes.report.statistics.words import SharedItems, measure_items


class Ranking(NamedTuple):
    best_name: str
    score: float
    margins: dict[str, Difference]  # The best entry (side B) against each other entry.
    tuned_sets: Sequence[str] = ()  # the ranking's benchmarks that have `tuned_on`

    def select_names(self, *verdicts: Verdict) -> list[str]:
        """Return the entries whose comparison with the best entry has one of `verdicts`."""
        return [name for name, margin in self.margins.items() if margin.verdict in verdicts]

    @property
    def not_clearly_lower(self) -> list[str]:
        return self.select_names("within noise", "too few items", "A is higher")


Rankings = Mapping[str, Ranking]  # by benchmark, or MEAN_LABEL


def rank_models(
    models: WordModels, shared_items: SharedItems, keys: Sequence[str]
) -> Ranking | None:
    """Rank `models` by their mean score on `shared_items` of the benchmarks `keys`."""
    means = {
        name: float(np.mean([measure_items(shared_items[key][name]).value for key in keys]))
        for name in models
        if keys and all(name in shared_items[key] for key in keys)
    }
    if not (names := _sort_by_score(means)):
        return None
    runs = {
        name: [
            r._replace(items={k: r.items[k] for k in keys}) for r in list_seed_runs(models[name])
        ]
        for name in names
    }
    best_name, row = names[0], -1 if len(keys) > 1 else 0  # The mean is the last row.
    margins = {
        name: differences.compare_models(runs[name], runs[best_name])[row] for name in names[1:]
    }
    tuned_sets = words.find_tuned_sets(models)
    return Ranking(best_name, means[best_name], margins, [key for key in keys if key in tuned_sets])


def rank_by_benchmark(models: WordModels, shared_items: SharedItems) -> Rankings:
    """Rank `models` on the mean of the similarity sets, and on each benchmark of `shared_items`."""
    averaged_keys = words.list_averaged_sets(models, shared_items)
    key_lists = {words.MEAN_LABEL: averaged_keys} if len(averaged_keys) > 1 else {}
    key_lists |= {key: [key] for key in shared_items}
    rankings = {label: rank_models(models, shared_items, keys) for label, keys in key_lists.items()}
    return {label: ranking for label, ranking in rankings.items() if ranking}


def rank_probes(probes: Probes, key: str) -> Ranking | None:
    """Rank `probes`, which must have the same test sentences, by the metric `key`."""
    scores = {n: probe_statistics.compute_score(p, key) for n, p in probes.items()}
    if not (names := _sort_by_score(scores)):
        return None
    runs = {name: list_seed_runs(probes[name]) for name in names}
    margins = {
        name: row
        for name in names[1:]
        for row in differences.compare_probes(runs[name], runs[names[0]], by_layer=False)
        if row.metric == key
    }
    return Ranking(names[0], scores[names[0]], margins)


def rank_layers(probe: ProbeScores) -> Iterator[tuple[str, Ranking]]:
    """Yield each main metric of `probe` with its layers' ranking. The dev set selects the best."""
    sentence_count, records = len(probe.items["ids"]), probe.items["cells"]
    metrics = probe_statistics.get_metrics(probe)
    for key in probe_statistics.list_main_metrics(probe):
        curve = {
            layer: probe_statistics.measure_sentences(records[index], metrics[key])
            for layer, index in probe_statistics.find_curve_indices(probe, key, "layer").items()
        }
        best_layer = probe_statistics.get_choice(probe, key)["layer"]
        best_baseline = curve.pop(best_layer)
        margins = {
            str(x): compare_scores(key, sentence_count, [[curve[x], best_baseline]]) for x in curve
        }
        if margins:
            yield key, Ranking(str(best_layer), best_baseline.value, margins)


def compare_probe_to_baseline(probe: ProbeScores) -> tuple[str, Verdict] | None:
    """Return the name of the best baseline (side A) of `probe` (side B), and the verdict."""
    key = probe_statistics.select_ranking_metric([probe])
    if not (best_baseline := probe_statistics.find_best_baseline(probe, key)):
        return None
    metrics = probe_statistics.get_metrics(probe)
    sides = probe.items["baselines"][best_baseline[0]], probe.items["probe"]
    scores = [probe_statistics.measure_sentences(side, metrics[key]) for side in sides]
    return best_baseline[0], compare_scores(key, len(probe.items["ids"]), [scores]).verdict


def find_competitive_baseline(
    items_by_model: Mapping[str, BenchmarkItems], best_name: str
) -> str | None:
    """Return the best count baseline, unless `best_name` scores significantly higher."""
    baselines, best_items = {}, items_by_model[best_name]
    for suffix, _, variant in words.iter_variants(best_items):
        if suffix in (words.FREQUENCY_SUFFIX, words.PATTERN_SUFFIX):
            baselines[f"“{suffix.removeprefix(', ')}”"] = measure_items(variant)
    if not baselines:
        return None
    best_baseline = max(baselines, key=lambda name: baselines[name].value)
    scores = [baselines[best_baseline], measure_items(best_items)]
    verdict = compare_scores(best_baseline, len(best_items["ids"]), [scores]).verdict
    return None if verdict == "B is higher" else best_baseline


def _sort_by_score(scores: Mapping[str, float]) -> list[str]:
    return sorted((n for n in scores if not np.isnan(scores[n])), key=lambda name: -scores[name])
