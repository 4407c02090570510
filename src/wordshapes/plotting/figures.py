"""The Matplotlib style of all figures, and deterministic SVG output."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from math import ceil

import matplotlib
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# The Okabe-Ito palette, which is distinguishable with color vision deficiency.
COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4c9b", "#222222"]
GRAY, TEXT_COLOR = "#6b7280", "#222222"
PAGE_WIDTH = 9.6  # in inches; half of it fits a phone (at 1 px per point) and LaTeX's `article`
LABEL_SIZE = 9  # in points; the minimum font size


_STYLE = {
    "svg.fonttype": "none",  # emit <text> elements, so that the viewer's fonts render any script
    "text.parse_math": False,  # $ is a literal character
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GRAY,
    "axes.formatter.useoffset": False,
    "grid.color": "#e5e7eb",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "figure.constrained_layout.wspace": 0.04,
    "figure.constrained_layout.hspace": 0.05,
    "legend.handletextpad": 0.4,
    "legend.fontsize": LABEL_SIZE,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.5,
    "lines.markersize": 4,
}
FONTS = "Helvetica, Arial, sans-serif"


@dataclass(frozen=True)
class SvgFigure:
    name: str  # the stem of its files
    title: str
    caption: str
    svg: str

    @property
    def width(self) -> int:
        """The viewBox width, which is the minimum width in pixels for legible text."""
        return ceil(float(self.svg.partition('viewBox="')[2].split()[2]))


@contextmanager
def use_figure_style() -> Iterator[None]:
    """Apply the package's style within the context, overriding the user's matplotlibrc."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Matplotlib's font is used only to measure the text.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def assign_colors(names: Sequence[str]) -> dict[str, str]:
    """Return a color for each distinct one of `names`, cycling through COLORS."""
    return dict(zip(dict.fromkeys(names), cycle(COLORS)))


def create_figure(height: float) -> tuple[Figure, Axes]:
    """Return a figure of half PAGE_WIDTH by `height` inches, and its axes."""
    figure = Figure((PAGE_WIDTH / 2, height), dpi=72, layout="constrained")
    return figure, figure.add_subplot()


def render_svg(name: str, title: str, caption: str, figure: Figure) -> SvgFigure:
    """Return `figure` as inline SVG with `title` and `caption`. `name` salts its element ids."""
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": name}):
        metadata = dict.fromkeys(("Date", "Creator", "Type", "Format"))
        figure.savefig(buffer, format="svg", metadata=metadata)
    svg = buffer.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])  # Group ids are not unique.
    return SvgFigure(name, title, caption, re.sub(r"(?<=font-family: )'DejaVu[^;\"]*", FONTS, svg))
