"""The `wordshapes` command. Commands import the library lazily, so that --help stays fast."""

import gc
import inspect
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from wordshapes.cli import comparisons, parse, queries, study
from wordshapes.core.errors import exit_on_error

COMMANDS: dict[str, Callable[..., None]] = {
    "init": study.init_study,
    "settings": study.print_settings,
    "similar": queries.print_neighbors,
    "similarity": queries.print_similarity,
    "volume": queries.print_volumes,
    "plot": queries.plot_words,
    "parse": parse.parse_sentences,
    "export": queries.export_vectors,
    "compare": comparisons.compare_runs,
    "check": comparisons.check_metrics,
    "pull": study.pull_study_inputs,
    "upgrade": study.upgrade_pinned_version,
    "stage": study.execute_stage,
}

HELP = """Words as points, boxes and trees, in one DVC pipeline.

Examples:
  wordshapes init study && cd study && dvc repro
  wordshapes similar data/models/word2box "bank & river"
  wordshapes parse data/probes/bert "The chef who ran to the store was out of food."
  wordshapes compare glove word2box
  wordshapes check main
"""


def build_app() -> typer.Typer:
    """Return the Typer application with all `COMMANDS`."""
    app = typer.Typer(
        help=_preformat_examples(HELP),
        callback=_declare_global_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, command in COMMANDS.items():
        app.command(name, help=_preformat_examples(inspect.getdoc(command) or ""))(command)
    return app


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"wordshapes {version('wordshapes')}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _preformat_examples(help_text: str) -> str:
    """Insert Click's no-rewrap marker before the examples in `help_text`."""
    return help_text.replace("Examples:", "\b\nExamples:")


def main() -> None:
    gc.set_threshold(100_000)  # Otherwise collections take a fifth of the time to import torch.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # CoNLL-U and JSON are UTF-8 in every locale.
    with exit_on_error():
        build_app()()
