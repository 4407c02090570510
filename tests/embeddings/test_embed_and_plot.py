"""Vector queries, text embeddings, figures and other notebook features."""

import inspect
import sys
import textwrap
import warnings
from io import BytesIO

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

import wordshapes
from wordshapes.cli.main import build_app
from wordshapes.core.errors import UserError
from wordshapes.embeddings.cosines import l2_normalize
from wordshapes.embeddings.keyed_vectors import build_keyed_vectors


def test_dir_lists_documented_public_functions():
    assert {"contrast", "evaluate", "load", "train", "weat"} <= set(dir(wordshapes))
    assert all(getattr(wordshapes, name).__doc__ for name in dir(wordshapes))


def test_vector_query_matches_word_query(model):
    words, scores = zip(("king", 1), *model.most_similar("king", 4), strict=True)
    for query in model["king"], model.embed(["King!"]), model.embed(["king"])[0].tolist():
        neighbors = model.most_similar(query, 5)
        assert [word for word, _ in neighbors] == list(words)
        assert [score for _, score in neighbors] == pytest.approx(scores, abs=1e-5)


@pytest.mark.parametrize(
    "query, message",
    [(np.ones(3), "one vector of 8"), (np.ones((2, 8)), "one vector"), (np.zeros(8), "all zeros")],
)
def test_most_similar_rejects_invalid_vector(make_vectors, query, message):
    with pytest.raises(UserError, match=message):
        make_vectors().most_similar(query)


def test_embed_averages_words_and_downweights_frequent_ones(make_vectors, capsys):
    model = make_vectors()
    texts = pl.Series(["filler38 filler39 unknown filler39", "", None, "king filler39"])
    rows = model.embed(texts)
    points = l2_normalize(model.look_up(["filler38", "filler39", "king"]))
    assert rows[0] == pytest.approx(l2_normalize(points[0] + 2 * points[1]), abs=1e-6)
    assert not rows[1:3].any() and "2 of 4 texts have no known word" in capsys.readouterr().err
    assert rows[3] @ points[1] > rows[3] @ points[2]
    assert model.embed([]).shape == (0, 8)
    with pytest.raises(UserError, match="list of texts"):
        model.embed("king")


@pytest.mark.slow
def test_embed_uses_corpus_tokenizer_settings(tmp_path):
    lines = [f"We saw New York with the {animal}." for animal in ("cat", "dog", "hen")] * 9
    wordshapes.train(lines, "svd", dim=4, tokenize={"phrases": ["New York"]}).save(tmp_path)
    model = wordshapes.load(tmp_path)
    assert model.embed(["NEW YORK"])[0] == pytest.approx(l2_normalize(model["new_york"]), abs=1e-6)


@pytest.mark.slow
def test_to_gensim_copy_gives_same_analogy_scores(make_vectors, call_with_gensim):
    def query_gensim(method_source, words, vectors, counts):
        from types import SimpleNamespace

        exec(f"from __future__ import annotations\n{method_source}", namespace := {})
        model = SimpleNamespace(words=words, counts=counts, to_export=lambda boxes: vectors)
        return namespace["to_gensim"](model).most_similar(["king", "woman"], ["man"])

    model = make_vectors()
    source = inspect.getsource(build_keyed_vectors) + textwrap.dedent(
        inspect.getsource(model.to_gensim)
    )
    expected = call_with_gensim(query_gensim, source, list(model), model.vectors, model.counts)
    assert dict(model.most_similar("king - man + woman")) == pytest.approx(dict(expected), abs=1e-5)


def test_to_gensim_error_names_missing_package(make_vectors, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    with pytest.raises(UserError, match="needs gensim.*wordshapes export"):
        make_vectors().to_gensim()


def test_plot_labels_words_and_has_notebook_repr(model):
    figure = model.plot(["king", "e-mail"], neighbours=1)
    expected = {"king", "e-mail", model.most_similar("king")[0][0]}
    assert expected <= {text.get_text() for text in figure.axes[0].texts}
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.slow
def test_savefig_resolution_matches_notebook_repr(model, tmp_path):
    figure = model.plot(["king", "man"])
    figure.savefig(tmp_path / "words.png")
    assert imread(tmp_path / "words.png").shape == imread(BytesIO(figure._repr_png_())).shape


def test_projection_of_three_words_preserves_distances(make_vectors):
    model, words = make_vectors(), ["king", "man", "woman"]
    points = model.plot(words).axes[0].collections[0].get_offsets()
    distance = np.sqrt(2 - 2 * model.similarity("king", "woman"))
    assert np.linalg.norm(points[0] - points[2]) == pytest.approx(distance, abs=1e-5)


@pytest.mark.slow
def test_plot_renders_japanese_and_restores_rcparams(model, tmp_path):
    family = matplotlib.rcParams["font.family"]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph .* missing")
        model.plot(["京都", "café", "king"]).savefig(tmp_path / "words.png")
    assert matplotlib.rcParams["font.family"] == family


@pytest.mark.parametrize(
    "extension, signature", [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]
)
@pytest.mark.slow
def test_plot_command_is_deterministic_and_preserves_existing_file(
    make_vectors, tmp_path, extension, signature
):
    make_vectors().save(tmp_path / "model")

    def run_plot(name):
        arguments = [tmp_path / "model", "king", "man", "--out", tmp_path / f"{name}.{extension}"]
        CliRunner().invoke(build_app(), ["plot", *map(str, arguments)])
        return arguments[-1].read_bytes()

    assert run_plot("a").startswith(signature) and run_plot("a") == run_plot("b")
    (tmp_path / f"existing.{extension}").write_bytes(b"existing")
    assert run_plot("existing") == b"existing"
