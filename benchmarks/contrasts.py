"""Seeded simulations, on real text, of the error rates and intervals that the manual states.

python -m benchmarks.contrasts null WIKIEXTRACTOR_FILE MODEL
python -m benchmarks.contrasts planted WIKIEXTRACTOR_FILE MODEL
python -m benchmarks.contrasts intervals WIKIEXTRACTOR_FILE
python -m benchmarks.contrasts weat MODEL
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

import wordshapes
from benchmarks.timing import print_heading, print_row
from wordshapes.corpus.settings import TokenizeSettings
from wordshapes.corpus.texts import Texts
from wordshapes.corpus.tokenize import write_tokens
from wordshapes.embeddings.model import Model
from wordshapes.evaluation.metrics.weat import compute_effect_interval, compute_permutation_p

PLANTED_FRACTIONS = np.repeat([0.25, 0.5, 1], 10)
ALPHA = 0.05
PASSAGE_SENTENCES = 30

type Passages = list[list[str]]
type Sample = tuple[list[str], list[int], list[int] | None]  # texts, groups and `together`

app = typer.Typer(help=__doc__)


@app.command("null")
def simulate_null(
    corpus: Path, model: Path, splits: int = 200, seed: int = 0, only: str = ""
) -> None:
    """Count the `splits` with any discovery, when both groups are samples of `corpus`."""
    word_model, passages = wordshapes.load(model), read_passages(corpus)
    print_heading("Null splits", "Groups", "Splits with a discovery", "Words with p ≤ 0.05")
    for index, (name, sample_design) in enumerate(NULL_DESIGNS.items()):
        if only not in name:
            continue
        false_positive_count, fractions = 0, []
        for split in range(splits):
            rng = np.random.default_rng([seed, index, split])
            texts, groups, together = sample_design(passages, rng)
            table = wordshapes.contrast(
                word_model, texts, groups, together=together, top=0, seed=split
            )
            false_positive_count += bool((table["q"] <= ALPHA).any())
            fractions.append((table["p"] <= ALPHA).mean())
        print_row(name, f"{false_positive_count} of {splits}", f"{np.mean(fractions):.1%}")


def sample_sentences(passages: Passages, rng: np.random.Generator, count: int) -> list[str]:
    indices = rng.choice(len(passages) * PASSAGE_SENTENCES, count, replace=False)
    return [passages[index // PASSAGE_SENTENCES][index % PASSAGE_SENTENCES] for index in indices]


def sample_passages(passages: Passages, rng: np.random.Generator, count: int) -> Passages:
    return [passages[index] for index in rng.choice(len(passages), count, replace=False)]


def sample_equal_groups(passages: Passages, rng: np.random.Generator) -> Sample:
    return sample_sentences(passages, rng, 4000), [0, 1] * 2000, None


def sample_copies(passages: Passages, rng: np.random.Generator) -> Sample:
    """Sentence k has 200 / k copies in its group. Half have a prefix, and a third lack one word."""
    texts, groups, _ = sample_equal_groups(passages, rng)
    for index in range(200):
        for _ in range(200 // (index + 1)):
            words = texts[index].split()
            if rng.random() < 1 / 3:
                del words[rng.integers(len(words))]
            prefix = f"RT @user{rng.integers(50)}: " if rng.random() < 0.5 else ""
            texts.append(prefix + " ".join(words))
            groups.append(groups[index])
    return texts, groups, None


def sample_unequal_lengths(
    passages: Passages, rng: np.random.Generator, long_first: bool, is_consecutive: bool
) -> Sample:
    """A long document is one line, of consecutive or of unrelated sentences."""
    sentences = sample_sentences(passages, rng, 6000)
    parts = [sentences[3000 + index :: 100] for index in range(100)]
    long_texts = [
        " ".join(part)
        for part in (sample_passages(passages, rng, 100) if is_consecutive else parts)
    ]
    first, second = (long_texts, sentences[:3000]) if long_first else (sentences[:3000], long_texts)
    return first + second, [0] * len(first) + [1] * len(second), None


def sample_authors(passages: Passages, rng: np.random.Generator) -> Sample:
    """Each of 120 authors has 5 to 30 sentences of one passage."""
    author_texts = [
        passage[: rng.integers(5, 31)] for passage in sample_passages(passages, rng, 120)
    ]
    authors = np.repeat(range(120), list(map(len, author_texts)))
    return list(chain(*author_texts)), (authors % 2).tolist(), authors.tolist()


NULL_DESIGNS: dict[str, Callable[[Passages, np.random.Generator], Sample]] = {
    "equal groups": sample_equal_groups,
    "copies": sample_copies,
    "long, short": partial(sample_unequal_lengths, long_first=True, is_consecutive=True),
    "short, long": partial(sample_unequal_lengths, long_first=False, is_consecutive=True),
    "unrelated sentences": partial(sample_unequal_lengths, long_first=True, is_consecutive=False),
    "authors": sample_authors,
}


@app.command("planted")
def simulate_planted(
    corpus: Path, model: Path, articles: int = 1600, plantings: int = 10, seed: int = 1
) -> None:
    """Count discoveries when 30 words replace 25% to 100% of 30 others in half of `articles`."""
    rng, word_model = np.random.default_rng(seed), wordshapes.load(model)
    texts = read_articles(corpus, articles)
    print_heading("Planted words", "Tested", "In the top 30", "Discovered", "Other discoveries")
    for _ in range(plantings):
        groups = rng.permutation(len(texts)) % 2
        modified_texts, planted_words = plant_words(texts, groups, rng)
        table = wordshapes.contrast(
            word_model, format_documents(modified_texts), groups, top=0, seed=seed
        )
        discoveries, top = set(table.filter(table["q"] <= ALPHA)["word"]), set(table["word"][:30])
        false_discoveries = ", ".join(sorted(discoveries - planted_words))
        print_row(
            f"{len(table):,}",
            len(top & planted_words),
            len(discoveries & planted_words),
            false_discoveries,
        )


def plant_words(
    texts: Texts, groups: np.ndarray, rng: np.random.Generator
) -> tuple[Texts, set[str]]:
    counts = np.bincount(texts.ids[texts.ids >= 0])
    candidates = np.flatnonzero((counts >= 300) & (counts <= 1500))
    planted_words, replaced_words = rng.choice(
        candidates, (2, len(PLANTED_FRACTIONS)), replace=False
    )
    ids, is_second_group = texts.ids.copy(), np.repeat(groups, np.diff(texts.starts)) == 1
    for new_id, old_id, fraction in zip(
        planted_words, replaced_words, PLANTED_FRACTIONS, strict=True
    ):
        indices = np.flatnonzero((ids == old_id) & is_second_group)
        ids[indices[rng.random(len(indices)) < fraction]] = new_id
    return replace(texts, ids=ids), {texts.words[id] for id in planted_words}


@app.command("intervals")
def simulate_intervals(corpus: Path, seed: int = 0) -> None:
    """Compare `interval` with the mean similarity in 19 other corpora of 320 truncated articles."""
    documents = format_documents(read_articles(corpus, None))
    order = np.random.default_rng(seed).permutation(len(documents))[: 20 * 320]
    corpora = [
        [" ".join(documents[i].split(" ")[:1200]) for i in ids] for ids in np.split(order, 20)
    ]
    print_heading("Coverage of `interval`", "Model", "Nearest word", "50th nearest", "Random word")
    for kind, settings in ("svd", {}), ("word2vec", {"epochs": 5}):
        models = [
            wordshapes.train(texts, kind, dim=32, resamples=8 * (index < 3), **settings)
            for index, texts in enumerate(corpora)
        ]
        print_row(kind, *(f"{coverage:.1%}" for coverage in measure_coverage(models, seed)))


def measure_coverage(models: list[Model], seed: int) -> np.ndarray:
    """Return the coverage for the nearest, 50th and a random neighbor, on words of all `models`."""
    rng, is_covered = np.random.default_rng(seed), []
    words = sorted(set.intersection(*(set(model.words) for model in models)))
    shapes = [model.look_up(words) for model in models]
    for index, model in enumerate(models):
        for query in rng.choice(len(words), 300, replace=False) if model.resamples else ():
            scores = model.similarities(shapes[index], shapes[index][[query] * len(words)])
            ranking = np.argsort(-scores)[1:]
            targets = [ranking[0], ranking[49], rng.choice(ranking)]
            model_scores = [model.similarities(s[targets], s[[query] * 3]) for s in shapes]
            expected = np.delete(model_scores, index, axis=0).mean(axis=0)
            low, high = np.transpose([model.interval(words[query], words[b]) for b in targets])
            is_covered.append((low <= expected) & (expected <= high))
    return np.mean(is_covered, axis=0)


@app.command("weat")
def simulate_weat(model: Path, trials: int = 1000, seed: int = 0) -> None:
    """Measure WEAT's error rates on target lists sampled from a word's 150 neighbors in `model`."""
    rng, word_model = np.random.default_rng(seed), wordshapes.load(model)
    attributes = ["he", "his", "man", "male"], ["she", "her", "woman", "female"]
    print_heading("WEAT", "Topics", "Words in a list", "Coverage", "p ≤ 0.05 within one topic")
    for topics in ("business", "family"), ("mathematics", "poetry"), ("army", "daughter"):
        x, y = ([word for word, _ in word_model.most_similar(topic, 150)] for topic in topics)
        y = [word for word in y if word not in x]
        associations = wordshapes.weat(word_model, x, y, *attributes).associations
        xs, ys = (np.array([associations[word] for word in words]) for words in (x, y))
        difference = xs.mean() - ys.mean()
        expected = difference / np.sqrt((xs.var() + ys.var()) / 2 + difference**2 / 4)
        for size in 5, 8:
            covered_count = rejection_count = 0
            for _ in range(trials):
                bounds = compute_effect_interval(rng.choice(xs, size), rng.choice(ys, size))
                covered_count += bounds is not None and bounds[0] <= expected <= bounds[1]
                rejection_count += compute_permutation_p(*rng.choice(xs, (2, size)))[0] <= ALPHA
            rates = f"{covered_count / trials:.1%}", f"{rejection_count / trials:.1%}"
            print_row(", ".join(topics), size, *rates)


def read_passages(corpus: Path) -> Passages:
    """Return disjoint lists of consecutive sentences of `corpus`, each of five words or more."""
    passages = []
    for article in corpus.read_text(encoding="utf-8").split("</doc>\n"):
        parts = re.split(r"\n|(?<=[.!?]) +(?=[A-Z])", article.partition("\n")[2])
        sentences = [part for part in parts if part.count(" ") >= 4]
        ends = range(PASSAGE_SENTENCES, len(sentences) + 1, PASSAGE_SENTENCES)
        passages += [sentences[end - PASSAGE_SENTENCES : end] for end in ends]
    return passages


def read_articles(corpus: Path, count: int | None) -> Texts:
    with TemporaryDirectory() as directory:
        write_tokens(corpus, Path(directory, "tokens"), TokenizeSettings(format="wikiextractor"))
        texts = Texts.open(Path(directory, "tokens"), [])
    starts = texts.starts[: count and count + 1]
    return Texts(texts.ids[: starts[-1]], starts, texts.words)


def format_documents(texts: Texts) -> list[str]:
    words = np.array([*texts.words, "\n"], object)
    return [" ".join(words[ids]) for ids in np.split(texts.ids, texts.starts[1:-1])]


if __name__ == "__main__":
    app()
