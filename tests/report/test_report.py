import csv
import re
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from scipy.stats import spearmanr

from stages.baseline import main as write_baseline
from stages.report import main as run_report_stage
from wordshapes.core.settings import read_params
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.probes.registry import select_tracked_metrics
from wordshapes.report.statistics.differences import compare_models
from wordshapes.report.statistics.words import select_shared_items
from wordshapes.report.tables import words as word_tables
from wordshapes.storage.files import read_json

ROOT = Path(__file__).parents[2]
SCRIPT_WORD = "<script>alert(1)</script>"


def parse_csv(content):
    return list(csv.DictReader(content.decode("utf-8-sig").splitlines()))


@pytest.mark.slow
def test_baseline_file_covers_all_punctuation_rules(full_study, monkeypatch):
    monkeypatch.chdir(full_study.root)
    write_baseline(full_study.params, "sample")
    tracked_metrics = read_json(Path("metrics/baselines/sample.json"))
    rules = set()
    for path in Path("data/scores").glob("*/*/details.json"):
        details = read_json(path)
        if "left_to_right" in details and details["encoder"]["treebank"] == "sample":
            rules.add(rule := details["settings"]["punctuation"])
            assert (
                details["left_to_right"].items()
                <= tracked_metrics.get(rule, tracked_metrics).items()
            )
    assert rules == {"upos", "xpos"}


@pytest.mark.slow
def test_las_detail_metrics_are_not_tracked(full_study):
    scores = read_json(full_study.root / "data/scores/probes/labelled/metrics.json")
    untracked_keys = scores.keys() - select_tracked_metrics(scores).keys()
    assert untracked_keys == {"label_accuracy", "depprobe_uas", "depprobe_las"}


@pytest.mark.slow
def test_plots_use_chosen_layer_and_rank(full_study, report_files):
    grid = read_json(full_study.root / "data/scores/probes/bert/details.json")["grid"]
    for axis, fixed_axis, choice in ("layer", "rank", 8), ("rank", "layer", 2):
        curve = [
            row for row in parse_csv(report_files[f"plots/by-{axis}.csv"]) if row["name"] == "bert"
        ]
        expected = [
            (cell[axis], cell["test"]["nspr"]) for cell in grid if cell[fixed_axis] == choice
        ]
        assert [(int(row[axis]), float(row["nspr"])) for row in curve] == expected
    assert report_files["plots/loss.csv"].startswith(
        b"name,epoch,loss\npoints,1,3.0\npoints,2,2.5\n"
    )


@pytest.mark.slow
def test_tasks_without_rank_are_omitted_from_rank_curves(report_files):
    scores = {
        row["probe"]: row for row in parse_csv(report_files["report/tables/probe-scores.csv"])
    }
    assert "rank" in scores["labelled"]["head task"]
    assert "rank" not in scores["labelled"]["upos task"]
    columns = parse_csv(report_files["report/tables/by-rank.labelled.csv"])[0]
    assert {"UAS", "LAS"} <= set(columns) and "UPOS accuracy" not in columns
    assert "report/figures/by-rank-upos.svg" not in report_files


@pytest.mark.slow
def test_plot_files_have_columns_named_in_dvc_yaml(report_files):
    for plot in yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["plots"]:
        [axes] = plot.values()
        [(path, column)] = axes["y"].items()
        assert {axes["x"], column} <= set(columns := parse_csv(report_files[path])[0])
        if axes["template"] != "bar_horizontal":  # a built-in template of DVC
            assert "name" in columns
            assert read_json(ROOT / axes["template"])["data"]["values"] == "<DVC_METRIC_DATA>"


@pytest.mark.slow
def test_table_scores_match_metrics_and_have_intervals(full_study, report_files):
    def assert_score(row, column, expected):
        assert float(row[column]) == pytest.approx(expected, abs=1.1e-4)
        assert float(row[f"{column} low"]) <= expected <= float(row[f"{column} high"])

    table = parse_csv(report_files["report/tables/own-scores.csv"])
    for label, entry in ("boxes", "models/boxes"), ("bert (layer 1)", "encoders/bert"):
        metrics = read_json(full_study.root / "data/scores" / entry / "metrics.json")
        scored_rows = [row for row in table if row["model"] == label and row["score"]]
        scored_rows = [row for row in scored_rows if not row["benchmark"].startswith("sets at 10")]
        assert len(scored_rows) >= 3
        for row in scored_rows:
            assert_score(row, "score", metrics[row["benchmark"]])

    probe, baseline, *_ = parse_csv(report_files["report/tables/probe-scores.csv"])
    directory = full_study.root / "data/scores/probes/bert"
    left_to_right = read_json(directory / "details.json")["left_to_right"]
    for row, metrics in (probe, read_json(directory / "metrics.json")), (baseline, left_to_right):
        for column in "UUAS", "DSpr", "root accuracy", "NSpr":
            assert_score(row, column, metrics[column.lower().replace(" ", "_")])


@pytest.mark.slow
def test_scores_in_one_row_use_shared_items(full_study, report_files):
    def read_items(model, benchmark):
        return read_json(full_study.root / f"data/scores/models/{model}/items.json")[benchmark]

    def compute_scipy_score(benchmark, column="predicted", counts=range(1, 1000)):
        boxes, shared_ids = read_items("boxes", benchmark), read_items("imported", benchmark)["ids"]
        mask = np.isin(boxes["ids"], shared_ids) & np.isin(boxes["count"], counts)
        gold, predicted = np.array([boxes["gold"], boxes[column]])[:, mask]
        return spearmanr(gold, predicted).statistic, mask.sum()

    def count_pairs(counts):
        return len(
            {
                frozenset(item.partition(" #")[0].split(" / "))
                for key in ("plain", "tuned")
                for item, count in zip(
                    *map(read_items("boxes", key).get, ["ids", "count"]), strict=True
                )
                if count in counts and item in read_items("imported", key)["ids"]
            }
        )

    def assert_row(row, column, score, count):
        assert (float(row[column]), int(row["items"])) == pytest.approx((score, count), abs=1e-4)

    table = {
        row["benchmark"]: row for row in parse_csv(report_files["report/tables/word-scores.csv"])
    }
    (plain_score, plain_count), (tuned_score, _) = (
        compute_scipy_score("plain"),
        compute_scipy_score("tuned"),
    )
    assert plain_count < len(read_items("boxes", "plain")["ids"])
    assert_row(table["plain"], "boxes", plain_score, plain_count)
    assert_row(
        table["similarity mean †"],
        "boxes",
        (plain_score + tuned_score) / 2,
        count_pairs(range(1, 1000)),
    )
    assert (table["plain"]["boxes coverage"], table["foreign"]["boxes"]) == ("0.75", "")
    published_rows = parse_csv(report_files["report/tables/box-scores.csv"])[2]
    assert_row(published_rows, "boxes, published", *compute_scipy_score("plain", "published"))

    scores, sizes = zip(
        *(compute_scipy_score(s, counts=range(20)) for s in ("plain", "tuned")), strict=True
    )
    rarest_rows = parse_csv(report_files["report/tables/by-frequency.csv"])[0]
    assert_row(rarest_rows, "boxes", np.average(scores, weights=sizes), count_pairs(range(20)))
    # Probes of two treebanks have no edge in common.
    assert "transfer" not in report_files["report/tables/uuas-by-relation.csv"].decode()
    assert "transfer" in report_files["report/tables/uuas-by-relation-3.csv"].decode()


def test_baseline_rows_use_shared_items(study):
    pairs = [[f"word{a}", f"word{b}"] for a in range(0, 54, 3) for b in (a + 1, 20) if a != b]
    benchmarks = {
        "hypernymy": Benchmark("hypernymy", pairs, [1, 0] * 18),
        "direction": Benchmark("direction", pairs, [1] * 36),
        "sets": Benchmark("sets", [[f"{a} | {b}", "word2"] for a, b in pairs], sections=["|"] * 36),
    }
    models = {
        "points": study.add_model("points", 0.2, benchmarks=benchmarks),
        "boxes": study.add_model(
            "boxes", 0.2, shape="boxes", vocabulary_size=35, benchmarks=benchmarks
        ),
    }
    table = word_tables.build_score_table(models, select_shared_items(models))
    values = {row[0]: [cell and cell.estimate.value for cell in row[3:]] for row in table.rows}
    assert list(values) == [
        *("hypernymy", "hypernymy, commoner word", "direction", "direction, commoner word"),
        *("sets", "sets at 10"),
    ]
    # Both vocabularies have word0 to word29, and word n has a count of 600 // (n + 6).
    counts = 600 // (np.array([[int(word[4:]) for word in pair] for pair in pairs[:20]]) + 6)
    expected = np.mean(np.sign(counts[:, 1] - counts[:, 0]) + 1) / 2
    assert values["direction, commoner word"] == [pytest.approx(expected)] * 2
    differences = compare_models([models["points"]], [models["boxes"]])
    assert [row.metric for row in differences] == ["hypernymy", "direction", "sets", "sets at 10"]
    for row in differences:
        assert [row.a.mean, row.b.mean] == pytest.approx(values[row.metric])
        assert row.over_items[0] < row.difference < row.over_items[1]


def test_low_coverage_model_is_excluded_from_shared_items(study):
    models = {
        "complete": study.add_model("complete", 0.2),
        "tiny": study.add_model("tiny", 0.2, vocabulary_size=20),
    }
    shared_items = select_shared_items(models)
    mean, *_ = word_tables.build_score_table(models, shared_items).rows
    pairs = [study.build_similarity_set(seed).rows for seed in (1, 2)]
    assert mean[2] == len({frozenset(pair) for pair_rows in pairs for pair in pair_rows})
    assert mean[3].estimate.value == pytest.approx(models["complete"].metrics["spearman"], abs=1e-4)
    assert mean[4].estimate.value is None
    assert mean[4].coverage == pytest.approx(models["tiny"].metrics["coverage"], abs=1e-4)
    sections = next(word_tables.build_section_tables(models, shared_items))
    assert [row[1] for row in sections.rows] == [9, 8]  # both have the first 17 questions


@pytest.mark.slow
def test_page_marks_sample_data_tuned_sets_and_low_coverage(page_html):
    assert "“sample” is model-labelled, and meant for a first run, not for findings" in page_html
    assert "“sets” are model-labelled" in page_html
    assert "† Settings were tuned on this set" in page_html
    table = page_html[page_html.index('id="table-word-scores"') :].partition("</table>")[0]
    low_coverage = {
        re.search(r'"text[^>]*>(.*?)<', row)[1]
        for row in table.split("<tr")[2:]
        if "low-coverage" in row
    }
    assert low_coverage == {"sparse", "foreign"}


@pytest.mark.slow
def test_words_are_escaped_in_every_format(report_files, page_html):
    assert SCRIPT_WORD not in page_html and page_html.count("<script") == 3
    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in page_html
    figures = {name: content for name, content in report_files.items() if name.endswith(".svg")}
    texts = {name: set(ElementTree.fromstring(svg).itertext()) for name, svg in figures.items()}
    for name in "tree-1-bert", "predicted-distances-bert":
        assert {SCRIPT_WORD, "=1+1", "$x_1$", "京都"} <= texts[f"report/figures/{name}.svg"]

    words = [row["word"] for row in parse_csv(report_files["report/predictions/probes/bert.csv"])]
    assert words[:4] == [SCRIPT_WORD, "'=1+1", "$x_1$", "京都"]
    for name, content in report_files.items():
        if name.startswith("report/") and name.endswith(".csv"):
            assert not re.search(rb'(^|,)"?=', content, re.MULTILINE), name
    latex = report_files["report/tables/sections-analogy.tex"].decode()
    assert r"\textless{}script\textgreater{}alert(1)" in latex.replace(r"\allowbreak{}", "")


@pytest.mark.slow
def test_prediction_files_contain_every_item(full_study, report_files):
    items = read_json(full_study.root / "data/scores/models/points/items.json")["plain"]
    predictions = parse_csv(report_files["report/predictions/models/points/plain.csv"])
    assert [float(row["predicted"]) for row in predictions] == items["predicted"]
    assert [row["item"].removeprefix("'") for row in predictions] == items["ids"]
    contrast = parse_csv(report_files["report/predictions/contrasts/eras.csv"])
    assert (len(contrast), contrast[-1]["z"], contrast[-1]["count in 令和"]) == (40, "-2.0", "261")
    table = parse_csv(report_files["report/predictions/neighbours/points.csv"])
    word, *neighbors = table[9].values()
    expected = [neighbor for neighbor, _ in full_study.build_model(0.2).most_similar(word, 8)]
    assert [neighbor.removeprefix("'") for neighbor in neighbors] == expected


@pytest.mark.slow
def test_ids_are_unique_and_links_resolve(report_files, page_html):
    ids = re.findall(r' id="([^"]+)"', page_html)
    assert len(ids) == len(set(ids))
    targets = re.findall('<a href="(.*?)"', page_html)
    assert {target.removeprefix("#") for target in targets} <= set(ids)
    links = re.findall(r'<a download="(.*?)" href="data:.*?;base64,(.*?)"', page_html)
    assert {name: b64decode(data) for name, data in links} == {
        Path(path).name: content
        for path, content in report_files.items()
        if path.startswith(("report/tables", "report/figures"))
    }


@pytest.mark.slow
def test_every_figure_has_pdf_with_embedded_fonts(report_files):
    names = {path.rpartition(".")[0] for path in report_files if path.startswith("report/figures")}
    assert len(names) > 30
    assert all(report_files[f"{name}.pdf"].startswith(b"%PDF-1.5") for name in names)
    fonts = re.findall(rb"/BaseFont ?/\w+\+(\w+)", report_files["report/figures/tree-1-bert.pdf"])
    assert set(fonts) == {b"DejaVuSans", b"IPAexGothic"}


@pytest.mark.slow
def test_report_is_reproducible_across_environments(full_study, report_files, tmp_path):
    (tmp_path / "matplotlibrc").write_text("font.size: 30\nsvg.fonttype: path\n")
    variables = {"PYTHONHASHSEED": "7", "OPENBLAS_NUM_THREADS": "1", "LC_ALL": "C"}
    assert full_study.run_report(MATPLOTLIBRC=str(tmp_path), **variables) == report_files


@pytest.mark.parametrize("content", ["nothing", "one model", "probes", "encoders"])
@pytest.mark.slow
def test_empty_sections_are_omitted(study, capsys, content):
    sections = ["settings"]
    if content == "one model":
        study.add_model("alone", 0.2, shape="boxes", vocabulary_size=1, benchmarks={})
        sections = ["findings", "words", "training", "settings"]  # One word has no map.
    elif content == "probes":
        study.add_probe("bert", 0.3)
        sections = ["findings", "probes", "trees", "settings"]
    elif content == "encoders":
        study.add_encoder("bert")
        sections = ["findings", "scores", "settings"]
    capsys.readouterr()
    run_report_stage(read_params(Path("params.yaml")))
    assert not capsys.readouterr().err
    html = Path("report/index.html").read_text("utf-8")
    assert re.findall(r'<section id="(\w+)"', html) == sections
    assert bool(parse_csv(Path("plots/by-layer.csv").read_bytes())) == (content == "probes")
