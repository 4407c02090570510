"""A model with `init_from` is stale when its source changes, and only then."""

from pathlib import Path

from wordshapes.study.staleness import find_stale_stages

ENTRIES = """
  adapted: {kind: word2vec, corpus: wiki, dim: 16, epochs: 1, init_from: mine}
imports:
  mine: {path: data/my-vectors.txt}
"""


def test_only_the_source_invalidates_a_model(study):
    def list_stale_stages():
        return find_stale_stages(study.path, [Path("data/models/adapted")])

    study.edit("params.yaml", "epochs: 5}", "epochs: 5}" + ENTRIES)
    assert {"import@mine", "train@adapted"} <= study.repro("train@adapted")
    study.edit("params.yaml", "x_max: 5", "x_max: 6")
    assert list_stale_stages() == []

    study.run("sed -i.old '$d' data/my-vectors.txt")
    assert list_stale_stages() == ["import@mine"]
    study.repro("-s import@mine")
    assert list_stale_stages() == ["train@adapted"]
