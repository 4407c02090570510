"""The table and figures of the entries that have several seeds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wordshapes.evaluation.intervals import Estimate, compute_t_interval
from wordshapes.plotting.figures import COLORS, TEXT_COLOR, SvgFigure, create_figure, render_svg
from wordshapes.report.figures.gallery import Gallery
from wordshapes.report.results import Results, list_seed_runs
from wordshapes.report.tables.cells import Row, Score
from wordshapes.report.tables.table import Table
from wordshapes.report.text import format_score
from wordshapes.storage.seed_runs import SPREAD_SUFFIX


def build_blocks(results: Results) -> Iterator[Table | Gallery]:
    """Yield each metric's mean and spread, for the entries of `results` with several seeds."""
    rows: list[Row] = []
    figures = []
    for entry, scores in results.scores.items():
        runs = [run.metrics for run in list_seed_runs(scores)]
        summary: dict[str, Any] = scores.metrics if len(runs) > 1 else {}
        keys = [key for key in summary if summary.get(key + SPREAD_SUFFIX) is not None]
        values = {key: np.array([run[key] for run in runs], float) for key in keys}
        for key, run_values in values.items():
            mean, deviation = summary[key], summary[key + SPREAD_SUFFIX]
            variance, degrees = np.array([[deviation**2 / len(runs)], [len(runs) - 1]])
            estimate = Estimate(mean, *compute_t_interval(mean, variance, degrees))
            run_texts = ", ".join(map(format_score, run_values))
            rows.append([entry, key, Score(estimate, seed_deviation=deviation), run_texts])
        # A compression ratio has another scale than the other metrics.
        if values := {k: v for k, v in values.items() if not k.endswith("compression")}:
            figures.append(_draw_runs(entry, values))
    caption = "Here the 95% interval is over seeds, and not over items."
    yield Table("seeds", "Scores over seeds", caption, ["entry", "metric", "mean", "runs"], rows)
    caption = "A point is one seed. The bar is the mean ± the standard deviation."
    yield Gallery("Each seed", caption, figures)


def _draw_runs(entry: str, values: dict[str, np.ndarray]) -> SvgFigure:
    figure, axes = create_figure(0.7 + 0.3 * len(values))
    for y, scores in enumerate(values.values()):
        axes.plot(scores, np.full(len(scores), y - 0.15), "o", color=COLORS[0], alpha=0.6)
        axes.errorbar(scores.mean(), y + 0.15, xerr=scores.std(ddof=1), fmt="|", color=TEXT_COLOR)
    axes.set_yticks(range(len(values)), list(values))
    axes.set(ylim=(len(values) - 0.5, -0.5), xlabel="score", ylabel="metric")
    axes.locator_params("x", nbins=4)
    axes.grid(axis="x")
    return render_svg(f"seeds.{entry.replace('/', '.')}", entry, "", figure)
