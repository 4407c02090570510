import json

import pytest

from wordshapes.cli.comparisons import format_check_outcome
from wordshapes.core.settings import parse_params
from wordshapes.study.check import CheckResult
from wordshapes.study.metric_comparison import (
    compare_metrics,
    find_uncommitted,
    list_failures,
    list_skipped_metrics,
)
from wordshapes.study.snapshot import Snapshot

GLOVE = {"ws353": 0.5, "simlex": 0.2, "spearman": 0.35, "coverage": 0.8}
BERT = {"uuas": 0.7, "root_accuracy": 0.8, "layer": 7}


def make_snapshot(glove=GLOVE, bert=BERT, **sections):
    params = parse_params("probes: {bert: {}}")
    params |= {"models": {"glove": {}}, "benchmarks": {"ws353": {}, "simlex": {}}}
    files = {"models/glove": glove, "probes/bert": bert}
    metrics = {
        entry: values if isinstance(values, bytes) else json.dumps(values).encode()
        for entry, values in files.items()
        if values is not None
    }
    params |= sections
    return Snapshot(params, metrics)


def omit_key(values, key):
    return {name: value for name, value in values.items() if name != key}


@pytest.mark.parametrize(
    "after",
    [
        make_snapshot(),
        make_snapshot(GLOVE | {"ws353": 0.9}),
        make_snapshot(GLOVE | {"ws353": 0.48}),
        make_snapshot(GLOVE | {"men": 0.1, "rw": None}),
        make_snapshot(bert=BERT | {"layer": 2, "root_accuracy": 0.75}),
        make_snapshot(None, models={}),
        make_snapshot(omit_key(GLOVE, "simlex"), benchmarks={"ws353": {}}),
        make_snapshot(models={}, imports={"glove": {}}),
        make_snapshot(GLOVE | {"ws353": 0.4}, check={"tolerance": "0.1"}),
        make_snapshot(GLOVE | {"ws353": 0.1}, check={"metrics": {"ws353": {"better": "lower"}}}),
        make_snapshot(bert=BERT | {"layer": 2}, check={"metrics": {"layer": {"tolerance": "1"}}}),
    ],
)
def test_allowed_changes_pass(after):
    assert list_failures(compare_metrics(make_snapshot(), after)) == []


@pytest.mark.parametrize(
    "after, failure",
    [
        (make_snapshot(GLOVE | {"ws353": 0.4799}), "ws353: regressed"),
        (make_snapshot(GLOVE | {"coverage": 0.7999}), "coverage: regressed"),
        (
            make_snapshot(GLOVE | {"coverage": 0.79}, check={"tolerance": "0.5"}),
            "coverage: regressed",
        ),
        (
            make_snapshot(
                GLOVE | {"ws353": 0.6}, check={"metrics": {"ws353": {"better": "lower"}}}
            ),
            "ws353: regressed",
        ),
        (
            make_snapshot(
                GLOVE | {"ws353": 0.499}, check={"metrics": {"ws353": {"tolerance": "0"}}}
            ),
            "ws353: regressed",
        ),
        (make_snapshot(GLOVE | {"ws353": None}), "ws353: became null"),
        (make_snapshot(omit_key(GLOVE, "simlex")), "simlex: vanished"),
        *[
            (make_snapshot(GLOVE | {"ws353": value}), "ws353: corrupt")
            for value in (float("nan"), float("inf"), "0.5", True, [0.5], {"a": 1})
        ],
        (make_snapshot(GLOVE | {"men": float("nan")}), "men: corrupt"),
        *[
            (make_snapshot(file), "(file): corrupt")
            for file in (b"", b'{"ws353": 0.', b"[]", b"\xff")
        ],
    ],
)
def test_failure_names_the_metric(after, failure):
    assert list_failures(compare_metrics(make_snapshot(), after)) == [f"models/glove {failure}"]


@pytest.mark.parametrize("in_mean, verdict", [("true", "other sets"), ("false", "regressed")])
def test_means_over_different_benchmarks_are_not_compared(in_mean, verdict):
    benchmarks = {name: {"kind": "similarity"} for name in ("ws353", "simlex")}
    regressed_metrics = GLOVE | {"ws353": 0.4, "hard": 0.0, "spearman": 0.2, "coverage": 0.6}
    added_benchmarks = benchmarks | {"hard": {"kind": "similarity", "in_mean": in_mean}}
    rows = compare_metrics(
        make_snapshot(benchmarks=benchmarks),
        make_snapshot(regressed_metrics, benchmarks=added_benchmarks),
    )
    verdicts = {row.metric: row.verdict for row in rows}
    assert verdicts["spearman"] == verdicts["coverage"] == verdict
    assert verdicts["ws353"] == "regressed"


def test_missing_metrics_file_fails():
    messages = list_failures(compare_metrics(make_snapshot(), make_snapshot(None)))
    assert messages == [f"models/glove {metric}: vanished" for metric in GLOVE]


def test_corrupt_baseline_fails():
    before = make_snapshot(GLOVE | {"ws353": float("nan")})
    assert list_failures(compare_metrics(before, make_snapshot())) == [
        "models/glove ws353: corrupt"
    ]


@pytest.mark.parametrize(
    "before, after",
    [
        (Snapshot(parse_params("")), make_snapshot()),
        (make_snapshot(), make_snapshot(None, None, models={}, probes={})),
        (make_snapshot({"ws353": None}, {"layer": 7}),) * 2,
    ],
)
def test_empty_comparison_fails(before, after):
    (failure,) = list_failures(compare_metrics(before, after))
    assert failure.startswith("nothing was compared")


def test_markdown_escapes_metric_names():
    rows = compare_metrics(make_snapshot(), make_snapshot(GLOVE | {"ws353": 0.25, "<b>|": 1}))
    lines = format_check_outcome(
        CheckResult("main", rows, list_failures(rows), []), markdown=True
    ).splitlines()
    cells = [[cell.strip() for cell in line.split(" | ")] for line in lines]
    assert cells[2] == ["| models/glove", "ws353", "0.5000", "0.2500", "-0.2500", "regressed  |"]
    assert cells[6][1] == r"\<b\>\|"
    assert lines[-2:] == ["Failed against main:", "- models/glove ws353: regressed"]


def make_word_snapshot(models, benchmarks, has_coverage=True, settings=None):
    """`benchmarks` maps a name to its kind, file hash, score and covered items out of 100."""
    params = parse_params("corpora: {wiki: {}}")
    params["models"] = settings or {name: {"kind": "glove", "corpus": "wiki"} for name in models}
    params["benchmarks"] = {
        name: {"kind": spec[0], "path": name} for name, spec in benchmarks.items()
    }
    stages = {
        f"benchmark@{name}": {"deps": [{"path": name, "md5": spec[1]}]}
        for name, spec in benchmarks.items()
    }
    scores = {name: score for name, (_, _, score, _) in benchmarks.items()}
    if mean_benchmarks := [
        benchmark for benchmark in benchmarks.values() if benchmark[0] == "similarity"
    ]:
        scores["spearman"] = sum(benchmark[2] for benchmark in mean_benchmarks) / len(
            mean_benchmarks
        )
        scores["coverage"] = (
            sum(benchmark[3] for benchmark in mean_benchmarks) / len(mean_benchmarks) / 100
        )
    counts = (
        {name: (benchmark[3], 100) for name, benchmark in benchmarks.items()}
        if has_coverage
        else {}
    )
    metrics = {f"models/{name}": json.dumps(scores).encode() for name in models}
    return Snapshot(params, metrics, dict.fromkeys(metrics, counts), stages)


WS, QUESTIONS = ("similarity", "ws", 0.46, 65), ("analogy", "questions", 0.05, 80)


def test_score_gain_with_lower_coverage_fails():
    sparse = {"ws": ("similarity", "ws", 0.9, 2), "men": ("similarity", "men", 0.1, 90)}
    rows = compare_metrics(make_word_snapshot("a", {"ws": WS}), make_word_snapshot("a", sparse))
    assert list_failures(rows) == ["models/a ws coverage: regressed"]
    assert rows[0].verdict == "fewer items"
    rows = compare_metrics(
        make_word_snapshot("a", {"q": QUESTIONS}),
        make_word_snapshot("a", {"q": (*QUESTIONS[:3], 79)}),
    )
    assert list_failures(rows) == ["models/a q coverage: regressed"]


def test_missing_coverage_counts_are_reported_as_unknown():
    rows = compare_metrics(
        make_word_snapshot("a", {"q": QUESTIONS}, has_coverage=False),
        make_word_snapshot("a", {"q": QUESTIONS}),
    )
    assert (list_failures(rows), list_skipped_metrics(rows)) == (
        [],
        ["coverage of each benchmark (unknown)"],
    )


def test_changed_entry_without_committed_metrics_fails():
    assert list_failures(compare_metrics(make_snapshot(None), make_snapshot())) == []
    worse_snapshot = make_snapshot(GLOVE | {"ws353": 0.1}, models={"glove": {"dim": "2"}})
    assert list_failures(compare_metrics(make_snapshot(None), worse_snapshot)) == [
        "models/glove (file): no baseline"
    ]


@pytest.mark.parametrize(
    "committed, differs",
    [
        (GLOVE | {"ws353": 0.51}, False),
        (GLOVE | {"ws353": 0.6}, True),
        (GLOVE | {"ws353": 0.4}, True),
        (omit_key(GLOVE, "simlex"), True),
        (b"{", True),
        (None, True),
    ],
)
def test_committed_metrics_must_equal_recomputed_metrics(committed, differs):
    messages = find_uncommitted(make_snapshot(committed), make_snapshot())
    assert [line.split()[0] for line in messages] == ["metrics/models/glove.json"] * differs


def test_uncommitted_baseline_is_reported():
    current = make_snapshot()
    current.metrics["baselines/sample"] = b"{}"
    assert find_uncommitted(make_snapshot(), current)[0].startswith("metrics/baselines/sample.json")


def test_renamed_benchmark_is_matched_by_content():
    before = make_word_snapshot("a", {"ws": WS, "q": QUESTIONS})
    for renamed_benchmarks in {"new": WS, "q": QUESTIONS}, {"q": WS, "ws": QUESTIONS}:
        rows = compare_metrics(before, make_word_snapshot("a", renamed_benchmarks))
        assert {row.verdict for row in rows} == {"ok"}
    rows = compare_metrics(
        before, make_word_snapshot("a", {"new": ("similarity", "ws", 0.18, 65), "q": QUESTIONS})
    )
    assert list_failures(rows) == ["models/a new: regressed", "models/a spearman: regressed"]
    rows = compare_metrics(
        before, make_word_snapshot("a", {"ws": WS, "q": ("analogy", "easier", 0.5, 80)})
    )
    assert (list_failures(rows), list_skipped_metrics(rows)) == ([], ["q (other items)"])
    rows = compare_metrics(
        before, make_word_snapshot("a", {"ws": WS, "q": ("analogy", "edited", 0.01, 80)})
    )
    assert list_failures(rows) == ["models/a q: regressed"]


@pytest.mark.parametrize(
    "old, new, compared_names",
    [
        ("a: {kind: glove, dim: 8}", "b: {kind: glove, dim: 8, epochs: 1}", "b"),
        ("a: {dim: 8}, b: {dim: 16}", "c: {dim: 16, epochs: 1}, d: {dim: 8}", "cd"),
        ("a: {dim: 8}, b: {dim: 16}", "c: {dim: 32}", ""),
        ("a: {kind: glove}", "b: {kind: svd}", ""),
    ],
)
def test_renamed_entry_is_matched_if_unambiguous(old, new, compared_names):
    old, new = (parse_params(f"models: {{{text}}}")["models"] for text in (old, new))
    worse_snapshot = {"q": ("analogy", "questions", 0.01, 80)}
    rows = compare_metrics(
        make_word_snapshot(old, {"q": QUESTIONS}, settings=old),
        make_word_snapshot(new, worse_snapshot, settings=new),
    )
    assert "".join(row.entry[-1] for row in rows if row.verdict == "regressed") == compared_names


def test_last_line_lists_skipped_metrics():
    rows = compare_metrics(
        make_word_snapshot("ab", {"ws": WS}), make_word_snapshot("a", {"ws": WS, "q": QUESTIONS})
    )
    text = format_check_outcome(
        CheckResult("main", rows, list_failures(rows), list_skipped_metrics(rows)), markdown=False
    )
    assert text.splitlines()[-1] == "Passed against main. Not judged: q (new), models/b (removed)."


@pytest.mark.parametrize(
    "treebank, rule, baseline, verdict",
    [
        ("new", "upos", 0.4, "ok"),
        ("old", "upos", 0.41, "other test"),
        ("old", "xpos", 0.4, "other test"),
    ],
)
def test_probe_with_changed_test_set_or_punctuation_fails(treebank, rule, baseline, verdict):
    def make_probe_snapshot(treebank, rule, baseline):
        probes = {"bert": {"encoder": "e", "punctuation": rule}}
        snapshot = make_snapshot(probes=probes, encoders={"e": {"treebank": treebank}})
        snapshot.metrics["encoders/e"] = b"{}"
        scores = {"uuas": baseline} if rule == "upos" else {rule: {"uuas": baseline}}
        snapshot.metrics[f"baselines/{treebank}"] = json.dumps(scores).encode()
        return snapshot

    rows = compare_metrics(
        make_probe_snapshot("old", "upos", 0.4), make_probe_snapshot(treebank, rule, baseline)
    )
    assert [row.verdict for row in rows if row.metric == "uuas"] == [verdict]
    assert bool(list_failures(rows)) == (verdict != "ok")
