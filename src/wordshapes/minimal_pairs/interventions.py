"""Edits a language model's states in a subspace, and measures the effect on minimal pairs.

Each batch of pairs has one intact forward pass. An edited pass starts from its states at the edited
layer. In an interchange, a causal model also reuses its keys and values before the edited word.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from transformers import DynamicCache

from wordshapes.compute.torch_runtime import map_parallel
from wordshapes.core.progress import show_progress
from wordshapes.encoders.language_model import ForwardPass, LanguageModel, Tokens
from wordshapes.encoders.query_batches import build_padded_batch, build_tree_batch, split_by_tokens

TokenPair = tuple[Tokens, Tokens]  # the good sentence, and the bad one


class Subspace(NamedTuple):
    layer: int
    basis: torch.Tensor | None  # orthonormal (width, rank), or None for the whole space

    def project_vectors(self, vectors: torch.Tensor) -> torch.Tensor:
        """Return the component of `vectors` (n, width) that is in this subspace."""
        return vectors if self.basis is None else vectors @ self.basis @ self.basis.T


def find_changed_word(model: LanguageModel, pair: TokenPair) -> range | None:
    """Return the token positions of the one word in which `pair` differs.

    Return None unless it has equally many tokens in both sentences, and another word follows it.
    """
    good, bad = pair
    if good.word_indices != bad.word_indices:
        return None
    columns = zip(good.word_indices, good.ids, bad.ids, strict=True)
    if len(words := {word for word, good_id, bad_id in columns if good_id != bad_id}) != 1:
        return None
    positions = [position for position, word in enumerate(good.word_indices) if word in words]
    following_text = model.tokenizer.decode(good.ids[positions[-1] + 1 :], skip_special_tokens=True)
    return range(positions[0], positions[-1] + 1) if any(map(str.isalnum, following_text)) else None


def run_interchange(
    model: LanguageModel, pairs: Sequence[TokenPair], subspaces: Sequence[Subspace]
) -> tuple[np.ndarray, np.ndarray]:
    """Give the changed word of each bad sentence the good one's component in each of `subspaces`.

    Return the gaps (pairs,) between the two sentences, and the gains (subspaces, pairs), in the
    log probability of the tokens after that word. `find_changed_word` must accept all `pairs`.
    """
    results = _map_batches(partial(_interchange_batch, model, subspaces), model, pairs)
    return results[0], results[1:]


def run_ablation(
    model: LanguageModel,
    pairs: Sequence[TokenPair],
    subspaces: Sequence[Subspace],
    means: Mapping[int, torch.Tensor],
) -> tuple[np.ndarray, np.ndarray]:
    """Give every word the component of its layer's `means` in each of `subspaces`.

    Return the good sentence's score minus the bad one's: intact (pairs,), and (subspaces, pairs).
    """
    results = _map_batches(partial(_ablate_batch, model, subspaces, means), model, pairs)
    return results[0], results[1:]


@threadpool_limits.wrap(1)  # BLAS rounding depends on the thread count.
def _map_batches(
    function: Callable[[list[TokenPair]], np.ndarray],
    model: LanguageModel,
    pairs: Sequence[TokenPair],
) -> np.ndarray:
    """Apply `function` to batches of `pairs`, and return its columns in the order of `pairs`."""

    def count_tokens(index: int) -> int:
        return sum(len(q.ids) for tokens in pairs[index] for q in model.build_queries(tokens))

    def get_sort_key(index: int) -> tuple[int, tuple[int, ...]]:
        return 0 if model.shares_prefixes else len(pairs[index][1].ids), pairs[index][1].ids

    order, results = sorted(range(len(pairs)), key=get_sort_key), []
    groups = split_by_tokens(order, count_tokens, model.batch_tokens)
    with show_progress("Intervening", len(pairs)) as advance:
        for result in map_parallel(function, ([pairs[i] for i in group] for group in groups)):
            results.append(result)
            advance(result.shape[1])
    return np.concatenate(results, 1)[:, np.argsort(order)]


def _interchange_batch(
    model: LanguageModel, subspaces: Sequence[Subspace], pairs: list[TokenPair]
) -> np.ndarray:
    good_queries, bad_queries, spans, pair_indices = [], [], [], []
    for index, (good, bad) in enumerate(pairs):
        span = find_changed_word(model, (good, bad))
        assert span
        good_queries += model.build_queries(good, span.stop)
        bad_queries += (queries := model.build_queries(bad, span.stop))
        spans += [span] * len(queries)
        pair_indices += [index] * len(queries)

    intact_batch = model.build_batch(good_queries + bad_queries)
    intact = ForwardPass({subspace.layer for subspace in subspaces})
    intact.cache = DynamicCache() if model.shares_prefixes else None
    good_scores, bad_scores = np.split(model.run_batch(intact_batch, intact), 2)
    good_indices = intact_batch.token_indices[: len(spans)]
    bad_indices = intact_batch.token_indices[len(spans) :]

    if model.shares_prefixes:
        prefixes = [indices[: s.start] for indices, s in zip(bad_indices, spans, strict=True)]
        batch = build_tree_batch(bad_queries, prefixes, intact.cache.get_seq_length())
    else:
        batch = build_padded_batch(bad_queries)
    sources = np.zeros(batch.inputs["input_ids"].numel(), int)  # each token's index when intact
    for indices, intact_indices in zip(batch.token_indices, bad_indices, strict=True):
        sources[indices[indices >= 0]] = intact_indices[indices >= 0]
    edited_rows, good_rows = (
        np.concatenate([indices[span] for indices, span in zip(group, spans, strict=True)])
        for group in (batch.token_indices, good_indices)
    )

    results = [good_scores]
    for subspace in subspaces:
        intact_states = intact.states[subspace.layer]
        states = intact_states[sources]
        states[edited_rows] += subspace.project_vectors(
            intact_states[good_rows] - states[edited_rows]
        )
        options = ForwardPass(start_layer=subspace.layer, start_states=states)
        if model.shares_prefixes:  # A pass extends its cache, so each needs a copy.
            options.cache = DynamicCache([(c.keys, c.values) for c in intact.cache.layers])
        results.append(model.run_batch(batch, options))
    return np.array([np.bincount(pair_indices, scores - bad_scores) for scores in results])


def _ablate_batch(
    model: LanguageModel,
    subspaces: Sequence[Subspace],
    means: Mapping[int, torch.Tensor],
    pairs: list[TokenPair],
) -> np.ndarray:
    sentences = [tokens for pair in pairs for tokens in pair]
    sentence_queries = [model.build_queries(tokens) for tokens in sentences]
    sentence_indices = [i for i, queries in enumerate(sentence_queries) for _ in queries]
    batch = model.build_batch([query for queries in sentence_queries for query in queries])
    # The probe never saw the states of start and end tokens, so they stay intact.
    word_rows = sorted(
        {
            row
            for index, rows in zip(sentence_indices, batch.token_indices, strict=True)
            for row, word in zip(rows.tolist(), sentences[index].word_indices, strict=False)
            if word is not None
        }
    )
    intact = ForwardPass({subspace.layer for subspace in subspaces})
    results = [model.run_batch(batch, intact)]
    for subspace in subspaces:
        states = intact.states[subspace.layer].clone()
        states[word_rows] -= subspace.project_vectors(states[word_rows] - means[subspace.layer])
        options = ForwardPass(start_layer=subspace.layer, start_states=states)
        results.append(model.run_batch(batch, options))
    scores = np.array([np.bincount(sentence_indices, query_scores) for query_scores in results])
    return scores[:, 0::2] - scores[:, 1::2]
