"""Measures `init_from`, stratified contrasts, trajectories and axes on real text.

python -m benchmarks.pretrained adapt TEXT SIMILARITY_DIRECTORY
python -m benchmarks.pretrained confounded SOTU_CSV MODEL
python -m benchmarks.pretrained coverage SOTU_CSV MODEL
python -m benchmarks.pretrained periods WIKIEXTRACTOR_FILE MODEL
python -m benchmarks.pretrained axes SOTU_CSV MODEL
"""

import lzma
import resource
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import typer

import wordshapes
from benchmarks.contrasts import format_documents, read_articles
from benchmarks.quality import build_saved_model
from benchmarks.timing import print_heading, print_row
from wordshapes.contrasts.contexts import ContextIndex
from wordshapes.contrasts.contrast import compute_contrast
from wordshapes.contrasts.duplicates import find_duplicates
from wordshapes.contrasts.groups import EXCLUDED, group_by_labels
from wordshapes.contrasts.trajectories import estimate_squared_distance, trace_words
from wordshapes.core.errors import log_message
from wordshapes.corpus.texts import Texts
from wordshapes.embeddings.cosines import l2_normalize
from wordshapes.embeddings.loading import restore_model

SIMILARITY_SETS = ["MEN-TR-3k", "MTurk-771", "RW-STANFORD", "SIMLEX-999", "SimVerb-3500"]
SIMILARITY_SETS += ["WS-353-ALL"]
AXES = {
    "war": "peace",
    "war battle enemy": "peace harmony friendship",
    "war army fighting attack": "peace treaty diplomacy cooperation",
    "military combat troops weapons": "peaceful calm trade prosperity",
    "enemy victory soldiers": "friend agreement citizens",
    "war conflict hostilities": "peace tranquillity amity",
    # The lists above were used to choose the threshold, and those below were not.
    "war wars warfare": "peace peaceful",
    "fight bomb invasion kill": "negotiate reconcile cooperate",
    "battle armed forces enemies": "peace friendly commerce",
}

app = typer.Typer(help=__doc__)


def read_speeches(path: Path) -> tuple[pl.DataFrame, Texts]:
    table = pl.read_csv(lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path)
    return table, Texts.from_texts(table["text"], {}, [])


@app.command("adapt")
def measure_adaptation(
    text: Path,
    similarity_directory: Path,
    source: str = "minishlab/potion-base-8M",
    kind: str = "word2vec",
    seed: int = 1,
    epochs: int | None = None,
) -> None:
    """Replace half of the occurrences of 60 words by words that only `source` knows, and train."""
    texts = read_speeches(text)[1] if ".csv" in text.suffixes else read_articles(text, None)
    starts = texts.starts[texts.starts <= 2_050_000]
    ids, rng = texts.ids[: starts[-1]].copy(), np.random.default_rng(seed)
    pretrained, counts = wordshapes.import_vectors(source), np.bincount(ids[ids >= 0])
    old_ids = rng.choice(np.flatnonzero((counts >= 100) & (counts <= 600)), 60, replace=False)
    unseen_words = set(pretrained.words) - {texts.words[i] for i in np.flatnonzero(counts)}
    candidates = sorted(w for w in unseen_words if w.isascii() and w.isalpha() and len(w) > 3)
    new_words = rng.choice(candidates, len(old_ids), replace=False).tolist()
    for new_id, old_id in enumerate(old_ids, len(texts.words)):
        ids[(ids == old_id) & (rng.random(len(ids)) < 0.5)] = new_id
    documents = format_documents(Texts(ids, starts, texts.words + new_words))

    def print_scores(name, words, vectors, seconds=""):
        model = restore_model(build_saved_model(words, vectors.astype(np.float32)))
        paths = (similarity_directory / f"EN-{name}.txt" for name in SIMILARITY_SETS)
        score = np.mean([wordshapes.evaluate(model, path).score for path in paths])
        pairs = zip(new_words, old_ids, strict=True)
        hits = [texts.words[i] in dict(model.most_similar(word)) for word, i in pairs]
        print_row(name, f"{score:.3f}", f"{np.mean(hits):.0%}", seconds)

    wordshapes.train(documents, kind, epochs=1)  # Compiles the kernels for this corpus size.
    print_heading("Planted meanings", "Model", "Six-set mean", "Recovered", "Seconds")
    for name, init_from in ("init_from", pretrained), ("from scratch", None):
        start = time.perf_counter()
        model = wordshapes.train(documents, kind, init_from=init_from, epochs=epochs)
        print_scores(
            name,
            list(model),
            model.compute_directions(model.shapes),
            f"{time.perf_counter() - start:.1f}",
        )
    words = [word for word, known in zip(model, pretrained.knows(model), strict=True) if known]
    tables = [other.compute_directions(other.look_up(words)) for other in (pretrained, model)]
    print_scores("pretrained", words, tables[0])
    general, specific = (l2_normalize(table - table.mean(axis=0)) for table in tables)
    for weight in 0.5, 0.7, 0.85, 1, 1.2, 1.5:
        print_scores(f"concatenated × {weight}", words, np.hstack([general, weight * specific]))
    word_counts = model.counts[model.vocabulary.find_rows(words), None]
    for prior in 10, 50:
        vectors = np.hstack([general, specific * np.sqrt(word_counts / (word_counts + prior))])
        print_scores(f"concatenated × √(n / (n + {prior}))", words, vectors)


@app.command("confounded")
def simulate_confounding(
    speeches: Path, model: Path, splits: int = 200, only: str = "", word_stride: int = 1
) -> None:
    """Count the `splits` with any discovery, for labels that have no effect.

    Each split tests every `word_stride`-th word, from a different offset.
    """
    (table, texts), word_model = read_speeches(speeches), wordshapes.load(model)
    decades, names = (table["year"] // 10).to_numpy(), table["name"].to_numpy()
    is_modern = table["party"].is_in(["Democratic", "Republican"]) & (table["year"] >= 1945)

    def sample_by_era(rng):
        return rng.random(len(table)) < np.interp(decades, decades[[0, -1]], [0.15, 0.85])

    def shuffle_parties(rng, rows):
        parties = dict(rows.select("name", "party").iter_rows())
        parties = dict(zip(parties, rng.permutation(list(parties.values())), strict=True))
        return [parties.get(name) for name in names]

    partisan_rows = table.filter(pl.col("party").is_in(["Democratic", "Republican"]))
    designs = {
        "era, stratified": lambda rng: (sample_by_era(rng), None, decades),
        "era, unstratified": lambda rng: (sample_by_era(rng), None, None),
        "party, all": lambda rng: (shuffle_parties(rng, partisan_rows), names, None),
        "party, since 1945": lambda rng: (
            shuffle_parties(rng, table.filter(is_modern)),
            names,
            None,
        ),
    }
    print_heading("Null splits", "Label", "Splits with a discovery", "Words with p ≤ 0.05")
    for name in (name for name in designs if only in name):
        results, duplicates = [], None
        for split in range(splits):
            labels, together, strata = designs[name](np.random.default_rng(split))
            grouping = group_by_labels(labels, together, len(texts), strata)
            if duplicates is None:  # Every split of a design includes the same documents.
                documents = np.flatnonzero(grouping.groups != EXCLUDED)
                duplicates = find_duplicates(texts, documents, np.random.default_rng(0))
            with patch("wordshapes.contrasts.contexts.find_duplicates", return_value=duplicates):
                index = ContextIndex(word_model, texts, grouping, split)
            index.unique_counts[:, (np.arange(len(index.words)) + split) % word_stride > 0] = 0
            words = compute_contrast(index, 0, split).table
            results.append([(words["q"] <= 0.05).any(), (words["p"] <= 0.05).mean()])
            log_message(f"{name}, split {split}: {len(words)} words, min q {words['q'].min():.3f}")
        alarms, fractions = np.transpose(results)
        print_row(name, f"{alarms.sum():.0f} of {splits}", f"{fractions.mean():.1%}")


@app.command("coverage")
def simulate_trajectories(speeches: Path, model: Path, seed: int = 0) -> None:
    """Plant a gradual change, and test intervals on samples from two eras' real contexts."""
    (table, texts), word_model = read_speeches(speeches), wordshapes.load(model)
    rng = np.random.default_rng(seed)
    counts = np.bincount(texts.ids[texts.ids >= 0])
    new_ids, old_ids = rng.choice(
        np.flatnonzero((counts >= 500) & (counts <= 1500)), (2, 30), False
    )
    groups, ids = rng.permutation(len(texts)) % 5, texts.ids.copy()
    fractions = np.repeat(groups, np.diff(texts.starts)) / 4
    for new_id, old_id in zip(new_ids, old_ids, strict=True):
        ids[(ids == old_id) & (rng.random(len(ids)) < fractions)] = new_id
    grouping = group_by_labels(groups, None, len(texts), sort_numbers=True)
    index = ContextIndex(word_model, replace(texts, ids=ids), grouping, seed)
    print_heading("Mean distance", "Words", *"12345", "Rising")
    unchanged_ids = np.setdiff1d(
        np.flatnonzero((counts >= 500) & (counts <= 1500)), [new_ids, old_ids]
    )
    for name, word_ids in ("planted", new_ids), ("unchanged", unchanged_ids[:30]):
        points = trace_words(index, [texts.words[i] for i in word_ids])
        distances = points["distance"].to_numpy().reshape(-1, 5)
        rising_count = sum(np.polyfit(range(4), distances[:, 1:].T, 1)[0] > 0)
        print_row(name, *np.nanmean(distances, axis=0).round(2), f"{rising_count} of 30")

    grouping = group_by_labels(table["year"] >= 1913, None, len(texts))
    index = ContextIndex(word_model, texts, grouping, seed)
    word_ids = rng.choice(np.flatnonzero(index.unique_counts.min(axis=0) >= 150), 300, False)
    print_heading("Coverage", "Documents per group", "No change", "Real change")
    for size in 5, 10, 30, 100:
        hits = []
        for contexts in map(index.compute_unit_contexts, word_ids):
            eras = [np.flatnonzero(contexts.groups == group) for group in (0, 1)]
            a, b = (np.average(contexts.vectors[r], 0, contexts.weights[r]) for r in eras)
            for second_era, expected in (eras[0], 0), (eras[1], (a - b) @ (a - b)):
                rows = np.append(rng.choice(eras[0], size), rng.choice(second_era, size))
                sample = contexts.select(rows)._replace(groups=np.repeat([0, 1], size))
                _, low, high = estimate_squared_distance(sample, 1)
                hits.append(low <= expected <= high)
        print_row(size, *(f"{rate:.1%}" for rate in np.reshape(hits, (-1, 2)).mean(axis=0)))


@app.command("periods")
def time_periods(corpus: Path, model: Path) -> None:
    """Time `compute_trajectories` and `contrast` on five consecutive parts of `corpus`."""
    documents, word_model = format_documents(read_articles(corpus, None)), wordshapes.load(model)
    groups = np.arange(len(documents)) * 5 // len(documents)
    wordshapes.contrast(word_model, documents[:40], np.arange(40) % 2)  # Compiles the kernels.
    print_heading("Five periods", "Function", "Seconds", "CPU seconds", "Peak GB so far")
    for function, *arguments in (
        (wordshapes.compute_trajectories, ["war", "energy", "liberty", "state", "the"]),
        (wordshapes.contrast,),
    ):
        start = np.array([time.perf_counter(), time.process_time()])
        function(word_model, documents, groups, *arguments)
        seconds = [time.perf_counter(), time.process_time()] - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print_row(function.__name__, *seconds.round(1), f"{peak:.2f}")


@app.command("axes")
def measure_axes(speeches: Path, model: Path) -> None:
    """Count the years 1942 to 1945 among the ten highest, beside two simpler scores."""
    (table, texts), word_model = read_speeches(speeches), wordshapes.load(model)
    embeddings, documents = word_model.embed(table["text"]), np.split(texts.ids, texts.starts[1:-1])
    print_heading("War years in the top ten", "Axis", "project_texts", "embed", "Word counts")
    for war, peace in AXES.items():
        poles = war.split(), peace.split()
        a, b = (l2_normalize(word_model.look_up(pole)).mean(axis=0) for pole in poles)
        signs = np.subtract(*(np.isin([*texts.words, ""], pole) * 1.0 for pole in poles))
        cells = []
        for scores in (
            word_model.project_texts(table["text"], *poles),
            embeddings @ (a - b),
            [signs[ids].mean() for ids in documents],
        ):
            years = (
                table.with_columns(score=pl.Series(scores)).group_by("year").agg(pl.mean("score"))
            )
            cells.append(years.top_k(10, by="score")["year"].is_between(1942, 1945).sum())
        print_row(f"{war} – {peace}", *cells)


if __name__ == "__main__":
    app()
