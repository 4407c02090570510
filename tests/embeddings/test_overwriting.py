"""Export and save overwrite an existing file only when that is safe or forced."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from wordshapes.cli.main import build_app
from wordshapes.core.errors import UserError
from wordshapes.embeddings.exporting import FORMATS, export_model
from wordshapes.embeddings.loading import load_model
from wordshapes.probes.tree import Tree

FORMAT_1 = Path(__file__).with_name("format-1")
PROBE_FORMAT_1 = Path(__file__).parents[1] / "probes/format-1"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def expected_export(make_vectors, tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "vectors.txt"
    export_model(make_vectors(), path)
    return path.read_bytes()


@pytest.mark.parametrize("text", ["My corpus.\n", "the 0.418 0.24968\n", "1 2\nthe 0.5 0.25\n"])
def test_export_overwrites_only_with_force(make_vectors, tmp_path, expected_export, text):
    make_vectors().save(tmp_path / "model")
    (path := tmp_path / "existing.txt").write_text(text)
    original_files, command = read_files(tmp_path), ["export", str(tmp_path / "model"), str(path)]
    assert "--force" in str(CliRunner().invoke(build_app(), command).exception)
    assert read_files(tmp_path) == original_files
    assert CliRunner().invoke(build_app(), [*command, "--force"]).exit_code == 0
    assert path.read_bytes() == expected_export


@pytest.mark.parametrize("format", FORMATS)
def test_rejected_export_modifies_no_file(make_vectors, tmp_path, format):
    export_model(make_vectors(dim=3), tmp_path / "out", format)
    original_files = read_files(tmp_path)
    with pytest.raises(UserError, match="--force"):
        export_model(make_vectors(["other"]), tmp_path / "out", format)
    assert read_files(tmp_path) == original_files


@pytest.mark.parametrize("is_empty", [False, True])
def test_export_overwrites_empty_or_identical_file(
    make_vectors, tmp_path, expected_export, is_empty
):
    (path := tmp_path / "out").write_bytes(b"" if is_empty else expected_export)
    export_model(make_vectors(), path)
    assert path.read_bytes() == expected_export


def test_export_rejects_directory_even_with_force(make_vectors, tmp_path):
    with pytest.raises(UserError, match="not a plain file"):
        export_model(make_vectors(), tmp_path, force=True)


def test_export_follows_symlink(make_vectors, tmp_path, expected_export):
    (link := tmp_path / "link").symlink_to("target")
    for dim in 3, 8:
        export_model(make_vectors(dim=dim), link, force=True)
    assert link.is_symlink() and (tmp_path / "target").read_bytes() == expected_export
    link.write_text("user content")
    with pytest.raises(UserError, match="--force"):
        export_model(make_vectors(), link)


def test_export_writes_to_fifo(make_vectors, tmp_path, expected_export):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        read_future = pool.submit(pipe.read_bytes)
        export_model(make_vectors(), pipe)
    assert pipe.is_fifo() and read_future.result() == expected_export


@pytest.mark.slow
def test_export_writes_to_stdout(make_vectors, tmp_path, expected_export):
    make_vectors().save(tmp_path)
    command = [Path(sys.executable).with_name("wordshapes"), "export", tmp_path, "/dev/stdout"]
    assert subprocess.check_output(command) == expected_export
    (log_path := tmp_path / "log").write_bytes(b"before\n")
    with log_path.open("ab") as file:
        subprocess.run(command, stdout=file, check=True)
    assert log_path.read_bytes() == b"before\n" + expected_export


@pytest.mark.parametrize(
    ("model_directory", "files"),
    [
        (None, {"thesis.tex": "user content"}),
        (None, {".notes": "user content"}),
        (None, {"info.json": "user content"}),
        (None, {"info.json": '{"format": 1}', "tensors.safetensors": "user content"}),
        (FORMAT_1 / "boxes", {"thesis.tex": "user content"}),
        (FORMAT_1 / "boxes", {"info.json": '{"format": 1, "shape": "boxes"}'}),
        (PROBE_FORMAT_1 / "probe", {}),
    ],
)
def test_save_rejects_directory_with_unrelated_files(
    make_vectors, tmp_path, model_directory, files
):
    if model_directory:
        shutil.copytree(model_directory, tmp_path, dirs_exist_ok=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    original_files = read_files(tmp_path)
    with pytest.raises(UserError, match="holds other files"):
        make_vectors().save(tmp_path)
    assert read_files(tmp_path) == original_files


def test_save_replaces_model_unless_its_files_are_symlinks(model, tmp_path):
    cache = shutil.copytree(FORMAT_1 / "boxes", tmp_path / "cache")
    (symlink_directory := tmp_path / "linked").mkdir()
    for path in cache.iterdir():
        (symlink_directory / path.name).symlink_to(path)
    with pytest.raises(UserError, match="holds other files"):
        model.save(symlink_directory)
    model.save(cache)
    assert load_model(cache).words == model.words


@pytest.mark.parametrize("name", [".DS_Store", "Thumbs.db", ".partial-tensors.safetensors"])
def test_save_ignores_system_and_temporary_files(make_vectors, tmp_path, name):
    for words in ["a", "b"], ["c", "d"]:
        (tmp_path / name).write_bytes(b"content")
        make_vectors(words).save(tmp_path)
        assert load_model(tmp_path).words == words
    assert (tmp_path / name).exists() != name.startswith(".partial")


def test_save_replaces_incomplete_model(make_vectors, tmp_path):
    make_vectors().save(tmp_path)
    (tmp_path / "tensors.safetensors").rename(tmp_path / ".partial-tensors.safetensors")
    make_vectors(["a", "b"]).save(tmp_path)
    (tmp_path / "tensors.safetensors").write_bytes(b"truncated")
    make_vectors(["c", "d"]).save(tmp_path)
    assert load_model(tmp_path).words == ["c", "d"]


def test_tree_write_overwrites_only_with_force(tmp_path):
    def write_tree(word, **kwargs):
        Tree([word], [0], np.zeros((1, 1)), np.zeros(1)).write(tmp_path, "1", **kwargs)

    write_tree("first")
    write_tree("first")
    (tmp_path / "1.tex").write_text("Chapter 1")
    original_files = read_files(tmp_path)
    with pytest.raises(UserError, match="1.tex exists.*--force"):
        write_tree("first")
    assert read_files(tmp_path) == original_files
    write_tree("third", force=True)
    assert "third" in (tmp_path / "1.tex").read_text()
