"""The files under data/.plan, which represent what DVC cannot track: code and default values."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from wordshapes.core.sections import RESULT_KEYS
from wordshapes.core.settings import Params
from wordshapes.storage.code_digest import compute_code_digest
from wordshapes.storage.digests import compute_digest
from wordshapes.storage.files import write_file_atomically
from wordshapes.study.pin import TEMPLATE_DIRECTORY, compute_version, read_constraints
from wordshapes.study.references import list_references, list_sources

PLAN_DIRECTORY = Path("data/.plan")
MANIFEST_PATH = PLAN_DIRECTORY / "stages.json"  # Each stage's inputs and outputs.


def build_plan(deps: Iterable[Path], params: Params, root: Path = Path()) -> dict[Path, bytes]:
    """Return the content of each of `deps` that is under data/.plan, for the study at `root`."""
    paths = sorted({path for path in deps if PLAN_DIRECTORY in path.parents})
    values = _get_code_digests([path for path in paths if path.parent.name == "code"], root)
    return {
        path: f"{values.get(path) or _dump_params(path, params, root)}\n".encode() for path in paths
    }


def _get_code_digests(paths: list[Path], root: Path) -> dict[Path, str]:
    """Parsing the modules takes seconds, so each digest is cached under a hash of their bytes."""
    key = compute_digest([root / "extensions", root / "constraints.txt"], compute_version())
    digests = {}
    for path in paths:
        cache_file = user_cache_path("wordshapes") / "code" / key / path.name
        with suppress(OSError):
            digests[path] = cache_file.read_text()
        if not digests.get(path):
            name, _, kind = path.name.partition(".")
            stage_file, versions = TEMPLATE_DIRECTORY / f"stages/{name}.py", read_constraints(root)
            digests[path] = compute_code_digest(stage_file, kind, root / "extensions", versions)
            with suppress(OSError), write_file_atomically(cache_file) as temporary_path:
                temporary_path.write_text(digests[path])
    return digests


def _dump_params(path: Path, params: Params, root: Path) -> str:
    name, *subkeys = path.name.split(".")
    if name == "study":
        return json.dumps({key: value for key, value in params.items() if key in RESULT_KEYS})
    if name == "references":
        references = list_references(params, subkeys[0]).items()
        return json.dumps({file.name: [*map(Path.as_posix, paths)] for file, paths in references})
    if name == "sources":  # the models that the model `subkeys[0]` starts from, and the code
        models, sources = params["models"], list_sources(params, subkeys[0])
        kinds = (models.get(source, models[subkeys[0]])["kind"] for source in sources)
        digests = _get_code_digests([Path(f"references.{kind}") for kind in kinds], root)
        return json.dumps([*map(models.get, sources), *digests.values()])
    if name == "dependents":  # the entries that use the encoder `subkeys[0]`
        return json.dumps(
            {
                section: {k: v for k, v in params[section].items() if v["encoder"] == subkeys[0]}
                for section in ("probes", "minimal_pairs")
            }
        )
    value = get_param(params, path.name)
    if subkeys[1:] == ["tokenize"] and isinstance(value, dict):  # Phrases have their own stage.
        value = {key: setting for key, setting in value.items() if key != "phrases"}
    return json.dumps(value)


def get_param(params: Params, dotted_key: str) -> Any:
    """Return the value at `dotted_key` in `params`, or {} if it is missing."""
    section, *keys = dotted_key.split(".")
    value = params[section]
    for key in keys:
        value = value.get(key, {}) if isinstance(value, dict) else {}
    return value
