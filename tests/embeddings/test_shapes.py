"""The extension API for shapes. The examples in shapes/ follow docs/architecture.md."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pytest

import wordshapes
from wordshapes import embeddings
from wordshapes.core.errors import UserError
from wordshapes.core.extensions import PACKAGE_DIRECTORY
from wordshapes.embeddings.exporting import export_model
from wordshapes.embeddings.loading import restore_model
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.model_scoring import score_model
from wordshapes.report.figures.shapes import draw_shape_figures
from wordshapes.storage.code_digest import find_reachable_modules
from wordshapes.storage.serialization import SavedModel

TESTS_DIRECTORY = Path(__file__).parent
INFO = {"kind": "test", "settings": {}, "tokenize": None, "made_with": {}, "loss": []}


@pytest.fixture
def make_custom_model(monkeypatch, tmp_path):
    monkeypatch.setattr(
        embeddings, "__path__", [*embeddings.__path__, str(TESTS_DIRECTORY / "shapes")]
    )

    def make_custom_model(shape, words, **tensors):
        saved = SavedModel(INFO | {"shape": shape, "words": words}, tensors)
        restore_model(saved).save(tmp_path / shape)
        return wordshapes.load(tmp_path / shape)

    return make_custom_model


def test_custom_shape_supports_save_query_evaluate_report_and_export(make_custom_model, tmp_path):
    centers, radii = np.float32([[0, 0], [3, 4], [6, 8], [0, 1]]), np.float32([[1], [2], [3], [4]])
    model = make_custom_model("balls", list("abcd"), centers=centers, radii=radii)
    assert model.similarity("a", "B") == 1 + 2 - 5
    assert model.most_similar("a") == [("d", 4), ("b", -2), ("c", -6)]
    assert model.most_similar("a & c", 1) == [("b", -2)]

    benchmarks = {
        "pairs": Benchmark("similarity", [["a", word] for word in "bcdx"], [2, 1, 3, 0]),
        "types": Benchmark("entailment", [["a", word] for word in "bcd"], [2, 3, 1]),
        "sets": Benchmark("sets", [["a", "b"]], sections=["word"]),
        "analogy": Benchmark("analogy", [list("abcd")], sections=["all"]),
    }
    scores = score_model(model, benchmarks)
    assert [scores.metrics[name] for name in benchmarks] == [1, -1, 1 / 2, 1]
    assert [figure.name for figure in draw_shape_figures({"custom": scores})] == ["balls-custom"]

    export_model(model, tmp_path / "out")
    rows = dict(line.split(" ", 1) for line in (tmp_path / "out").read_text().splitlines())
    assert list(map(float, rows["b"].split())) == [3, 4, 2]
    assert wordshapes.encoder(tmp_path / "balls")(["B", "x"]).tolist() == [[[3, 4, 2], [0, 0, 0]]]


def test_custom_shape_scores_out_of_vocabulary_words(make_custom_model):
    letters, words = np.eye(128, dtype=np.float32), ["ab", "cd", "ef", "xz"]
    vectors = np.float32([letters[list(word.encode())].sum(axis=0) for word in words])
    model = make_custom_model(
        "letters", words, vectors=vectors, letters=letters, counts=np.arange(1, 5)
    )
    assert "xy" not in model and model["xy"].sum() == 2
    assert model.most_similar("xy", 1) == [("xz", pytest.approx(1 / 2))]

    benchmarks = {
        "pairs": Benchmark("similarity", [["ab", "ba"], ["ab", "ac"], ["ef", "cd"]], [3, 2, 1]),
        "sets": Benchmark("sets", [["xx & zz", "xz"]], sections=["intersection"]),
        "analogy": Benchmark("analogy", [["q", "z", "xq", "xz"], list("qzxy")], sections=["a"] * 2),
    }
    scores = score_model(model, benchmarks)
    assert [scores.metrics[name] for name in benchmarks] == [1, 1, 1]
    assert scores.items["pairs"]["count"] == [0, 0, 2]
    assert scores.items["analogy"]["predicted"] == ["xz"]
    assert not list(draw_shape_figures({"custom": scores}))


def test_unknown_shape_or_score_is_rejected(make_vectors):
    with pytest.raises(
        UserError, match="holds a cones, not a word model of boxes or .* or vectors"
    ):
        restore_model(SavedModel({"shape": "cones"}, {}))
    with pytest.raises(UserError, match="no score 'conditional'. Choose from: similarity"):
        make_vectors().similarity("king", "man", "conditional")


def find_imported_names(path, package):
    """Yield each name that `path` imports, including by `import_module(".name", __package__)`."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.ImportFrom(module=module, names=aliases):
                yield from [module, *(f"{module}.{alias.name}" for alias in aliases)]
            case ast.Call(func=ast.Name(id="import_module"), args=[ast.Constant(value=name), *_]):
                yield resolve_name(name, package)


def test_import_graph_is_acyclic_including_lazy_imports():
    source_root, graph = PACKAGE_DIRECTORY.parent, {}
    for path in (PACKAGE_DIRECTORY / "embeddings").rglob("*.py"):
        module = ".".join(path.relative_to(source_root).with_suffix("").parts)
        graph[module] = set(find_imported_names(path, module.rpartition(".")[0]))
    lazy_imports = {"wordshapes.embeddings.drawing", "wordshapes.embeddings.text_vectors"}
    assert lazy_imports <= graph["wordshapes.embeddings.model"]
    TopologicalSorter(graph).prepare()


def test_scoring_stage_digest_excludes_drawing_code():
    modules = find_reachable_modules(TESTS_DIRECTORY.parents[1] / "stages/evaluate_model.py")
    assert PACKAGE_DIRECTORY / "embeddings/boxes/model.py" in modules
    assert not [path for path in modules if {path.stem, path.parent.name} & {"drawing", "plotting"}]


@pytest.mark.slow
def test_load_and_evaluate_import_no_slow_library():
    script = """
import sys, wordshapes
from wordshapes.evaluation.model_scoring import score_model
score_model(wordshapes.load(sys.argv[1]), {})
sys.exit(any(name in sys.modules for name in ["matplotlib", "torch", "scipy"]))
"""
    subprocess.run([sys.executable, "-c", script, TESTS_DIRECTORY / "format-1/boxes"], check=True)
