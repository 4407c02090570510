"""The schemas of metrics.json, items.json and details.json in data/scores/contrasts/<name>/.

`counts`, `near` and `lines` have one value for each group.
"""

from typing import Any, NamedTuple, NotRequired, TypedDict


class GroupSummary(TypedDict):
    label: str
    documents: int
    units: int  # The number of documents, or of distinct values of `together`.
    tokens: int


class ContrastItems(TypedDict):
    """The columns of all tested words, the most different first."""

    word: list[str]
    z: list[float]
    q: list[float]
    effect: list[float]
    counts: list[list[int]]


class TopWord(TypedDict):
    word: str
    z: float
    q: float
    effect: float
    counts: list[int]
    near: list[list[str]]
    lines: list[list[str]]  # The word is in [brackets].


class TrajectoryPoint(TypedDict):
    """One word in one group. A value that cannot be estimated is None."""

    word: str
    group: str
    count: int | None
    distance: float | None  # from the first group, on the scale of `effect`
    low: float | None  # 95% interval
    high: float | None
    neighbors: list[str] | None
    lines: list[str] | None


class ContrastDetails(TypedDict):
    settings: dict[str, Any]
    groups: list[GroupSummary]
    top: list[TopWord]
    min_q: NotRequired[float]  # For an exact test, the lower bound of `q`.
    trajectories: NotRequired[list[TrajectoryPoint]]  # Requires the setting `words`.


class ContrastScores(NamedTuple):
    metrics: dict[str, int]  # words_tested and words_different
    items: ContrastItems
    details: ContrastDetails


def describe_exact_test(min_q: float) -> str:
    """Return the note on an exact test whose smallest reachable `q` is `min_q`."""
    return (
        "There are few independent documents or authors, so the test is exact, and the smallest "
        f"reachable q is {min_q:.2g}. A smaller q needs more of them."
    )
