"""Protects the user's files at output paths. Only files that DVC recorded are deleted."""

import filecmp
import re
from pathlib import Path

from wordshapes.core.errors import UserError
from wordshapes.core.sections import BENCHMARKS_DIRECTORY, SCORES_DIRECTORY
from wordshapes.storage.files import list_files
from wordshapes.study.repository import Repository, Stage, force_remove, open_repository

METRICS_DIRECTORY, PLOTS_DIRECTORY = Path("metrics"), Path("plots")
_SCORE_FILE = re.compile(r"data/(benchmarks|scores/\w+/[\w-]+)/[\w-]+\.(json|csv)")


def protect_user_files(repository: Repository, stages: list[Stage]) -> None:
    """Raise UserError if DVC would delete a file of the user's as an output of `stages`."""

    def is_recorded(path: Path) -> bool:
        if (
            METRICS_DIRECTORY in path.parents or PLOTS_DIRECTORY in path.parents
        ):  # A merge may have changed it.
            is_output = not repository.locked_hashes.keys().isdisjoint([path, *path.parents])
            return is_output or repository.is_in_git(path)
        return repository.is_locked(path) or repository.is_cached(path)

    outs = (out for stage in stages for out in stage.outs if out not in stage.persistent_outs)
    _reject_untracked_files([path for path in outs if path.is_file() and not is_recorded(path)])


def delete_stale_outputs(repository: Repository, declared_outs: set[Path]) -> None:
    """Delete the recorded metrics, plots and scores that are not among `declared_outs`."""
    directories = {METRICS_DIRECTORY, PLOTS_DIRECTORY}
    results = [path for path in repository.locked_hashes if directories & set(path.parents)]
    for path in *results, *list_files(BENCHMARKS_DIRECTORY), *list_files(SCORES_DIRECTORY):
        if path.is_file() and declared_outs.isdisjoint([path, *path.parents]):
            # dvc.lock has no record of another branch's outputs, but the cache does.
            is_score = _SCORE_FILE.fullmatch(path.as_posix())
            if repository.is_locked(path) or (is_score and repository.is_cached(path)):
                force_remove(str(path))


def clear_output_directories(replacements: dict[Path, Path]) -> None:
    """Clear each output directory in `replacements`, before the new files replace its own."""
    changed_files = {
        directory: [
            file
            for file in list_files(directory)
            if not _has_same_content(file, replacement / file.relative_to(directory))
        ]
        for directory, replacement in replacements.items()
    }
    if any(changed_files.values()):
        with open_repository() as repository:
            locked_files = repository.list_locked_files()
            for directory, files in changed_files.items():
                if files and not (
                    repository.is_locked(directory) or repository.is_cached(directory)
                ):
                    _reject_untracked_files(
                        [
                            file
                            for file in files
                            if not (file in locked_files and repository.is_cached(file))
                        ]
                    )
    for directory in replacements:
        force_remove(str(directory))
        directory.mkdir(parents=True)


def _has_same_content(file: Path, replacement: Path) -> bool:
    """DVC has no record of the files that an interrupted run moved in."""
    return replacement.is_file() and filecmp.cmp(file, replacement, shallow=False)


def _reject_untracked_files(files: list[Path]) -> None:
    if files:
        suffix = f" (and {len(files) - 1:,} more)" * (len(files) > 1)
        raise UserError(
            f"{files[0]}{suffix} is at an output path of the pipeline, and DVC has no record of "
            "it. Move it to another directory, or delete it."
        )
