"""A study that an earlier release created and ran keeps working, and can be upgraded."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from wordshapes.study.pin import TEMPLATE_DIRECTORY

RELEASES = {"0.1.0": "84dfea4", "0.2.0": "e69bfc1"}
PARAMS = """
seed: 0
downloads: {}
corpora:
  wiki: {path: data/my-text.txt, tokenize: {}, vocab: {min_count: 1}, subsample: {threshold: 0}}
benchmarks:
  pairs: {kind: similarity, path: data/my-pairs.tsv}
models:
  cbow: {kind: word2vec, corpus: wiki, dim: 16, epochs: 5, snapshots: true}
  other: {kind: word2vec, corpus: wiki, dim: 16, epochs: 1}
imports: {}
treebanks:
  sample: {path: data/my-treebank.conllu}
encoders:
  bert: {kind: transformer, path: data/my-encoder, treebank: sample}
probes:
  bert: {encoder: bert, ranks: [16], epochs: 2}
transfers: {}
"""
QUERIES = """
wordshapes similar {0}/models/cbow t0w0 --top 3
wordshapes parse {0}/probes/bert "I am a hero !"
"""


@pytest.fixture(params=RELEASES)
def version(request):
    return request.param


@pytest.fixture
def old_study(full_template, tmp_path, version):
    source, commit = tmp_path / "release.tar", RELEASES[version]
    if subprocess.run(["git", "archive", "-o", source, commit], cwd=TEMPLATE_DIRECTORY).returncode:
        pytest.skip(f"needs the commit {commit}, which this clone lacks")
    shutil.unpack_archive(source, tmp_path / "release")
    (metadata := tmp_path / f"release/src/wordshapes-{version}.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: wordshapes\nVersion: {version}\n")
    study = replace(full_template, path=tmp_path)
    study.run("PYTHONPATH=release/src wordshapes init study")
    study.path = tmp_path / "study"
    study.run(f"cp -r '{full_template.path}'/data/my-* data/")
    (study.path / "params.yaml").write_text(PARAMS)
    study.run("dvc repro && git add . && git commit -m 'First run'")
    return study


def test_released_study_works_before_and_after_upgrade(old_study, version):
    study = old_study
    assert "Passed against main" in study.run("wordshapes check")
    assert "verdict" in study.run("wordshapes compare cbow@main other")
    answers = study.run(f"({QUERIES.format('data')}) 2> ../notes")
    assert "out of date" not in (study.path.parent / "notes").read_text()

    upgrade_output = " ".join(study.run("wordshapes upgrade").split())
    assert (
        f"From {version} to" in upgrade_output
        and "train@cbow" in upgrade_output
        and "extract@bert" in upgrade_output
    )
    assert study.run("git status --porcelain -uno params.yaml data metrics plots dvc.lock") == ""
    assert not (study.path / "src").exists() and not (study.path / "LICENSE").exists()
    assert study.run(QUERIES.format("data")) == answers

    if version != "0.1.0":  # Only the oldest release is rerun in full.
        assert "train@cbow" in study.repro("evaluate_model@cbow")
        return
    assert {"train@cbow", "extract@bert", "report"} <= study.repro()
    outcome = json.loads(study.run("wordshapes check HEAD --json 2>&1"))
    assert outcome["passed"]
    assert {"pairs", "uuas"} <= {
        row["metric"] for row in outcome["rows"] if row["change"] is not None
    }
    for name in "cbow", "bert":
        assert "verdict" in study.run(f"wordshapes compare {name}@HEAD {name}")
    assert "0 files changed.\nNo result needs" in study.run("wordshapes upgrade")
