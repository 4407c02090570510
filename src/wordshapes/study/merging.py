"""Three-way merges of the user's edits into the new version of a study's file."""

import re
import subprocess
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML

_PIN_PATTERN = re.compile(rb"==[\w.]+\+g\w+")


def merge_file(name: str, current: bytes, original: bytes | None, new: bytes) -> bytes | None:
    """Return `new` with the edits from `original` to `current`, or None if `name` conflicts."""
    if name == "README.md":
        return current
    is_line_list = name in (".gitignore", ".dvcignore", ".gitattributes", "requirements.txt")
    if name == "requirements.txt" and original and (pin := _PIN_PATTERN.search(new)):
        current, original = (_PIN_PATTERN.sub(pin[0], text) for text in (current, original))
    if original is None and not is_line_list:
        return None
    with TemporaryDirectory() as directory:
        versions = {
            "current": current.replace(b"\r\n", b"\n"),
            "original": original or b"",
            "new": new,
        }
        for version_name, content in versions.items():
            Path(directory, version_name).write_bytes(content)
        command = ["git", "merge-file", "--stdout", *["--union"] * is_line_list, *versions]
        result = subprocess.run(command, cwd=directory, capture_output=True)
    if result.returncode == 0:
        return result.stdout
    return _merge_pipeline(current, original, new) if original and name == "dvc.yaml" else None


def _merge_pipeline(current: bytes, original: bytes, new: bytes) -> bytes | None:
    """Carry over added stages and list items, which conflict as text if they adjoin a change."""
    yaml = YAML()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 200
    current_keys, original_keys, merged_keys = map(yaml.load, (current, original, new))
    for key, value in current_keys.items():
        base: Any = original_keys.get(key, type(value)())
        if isinstance(value, list) and all(item in value for item in base):
            merged_keys.setdefault(key, []).extend(item for item in value if item not in base)
        elif isinstance(value, dict) and all(value.get(name) == base[name] for name in base):
            added_items = {name: item for name, item in value.items() if name not in base}
            if any(
                merged_keys.setdefault(key, {}).setdefault(name, item) != item
                for name, item in added_items.items()
            ):
                return None
        else:
            return None
    yaml.dump(merged_keys, output := BytesIO())
    return output.getvalue()
