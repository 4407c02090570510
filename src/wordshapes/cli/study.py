"""The commands that create and maintain a study: init, settings, pull, upgrade and stage."""

import shlex
from pathlib import Path
from textwrap import fill
from typing import Annotated

from typer import Argument, Option

from wordshapes.core.extensions import get_study_root


def init_study(
    directory: Annotated[Path, Argument(metavar="DIR", help="The study's directory.")],
    preset: Annotated[
        str,
        Option(
            metavar="NAME",
            help="starter, wikipedia, text8, ptb, japanese, structural-probes or minimal-pairs.",
        ),
    ] = "starter",
) -> None:
    """Create a study: settings, a DVC pipeline, a workflow and a pinned wordshapes.

    Inside a git or DVC repository, the study becomes a subdirectory of that repository.

    Examples:
      wordshapes init study && cd study && dvc repro
      wordshapes init wiki --preset wikipedia
    """
    from wordshapes.study.creation import create_study

    create_study(directory, preset)
    print(f"Created the {preset} study. Read its params.yaml, then:\n")
    print(f"  cd {shlex.quote(str(directory))}\n  dvc repro")
    print('  git add . && git commit -m "First run"')


def print_settings() -> None:
    """List every key of params.yaml, with its default and description, as Markdown.

    Examples:
      wordshapes settings | less
      wordshapes settings | grep min_count
    """
    from wordshapes.study.settings_reference import render_settings_reference

    print(render_settings_reference())


def pull_study_inputs() -> None:
    """Pull the inputs that the study cannot compute, such as text from `dvc add`.

    Unlike `dvc pull`, it skips the study's outputs and the repository's other data.

    Examples:
      wordshapes pull && dvc repro
    """
    from wordshapes.study.repository import open_repository

    with open_repository(get_study_root()) as repository:
        print(f"Pulled {', '.join(repository.pull_inputs()) or 'nothing: no input needs it'}.")


def upgrade_pinned_version(
    back_up_conflicts: Annotated[
        bool, Option("--set-aside", help="Move conflicting edits to before-upgrade-N/.")
    ] = False,
) -> None:
    """Pin the installed wordshapes in the study, and update its dvc.yaml and workflow.

    It never modifies params.yaml, data or metrics. Your edits to the other files are merged into
    the new versions. If a merge has a conflict, nothing is changed.

    Examples:
      wordshapes upgrade && dvc repro && wordshapes check
    """
    from wordshapes.study.pin import compute_version
    from wordshapes.study.staleness import find_stale_stages
    from wordshapes.study.upgrade import upgrade_study

    result = upgrade_study(root := get_study_root(), back_up_conflicts)
    file_count = len(result.written) + len(result.deleted)
    print(f"From {result.previous_version} to {compute_version()}: {file_count:,} files changed.")
    _print_list("Your edits are kept in", result.preserved)
    _print_list(f"No longer in effect, and saved in {result.backup_directory}", result.conflicts)
    if stale_stages := find_stale_stages(root):
        title = "`dvc repro` will run these stages again, and later ones if an output changes"
        _print_list(title, stale_stages)
    else:
        print("No result needs to be computed again.")


def execute_stage(
    name: Annotated[str, Argument(metavar="NAME")],
    entry: Annotated[str | None, Argument(metavar="ENTRY")] = None,
) -> None:
    """Run one stage. dvc.yaml calls this, so run `dvc repro` instead.

    Examples:
      wordshapes stage train glove
    """
    from wordshapes.study.runner import run_stage

    run_stage(name, [entry] if entry else [])


def _print_list(title: str, names: list[str]) -> None:
    if names:
        text = f"{title}: {', '.join(names)}."
        print(fill(text, 100, subsequent_indent="  ", break_on_hyphens=False))
