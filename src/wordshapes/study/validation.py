"""Validates params.yaml: each entry, its paths, and its references to other entries."""

import json
import pkgutil
import re
from collections.abc import Callable, Collection, Iterator
from difflib import get_close_matches
from inspect import isfunction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import NonNegativeInt

from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.core.sections import BENCHMARKS_DIRECTORY, RESULT_KEYS, SCORES_DIRECTORY, SECTIONS
from wordshapes.core.settings import Params, parse_settings
from wordshapes.corpus.settings import find_symlink_error
from wordshapes.probes.registry import get_probe_metrics, load_task_classes
from wordshapes.report.settings import ReportSettings
from wordshapes.storage.seed_runs import SPREAD_SUFFIX
from wordshapes.study.references import find_model_reference_errors
from wordshapes.study.settings import DEFAULT_RULES, CheckSettings, list_probe_tasks

if TYPE_CHECKING:
    from wordshapes.study.repository import Stage

# The other keys of a metrics file, which a benchmark must not be named after.
SUMMARY_METRICS = ("spearman", "coverage", "spearman_known", "coverage_known", "layer")


def validate_params(
    params: Params,
    root: Path = Path(),
    stages: Collection[Stage] = (),
    locked_outs: Collection[Path] = (),
) -> None:
    """Raise one UserError that lists every error in `params`. Paths are relative to `root`.

    The user's own `stages` may read other keys, and may write the study's inputs. `locked_outs`
    are the outputs that dvc.lock records.
    """
    user_stages = [stage for stage in stages if not stage.command]
    user_keys = {key.partition(".")[0] for stage in user_stages for key in stage.params}
    user_outs = [out for stage in user_stages for out in stage.outs]

    def find_path_error(path: Path) -> str | None:
        if any(path.is_relative_to(out) or out.is_relative_to(path) for out in user_outs):
            return None
        return _find_path_error(params, path, root, locked_outs)

    if errors := list(_find_section_errors(params, user_keys)) or list(
        _find_entry_errors(params, root, find_path_error)
    ):
        raise UserError("\n  ".join(["params.yaml", *"\n".join(errors).splitlines()]))


def load_entry_type(section: str) -> Any:
    """Return the settings class of `section`, or the function that selects and applies one."""
    return pkgutil.resolve_name(f"wordshapes.{SECTIONS[section].settings}")


def _find_section_errors(params: Params, user_keys: set[str]) -> Iterator[str]:
    valid_names = [*RESULT_KEYS, "check"]
    sections_by_key = {section.key: section_name for section_name, section in SECTIONS.items()}
    for key in (str(key) for key in params if key not in (*valid_names, *user_keys)):
        matches = (
            [sections_by_key[key]]
            if key in sections_by_key
            else get_close_matches(key.lower(), valid_names, 1, 0.75)
        )
        if matches:
            yield (
                f"{key}: no such section. Did you mean {matches[0]!r}? "
                "If the key is your own, list it under the `params` of one of your stages."
            )
    for section in SECTIONS:
        if not isinstance(params[section], dict):
            yield f"{section}: should hold named entries. For none, leave the section out."


def _find_entry_errors(
    params: Params, root: Path, find_path_error: Callable[[Path], str | None]
) -> Iterator[str]:
    yield from find_type_errors(NonNegativeInt, params["seed"], "seed")
    for section in SECTIONS:
        for name, entry in params[section].items():
            key_path = f"{section}.{'null' if name is None else name}"
            if error := _find_name_error(params, section, name):
                yield f"{key_path}: {error}"
            if not isinstance(entry, dict):
                yield f"{key_path}: should hold settings, as in `{{key: value}}`."
            elif "<<" in json.dumps(entry).split('"'):
                yield (
                    f"{key_path}: has a YAML merge key (<<), which `dvc exp run -S` does not keep. "
                    "Write the entry in full."
                )
            elif errors := list(find_type_errors(load_entry_type(section), entry, key_path)):
                yield from errors
            else:
                yield from (
                    f"{key_path}.{error}" for error in _find_reference_errors(params, entry)
                )
                for message in find_model_reference_errors(params, section, name):
                    yield f"{key_path}.{message}"
                if "path" in entry and (error := find_path_error(Path(entry["path"]))):
                    yield f"{key_path}.path: {error}"
                if section == "minimal_pairs":
                    yield from (f"{key_path}.{e}" for e in _find_minimal_pair_errors(params, entry))
                if section == "corpora" and (error := find_symlink_error(root / entry["path"])):
                    yield f"{key_path}.path: {error}"
    yield from find_type_errors(ReportSettings, params["report"] or {}, "report")
    yield from _find_check_errors(params)


def find_type_errors(value_type: Any, values: Any, key_path: str) -> Iterator[str]:
    """Yield the error message, if `values` at `key_path` are not valid as `value_type`."""
    try:
        value_type(values, key_path) if isfunction(value_type) else parse_settings(
            value_type, values, key_path
        )
    except UserError as error:
        yield str(error)


def _find_name_error(params: Params, section: str, name: str | None) -> str | None:
    if name in (None, "null", "true", "false"):
        return "DVC drops an entry called null, true or false. Choose another name."
    if not re.fullmatch("[a-z][a-z0-9_-]*", str(name)):
        return "a name starts with a to z, and continues with a to z, 0 to 9, _ or -."
    if section == "benchmarks" and name in SUMMARY_METRICS:
        return f"{name!r} is the name of a metric. Choose another name."
    if section == "imports" and name in params["models"]:
        return f"a model has this name too, and both would fill data/models/{name}. Rename one."
    return None


def _find_reference_errors(params: Params, entry: dict[str, Any]) -> Iterator[str]:
    for section_name, section in SECTIONS.items():
        if entry.get(section.key) is not None and entry[section.key] not in params[section_name]:
            yield f"{section.key}: {_describe_no_entry(params, [section_name], entry[section.key])}"


def _find_minimal_pair_errors(params: Params, entry: dict[str, Any]) -> Iterator[str]:
    encoder, probe = (
        params["encoders"].get(entry["encoder"]),
        params["probes"].get(entry.get("probe")),
    )
    if isinstance(encoder, dict) and (
        encoder.get("kind") != "transformer" or encoder.get("control", "none") != "none"
    ):
        yield "encoder: scoring sentences needs `kind: transformer`, without a `control`."
    if isinstance(probe, dict):
        if probe.get("encoder") != entry["encoder"]:
            yield f"probe: its encoder is {probe.get('encoder')!r}, and not {entry['encoder']!r}."
        task_names = list(map(str, probe.get("tasks") or load_task_classes()))
        if (task := entry.get("task")) and task not in task_names:
            yield f"task: the probe has no task {task!r}. {suggest_choice(task, task_names)}"


def _find_path_error(
    params: Params, path: Path, root: Path, locked_outs: Collection[Path]
) -> str | None:
    for directory in BENCHMARKS_DIRECTORY, SCORES_DIRECTORY:
        if path.is_relative_to(directory):
            return f"the pipeline keeps {directory} for its own files. Move {path.name} to data/."
    if owners := [
        section_name
        for section_name in SECTIONS
        if Path(SECTIONS[section_name].directory) in path.parents[:-1]
    ]:
        directory = Path(*path.parts[:3])
        if directory.name in _list_entry_names(params, owners):
            return None
        if not (root / path).exists():
            return (
                f"{path} does not exist, and {_describe_no_entry(params, owners, directory.name)}"
            )
        if any(out.is_relative_to(directory) for out in locked_outs):
            return (
                f"{directory} is left from an entry that params.yaml no longer has, and is not "
                "kept up to date. Name a current entry, or move the directory to data/."
            )
    if (root / path).exists():
        return None
    if siblings := sorted(
        str(path.parent / sibling.name) for sibling in (root / path).parent.glob("*")
    ):
        return f"{path} does not exist. {suggest_choice(str(path), siblings)}"
    return f"{path} does not exist. A URL or a hub model goes under `downloads`."


def _find_check_errors(params: Params) -> Iterator[str]:
    section = params.get("check") or {}
    if errors := list(find_type_errors(CheckSettings, section, "check")):
        yield from errors
        return
    valid_names = [
        *_list_entry_names(params, ["benchmarks"]),
        *SUMMARY_METRICS,
        *DEFAULT_RULES,
        *get_probe_metrics(list_probe_tasks(params)),
    ]
    for metric in section.get("metrics", ()):
        is_paradigm = metric.startswith("accuracy_") and params["minimal_pairs"]
        if not is_paradigm and {metric, metric.removesuffix(SPREAD_SUFFIX)}.isdisjoint(valid_names):
            yield f"check.metrics.{metric}: no such metric. {suggest_choice(metric, valid_names)}"


def _describe_no_entry(params: Params, sections: list[str], name: str) -> str:
    hint = suggest_choice(name, _list_entry_names(params, sections))
    return f"there is no {name!r} under {' or '.join(sections)}. {hint}"


def _list_entry_names(params: Params, sections: list[str]) -> list[str]:
    return [str(name) for section in sections for name in params[section]]
