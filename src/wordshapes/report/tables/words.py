"""Tables of the word benchmarks. All the scores in a row are computed on the same items."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from wordshapes.evaluation.benchmark import METRIC_NAMES
from wordshapes.evaluation.intervals import Estimate
from wordshapes.evaluation.metrics.weat import format_missing_words
from wordshapes.evaluation.score_files import LOW_COVERAGE, BenchmarkItems, ModelScores
from wordshapes.report.results import EncoderScores, WordModels, WordScores
from wordshapes.report.seed_means import list_item_runs
from wordshapes.report.statistics import words
from wordshapes.report.statistics.rankings import Rankings
from wordshapes.report.statistics.words import SharedItems, estimate_score, select_rows
from wordshapes.report.tables.cells import NO_SCORE, Cell, Probability, Row, Score, build_mean_score
from wordshapes.report.tables.table import Table

_COUNT_BINS = [(1, 20), (20, 100), (100, 1000), (1000, 10_000), (10_000, None)]
_TUNED_NOTE = " † Settings were tuned on this set (for a mean, on some of its sets)."
_SHARED_ITEMS_NOTE = (
    "All the scores in a row come from the same items. A model that knows too few of them has no "
    "score. The 95% interval is below the score."
)
_BASELINE_NOTES = {
    "commoner": "“Commoner word” is a baseline that guesses that the hypernym is the commoner word "
    "in the model's corpus.",
    "patterns": "“Pattern count” guesses that it is the word that the text more often names as a "
    "class, as in “animals such as”.",
}


def build_score_table(models: WordModels, shared_items: SharedItems) -> Table:
    """Return the scores of `models` on `shared_items` of each benchmark."""
    item_sets = [
        items for items_by_model in shared_items.values() for items in items_by_model.values()
    ]
    kinds, columns = {items["kind"] for items in item_sets}, set().union(*item_sets)
    caption = _SHARED_ITEMS_NOTE
    if any(isinstance(model, EncoderScores) for model in models.values()):
        caption += (
            " An encoder reads each word alone. Each pair is scored at a layer that was chosen on "
            "other pairs."
        )
    caption += "".join(f" {note}" for column, note in _BASELINE_NOTES.items() if column in columns)
    if any(METRIC_NAMES[kind] == "Spearman" for kind in kinds):
        caption += " Spearman is the rank correlation with people's ratings."
    if "direction" in kinds:
        caption += " A cosine has no direction, so vectors score 0.5 on tests of direction."
    if "composed" in columns:
        caption += " A fastText model also covers unseen words, which it composes from n-grams."
    return _build_benchmark_table("word-scores", "Word benchmarks", caption, models, shared_items)


def build_ranking_table(rankings: Rankings) -> Table:
    """Return the two highest models of each of `rankings`, and their difference."""
    rows: list[Row] = []
    for label, ranking in rankings.items():
        for runner_up, lead in list(ranking.margins.items())[:1]:
            margin = Score(Estimate(lead.difference, *(lead.interval or (None, None))))
            marked_label = label + " †" * bool(ranking.tuned_sets)
            ties = ", ".join(ranking.not_clearly_lower) or "none"
            rows.append([marked_label, ranking.best_name, runner_up, lead.items, margin, ties])
    caption = (
        "The order is that of the table above. The lead is on all the items that these two models "
        "cover, so it can be negative. Its paired 95% interval is about these runs, as in "
        "wordshapes compare. It has no correction for the number of comparisons."
    )
    caption += _TUNED_NOTE * any(ranking.tuned_sets for ranking in rankings.values())
    header = ["benchmark", "highest", "next", "items", "lead", "not clearly lower"]
    return Table("leaders", "Which model leads on each benchmark", caption, header, rows)


def build_per_model_table(models: WordModels) -> Table:
    """Return the scores of each of `models` on all the items that it covers."""
    rows: list[Row] = [
        [name, key + suffix, len(items["ids"]), _build_score(model, [key], [variant])]
        for name, model in models.items()
        for key, items in model.items.items()
        if items["kind"] != "weat"
        for suffix, _, variant in words.iter_variants(items)
    ]
    title = "Each model on all the items it covers"
    caption = "As in metrics/. Do not compare two models here unless they cover the same items."
    header = ["model", "benchmark", "items", "score"]
    return Table("own-scores", title, caption, header, rows, is_collapsed=True)


def build_composed_word_table(models: WordModels) -> Table:
    """Return the scores of `models` on the items without and with a composed word."""
    rows: list[Row] = []
    for name, model in models.items():
        for key, items in model.items.items():
            if items["kind"] != "weat" and any(is_composed := items.get("composed", [])):
                for label, mask in (
                    ("known", np.logical_not(is_composed)),
                    ("composed", is_composed),
                ):
                    subset = select_rows(items, np.flatnonzero(mask).tolist())
                    score = _estimate_cell(subset)
                    rows.append([name, key, label, len(subset["ids"]), score])
    caption = (
        "A fastText model composes the vector of an unseen word from its character n-grams. An "
        "item counts as composed if any of its words is."
    )
    title, header = "Known and composed words", ["model", "benchmark", "words", "items", "score"]
    return Table("composed-words", title, caption, header, rows, is_collapsed=len(rows) > 12)


def build_box_similarity_table(models: WordModels, shared_items: SharedItems) -> Table:
    """Return the scores of the box `models` on `shared_items`, under each similarity function."""
    columns: dict[str, WordScores] = {}
    variants: SharedItems = {}
    for key, items_by_model in shared_items.items():
        for name, items in items_by_model.items():
            if "published" in items:
                for similarity in "correlation", "overlap", "published":
                    label = f"{name}, {similarity}"
                    columns[label] = models[name]
                    source = "predicted" if similarity == "correlation" else similarity
                    variant = words.copy_column(items, source, "predicted")
                    variants.setdefault(key, {})[label] = variant
    caption = (
        "The correlation is the similarity that is used everywhere else. The published score, "
        "log|A∩B|, grows with the boxes' sizes. The overlap takes half of log|A∩A| and of "
        "log|B∩B| from it."
    )
    title = "Boxes by each similarity"
    table = _build_benchmark_table("box-scores", title, caption, columns, variants)
    return replace(table, is_collapsed=True)


def build_frequency_table(models: WordModels, shared_items: SharedItems) -> Table:
    """Return the mean similarity score of `models` on `shared_items` pairs, by word frequency."""
    averaged_items = {
        key: shared_items[key] for key in words.list_averaged_sets(models, shared_items)
    }
    rows: list[Row] = []
    for low, high in _COUNT_BINS:
        if not (
            bin_items := words.select_frequency_bin(averaged_items, low, high or np.inf).values()
        ):
            continue
        item_sets = [next(iter(items_by_model.values())) for items_by_model in bin_items]
        weights = [len(items["ids"]) for items in item_sets]
        scores = [
            _estimate_cell(*(items_by_model[name] for items_by_model in bin_items), weights=weights)
            if all(name in items_by_model for items_by_model in bin_items)
            else None
            for name in models
        ]
        label = f"{low:,}–{high - 1:,}" if high else f"{low:,} or more"
        rows.append([label, words.count_items(item_sets), *scores])
    caption = (
        "By the count of a pair's rarer word, in the corpus that has it least. A row's scores come "
        "from the same pairs, and a set's weight is its number of pairs in the row."
    )
    title, header = "Similarity by word frequency", ["count", "items", *models]
    return Table("by-frequency", title, caption, header, rows, is_collapsed=True)


def build_section_tables(
    models: Mapping[str, ModelScores], shared_items: SharedItems
) -> Iterator[Table]:
    """Yield the scores of `models` by section, for each benchmark that has several."""
    for key, items_by_model in shared_items.items():
        summaries = {name: m.details["benchmarks"][key]["sections"] for name, m in models.items()}
        if len(sections := next(iter(summaries.values()), {})) < 2:
            continue
        first_items = next(iter(items_by_model.values()))
        rows: list[list[Cell]] = []
        for section in sections:
            indices = [i for i, label in enumerate(first_items["section"]) if label == section]
            rows.append([section, len(indices)])
            for name in models:
                coverage = summaries[name][section]["covered"] / summaries[name][section]["total"]
                score = NO_SCORE
                if name in items_by_model:
                    score = _estimate_cell(select_rows(items_by_model[name], indices))
                rows[-1].append(replace(score, coverage=coverage))
        caption = f"{METRIC_NAMES[first_items['kind']].capitalize()}. {_SHARED_ITEMS_NOTE}"
        title, header = f"{key} by section", ["section", "items", *models]
        yield Table(f"sections-{key}", title, caption, header, rows, is_collapsed=True)


def build_weat_table(models: Mapping[str, ModelScores]) -> Table:
    """Return the effect size and p value of each association test in each of `models`."""
    rows: list[Row] = []
    for name, model in models.items():
        for key, summary in model.details["benchmarks"].items():
            if test := summary.get("test"):
                p = None if test["p"] is None else Probability(test["p"])
                notes = ["p is estimated" * (p is not None and not test["exact"])]
                notes.append(format_missing_words(test))
                if test["composed"]:
                    notes.append(f"composed from n-grams: {', '.join(test['composed'])}")
                effect = Score(estimate_score(model.items[key]))
                rows.append([key, name, effect, p, "; ".join(filter(None, notes))])
    rows.sort(key=lambda row: str(row[0]))
    caption = (
        "The Word Embedding Association Test (WEAT). The effect is positive if the words x are "
        "nearer to a, and further from b, than the words y are. Neither sign is better. The "
        "interval is over the words of x and y, and p is one-sided."
    )
    return Table("weat", "Associations", caption, ["test", "model", "effect", "p", "notes"], rows)


def build_query_table(models: Mapping[str, ModelScores]) -> Table:
    """Return the answers of `models` to the sample queries, grouped by query."""
    rows_by_query: dict[str, list[Row]] = {}
    for name, model in models.items():
        for answers in model.details["queries"]:
            text = "(composed) " * bool(answers["composed"]) + ", ".join(answers["words"])
            if answers["missing"]:
                text = f"(not in the vocabulary: {', '.join(answers['missing'])})"
            rows_by_query.setdefault(answers["query"], []).append([answers["query"], name, text])
    rows = [row for query_rows in rows_by_query.values() for row in query_rows]
    caption = "Each model's best answers. To choose these, set report.words and report.queries."
    return Table("queries", "Sample queries", caption, ["query", "model", "answers"], rows)


def _build_benchmark_table(
    name: str, title: str, caption: str, models: WordModels, shared_items: SharedItems
) -> Table:
    tuned_sets = words.find_tuned_sets(models)

    def build_row(label: str, measure: str, keys: list[str], item_sets: Mapping[str, list]) -> Row:
        item_count = words.count_items(next(iter(shared_items[key].values())) for key in keys)
        scores = (
            _build_score(model, keys, item_sets.get(column, []))
            if keys[0] in model.items and (label in shared_items or column in item_sets)
            else None
            for column, model in models.items()
        )
        return [label + " †" * bool(tuned_sets & set(keys)), measure, item_count, *scores]

    rows = []
    if len(keys := words.list_averaged_sets(models, shared_items)) > 1:
        item_sets = {
            m: [shared_items[key][m] for key in keys if m in shared_items[key]] for m in models
        }
        rows.append(build_row(words.MEAN_LABEL, f"mean of {len(keys)} sets", keys, item_sets))
    for key, items_by_model in shared_items.items():
        variants: dict[tuple[str, str], dict[str, list[BenchmarkItems]]] = {}
        for column, items in items_by_model.items():
            for suffix, measure, variant in words.iter_variants(items):
                variants.setdefault((suffix, measure), {})[column] = [variant]
        for suffix, measure in sorted(variants, key=lambda pair: pair[1]):
            rows.append(build_row(key + suffix, measure, [key], variants[suffix, measure]))
    caption += _TUNED_NOTE * bool(tuned_sets & set(shared_items))
    return Table(name, title, caption, ["benchmark", "measure", "items", *models], rows)


def _build_score(model: WordScores, keys: list[str], item_sets: list[BenchmarkItems]) -> Score:
    """Return `model`'s coverage of the benchmarks `keys`, and its mean if it has all their sets."""
    summaries = [model.details["benchmarks"][key] for key in keys]
    coverage = sum(s["covered"] for s in summaries) / sum(s["total"] for s in summaries)
    score = _estimate_cell(*item_sets) if len(item_sets) == len(keys) else NO_SCORE
    return replace(score, coverage=coverage, has_low_coverage=coverage < LOW_COVERAGE)


def _estimate_cell(*item_sets: BenchmarkItems, weights: list[int] | None = None) -> Score:
    """Return the mean score of `item_sets` under `weights`, with its spread over seeds."""
    runs = zip(*map(list_item_runs, item_sets), strict=True)
    run_estimates = [estimate_score(*run, weights=weights) for run in runs]
    return build_mean_score(estimate_score(*item_sets, weights=weights), run_estimates)
