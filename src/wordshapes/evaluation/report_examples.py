"""The example queries and the 2D word map that the report shows for a model."""

from collections.abc import Sequence
from itertools import compress, cycle

import numpy as np

from wordshapes.embeddings.model import Model, WordGroups
from wordshapes.embeddings.query import Query
from wordshapes.evaluation.score_files import MapPoint, QueryResult

SEED_WORD_COUNT, NEIGHBOR_COUNT, ANSWER_COUNT = 6, 5, 8

# Preferred if they are in the vocabulary, so that models of one language show the same examples.
DEFAULT_WORDS = ["music", "river", "king", "church", "france", "three"]
DEFAULT_WORDS += ["京都", "寺", "天皇", "川", "料理", "鉄道"]
DEFAULT_QUERIES = ["bank & river", "bank & finance", "rock - music", "cat | dog"]
DEFAULT_QUERIES += ["king - man + woman", "京都 & 寺"]


def select_seed_words(model: Model, words: Sequence[str]) -> list[str]:
    """Return the `words` that `model` knows, normalized, or else default and frequent words."""
    if known_words := list(compress(words, model.knows(words))):
        rows = zip(known_words, model.vocabulary.find_rows(known_words), strict=True)
        return list(dict.fromkeys(model.words[row] if w in model else w for w, row in rows))
    frequent_words = model.words[min(len(model.words) // 20, 200) : 2000]  # without function words
    candidates = [
        w for w in frequent_words if w.isalpha() and len(w.encode()) > 3
    ] or frequent_words
    sample = candidates[:: max(1, len(candidates) // (3 * SEED_WORD_COUNT))]
    defaults = [word for word in DEFAULT_WORDS if word in model.words[:20_000]]
    return list(dict.fromkeys(defaults + sample))[:SEED_WORD_COUNT]


def run_example_queries(
    model: Model, seed_words: list[str], words: Sequence[str], query_texts: Sequence[str]
) -> list[QueryResult]:
    """Query `model` for `words` and `query_texts`. If either is empty, `seed_words` replace it."""
    queries = [Query([word], []) for word in words or seed_words[:2]]
    queries += map(Query.parse, query_texts) if query_texts else _build_queries(model, seed_words)
    return [_run_query(model, query) for query in {str(query): query for query in queries}.values()]


def _run_query(model: Model, query: Query) -> QueryResult:
    missing_words = list(compress(query.words, ~model.knows(query.words)))
    answers = [] if missing_words else model.most_similar(query, ANSWER_COUNT)
    return QueryResult(
        query=str(query),
        words=[word for word, _ in answers],
        scores=[round(score, 4) for _, score in answers],
        missing=missing_words,
        composed=[] if missing_words else [word for word in query.words if word not in model],
    )


def _build_queries(model: Model, seed_words: list[str]) -> list[Query]:
    """Return the default queries that `model` covers, and `seed_words` for unused operators."""
    defaults = map(Query.parse, DEFAULT_QUERIES)
    queries = [query for query in defaults if all(word in model for word in query.words)]
    for operator, a, b in zip("&-|", cycle(seed_words), cycle(seed_words[1:])):
        if not any(query.operators == [operator] for query in queries):
            queries.append(Query([a, b], [operator]))
    return queries


def compute_word_map(model: Model, groups: WordGroups) -> list[MapPoint]:
    """Return 2D points for the words of `groups`, by classical MDS of `model`'s similarities."""
    shapes = model.look_up(list(groups))
    if (size := len(shapes)) < 3:
        return []
    similarities = model.similarities(shapes.repeat(size, axis=0), np.tile(shapes, (size, 1)))
    centering = np.eye(size) - 1 / size
    variances, axes = np.linalg.eigh(centering @ similarities.reshape(size, size) @ centering)
    points = (axes * np.sqrt(variances.clip(min=0)))[:, [-1, -2]]  # (size, 2)
    points *= np.where(points[0] < 0, -1, 1)  # An eigenvector's sign is arbitrary.
    return [
        MapPoint(word=word, group=group, x=x, y=y)
        for (word, group), (x, y) in zip(groups.items(), points.round(4).tolist(), strict=True)
    ]
