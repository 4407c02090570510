"""Writes a contrast's output files, and formats its summary for the log."""

from pathlib import Path
from textwrap import shorten
from typing import Any

import polars as pl
from tabulate import tabulate

from wordshapes.contrasts.contrast import Contrast
from wordshapes.contrasts.score_files import ContrastDetails, ContrastScores
from wordshapes.contrasts.settings import ContrastSettings
from wordshapes.storage.csv_writer import write_csv
from wordshapes.storage.files import write_directory_atomically, write_json

MAX_SUMMARY_WORDS = 10
MAX_CELL_WIDTH = 30  # characters


def write_contrast(
    contrast: Contrast, trajectories: pl.DataFrame, settings: ContrastSettings, directory: Path
) -> ContrastScores:
    """Write `contrast` and `trajectories` to `directory`, and return the scores."""
    table = contrast.table.with_columns(
        pl.col("z").round(2), pl.col("effect").round(3), pl.col("p", "q").round_sig_figs(3)
    )
    labels = [group["label"] for group in contrast.groups]
    items: Any = table.select("word", "z", "q", "effect").to_dict(as_series=False)
    items["counts"] = table.select(f"count_{label}" for label in labels).to_numpy().tolist()
    top_words: list[Any] = [
        {key: column[index] for key, column in items.items()}
        | {field: [row[f"{field}_{label}"] for label in labels] for field in ("near", "lines")}
        for index, row in enumerate(table.head(settings.top).to_dicts())
    ]
    discovery_count = int((table["q"] <= settings.rate).sum())
    metrics = {"words_tested": len(table), "words_different": discovery_count}
    settings_json = settings.model_dump(mode="json")
    details = ContrastDetails(settings=settings_json, groups=contrast.groups, top=top_words)
    if contrast.min_q:
        details["min_q"] = contrast.min_q
    if settings.words:
        points: list[Any] = trajectories.with_columns(pl.col(pl.Float64).round(3)).to_dicts()
        details["trajectories"] = points
    table = table.with_columns(
        pl.col("^near_.*$").list.join(" "), pl.col("^lines_.*$").list.join(" / ")
    )
    with write_directory_atomically(directory) as temporary_directory:
        write_json(temporary_directory / "metrics.json", metrics)
        write_json(temporary_directory / "items.json", items, indent=None)
        write_json(temporary_directory / "details.json", details)
        write_csv(temporary_directory / "words.csv", [table.columns, *table.iter_rows()])
    return ContrastScores(metrics, items, details)


def format_summary(scores: ContrastScores) -> str:
    """Return the number of discoveries in `scores`, and a table of the top-ranked words."""
    metrics, _, details = scores
    rows = []
    for entry in details["top"][:MAX_SUMMARY_WORDS]:
        q = "<0.001" if entry["q"] < 0.001 else f"{entry['q']:.3f}"
        cells = (shorten(" ".join(w), MAX_CELL_WIDTH, placeholder="") for w in entry["near"])
        rows.append([entry["word"], f"{entry['z']:.1f}", q, f"{entry['effect']:.2f}", *cells])
    header = ["word", "z", "q", "effect", *(group["label"] for group in details["groups"])]
    table = tabulate(rows, header, disable_numparse=True)
    return (
        f"{metrics['words_different']:,} of {metrics['words_tested']:,} words differ, at a false "
        f"discovery rate of {details['settings']['rate'] * 100:g}%.\n{table}"
    )
