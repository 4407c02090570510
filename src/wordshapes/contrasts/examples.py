"""The context words and concordance lines that characterize one group's use of a word."""

import re

import numpy as np

from wordshapes.contrasts.contexts import ContextIndex, UnitContexts
from wordshapes.contrasts.kernels import WINDOW
from wordshapes.corpus.corpus import LINE_END
from wordshapes.embeddings.cosines import l2_normalize

CONTEXT_WORD_COUNT, LINE_COUNT = 6, 3
LINE_RADIUS = 8  # tokens on each side of the word
MAX_OCCURRENCES = 5000  # sampled per word and group
_SPACE_IN_JAPANESE = re.compile(r"(?<=[\u3000-\u9fff\]]) (?=[\u3000-\u9fff\[])")


def find_examples(index: ContextIndex, word_id: int) -> list[dict[str, list[str]]]:
    """Return the typical context words ("near") and "lines" of `word_id` in each group."""
    contexts, groups = index.compute_unit_contexts(word_id), range(len(index.grouping.labels))
    return [_find_group_examples(index, word_id, contexts, group) for group in groups]


def _find_group_examples(
    index: ContextIndex, word_id: int, unit_contexts: UnitContexts, group: int
) -> dict[str, list[str]]:
    vectors, weights, groups, _ = unit_contexts
    if group not in groups:
        return {"near": [], "lines": []}
    group_mean, other_mean = (
        l2_normalize((weights * mask) @ vectors) for mask in (groups == group, groups != group)
    )
    direction = group_mean - other_mean / 2  # Contexts that other groups share get less weight.
    positions, documents = index.find_occurrences(word_id)
    sample = np.flatnonzero(index.grouping.groups[documents] == group)
    sample = sample[:: 1 + len(sample) // MAX_OCCURRENCES]
    positions, units = positions[sample], index.grouping.units[documents[sample]]

    contexts = index.sum_contexts(positions, np.arange(len(sample)), np.ones(len(sample)))[:, :-1]
    order = np.argsort(-(contexts @ direction), kind="stable")
    order = order[np.sort(np.unique(units[order], return_index=True)[1])]  # one line per unit
    lines = dict.fromkeys(_format_line(index, i) for i in positions[order[: 10 * LINE_COUNT]])

    # A context word's score is its number of units times its projection onto `direction`.
    windows, word_count = _get_windows(index.ids, positions, WINDOW), len(index.words)
    is_context_word = (windows != LINE_END) & (windows != word_id) & (windows < word_count)
    unit_word_keys = np.unique((units[:, None] * word_count + windows)[is_context_word])
    context_ids, unit_counts = np.unique(unit_word_keys % word_count, return_counts=True)
    scores = unit_counts * (index.table[context_ids, :-1] @ direction)
    top_ids = context_ids[np.argsort(-scores, kind="stable")[:CONTEXT_WORD_COUNT]]
    return {"near": [index.words[i] for i in top_ids], "lines": list(lines)[:LINE_COUNT]}


def _format_line(index: ContextIndex, position: int) -> str:
    [ids] = _get_windows(index.texts.ids, np.array([position]), LINE_RADIUS)
    words = [index.texts.words[i] if i != LINE_END else "" for i in ids]
    words[LINE_RADIUS] = f"[{words[LINE_RADIUS]}]"
    line = " ".join(filter(None, words))
    return line if words[LINE_RADIUS].isascii() else _SPACE_IN_JAPANESE.sub("", line)


def _get_windows(ids: np.ndarray, positions: np.ndarray, radius: int) -> np.ndarray:
    """Return the `ids` within `radius` of each of `positions`, with LINE_END outside its line."""
    windows = ids[(positions[:, None] + np.arange(-radius, radius + 1)).clip(-1, len(ids) - 1)]
    for side in windows[:, radius::-1], windows[:, radius:]:
        side[np.logical_or.accumulate(side == LINE_END, axis=1)] = LINE_END
    return windows
