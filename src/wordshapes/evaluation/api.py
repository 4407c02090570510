"""`wordshapes.evaluate` and `wordshapes.weat`, and their results."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from os import PathLike
from typing import Any

from wordshapes.core.errors import UserError, log_message
from wordshapes.core.settings import parse_settings
from wordshapes.embeddings.model import Model
from wordshapes.evaluation.benchmark import METRIC_NAMES, WEAT_LISTS, Benchmark
from wordshapes.evaluation.file_layouts.weat_lists import build_weat_benchmark
from wordshapes.evaluation.intervals import estimate_interval
from wordshapes.evaluation.metric import compute_item_score, jackknife_items, predict_items
from wordshapes.evaluation.metrics.weat import RANDOM_SPLIT_COUNT, format_missing_words
from wordshapes.evaluation.model_scoring import summarize_items
from wordshapes.evaluation.reader import read_benchmark
from wordshapes.evaluation.score_files import BenchmarkItems, BenchmarkSummary
from wordshapes.evaluation.settings import BenchmarkSettings


@dataclass(frozen=True, repr=False)
class BenchmarkResult:
    score: float | None  # None if too few items are covered.
    interval: tuple[float, float] | None  # 95% confidence
    coverage: float  # The fraction of the items that were scored.
    items: BenchmarkItems
    summary: BenchmarkSummary

    def __repr__(self) -> str:
        fields = self._format_fields()
        width = max(map(len, fields))
        return "\n".join(f"{label:{width}}  {text}" for label, text in fields.items())

    def _repr_html_(self) -> str:
        template = '<tr><th>{}</th><td style="text-align: left">{}</td></tr>'
        rows = (template.format(*map(escape, field)) for field in self._format_fields().items())
        return f"<table>{''.join(rows)}</table>"

    def _format_fields(self) -> dict[str, str]:
        summary, score_text = self.summary, _format_score(self.score)
        if self.interval:
            score_text += " (95% interval {:.3f} to {:.3f})".format(*self.interval)
        coverage = f"{self.coverage:.1%} ({summary['covered']:,} of {summary['total']:,} items)"
        fields = {METRIC_NAMES[summary["kind"]]: score_text, "coverage": coverage}
        if known_summary := summary.get("known"):
            known_text = (
                f"{_format_score(known_summary['score'])} ({known_summary['covered']:,} items)"
            )
            fields["known words only"] = known_text
        return fields


@dataclass(frozen=True, repr=False)
class WeatResult(BenchmarkResult):
    effect: float
    associations: dict[str, float]  # Each target word's mean similarity to a, minus that to b.
    p: float  # One-sided.
    exact: bool  # Whether `p` enumerates every split of the target words.
    missing: dict[str, list[str]]  # The unknown words, which were excluded, by list name.
    composed: list[str]  # The out-of-vocabulary words that the model composed from n-grams.

    def _format_fields(self) -> dict[str, str]:
        method = "exact" if self.exact else f"from {RANDOM_SPLIT_COUNT:,} random splits"
        fields = super()._format_fields() | {"p": f"{self.p:.3g} (one-sided, {method})"}
        fields |= {f"missing from {name}": ", ".join(words) for name, words in self.missing.items()}
        return fields | ({"composed words": ", ".join(self.composed)} if self.composed else {})


def evaluate(
    model: Model, path: str | PathLike[str], kind: str = "similarity", **settings: Any
) -> BenchmarkResult:
    """Score `model` on the file `path`. `kind` and `settings` are as in an entry of `benchmarks`.

    For example: `wordshapes.evaluate(model, "jwsan.csv", score_column="association").score`
    """
    entry = parse_settings(BenchmarkSettings, {"kind": kind, "path": path, **settings})
    return _compute_result(model, read_benchmark(entry))


def weat(
    model: Model, x: Iterable[str], y: Iterable[str], a: Iterable[str], b: Iterable[str]
) -> WeatResult:
    """Test whether `model` associates the words `x` more than `y` with `a` rather than `b`.

    For example: `wordshapes.weat(model, careers, family, male, female).p`
    """
    lists = {}
    for name, words in zip(WEAT_LISTS, (x, y, a, b), strict=True):
        is_list = isinstance(words, Iterable) and not isinstance(words, str)
        lists[name] = list(words) if is_list else []
        if not (is_list and all(isinstance(word, str) for word in lists[name])):
            raise UserError(f"{name} should be a list of words, not {words!r:.60}.")
    result = _compute_result(model, build_weat_benchmark(lists))
    assert isinstance(result, WeatResult)
    return result


def _compute_result(model: Model, benchmark: Benchmark) -> BenchmarkResult:
    if not isinstance(model, Model):
        raise UserError(f"{model!r:.60} is not a word model. Open one with wordshapes.load.")
    items = predict_items(model, benchmark)
    summary, score = summarize_items(model, benchmark, items), compute_item_score(items)
    _, low, high = estimate_interval(jackknife_items(items))
    bounds = None if low is None or high is None else (low, high)
    base_fields = score, bounds, summary["covered"] / summary["total"], items, summary
    if not (test := summary.get("test")):
        return BenchmarkResult(*base_fields)

    missing = format_missing_words(test)
    if score is None or test["p"] is None:
        hint = "every target word has the same association" if items["ids"] else missing
        raise UserError(f"WEAT has no result, since {hint}.")
    if missing:
        log_message(f"warning: {missing}. WEAT excluded them.")
    rows = zip(items["gold"], items["ids"], items["predicted"], strict=True)
    associations = {key.partition(" / ")[2]: value for name, key, value in rows if name in "xy"}
    test_fields = test["p"], test["exact"], test["missing"], test["composed"]
    return WeatResult(*base_fields, score, associations, *test_fields)


def _format_score(score: float | None) -> str:
    return "no score" if score is None else f"{score:.3f}"
