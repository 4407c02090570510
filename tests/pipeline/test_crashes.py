"""A stage that is killed, or that fills the disk, leaves no partial output and can resume."""

import pytest

# Runs a stage, and sends it a signal just before its nth write, or before its output appears.
KILL_SCRIPT = """
import os, signal, sys
from wordshapes.cli.main import main

name, point, output, *sys.argv = sys.argv[1:]
if sys.argv[0] == "train":
    from wordshapes.training import loop
    loop.CHECKPOINT_SECONDS = 0
writes = []

def audit_writes(event, arguments):
    if event == "open" and ".partial-" in str(arguments[0]) and arguments[2] & os.O_WRONLY:
        writes.append(arguments[0])
        if str(len(writes)) == point:
            signal.raise_signal(getattr(signal, name))
    if event == "os.rename" and point == "end" and str(arguments[1]).startswith(output):
        signal.raise_signal(getattr(signal, name))

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(audit_writes)
sys.argv[:0] = "wordshapes", "stage"
main()
"""
OUTPUTS = {
    "tokenize@wiki": "data/corpora/wiki/tokens",
    "train@glove": "data/models/glove",
    "train@word2box": "data/models/word2box",
    "extract@bert": "data/states/bert",
    "probe@bert": "data/probes/bert",
}


def kill_stage(study, stage, signal, point):
    (study.path.parent / "kill.py").write_text(KILL_SCRIPT)
    arguments = f"{signal} {point} {OUTPUTS[stage]} {stage.replace('@', ' ')}"
    script = f"rm -rf {OUTPUTS[stage]}/*; python - {arguments} < ../kill.py; exit"
    assert "Traceback" not in study.run(script, status={"SIGKILL": 137, "SIGINT": 130}[signal])
    assert not list(study.path.glob(f"{OUTPUTS[stage]}/[a-z]*"))


@pytest.mark.parametrize("stage", OUTPUTS)
def test_rerun_after_kills_gives_identical_output(full_study, stage):
    interruptions = ("SIGKILL", 2), ("SIGINT", 3), ("SIGKILL", "end")
    for signal, point in interruptions[stage.endswith("@bert") :]:  # torch is slow to import.
        kill_stage(full_study, stage, signal, point)
    checkpoints = list(full_study.path.glob(".checkpoints/*/*"))
    assert bool(checkpoints) == stage.startswith(("train", "probe"))

    full_study.run_stage(stage)
    assert full_study.list_stale_stages() == set()  # The outputs have their recorded hashes.
    assert not any(path.exists() for path in checkpoints)


@pytest.mark.parametrize(
    "change",
    [
        "sed -i.old 's/x_max: 5/x_max: 6/' params.yaml",
        "echo t0w0 t1w1 >> data/my-text.txt",
        "source",
    ],
)
def test_checkpoint_is_ignored_after_inputs_change(study, change):
    kill_stage(study, "train@glove", "SIGKILL", 3)
    (checkpoint,) = study.path.glob(".checkpoints/*/cpu.safetensors")
    checkpoint.write_bytes(b"so that resuming would fail")
    assert str(checkpoint.parent.name) in study.run("wordshapes stage train glove", status=2)

    if change == "source":
        study.edit_installed_source("echo 'EDITED = 1' >> storage/files.py")
    else:
        study.run(change)
    assert "train@glove" in study.repro("train@glove")


@pytest.mark.parametrize("stage", ["tokenize@wiki", "train@word2box"])
def test_full_disk_leaves_no_partial_output(full_study, stage):
    script = f"rm -rf {OUTPUTS[stage]}/*; ulimit -f 4; wordshapes stage {stage.replace('@', ' ')}"
    output = full_study.run(script, status=2)
    assert output.splitlines()[-1].startswith("error: ") and "Traceback" not in output
    assert not list(full_study.path.glob(f"{OUTPUTS[stage]}/[a-z]*"))
    assert not list(full_study.path.glob("data/**/.partial-*"))


def test_snapshot_archive_excludes_temporary_files(study):
    study.edit("params.yaml", "x_max: 5", "x_max: 5, snapshots: true")
    study.repro("train@glove")
    expected = (study.path / "data/snapshots/glove.zip").read_bytes()
    kill_stage(study, "train@glove", "SIGKILL", 3)
    (epochs,) = study.path.glob(".checkpoints/*/epochs")
    (epochs / ".tmpA1b2C3").write_bytes(b"as safetensors leaves it")
    study.run("wordshapes stage train glove")
    assert (study.path / "data/snapshots/glove.zip").read_bytes() == expected
