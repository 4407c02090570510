"""Baseline parses, which use no encoder."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from wordshapes.probes.groups import GoldGroup
from wordshapes.probes.labels import LabelTask
from wordshapes.probes.score_files import SentenceScores
from wordshapes.probes.scoring import Parses, score_sentences
from wordshapes.probes.task import Arrays, Task
from wordshapes.treebank.trees import NO_LABEL, Sentence, strip_subtype

LEFT_TO_RIGHT, RIGHT_TO_LEFT, MOST_FREQUENT = "left to right", "right to left", "commonest tag"


def score_baselines(
    tasks: Sequence[Task], groups: Sequence[GoldGroup], train: Sequence[Sentence]
) -> dict[str, SentenceScores]:
    """Score `tasks` on `groups` for two chains, and for each word's most frequent `train` label."""
    tasks_by_name = {task.name: task for task in tasks}
    labels: dict[str, Iterable[str]] = {}
    for task in tasks:
        if isinstance(task, LabelTask):
            labels[task.part] = [label for s in train for label in s.get_labels(task.name)]
    if "relation" in tasks_by_name:
        labels["relations"] = (strip_subtype(name) for s in train for name in s.relations)
    words = [word for sentence in train for word in sentence.words]
    label_parses = [Parses(gold, {}) for gold in groups]
    for part, values in labels.items():
        most_frequent, default = _find_most_frequent(zip(words, values, strict=True))
        for gold, parts in label_parses:
            rows = [[most_frequent.get(word, default) for word in s.words] for s in gold.sentences]
            parts[part] = np.array(rows)

    scores = {}
    chain_tasks = [task for task in tasks if _build_chain([task], groups[0], 1)]
    for name, step in (LEFT_TO_RIGHT, 1), (RIGHT_TO_LEFT, -1):
        chains = [Parses(g, parts | _build_chain(tasks, g, step)) for g, parts in label_parses]
        scores[name] = score_sentences(chain_tasks, chains)
        if (
            "relation" in tasks_by_name and "head" in tasks_by_name
        ):  # LAS, with the most frequent relations
            scores[name] |= score_sentences([tasks_by_name["relation"]], chains)
            del scores[name][tasks_by_name["relation"].metrics["label_accuracy"].column]
    if label_tasks := [t for t in tasks if t.name == "relation" or isinstance(t, LabelTask)]:
        scores[MOST_FREQUENT] = score_sentences(label_tasks, label_parses)
    return scores


def _build_chain(tasks: Sequence[Task], gold: GoldGroup, step: int) -> Arrays:
    """Attach each word to the previous word, or to the next if `step` is -1."""
    depths = np.indices(gold.depths.shape)[1][:, ::step]
    chain = replace(gold, depths=depths, distances=abs(depths[:, :, None] - depths[:, None]))
    return {key: a for task in tasks for key, a in task.baseline(chain, gold.punctuation).items()}


def _find_most_frequent(pairs: Iterable[tuple[str, str]]) -> tuple[dict[str, str], str]:
    """Return each word's most frequent label in `pairs`, and the most frequent label overall."""
    labels: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for (word, label), count in Counter(pairs).most_common():
        if label != NO_LABEL:
            labels.setdefault(word, label)
            totals[label] += count
    return labels, max(totals, key=totals.__getitem__, default="")
