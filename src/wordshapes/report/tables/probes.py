"""Tables of the probes."""

from collections.abc import Iterator

from wordshapes.probes.registry import list_label_tasks, load_task_classes
from wordshapes.probes.score_files import SentenceScores
from wordshapes.report.caveats import describe_low_selectivity
from wordshapes.report.results import Probes, ProbeScores, list_seed_runs
from wordshapes.report.statistics import probes as statistics
from wordshapes.report.statistics.probes import Axis, estimate_metric, select_metrics
from wordshapes.report.statistics.rankings import rank_layers
from wordshapes.report.tables.cells import Cell, Row, Score, build_mean_score
from wordshapes.report.tables.table import Table
from wordshapes.report.text import CONTROLS_NOTE, METRIC_DEFINITIONS, format_file_stem
from wordshapes.storage.seed_runs import SPREAD_SUFFIX

_BASELINES_NOTE = (
    "“Left to right” makes each word the head of the next, and “right to left” does the opposite. "
    "“Commonest tag” gives each word the label that it has most often in the training sentences."
)


def build_score_table(probes: Probes) -> Table:
    """Return the test scores of `probes`, each test set's probes followed by its baselines."""
    trained_tasks = [task for probe in probes.values() for task in probe.details["chosen"]]
    tasks = [task for task in load_task_classes(trained_tasks) if task in trained_tasks]
    metrics = select_metrics(*probes.values())
    macro_metrics = [metrics["uuas"]] if "uuas" in metrics else []

    def list_estimates(sentences: SentenceScores) -> list:
        estimates = [estimate_metric(metric, sentences) for metric in metrics.values()]
        return estimates + [statistics.estimate_macro_average(m, sentences) for m in macro_metrics]

    def build_cells(sentences: SentenceScores, *runs: SentenceScores) -> list[Cell]:
        columns = zip(*map(list_estimates, (sentences, *runs)), strict=True)
        cells = (mean and build_mean_score(mean, run_estimates) for mean, *run_estimates in columns)
        return [len(sentences["length"]), *cells]

    rows: list[Row] = []
    for group in statistics.group_by_test_set(probes):
        for name, probe in group.items():
            choices = (_format_choice(probe, task) for task in tasks)
            runs = (run.items["probe"] for run in list_seed_runs(probe))
            rows.append([name, *choices, *build_cells(probe.items["probe"], *runs)])
        for name in probe.items["baselines"]:
            # Only the probes with a label task have its baseline.
            records = (p.items["baselines"][name] for p in group.values())
            baseline = {column: values for record in records for column, values in record.items()}
            if any(metric.column in baseline for metric in metrics.values()):
                rows.append([name, *[None] * len(tasks), *build_cells(baseline)])
    header = ["probe", *(f"{task} task" for task in tasks), "sentences"]
    header += [metric.title for metric in metrics.values()]
    header += [f"{metric.title} by sentence" for metric in macro_metrics]
    notes = [
        "Test scores with 95% intervals. Each task's layer and rank were chosen on dev.",
        *(definition for key, definition in METRIC_DEFINITIONS.items() if key in metrics),
        *(["“By sentence” gives every sentence the same weight."] if macro_metrics else []),
        _BASELINES_NOTE,
    ]
    return Table("probe-scores", "Probe scores", " ".join(notes), header, rows, is_transposed=True)


def build_control_table(probes: Probes) -> Table:
    """Return the selectivity and compression of those `probes` that have control tasks."""
    metrics = select_metrics(*probes.values(), controls=True)
    rows: list[Row] = []
    notes: list[str] = []
    for name, (recorded_metrics, items, _) in probes.items():
        if metrics.keys() & recorded_metrics.keys():
            rows.append(row := list[Cell]([name]))
            for key, metric in metrics.items():
                estimate = estimate_metric(metric, items["probe"], recorded_metrics.get(key))
                deviation = recorded_metrics.get(key + SPREAD_SUFFIX)
                row.append(Score(estimate, seed_deviation=deviation) if estimate else None)
            notes += describe_low_selectivity(name, probes[name])
    header = ["probe", *(metric.title for metric in metrics.values())]
    caption = " ".join([*notes, CONTROLS_NOTE])
    return Table("controls", "Controls", caption, header, rows, is_transposed=True)


def build_best_layer_table(probes: Probes) -> Table:
    """Return the best layer of each task of `probes`, and the layers not clearly below it."""
    metrics = statistics.get_metrics(*probes.values())
    rows = [
        [
            name,
            metrics[key].title,
            ranking.best_name,
            ", ".join(ranking.not_clearly_lower) or "none",
        ]
        for name, probe in probes.items()
        for key, ranking in rank_layers(probe)
    ]
    caption = (
        "Each task's layer was chosen on the dev sentences. Every other layer is compared with it "
        "on the test sentences, by a paired 95% interval."
    )
    header = ["probe", "score", "best layer", "not clearly lower"]
    return Table("best-layers", "Which layer is best", caption, header, rows)


def build_curve_cells(probe: ProbeScores, key: str, axis: Axis) -> dict[int, Score]:
    """Return the test score of `probe` under the metric `key`, for each value of `axis`."""
    grid, indices = probe.details["grid"], statistics.find_curve_indices(probe, key, axis)
    return {
        x: Score(estimate, seed_deviation=grid[indices[x]]["test"].get(key + SPREAD_SUFFIX))
        for x, estimate in statistics.estimate_curve(probe, key, axis).items()
    }


def build_curve_tables(probes: Probes, axis: Axis) -> Iterator[Table]:
    """Yield the test scores of each of `probes`, with a row for each value of `axis`."""
    for name, probe in probes.items():
        metrics = select_metrics(probe) | select_metrics(probe, controls=True)
        curves = {metrics[k].title: build_curve_cells(probe, k, axis) for k in metrics}
        curves = {title: curve for title, curve in curves.items() if len(curve) > 1}
        xs = sorted(set().union(*curves.values()))
        rows: list[Row] = [[x, *(c.get(x) for c in curves.values())] for x in xs]
        stem, caption = f"by-{axis}.{format_file_stem(name)}", "Test scores with 95% intervals."
        yield Table(stem, f"{name} by {axis}", caption, [axis, *curves], rows, is_collapsed=True)


def build_breakdown_tables(probes: Probes) -> Iterator[Table]:
    """Yield the scores of `probes` by relation, tag or edge length, for each test set."""
    caption = "The share of these gold items that is right, with a 95% interval over sentences."
    for number, group in enumerate(statistics.group_by_test_set(probes), 1):
        breakdowns: dict[tuple[str, str], dict[str, list]] = {}  # each probe's categories
        for name, probe in group.items():
            for key, categories_by_heading in probe.details["breakdowns"].items():
                for heading, categories in categories_by_heading.items():
                    breakdowns.setdefault((key, heading), {})[name] = categories
        for (key, heading), categories_by_probe in breakdowns.items():
            columns = list(map(statistics.estimate_breakdown, categories_by_probe.values()))
            counts = {
                c["label"]: sum(c["out_of"]) for c in next(iter(categories_by_probe.values()))
            }
            rows: list[Row] = [
                [label, count, *(Score(column[label]) for column in columns)]
                for label, count in counts.items()
            ]
            stem = f"{key} by {heading}".replace(" ", "-") + (f"-{number}" if number > 1 else "")
            title = f"{statistics.get_metrics(*group.values())[key].title} by {heading}"
            title += f", for {', '.join(group)}" if len(group) < len(probes) else ""
            title, header = (
                (title if list_label_tasks(title.split()[:1]) else title[0].upper() + title[1:]),
                [heading, "items", *categories_by_probe],
            )
            yield Table(stem, title, caption, header, rows, is_collapsed=True)


def _format_choice(probe: ProbeScores, task: str) -> str | None:
    if task not in probe.details["chosen"]:
        return None
    template = "layer {layer}" + ", rank {rank}" * load_task_classes([task])[task]().has_rank
    choices = (template.format(**run.details["chosen"][task]) for run in list_seed_runs(probe))
    return "; ".join(dict.fromkeys(choices))
