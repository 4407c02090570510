"""Decodes the predictions of a probe's tasks into parses, and scores them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordshapes.probes.groups import GoldGroup
from wordshapes.probes.score_files import Scores, SentenceScores
from wordshapes.probes.task import Arrays, Task


class Parses(NamedTuple):
    """The gold annotation and the predicted parse parts of one sentence group."""

    gold: GoldGroup
    parts: Arrays


def decode_predictions(tasks: Sequence[Task], outputs: Arrays, punctuation: np.ndarray) -> Arrays:
    """Return the parse parts that `tasks` decode from `outputs`, their predictions by name."""
    parts: Arrays = {}
    for task in tasks:
        parts |= task.decode(outputs | parts, punctuation)
    return parts


def add_heads(parts: Arrays) -> Arrays:
    """Return `parts` with `heads`, which defaults to DepProbe's tree or else the structural one."""
    trees = [parts[key] for key in ("heads", "depprobe_heads", "structural_heads") if key in parts]
    return {"heads": trees[0]} | parts if trees else parts


def score_sentences(tasks: Sequence[Task], parses: Sequence[Parses]) -> SentenceScores:
    """Return the score columns of `tasks` for `parses`, in the order of the split."""
    group_scores = [
        {"length": np.full(len(gold.rows), gold.rows.shape[1])}
        | {key: a.round(6) for task in tasks for key, a in task.score(parts, gold).items()}
        for gold, parts in parses
    ]
    return merge_groups(group_scores, parses)


def merge_groups(groups: Sequence[Arrays], parses: Sequence[Parses]) -> dict[str, list]:
    """Concatenate `groups`, one for each of `parses`, into lists in the order of the split."""
    order = np.argsort(np.concatenate([gold.indices for gold, _ in parses])).tolist()
    columns = {key: [row for group in groups for row in group[key].tolist()] for key in groups[0]}
    return {key: [rows[index] for index in order] for key, rows in columns.items()}


def summarize_scores(tasks: Sequence[Task], scores: SentenceScores) -> Scores:
    """Return each metric of `tasks` whose column is in `scores`, or None where it is undefined."""
    weights, summary = np.ones(len(scores["length"])), {}
    for task in tasks:
        for key, metric in task.metrics.items():
            if metric.column in scores:
                value = metric.aggregate_scores(scores, weights)
                summary[key] = round(float(value), 4) if np.isfinite(value) else None
    return summary
