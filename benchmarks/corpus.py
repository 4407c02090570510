"""Times tokenization and phrase detection against gensim's `build_vocab` and `Phrases`.

To time only phrase detection: python -m benchmarks.corpus TEXT [FORMAT]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.gensim_peer import call_with_gensim
from benchmarks.study import Study, iterate_lines
from benchmarks.timing import print_comparison, time_call
from wordshapes.corpus.build import build_corpus
from wordshapes.corpus.corpus import Corpus
from wordshapes.corpus.phrases import write_phrases
from wordshapes.corpus.settings import CorpusSettings, TokenizeSettings, VocabSettings
from wordshapes.corpus.vocab import write_vocab

RUN_COUNT = 3


def benchmark_vocabulary(study: Study) -> None:
    """Print the best time to build the vocabulary of `study`'s corpus, and gensim's."""
    settings = study.text
    with TemporaryDirectory() as directory:
        lines = list(
            iterate_lines(_build_corpus(settings, Path(directory), VocabSettings(min_count=1)))
        )

        def count_words() -> int:
            return len(_build_corpus(settings, Path(directory), settings.vocab).words)

        runs, gensim_runs = [], []
        for _ in range(RUN_COUNT):
            runs.append(time_call(count_words))
            gensim_runs.append(call_with_gensim(_time_build_vocab, lines, settings.vocab.min_count))
    seconds, word_counts = zip(min(runs), min(gensim_runs), strict=True)
    results = [f"{count:,} words" for count in word_counts]
    baseline = "gensim's `build_vocab`, on ready tokens"
    print_comparison("Raw text to ids and vocabulary", baseline, seconds, results)


def _build_corpus(settings: CorpusSettings, directory: Path, vocab: VocabSettings) -> Corpus:
    return build_corpus(settings.path, directory, settings.tokenize, vocab, settings.subsample)


def _time_build_vocab(lines: list[str], min_count: int) -> tuple[float, int]:
    import gc
    from timeit import timeit

    from gensim.models import Word2Vec

    sentences = [line.split() for line in lines]
    model = Word2Vec(min_count=min_count, vector_size=1)
    gc.freeze()  # Exclude garbage collection of `sentences` from the time.
    return timeit(lambda: model.build_vocab(sentences), number=1), len(model.wv)


def benchmark_phrases(study: Study) -> None:
    """Print the best time to detect and merge the phrases of `study`'s corpus, and gensim's."""
    _compare_phrase_times(study.text)


def _compare_phrase_times(settings: CorpusSettings) -> None:
    """Unlike gensim's time, ours includes selecting the vocabulary and writing the ids."""
    tokenize = TokenizeSettings(**settings.tokenize.model_dump() | {"phrases": True})
    with TemporaryDirectory() as name:
        directory = Path(name)
        lines = list(iterate_lines(_build_corpus(settings, directory, VocabSettings(min_count=1))))
        input_paths = directory / "tokens", directory / "phrases"

        def merge_phrases() -> str:
            summary = write_phrases(*input_paths, tokenize)
            write_vocab(*input_paths, directory / "merged", settings.vocab)
            return summary.partition(", such")[0]

        seconds, summary = min(time_call(merge_phrases) for _ in range(RUN_COUNT))

    baselines = "`Phrases`, one round, for pairs only", "`Phrases`, two rounds, as ours has"
    gensim_results = call_with_gensim(_time_phrases, lines)
    for baseline, (gensim_seconds, count) in zip(baselines, gensim_results, strict=True):
        results = summary, f"{count:,} phrases"
        print_comparison(
            "Finding and joining phrases", baseline, (seconds, gensim_seconds), results
        )


def _time_phrases(lines: list[str]) -> list[tuple[float, int]]:
    """Return the cumulative seconds and phrase count after each of gensim's two passes."""
    import gc
    from time import perf_counter

    from gensim.models.phrases import ENGLISH_CONNECTOR_WORDS, Phrases

    sentences, totals, phrase_count = [line.split() for line in lines], [], 0
    gc.freeze()
    start = perf_counter()
    for _ in range(2):
        options = {"threshold": 0.5, "scoring": "npmi", "connector_words": ENGLISH_CONNECTOR_WORDS}
        model = Phrases(sentences, **options).freeze()
        sentences = [model[sentence] for sentence in sentences]
        phrase_count += len(model.phrasegrams)
        totals.append((perf_counter() - start, phrase_count))
    return totals


if __name__ == "__main__":
    path, format, *_ = *sys.argv[1:], None
    _compare_phrase_times(CorpusSettings(path=path, tokenize={"format": format}))
