"""Words as points, boxes and trees.

train, load         make or open a model, which answers queries, embeds texts and draws words
import_vectors      open pretrained vectors, from a file or the model hub
evaluate, weat      score a model on a benchmark, or test it for an association
contrast            find the words that groups of texts use differently
compute_trajectories  follow chosen words through the groups
plot_scores         draw the scores of `model.project_texts` against a column
encoder, states     open BERT, ELMo or another encoder, or its stored vectors of a treebank
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wordshapes.compute import forks as _forks  # noqa: F401  (it must see every fork from now on)

if TYPE_CHECKING:
    from wordshapes.api import (
        compute_trajectories,
        contrast,
        encoder,
        import_vectors,
        load,
        plot_scores,
        states,
        train,
    )
    from wordshapes.evaluation.api import evaluate, weat

__all__ = [
    "compute_trajectories",
    "contrast",
    "encoder",
    "evaluate",
    "import_vectors",
    "load",
    "plot_scores",
    "states",
    "train",
    "weat",
]


def __getattr__(name: str) -> Any:
    # Lazy, so that a stage imports only the code that DVC tracks for it.
    if name in ("evaluate", "weat"):
        return getattr(import_module("wordshapes.evaluation.api"), name)
    if name in __all__:
        return getattr(import_module("wordshapes.api"), name)
    if name == "embeddings":
        return import_module("wordshapes.embeddings")
    raise AttributeError(f"module 'wordshapes' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
