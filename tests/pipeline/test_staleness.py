"""A stale output is never used without an error or a warning."""

import pytest


def test_outputs_of_another_branch_have_no_effect(study):
    study.run("git checkout -q -b more")
    study.edit(
        "params.yaml",
        "benchmarks:",
        "benchmarks:\n  more: {kind: similarity, path: data/my-pairs.tsv}",
    )
    study.edit("params.yaml", "  cbow: {", "  renamed: {")
    study.run(
        "dvc repro evaluate_model@renamed; git add .; git commit -qm More; git checkout -q main"
    )
    assert study.repro() == {"settings"}
    assert study.has_clean_worktree()

    treebank_section = "treebanks: {sample: {path: data/my-treebank.conllu}}"
    encoder_section = "encoders: {old: {kind: static, path: data/models/cbow, treebank: sample}}"
    study.edit("params.yaml", "  cbow: {", "  # cbow: {")
    study.run(f"echo '{treebank_section}\n{encoder_section}' >> params.yaml")
    assert "data/models/cbow is left from an entry" in study.run("dvc repro", status=255)


def test_symlinked_corpus_directory_is_rejected(study):
    study.run(
        "mkdir data/texts ../far; cp data/my-text.txt ../far; ln -s ../../../far data/texts/far"
    )
    study.edit("params.yaml", "path: data/my-text.txt", "path: data/texts")
    for command, status in ("wordshapes stage tokenize wiki", 2), ("dvc repro", 255):
        assert "data/texts/far is a link to a" in study.run(command, status=status)


def test_seed_invalidates_neither_split_nor_states(full_study):
    full_study.edit("params.yaml", "seed: 0", "seed: 1")
    assert {name.partition("@")[0] for name in full_study.list_stale_stages()} == {
        "train",
        "contrast",
        "probe",
        "report",
    }


QUERIES = [
    "wordshapes similar data/models/glove t0w0",
    "wordshapes similarity data/models/glove t0w0 t0w1",
    "wordshapes export data/models/glove ../vectors.txt",
    "python -c \"import wordshapes; wordshapes.load('data/models/glove')\"",
]


def has_stale_warning(study, query=QUERIES[0]):
    return "is out of date" in study.run(f"{query} 2>&1")


def test_query_warns_about_model_of_another_commit(study):
    assert not has_stale_warning(study)
    study.edit("params.yaml", "x_max: 5", "x_max: 6")
    study.run("dvc repro train@glove && git commit -qam Retrain")
    assert not has_stale_warning(study)
    study.run("git checkout -q HEAD~1")
    assert all(has_stale_warning(study, query) for query in QUERIES)
    assert not has_stale_warning(study, "wordshapes similar data/models/cbow t0w0")


def test_query_works_during_merge_conflict(study):
    study.run("sed -i.old '1i <<<<<<< HEAD' dvc.lock")
    assert "may be out of date, since unable to read: 'dvc.lock'" in study.run(f"{QUERIES[0]} 2>&1")


@pytest.mark.parametrize(
    "change, is_stale",
    [
        ("sed -i.old 's/x_max: 5/x_max: 6/' params.yaml", True),
        ("sed -i.old 's/min_count: 1/min_count: 2/' params.yaml", True),
        ("sed -i.old 's/seed: 0/seed: 1/' params.yaml", True),
        ("sed -i.old 's/t0w0/t0w1/' data/my-text.txt", True),
        ("sed -i.old 's/x_max: 5/x_max: 5.0/; s/epochs: 5/epochs: 6/' params.yaml", False),
        ("rm -rf data/corpora", False),
        ("sed -i.old '/kind: glove/d' params.yaml", True),
    ],
)
def test_query_warns_only_if_model_inputs_changed(study, change, is_stale):
    assert not has_stale_warning(study)
    study.run(change)
    assert has_stale_warning(study) == is_stale


def test_query_detects_same_size_edit_of_large_file(study):
    study.run("for copy in $(seq 30); do cat data/my-text.txt; done > data/large.txt")
    assert (study.path / "data/large.txt").stat().st_size > 4e6
    study.edit("params.yaml", "data/my-text.txt", "data/large.txt")
    study.repro("train@glove")
    assert not has_stale_warning(study)
    study.run("sed -i.old 's/t0w0/t0w1/' data/large.txt")
    assert has_stale_warning(study)


# Runs a shell command when a stage first opens a file to write its outputs.
CONCURRENT_EDIT_HOOK = """
import os, subprocess, sys
is_target = sys.orig_argv[2:4] == ["stage", os.environ["STAGE"]]
commands = [os.environ["EDIT_COMMAND"]] * is_target
def run_edit(event, arguments):
    if event == "open" and ".partial-" in str(arguments[0]) and commands:
        subprocess.run(commands.pop(), shell=True, check=True)
sys.addaudithook(run_edit)
"""


@pytest.mark.parametrize(
    "target, command, changed",
    [
        ("train@glove", "sed -i.old 's/x_max: 5/x_max: 6/' params.yaml", "models.glove"),
        ("train@glove", "sed -i.old 's/seed: 0/seed: 1/' params.yaml", "seed"),
        ("tokenize@wiki", "echo t0w0 t1w1 >> data/my-text.txt", "data/my-text.txt"),
        ("train@glove", "sed -i.old 's/epochs: 5/epochs: 6/' params.yaml", None),
    ],
)
def test_stage_fails_if_inputs_change_while_it_runs(study, target, command, changed):
    (study.path.parent / "sitecustomize.py").write_text(CONCURRENT_EDIT_HOOK)
    variables = f'PYTHONPATH=.. STAGE={target.partition("@")[0]} EDIT_COMMAND="{command}"'
    output = study.run(f"{variables} dvc repro -fs {target}", status=255 if changed else 0)
    assert not changed or f"{changed} changed while the stage ran" in output
    assert (target in study.list_stale_stages()) == bool(changed)


def test_stage_rejects_outdated_plan_or_library_version(study):
    study.edit("params.yaml", "seed: 0", "seed: 1")
    assert "changed since `settings` ran" in study.run("wordshapes stage train glove", status=2)
    study.edit("constraints.txt", "unidic-lite==", "unidic-lite==0.")
    assert "pins unidic-lite 0." in study.run("wordshapes stage settings", status=2)
