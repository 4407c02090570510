"""The files that each entry's optional `corpus` or `init_from` refers to -> data/.references/

A dependency in dvc.yaml cannot be optional. So this stage depends on every possible target, and
writes a digest for each entry.
"""

from pathlib import Path

from wordshapes.core.settings import Params
from wordshapes.storage.digests import compute_digest
from wordshapes.storage.files import read_json, write_files

# Naming the module adds it to the code digest of this stage, which data/.plan/params/sources.* has.
SOURCE_MODULE = "wordshapes.study.source_models"


def main(_: Params, group: str) -> None:
    references = read_json(Path(f"data/.plan/params/references.{group}"))
    files = {name: compute_digest(map(Path, paths)).encode() for name, paths in references.items()}
    marker = {".checked": b"DVC warns about an empty directory."}
    write_files(Path("data/.references", group), files | marker)
