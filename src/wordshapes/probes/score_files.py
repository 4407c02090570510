"""The schemas of the files in data/scores/probes/<name>/ and data/scores/transfers/<name>/.

metrics.json has the test scores of the best probes on dev, and the first task's `layer`.
Heads are numbered as in CoNLL-U: word indices start at 1, and the root's head is 0.
"""

from typing import Any, TypedDict

Scores = dict[str, float | None]  # by metric
# Columns with one value per sentence: `length` (including punctuation), and those of each task.
SentenceScores = dict[str, list]


class ProbeItems(TypedDict):
    """items.json: each list has one value per test sentence.

    It also has every other non-float parse part, such as `tags` and `gold_tags`. `heads` is the
    first available tree of the head task, DepProbe and the structural probe.
    """

    ids: list[str]
    words: list[list[str]]
    gold_heads: list[list[int]]
    heads: list[list[int]]
    probe: SentenceScores
    cells: list[SentenceScores]  # for each cell of `grid` in details.json
    left_to_right: SentenceScores  # excludes LAS, so that it depends only on the test split
    baselines: dict[str, SentenceScores]  # by title, including "left to right"


class GridCell(TypedDict):
    layer: int
    rank: int


class ScoredGridCell(GridCell):
    dev: Scores  # For a transfer, these are from the source treebank.
    test: Scores  # This includes compression, which is measured on train.


class BreakdownRow(TypedDict):
    """The counts for one category, such as a relation, in each sentence that contains it."""

    label: str
    right: list[int]  # correct items
    out_of: list[int]  # all items


class ProbeDetails(TypedDict):
    """details.json. Breakdowns and examples use the best probes, on the test split."""

    grid: list[ScoredGridCell]
    chosen: dict[str, GridCell]  # by task, the cell with the best dev score
    model_layers: int  # the index of the model's last layer, for plots by relative depth
    left_to_right: Scores
    baselines: dict[str, Scores]
    breakdowns: dict[str, dict[str, list[BreakdownRow]]]  # by metric, then by heading
    examples: list[dict[str, Any]]  # id, words, punctuation, and every parse part
    sentences: dict[str, int]  # sentence counts by split
    settings: dict[str, Any]  # the probe's settings
    encoder: dict[str, Any]  # the encoder's settings
    hub: dict[str, str] | None  # the encoder's id and revision
    made_with: dict[str, Any]
