"""Every later version must load the models in format-1/. Never regenerate those fixtures."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import wordshapes
from wordshapes.core.errors import UserError

FORMAT_1 = Path(__file__).with_name("format-1")
FORMAT_1_SCORES = {"vectors": ("similarity", 0.97918), "boxes": ("overlap", -10.53923)}


@pytest.mark.parametrize("shape, tables", [("vectors", ["vectors"]), ("boxes", ["lower", "upper"])])
def test_format_1_model_loads_unchanged(shape, tables):
    model = wordshapes.load(FORMAT_1 / shape)
    stored_tensors = load_file(FORMAT_1 / shape / "tensors.safetensors")
    assert model.words == ["the", "cat", "dog", "drinks", "eats", "meat", "milk"]
    assert model.counts.tolist() == [100, *[50] * 6]
    for table in tables:
        assert np.array_equal(getattr(model, table), stored_tensors[table])
    score, expected = FORMAT_1_SCORES[shape]
    assert model.similarity("Cat", "milk", score) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "name, corrupt_bytes, message",
    [
        (
            "tensors.safetensors",
            lambda data: data[:-8],
            "tensors.safetensors is (truncated|truncated)",
        ),
        ("info.json", lambda data: data[:-8], "info.json is (truncated|truncated)"),
        ("info.json", lambda data: b"[]", "is not a saved model"),
        ("info.json", lambda data: json.dumps({"format": 2}).encode(), "in format 2.*Upgrade"),
    ],
)
def test_load_error_names_corrupt_or_newer_model(tmp_path, name, corrupt_bytes, message):
    directory = shutil.copytree(FORMAT_1 / "boxes", tmp_path / "model-copy")
    (directory / name).write_bytes(corrupt_bytes((directory / name).read_bytes()))
    with pytest.raises(UserError, match=f"model-copy.*{message}"):
        wordshapes.load(directory)


@pytest.mark.parametrize("writer", ["save", "write"])
@pytest.mark.parametrize("corruption", ["swapped", "zeroed"])
def test_checksum_detects_modified_tensors(make_vectors, tmp_path, writer, corruption):
    model, path = make_vectors(), tmp_path / "tensors.safetensors"
    (model.save if writer == "save" else model.saved.write)(tmp_path)
    assert np.array_equal(wordshapes.load(tmp_path).vectors, model.vectors)
    data = path.read_bytes()
    if corruption == "swapped":
        path.write_bytes(make_vectors(vectors=-model.vectors).saved.serialize()[path.name])
    else:
        path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    with pytest.raises(UserError, match="tensors.safetensors .* checksum"):
        wordshapes.load(tmp_path)


@pytest.mark.slow
def test_similar_command_prints_utf8_in_ascii_locale(tmp_path):
    directory = shutil.copytree(FORMAT_1 / "vectors", tmp_path / "model-copy")
    (directory / "info.json").write_bytes(
        (directory / "info.json").read_bytes().replace(b'"milk"', '"牛乳"'.encode())
    )
    command = [Path(sys.executable).with_name("wordshapes"), "similar", directory, "cat"]
    locale_variables = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "牛乳" in subprocess.check_output(command, env=os.environ | locale_variables).decode()
