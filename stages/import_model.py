"""Pretrained vectors, boxes or a transformer -> data/models/<name>/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.corpus.corpus import MERGED_FILE, TOKENIZE_FILE, WORDS_FILE
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.encoders.distillation import import_model
from wordshapes.storage.digests import compute_digest
from wordshapes.storage.files import read_json, write_directory_atomically, write_json
from wordshapes.storage.serialization import INFO_FILE
from wordshapes.study.references import REFERENCES_DIRECTORY


def main(params: Params, name: str) -> None:
    settings = parse_settings(ImportSettings, params["imports"][name], f"imports.{name}")
    corpus_info = None
    if settings.corpus:
        files = {"words": WORDS_FILE, "tokenize": TOKENIZE_FILE, "phrases": MERGED_FILE}
        vocab_directory = Path("data/corpora", settings.corpus, "vocab")
        corpus_info = {key: read_json(vocab_directory / file) for key, file in files.items()}
    saved = import_model(settings, corpus_info)
    with write_directory_atomically(Path("data/models", name)) as directory:
        saved.write(directory)
        digest = compute_digest([directory / INFO_FILE])  # It has the checksum of the tensors.
    write_json(REFERENCES_DIRECTORY / "imports" / name, digest)
