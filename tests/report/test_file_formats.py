import re
from itertools import combinations
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.patches import Rectangle

from wordshapes.contrasts.outputs import write_contrast
from wordshapes.contrasts.settings import ContrastSettings
from wordshapes.evaluation.intervals import Estimate
from wordshapes.plotting.figures import SvgFigure, create_figure, render_svg, use_figure_style
from wordshapes.plotting.labels import label_points
from wordshapes.probes.drawing import (
    Annotation,
    draw_directed_svg,
    draw_directed_tikz,
    draw_undirected_svg,
)
from wordshapes.report.figures.gallery import Gallery
from wordshapes.report.tables.cells import Score
from wordshapes.report.tables.table import Table


def test_table_writes_csv_and_latex(tmp_path):
    rows = [
        ["[a]_50% & $", 1200, Score(Estimate(-0.12345, -0.2, 0.01), 0.999)],
        ["-京都", 3, Score(Estimate(None, None, None), 0.0, has_low_coverage=True)],
    ]
    Table("t", "Title", "Caption.", ["set", "items", "my_model"], rows).write(tmp_path)
    assert (tmp_path / "t.csv").read_text(encoding="utf-8").splitlines() == [
        "\ufeffset,items,my_model,my_model low,my_model high,my_model coverage",
        "[a]_50% & $,1200,-0.1235,-0.2,0.01,0.999",
        "'-京都,3,,,,0.0",
    ]
    lines = (tmp_path / "t.tex").read_text(encoding="utf-8").splitlines()
    assert lines[lines.index(r"\begin{tabular}{lrr}") + 1 : -1] == [
        r"\toprule",
        r"set & items & my\_model \\",
        r"\midrule",
        r"{}[a]\_50\% \& \$ & 1,200 & $-$0.123 \\",
        r" &  & [$-$0.200, 0.010] \\",
        r"-京都 & 3 & -- \\",
        r"\bottomrule",
        r"\end{tabular}\par",
    ]


@pytest.mark.slow
def test_wide_table_is_one_tabular_without_cell_macros(report_files):
    text = report_files["report/tables/word-scores.tex"].decode()
    [body] = re.findall(r"^\\begin\{tabular\}\{[lr]+\}$(.*?)\\end", text, re.M | re.S)
    assert set(re.findall(r"\\([a-z]+)", body)) == {"toprule", "midrule", "bottomrule", "dag"}
    assert "points & boxes & imported" in body


def test_figure_with_missing_glyph_has_no_pdf(tmp_path, capsys):
    svg = draw_undirected_svg(["a", "\U0003fff0"], [0, 1])
    Gallery("", "", [SvgFigure("tree", "", "", svg)]).write(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["tree.svg"]
    assert "the figure tree has no PDF" in capsys.readouterr().err


def test_crossing_arcs_have_distinct_levels():
    rng, words = np.random.default_rng(0), list("abcdefghijkl")
    for _ in range(20):
        heads = [0, *(int(rng.integers(index)) + 1 for index in range(1, len(words)))]
        svg = draw_directed_svg(words, Annotation(heads), Annotation())
        segments = np.array(re.findall(r'd="M(\S+) \S+V(\S+)H(\S+)V', svg), float)
        assert len(segments) == len(words)
        for (a, y, b), (c, other_y, d) in combinations(segments, 2):
            assert y != other_y or max(a, b) < min(c, d) or max(c, d) < min(a, b)
    tikz = draw_directed_tikz(words[:4], Annotation([0, 1, 1, 2]), Annotation())
    assert re.findall(r"edge height=(\d)ex", tikz) == ["3", "6", "3"]


def test_contrast_csv_escapes_formulas(tmp_path):
    row = {"word": "=1+1", "z": 4.0, "q": 0.01, "effect": -0.5, "p": 0.001}
    for label in "ab":
        row |= {f"count_{label}": 9, f"near_{label}": ["@x", "y"], f"lines_{label}": ["-1 [=1+1]"]}
    contrast = SimpleNamespace(
        table=pl.DataFrame([row]), groups=[{"label": "a"}, {"label": "b"}], min_q=None
    )
    settings = ContrastSettings(model="m", by="year", groups=["a", "b"])
    write_contrast(contrast, pl.DataFrame(), settings, tmp_path)
    cells = (tmp_path / "words.csv").read_text("utf-8-sig").splitlines()[1].split(",")
    assert cells[:8] == ["'=1+1", "4.0", "0.01", "-0.5", "0.001", "9", "'@x y", "'-1 [=1+1]"]


def test_label_avoids_box_edges():
    with use_figure_style():
        figure, axes = create_figure(4)
        axes.set(xlim=(-1, 1), ylim=(-1, 1))
        box = axes.add_patch(Rectangle((0.06, -0.05), 0.5, 0.5))
        label_points(figure, axes, ["river"], np.zeros((1, 2)), ["black"])
        assert not axes.texts[0].get_window_extent().overlaps(box.get_window_extent())


def test_labels_are_kept_when_box_edges_are_unavoidable():
    words = [f"word{index}" for index in range(12)]
    corners = np.linspace((-0.9, -0.9), (0, 0), len(words))
    with use_figure_style():
        figure, axes = create_figure(4)
        axes.set(xlim=(-1, 1), ylim=(-1, 1))
        for left in np.linspace(-1, 1, 30):  # The gaps between edges are narrower than a label.
            axes.add_patch(Rectangle((left, -1), 2, 2))
        label_points(figure, axes, words, corners, ["black"] * len(words))
    assert [text.get_text() for text in axes.texts] == words


def test_labels_of_one_point_are_escaped_and_do_not_overlap():
    words = ["</svg>", "$x^2$", "京都", "bell\a", "font-family: serif", "river", "bank"]
    with use_figure_style():
        figure, axes = create_figure(4)
        axes.set(xlim=(-1, 1), ylim=(-1, 1))
        label_points(figure, axes, words, np.zeros((7, 2)), ["black"] * 7)
        svg = render_svg("name", "", "", figure).svg
        boxes = [text.get_window_extent().padded(-2) for text in axes.texts]
    expected = {word.replace("\a", "\ufffd") for word in words}
    assert expected <= set(ElementTree.fromstring(svg).itertext())
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 7
