"""A study's files, in the workspace or at a git revision."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from wordshapes.core.errors import UserError
from wordshapes.core.extensions import get_study_root
from wordshapes.core.settings import Params, parse_params
from wordshapes.study.repository import open_repository

WORKSPACE = "workspace"


@dataclass(frozen=True)
class Revision:
    root: Path  # The study's root, which may be below the git repository's.
    name: str = WORKSPACE
    commit: str | None = None

    @classmethod
    def find(cls, *names: str) -> Revision:
        """Return the first of `names` that is `workspace`, a branch, tag, commit or experiment."""
        root = get_study_root()
        if WORKSPACE in names:
            return cls(root)
        with open_repository(root) as repository:
            for name in names:
                if commit := repository.resolve_revision(name):
                    return cls(root, name, commit)
        raise UserError(
            f"there is no revision {names[0]!r}. "
            "Name a branch, tag, commit or experiment, or commit the study first."
        )

    @cached_property
    def params(self) -> Params:
        return parse_params(self.read("params.yaml") or b"")

    def read(self, path: str) -> bytes | None:
        """Return the content of the git-tracked file `path`, or None if it does not exist."""
        try:
            return self._reader(path)
        except FileNotFoundError:
            return None

    def read_scores(self, files: Iterable[str]) -> list[Any]:
        """Return each of `files` in data/scores as JSON, or None if it is missing or corrupt."""
        paths = [f"data/scores/{file}" for file in files]
        if not self.commit:
            return [_parse_record(self.read(path)) for path in paths]
        with open_repository(self.root) as repository:
            return list(map(_parse_record, repository.read_outputs(self.commit, paths)))

    @cached_property
    def _reader(self) -> Callable[[str], bytes]:
        if not self.commit:
            return lambda path: (self.root / path).read_bytes()
        with open_repository(self.root) as repository:
            return repository.open_git_reader(self.commit)


def _parse_record(content: bytes | None) -> Any:
    with suppress(ValueError):
        return json.loads(content or b"")
    return None
