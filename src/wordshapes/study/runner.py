"""Runs a stage, and fails it if its inputs are not those that DVC will record for it."""

import runpy
from pathlib import Path
from typing import Any

from wordshapes.core.errors import UserError
from wordshapes.core.settings import read_params
from wordshapes.storage.digests import compute_stat_digest
from wordshapes.storage.files import read_json
from wordshapes.study.pin import TEMPLATE_DIRECTORY, check_installation
from wordshapes.study.plan import MANIFEST_PATH, build_plan, get_param


def run_stage(name: str, entries: list[str]) -> None:
    """Call `main` in stages/`name`.py. DVC hashes a stage's inputs only after it has run."""
    check_installation(Path())
    stage = _read_declaration(" ".join([name, *entries]))
    params, initial_state = read_params(), _get_input_state(stage)
    if _list_outdated_plan_files(stage):
        raise UserError("params.yaml or the code changed since `settings` ran. Run `dvc repro`.")
    runpy.run_path(str(TEMPLATE_DIRECTORY / f"stages/{name}.py"))["main"](params, *entries)
    changed_inputs = [
        key for key, value in _get_input_state(stage).items() if value != initial_state[key]
    ]
    if changed_inputs := changed_inputs + _list_outdated_plan_files(stage):
        from wordshapes.study.repository import force_remove

        for path in stage["outs"]:
            force_remove(path)
        raise UserError(
            f"{', '.join(changed_inputs)} changed while the stage ran. Run `dvc repro` again."
        )


def _read_declaration(command: str) -> dict[str, Any]:
    if command == "settings":
        deps = ["params.yaml", "constraints.txt", "extensions"]
        return {"deps": deps, "params": [], "outs": []}
    stages = read_json(MANIFEST_PATH) if MANIFEST_PATH.exists() else {}
    if command not in stages:
        raise UserError(f"`settings` has not planned the stage {command!r}. Run `dvc repro`.")
    return stages[command]


def _get_input_state(stage: dict[str, Any]) -> dict[str, Any]:
    params = read_params()
    files = {path: compute_stat_digest([Path(path)]) for path in stage["deps"]}
    return files | {key: get_param(params, key) for key in stage["params"]}


def _list_outdated_plan_files(stage: dict[str, Any]) -> list[str]:
    plan = build_plan(map(Path, stage["deps"]), read_params())
    return [path.name for path, content in plan.items() if path.read_bytes() != content]
