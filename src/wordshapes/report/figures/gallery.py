"""Groups of figures, their series styles, and their SVG and PDF files."""

import atexit
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import matplotlib
import typst

from wordshapes.core.errors import log_message
from wordshapes.plotting.figures import FONTS, SvgFigure, assign_colors

Styles = dict[str, dict[str, Any]]  # `color` and `marker`, by series name

_MARKERS = "os^Dv<P>X"  # 9 markers and 8 colors give 72 distinct styles.
_TYPST_PAGE = b"#set page(width: auto, height: auto, margin: 0pt)\n#image(bytes(sys.inputs.svg))"
_FONT_SCALE = 0.88  # DejaVu Sans at this scale is as wide as Helvetica, which the layout assumes.


@dataclass(frozen=True)
class Gallery:
    """Figures under one title."""

    title: str
    caption: str
    figures: Sequence[SvgFigure]
    is_collapsed: bool = False

    def write(self, directory: Path) -> None:
        """Write each figure in `directory`, as SVG and as PDF."""
        directory.mkdir(exist_ok=True)
        for figure in self.figures:
            (directory / f"{figure.name}.svg").write_bytes(figure.svg.encode())
            if pdf := _convert_to_pdf(figure):
                (directory / f"{figure.name}.pdf").write_bytes(pdf)


def assign_styles(names: Sequence[str]) -> Styles:
    """Return a color and a marker for each of `names`."""
    pairs = zip(assign_colors(names).items(), cycle(_MARKERS))
    return {name: {"color": color, "marker": marker} for (name, color), marker in pairs}


def _convert_to_pdf(figure: SvgFigure) -> bytes | None:
    """Return `figure` as a PDF with embedded fonts, or None if no font has one of its glyphs."""
    inputs = {"svg": re.sub(r"<[^>]*font-[^>]*>", _replace_fonts, figure.svg)}
    for include_system_fonts in False, True:
        try:  # PDF/A makes a missing glyph an error.
            return typst.compile(
                _TYPST_PAGE,
                font_paths=_load_fonts(include_system_fonts),
                sys_inputs=inputs,
                pdf_standards=["1.5", "a-2b"],
                pdf_tags=False,
                timestamp=0,
            )
        except typst.TypstError as error:
            reason = error.message
    log_message(
        f"warning: the figure {figure.name} has no PDF ({reason}). Install a font that has this "
        'text. For Japanese, run: pip install "wordshapes[japanese]"'
    )
    return None


def _replace_fonts(tag: re.Match[str]) -> str:
    text = tag[0].replace(FONTS, "DejaVu Sans, IPAexGothic")
    pattern = r'(font-size(?:: |="))([\d.]+)'
    return re.sub(pattern, lambda size: f"{size[1]}{float(size[2]) * _FONT_SCALE:g}", text)


@cache
def _load_fonts(include_system_fonts: bool) -> typst.Fonts:
    """Return DejaVu Sans, and the font of the `japanese` extra if it is installed."""
    # Typst reads whole directories, and matplotlib's has a font of placeholders for every glyph.
    directories = [Path(mkdtemp())]
    atexit.register(shutil.rmtree, directories[0], ignore_errors=True)
    for name in "DejaVuSans.ttf", "DejaVuSans-Bold.ttf":
        shutil.copyfile(Path(matplotlib.get_data_path(), "fonts/ttf", name), directories[0] / name)
    if (package := find_spec("matplotlib_fontja")) and package.origin:
        directories.append(Path(package.origin).parent)
    return typst.Fonts(include_system_fonts, include_embedded_fonts=False, font_paths=directories)
