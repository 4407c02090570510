"""Arranges token sequences as a language model's inputs: in padded rows, or as a prefix tree."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch


class Query(NamedTuple):
    """One input sequence. Its score is the sum of the log probabilities of `targets`."""

    ids: tuple[int, ...]
    targets: tuple[tuple[int, int], ...]  # an input position, and the token id to predict there


class QueryBatch(NamedTuple):
    queries: Sequence[Query]
    inputs: dict[str, torch.Tensor]  # the model's keyword arguments
    # For each query and position, the index in the flattened input. A cached token's is negative.
    token_indices: list[np.ndarray]


def build_padded_batch(queries: Sequence[Query]) -> QueryBatch:
    """Return `queries` with one row each."""
    lengths = [len(query.ids) for query in queries]
    column_count = max(lengths)
    ids = torch.tensor([query.ids + (0,) * (column_count - len(query.ids)) for query in queries])
    mask = torch.arange(column_count) < torch.tensor(lengths)[:, None]
    indices = [row * column_count + np.arange(length) for row, length in enumerate(lengths)]
    return QueryBatch(queries, {"input_ids": ids, "attention_mask": mask.long()}, indices)


def build_tree_batch(
    queries: Sequence[Query], cached_prefixes: Sequence[np.ndarray] = (), cache_length: int = 0
) -> QueryBatch:
    """Return `queries` as one row for a causal model, in which a token attends to its ancestors.

    A common prefix appears once. With `cached_prefixes`, each query instead continues from those
    indices of a key-value cache of `cache_length` tokens, and shares no other token.
    """
    nodes: dict[tuple[int, int], int] = {}  # by parent and token id
    ids: list[int] = []
    positions, paths = [], []
    for number, query in enumerate(queries):
        path = (cached_prefixes[number] - cache_length).tolist() if cached_prefixes else []
        parent = -1 - number if cached_prefixes else -1
        for token_id in query.ids[len(path) :]:
            if (parent, token_id) not in nodes:
                nodes[parent, token_id] = len(ids)
                ids.append(token_id)
                positions.append(len(path))
            path.append(parent := nodes[parent, token_id])
        paths.append(np.array(path))

    mask = np.full((len(ids), cache_length + len(ids)), np.finfo(np.float32).min, np.float32)
    for indices in paths:
        for position in np.flatnonzero(indices >= 0):
            mask[indices[position], cache_length + indices[: position + 1]] = 0
    inputs = {
        "input_ids": torch.tensor([ids]),
        "position_ids": torch.tensor([positions]),
        "attention_mask": torch.from_numpy(mask)[None, None],
    }
    return QueryBatch(queries, inputs, paths)


def split_by_tokens[Item](
    items: Iterable[Item], count_tokens: Callable[[Item], int], max_tokens: int
) -> Iterator[list[Item]]:
    """Yield consecutive `items` in lists of at most `max_tokens` tokens, or of one item."""
    batch: list[Item] = []
    token_count = 0
    for item in items:
        if batch and token_count + count_tokens(item) > max_tokens:
            yield batch
            batch, token_count = [], 0
        batch.append(item)
        token_count += count_tokens(item)
    if batch:
        yield batch
