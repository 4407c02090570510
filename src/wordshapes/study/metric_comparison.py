"""Compares two snapshots' metrics, and gives each metric a verdict."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from wordshapes.core.sections import RESULT_KEYS, list_scored_entries
from wordshapes.core.settings import parse_settings
from wordshapes.storage.seed_runs import SPREAD_SUFFIX
from wordshapes.study.settings import CheckSettings, list_probe_tasks
from wordshapes.study.snapshot import Snapshot, match_benchmarks, match_entries

FAILING_VERDICTS = {"regressed", "corrupt", "became null", "vanished", "other test", "no baseline"}
COMPARED_VERDICTS = {"regressed", "improved", "ok"}
SKIPPED_VERDICTS = {"new", "removed", "other sets", "other items", "fewer items", "unknown"}
WHOLE_FILE = "(file)"


@dataclass(frozen=True)
class Comparison:
    entry: str
    metric: str
    old: float | None
    new: float | None
    change: float | None
    verdict: str
    old_name: str | None = None  # The previous entry and metric, if either was renamed.


def compare_metrics(before: Snapshot, after: Snapshot) -> list[Comparison]:
    """Return a comparison for each metric of `before` or `after`, by the rules of `after`."""
    comparer, old_entries = _Comparer(before, after), match_entries(before, after)
    rows = [
        row
        for entry in sorted(list_scored_entries(after.params))
        for row in comparer.compare_entry(old_entries.get(entry), entry)
    ]
    removed_entries = list_scored_entries(before.params).keys() - old_entries.values()
    return rows + [
        Comparison(entry, WHOLE_FILE, None, None, None, "removed")
        for entry in sorted(removed_entries)
    ]


def list_failures(rows: list[Comparison], allow_nothing_compared: bool = False) -> list[str]:
    """Return a message for each of `rows` that fails the check, or if none was compared."""
    messages = [
        f"{row.entry} {row.metric}: {row.verdict}"
        for row in rows
        if row.verdict in FAILING_VERDICTS
    ]
    if not (allow_nothing_compared or any(row.verdict in COMPARED_VERDICTS for row in rows)):
        messages.append("nothing was compared: the two sides have no score in common")
    return messages


def find_uncommitted(committed: Snapshot, current: Snapshot) -> list[str]:
    """Return a line for each entry whose `committed` metrics differ from the `current` ones.

    A later comparison would otherwise start from the wrong scores, or from none.
    """
    differences: dict[str, list[str]] = {}
    for row in compare_metrics(
        replace(committed, params=current.params, stages=current.stages), current
    ):
        if row.verdict not in ("ok", "null", "not judged"):
            differences.setdefault(row.entry, []).append(row.metric)
    differences |= dict.fromkeys(
        sorted(current.metrics.keys() - committed.metrics.keys()), [WHOLE_FILE]
    )
    return [
        f"metrics/{entry}.json at HEAD is missing or differs from the recomputed one "
        f"({', '.join(metrics)}). Run `dvc repro`, and commit dvc.lock, metrics/ and plots/."
        for entry, metrics in differences.items()
    ]


def list_skipped_metrics(rows: list[Comparison]) -> list[str]:
    """Return each metric of `rows` that was not compared, or its entry if none of them was."""
    compared_entries = {row.entry for row in rows if row.verdict in COMPARED_VERDICTS}
    messages = (
        f"{row.metric if row.entry in compared_entries else row.entry} ({row.verdict})"
        for row in rows
        if row.verdict in SKIPPED_VERDICTS
    )
    return list(dict.fromkeys(messages))


@dataclass(frozen=True)
class _Comparer:
    before: Snapshot
    after: Snapshot

    @cached_property
    def rules(self) -> CheckSettings:
        return parse_settings(CheckSettings, self.after.params.get("check") or {}, "check")

    @cached_property
    def new_names(self) -> dict[str, str]:
        return match_benchmarks(self.before, self.after)

    @cached_property
    def _has_same_params(self) -> bool:
        return all(self.before.params[key] == self.after.params[key] for key in RESULT_KEYS)

    def compare_entry(self, old_entry: str | None, entry: str) -> Iterator[Comparison]:
        old, new = (
            self.before.parse_metrics(old_entry) if old_entry else {},
            self.after.parse_metrics(entry),
        )
        if old is None or new is None:
            yield Comparison(entry, WHOLE_FILE, None, None, None, "corrupt")
            return
        if old_entry and old_entry not in self.before.metrics and not self._has_same_params:
            yield Comparison(entry, WHOLE_FILE, None, None, None, "no baseline")
            return
        removed_benchmarks = self.before.params["benchmarks"].keys() - self.new_names.keys()
        old_names = {
            self.new_names.get(name, name): name for name in old if name not in removed_benchmarks
        }
        for metric in new | old_names:
            name = old_names.get(metric, "")
            old_value, new_value = old.get(name), new.get(metric)
            if not all(value is None or _is_number(value) for value in (old_value, new_value)):
                old_value, new_value = (
                    value if _is_number(value) else None for value in (old_value, new_value)
                )
                yield Comparison(entry, metric, old_value, new_value, None, "corrupt")
            elif metric not in new:
                verdict = "removed" if metric.endswith(SPREAD_SUFFIX) else "vanished"
                yield Comparison(entry, metric, old_value, None, None, verdict)
            elif old_entry and name:
                yield from self._compare_metric(
                    old_entry, name, old_value, entry, metric, new_value
                )
            else:
                yield Comparison(
                    entry, metric, None, new_value, None, "null" if new_value is None else "new"
                )
        for name in filter(removed_benchmarks.__contains__, old):
            yield Comparison(
                entry, name, old[name] if _is_number(old[name]) else None, None, None, "removed"
            )
        if old_entry and self.after.coverage.get(entry) and not self.before.coverage.get(old_entry):
            yield Comparison(entry, "coverage of each benchmark", None, None, None, "unknown")

    def _compare_metric(
        self, old_entry: str, name: str, old_value: Any, entry: str, metric: str, new_value: Any
    ) -> Iterator[Comparison]:
        """Yield the metric's comparison and, for a benchmark, that of its coverage."""
        old_name = None if (old_entry, name) == (entry, metric) else f"{old_entry} {name}"
        old_counts, counts = self.before.coverage.get(old_entry), self.after.coverage.get(entry, {})
        coverage = None
        if old_counts and name in old_counts and metric in counts:
            # Both use the larger total, so that removing items from the file lowers coverage.
            total = max(old_counts[name][1], counts[metric][1])
            fractions = old_counts[name][0] / total, counts[metric][0] / total
            coverage = Comparison(
                entry,
                f"{metric} coverage",
                *fractions,
                *self._classify_change("coverage", *fractions),
            )

        kind = self.after.params["benchmarks"][metric].get("kind") if metric in counts else None
        change, verdict = self._classify_change(metric, old_value, new_value, kind)
        old_test_identity, test = (
            self.before.get_test_identity(old_entry),
            self.after.get_test_identity(entry),
        )
        if verdict in COMPARED_VERDICTS and any(
            old_test_identity.get(key, test[key]) != test[key] for key in test
        ):
            verdict = "other test"
        elif (
            metric.removesuffix("_known") in ("spearman", "coverage")
            and not self._has_same_mean_benchmarks
        ):
            change, verdict = None, "other sets"
        elif verdict in ("ok", "improved") and name in self.new_names:
            if coverage and coverage.verdict == "regressed":
                verdict = "fewer items"
            elif not self._has_same_content(name):
                verdict = "other items"
        yield Comparison(entry, metric, old_value, new_value, change, verdict, old_name)
        if coverage and coverage.change and self.rules.get_rule(metric)[0]:
            yield coverage

    def _classify_change(
        self, metric: str, old_value: Any, new_value: Any, kind: str | None = None
    ) -> tuple[float | None, str]:
        if new_value is None:
            return None, "null" if old_value is None else "became null"
        if old_value is None:
            return None, "new"
        change = round(new_value - old_value, 10)  # So that a drop equal to the tolerance passes.
        sign, tolerance = self.rules.get_rule(metric, kind, list_probe_tasks(self.after.params))
        if sign == 0:
            return change, "not judged"
        if abs(change) <= tolerance:
            return change, "ok"
        return change, "improved" if change * sign > 0 else "regressed"

    def _has_same_content(self, name: str) -> bool:
        return self.before.get_benchmark_identity(name) == self.after.get_benchmark_identity(
            self.new_names[name]
        )

    @cached_property
    def _has_same_mean_benchmarks(self) -> bool:
        old = self.before.list_mean_benchmarks()
        has_same_names = set(map(self.new_names.get, old)) == self.after.list_mean_benchmarks()
        return has_same_names and all(map(self._has_same_content, old))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
