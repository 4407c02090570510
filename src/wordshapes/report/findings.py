"""The summary at the top of the page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wordshapes.evaluation.benchmark import METRIC_NAMES
from wordshapes.probes.registry import get_probe_metrics
from wordshapes.report.caveats import describe_low_selectivity, iter_caveats
from wordshapes.report.contrasts import summarize_contrast
from wordshapes.report.minimal_pairs import summarize_pairs
from wordshapes.report.results import Probes, ProbeScores, Results, WordModels, is_pretrained
from wordshapes.report.statistics import probes as probe_statistics
from wordshapes.report.statistics import rankings as ranker
from wordshapes.report.statistics import words
from wordshapes.report.statistics.rankings import Ranking, Rankings
from wordshapes.report.statistics.words import MEAN_LABEL, SharedItems
from wordshapes.report.tables.cells import Probability, format_cell
from wordshapes.report.text import METRIC_DEFINITIONS, format_layers, format_score, join_names

Claim = tuple[str, str]  # subject, text


class Findings(NamedTuple):
    claims: list[Claim]
    caveats: list[str]


def build_findings(results: Results, shared_items: SharedItems, rankings: Rankings) -> Findings:
    """Return the claims and caveats for `results`, given `shared_items` and `rankings`."""
    claims = (
        list(_describe_word_models(results.word_models, shared_items, rankings)) if rankings else []
    )
    claims += [(f"Contrast {n}", summarize_contrast(c)) for n, c in results.contrasts.items()]
    claims += [*_describe_associations(results), *_describe_stability(results)]
    definitions = dict(METRIC_DEFINITIONS)
    for probes in probe_statistics.group_by_test_set(results.probes):
        claims += _describe_probes(probes, definitions)
    claims += [(f"Minimal pairs {n}", summarize_pairs(s)) for n, s in results.minimal_pairs.items()]
    return Findings(claims, list(iter_caveats(results, shared_items, rankings)))


def _describe_word_models(
    models: WordModels, shared_items: SharedItems, rankings: Rankings
) -> Iterator[Claim]:
    averaged_keys = words.list_averaged_sets(models, shared_items)
    main_key = next(key for key in (MEAN_LABEL, *averaged_keys, *rankings) if key in rankings)
    if main_key == MEAN_LABEL:
        keys, subject = averaged_keys, "Word similarity"
        score_name = f"mean Spearman correlation on {len(averaged_keys)} sets"
    else:
        keys, subject = [main_key], "Word benchmarks"
        kind = next(iter(shared_items[main_key].values()))["kind"]
        score_name = f"{METRIC_NAMES[kind]} score on {main_key}"
    ranking = rankings[main_key]
    text = _describe_ranking(ranking, score_name, "items") + _describe_tuning(ranking.tuned_sets)
    untuned_keys = [key for key in averaged_keys if key not in ranking.tuned_sets]
    held_out = (
        ranker.rank_models(models, shared_items, untuned_keys) if ranking.tuned_sets else None
    )
    if held_out and held_out.margins:
        ties = held_out.not_clearly_lower
        margin = f"but not clearly above {join_names(ties, 'or')}" if ties else "by more than noise"
        text += f" On the rest, {held_out.best_name} is highest, {margin}."
    if pretrained_names := [name for name, model in models.items() if is_pretrained(model)]:
        verb, pronoun = ("is", "it") if len(pretrained_names) == 1 else ("are", "them")
        text += f" {join_names(pretrained_names)} {verb} pretrained: "
        text += f"this study did not train {pronoun}."
    yield subject, text

    if ranking.best_name in pretrained_names:
        trained_models = {
            name: m for name, m in models.items() if m.details["settings"].get("corpus")
        }
        if trained_ranking := ranker.rank_models(trained_models, shared_items, keys):
            text = _describe_ranking(trained_ranking, score_name, "items")
            yield "Models trained in this study", text
    if others := {
        k: r for k, r in rankings.items() if k not in (main_key, *averaged_keys) and r.margins
    }:
        yield "Other benchmarks", " ".join(_describe_best_models(others))


def _describe_best_models(rankings: Rankings) -> Iterator[str]:
    keys_by_model: dict[str, list[str]] = {}
    for key, ranking in rankings.items():
        if not ranking.not_clearly_lower:
            keys_by_model.setdefault(ranking.best_name, []).append(key)
    for name, keys in keys_by_model.items():
        tuning_note = _describe_tuning([key for key in keys if rankings[key].tuned_sets])
        yield f"{name} is clearly highest on {join_names(keys)}.{tuning_note}"
    if undecided_keys := [key for key, ranking in rankings.items() if ranking.not_clearly_lower]:
        names = (
            join_names(undecided_keys, "or")
            if len(undecided_keys) < 4
            else f"{len(undecided_keys)} others"
        )
        yield f"No model is clearly highest on {names}."


def _describe_tuning(benchmarks: Sequence[str]) -> str:
    return f" Settings were tuned on {join_names(benchmarks)}." if benchmarks else ""


def _describe_associations(results: Results) -> Iterator[Claim]:
    effects: dict[str, list[str]] = {}  # by benchmark
    for name, model in results.models.items():
        for key, summary in model.details["benchmarks"].items():
            test = summary.get("test")
            if test and test["p"] is not None and summary["score"] is not None:
                p_text = format_cell(Probability(test["p"]))
                p_label = p_text.replace("<", "p < ") if "<" in p_text else f"p = {p_text}"
                if missing_count := sum(map(len, test["missing"].values())):
                    p_label += f", without {missing_count} of the words"
                effect = format_score(words.measure_items(model.items[key]).value)
                effects.setdefault(key, []).append(f"{effect} in {name} ({p_label})")
    for key, texts in effects.items():
        yield f"Association test {key}", f"The WEAT effect size is {join_names(texts)}."


def _describe_stability(results: Results) -> Iterator[Claim]:
    for name, table in results.neighbor_tables.items():
        if np.size(table["recurs"]):
            fraction = np.mean(table["recurs"]) / table["resamples"]
            yield (
                f"Stability of {name}",
                f"On average, a resample finds {fraction:.0%} of a word's {len(table['near'][0])} "
                f"nearest neighbours again. This is for the {len(table['near']):,} commonest "
                "words. A resample is the model trained again on a random draw of the documents.",
            )


def _describe_probes(probes: Probes, definitions: dict[str, str]) -> Iterator[Claim]:
    """Describe `probes` of one test set. A metric is removed from `definitions` once defined."""
    key = probe_statistics.select_ranking_metric(probes.values())
    if not (ranking := ranker.rank_probes(probes, key)):
        return
    name, probe, title = (
        ranking.best_name,
        probes[ranking.best_name],
        probe_statistics.get_metrics(*probes.values())[key].title,
    )
    text = _describe_ranking(ranking, title, "sentences", _describe_baseline(probe, key))
    if key in definitions:
        text += f" {definitions.pop(key)}"
    yield f"Probes on {probe.details['encoder']['treebank']}", text

    sentences = [
        _describe_layers(probe, key, layers)
        for key, layers in ranker.rank_layers(probe)
        if key in probe_statistics.PRIMARY_METRICS
        or key not in get_probe_metrics()
        or len(probe.details["chosen"]) < 3
    ]
    if sentences:
        yield f"Layers of {name}", " ".join(sentences)

    selectivities = []
    for key, metric in probe_statistics.select_metrics(*probes.values(), controls=True).items():
        score = probe_statistics.compute_score(probe, key)
        if metric.is_signed and not np.isnan(score):
            task_title = metric.title.removesuffix(" selectivity")
            selectivities.append(f"{format_score(score)} for {task_title}")
    if selectivities:
        text = (
            f"Selectivity is {join_names(selectivities)}. It is near 0 if a probe can memorise "
            "random labels as well as it learns the real ones."
        )
        yield f"Controls of {name}", " ".join([text, *describe_low_selectivity(name, probe)])


def _describe_baseline(probe: ProbeScores, key: str) -> str:
    best_baseline = probe_statistics.find_best_baseline(probe, key)
    return (
        f", against {format_score(best_baseline[1])} for the baseline “{best_baseline[0]}”"
        if best_baseline
        else ""
    )


def _describe_ranking(ranking: Ranking, score_name: str, unit: str, baseline: str = "") -> str:
    score = format_score(ranking.score) + baseline
    if not ranking.margins:
        return f"The {score_name} of {ranking.best_name} is {score}."
    text = f"{ranking.best_name} has the highest {score_name}: {score}."
    runner_up, margin = next(iter(ranking.margins.items()))
    if margin.difference is None or margin.interval is None:
        return f"{text} There are too few {unit} to say whether it is really above {runner_up}."
    low, high = map(format_score, margin.interval)
    if margin.a.layers:  # Only probes have layers.
        text += f" It uses {format_layers(margin.b.layers)}, "
        text += f"and {runner_up} uses {format_layers(margin.a.layers)}."
    text += (
        f" On the {margin.items:,} {unit} that both cover, its lead over {runner_up} is "
        f"{format_score(margin.difference)} (95% interval {low} to {high}), "
    )
    scope = "for these two runs" if margin.scope == "runs" else "over items and seeds"
    text += {
        "B is higher": f"which is more than noise {scope}.",
        "A is higher": f"so {runner_up} is higher there, by more than noise.",
    }.get(margin.verdict, "which is within noise.")
    ties = [n for n in ranking.select_names("within noise", "A is higher") if n != runner_up]
    return text + (f" It is not clearly above {join_names(ties, 'or')}." if ties else "")


def _describe_layers(probe: ProbeScores, key: str, ranking: Ranking) -> str:
    clauses = []
    for layers, predicate in (
        (ranking.select_names("A is higher"), "higher on test"),
        (ranking.select_names("within noise", "too few items"), "within noise of it"),
    ):
        if layers:
            verb = "is" if len(layers) == 1 else "are"
            clauses.append(f"{format_layers(map(int, layers))} {verb} {predicate}")
    score = format_score(ranking.score)
    title = probe_statistics.get_metrics(probe)[key].title
    return (
        f"For {title}, layer {ranking.best_name} is best on dev, and has "
        f"{score} on test{_describe_baseline(probe, key)}; "
        f"{', and '.join(clauses) or 'all others are clearly lower'}."
    )
