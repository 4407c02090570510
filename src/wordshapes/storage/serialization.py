"""The directory of a saved model or probe: safetensors and JSON, so loading it runs no code."""

import hashlib
import json
import math
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save, save_file

from wordshapes.core.errors import UserError
from wordshapes.storage.files import read_json, write_file_atomically

FORMAT_VERSION = 1
INFO_FILE = "info.json"
TENSORS_FILE = "tensors.safetensors"
MMAP_THRESHOLD_BYTES = 2**28  # The size of one tensor.


@dataclass(frozen=True)
class SavedModel:
    """A model's metadata and tensors. `info["shape"]` is `probe`, or a shape such as `vectors`."""

    info: dict[str, Any]
    tensors: dict[str, np.ndarray]

    def serialize(self) -> dict[str, bytes]:
        """Return the content of each file of the saved directory, by name."""
        data = save(_make_contiguous(self.tensors))
        return {
            TENSORS_FILE: data,
            INFO_FILE: self._serialize_info(hashlib.sha256(data).hexdigest()),
        }

    def write(self, directory: Path) -> None:
        """Write the tensors and then the metadata to `directory`."""
        with write_file_atomically(directory / TENSORS_FILE) as temporary_path:
            write_tensors(temporary_path, self.tensors)
        with write_file_atomically(directory / INFO_FILE) as temporary_path:
            temporary_path.write_bytes(self._serialize_info(_hash_file(directory / TENSORS_FILE)))

    def _serialize_info(self, checksum: str) -> bytes:
        info = {"format": FORMAT_VERSION, "tensors_sha256": checksum, **self.info}
        return f"{json.dumps(info, ensure_ascii=False, allow_nan=False)}\n".encode()

    @classmethod
    def read(cls, directory: Path) -> SavedModel:
        """Return the model in `directory`, after checking its format version and checksum."""
        if not directory.exists():
            raise UserError(
                f"there is no {directory}. Give a directory, such as data/models/glove."
            )
        if not (directory / INFO_FILE).is_file():
            raise UserError(f"{directory} is not a saved model or probe: it has no {INFO_FILE}.")
        info = read_json(directory / INFO_FILE)
        if not isinstance(info, dict) or "format" not in info:
            raise UserError(
                f"{directory} is not a saved model or probe: its {INFO_FILE} has no `format`."
            )
        if (format_version := info.pop("format")) != FORMAT_VERSION:
            raise UserError(
                f"{directory} is saved in format {format_version}, and this wordshapes reads "
                f"format {FORMAT_VERSION}. Upgrade wordshapes."
            )
        path, checksum = directory / TENSORS_FILE, info.pop("tensors_sha256", None)
        if checksum and checksum != _hash_file(path):  # Earlier releases saved none.
            raise UserError(f"{path} is damaged or belongs to another model: its checksum differs.")
        return cls(info, read_tensors(path))


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_tensors(path: Path, tensors: dict[str, np.ndarray]) -> None:
    """Write `tensors` to `path` without copying them in memory."""
    path.touch()
    mode = path.stat().st_mode  # safetensors would let only the owner read the file.
    try:
        save_file(_make_contiguous(tensors), path)
    except SafetensorError as error:
        raise OSError(f"{path} could not be written ({error}).") from None
    path.chmod(mode)


def _make_contiguous(tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: np.ascontiguousarray(array) for name, array in tensors.items()}


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """Return the tensors in `path` by name. Large float32 tensors are memory-mapped."""
    try:
        with safe_open(path, "numpy") as file:
            mapped_tables = _map_large_tables(path)
            names = file.keys()
            return {
                name: mapped_tables[name] if name in mapped_tables else file.get_tensor(name)
                for name in names
            }
    except SafetensorError as error:
        raise UserError(f"{path} is truncated or corrupt ({error}).") from None


def _map_large_tables(path: Path) -> dict[str, np.ndarray]:
    """safetensors can only copy a tensor, whereas a memory map reads just the rows in use."""
    with path.open("rb") as file:
        header, data_offset = (
            json.loads(file.read(int.from_bytes(file.read(8), "little"))),
            file.tell(),
        )
    tables = {}
    for name, entry in header.items():
        if (
            entry.get("dtype") == "F32"
            and 4 * math.prod(shape := entry["shape"]) > MMAP_THRESHOLD_BYTES
        ):
            offset = data_offset + entry["data_offsets"][0]
            tables[name] = np.asarray(np.memmap(path, "<f4", "c", offset, tuple(shape)))
    return tables


def get_provenance(device: str, precision: str, *libraries: str) -> dict[str, Any]:
    """Return `device`, `precision` and the versions of `libraries`, which affect exact results."""
    versions = {name: version(name) for name in ("wordshapes", "numpy", *libraries)}
    versions["wordshapes"] = versions["wordshapes"].partition("+")[0]  # No source digest.
    return {"device": device, "precision": precision, "versions": versions}
