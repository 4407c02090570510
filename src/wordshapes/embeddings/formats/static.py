"""The static models of model2vec and sentence-transformers: a tokenizer and a table of tokens."""

import json
from collections.abc import Iterable
from itertools import compress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from wordshapes.core.errors import UserError, log_message
from wordshapes.corpus.split import WORD_PATTERN
from wordshapes.embeddings.cosines import l2_normalize
from wordshapes.embeddings.model import Model
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.embeddings.text_vectors import compute_word_weights
from wordshapes.embeddings.tokens.model import compose_vectors
from wordshapes.storage.files import read_json
from wordshapes.storage.serialization import SavedModel

_TABLE_NAMES = {"embeddings", "embedding.weight"}  # in model2vec and in sentence-transformers
_UNKNOWN_TOKEN = "[unknown word]"  # No token contains a space.


def find_static_weights(directory: Path) -> Path | None:
    """Return the weights file of the static model in `directory`, or None if it has none."""
    for path in directory / "model.safetensors", directory / "0_StaticEmbedding/model.safetensors":
        if path.is_file():
            try:
                with safe_open(path, "numpy") as file:
                    return path if _TABLE_NAMES & set(file.keys()) else None
            except SafetensorError as error:
                raise UserError(f"{path} is not a valid safetensors file: {error}") from None
    return None


def read_static_model(settings: ImportSettings) -> SavedModel:
    """Return the static model in the directory `settings.path`."""
    if not (path := find_static_weights(settings.path)):
        raise UserError(f"{settings.path} has no model.safetensors with a table of token vectors.")
    try:
        tokenizer = Tokenizer.from_file(str(path.with_name("tokenizer.json")))
        tensors = load_file(path)
    except Exception as error:  # `tokenizers` raises no subclass.
        raise UserError(
            f"{path.parent}: cannot read tokenizer.json or model.safetensors: {error}"
        ) from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer_json = json.loads(tokenizer.to_str())

    # model2vec may store a row index and a weight for each token.
    table = tensors[min(_TABLE_NAMES & tensors.keys())].astype(np.float32)
    token_count = tokenizer.get_vocab_size()
    try:
        table = table[tensors.get("mapping", slice(None))]
        if "weights" in tensors:
            table *= tensors["weights"][:, None]
    except (IndexError, ValueError) as error:
        raise UserError(f"{path}: `mapping` or `weights` does not fit the table: {error}") from None
    if table.ndim != 2 or len(table) < token_count or not np.isfinite(table).all():
        raise UserError(f"{path} should have a finite vector for each of {token_count:,} tokens.")
    unknown_id = tokenizer_json["model"].get("unk_id")
    if unknown_token := tokenizer_json["model"].get("unk_token"):
        unknown_id = tokenizer.token_to_id(unknown_token)
    if unknown_id is not None:
        table[unknown_id] = 0

    normalize = _has_normalized_output(settings.path)
    words = _list_whole_words(tokenizer)[: settings.max_words]
    vectors = compose_vectors(words, tokenizer, table, normalize)
    is_known = vectors.any(axis=1)
    info = {"shape": "tokens", "tokenizer": tokenizer_json, "normalize": normalize}
    info["words"] = list(compress(words, is_known))
    return SavedModel(info, {"vectors": vectors[is_known], "tokens": table})


def _has_normalized_output(directory: Path) -> bool:
    """Return whether the model normalizes its vectors. Reject any other step after the mean."""
    config_path, modules_path = directory / "config.json", directory / "modules.json"
    modules = read_json(modules_path) if modules_path.is_file() else []
    try:
        names = {module["type"].rpartition(".")[2] for module in modules}
    except AttributeError, KeyError, TypeError:
        raise UserError(f"{modules_path} should list modules, each with a `type`.") from None
    if unsupported_names := sorted(names - {"StaticEmbedding", "Normalize"}):
        raise UserError(f"{modules_path}: the module {unsupported_names[0]!r} is not supported.")
    config = read_json(config_path) if config_path.is_file() else {}
    return "Normalize" in names or (isinstance(config, dict) and bool(config.get("normalize")))


def _list_whole_words(tokenizer: Tokenizer) -> list[str]:
    """Return the alphanumeric strings that `tokenizer` encodes as one token, by token id."""
    words = []
    for token_id in range(tokenizer.get_vocab_size()):
        word = tokenizer.decode([token_id]).strip()
        if word.isalnum() and tokenizer.encode(word, add_special_tokens=False).ids == [token_id]:
            words.append(word)
    return words


def encode_static_model(model: Model) -> dict[str, Iterable[bytes]]:
    """Return the files of a sentence-transformers model that computes `model.embed`, by name."""
    rules = model.saved.info.get("tokenize") or {}
    vocabulary = {word: row for row, word in enumerate([*model.words, _UNKNOWN_TOKEN])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, _UNKNOWN_TOKEN))
    is_lowercase = rules.get("lowercase", all(word == word.lower() for word in model.words))
    steps = [normalizers.NFC(), *[normalizers.Lowercase()] * is_lowercase]
    tokenizer.normalizer = normalizers.Sequence(steps)

    kind = rules.get("tokenizer", "words")
    pattern = WORD_PATTERN if kind == "words" else r"\S+"
    if kind == "words" and rules.get("punctuation") == "keep":
        pattern += r"|\S\p{M}*"
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    if (
        kind not in ("words", "whitespace")
        or model.saved.info.get("phrases")
        or any(map(rules.get, ("lemmatize", "mask_numbers")))
    ):
        log_message(
            "warning: sentence-transformers cannot run this model's tokenizer, phrases, lemmas or "
            "number masks. Pass it texts of the model's own words, separated by spaces."
        )
    if model.can_compose:
        log_message("The export ignores out-of-vocabulary words, which this model can compose.")

    vectors = l2_normalize(model.compute_directions(model.shapes))
    vectors *= compute_word_weights(model.words, model.counts)[:, None]
    table = np.pad(vectors, [(0, 1), (0, 0)])  # The last row is the unknown token's.
    modules = [
        {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{name}"}
        for i, (path, name) in enumerate([("", "StaticEmbedding"), ("1_Normalize", "Normalize")])
    ]
    return {
        "model.safetensors": [save({"embedding.weight": table.astype(np.float32)})],
        "tokenizer.json": [tokenizer.to_str().encode()],
        "modules.json": [json.dumps(modules, indent=2).encode()],
    }
