"""Imports pretrained vectors of any format, including a transformer's vectors of isolated words."""

from typing import Any

import numpy as np

from wordshapes.core.errors import UserError, log_message
from wordshapes.embeddings import importing
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.storage.serialization import SavedModel

MIN_WORD_COUNT = 10  # Vectors are standardized over the words.


def import_model(settings: ImportSettings, corpus_info: dict[str, Any] | None) -> SavedModel:
    """Return the model at `settings.path`.

    A transformer needs `corpus_info`: the `words` to encode, and any `tokenize` and `phrases`.
    """
    format = settings.format or importing.detect_directory_format(settings.path)
    if corpus_info is None and format == "transformer":
        raise UserError(f"{settings.path} is a transformer. Set `corpus` to give it a vocabulary.")
    if corpus_info is None:
        return importing.read_import(settings)
    if format != "transformer":
        log_message(f"{settings.path} has its own vocabulary, so `corpus` is ignored.")
        return importing.read_import(settings)
    words, vectors = _distill_words(settings, corpus_info["words"][: settings.max_words])
    saved = SavedModel(corpus_info | {"shape": "vectors", "words": words}, {"vectors": vectors})
    return importing.add_import_metadata(saved, settings)


def _distill_words(settings: ImportSettings, words: list[str]) -> tuple[list[str], np.ndarray]:
    """Return the `words` that the tokenizer knows, and the mean of their standardized layers.

    Only the first half of the layers is used. Later ones score lower on word similarity.
    """
    from transformers import AutoTokenizer  # torch is slow to import.

    from wordshapes.encoders.loading import read_encoder_shape
    from wordshapes.encoders.settings import EncoderSettings
    from wordshapes.encoders.word_vectors import encode_isolated_words

    encoder = EncoderSettings(kind="transformer", path=settings.path, treebank="", layers=None)
    layers = list(range(max(1, read_encoder_shape(encoder).layer_count // 2)))
    texts = {word: word.replace("_", " ").strip() or word for word in words if word.strip()}
    encoded_texts, tables = encode_isolated_words(
        encoder.model_copy(update={"layers": layers}), list(dict.fromkeys(texts.values()))
    )
    # Words with the unknown token would all get nearly the same vector.
    tokenizer = AutoTokenizer.from_pretrained(settings.path, trust_remote_code=False)
    rows = {
        text: row
        for row, text in enumerate(encoded_texts)
        if tokenizer.unk_token_id not in tokenizer.encode(text, add_special_tokens=False)
    }
    word_rows = {word: rows[text] for word, text in texts.items() if text in rows}
    if len(word_rows) < len(words) or len(word_rows) < MIN_WORD_COUNT:
        hint = f"{settings.path} can encode {len(word_rows):,} of the {len(words):,} words."
        if len(word_rows) < MIN_WORD_COUNT:
            raise UserError(f"{hint} Distillation needs at least {MIN_WORD_COUNT}.")
        log_message(hint)
    vectors = np.zeros((len(word_rows), tables[0].shape[1]), np.float32)
    for table in tables.values():
        table = table[list(word_rows.values())]
        vectors += (table - table.mean(axis=0)) / table.std(axis=0).clip(min=1e-6) / len(tables)
    return list(word_rows), vectors
