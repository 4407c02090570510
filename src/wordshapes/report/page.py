"""Writes report/: a self-contained HTML page, and its tables and figures as files."""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from wordshapes.plotting.figures import SvgFigure, use_figure_style
from wordshapes.report import contrasts, minimal_pairs, seeds, warm_starts
from wordshapes.report.csv_files import write_predictions
from wordshapes.report.figures import curves, shapes, trees
from wordshapes.report.figures.gallery import Gallery, Styles, assign_styles
from wordshapes.report.findings import Findings, build_findings
from wordshapes.report.lookup import Lookup, build_tree_lookup, build_word_lookup
from wordshapes.report.results import Probes, Results
from wordshapes.report.statistics.probes import AXES
from wordshapes.report.statistics.rankings import Rankings, rank_by_benchmark
from wordshapes.report.statistics.words import SharedItems, select_shared_items
from wordshapes.report.tables import cells, provenance
from wordshapes.report.tables import probes as probe_tables
from wordshapes.report.tables import words as word_tables
from wordshapes.report.tables.table import Table, has_long_word, is_paragraph

Block = Findings | Lookup | contrasts.Notice | Table | SvgFigure | Gallery

TEMPLATE_DIRECTORY = Path(__file__).parent
MEDIA_TYPES = {
    ".csv": "text/csv",
    ".tex": "application/x-tex",
    ".svg": "image/svg+xml",
    ".pdf": "application/pdf",
}


def write_report(results: Results, directory: Path) -> None:
    """Write index.html, tables/, figures/ and predictions/ for `results` in `directory`."""
    with use_figure_style():
        sections = {title: _collect_blocks(blocks) for title, blocks in _iter_sections(results)}
    sections = {title: blocks for title, blocks in sections.items() if blocks}
    for block in chain(*sections.values()):
        if isinstance(block, Table | Gallery):
            block.write(directory / ("tables" if isinstance(block, Table) else "figures"))
    write_predictions(results, directory / "predictions")
    page = _render_page(sections, _select_language(results), directory)
    (directory / "index.html").write_text(page, encoding="utf-8", newline="\n")


def _iter_sections(results: Results) -> Iterator[tuple[str, Iterable[Block]]]:
    models = results.models
    styles = assign_styles([*models, *results.probes, *results.encoders])
    # "bert (layer 7)" has the style of "bert".
    styles |= {label: styles[label.partition(" (")[0]] for label in results.word_models}
    shared_items = select_shared_items(results.word_models)
    rankings = rank_by_benchmark(results.word_models, shared_items)
    yield "Findings", [build_findings(results, shared_items, rankings)]
    yield "Words", [build_word_lookup(results), word_tables.build_query_table(models)]
    yield "Scores", _iter_word_blocks(results, shared_items, rankings, styles)
    yield "Contrasts", chain(*(contrasts.build_blocks(*pair) for pair in results.contrasts.items()))
    yield "Shapes", [shapes.draw_word_maps(models), *shapes.draw_shape_figures(models)]
    yield "Training", curves.draw_training_curves(models, styles)
    if probes := results.probes:
        yield "Probes", _iter_probe_blocks(probes, styles)
        yield "Trees", [build_tree_lookup(probes), *trees.draw_sample_trees(probes)]
    yield "Pairs", minimal_pairs.build_blocks(results)
    yield "Seeds", seeds.build_blocks(results)
    yield "Settings", provenance.build_tables(results)


def _iter_word_blocks(
    results: Results, shared_items: SharedItems, rankings: Rankings, styles: Styles
) -> Iterator[Block]:
    models = results.word_models
    yield (table := word_tables.build_score_table(models, shared_items))
    yield word_tables.build_ranking_table(rankings)
    yield curves.draw_dot_plot(table, "score", styles, "At a glance")
    yield from warm_starts.build_tables(results.models)
    yield word_tables.build_weat_table(results.models)
    yield word_tables.build_composed_word_table(results.models)
    yield word_tables.build_per_model_table(models)
    yield word_tables.build_box_similarity_table(models, shared_items)
    yield from word_tables.build_section_tables(results.models, shared_items)
    table = word_tables.build_frequency_table(models, shared_items)
    title = "Similarity by the rarer word's count"
    yield curves.draw_dot_plot(table, "mean Spearman", styles, title)
    yield table
    yield from curves.draw_encoder_curves(results.encoders, styles)


def _iter_probe_blocks(probes: Probes, styles: Styles) -> Iterator[Block]:
    yield probe_tables.build_score_table(probes)
    yield probe_tables.build_control_table(probes)
    yield probe_tables.build_best_layer_table(probes)
    for axis in AXES:
        yield from curves.draw_probe_curves(probes, axis, styles)
        yield from probe_tables.build_curve_tables(probes, axis)
    breakdowns = list(probe_tables.build_breakdown_tables(probes))
    for table in breakdowns:
        if any(str(row[0])[0].isdecimal() for row in table.rows):  # numeric categories only
            plot = curves.draw_dot_plot(table, table.title.partition(" by ")[0], styles)
            yield from (replace(f, title=plot.title, caption=plot.caption) for f in plot.figures)
    yield from breakdowns


def _collect_blocks(blocks: Iterable[Block]) -> list[Block]:
    """Return the non-empty `blocks`, with consecutive figures merged into one gallery."""
    collected: list[Block] = []
    for is_figure, group in groupby(filter(_has_content, blocks), lambda b: type(b) is SvgFigure):
        members: list[Any] = list(group)
        collected += [Gallery("", "", members)] if is_figure else members
    return collected


def _has_content(block: Block) -> bool:
    match block:
        case Table(rows=parts) | Gallery(figures=parts):
            return bool(parts)
        case Lookup(data=data):
            return any(data.values())
        case Findings():
            return any(block)
    return True


def _select_language(results: Results) -> str:
    """Return the page's `lang`, which selects Japanese glyphs for CJK unified ideographs."""
    corpora = results.params["corpora"].values()
    is_japanese = any((c.get("tokenize") or {}).get("tokenizer") == "japanese" for c in corpora)
    return "ja" if is_japanese else "en"


def _read_data_url(path: Path) -> str | None:
    if not path.exists():
        return None
    return f"data:{MEDIA_TYPES[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"


def _render_page(sections: dict[str, list[Block]], language: str, directory: Path) -> str:
    loader = FileSystemLoader(TEMPLATE_DIRECTORY)
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    jinja.tests["instance_of"] = lambda value, class_name: type(value).__name__ == class_name
    jinja.tests["paragraph"] = is_paragraph
    jinja.tests["long_word"] = has_long_word
    jinja.tests["single_word"] = lambda cell: isinstance(cell, str) and " " not in cell
    jinja.filters["is_text_column"] = cells.is_text_column
    jinja.filters["format_cell"] = cells.format_cell
    jinja.filters["read_data_url"] = lambda path: _read_data_url(directory / path)
    tables = (block for block in chain(*sections.values()) if isinstance(block, Table))
    widths = sorted({table.displayed.min_width for table in tables})
    # The page's Content Security Policy allows only the script with this digest.
    script = (TEMPLATE_DIRECTORY / "page.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return jinja.get_template("page.html").render(
        language=language, sections=sections, widths=widths, script=script, digest=digest
    )
