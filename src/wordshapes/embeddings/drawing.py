"""The figures that `Model.plot` returns, for display in a notebook or export to a file."""

import io
import re
from functools import partial

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text

from wordshapes.core.errors import import_extra, log_message
from wordshapes.embeddings.cosines import l2_normalize
from wordshapes.plotting.figures import assign_colors, create_figure, use_figure_style
from wordshapes.plotting.labels import label_points

DPI = 150
_JAPANESE_CHARACTER = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")


@use_figure_style()
def plot_projection(groups: dict[str, str], vectors: np.ndarray) -> Figure:
    """Return a PCA scatter plot of `vectors`, labeled by key and colored by value of `groups`."""
    vectors = l2_normalize(vectors).astype(float)
    u, singular_values, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    points = np.pad(u * singular_values, [(0, 0), (0, 1)])[:, :2]
    points *= np.where(points[0] < 0, -1, 1)  # A component's sign is arbitrary.
    explained_variance = np.sum(singular_values[:2] ** 2) / max(np.sum(singular_values**2), 1e-20)

    figure, axes = create_figure(4.8)
    group_colors = assign_colors(list(groups.values()))
    colors = [group_colors[group] for group in groups.values()]
    axes.scatter(points[:, 0], points[:, 1], 14, colors, linewidths=0)
    axes.set(xticks=[], yticks=[])
    x_label = f"Two principal components, with {explained_variance:.0%} of these words' variance"
    axes.set_xlabel(x_label, size=9)
    axes.spines[:].set(visible=True, color="#d1d5db")
    axes.margins(0.12)
    axes.set_aspect("equal", adjustable="datalim")
    label_points(figure, axes, list(groups), points, colors)
    return finalize_figure(figure, len(groups))


def finalize_figure(figure: Figure, word_count: int) -> Figure:
    """Set `figure`'s fonts and DPI and return it. Warn if it has under `word_count` labels."""
    for text in figure.findobj(Text):
        if _JAPANESE_CHARACTER.search(text.get_text()):
            import_extra("matplotlib_fontja", "japanese")  # Importing it registers the font.
            text.set_fontfamily(["DejaVu Sans", "IPAexGothic"])
    labels = figure.axes[0].texts
    for label in labels:
        label.set_fontsize(0.88 * float(label.get_fontsize()))  # Layout assumed a narrower font.
    if len(labels) < word_count:
        log_message(f"warning: {word_count - len(labels)} labels did not fit. Plot fewer words.")
    figure.set_dpi(DPI)
    # By default `savefig` uses the DPI that the figure was created with.
    figure.savefig = partial(figure.savefig, dpi=DPI)  # type: ignore[method-assign]
    # Without `_repr_png_`, a notebook displays a figure only after pyplot has been used.
    figure._repr_png_ = partial(render_figure, figure, "png")  # type: ignore[attr-defined]
    return figure


def render_figure(figure: Figure, format: str) -> bytes:
    """Return `figure` as a file in `format`, with no timestamp or random id."""
    metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    with use_figure_style(), io.BytesIO() as file:
        matplotlib.rcParams.update({"svg.hashsalt": "wordshapes", "svg.fonttype": "path"})
        figure.savefig(file, format=format, dpi=DPI, metadata=metadata)
        return file.getvalue()
