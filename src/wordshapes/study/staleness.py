"""Checks whether the workspace's outputs match its current settings, inputs and code."""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from wordshapes.core.errors import UserError, log_message
from wordshapes.core.extensions import find_study_root
from wordshapes.core.settings import read_params
from wordshapes.storage.digests import compute_digest, compute_stat_digest

if TYPE_CHECKING:
    from wordshapes.study.repository import Repository


def describe_stale_stages(root: Path, outputs: Collection[Path] = ()) -> str | None:
    """Return a message naming `find_stale_stages(root, outputs)`, or None if there are none."""
    if not (stale_stages := find_stale_stages(root, outputs)):
        return None
    names = ", ".join(stale_stages[:4]) + (
        f" and {len(stale_stages) - 4} more" if stale_stages[4:] else ""
    )
    return f"stale (out of date: {names}). Run `dvc repro`."


def find_stale_stages(root: Path, outputs: Collection[Path] = ()) -> list[str]:
    """Return the outdated stages at `root` that lead to `outputs`, by default to any result."""
    from wordshapes.study.repository import open_repository

    with open_repository(root) as repository:
        return _find_stale_stages(repository, outputs, allow_missing=False)


def warn_if_stale(directory: str | Path) -> None:
    """Warn if `directory` is a study's model or probe, and is out of date."""
    path = Path(directory).resolve()
    if not (root := find_study_root(path)) or path.parent.parent != root / "data":
        return
    try:
        if _is_stale(root, path.relative_to(root)):
            log_message(
                f"warning: {directory} is out of date: it is not what the study's params.yaml and "
                "data now give. Run `dvc repro`."
            )
    except (UserError, OSError) as error:  # A merge conflict, for example, need not stop a query.
        log_message(f"warning: {directory} may be out of date, since {error}")


def _is_stale(root: Path, output: Path) -> bool:
    """DVC's status takes seconds, so the result is cached until a file that it read changes."""
    key = hashlib.sha256(bytes(root / output)).hexdigest()
    cache_file = user_cache_path("wordshapes") / "status" / key
    with suppress(OSError, ValueError):
        paths, stat_digest, is_stale = json.loads(cache_file.read_bytes())
        if compute_stat_digest(map(Path, paths)) == stat_digest:
            return is_stale

    from wordshapes.study.repository import open_repository

    with open_repository(root) as repository:
        upstream = repository.list_upstream_paths([output])
        paths = [str(root / path) for path in (*upstream, Path("params.yaml"), Path("dvc.lock"))]
        stat_digest = compute_stat_digest(map(Path, paths))
        if upstream:
            is_stale = bool(_find_stale_stages(repository, [output], allow_missing=True))
        else:  # The user saved it, or it is the output of a removed entry.
            is_stale = any(path.is_relative_to(output) for path in repository.locked_hashes)
    with suppress(OSError):
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        cache_file.write_text(json.dumps([paths, stat_digest, is_stale]))
    return is_stale


def _find_stale_stages(
    repository: Repository, outputs: Collection[Path], allow_missing: bool
) -> list[str]:
    from wordshapes.study.plan import PLAN_DIRECTORY, build_plan
    from wordshapes.study.references import list_references

    def get_planned_hashes(code_changed: bool) -> dict[Path, str]:
        stages = (stage for stage in repository.list_stages() if stage.command)
        deps = (
            dep
            for stage in stages
            for dep in stage.deps
            if code_changed or dep.parent != PLAN_DIRECTORY / "code"
        )
        root, upstream = repository.root, repository.list_upstream_paths(outputs)
        plan = build_plan(deps, params := read_params(root / "params.yaml"), root)
        for file, paths in list_references(params).items():
            if file in upstream and all((root / path).exists() for path in paths):
                plan[file] = compute_digest(root / path for path in paths).encode()
        return {path: hashlib.md5(content).hexdigest() for path, content in plan.items()}

    return repository.find_stale_stages(outputs, get_planned_hashes, allow_missing)
