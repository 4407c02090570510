"""Writes the CSV files of plots/, which git tracks, and of report/predictions/."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wordshapes.contrasts.score_files import ContrastScores
from wordshapes.minimal_pairs.score_files import PairScores
from wordshapes.report.results import Probes, ProbeScores, Results, WordScores, list_seed_runs
from wordshapes.report.statistics.probes import AXES, Axis, find_curve_indices, get_metrics
from wordshapes.storage.csv_writer import write_csv
from wordshapes.storage.seed_runs import SPREAD_SUFFIX

COVERAGE_FILE = "coverage.csv"  # for `wordshapes check`; in metrics/ it would widen DVC's tables


def write_plots(results: Results, directory: Path) -> None:
    """Write the plot data of `results` in `directory`. dvc.yaml requires even the empty files."""

    def write_rows(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        with (directory / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([header, *rows])

    coverage_rows = [
        (entry, key, summary["covered"], summary["total"])
        for entry, scores in results.scores.items()
        if isinstance(scores, WordScores)
        for key, summary in scores.details["benchmarks"].items()
    ]
    write_rows(COVERAGE_FILE, ["name", "benchmark", "covered", "total"], coverage_rows)
    has_seeds = any(len(list_seed_runs(scores)) > 1 for scores in results.scores.values())
    suffixes = ("", SPREAD_SUFFIX) if has_seeds else ("",)
    score_rows = [
        [f"{key}: {entry.removeprefix('models/')}"]
        + [results.scores[entry].metrics.get(key + suffix) for suffix in suffixes]
        for entry, key, *_ in sorted(coverage_rows, key=lambda row: row[1])
    ]
    write_rows("scores.csv", ["benchmark", *(f"score{s}" for s in suffixes)], score_rows)

    losses, similarities = {}, {}
    for name, (_, _, details) in results.models.items():
        losses[name], similarities[name] = details["loss"], details["by_epoch"].get("spearman", [])
    for stem, column, curves in ("loss", "loss", losses), ("by-epoch", "spearman", similarities):
        rows = [(name, *point) for name in curves for point in enumerate(curves[name], 1)]
        write_rows(f"{stem}.csv", ["name", "epoch", column], rows)
    header = [key + suffix for key in get_metrics(*results.probes.values()) for suffix in suffixes]
    for axis in AXES:
        curve_rows = _iter_curve_rows(results.probes, axis, suffixes)
        write_rows(f"by-{axis}.csv", ["name", axis, *header], curve_rows)


def _iter_curve_rows(
    probes: Probes, axis: Axis, suffixes: Sequence[str]
) -> Iterator[tuple[object, ...]]:
    for name, probe in probes.items():
        grid = probe.details["grid"]
        curves = [
            {
                x: grid[i]["test"].get(key + suffix)
                for x, i in find_curve_indices(probe, key, axis).items()
            }
            for key in get_metrics(*probes.values())
            for suffix in suffixes
        ]
        for x in sorted(set().union(*curves)):
            yield name, x, *(curve.get(x) for curve in curves)


def write_predictions(results: Results, directory: Path) -> None:
    """Write the neighbors and the per-item predictions of `results` in `directory`."""
    for name, table in results.neighbor_tables.items():
        header = ["word", *(f"neighbour {rank + 1}" for rank in range(len(table["near"][0])))]
        rows = (
            [table["words"][i] for i in (row, *neighbor_rows)]
            for row, neighbor_rows in enumerate(table["near"])
        )
        write_csv(directory / "neighbours" / f"{name}.csv", [header, *rows])
    for entry, scores in results.scores.items():
        if isinstance(scores, ProbeScores):
            write_csv(directory / f"{entry}.csv", _iter_parse_rows(scores.items))
        elif isinstance(scores, PairScores):
            pair_rows = zip(*dict[str, Any](scores.items).values(), strict=True)
            write_csv(directory / f"{entry}.csv", [list(scores.items), *pair_rows])
        elif isinstance(scores, ContrastScores):
            write_csv(directory / f"{entry}.csv", _iter_contrast_rows(scores))
        else:
            for benchmark, items in scores.items.items():
                columns = {key: values for key, values in items.items() if isinstance(values, list)}
                header = ["item" if key == "ids" else key for key in columns]
                item_rows = zip(*columns.values(), strict=True)
                write_csv(directory / entry / f"{benchmark}.csv", [header, *item_rows])


def _iter_contrast_rows(contrast: ContrastScores) -> Iterator[tuple[object, ...]]:
    items, keys = dict[str, Any](contrast.items), ("word", "z", "q", "effect")
    yield *keys, *(f"count in {group['label']}" for group in contrast.details["groups"])
    for *values, counts in zip(*(items[key] for key in (*keys, "counts")), strict=True):
        yield *values, *counts


def _iter_parse_rows(items: Mapping[str, Any]) -> Iterator[tuple[object, ...]]:
    keys = [key for key in items if f"gold_{key}" in items]  # such as "heads"
    header = (f"{kind} {key.removesuffix('s')}" for key in keys for kind in ("gold", "predicted"))
    yield "sentence", "position", "word", *header
    labels = (items[prefix + key] for key in keys for prefix in ("gold_", ""))
    for sentence_id, *columns in zip(items["ids"], items["words"], *labels, strict=True):
        for position, values in enumerate(zip(*columns, strict=True), 1):
            yield sentence_id, position, *values
