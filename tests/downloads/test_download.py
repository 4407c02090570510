import gzip
import hashlib
import io
import json
import lzma
import runpy
import shutil
import tarfile
import threading
import zipfile
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import MagicMock

import httpx2
import pytest
from huggingface_hub.errors import GatedRepoError

from wordshapes.core.errors import UserError
from wordshapes.downloads import hub, web

run_stage = runpy.run_path(str(Path(__file__).parents[2] / "stages" / "download.py"))["main"]

TEXT = b"some words to download\n" * 20


def compute_sha256(content):
    return hashlib.sha256(content).hexdigest()


def make_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        content = self.server.files.get(self.path[1:])
        if self.server.rate_limits.get(self.path[1:]):
            self.server.rate_limits[self.path[1:]] -= 1
            return self.send_error(429)
        if content is None:
            return self.send_error(404)
        if self.headers["User-Agent"].startswith("python-requests"):  # as Wikimedia does
            return self.send_error(403)
        self.send_response(200)
        if self.server.encoding:
            self.send_header("Content-Encoding", self.server.encoding)
        if self.server.sends_length:
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content[: self.server.truncate_at])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.request_count, server.truncate_at, server.sends_length = (
            {},
            0,
            None,
            True,
        )
        server.encoding, server.rate_limits = None, {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def run_download(tmp_path, monkeypatch):
    """A function that runs the stage on one entry, and returns the output files by path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORDSHAPES_DOWNLOADS", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(web, "_RETRY", web._RETRY.new(backoff_factor=0))

    def run_download(**entry):
        shutil.rmtree(
            directory := tmp_path / "data/raw/x", ignore_errors=True
        )  # DVC does not track it.
        run_stage({"downloads": {"x": entry}}, "x")
        files = (path for path in directory.rglob("*") if path.is_file())
        return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}

    return run_download


def list_written_files(tmp_path):
    return [path for path in tmp_path.rglob("*") if path.is_file() or path.is_symlink()]


def test_second_download_uses_cache_unless_corrupt(server, run_download, tmp_path):
    server.files["a%20b.txt?raw=1"] = TEXT
    entry = {"url": f"{server.url}/a%20b.txt?raw=1", "sha256": compute_sha256(TEXT).upper()}
    assert run_download(**entry) == run_download(**entry) == {"a b.txt": TEXT}
    assert server.request_count == 1

    (tmp_path / "cache" / compute_sha256(TEXT)).write_bytes(TEXT[:9])
    assert run_download(**entry) == {"a b.txt": TEXT}
    assert server.request_count == 2


@pytest.mark.parametrize(
    ("extension", "compress"), [("", bytes), (".gz", gzip.compress), (".xz", lzma.compress)]
)
def test_shards_are_concatenated_and_verified_after_decompression(
    server, run_download, extension, compress
):
    server.files = {f"wiki_{n:02}{extension}": compress(b"%d\n" % n) for n in range(8, 11)}
    url = f"{server.url}/wiki_{{08..10}}{extension}"
    assert run_download(url=url, sha256=compute_sha256(b"8\n9\n10\n")) == {"wiki": b"8\n9\n10\n"}


def test_status_429_is_retried_and_completed_shards_are_reused(server, run_download):
    server.files = {f"part{index}": b"%d\n" % index for index in range(4)}
    server.rate_limits = {"part1": 5, "part3": 8}
    with pytest.raises(UserError, match="part3: the server returned status 429. Try again later"):
        run_download(url=f"{server.url}/part{{0..3}}")
    server.request_count = 0
    assert run_download(url=f"{server.url}/part{{0..3}}") == {"part": b"0\n1\n2\n3\n"}
    assert server.request_count == 1


def test_files_setting_names_each_output(server, run_download):
    server.files = {"1": b"one", "2.gz": gzip.compress(b"two")}
    files = {"a.json": {"url": f"{server.url}/1"}, "b.txt": {"url": f"{server.url}/2.gz"}}
    assert run_download(files=files) == {"a.json": b"one", "b.txt": b"two"}


def test_member_is_extracted_from_archive(server, run_download):
    server.files["all.zip"] = make_zip({"readme": b"", "sets/all.txt": TEXT})
    url = f"{server.url}/all.zip"
    assert run_download(url=url, member="sets/all.txt", sha256=compute_sha256(TEXT)) == {
        "all.txt": TEXT
    }
    with pytest.raises(
        UserError, match="all.zip contains no 'all.txt'. Did you mean 'sets/all.txt'"
    ):
        run_download(url=url, member="all.txt")


def test_archive_is_verified_by_md5_and_extracted(server, run_download):
    archive_bytes = server.files["text8.zip"] = make_zip({"text8": TEXT, "notes/a": b"a"})
    url = f"{server.url}/text8.zip"
    assert run_download(url=url, md5=hashlib.md5(archive_bytes).hexdigest()) == {
        "text8": TEXT,
        "notes/a": b"a",
    }


@pytest.mark.parametrize(("key", "digit_count"), [("sha256", 64), ("md5", 32)])
def test_checksum_mismatch_is_rejected(server, run_download, tmp_path, key, digit_count):
    server.files["a.txt"] = TEXT
    with pytest.raises(UserError, match=f"a.txt: its {key} is .* update `{key}`"):
        run_download(url=f"{server.url}/a.txt", **{key: "0" * digit_count})
    assert not list_written_files(tmp_path)


@pytest.mark.parametrize(
    ("sends_length", "checksum", "message"),
    [
        (True, None, "was truncated"),
        (True, compute_sha256(TEXT), "was truncated"),
        (False, compute_sha256(TEXT), "its sha256 is"),
        (False, None, "sends no Content-Length"),
    ],
)
def test_truncated_download_leaves_no_file(
    server, run_download, tmp_path, sends_length, checksum, message
):
    server.files["a.txt"], server.truncate_at, server.sends_length = TEXT, 50, sends_length
    with pytest.raises(UserError, match=f"a.txt: .*{message}"):
        run_download(url=f"{server.url}/a.txt", sha256=checksum)
    assert not list_written_files(tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.zip", make_zip({"a": TEXT})), ("a.gz", gzip.compress(TEXT))],
    ids=["zip", "gzip"],
)
def test_corrupt_archive_is_rejected(server, run_download, name, content):
    server.files[name] = content[:-9]
    with pytest.raises(UserError, match=f"{name}: the archive is truncated"):
        run_download(url=f"{server.url}/{name}")


@pytest.mark.parametrize(("name", "gzip_count"), [("a", 1), ("a.gz", 1), ("a.gz", 2)])
def test_gzip_content_encoding_preserves_stored_bytes(server, run_download, name, gzip_count):
    compressed_content = gzip.compress(TEXT)
    server.files[name], server.encoding = (
        compressed_content if gzip_count == 1 else gzip.compress(compressed_content),
        "gzip",
    )
    stored_bytes = compressed_content if name == "a.gz" else TEXT
    assert run_download(url=f"{server.url}/{name}", md5=hashlib.md5(stored_bytes).hexdigest()) == {
        "a": TEXT
    }


def test_git_lfs_pointer_is_rejected_or_skipped(server, run_download, capsys):
    pointer = (
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n".encode()
    )
    server.files = {"a.txt": pointer, "a.gz": pointer, "a.zip": make_zip({"a": pointer, "b": TEXT})}
    for name, member in ("a.txt", None), ("a.gz", None), ("a.zip", "a"):
        with pytest.raises(UserError, match=f"{name}: this returns a Git LFS pointer"):
            run_download(url=f"{server.url}/{name}", member=member)
    assert run_download(url=f"{server.url}/a.zip") == {"b": TEXT}
    assert "skipped a, which is a Git LFS pointer" in capsys.readouterr().err


def test_missing_shard_error_names_its_url(server, run_download):
    server.files["part1"] = TEXT
    with pytest.raises(UserError, match="part2: the server returned status 404"):
        run_download(url=f"{server.url}/part{{1..2}}")


def test_connection_error_names_cache_path(server, run_download, tmp_path):
    server.shutdown()
    server.server_close()
    entry = {"url": f"{server.url}/a.txt", "sha256": compute_sha256(TEXT)}
    with pytest.raises(UserError, match=f"a.txt: .*unreachable.*cache/{compute_sha256(TEXT)}"):
        run_download(**entry)
    (tmp_path / "cache" / compute_sha256(TEXT)).write_bytes(TEXT)
    assert run_download(**entry) == {"a.txt": TEXT}


@pytest.mark.parametrize("member", ["../outside", "a/../../outside", "{tmp_path}/outside"])
def test_member_outside_output_directory_is_rejected(server, run_download, tmp_path, member):
    server.files["a.zip"] = make_zip({member.format(tmp_path=tmp_path): TEXT})
    with pytest.raises(UserError, match="outside the output directory"):
        run_download(url=f"{server.url}/a.zip")
    assert not list(tmp_path.rglob("outside"))


def test_archive_symlinks_are_not_extracted(server, run_download, tmp_path):
    link, buffer = tarfile.TarInfo("link"), io.BytesIO()
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("link/outside"))
    server.files["a.tar.gz"] = buffer.getvalue()
    assert run_download(url=f"{server.url}/a.tar.gz") == {"link/outside": b""}
    assert not (tmp_path / "outside").exists()


def test_file_is_copied_from_installed_package(run_download):
    assert run_download(package="pytest/__init__.py") == {
        "__init__.py": Path(pytest.__file__).read_bytes()
    }
    with pytest.raises(UserError, match="has no such file"):
        run_download(package="pytest/nothing.txt")


@pytest.mark.slow
def test_file_is_read_from_wheel_of_uninstalled_package(run_download, tmp_path, monkeypatch):
    """Like gensim's, these wheels exist only for an earlier Python version."""
    (index := tmp_path / "index").mkdir()
    for version in "1.0", "2.0":
        with zipfile.ZipFile(
            index / f"samples-{version}-cp313-cp313-manylinux2014_x86_64.whl", "w"
        ) as wheel:
            wheel.writestr("samples/a.txt", version)
            metadata = f"Metadata-Version: 2.1\nName: samples\nVersion: {version}\n"
            wheel.writestr(f"samples-{version}.dist-info/METADATA", metadata)
            wheel.writestr(f"samples-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    (index / "samples-2.0.tar.gz").touch()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(index))
    assert run_download(package="samples/a.txt") == {"a.txt": b"2.0"}
    assert run_download(package="samples/a.txt", version="1.0") == {"a.txt": b"1.0"}
    shutil.rmtree(index)
    with pytest.raises(UserError, match="samples-1.0.*has no such file"):
        run_download(package="samples/b.txt", version="1.0")
    with pytest.raises(UserError, match="no package called absent"):
        run_download(package="absent/a.txt")


@pytest.mark.parametrize(
    ("weights", "expected_weights"),
    [
        (["model.safetensors", "pytorch_model.bin"], {"model.safetensors"}),
        (["pytorch_model.bin"], {"pytorch_model.bin"}),
    ],
)
def test_hub_download_has_one_weight_format(
    run_download, tmp_path, monkeypatch, weights, expected_weights
):
    snapshot, metadata_files = tmp_path / "abc", ["config.json", "vocab.txt", "source.spm"]
    fetched_files = set()

    def snapshot_download(model, revision, allow_patterns, ignore_patterns):
        for name in [*metadata_files, "tf_model.h5", "code.py", "onnx/a.json", *weights]:
            is_ignored = any(fnmatch(name, pattern) for pattern in ignore_patterns)
            if any(fnmatch(name, pattern) for pattern in allow_patterns) and not is_ignored:
                fetched_files.add(name)
                snapshot.mkdir(exist_ok=True)  # The hub creates it only if a file matches.
                (snapshot / name).touch()
                (snapshot / "README.md").touch()  # downloaded by another program
        return snapshot

    monkeypatch.setattr(hub, "snapshot_download", snapshot_download)
    files = run_download(hub="some/model", revision="v1")
    assert json.loads(files.pop("from-hub.json")) == {"id": "some/model", "revision": "abc"}
    assert set(files) == fetched_files == {*metadata_files, *expected_weights}


@pytest.mark.parametrize(
    "error, message",
    [
        (ConnectionError("No route to host.\nDetails."), "No route to host.*Check the network"),
        (httpx2.RemoteProtocolError("peer closed connection"), "peer closed.*run the stage again"),
        (GatedRepoError("401", response=MagicMock()), "gated.*hf auth login"),
    ],
)
def test_hub_error_includes_original_message(run_download, monkeypatch, error, message):
    monkeypatch.setattr(hub, "snapshot_download", MagicMock(side_effect=error))
    with pytest.raises(UserError, match=f"some/model: .*{message}"):
        run_download(hub="some/model")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, "x: set exactly one of url, package, files, hub"),
        ({"hub": "a/b", "package": "a/b"}, "exactly one of"),
        ({"hub": "a/b", "sha256": "0" * 64}, "`sha256` requires `url`"),
        ({"url": "data/a.txt"}, "x.url: should be a URL"),
        ({"package": "a/b", "md5": "12"}, "x.md5: should be 32 hexadecimal digits"),
        ({"files": {"../a": {"package": "a/b"}}}, "a file name with no directory"),
        ({"package": "gensim/../a"}, "a package and a path inside it"),
    ],
)
def test_invalid_settings_are_rejected(run_download, entry, message):
    with pytest.raises(UserError, match=message):
        run_download(**entry)
