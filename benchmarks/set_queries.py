"""Measures `&` queries: their answers, their most repeated word, and their time.

python -m benchmarks.set_queries data/models/word2box data/models/cbow

The rules beside `&` take the minimum or the sum of the similarities to the query's words, or the
correlation with their intersection alone. All have the frequency weight.
`&` was chosen on tuning-queries.tsv, whose model-labelled queries share at most one word with any
query of data/samples.
"""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import typer

from wordshapes.embeddings.boxes.model import Boxes
from wordshapes.embeddings.boxes.regions import intersect_shapes
from wordshapes.embeddings.loading import load_model
from wordshapes.embeddings.model import Model
from wordshapes.embeddings.query import Query
from wordshapes.embeddings.vocabulary import MISSING

QUERY_PATHS = [
    Path(__file__).parents[1] / "data/samples/set-queries.tsv",
    Path(__file__).parents[1] / "data/samples/three-word-queries.tsv",
    Path(__file__).with_name("tuning-queries.tsv"),
]
REDUCTIONS: dict[str, Callable[..., np.ndarray]] = {"minimum": np.min, "sum": np.sum}


def score_baseline(model: Model, rule: str, query: Query) -> np.ndarray:
    """Return the (V,) scores for `query` under `rule`: a key of REDUCTIONS, or "intersection"."""
    shapes = model.look_up(query.words)
    if rule == "intersection":
        scores = model.score_vocabulary(intersect_shapes(shapes))
    else:
        scores = REDUCTIONS[rule](model.score_vocabulary(shapes), axis=0)
    scores *= model.set_query_weights
    scores[model.vocabulary.find_rows(query.words)] = -np.inf
    return scores


def format_ranks(model: Model, score_query: Callable[[Query], np.ndarray], path: Path) -> str:
    """Return the MRR and the recall at 50 of `score_query`, on the `&` queries in `path`."""
    ranks = []
    for line in path.read_text("utf-8").splitlines()[1:]:
        text, answers = line.split("\t")
        query, rows = Query.parse(text), model.vocabulary.find_rows(answers.split())
        rows = rows[rows != MISSING]
        if set(query.operators) == {"&"} and len(rows) and model.knows(query.words).all():
            scores = score_query(query)
            ranks.append(np.count_nonzero(scores >= scores[rows].max()))
    if not ranks:
        return "not covered"
    reciprocal_rank, recall = np.mean(1 / np.array(ranks)), np.mean(np.array(ranks) <= 50)
    return f"MRR {reciprocal_rank:.3f}, in top 50 {recall:.0%}, of {len(ranks)}"


def print_random_queries(model: Model, word_count: int, query_count: int) -> None:
    """Print the most repeated answer to random queries on the first `word_count` words."""
    rows = np.random.default_rng(0).integers(word_count, size=(query_count, 3))
    queries = [Query([model.words[row] for row in triple], ["&", "&"]) for triple in rows]
    start_time = time.perf_counter()
    rankings = [model.most_similar(query) for query in queries]
    answered_count = sum(map(bool, rankings))
    milliseconds = 1000 * (time.perf_counter() - start_time) / answered_count
    [(word, count)] = Counter(word for ranking in rankings for word, _ in ranking).most_common(1)
    print(
        f"  random triples of {word_count:,} words: {answered_count} not empty, "
        f"{word} in {count} top tens, {milliseconds:.1f} ms each"
    )


def main(model_directories: list[Path], random_queries: int = 200) -> None:
    for directory in model_directories:
        print(directory, model := load_model(directory))
        start_time = time.perf_counter()
        model.most_similar(model.words[0])
        print(f"  first query: {1000 * (time.perf_counter() - start_time):.0f} ms")
        baselines = [*REDUCTIONS, *["intersection"] * isinstance(model, Boxes)]
        rules = {name: partial(score_baseline, model, name) for name in baselines}
        for path in QUERY_PATHS:
            for name, rule in {"&": model.score_query, **rules}.items():
                print(f"  {path.name}, {name}: {format_ranks(model, rule, path)}")
        for word_count in min(5000, len(model)), len(model):
            print_random_queries(model, word_count, random_queries)
        if isinstance(model, Boxes):
            for word in filter(model.__contains__, ["animal", "city", "dog", "寺", "の"]):
                for find_words in model.most_similar, model.find_contained, model.find_containing:
                    start_time = time.perf_counter()
                    answers = " ".join(dict(find_words(word, 20)))
                    milliseconds = 1000 * (time.perf_counter() - start_time)
                    print(f"  {find_words.__name__}({word}), {milliseconds:.0f} ms: {answers}")


if __name__ == "__main__":
    typer.run(main)
