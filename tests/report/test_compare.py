import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from dvc.repo import Repo
from scipy.stats import spearmanr, ttest_ind
from typer.testing import CliRunner

from wordshapes.cli.comparisons import format_differences
from wordshapes.cli.main import build_app
from wordshapes.core.errors import UserError
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.report.csv_files import write_plots
from wordshapes.report.results import Results
from wordshapes.report.tables.words import build_composed_word_table
from wordshapes.storage.files import read_json, write_json
from wordshapes.study.compare import compare_entries
from wordshapes.study.revision import Revision
from wordshapes.study.snapshot import Snapshot

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")


def compare_by_metric(a, b):
    return {row.metric: row for row in compare_entries(a, b)}


@pytest.fixture
def commit_study(study, request):
    """A function that commits and tags the study, with its scores in DVC's cache.

    In the "files" case, DVC tracks single files and the study is a subdirectory of the git root.
    """
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    tracks_files = getattr(request, "param", None) == "files"
    subprocess.run([*git, "init", "--quiet", ".." if tracks_files else "."], check=True)
    Repo.init(study.root, subdir=tracks_files, force=True).close()

    def commit_study(tag):
        with Repo() as repo:
            paths = Path("data/scores").glob("*/*/*.json" if tracks_files else "*/*/")
            repo.add(list(map(str, paths)))
        for arguments in ["add", "."], ["commit", "--quiet", "-m", tag], ["tag", tag]:
            subprocess.run([*git, *arguments], check=True)

    return commit_study


def test_entry_compared_with_itself_has_zero_difference(study):
    study.add_model("model", 0.3)
    study.add_probe("probe", 0.3)
    rows = compare_by_metric("model", "model") | compare_by_metric("probe", "probe")
    assert rows.pop("foreign").verdict == "too few items"
    assert len(rows) == 11
    for row in rows.values():
        assert (row.difference, row.verdict) == (0, "within noise")


@pytest.fixture
def locked_study(study):
    """A study in which a DVC stage outputs each model's scores, with dvc.lock up to date."""
    for name in "a", "b", "other":
        study.add_model(name, 0.3, benchmarks={"set": study.build_similarity_set(1)})
        Path(f"{name}.txt").write_text(name)
    stage = {
        "cmd": "echo ${key}",
        "deps": ["${key}.txt"],
        "params": ["models.${key}"],
        "outs": ["data/scores/models/${key}"],
    }
    stages = {"score": {"foreach": "${models}", "do": stage}}
    Path("dvc.yaml").write_text(yaml.safe_dump({"stages": stages}))
    with Repo() as repo:
        repo.commit(force=True)
    return study


@pytest.mark.parametrize("change", ["setting", "dependency", "output"])
def test_compare_rejects_only_stale_entries(locked_study, change, monkeypatch):
    if change == "setting":
        locked_study.params["models"]["other"]["noise"] = 0.5
        locked_study.write_params()
    elif change == "dependency":
        Path("other.txt").write_text("changed")
    else:
        write_json(Path("data/scores/models/other/metrics.json"), {})
    monkeypatch.chdir("data")
    assert compare_by_metric("a", "b")["set"].difference == 0
    with pytest.raises(UserError, match=r"stale \(out of date: score@other\).*dvc repro"):
        compare_by_metric("a", "other")


def test_compare_rejects_different_punctuation_or_benchmark_kind(study):
    study.add_probe("upos", 0.3)
    study.add_probe("xpos", 0.3, punctuation="xpos")
    with pytest.raises(UserError, match="`punctuation` is upos and xpos"):
        compare_by_metric("upos", "xpos")
    pairs = Benchmark("similarity", [["word1", f"word{i}"] for i in range(9)], list(range(9)))
    study.add_model("similarity", 0.3, benchmarks={"set": pairs})
    study.add_model("entailment", 0.3, benchmarks={"set": replace(pairs, kind="entailment")})
    with pytest.raises(UserError, match="`benchmarks.set.kind` is similarity and entailment"):
        compare_by_metric("similarity", "entailment")


def test_models_are_compared_on_shared_pairs(study):
    large_items = study.add_model("large", 0.6).items["plain"]
    small_items = study.add_model("small", 0.1, vocabulary_size=45).items["plain"]
    shared_predictions = [
        large_items["predicted"][large_items["ids"].index(pair)] for pair in small_items["ids"]
    ]
    rows = compare_by_metric("large", "small")
    row = rows["plain"]
    assert row.items == len(small_items["ids"]) < len(large_items["ids"])
    assert row.a.mean == pytest.approx(spearmanr(shared_predictions, small_items["gold"]).statistic)
    assert row.b.mean == pytest.approx(
        spearmanr(small_items["predicted"], small_items["gold"]).statistic
    )
    assert row.over_items[0] < row.difference < row.over_items[1]
    assert row.verdict == "B is higher"
    assert compare_by_metric("small", "large")["plain"].verdict == "A is higher"
    mean = (row.difference + rows["tuned"].difference) / 2
    assert rows["spearman"].difference == pytest.approx(mean)


def test_probe_difference_matches_metrics(study):
    weak_probe, strong_probe = study.add_probe("weak", 1), study.add_probe("strong", 0.2)
    for metric, row in compare_by_metric("weak", "strong").items():
        expected = strong_probe["metrics"][metric] - weak_probe["metrics"][metric]
        assert row.difference == pytest.approx(expected, abs=1e-4)
        assert (row.items, row.verdict) == (40, "B is higher")


def test_probes_are_compared_at_chosen_and_shared_layers(study):
    weak_probe, strong_probe = study.add_probe("weak", 1), study.add_probe("strong", 0.2)
    strong_probe["details"]["chosen"]["distance"]["layer"] = 3
    write_json(Path("data/scores/probes/strong/details.json"), strong_probe["details"])
    row = compare_by_metric("weak", "strong")["uuas"]
    assert (row.a.layers, row.b.layers) == ((2,), (3,))
    a, b = (
        np.array([cell["test"]["uuas"] for cell in run["details"]["grid"] if cell["rank"] == 8])
        for run in (weak_probe, strong_probe)
    )
    assert [layer_row.difference for layer_row in row.by_layer] == pytest.approx(b - a, abs=1e-4)
    assert all(
        layer_row.over_items[0] < layer_row.difference < layer_row.over_items[1]
        for layer_row in row.by_layer
    )
    output = CliRunner().invoke(build_app(), ["compare", "weak", "strong"]).stdout
    selected_row, *by_layer = (
        line.split() for line in output.splitlines() if line.startswith("uuas")
    )
    assert "layer of A" in output and selected_row[2:4] == ["2", "3"]
    assert [line[2] for line in by_layer] == ["0", "1", "2", "3"]


def test_compare_reads_probe_scores_of_release_0_1_0(study):
    _, items, details = study.add_probe("old", 1).values()
    study.add_probe("new", 0.2)
    del items["cells"]
    details |= details.pop("chosen")
    write_json(Path("data/scores/probes/old/items.json"), items)
    write_json(Path("data/scores/probes/old/details.json"), details)
    row = compare_by_metric("old", "new")["uuas"]
    assert (row.verdict, row.a.layers, row.by_layer) == ("B is higher", (2,), [])


def test_record_type_depends_on_group_not_on_keys(study):
    scores = study.add_model("model", 0.3)
    scores.details.update(top=[], grid=[], layers=[])  # A shape's `figure_data` may use any key.
    scores.write(Path("data/scores/models/model"))
    assert list(Results.read(study.params, Path("data/scores")).models) == ["model"]
    assert compare_by_metric("model", "model")["plain"].difference == 0


@pytest.mark.slow
def test_compare_includes_label_and_control_metrics(study):
    study.add_trained_probe("a", ranks=[4], control_tasks=True)
    study.add_trained_probe("b", ranks=[2], control_tasks=True, seed=1)
    a, b = (read_json(Path("data/scores/probes", name, "metrics.json")) for name in "ab")
    rows = compare_by_metric("a", "b")
    assert set(rows) == set(a) - {"layer"} >= {"uas", "las", "upos", "selectivity", "compression"}
    for metric, row in rows.items():
        assert (row.a.mean, row.b.mean) == pytest.approx((a[metric], b[metric]), abs=1e-4)
        is_tested = "compression" not in metric
        assert (row.over_items is not None, row.verdict != "not tested") == (is_tested, is_tested)


def test_composed_and_known_words_are_scored_separately(study):
    pairs = [[f"word{i}", f"word{i + 1}" if i % 3 else "xyz"[i % 2 :] + "a" * i] for i in range(30)]
    ratings = np.random.default_rng(0).permutation(30)
    benchmarks = {"set": Benchmark("similarity", pairs, ratings.tolist())}
    models = {
        name: study.add_model(name, 0.3, seed, shape, benchmarks=benchmarks)
        for seed, (name, shape) in enumerate(
            {"a": "subwords", "b": "subwords", "c": "vectors"}.items()
        )
    }
    predicted, is_known = np.array(models["a"].items["set"]["predicted"]), np.arange(30) % 3 > 0
    known_items, composed_items = (
        spearmanr(ratings[selection], predicted[selection]).statistic
        for selection in (is_known, ~is_known)
    )
    rows = compare_by_metric("a", "b")
    assert {name: row.items for name, row in rows.items()} == {"set": 30, "set, known words": 20}
    assert rows["set, known words"].a.mean == pytest.approx(known_items)
    assert [(row.items, row.a.mean) for row in compare_entries("a", "c")] == [
        (20, pytest.approx(known_items))
    ]

    rows = build_composed_word_table(models).rows
    assert [row[2:4] for row in rows] == [["known", 20], ["composed", 10]] * 2
    assert [row[4].estimate.value for row in rows[:2]] == pytest.approx(
        [known_items, composed_items]
    )


@pytest.mark.slow
@pytest.mark.parametrize("commit_study", ["directories", "files"], indirect=True)
def test_compare_reads_revisions_and_validates_seeds(study, commit_study):
    scores = []
    for seed in range(3):
        study.params |= {"seed": seed, "my_stage": {"rate": seed}}  # `my_stage` is user-defined.
        runs = study.add_model("a", 0.3, seed), study.add_model("b", 0.3, seed + 3)
        scores.append([run.metrics["plain"] for run in runs])
        commit_study(f"seed{seed}")
    a, b = np.transpose(scores)

    row = compare_by_metric("a@seed0", "a")["plain"]
    assert (row.a.mean, row.b.mean) == pytest.approx((a[0], a[2]), abs=1e-4)
    assert row.a.spread is row.over_seeds is None

    row = compare_by_metric("a@seed0,seed1,seed2", "b@seed0,seed1,workspace")["plain"]
    assert (row.a.mean, row.b.spread) == pytest.approx((a.mean(), b.std(ddof=1)), abs=1e-4)
    welch = ttest_ind(b, a, equal_var=False).confidence_interval()
    assert row.over_seeds == pytest.approx(welch, abs=1e-3)
    assert row.scope == "settings" and "95% over items and seeds" in format_differences([row])

    with pytest.raises(UserError, match="seed2 and workspace both have seed 2"):
        compare_by_metric("a@seed2,workspace", "b")
    study.add_model("a", 0.5)
    with pytest.raises(UserError, match=r"differ in models\.a\.noise"):
        compare_by_metric("a@seed0,workspace", "b")
    with pytest.raises(UserError, match="sead0.*Name a branch"):
        compare_by_metric("a@sead0", "b")
    shutil.rmtree(".dvc/cache")
    with pytest.raises(UserError, match="models/a at seed0 are missing"):
        compare_by_metric("a@seed0", "b")


@pytest.mark.slow
@pytest.mark.parametrize("commit_study", ["directories", "files"], indirect=True)
def test_unpushed_scores_raise_user_error_without_log_output(study, commit_study, tmp_path, caplog):
    study.add_model("a", 0.3)
    (tmp_path / "store").mkdir()
    Path(".dvc/config").write_text(f"[core]\nremote = s\n['remote \"s\"']\nurl = {tmp_path}/store")
    commit_study("other")
    shutil.rmtree(".dvc/cache")
    with pytest.raises(UserError, match="dvc push --all-branches"):
        compare_by_metric("a", "a@other")
    assert not [record for record in caplog.records if record.levelname != "INFO"]


@pytest.mark.slow
def test_runs_may_differ_in_probe_seed_but_not_split_seed(study, commit_study):
    for seed in 0, 1:
        study.add_model("model", 0.3)
        study.add_probe("probe", 0.3 + seed / 10)
        study.params["probes"]["probe"] = {"seed": 1} if seed else {}
        study.write_params()
        commit_study(f"seed{seed}")
    assert compare_by_metric("probe@seed0,seed1", "probe")["uuas"].over_seeds
    with pytest.raises(UserError, match="both have seed 0"):
        compare_by_metric("model@seed0,seed1", "model")
    study.params["treebanks"]["sample"]["split_seed"] = 1
    study.write_params()
    with pytest.raises(UserError, match="differ in treebanks.sample.split_seed"):
        compare_by_metric("probe@seed0,workspace", "probe")


@pytest.mark.slow
def test_random_encoder_uses_own_seed_instead_of_study_seed(study, commit_study):
    for name, seed, encoder_seed in ("first", 0, 0), ("same", 1, 0), ("other", 0, 1):
        study.add_probe("probe", 0.3 + encoder_seed / 10)
        study.params["seed"] = seed
        study.params["probes"]["probe"] = {"encoder": "untrained", "seed": 5}
        study.params["encoders"] = {"untrained": {"control": "random_lstm", "seed": encoder_seed}}
        study.write_params()
        commit_study(name)
    assert compare_by_metric("probe@first,other", "probe")["uuas"].over_seeds
    with pytest.raises(UserError, match="first and same both have seed"):
        compare_by_metric("probe@first,same", "probe")


@pytest.mark.slow
@pytest.mark.parametrize("commit_study", ["directories", "files"], indirect=True)
def test_snapshot_reads_coverage_from_git(study, commit_study):
    study.add_model("a", 0.3)
    Path("plots").mkdir()
    write_plots(Results.read(study.params, Path("data/scores")), Path("plots"))
    commit_study("scored")
    shutil.rmtree(".dvc/cache")
    assert Snapshot.read(Revision.find("scored")).coverage["models/a"]["plain"] == (150, 200)


@pytest.mark.slow
def test_seed_variance_makes_difference_insignificant(study, commit_study):
    for seed, noise_sd in enumerate([0.02, 0.3]):
        study.params["seed"] = seed
        study.add_model("constant", 0.6)
        study.add_model("variable", noise_sd)
        study.params["models"]["variable"] = {}
        study.write_params()
        commit_study(f"seed{seed}")
    row = compare_by_metric("constant", "variable@seed0,seed1")["plain"]
    assert row.over_items[0] > 0 > row.over_seeds[0]
    assert row.verdict == "within noise"


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("glvoe", "glove", "Did you mean 'glove'"),
        ("glove", "probes/bert", "not of one kind"),
        ("bert", "glove", "could be models/bert or probes/bert"),
        ("probes/bert", "japanese", "no item in common"),
        ("unscored", "glove", "Run `dvc repro`"),
    ],
)
def test_invalid_side_raises_user_error(study, a, b, message):
    study.params["models"]["unscored"] = {}
    for name in "glove", "bert":
        study.add_model(name, 0.3)
    study.add_probe("bert", 0.3)
    study.add_probe("japanese", 0.3, "transfers", treebank_seed=1)
    with pytest.raises(UserError, match=message):
        compare_by_metric(a, b)


def test_command_prints_table_or_json_from_subdirectory(study, monkeypatch):
    weak_probe, strong_probe = study.add_model("weak", 0.6), study.add_model("strong", 0.1)
    monkeypatch.chdir(Path("data"))
    app, command = build_app(), ["compare", "weak", "strong"]
    line = next(
        row for row in CliRunner().invoke(app, command).stdout.split("\n") if "tuned" in row
    )
    expected = [150, weak_probe.metrics["tuned"], strong_probe.metrics["tuned"]]
    assert [float(cell) for cell in line.split()[1:4]] == pytest.approx(expected, abs=6e-4)
    assert line.endswith("this run of B is higher")
    rows = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["rows"]
    assert (rows[0]["verdict"], rows[0]["scope"]) == ("B is higher", "runs")
    assert rows[0]["b"]["mean"] == pytest.approx(strong_probe.metrics["tuned"], abs=1e-4)
