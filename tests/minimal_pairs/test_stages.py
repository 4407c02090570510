"""Runs the stages from a treebank to the report, with a label task and several seeds."""

import contextlib
import csv
import importlib
import re
from pathlib import Path

import numpy as np
import pytest

import wordshapes
from wordshapes.core.errors import UserError
from wordshapes.core.settings import Params
from wordshapes.minimal_pairs.score_files import measure_effect
from wordshapes.report.csv_files import write_plots
from wordshapes.report.minimal_pairs import summarize_pairs
from wordshapes.report.page import write_report
from wordshapes.report.results import Results, list_seed_runs
from wordshapes.report.statistics.differences import compare_minimal_pairs, compare_probes
from wordshapes.report.tables.probes import build_curve_tables, build_score_table
from wordshapes.storage.files import read_json, write_files
from wordshapes.storage.serialization import SavedModel
from wordshapes.study.plan import build_plan
from wordshapes.study.validation import validate_params

pytestmark = pytest.mark.slow

FEATS = {"a": "Number=Sing", "b": "Case=Nom|Number=Sing", "c": "Number=Plur", "d": "_", "e": "_"}
DEPENDENTS_PATH = Path("data/.plan/params/dependents.x")


def run_stages(params, *stages, name="x"):
    write_files(Path(), build_plan([DEPENDENTS_PATH], params))
    for stage in stages:
        importlib.import_module(f"stages.{stage}").main(params, name)


def edit_params(params, section, **settings):
    return Params(params | {section: params[section] | {"x": params[section]["x"] | settings}})


@pytest.fixture(scope="module")
def params(build_model, tmp_path_factory):
    rng, directory = np.random.default_rng(0), tmp_path_factory.mktemp("study")
    sentences = [
        "".join(
            f"{i + 1}\t{word}\t{word}\tX\t{word}\t{FEATS[word]}\t{i}\tdep\t_\t_\n"
            for i, word in enumerate(rng.choice(list(FEATS), 5))
        )
        for _ in range(100)
    ]
    (directory / "trees.conllu").write_text("\n".join(sentences))
    rows = [f"{x} a {y} e,{x} c {y} e,{x in 'ab'}" for x in "abcd" for y in "abcd"]
    (directory / "pairs.csv").write_text("\n".join(["sentence_good,sentence_bad,UID", *rows]))
    encoder = {"kind": "transformer", "path": str(build_model("gpt2")[0]), "treebank": "x"}
    probe = {"encoder": "x", "tasks": ["feats.Number", "xpos"], "layers": [0, 1], "epochs": 4}
    pairs = {"path": "pairs.csv", "encoder": "x", "probe": "x"}
    params = Params(
        treebanks={"x": {"path": "trees.conllu"}},
        encoders={"x": encoder | {"precision": "float32"}},
        probes={"x": probe | {"seeds": [3, 4]}, "single": probe | {"seed": 4}},
        minimal_pairs={"x": pairs | {"interventions": ["interchange", "ablation"]}},
    )
    with contextlib.chdir(directory):
        run_stages(params, "treebank", "check_probes", "extract", "evaluate_encoder")
        for name in params["probes"]:
            run_stages(params, "probe", "evaluate_probe", name=name)
        run_stages(params, "subspaces", "minimal_pairs")
        yield params


@pytest.fixture(scope="module")
def results(params):
    return Results.read(params, Path("data/scores"))


def test_label_task_scores_only_labeled_words(results):
    states, probe = wordshapes.states("data/states/x"), wordshapes.load("data/probes/single")
    words = np.concatenate([sentence.lemmas for sentence in states.sentences("test")])
    layer = results.probes["single"].details["chosen"]["feats.Number"]["layer"]
    logits = states.vectors("test", layer) @ probe.get_matrix("feats.Number", layer, None)
    is_correct = np.take(probe.get_labels("feats.Number"), logits.argmax(1)) == np.where(
        words == "c", "Plur", "Sing"
    )
    metrics = read_json(Path("metrics/probes/single.json"))
    assert list(metrics) == ["feats_number", "xpos", "layer"]
    assert metrics["feats_number"] == round(is_correct[np.isin(words, list("abc"))].mean(), 4)
    assert results.probes["single"].details["baselines"]["commonest tag"]["feats_number"] == 1


def test_each_seed_equals_a_single_run(results):
    runs, single_run = list_seed_runs(results.probes["x"]), results.probes["single"]
    assert runs[1].items == single_run.items
    probe = wordshapes.load("data/probes/x")
    expected = wordshapes.load("data/probes/single").get_matrix("xpos", 1)
    assert np.array_equal(probe.get_matrix("xpos", 1, seed=4), expected)
    assert not np.array_equal(probe.get_matrix("xpos", 1), expected)
    values, metrics = (
        [run.metrics["xpos"] for run in runs],
        read_json(Path("metrics/probes/x.json")),
    )
    assert metrics["xpos"] == pytest.approx(np.mean(values), abs=1e-4)
    assert metrics["xpos_sd"] == pytest.approx(np.std(values, ddof=1), abs=1e-4)
    assert [row.metric for row in compare_probes(runs, [single_run])] == ["feats_number", "xpos"]


def test_probe_tables_and_plots_have_the_mean_over_seeds(results, tmp_path):
    probes = {"x": results.probes["x"]}
    runs = list_seed_runs(probes["x"])
    write_plots(results, tmp_path)
    plot_rows = list(csv.DictReader((tmp_path / "by-layer.csv").read_text().splitlines()))[:2]
    rows = [*next(build_curve_tables(probes, "layer")).rows, build_score_table(probes).rows[0]]
    keys = "feats_number", "xpos"
    records = [[*(cell["test"] for cell in run.details["grid"]), run.metrics] for run in runs]
    values = np.array([[[record[key] for key in keys] for record in run] for run in records])
    expected = np.stack([values.mean(0), values.std(0, ddof=1)], -1)  # (records, keys, 2)
    assert expected[..., 1].max() > 0.01
    actual = [[(cell.estimate.value, cell.seed_deviation) for cell in row[-2:]] for row in rows]
    np.testing.assert_allclose(actual, expected, atol=2e-4)
    actual = [[(float(row[key]), float(row[f"{key}_sd"])) for key in keys] for row in plot_rows]
    np.testing.assert_allclose(actual, expected[:2], atol=2e-4)


def test_subspaces_are_the_class_mean_and_weight_differences(params):
    states, tensors = (
        wordshapes.states("data/states/x"),
        SavedModel.read(Path("data/subspaces/x")).tensors,
    )
    words = np.concatenate([sentence.words for sentence in states.sentences("train")])
    vectors = states.vectors("train", 1)
    weights = wordshapes.load("data/probes/x").get_matrix("feats.Number", 1)
    for kind, direction in (
        ("class_mean", vectors[np.isin(words, ["a", "b"])].mean(0) - vectors[words == "c"].mean(0)),
        ("probe", weights[:, 0] - weights[:, 1]),
    ):
        cosine = direction @ tensors[f"1.{kind}.0"] / np.linalg.norm(direction)
        assert abs(cosine.item()) == pytest.approx(1, abs=1e-4)
    assert tensors["1.control.2"].shape == (16, 1)


def test_effect_is_a_ratio_of_sums_and_needs_a_positive_gap():
    effects = {"totals": [1, 2, 2, 2, 3], "changes": {"probe": [[[1, 1, 1, 1, 1]]]}}
    assert measure_effect(effects, "probe", 0)[0].value == 0.5
    assert np.isnan(measure_effect(effects | {"totals": [-3, 2, 2, -2, 3]}, "probe", 0)[0].value)


@pytest.mark.parametrize(
    "gain, expected", [(0.0, "no larger than a random control's"), (0.9, "layer 0: 0.900")]
)
def test_summary_compares_the_probe_with_its_control(results, gain, expected):
    scores = results.minimal_pairs["x"]
    changes = {"probe": [[[gain] * 16] * 2], "control": [[[g] * 16] * 2 for g in (-0.01, 0, 0.01)]}
    effects = {"interchange": {"pairs": list(range(16)), "totals": [1] * 16, "changes": changes}}
    assert expected in summarize_pairs(
        scores._replace(details=scores.details | {"effects": effects})
    )


def test_report_and_metrics_have_pairs_and_seeds(results, tmp_path):
    scores = results.minimal_pairs["x"]
    is_correct = np.greater(scores.items["good_score"], scores.items["bad_score"])
    assert scores.metrics["accuracy"] == is_correct.mean()
    assert scores.metrics["accuracy_true"] == is_correct[:8].mean()
    assert {"recovery", "control_recovery", "control_accuracy_drop"} < scores.metrics.keys()
    assert [row.items for row in compare_minimal_pairs([scores], [scores])] == [16, 8, 8]
    write_report(results, tmp_path)
    assert r"$\pm$" in (tmp_path / "tables/seeds.tex").read_text()
    # The random model has no gap to recover, so its interchange has no figure.
    assert scores.metrics["recovery"] is None and not list(tmp_path.glob("figures/interchange*"))
    for name in "ablation.x", "by-layer-feats_number", "seeds.probes.x":
        assert (tmp_path / f"figures/{name}.svg").is_file()


@pytest.mark.parametrize(
    "section, settings, message",
    [
        ("probes", {"tasks": ["feats.Numbr"]}, "Did you mean 'feats.Number'?"),
        ("probes", {"seed": 1}, "set `seed` or `seeds`, not both"),
        ("probes", {"seeds": [1, 1]}, "each seed once"),
        ("minimal_pairs", {"layers": [2]}, "Those layers are [0, 1]"),
        ("minimal_pairs", {"task": "upos"}, "the probe has no task 'upos'"),
        ("encoders", {"control": "random_weights"}, "without a `control`"),
    ],
)
def test_impossible_setting_is_rejected_before_extraction(params, section, settings, message):
    params = edit_params(params, section, **settings)
    with pytest.raises(UserError, match=re.escape(message)):
        validate_params(params)
        run_stages(params, "check_probes")


def test_encoder_check_ignores_probes_of_other_encoders(params):
    edited_params = Params(params | {"probes": params["probes"] | {"new": {"encoder": "other"}}})
    assert build_plan([DEPENDENTS_PATH], edited_params) == build_plan([DEPENDENTS_PATH], params)
    edited_params = edit_params(params, "probes", epochs=1)
    assert build_plan([DEPENDENTS_PATH], edited_params) != build_plan([DEPENDENTS_PATH], params)
