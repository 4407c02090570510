"""A study's committed state, and matching of renamed entries between two such states."""

import csv
import json
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from wordshapes.core.errors import UserError
from wordshapes.core.sections import SECTIONS, list_scored_entries
from wordshapes.core.settings import Params, parse_settings
from wordshapes.report.csv_files import COVERAGE_FILE
from wordshapes.study.repository import parse_lock
from wordshapes.study.revision import Revision

Coverage = dict[str, tuple[int, int]]  # The covered and total item counts, by benchmark.

# Entries that differ in one of these keys are never matched as a rename.
_IDENTITY_KEYS = ("kind", "mode", "control", "path")


@dataclass(frozen=True)
class Snapshot:
    params: Params
    metrics: dict[str, bytes] = field(default_factory=dict)  # File contents, by entry.
    coverage: dict[str, Coverage] = field(default_factory=dict)  # By entry, if recorded.
    stages: dict[str, Any] = field(default_factory=dict)  # From dvc.lock.

    @classmethod
    def read(cls, revision: Revision) -> Snapshot:
        """Return the params, metrics, coverage and locked stages at `revision`."""
        stages = parse_lock(revision.read("dvc.lock") or b"", f"dvc.lock at {revision.name}")
        snapshot = cls(revision.params, coverage=_read_coverage(revision), stages=stages)
        for entry in list_scored_entries(snapshot.params):
            for name in filter(None, (entry, snapshot._get_baseline_name(entry))):
                if (content := revision.read(f"metrics/{name}.json")) is not None:
                    snapshot.metrics[name] = content
        return snapshot

    def parse_metrics(self, entry: str) -> dict[str, Any] | None:
        """Return the metrics of `entry`, or None if its file is corrupt."""
        try:
            values = json.loads(self.metrics.get(entry, b"{}"))
        except ValueError:
            return None
        return values if isinstance(values, dict) else None

    def get_settings(self, entry: str) -> dict[str, Any]:
        """Return the unvalidated settings of `entry`, such as models/glove."""
        return self.params[list_scored_entries(self.params)[entry]][entry.partition("/")[2]]

    def list_mean_benchmarks(self) -> set[str]:
        """Return the benchmarks that the `spearman` metric averages."""
        return {
            name
            for name, entry in self.params["benchmarks"].items()
            if entry.get("kind") == "similarity"
            and parse_settings(bool, entry.get("in_mean", True))
        }

    def get_benchmark_identity(self, benchmark: str) -> list[Any]:
        """Return the hash of the file of `benchmark`, and the settings for reading it."""
        settings = self.params["benchmarks"][benchmark]
        digest = self._get_input_hash(f"benchmark@{benchmark}", settings.get("path", benchmark))
        return [digest, *map(settings.get, ("kind", "score_column", "word_columns", "fold"))]

    def get_test_identity(self, entry: str) -> dict[str, Any]:
        """Return the punctuation rule of `entry`, and baseline scores to identify its test set."""
        if entry.startswith("minimal_pairs/"):
            settings = self.get_settings(entry)
            digest = self._get_input_hash(entry.replace("/", "@"), settings["path"])
            return {"pairs": [digest, *map(settings.get, ("good_column", "bad_column"))]}
        if not (baseline := self._get_baseline_name(entry)):
            return {}
        rule, scores = (
            self.get_settings(entry).get("punctuation", "upos"),
            self.parse_metrics(baseline) or {},
        )
        if rule != "upos":
            scores = scores.get(rule, {})
        return {"rule": rule} | {
            key: value for key, value in scores.items() if not isinstance(value, dict)
        }

    def get_entry_identity(self, settings: dict[str, Any]) -> list[Any]:
        """Return the identifying values of `settings`, and of the entries that they refer to."""
        references = (
            self.params[section_name].get(settings.get(section.key))
            for section_name, section in SECTIONS.items()
        )
        return [
            *map(settings.get, _IDENTITY_KEYS),
            *map(self.get_entry_identity, filter(None, references)),
        ]

    def _get_input_hash(self, stage: str, path: str) -> str | PurePath:
        """Return the hash of the dependency `path` of `stage` in dvc.lock, or else `path`."""
        dependencies = self.stages.get(stage, {}).get("deps", [])
        hashes = {
            PurePath(dependency["path"]): dependency.get("md5") for dependency in dependencies
        }
        return hashes.get(PurePath(path)) or PurePath(path)

    def _get_baseline_name(self, entry: str) -> str | None:
        if entry.startswith("minimal_pairs/"):
            return None
        encoder = self.params["encoders"].get(self.get_settings(entry).get("encoder"))
        return encoder and f"baselines/{encoder['treebank']}"


def match_benchmarks(before: Snapshot, after: Snapshot) -> dict[str, str]:
    """Map each benchmark of `before` to its name in `after`: by content, or else by name."""
    old, new = before.params["benchmarks"], after.params["benchmarks"]
    identical_pairs = [
        (old_name, new_name)
        for old_name in old
        for new_name in new
        if before.get_benchmark_identity(old_name) == after.get_benchmark_identity(new_name)
    ]
    matched: dict[str, str] = {}
    for old_name, new_name in [
        *sorted(identical_pairs, key=lambda pair: pair[0] != pair[1]),
        *zip(old, old, strict=True),
    ]:
        if old_name not in matched and new_name in new and new_name not in matched.values():
            matched[old_name] = new_name
    return matched


def match_entries(before: Snapshot, after: Snapshot) -> dict[str, str]:
    """Map each entry of `after` to its name in `before`, if it has one.

    A renamed entry matches if the identity is equal, and the two are each other's unique nearest
    neighbor by the number of changed settings.
    """
    old, new = list_scored_entries(before.params), list_scored_entries(after.params)
    distances = {}
    for old_name in old.keys() - new.keys():
        for new_name in new.keys() - old.keys():
            old_settings, new_settings = before.get_settings(old_name), after.get_settings(new_name)
            if old[old_name] == new[new_name] and before.get_entry_identity(
                old_settings
            ) == after.get_entry_identity(new_settings):
                distances[old_name, new_name] = sum(
                    old_settings.get(key) != new_settings.get(key)
                    for key in old_settings | new_settings
                )
    matched = {entry: entry for entry in new if entry in old}
    for old_name, new_name in sorted(distances, key=distances.__getitem__):
        competing_pairs = [pair for pair in distances if pair[0] == old_name or pair[1] == new_name]
        if (old_name, new_name) in distances and sum(
            distances[pair] <= distances[old_name, new_name] for pair in competing_pairs
        ) == 1:
            matched[new_name] = old_name
            distances = {
                pair: count for pair, count in distances.items() if pair not in competing_pairs
            }
    return matched


def _read_coverage(revision: Revision) -> dict[str, Coverage]:
    coverage: dict[str, Coverage] = {}
    if table := revision.read(f"plots/{COVERAGE_FILE}"):
        try:
            rows = list(csv.reader(table.decode().splitlines()))[1:]
            for entry, name, covered_count, total, *_ in rows:
                coverage.setdefault(entry, {})[name] = int(covered_count), int(total)
        except ValueError:
            raise UserError(f"plots/{COVERAGE_FILE} at {revision.name} is damaged.") from None
    return coverage
