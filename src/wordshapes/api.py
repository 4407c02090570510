"""The Python interface. Each function imports only what it needs, so loading a model is fast."""

from __future__ import annotations  # `inspect.signature` would evaluate TYPE_CHECKING names.

import gc
import re
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from wordshapes.core.errors import UserError
from wordshapes.storage.serialization import SavedModel
from wordshapes.study.staleness import warn_if_stale

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from wordshapes.corpus.sources import Source
    from wordshapes.corpus.texts import Texts
    from wordshapes.embeddings.model import Model
    from wordshapes.encoders.states import States


def load(path: str | Path) -> Any:
    """Return the model or probe that is saved in the directory `path`."""
    saved = SavedModel.read(Path(path))
    warn_if_stale(path)
    if saved.info["shape"] == "probe":
        from wordshapes.probes.parser import Probe

        return Probe(saved, Path(path))
    from wordshapes.embeddings.loading import restore_model

    return restore_model(saved)


def train(
    text: Source | str | Iterable[list[str]],
    kind: str,
    *,
    seed: int = 0,
    init_from: Model | None = None,
    tokenize: dict[str, Any] | None = None,
    vocab: dict[str, Any] | None = None,
    subsample: dict[str, Any] | None = None,
    **settings: Any,
) -> Model:
    """Return a model of `kind`, trained on `text`: a path, a data frame, texts or token lists.

    `init_from` is a pretrained model to start from. The other arguments are the settings of a
    corpus and of a model in params.yaml:

        model = wordshapes.train("my-text.txt", "word2box", dim=32, vocab={"min_count": 2})
    """
    from wordshapes.core.settings import parse_seed, parse_settings
    from wordshapes.corpus.build import build_corpus
    from wordshapes.corpus.settings import SubsampleSettings, TokenizeSettings, VocabSettings
    from wordshapes.embeddings.loading import restore_model
    from wordshapes.training.registry import parse_model_settings
    from wordshapes.training.resamples import train_with_resamples

    for key, value in settings.items():
        for section, keys in [
            ("tokenize", TokenizeSettings.model_fields),
            ("vocab", VocabSettings.model_fields),
            ("subsample", SubsampleSettings.model_fields),
        ]:
            if (name := key.removeprefix(f"{section}.")) in keys:
                raise UserError(
                    f"{key} is the corpus's setting. Pass {section}={{{name!r}: {value!r}}}."
                )
    if init_from is not None:
        _check_word_model(init_from)
        settings["init_from"] = repr(init_from)
    model, seed = parse_model_settings({"kind": kind, "corpus": "", **settings}), parse_seed(seed)
    corpus_settings = (
        parse_settings(TokenizeSettings, tokenize or {}, "tokenize"),
        parse_settings(VocabSettings, vocab or {}, "vocab"),
        parse_settings(SubsampleSettings, subsample or {}, "subsample"),
    )
    # Windows cannot delete a memory-mapped file. Tracebacks and reference cycles keep maps open.
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        try:
            build_corpus(text, Path(directory), *corpus_settings)
            return restore_model(
                train_with_resamples(Path(directory), model, seed, source=init_from)
            )
        except (UserError, KeyboardInterrupt) as error:
            raise error.with_traceback(None) from None
        finally:
            gc.collect()


def import_vectors(
    path_or_hub_id: str | Path, *, corpus: Model | Iterable[str] | None = None, **settings: Any
) -> Model:
    """Return the pretrained vectors at `path_or_hub_id`, read with the `settings` of an import.

    A transformer needs `corpus`: the words to encode, or a model whose words they are.

        model = wordshapes.import_vectors("minishlab/potion-base-8M")
    """
    from wordshapes.core.settings import parse_settings
    from wordshapes.embeddings.loading import restore_model
    from wordshapes.embeddings.model import Model
    from wordshapes.embeddings.settings import ImportSettings
    from wordshapes.embeddings.vocabulary import to_word_list
    from wordshapes.encoders.distillation import import_model

    corpus_info: dict[str, Any] | None = None
    if corpus is not None:
        rules = corpus.saved.info if isinstance(corpus, Model) else {}
        corpus_info = {key: rules[key] for key in ("tokenize", "phrases") if key in rules}
        corpus_info["words"] = to_word_list(corpus)
    entry = parse_settings(ImportSettings, {"path": path_or_hub_id, **settings})
    # A mistyped file in a local directory is not sent to the hub.
    path, is_id = entry.path, re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(path_or_hub_id))
    if not (is_id and isinstance(path_or_hub_id, str)) or path.parent.exists():
        return restore_model(import_model(entry, corpus_info))
    from wordshapes.downloads.hub import download_hub_model

    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        download_hub_model(path_or_hub_id, None, Path(directory))
        saved = import_model(entry.model_copy(update={"path": Path(directory)}), corpus_info)
    saved.info["settings"]["path"] = path_or_hub_id
    return restore_model(saved)


def contrast(
    model: Model,
    texts: Iterable[Any],
    groups: Iterable[Any],
    *,
    together: Iterable[Any] | None = None,
    strata: Iterable[Any] | None = None,
    top: int = 30,
    seed: int = 0,
    tokenize: dict[str, Any] | None = None,
) -> pl.DataFrame:
    """Return the words that the `groups` of `texts` use differently, the most different first.

    `groups` has a label for each text, or None to exclude the text. Texts with the same value in
    `together`, such as an author, count as one. Only texts with the same value in `strata` are
    compared. The first `top` words also get each group's nearest neighbors and example lines.
    `tokenize` replaces settings of the model's corpus.

        table = wordshapes.contrast(model, talks["text"], talks["party"], together=talks["name"])
    """
    from wordshapes.contrasts.contexts import ContextIndex
    from wordshapes.contrasts.contrast import compute_contrast
    from wordshapes.contrasts.groups import group_by_labels
    from wordshapes.core.settings import parse_seed

    if top < 0:
        raise UserError(f"top should be 0 or more, not {top}.")
    documents, seed = _tokenize_texts(model, texts, tokenize), parse_seed(seed)
    grouping = group_by_labels(groups, together, len(documents), strata)
    return compute_contrast(ContextIndex(model, documents, grouping, seed), top, seed).table


def compute_trajectories(
    model: Model,
    texts: Iterable[Any],
    groups: Iterable[Any],
    words: Iterable[str],
    *,
    together: Iterable[Any] | None = None,
    strata: Iterable[Any] | None = None,
    seed: int = 0,
    tokenize: dict[str, Any] | None = None,
) -> pl.DataFrame:
    """Return the distance of each of `words` in each of the `groups` of `texts` from the first.

    The columns are word, group, count, distance, low and high (a 95% interval), neighbors and
    lines. Numeric labels are in ascending order, and others in order of first occurrence. The
    other arguments are those of `contrast`.

        wordshapes.compute_trajectories(model, talks["text"], talks["year"] // 50 * 50, ["energy"])
    """
    from wordshapes.contrasts.contexts import ContextIndex
    from wordshapes.contrasts.groups import group_by_labels
    from wordshapes.contrasts.trajectories import trace_words
    from wordshapes.core.settings import parse_seed
    from wordshapes.embeddings.vocabulary import to_word_list

    words, documents = to_word_list(words), _tokenize_texts(model, texts, tokenize)
    grouping = group_by_labels(groups, together, len(documents), strata, sort_numbers=True)
    return trace_words(ContextIndex(model, documents, grouping, parse_seed(seed)), words)


def plot_scores(scores: Iterable[float], by: Iterable[Any], label: str = "score") -> Figure:
    """Return a matplotlib figure of `scores`, named `label`, against the column `by`.

    wordshapes.plot_scores(model.project_texts(talks["text"], war, peace), talks["year"])
    """
    from wordshapes.embeddings.score_plot import plot_by_column

    return plot_by_column(scores, by, label)


def _tokenize_texts(model: Model, texts: Iterable[Any], overrides: dict[str, Any] | None) -> Texts:
    from wordshapes.embeddings.text_vectors import tokenize_for_model

    _check_word_model(model)
    return tokenize_for_model(model.saved.info, texts, overrides)


def _check_word_model(model: Any) -> None:
    from wordshapes.embeddings.model import Model

    if not isinstance(model, Model):
        raise UserError(
            f"{model!r:.60} is not a word model. Open one with wordshapes.load or import_vectors."
        )


def encoder(path_or_hub_id: str | Path, **settings: Any) -> Any:
    """Return the encoder at `path_or_hub_id`. `settings` are those of an `encoders` entry."""
    from wordshapes.encoders.loading import load_encoder

    return load_encoder(path_or_hub_id, **settings)


def states(path: str | Path) -> States:
    """Return the sentences and hidden states stored at `path`, which is data/states/NAME."""
    from wordshapes.encoders.states import States

    return States.open(Path(path))
