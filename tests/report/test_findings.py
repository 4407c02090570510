import hashlib
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from wordshapes.core.errors import UserError
from wordshapes.core.settings import Params
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.file_layouts.weat_lists import build_weat_benchmark
from wordshapes.plotting.figures import use_figure_style
from wordshapes.report import contrasts
from wordshapes.report.figures.curves import draw_dot_plot
from wordshapes.report.figures.gallery import assign_styles
from wordshapes.report.findings import build_findings
from wordshapes.report.results import Results
from wordshapes.report.statistics.rankings import rank_by_benchmark, rank_layers
from wordshapes.report.statistics.words import select_shared_items
from wordshapes.report.tables import probes as probe_tables
from wordshapes.report.tables import words as word_tables
from wordshapes.report.text import format_score
from wordshapes.study.compare import compare_entries

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")


def read_results(study):
    return Results.read(Params(study.params), study.root / "data/scores")


def read_findings(study):
    results = read_results(study)
    shared_items = select_shared_items(results.word_models)
    rankings = rank_by_benchmark(results.word_models, shared_items)
    claims, caveats = build_findings(results, shared_items, rankings)
    return dict(claims), " ".join(caveats)


def test_lead_matches_compare(study):
    study.add_model("weak", 0.9)
    study.add_model("strong", 0.1, vocabulary_size=45)
    row = next(row for row in compare_entries("weak", "strong") if row.metric == "spearman")
    claims, caveats = read_findings(study)
    assert claims["Word similarity"].startswith("strong has the highest mean Spearman")
    assert (
        f"On the {row.items} items that both cover, its lead over weak is {row.difference:.3f} "
        "(95% interval {:.3f} to {:.3f}), which is more than noise for these two runs.".format(
            *row.over_items
        )
    ) in claims["Word similarity"]
    assert "tuned on tuned. On the rest, strong is highest" in claims["Word similarity"]
    assert "The corpus “text” is small" in caveats
    assert re.search(r"Coverage is low.* sparse \(\d%\)", caveats)


def test_identical_models_have_no_significant_lead(study):
    for name in "a", "b", "c":
        study.add_model(name, 0.3)
    text = read_findings(study)[0]["Word similarity"]
    assert "which is within noise. It is not clearly above c." in text
    assert "more than noise" not in text


def test_findings_name_best_layer_and_ties(study):
    study.add_probe("weak", 1)
    study.add_probe("strong", 0.3)
    claims, caveats = read_findings(study)
    assert claims["Probes on sample"].startswith("strong has the highest UUAS")
    assert "It uses layer 2, and weak uses layer 2." in claims["Probes on sample"]
    assert "which is more than noise for these two runs." in claims["Probes on sample"]
    assert "For UUAS, layer 2 is best on dev" in claims["Layers of strong"]
    assert "all others are clearly lower" in claims["Layers of strong"]
    assert "only 40 test sentences" in caveats

    probe = read_results(study).probes["strong"]
    probe.items["cells"][7] = probe.items["probe"]  # layer 3, at rank 8
    assert dict(rank_layers(probe))["uuas"].select_names("within noise") == ["3"]


def test_weat_is_reported_and_compared_but_not_ranked(study):
    lists = {key: [f"word{10 * i + j}" for j in range(6)] for i, key in enumerate("xyab")}
    benchmarks = {"bias": build_weat_benchmark(lists | {"a": [*lists["a"], "unknown"]})}
    a, b = (study.add_model(n, 0.5, s, benchmarks=benchmarks) for s, n in enumerate("ab"))
    [row] = compare_entries("a", "b")
    assert (row.a.mean, row.b.mean) == pytest.approx(
        (a.metrics["bias"], b.metrics["bias"]), abs=1e-4
    )
    *_, effect, p, notes = word_tables.build_weat_table({"a": a}).rows[0]
    assert effect.estimate.value == pytest.approx(row.a.mean)
    assert (p, notes) == (
        a.details["benchmarks"]["bias"]["test"]["p"],
        "the model lacks unknown (in a)",
    )
    claims = read_findings(study)[0]
    assert list(claims) == ["Association test bias"]
    assert (
        f"{format_score(row.a.mean)} in a (p = {p:.3f}, without 1 of the words)"
        in claims["Association test bias"]
    )


def test_caveats_name_probe_below_baseline_and_excluded_model(study):
    study.add_probe("random", 30)
    study.add_probe("strong", 0.3)
    study.add_model("complete", 0.2)
    study.add_model("tiny", 0.2, vocabulary_size=20)
    caveats = read_findings(study)[1]
    assert "The probe random is worse than the baseline “left to right”" in caveats
    assert "The probe strong" not in caveats
    assert "tiny knows too few items to be compared on tuned, plain" in caveats


def test_frequency_baseline_has_caveat_and_dashed_line(study):
    pairs = [[f"word{a + 20}", f"word{a}"] for a in range(30)]  # The second is more frequent.
    for name, order in ("original", 1), ("reversed", -1):
        benchmarks = {
            "direction": Benchmark("direction", [pair[::order] for pair in pairs], [1] * 30)
        }
        models = {"points": study.add_model("points", 0.2, benchmarks=benchmarks)}
        assert ("On direction, the best model does not" in read_findings(study)[1]) == (
            name == "original"
        )
    table = word_tables.build_score_table(models, select_shared_items(models))
    with use_figure_style():
        [figure] = draw_dot_plot(table, "score", assign_styles(["points"])).figures
    assert len(table.rows) == 2 and figure.svg.count("(30 items)") == 1
    assert figure.svg.count("stroke-dasharray") == 1


@pytest.mark.slow
def test_findings_include_stability_and_selectivity(full_study):
    claims, model = read_findings(full_study)[0], full_study.build_model(0.2, resample_count=3)
    fractions = [fraction for word in model.words for *_, fraction in model.recurrence(word, 8)]
    assert f"finds {np.mean(fractions):.0%} of a word's 8 nearest" in claims["Stability of points"]
    assert "Stability of boxes" not in claims
    metrics = read_results(full_study).probes["labelled"].metrics
    assert f"{format_score(metrics['selectivity'])} for UPOS" in claims["Controls of labelled"]
    assert f"The LAS of labelled is {format_score(metrics['las'])}" in claims["Probes on japanese"]


def test_pretrained_leader_is_identified_and_trained_models_are_ranked(study):
    study.add_model("weak", 0.9)
    study.add_model("strong", 0.5)
    assert "pretrained" not in str(read_findings(study))
    study.add_encoder("bert")
    claims = read_findings(study)[0]
    assert claims["Word similarity"].startswith("bert (layer 1) has the highest")
    assert "bert (layer 1) is pretrained" in claims["Word similarity"]
    assert claims["Models trained in this study"].startswith("strong has the highest")


def read_copied_probe(study, source, name="labelled"):
    """Return the results of `study` with a copy of the scores of the probe `name` of `source`."""
    directory = Path("data/scores/probes", name)
    shutil.copytree(source.root / directory, study.root / directory)
    study.params["probes"][name] = {}
    results = read_results(study)
    return results, results.probes[name]


@pytest.mark.slow
def test_findings_round_once_and_cite_baseline_of_each_metric(study, full_study):
    results, probe = read_copied_probe(study, full_study)
    # 0.87953 is 0.880, but it is 0.879 if it is first rounded to the 0.8795 of metrics.json.
    probe.items["probe"] |= {"labelled": [100_000] * 40, "attached_labelled": [87_953] * 40}
    probe.metrics["las"] = 0.8795
    claims = dict(build_findings(results, {}, {}).claims)
    table = probe_tables.build_score_table(results.probes)
    assert format_score(table.rows[0][table.header.index("LAS")].estimate.value) == "0.880"
    for title in "UAS", "UUAS", "UPOS accuracy":
        column = table.header.index(title)
        scores = {row[0]: row[column].estimate.value for row in table.rows if row[column]}
        test_score = format_score(scores.pop("labelled"))
        name = max(scores, key=scores.get)
        baseline_score = format_score(scores[name])
        expected = f"has {test_score} on test, against {baseline_score} for the baseline “{name}”"
        assert re.search(rf"For {title}, layer \d is best on dev, and {expected}", str(claims))
    assert claims["Probes on japanese"].startswith("The LAS of labelled is 0.880, against 0.")


@pytest.mark.parametrize(
    ("selectivities", "expected"),
    [([-2, -1], "negative"), ([-1, 1], "not clearly above 0"), ([1, 2], "")],
)
@pytest.mark.slow
def test_low_selectivity_appears_in_claims_caveats_and_table(
    study, full_study, selectivities, expected
):
    results, probe = read_copied_probe(study, full_study)
    probe.items["probe"]["selectivity"] = selectivities * 20
    claims, caveats = build_findings(results, {}, {})
    table = probe_tables.build_control_table(results.probes)
    for text in dict(claims)["Controls of labelled"], " ".join(caveats), table.caption:
        assert (f"its UPOS selectivity is {expected}" in text) == bool(expected)


@pytest.mark.parametrize("discovery_count", [0, 3, 32])
def test_contrast_table_lists_only_discoveries(study, discovery_count):
    study.add_contrast("eras", discovery_count)
    with use_figure_style():
        blocks = {
            block.title: block
            for block in contrasts.build_blocks("eras", read_results(study).contrasts["eras"])
        }
    assert len(blocks["Words that differ in eras"].rows) == min(discovery_count, 30)
    assert ("No word differs in eras" in blocks) == (discovery_count == 0)
    assert ("=1+1" in blocks["Effect and z in eras"].svg) == (discovery_count > 0)


def test_contrast_is_summarized_and_rejected_by_compare(study):
    study.add_contrast("eras")
    assert read_findings(study)[0]["Contrast eras"].startswith(
        "Of 40 words tested, 32 are used differently"
    )
    with pytest.raises(UserError, match="eras is a contrast"):
        compare_entries("eras", "eras")


@pytest.mark.slow
def test_page_includes_provenance(full_study, page_html):
    details = (full_study.root / "data/scores/models/points/details.json").read_bytes()
    for text in (
        hashlib.md5(details).hexdigest()[:12],
        "60 words in 6 dimensions, from 2,788 tokens",
        "maker/model at revision 0123",
        "min_count: 5",
        "UUAS (undirected unlabelled attachment score)",
        ">right to left<",
    ):
        assert text in page_html


@pytest.mark.slow
def test_model_has_same_unique_color_in_every_figure(report_files):
    def get_legend_color(figure, name):
        svg = ElementTree.fromstring(report_files[f"report/figures/{figure}.svg"])
        elements = [element for element in svg.iter() if element.tag.endswith(("use", "text"))]
        label_index = max(index for index, element in enumerate(elements) if element.text == name)
        return re.search(r"fill: (#\w+)", elements[label_index - 1].get("style"))[1]

    labels_by_figure = {
        "word-scores": "bert (layer 1)",
        "similarity-by-layer": "bert",
        "by-layer-uuas": "bert",
    }
    colors = {get_legend_color(*pair) for pair in labels_by_figure.items()}
    assert len(colors) == 1 and get_legend_color("word-scores", "points") not in colors


def test_lead_on_tuned_set_is_marked(study):
    benchmarks = {
        key: study.build_similarity_set(1, tuned_on=True, in_mean=key == "a") for key in "ab"
    }
    study.add_model("weak", 2, benchmarks=benchmarks)
    study.add_model("strong", 0.1, benchmarks=benchmarks)
    claims, models = read_findings(study)[0], read_results(study).word_models
    assert claims["Word benchmarks"].endswith("two runs. Settings were tuned on a.")
    assert claims["Other benchmarks"] == "strong is clearly highest on b. Settings were tuned on b."
    table = word_tables.build_ranking_table(rank_by_benchmark(models, select_shared_items(models)))
    assert [row[0] for row in table.rows] == ["a †", "b †"]
