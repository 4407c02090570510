"""Provides the up-to-date model that an `init_from` names."""

from pathlib import Path

from wordshapes.core.errors import log_message
from wordshapes.core.settings import Params, parse_seed
from wordshapes.corpus.corpus import Corpus
from wordshapes.embeddings.loading import load_model, restore_model
from wordshapes.embeddings.model import Model
from wordshapes.study.staleness import find_stale_stages
from wordshapes.training.loop import train
from wordshapes.training.registry import parse_model_settings


def load_source_model(params: Params, name: str) -> Model:
    """Return the entry `name` of `imports` or `models` in `params`.

    DVC runs every import before any training, but it cannot order one `train` stage after another.
    So a stale model is trained here, in memory, to the bytes that its own stage will write.
    """
    directory = Path("data/models", name)
    if name not in params["models"] or not find_stale_stages(Path(), [directory]):
        return load_model(directory)
    log_message(f"Training {name} too, since train@{name} has not run yet.")
    settings = parse_model_settings(params["models"][name], f"models.{name}")
    source = (
        load_source_model(params, key) if (key := getattr(settings, "init_from", None)) else None
    )
    corpus = Corpus.open(Path("data/corpora", settings.corpus))
    seed = settings.seeds[0] if settings.seeds else parse_seed(params["seed"])
    return restore_model(train(corpus, settings, seed, source=source))
