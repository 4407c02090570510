"""Reads and compares the two sides of `wordshapes compare`, in the workspace or at revisions."""

from collections.abc import Callable, Iterator
from typing import Any

from wordshapes.contrasts.score_files import ContrastScores
from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.core.sections import SCORES_DIRECTORY, SECTIONS, list_scored_entries
from wordshapes.core.settings import Params
from wordshapes.minimal_pairs.score_files import PairScores
from wordshapes.report.results import (
    SCORE_FILES,
    EntryScores,
    ProbeScores,
    build_scores,
    list_seed_runs,
)
from wordshapes.report.statistics import differences
from wordshapes.study.revision import WORKSPACE, Revision
from wordshapes.study.staleness import describe_stale_stages

_COMPARISONS: dict[type, Callable[..., list[differences.Difference]]] = {
    ProbeScores: differences.compare_probes,
    PairScores: differences.compare_minimal_pairs,
}


def compare_entries(a: str, b: str) -> list[differences.Difference]:
    """Return `b` - `a` by metric. Each is NAME, NAME@REV, or NAME@REV,REV,... for several seeds."""
    sides = [_resolve_side(a), _resolve_side(b)]
    scores: list[list[Any]] = [
        [scores for run in runs for scores in list_seed_runs(_read_scores(run, entry))]
        for entry, runs in sides
    ]
    workspace_roots = {entry: run.root for entry, runs in sides for run in runs if not run.commit}
    outputs = [SCORES_DIRECTORY / entry for entry in workspace_roots]
    if outputs and (reason := describe_stale_stages(next(iter(workspace_roots.values())), outputs)):
        raise UserError(f"the workspace's scores are {reason}")
    for side, (record, *_) in zip((a, b), scores, strict=True):
        if isinstance(record, ContrastScores):
            raise UserError(f"{side} is a contrast, which has no score. Compare models or probes.")
    a_type, b_type = (type(records[0]) for records in scores)
    compare_runs = _COMPARISONS.get(a_type, differences.compare_models)
    if compare_runs is not _COMPARISONS.get(b_type, differences.compare_models):
        raise UserError(f"{a} and {b} are not of one kind. Compare two models or two probes.")
    rows = compare_runs(*scores)
    if not any(row.items for row in rows):
        raise UserError(f"{a} and {b} were scored on no item in common.")
    if a_type is PairScores:
        return rows
    if a_type is ProbeScores:
        return rows + differences.compare_compression(*scores)
    return rows + differences.compare_known_words(*scores)


def _resolve_side(side: str) -> tuple[str, list[Revision]]:
    """Return the entry that `side` names, such as models/glove, and the revisions of its runs."""
    name, _, revisions = side.partition("@")
    runs = [Revision.find(revision.strip() or WORKSPACE) for revision in revisions.split(",")]
    entry = _find_entry(name, runs[0])
    runs_by_seed: dict[str, str] = {}
    for run in runs:
        old, new = ({title: r.params.get(title) for title in SECTIONS} for r in (runs[0], run))
        for key in _iter_changed_keys(old, new):
            if not key.endswith(".seed"):
                raise UserError(
                    f"{runs[0].name} and {run.name} differ in {key}. "
                    "The runs of one side may differ only in a `seed`."
                )
        if (seed := _format_seeds(run.params, entry)) in runs_by_seed:
            raise UserError(f"{runs_by_seed[seed]} and {run.name} both have seed {seed}. Name one.")
        runs_by_seed[seed] = run.name
    return entry, runs


def _format_seeds(params: Params, entry: str) -> str:
    """Return the seeds in `params` that determine the scores of `entry`."""
    if (section := list_scored_entries(params)[entry]) == "minimal_pairs":
        return "none"  # Its accuracy depends on no seed, so a second run would be a duplicate.
    settings = params[section][entry.partition("/")[2]]
    settings = params["probes"].get(settings.get("probe"), settings)
    seed = params["seed"] if settings.get("seed") is None else settings["seed"]
    seed = ", ".join(settings.get("seeds") or [seed])
    is_encoder = section == "encoders"
    encoder = settings if is_encoder else params["encoders"].get(settings.get("encoder"), {})
    if not encoder.get("control", "").startswith("random"):
        return seed
    encoder_seed = encoder.get("seed", "0")  # The study's seed does not affect random weights.
    return encoder_seed if is_encoder else f"{seed} and {encoder_seed}"


def _iter_changed_keys(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _iter_changed_keys(old.get(key), new.get(key), f"{path}.{key}")
    elif (old or None) != (new or None):  # An empty section equals a missing one.
        yield path.removeprefix(".")


def _read_scores(run: Revision, entry: str) -> EntryScores:
    records = run.read_scores(f"{entry}/{file}" for file in SCORE_FILES)
    if None in records:
        hint = (
            "Run `dvc fetch --all-commits`. If they were never pushed, run "
            "`dvc push --all-branches` or `dvc exp push` where they were computed."
            if run.commit
            else "Run `dvc repro` or `dvc pull`."
        )
        raise UserError(f"the scores of {entry} at {run.name} are missing or damaged. {hint}")
    return build_scores(entry, *records)


def _find_entry(name: str, revision: Revision) -> str:
    """Return the entry `name` at `revision`. An encoder has the lowest precedence."""
    entries = sorted(list_scored_entries(revision.params))
    matches = [entry for entry in entries if name in (entry, entry.partition("/")[2])]
    matches = [entry for entry in matches if not entry.startswith("encoders/")] or matches
    if len(matches) > 1:
        raise UserError(f"{name!r} could be {' or '.join(matches)}. Give the full name.")
    if not matches:
        names = entries if "/" in name else sorted({entry.partition("/")[2] for entry in entries})
        hint = suggest_choice(name, names)
        raise UserError(f"there is no model or probe {name!r} at {revision.name}. {hint}")
    return matches[0]
