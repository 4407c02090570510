"""An encoder and the similarity benchmarks -> data/scores/encoders/<name>/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.encoders.word_vectors import encode_isolated_words
from wordshapes.evaluation.benchmark import load_benchmarks
from wordshapes.evaluation.encoder_scoring import list_similarity_words, score_encoder
from wordshapes.storage.files import write_json


def main(params: Params, name: str) -> None:
    settings = parse_settings(EncoderSettings, params["encoders"][name], f"encoders.{name}")
    benchmarks = load_benchmarks(params["benchmarks"])
    words, vectors_by_layer = encode_isolated_words(settings, list_similarity_words(benchmarks))
    scores = score_encoder(words, vectors_by_layer, benchmarks, settings)
    scores.write(Path("data/scores/encoders", name))
    write_json(Path("metrics/encoders", f"{name}.json"), scores.metrics)
