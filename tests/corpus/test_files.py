"""Encodings, line endings, archives and directories give the same corpus, or a clear error."""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import subprocess
import tarfile
import unicodedata
import zipfile
from pathlib import Path

import pytest

from benchmarks.timing import build_stage_command
from wordshapes.core.errors import UserError

TEXT = "The café opens early.\nIt closes at 9 sharp.\n"
EXPECTED_TOKENS = "the café opens early | it closes at 9 sharp |"


def make_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_tar(content):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        member = tarfile.TarInfo("./directory/text.txt")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


COMPRESSORS = {
    "text.gz": gzip.compress,
    "text.bz2": bz2.compress,
    "TEXT.XZ": lzma.compress,
    "text.zip": lambda content: make_zip({"text": content}),
    "text.tar.gz": lambda content: gzip.compress(make_tar(content)),
}
VARIANTS = {
    "byte-order mark": "\ufeff" + TEXT,
    "concatenated files with byte-order marks": "\ufeff" + TEXT.replace("It", "\ufeffIt"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "no final newline": TEXT.rstrip(),
    "blank lines": "\n \n" + TEXT.replace("\n", "\n\n\t\n"),
    "decomposed accents": unicodedata.normalize("NFD", TEXT),
    **{f"U+{ord(space):04X}": TEXT.replace(" ", space) for space in "\t\f\xa0\u2028\u3000"},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_text_variants_give_identical_tokens(read_tokens, variant):
    assert read_tokens(VARIANTS[variant]) == EXPECTED_TOKENS
    assert read_tokens(VARIANTS[variant], tokenizer="whitespace") == EXPECTED_TOKENS.replace(
        " |", ". |"
    )


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-32"])
def test_encoding_setting_decodes_file(read_tokens, encoding):
    assert read_tokens(TEXT.encode(encoding), encoding=encoding) == EXPECTED_TOKENS


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_undecodable_bytes_error_reports_line_number(read_tokens, line_end):
    text = ("plain words\n" * 9000 + TEXT).replace("\n", line_end)
    with pytest.raises(UserError, match=r"text.txt, line 9001: .* not utf-8.*tokenize.encoding"):
        read_tokens(text.encode("cp1252"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_utf16_without_bom_is_rejected(read_tokens, encoding):
    with pytest.raises(UserError, match="line 1: the text is not"):
        read_tokens("plain words\n".encode("utf-16-le"), encoding=encoding)


def test_skipped_bytes_are_counted(read_tokens, tmp_path):
    content = b"one \xff\xfetwo\nthree \xef\xbf\xbd fo\xe9ur \xe3\x81"
    assert read_tokens(content, skip_undecodable=True) == "one two | three four |"
    assert json.loads((tmp_path / "corpus/tokens/summary.json").read_text())["skipped_bytes"] == 5


@pytest.mark.slow
def test_stages_accept_non_ascii_path_in_c_locale(tmp_path):
    (tmp_path / "my téxt 文.txt").write_text(TEXT, encoding="utf-8")
    entry = "{path: my téxt 文.txt, tokenize: {}, vocab: {min_count: 1}, subsample: {threshold: 0}}"
    (tmp_path / "params.yaml").write_text(f"corpora:\n  mine: {entry}\n", encoding="utf-8")
    root = Path(__file__).parents[2]
    environment = {**os.environ, "LC_ALL": "C", "PYTHONPATH": f"{root}{os.pathsep}{root / 'src'}"}
    log = [
        subprocess.check_output(
            build_stage_command(stage, "mine"), cwd=tmp_path, env=environment
        ).decode()
        for stage in ("tokenize", "phrases", "vocab", "subsample")
    ]
    assert log == [
        "mine: 9 tokens in 2 lines (11 with line ends), 2 documents, 9 distinct words\n",
        "mine: no phrases\n",
        "mine: 9 words, which cover 100.0% of the tokens\n",
        "mine: an epoch keeps about 100% of the tokens\n",
    ]
    assert "café" in json.loads((tmp_path / "data/corpora/mine/vocab/words.json").read_bytes())


@pytest.mark.parametrize("name", COMPRESSORS)
def test_compressed_file_is_read(read_tokens, name):
    assert read_tokens(COMPRESSORS[name](TEXT.encode()), name) == EXPECTED_TOKENS


@pytest.mark.parametrize("name", COMPRESSORS)
@pytest.mark.parametrize(
    "corrupt_bytes", [lambda b: b[: len(b) // 2], lambda b: b[:-3], lambda b: b[7:]]
)
def test_corrupt_archive_is_rejected_without_output(read_tokens, tmp_path, name, corrupt_bytes):
    with pytest.raises(UserError, match=f"{name}: the archive is truncated or corrupt"):
        read_tokens(corrupt_bytes(COMPRESSORS[name](TEXT.encode() * 50)), name)
    assert not list((tmp_path / "corpus").iterdir())


def test_tar_truncated_between_members_is_rejected(read_tokens):
    with pytest.raises(UserError, match="truncated"):
        read_tokens(make_tar(TEXT.encode())[:1024], "text.tar")


DIRECTORY_FILES = {
    "b/2.txt": b"five six",
    "a.txt": b"one two",
    "b/1.txt": b"three four",
    "empty.txt": b"",
    ".DS_Store": b"\0\0\0\1Bud1",
    "b/Thumbs.db": b"\xd0\xcf",
    ".ipynb_checkpoints/a.txt": b"one two",
    "__MACOSX/._a.txt": b"\0\5",
}


def test_directory_and_zip_are_read_in_order_without_system_files(read_tokens, tmp_path):
    for name, content in DIRECTORY_FILES.items():
        (path := tmp_path / ".texts" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    assert read_tokens(tmp_path / ".texts") == "one two | three four | five six |"
    assert (
        read_tokens(make_zip(DIRECTORY_FILES), "texts.zip") == "one two | three four | five six |"
    )


@pytest.mark.slow
def test_100_mb_line_is_read_to_its_end(make_corpus):
    corpus = make_corpus("internationalization counterrevolutionaries " * 2_300_000 + "finis")
    assert corpus.counts.tolist() == [2_300_000, 2_300_000, 1]
    assert corpus.words[2] == "finis"
    assert corpus.ids[-2:].tolist() == [2, -1]
    assert len(corpus.ids) == 4_600_002


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no words"),
        ("\n ... \n", "has no words"),
        ("apple\npear\nplum\n", "one word per line"),
        ("apple pear plum\n", "No word occurs 5 times or more in these 3 tokens.*min_count"),
        ("a a a a a b\n", "Only one word occurs 5 times"),
        ("京都は日本の古い都で、多くの寺がある。\n" * 9, "tokenizer: japanese"),
        ("a b\n" + "x" * 200_000, "line 2: 50,000 characters or more"),
    ],
    ids=["empty", "no words", "word list", "all rare", "one word", "japanese", "no spaces"],
)
def test_unusable_corpus_raises_specific_error(read_tokens, text, message):
    with pytest.raises(UserError, match=message):
        read_tokens(text, vocab={"min_count": 5})


def test_missing_path_is_rejected(read_tokens, tmp_path):
    with pytest.raises(UserError, match="nowhere: no such file or directory"):
        read_tokens(tmp_path / "nowhere")


def test_readme_and_lock_files_are_skipped(read_tokens, tmp_path, capsys):
    files = {"a.txt": b"one two", "README.md": b"about this", "~$book.xlsx": b"\x02Bo\0\0"}
    (directory := tmp_path / "texts").mkdir()
    for name, content in files.items():
        (directory / name).write_bytes(content)
    assert read_tokens(directory) == read_tokens(make_zip(files), "texts.zip") == "one two |"
    assert "README.md: skipped by `tokenize.skip_files` (1 in all)" in capsys.readouterr().err
    assert read_tokens(directory, skip_files=[]) == "about this | one two |"
    assert read_tokens(directory / "README.md") == "about this |"


@pytest.mark.parametrize(
    ("content", "file_type"),
    [
        (make_zip({"word/document.xml": "a b"}), "a Word"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n1 0 obj", "a PDF"),
        (rb"{\rtf1\ansi{\fonttbl\f0 Helvetica;} caf\'e9}", "an RTF"),
        (gzip.compress(TEXT.encode(), mtime=0), "compressed data"),
        (b"\x80\x04\x95\x2a\x01\0\0\0\0\0\0\x8c", "a Python pickle"),
        (random.Random(0).randbytes(2000), "binary data"),
    ],
    ids=["docx", "pdf", "rtf", "gzip", "pickle", "random"],
)
@pytest.mark.parametrize("settings", [{}, {"encoding": "latin-1", "skip_undecodable": True}])
def test_binary_file_error_names_file_type(read_tokens, content, file_type, settings):
    with pytest.raises(UserError, match=f"letter: this is {file_type}"):
        read_tokens(content, "letter", **settings)


def test_cyrillic_utf16_is_not_detected_as_binary(read_tokens):
    content = ("АБВ ГДЕ\n" * 9).encode("utf-16")
    assert read_tokens(content, encoding="utf-16") == " ".join(["абв где |"] * 9)
    with pytest.raises(UserError, match="tokenize.encoding.*utf-16"):
        read_tokens(content)
