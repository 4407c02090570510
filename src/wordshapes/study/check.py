"""The regression check: compares the workspace's metrics with a git revision's."""

from dataclasses import dataclass

from wordshapes.study.metric_comparison import (
    Comparison,
    compare_metrics,
    find_uncommitted,
    list_failures,
    list_skipped_metrics,
)
from wordshapes.study.repository import open_repository
from wordshapes.study.revision import WORKSPACE, Revision
from wordshapes.study.snapshot import Snapshot
from wordshapes.study.staleness import describe_stale_stages
from wordshapes.study.validation import validate_params


@dataclass(frozen=True)
class CheckResult:
    revision: str
    rows: list[Comparison]
    failures: list[str]
    unjudged: list[str]  # The metrics that could not be compared.


def check_study(revision: str | None = None, committed: bool = False) -> CheckResult:
    """Check the current study against `revision`, by default the main branch.

    With `committed`, the metrics at HEAD must also be the workspace's, within their tolerances.
    """
    workspace = Revision.find(WORKSPACE)
    with open_repository(workspace.root) as repository:
        validate_params(workspace.params, workspace.root, repository.list_stages())
    base = Revision.find(revision) if revision else Revision.find("main", "master")
    previous, current = Snapshot.read(base), Snapshot.read(workspace)
    rows = compare_metrics(previous, current)
    # A pull request that adds the study, or its first metrics, has only itself to compare with.
    failures = list_failures(rows, allow_nothing_compared=committed and not previous.metrics)
    if committed:
        failures += find_uncommitted(Snapshot.read(Revision.find("HEAD")), current)
    if staleness := describe_stale_stages(workspace.root):
        failures.insert(0, f"the metrics are {staleness}")
    return CheckResult(base.name, rows, failures, list_skipped_metrics(rows))
