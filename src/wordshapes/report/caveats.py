"""The caveats that the report lists under its findings."""

from collections.abc import Iterator
from pathlib import PurePath

from wordshapes.report.results import ProbeScores, Results, list_seed_runs
from wordshapes.report.statistics.probes import estimate_metric, select_metrics
from wordshapes.report.statistics.rankings import (
    Rankings,
    compare_probe_to_baseline,
    find_competitive_baseline,
)
from wordshapes.report.statistics.words import SharedItems
from wordshapes.report.text import join_names

MIN_CORPUS_TOKENS, MIN_TEST_SENTENCES, MIN_SHARED_FRACTION = 5_000_000, 200, 0.7
_SAMPLE_WARNINGS = {
    "treebanks": "The treebank {} is model-labelled, and meant for a first run, not for findings.",
    "benchmarks": "The queries and answers of {} are model-labelled.",
}


def iter_caveats(results: Results, shared_items: SharedItems, rankings: Rankings) -> Iterator[str]:
    """Yield each caveat about `results`, their `shared_items` and their `rankings`."""
    yield from _iter_word_caveats(results, shared_items, rankings)
    for name, probe in results.probes.items():
        baseline, verdict = compare_probe_to_baseline(probe) or (None, None)
        if baseline and verdict != "B is higher":
            comparison = "worse" if verdict == "A is higher" else "not clearly better"
            yield f"The probe {name} is {comparison} than the baseline “{baseline}”."
        yield from describe_low_selectivity(name, probe)
    yield from _iter_data_caveats(results)
    if any(len(list_seed_runs(scores)) > 1 for scores in results.scores.values()):
        yield (
            "Scores are means for the entries with several seeds. Examples, training curves, WEAT "
            "and the best layer are those of the first seed."
        )
    elif rankings or results.probes:
        yield (
            "These findings are about one run of each model. To compare settings, give wordshapes "
            "compare several seeds of each."
        )


def describe_low_selectivity(name: str, probe: ProbeScores) -> Iterator[str]:
    """Yield a sentence about `name` if the interval of a selectivity of `probe` is not above 0."""
    clauses = []
    for metric in select_metrics(probe, controls=True).values():
        estimate = estimate_metric(metric, probe.items["probe"]) if metric.is_signed else None
        if estimate and estimate.value is not None and (estimate.low or 0) <= 0:
            description = "negative" if estimate.value < 0 else "not clearly above 0"
            clauses.append(f"its {metric.title} is {description}")
    if clauses:
        yield f"The probe {name} may only have memorised words: {join_names(clauses)}."


def _iter_word_caveats(
    results: Results, shared_items: SharedItems, rankings: Rankings
) -> Iterator[str]:
    details = (model.details for model in results.models.values())
    for corpus, token_count in {d["settings"].get("corpus"): d["tokens"] for d in details}.items():
        if corpus and token_count and token_count < MIN_CORPUS_TOKENS:
            yield (
                f"The corpus “{corpus}” is small: {token_count:,} tokens. Neighbours are partly "
                "chance, and the order of the models may change with more text."
            )
    models, low_coverage = results.word_models, []
    unbeaten: dict[str, list[str]] = {}  # benchmarks, by baseline
    for key, items_by_model in shared_items.items():
        name, items = next(iter(items_by_model.items()))
        fraction = len(items["ids"]) / models[name].details["benchmarks"][key]["total"]
        if fraction < MIN_SHARED_FRACTION:
            low_coverage.append(f"{key} ({int(100 * fraction)}%)")
        if key in rankings and (
            baseline := find_competitive_baseline(items_by_model, rankings[key].best_name)
        ):
            unbeaten.setdefault(baseline, []).append(key)
    if low_coverage:
        benchmarks = join_names(low_coverage)
        yield f"Coverage is low. The models share only a part of the items of {benchmarks}."
    for name, model in models.items():
        if excluded_keys := [
            key for key in shared_items if key in model.items and name not in shared_items[key]
        ]:
            yield f"{name} knows too few items to be compared on {join_names(excluded_keys)}."
    for baseline, keys in unbeaten.items():
        yield f"On {join_names(keys)}, the best model does not clearly beat {baseline}."


def _iter_data_caveats(results: Results) -> Iterator[str]:
    probes = results.probes.values()
    test_sizes = {probe.details["encoder"]["treebank"]: len(probe.items["ids"]) for probe in probes}
    for treebank, sentence_count in test_sizes.items():
        if sentence_count < MIN_TEST_SENTENCES:
            yield f"The treebank “{treebank}” has only {sentence_count} test sentences."
    for section, template in _SAMPLE_WARNINGS.items():
        for name, settings in results.params[section].items():
            is_sample = PurePath(settings["path"]).is_relative_to("data/samples")
            if warning := template.format(f"“{name}”") if is_sample else "":
                yield warning
            if (note := settings.get("note") or "") not in warning:
                yield f"{name}: {note}"
