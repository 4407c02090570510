"""Every table compiles by the command in its header, and fits an `article` page."""

import re
import shutil
import subprocess

import pytest

from wordshapes.evaluation.intervals import Estimate
from wordshapes.report.tables.cells import Score
from wordshapes.report.tables.table import Table

REQUIRED_PACKAGES = ["booktabs.sty", "lmodern.sty", "luatexja.sty", "luaotfload.sty"]
requires_latex = pytest.mark.skipif(
    not (shutil.which("lualatex") and shutil.which("kpsewhich"))
    or subprocess.run(["kpsewhich", *REQUIRED_PACKAGES], capture_output=True).returncode,
    reason="needs LaTeX, with booktabs, lmodern and luatexja",
)
pytestmark = [pytest.mark.slow, requires_latex]


def find_latex_warnings(tables, directory):
    """Compile `tables` in `directory`, with one LaTeX process for each command template."""
    inputs_by_template = {}
    for name, content in tables.items():
        (directory / f"{name}.tex").write_bytes(content)
        command = re.search(r"^% To make a PDF: (.*)", content.decode(), re.M)[1]
        assert f"-jobname={name} " in command
        template = command.replace(f"={name} ", "=all ").replace(rf"\input{{{name}.tex}}", "TABLES")
        inputs_by_template.setdefault(template, []).append(rf"\input{{{name}.tex}}\clearpage")
    warnings = []
    for template, inputs in inputs_by_template.items():
        command = template.replace("TABLES", "".join(inputs))
        process = subprocess.run(command, shell=True, cwd=directory, input=b"", capture_output=True)
        log = (directory / "all.log").read_text(errors="replace")
        assert process.returncode == 0 and "Output written on all.pdf" in log, log[-2000:]
        warnings += re.findall(r"^(?:Overfull|Missing character).*\n.*", log, re.M)
    return warnings


def test_every_table_compiles_without_overfull_boxes(report_files, tmp_path):
    score = Score(Estimate(-0.5, -0.888, -0.222), 1.0, has_low_coverage=True)
    header = ["name", "text", *(f"a-model-with-a-long-name-{number}" for number in range(12))]
    rows = [["W" * 40, 'say "é" ß ł ș ệ \\ {~^} 10–20 ' * 9, *[score] * 12]] * 40
    Table("wide", "Wide † and long", "“Caption”", header, rows).write(tmp_path)
    Table("long", "", "", ["[a]", "score"], [["*", score]] * 90).write(tmp_path)
    Table("large", "", "", header[:7], [["row", *[score] * 6]] * 150).write(tmp_path)
    tables = {
        path[14:-4]: content for path, content in report_files.items() if path.endswith(".tex")
    }
    assert b"lualatex" in tables["contrast.eras"] and tables["by-frequency"].isascii()
    tables |= {name: (tmp_path / f"{name}.tex").read_bytes() for name in ("wide", "long", "large")}
    assert b"longtable}{lr}" in tables["long"] and tables["large"].count(b"scalebox") > 1
    assert find_latex_warnings(tables, tmp_path) == []


def test_overfull_table_is_detected(report_files, tmp_path):
    widened_table = re.sub(
        rb"tabcolsep\}\{4pt", b"tabcolsep}{40pt", report_files["report/tables/by-frequency.tex"]
    )
    assert "Overfull" in find_latex_warnings({"by-frequency": widened_table}, tmp_path)[0]
