"""Ranks words by how differently groups of documents use them.

As in conText (Rodriguez, Spirling and Stewart), all groups share one model, and a word is
represented in each group by the mean vector of its context words.
"""

from itertools import batched
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from wordshapes.compute.parallel import map_threads
from wordshapes.contrasts.contexts import ContextIndex, compute_baseline
from wordshapes.contrasts.examples import find_examples
from wordshapes.contrasts.groups import EXCLUDED, count_units
from wordshapes.contrasts.permutations import (
    compute_significance,
    estimate_group_distance,
    is_enumerable,
    permute_groups,
)
from wordshapes.contrasts.score_files import GroupSummary, describe_exact_test
from wordshapes.core.errors import UserError, log_message
from wordshapes.core.progress import show_progress

WORDS_PER_TASK = 32
MIN_DOCUMENT_COUNT = 10  # per group. A tested word is in as many units, or in all if it has fewer.
MIN_UNIT_COUNT = 2  # per group


class WordTest(NamedTuple):
    statistics: np.ndarray  # (1 + permutations,) with the observed statistic first
    squared_distance: float  # between two groups' means on average, minus its sampling variance
    squared_norm: float  # of the word's mean context, minus its sampling variance


class Contrast(NamedTuple):
    # word, z, q, effect, p, and then count_LABEL, near_LABEL and lines_LABEL for each group
    table: pl.DataFrame
    groups: list[GroupSummary]
    min_q: float | None  # For an exact test, the lower bound of `q`.


@threadpool_limits.wrap(1)  # BLAS rounding depends on the thread count.
def compute_contrast(index: ContextIndex, top: int, seed: int) -> Contrast:
    """Test each word of `index` between its groups, with `seed`. The first `top` get examples."""
    grouping = index.grouping
    groups, sizes = _summarize_groups(index)
    is_exact = is_enumerable(sizes)
    tests = _test_words(index, sizes.sum(axis=0), None if is_exact else seed)
    z, p, q, min_q = compute_significance([test.statistics for test in tests.values()], is_exact)
    if min_q:
        log_message(describe_exact_test(min_q))
    order = np.lexsort([-z, p]) if is_exact else np.argsort(-z, kind="stable")
    word_ids = np.array(list(tests))[order]
    examples = [find_examples(index, word_id) for word_id in word_ids[:top]]

    baseline = compute_baseline([test.squared_norm for test in tests.values()])
    distances = np.clip([test.squared_distance for test in tests.values()], 0, None)
    statistics = {"z": z, "q": q, "effect": np.sqrt(distances / baseline), "p": p}
    columns = [pl.Series("word", [index.words[i] for i in word_ids])]
    columns += (pl.Series(name, values[order].astype(float)) for name, values in statistics.items())
    for label, counts in zip(grouping.labels, index.word_counts, strict=True):
        columns.append(pl.Series(f"count_{label}", counts[word_ids]))
    for field in "near", "lines":
        for group, label in enumerate(grouping.labels):
            cells = [example[group][field] for example in examples] + [None] * (len(tests) - top)
            columns.append(pl.Series(f"{field}_{label}", cells, pl.List(pl.String)))
    return Contrast(pl.DataFrame(columns), groups, min_q)


def _summarize_groups(index: ContextIndex) -> tuple[list[GroupSummary], np.ndarray]:
    """Return the groups' sizes, and the (strata, groups) unit counts that the test can permute."""
    labels, groups, units, strata = index.grouping
    documents = np.flatnonzero((groups != EXCLUDED) & (np.diff(index.texts.starts) > 0))
    first_documents = documents[np.unique(units[documents], return_index=True)[1]]
    sizes = count_units(groups[first_documents], strata[first_documents])
    is_mixed = np.count_nonzero(sizes, axis=1) > 1
    documents, sizes = documents[is_mixed[strata[documents]]], sizes[is_mixed]
    summaries = []
    for group, label in enumerate(labels):
        count, unit_count = int(np.sum(groups[documents] == group)), int(sizes[:, group].sum())
        if count < MIN_DOCUMENT_COUNT or unit_count < MIN_UNIT_COUNT:
            hint = f"{count:,} with text" + " in a stratum with another group" * (
                not is_mixed.all()
            )
            hint += f", which `together` merges into {unit_count}" * (unit_count < count)
            raise UserError(
                f"a contrast needs at least {MIN_DOCUMENT_COUNT} documents in each group, from "
                f"{MIN_UNIT_COUNT} independent sources, and the group {label!r} has {hint}."
            )
        tokens = int(index.token_counts[group])
        summaries.append(
            GroupSummary(label=label, documents=count, units=unit_count, tokens=tokens)
        )
    return summaries, sizes


def _test_words(index: ContextIndex, sizes: np.ndarray, seed: int | None) -> dict[int, WordTest]:
    """Return the test of each word id that is in enough of the groups' `sizes` units.

    If `seed` is None, the permutations are enumerated.
    """
    min_sizes = np.minimum(sizes, MIN_DOCUMENT_COUNT)

    def test_batch(word_ids: tuple[int, ...]) -> dict[int, WordTest]:
        rng = None if seed is None else np.random.default_rng([seed, word_ids[0]])
        word_contexts = (index.compute_unit_contexts(i).select_mixed_strata() for i in word_ids)
        return {
            word_id: WordTest(
                permute_groups(contexts, rng),
                estimate_group_distance(contexts),
                contexts.estimate_squared_norm(),
            )
            for word_id, contexts in zip(word_ids, word_contexts, strict=True)
            if (np.bincount(contexts.groups, minlength=len(sizes)) >= min_sizes).all()
        }

    candidates = np.flatnonzero(index.unique_counts.min(axis=0) >= MIN_DOCUMENT_COUNT).tolist()
    batches = list(batched(candidates, WORDS_PER_TASK, strict=False))
    tests: dict[int, WordTest] = {}
    with show_progress("contrast", len(batches)) as advance:
        for batch_tests in map_threads(test_batch, batches):
            tests |= batch_tests
            advance(1)
    if not tests:
        raise UserError(
            f"no word of the model is used in {MIN_DOCUMENT_COUNT} documents of each group, with "
            "known words in its context. Duplicate texts count once. Use more text, or a model "
            "that has these words."
        )
    return tests
