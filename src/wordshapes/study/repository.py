"""The adapter to DVC. No other module imports DVC, or interprets dvc.yaml."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import networkx
from dvc.dependency import ParamsDependency
from dvc.dvcfile import Lockfile
from dvc.exceptions import DvcException
from dvc.fs import GitFileSystem, LocalFileSystem
from dvc.repo import Repo
from dvc.scm import RevError, resolve_rev
from dvc.utils.serialize import parse_yaml
from dvc_data.hashfile.build import build
from dvc_data.index.index import DataIndexDirError
from dvc_objects.fs.utils import remove

from wordshapes.core.errors import UserError
from wordshapes.core.settings import read_params
from wordshapes.storage.files import read_json
from wordshapes.study.references import list_references

COMMAND_PREFIX = "wordshapes stage "
force_remove = remove  # Unlike shutil.rmtree, it also deletes read-only files on Windows.


@dataclass(frozen=True)
class Stage:
    """A stage of the repository, with its `foreach` and variables resolved."""

    command: str | None  # The text after COMMAND_PREFIX, or None for a user's stage.
    deps: list[Path]
    params: list[str]  # Dotted keys of the study's params.yaml
    outs: list[Path]
    persistent_outs: list[Path]  # DVC does not delete these before the stage runs.


@contextmanager
def open_repository(root: Path = Path()) -> Iterator[Repository]:
    """Open the DVC repository around the study at `root`."""
    try:
        with Repo(str(root)) as repo:
            yield Repository(root.resolve(), repo)
    except DvcException as error:
        raise UserError(str(error)) from None


@dataclass(frozen=True)
class Repository:
    """All paths are relative to the study's `root`, which may be a subdirectory."""

    root: Path
    repo: Any

    def list_stages(self) -> list[Stage]:
        """Return every stage of the repository, the user's included."""
        return [
            Stage(
                self._get_command(stage),
                [self._get_path(dep) for dep in stage.deps if _is_file_dependency(dep)],
                [key for dep in stage.params if self._is_study_params(dep) for key in dep.params],
                [self._get_path(out) for out in stage.outs],
                [self._get_path(out) for out in stage.outs if out.persist],
            )
            for stage in self.repo.index.stages
        ]

    def find_stale_stages(
        self,
        outputs: Collection[Path],
        get_planned_hashes: Callable[[bool], Mapping[Path, str]],
        allow_missing: bool,
    ) -> list[str]:
        """Return the stages leading to `outputs` that `dvc status` lists after `settings` ran.

        `get_planned_hashes(code_changed)` gives the MD5 of each file that `settings` or a
        `references` stage would write.
        """
        stages, planned_hashes = self._select_stages(outputs), {}
        if settings := next(
            (stage for stage in stages if self._get_command(stage) == "settings"), None
        ):
            stages.remove(settings)
            code = filter(_is_file_dependency, settings.deps)
            planned_hashes = dict(get_planned_hashes(any(dep.workspace_status() for dep in code)))

        def has_changed(entry: Any) -> bool:
            if planned_hashes and (md5 := planned_hashes.get(self._get_path(entry))):
                return md5 != entry.hash_info.value
            return bool(entry.workspace_status()) and (entry.exists or not allow_missing)

        return [
            getattr(stage, "name", None) or stage.addressing
            for stage in stages
            if stage.changed_stage()
            or any(map(has_changed, stage.outs if stage.frozen else stage.deps + stage.outs))
        ]

    def list_upstream_paths(self, outputs: Collection[Path]) -> list[Path]:
        """Return every path that `find_stale_stages` reads for `outputs`."""
        stages = self._select_stages(outputs)
        entries = (entry for stage in stages for entry in stage.deps + stage.outs)
        definitions = (Path(stage.path) for stage in stages)
        locks = (Path(stage.path).with_name("dvc.lock") for stage in stages)
        return list({*definitions, *locks, *map(self._get_path, entries)})

    def pull_inputs(self) -> list[str]:
        """Pull the data that the study's dvc.yaml needs and cannot compute. Return its stages."""
        pipeline = [
            stage for stage in self.repo.index.stages if Path(stage.path) == self.root / "dvc.yaml"
        ]
        sources = (stage for stage in self._add_upstream(pipeline) if stage.frozen or not stage.cmd)
        if targets := [stage.addressing for stage in sources]:
            self.repo.pull(targets)
        return targets

    @cached_property
    def locked_hashes(self) -> dict[Path, str]:
        """The hash of each output of our stages in dvc.lock, removed entries included."""
        stages = Lockfile(self.repo, str(self.root / "dvc.lock")).load().get("stages", {})
        return {
            Path(out["path"]): out.get("md5", "")
            for stage in stages.values()
            if str(stage["cmd"]).startswith((COMMAND_PREFIX, "python -m stages."))
            for out in stage.get("outs", ())
        }

    def is_locked(self, path: Path) -> bool:
        """Return whether `path` has the content that dvc.lock records for it."""
        return path in self.locked_hashes and self.locked_hashes[path] == self._compute_hash(path)

    def is_cached(self, path: Path) -> bool:
        """Return whether DVC's cache has the content of `path`."""
        return self.repo.cache.local.exists(self._compute_hash(path))

    def is_in_git(self, path: Path) -> bool:
        """Return whether git tracks `path`."""
        return self.repo.scm.is_tracked(str(self.root / path))

    def list_locked_files(self) -> set[Path]:
        """Return the files of the directory outputs in dvc.lock."""
        cache = self.repo.cache.local
        return {
            directory / file["relpath"]
            for directory, md5 in self.locked_hashes.items()
            if md5.endswith(".dir") and cache.exists(md5)
            for file in read_json(Path(cache.oid_to_path(md5)))
        }

    def resolve_revision(self, name: str) -> str | None:
        """Return the commit of the branch, tag or experiment `name`, or None."""
        try:
            return resolve_rev(self.repo.scm, name)
        except RevError:
            return None

    def open_git_reader(self, commit: str) -> Callable[[str], bytes]:
        """Return a function that reads a file that git stores at `commit`."""
        git = GitFileSystem(scm=self.repo.scm, rev=commit)
        prefix = self.root.relative_to(self.repo.scm.root_dir)
        return lambda path: git.read_bytes(f"/{(prefix / path).as_posix()}")

    def read_outputs(self, commit: str, paths: Collection[str]) -> list[bytes | None]:
        """Return outputs at `commit`, or None for one that no cache or remote has."""

        def read_output(path: str) -> bytes | None:
            try:
                return self.repo.dvcfs.read_bytes(f"/{(prefix / path).as_posix()}")
            except OSError, DvcException, DataIndexDirError:
                return None

        prefix = self.root.relative_to(self.repo.root_dir)
        with self.repo.switch(commit):
            return list(map(read_output, paths))

    def _select_stages(self, outputs: Collection[Path]) -> list[Any]:
        """Return the stages at or upstream of `outputs`, by default of the study's report."""
        return self._add_upstream(
            [
                out.stage
                for out in self._find_outs(outputs or [Path("report"), Path("metrics")])
                if outputs or self._get_command(out.stage) or out.stage.addressing == "report"
            ]
        )

    def _add_upstream(self, stages: list[Any]) -> list[Any]:
        upstream = {other for stage in stages for other in networkx.descendants(self._graph, stage)}
        return [stage for stage in self.repo.index.stages if stage in upstream or stage in stages]

    @cached_property
    def _graph(self) -> Any:
        """DVC's graph, with each entry's own references instead of the `references` stages."""
        graph = self.repo.index.graph.copy()
        references = list_references(read_params(self.root / "params.yaml"))
        for stage in list(graph):
            if str(self._get_command(stage)).startswith("references "):
                graph.remove_edges_from(list(graph.in_edges(stage)))
            for dep in stage.deps:
                if paths := references.get(self._get_path(dep)):
                    graph.add_edges_from((stage, out.stage) for out in self._find_outs(paths))
        return graph

    def _find_outs(self, paths: Collection[Path]) -> list[Any]:
        """Return the outputs at or under `paths`."""
        locations, outs = [self.root / path for path in paths], self.repo.index.outs
        return [out for out in outs if any(map(Path(out.fs_path).is_relative_to, locations))]

    def _get_command(self, stage: Any) -> str | None:
        is_built_in = str(stage.cmd).startswith(COMMAND_PREFIX) and Path(stage.wdir) == self.root
        return stage.cmd.removeprefix(COMMAND_PREFIX) if is_built_in else None

    def _get_path(self, entry: Any) -> Path:
        path = Path(entry.def_path)
        is_relative = isinstance(entry.fs, LocalFileSystem) and not path.is_absolute()
        if not is_relative or Path(entry.stage.wdir) == self.root:
            return path
        return Path(entry.fs_path).relative_to(self.root, walk_up=True)

    def _is_study_params(self, dep: Any) -> bool:
        return Path(dep.fs_path) == self.root / "params.yaml"

    def _compute_hash(self, path: Path) -> str:
        cache, location = self.repo.cache.local, str(self.root / path)
        *_, tree = build(cache, location, self.repo.fs, "md5", dry_run=True)
        return str(tree.hash_info.value)


def parse_lock(content: bytes, name: str) -> dict[str, Any]:
    """Return the stages in `content`, a dvc.lock that errors call `name`."""
    try:
        return parse_yaml(content.decode(), name).get("stages", {})
    except DvcException as error:
        raise UserError(str(error)) from None


def _is_file_dependency(dep: Any) -> bool:
    return not isinstance(dep, ParamsDependency)
