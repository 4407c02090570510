"""Pins the installed wordshapes in a study and updates its files, without losing an edit."""

import hashlib
import json
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import count
from pathlib import Path
from zipfile import ZipFile

from packaging.version import Version

from wordshapes.core.errors import UserError
from wordshapes.core.extensions import PACKAGE_DIRECTORY, PINNED_WHEEL
from wordshapes.storage.files import list_files, read_json, write_files
from wordshapes.study.creation import (
    OPTIONAL_DEPENDENCY,
    ORIGINALS_FILE,
    STUDY_TEMPLATE,
    render_study_files,
)
from wordshapes.study.merging import merge_file

# Studies before 0.3.0 have a copy of the source, and this list of each file's git object id.
_ORIGIN_FILE, _SOURCE_COPY = ".wordshapes.json", "src/wordshapes"
_EXTENSION = re.compile(rf"{_SOURCE_COPY}/((?:models/\w+/|embeddings/\w+/|probes/tasks/\w+\.py).*)")


@dataclass
class Upgrade:
    previous_version: str
    written: dict[str, bytes] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)
    preserved: list[str] = field(default_factory=list)  # Files that keep the user's edits.
    conflicts: list[str] = field(default_factory=list)
    backup_directory: Path | None = None


def upgrade_study(study: Path, set_aside: bool = False) -> Upgrade:
    """Upgrade `study` and return the changes. A conflict is an error unless `set_aside` is set."""
    upgrade = _plan_upgrade(study)
    if upgrade.conflicts:
        if not set_aside:
            raise UserError(
                "nothing was changed, since the new version cannot take over your edits to "
                f"{', '.join(upgrade.conflicts)}. `wordshapes upgrade --set-aside` saves those "
                "files in a new directory and then upgrades without the edits."
            )
        directories = (study / f"before-upgrade-{number}" for number in count(1))
        upgrade.backup_directory = next(path for path in directories if not path.exists())
        backups = {
            name.replace("../", ""): (study / name).read_bytes() for name in upgrade.conflicts
        }
        write_files(upgrade.backup_directory, backups)
    write_files(study, upgrade.written)
    for name in upgrade.deleted:
        (study / name).unlink()
    for directory in study / _SOURCE_COPY, study / "src", study / "stages", study / "presets":
        if directory.is_dir() and not list_files(directory):
            shutil.rmtree(directory)
    return upgrade


def _plan_upgrade(study: Path) -> Upgrade:
    if (study / _SOURCE_COPY).resolve() == PACKAGE_DIRECTORY or (
        study / _SOURCE_COPY / "study/template"
    ).exists():
        raise UserError("this is a clone of wordshapes, not a study. Update it with `git pull`.")
    origin_path, previous_version, original_ids, originals = _read_origin(study)
    if Version(previous_version) > Version(version("wordshapes")):
        raise UserError(
            f"the study is of wordshapes {previous_version}, and the installed one is "
            f"{version('wordshapes')}. Install a newer one."
        )

    pipeline = path.read_text("utf-8") if (path := study / "dvc.yaml").exists() else ""
    new_files = render_study_files(study, bool(OPTIONAL_DEPENDENCY.search(pipeline)))
    upgrade = Upgrade(previous_version)
    source_files = list_files(study / _SOURCE_COPY)
    source_names = {file.relative_to(study).as_posix() for file in source_files}
    for name in sorted({*original_ids, *new_files, *source_names}):
        current = (study / name).read_bytes() if (study / name).exists() else None
        new, original_id = new_files.get(name), original_ids.get(name)
        if name.startswith(("data/", ".dvc/")) or current == new:
            continue
        if current is None and original_id and name.endswith((".yml", "Makefile")):
            continue  # The user deleted a file that the pipeline does not need.
        if current is None or _compute_object_id(current) == original_id or name.endswith(".whl"):
            pass
        elif new is None and name not in source_names and not name.startswith("stages/"):
            upgrade.preserved.append(name)
            continue
        elif not original_id and (extension := _find_extension_path(name)):
            upgrade.written[extension] = _migrate_imports(current)
            upgrade.preserved.append(extension)
        else:
            original = originals.get(name) or _read_git_object(study, original_id)
            if new and (merged_content := merge_file(name, current, original, new)):
                upgrade.preserved.append(name)
                new = merged_content
            else:
                upgrade.conflicts.append(name)
        if new is None:
            upgrade.deleted.append(name)
        elif new != current:
            upgrade.written[name] = new
    if origin_path not in new_files and (study / origin_path).exists():
        upgrade.deleted.append(origin_path)  # Last, so an interrupted upgrade can rerun.
    return upgrade


def _read_origin(study: Path) -> tuple[str, str, dict[str, str], dict[str, bytes]]:
    """Return the origin file's path, its version, and the id and known content of each original."""
    if not (study / _ORIGIN_FILE).exists() and (wheels := list(study.glob(PINNED_WHEEL))):
        wheel = min(wheels, key=lambda path: path.stat().st_mtime)
        pinned_version = wheel.name.split("-")[1]
        with ZipFile(wheel) as archive:
            texts = json.loads(
                archive.read(f"wordshapes-{pinned_version}.dist-info/{ORIGINALS_FILE}")
            )
        originals = {name: text.encode() for name, text in texts.items()}
        ids = {name: _compute_object_id(content) for name, content in originals.items()}
        return f"vendor/{wheel.name}", pinned_version.partition("+")[0], ids, originals
    path = study / _ORIGIN_FILE
    origin = read_json(path if path.exists() else STUDY_TEMPLATE / "origin-0.1.0.json")
    return _ORIGIN_FILE, origin["version"], origin["files"], {}


def _find_extension_path(name: str) -> str | None:
    """Return the path under extensions/ for a file of the user's own model, shape or task."""
    if not (match := _EXTENSION.fullmatch(name)):
        return None
    path = Path(re.sub("^models/", "trainers/", match[1]))
    kind_path = PACKAGE_DIRECTORY.joinpath(*path.parts[: 3 if "tasks" in path.parts else 2])
    is_built_in = kind_path.exists() or kind_path.name == "training"
    return None if is_built_in else f"extensions/{path.as_posix()}"


def _migrate_imports(source: bytes) -> bytes:
    """Return the `source` of an extension written for 0.2.0, with the current package names."""
    source = re.sub(rb"\bwordshapes\.models\.training\b", b"wordshapes.training", source)
    return re.sub(rb"\bwordshapes\.models\b", b"wordshapes.trainers", source)


def _compute_object_id(content: bytes) -> str:
    """Return git's id for `content`, by which the study's history can give the file back."""
    content = content.replace(b"\r\n", b"\n")
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()[:16]


def _read_git_object(study: Path, object_id: str | None) -> bytes | None:
    result = subprocess.run(
        ["git", "cat-file", "blob", object_id or ""], cwd=study, capture_output=True
    )
    return None if result.returncode else result.stdout
