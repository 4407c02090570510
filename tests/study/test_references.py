import networkx
import pytest

from wordshapes.core.errors import UserError
from wordshapes.core.settings import parse_params, read_params
from wordshapes.study.creation import create_study
from wordshapes.study.plan import PLAN_DIRECTORY, build_plan
from wordshapes.study.references import check_reference_dependencies, list_references
from wordshapes.study.repository import open_repository

PARAMS = """
imports: {potion: {path: potion}}
corpora: {a: {path: a.txt}, b: {path: b.txt}}
models:
  first: {kind: word2vec, corpus: a, init_from: potion, dim: 8}
  second: {kind: word2vec, corpus: b, init_from: first}
  other: {kind: word2vec, corpus: b, dim: 4}
"""
USER_STAGE = """
  export:
    cmd: wordshapes export data/models/other potion
    deps: [data/models/other]
    outs: [potion]

plots:
"""


def test_model_refers_to_the_inputs_of_its_sources():
    references = list_references(parse_params(PARAMS), "models")
    potion = "data/.references/imports/potion"
    assert {file.name: [p.as_posix() for p in paths] for file, paths in references.items()} == {
        "first": [potion],
        "second": ["data/corpora/a/vocab", "data/corpora/a/subsample", potion],
        "other": [],
    }


@pytest.mark.parametrize("setting, expected", [("dim: 8", ["sources.second"]), ("dim: 4", [])])
def test_setting_reaches_only_the_models_that_start_from_it(setting, expected):
    names = [*(f"sources.{name}" for name in ("first", "second", "other")), "references.models"]
    paths = [PLAN_DIRECTORY / "params" / name for name in names]
    before = build_plan(paths, parse_params(PARAMS))
    after = build_plan(paths, parse_params(PARAMS.replace(setting, "dim: 2")))
    assert [path.name for path in paths if before[path] != after[path]] == expected


def test_study_without_references_has_no_optional_dependency(tmp_path):
    create_study(tmp_path, "ptb")
    (tmp_path / "params.yaml").write_text(PARAMS)
    pipeline = tmp_path / "dvc.yaml"
    pipeline.write_text(pipeline.read_text().replace("\nplots:\n", USER_STAGE))
    with open_repository(tmp_path) as repository:
        graph = networkx.relabel_nodes(repository.repo.index.graph, lambda stage: stage.name)
        deps = {stage.command: stage.deps for stage in repository.list_stages()}
    assert networkx.descendants(graph, "import@potion") == {
        *(f"{name}@b" for name in ("tokenize", "phrases", "vocab", "subsample")),
        *("settings", "model_references", "train@other", "export"),
    }
    with pytest.raises(UserError, match="Uncomment the lines of dvc.yaml"):
        check_reference_dependencies(read_params(tmp_path / "params.yaml"), deps)
