"""A model, and groups of a corpus's documents -> data/scores/contrasts/<name>/"""

from pathlib import Path

from wordshapes.contrasts.columns import group_by_column
from wordshapes.contrasts.contexts import ContextIndex
from wordshapes.contrasts.contrast import compute_contrast
from wordshapes.contrasts.outputs import format_summary, write_contrast
from wordshapes.contrasts.settings import ContrastSettings
from wordshapes.contrasts.trajectories import trace_words
from wordshapes.core.errors import UserError
from wordshapes.core.settings import Params, parse_seed, parse_settings
from wordshapes.corpus.texts import Texts, read_document_columns
from wordshapes.embeddings.loading import load_model
from wordshapes.storage.files import write_json


def main(params: Params, name: str) -> None:
    settings = parse_settings(ContrastSettings, params["contrasts"][name], f"contrasts.{name}")
    model = load_model(Path("data/models", settings.model))
    corpus = settings.corpus or model.saved.info["settings"]["corpus"]
    corpus_directory, seed = Path("data/corpora", corpus), parse_seed(params["seed"])
    try:
        grouping = group_by_column(read_document_columns(corpus_directory), settings)
        texts = Texts.open(corpus_directory / "tokens", model.saved.info.get("phrases", []))
        index = ContextIndex(model, texts, grouping, seed)
        result = compute_contrast(index, settings.top, seed)
        trajectories = trace_words(index, settings.words)
    except UserError as error:
        raise UserError(f"contrasts.{name}: {error}") from None
    scores = write_contrast(result, trajectories, settings, Path("data/scores/contrasts", name))
    write_json(Path("metrics/contrasts", f"{name}.json"), scores.metrics)
    print(f"{name}: {format_summary(scores)}")
