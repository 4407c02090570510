"""The commands that compare a study's results: check and compare."""

import json
import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

if TYPE_CHECKING:
    from wordshapes.report.statistics.differences import Bounds, Difference, Side
    from wordshapes.study.check import CheckResult


def check_metrics(
    revision: Annotated[
        str | None,
        Argument(metavar="REV", help="A branch, tag, commit or experiment. Default: main."),
    ] = None,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown.")] = False,
    committed: Annotated[
        bool, Option("--committed", help="Also require that HEAD has these metrics.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Fail if a metric is worse than at a git revision.

    Exits with 1 on a regression, on lost coverage, on a score that is corrupt, null or missing, on
    stale metrics, and when nothing was compared. Exits with 2 on an error. The last line lists
    what could not be compared. Directions and tolerances are under `check` in params.yaml.

    Examples:
      wordshapes check
      wordshapes check HEAD~1 --markdown
      wordshapes check origin/main --committed
    """
    from wordshapes.study.check import check_study

    outcome = check_study(revision, committed)
    if as_json:
        print(json.dumps({"passed": not outcome.failures, **asdict(outcome)}, indent=2))
    else:
        print(format_check_outcome(outcome, markdown))
    raise Exit(1 if outcome.failures else 0)


def format_check_outcome(outcome: CheckResult, markdown: bool) -> str:
    """Return a table of `outcome`'s metrics and a summary, as plain text or as `markdown`."""
    from tabulate import tabulate

    def escape_text(text: str) -> str:
        return re.sub(r"[\\`*|<>\[\]~&]|\b_|_\b", r"\\\g<0>", text) if markdown else text

    revision = escape_text(outcome.revision)
    table = tabulate(
        [
            (escape_text(row.entry), escape_text(row.metric), row.old, row.new, row.change)
            + (row.verdict + (escape_text(f" (was {row.old_name})") if row.old_name else ""),)
            for row in outcome.rows
        ],
        headers=["entry", "metric", revision, "workspace", "change", "verdict"],
        tablefmt="pipe" if markdown else "simple",
        floatfmt=("", "", ".4f", ".4f", "+.4f", ""),
        missingval="-",
    )
    summary = f"Failed against {revision}:" if outcome.failures else f"Passed against {revision}."
    summary += "".join(f"\n- {escape_text(failure)}" for failure in outcome.failures)
    if outcome.unjudged:
        separator = "\n\n" if outcome.failures else " "
        summary += f"{separator}Not judged: {escape_text(', '.join(outcome.unjudged))}."
    return f"{table}\n\n{summary}"


def compare_runs(
    a: Annotated[str, Argument(metavar="A", help="NAME, NAME@REV or NAME@REV,REV,...")],
    b: Annotated[str, Argument(metavar="B", help="The same syntax as A.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Test whether two models, probes or minimal pairs differ by more than sampling error.

    Gives B - A with a paired 95% interval, on the items that both cover. REV is a branch, tag,
    commit or experiment. With one run per side, the verdict is about those two runs. To compare
    settings, set `seeds` on both, or list several runs that differ only in a seed. Probes are also
    compared at each layer.

    Examples:
      wordshapes compare glove word2box
      wordshapes compare glove@main glove
      wordshapes compare cbow@seed1,seed2,seed3 word2box@seed1,seed2,seed3
    """
    from wordshapes.study.compare import compare_entries

    rows = compare_entries(a, b)
    if as_json:
        print(json.dumps({"a": a, "b": b, "rows": [asdict(row) for row in rows]}, indent=2))
    else:
        print(f"A: {a}\nB: {b}\n\n{format_differences(rows)}")


def format_differences(rows: list[Difference]) -> str:
    """Return a table of `rows`, a per-layer table for probes, and a note on their scope."""
    from wordshapes.probes.registry import get_probe_metrics, load_task_classes

    paragraphs = [_format_table(rows)]
    main_metrics = {next(iter(task.metrics)) for task in load_task_classes().values()}
    secondary_metrics = get_probe_metrics().keys() - main_metrics
    main_rows = [row for row in rows if row.metric not in secondary_metrics]
    if layer_rows := [layer_row for row in main_rows for layer_row in row.by_layer]:
        paragraphs.insert(0, "Each side at the layer and rank that it chose on dev:")
        paragraphs += ["Both sides at the same layer:", _format_table(layer_rows)]
    if rows[0].scope == "runs":
        footnote = (
            "These verdicts are about two runs. Two seeds of one model can differ too.\n"
            "To compare settings, set `seeds`, or list several runs a side: NAME@REV,REV,REV"
        )
    else:
        footnote = "± is the standard deviation over seeds. The verdict uses the last interval."
    return "\n\n".join([*paragraphs, footnote])


def _format_table(rows: list[Difference]) -> str:
    from tabulate import tabulate

    columns = {"metric": [row.metric for row in rows], "items": [f"{row.items:,}" for row in rows]}
    if any(row.a.layers != row.b.layers or row.by_layer for row in rows):
        columns["layer of A"] = [_format_layers(row.a) for row in rows]
        columns["layer of B"] = [_format_layers(row.b) for row in rows]
    elif rows[0].a.layers:
        columns["layer"] = [_format_layers(row.a) for row in rows]
    columns |= {
        "A": [_format_mean(row.a) for row in rows],
        "B": [_format_mean(row.b) for row in rows],
        "B - A": ["-" if row.difference is None else f"{row.difference:+z.3f}" for row in rows],
        "95% over items": [_format_interval(row.over_items) for row in rows],
    }
    if rows[0].scope == "settings":
        intervals = [_format_interval(row.over_items_and_seeds) for row in rows]
        columns["95% over items and seeds"] = intervals
    columns["verdict"] = [
        "this run of " * (row.scope == "runs" and row.verdict.endswith("higher")) + row.verdict
        for row in rows
    ]
    alignments = ["left", *["right"] * (len(columns) - 2), "left"]
    return tabulate(columns, "keys", disable_numparse=True, colalign=alignments)


def _format_layers(side: Side) -> str:
    return ",".join(map(str, side.layers))


def _format_mean(side: Side) -> str:
    deviation = "" if side.spread is None else f" ±{side.spread:.3f}"
    return "-" if side.mean is None else f"{side.mean:z.3f}{deviation}"


def _format_interval(interval: Bounds | None) -> str:
    return f"[{interval[0]:+z.3f}, {interval[1]:+z.3f}]" if interval else "-"
