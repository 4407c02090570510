import gzip
import io
import json
import lzma
import os
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest
import torch

from wordshapes.core.errors import UserError
from wordshapes.embeddings.exporting import FORMATS, export_model
from wordshapes.embeddings.formats import entries

GLOVE_TEXT = "café 0.5 -1\nnan 2 3e-2\n1990 1 2\n"
WORDS, VECTORS = ["café", "nan", "1990"], np.float32([[0.5, -1], [2, 0.03], [1, 2]])
WORD2VEC_BINARY = b"3 2\n" + b"".join(
    word.encode() + b" " + row.tobytes() for word, row in zip(WORDS, VECTORS, strict=True)
)


def build_zip(files):
    with ZipFile(buffer := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


MULTI_MEMBER_ZIP = build_zip(
    {"glove.50d.txt": "other 1 2\n", "glove.100d.txt": GLOVE_TEXT, "model.bin": WORD2VEC_BINARY}
)


@pytest.fixture
def import_content(tmp_path, import_model):
    def import_content(content, name="my vectörs.txt", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return import_model(tmp_path / name, **settings)

    return import_content


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        pytest.param(GLOVE_TEXT, {}, id="no header"),
        pytest.param("3 2\n" + GLOVE_TEXT, {}, id="header"),
        pytest.param("3 2\n" + GLOVE_TEXT, {"format": "glove"}, id="header in glove"),
        pytest.param("\ufeff3 2\n" + GLOVE_TEXT, {}, id="byte-order mark"),
        pytest.param(GLOVE_TEXT.replace("\n", " \r\n\r\n"), {}, id="CRLF, blanks, trailing spaces"),
        pytest.param(GLOVE_TEXT.replace("\n", "\r").strip(), {}, id="CR, no final newline"),
        pytest.param(GLOVE_TEXT.replace(" ", "\t"), {}, id="tabs"),
        pytest.param(GLOVE_TEXT.replace(" ", "   "), {}, id="aligned"),
        pytest.param(GLOVE_TEXT.replace("é", "e\u0301"), {}, id="decomposed"),
        pytest.param(GLOVE_TEXT + "café 9 9\n", {}, id="duplicate word"),
        pytest.param("4 2\n" + GLOVE_TEXT + "more 9 9\n", {"max_words": 3}, id="max_words"),
        pytest.param(GLOVE_TEXT.encode("cp1252"), {"encoding": "cp1252"}, id="cp1252"),
        pytest.param(GLOVE_TEXT.encode("utf-16"), {"encoding": "utf-16"}, id="utf-16"),
        pytest.param(gzip.compress(GLOVE_TEXT.encode()), {"name": "v.txt.gz"}, id="gzip"),
        pytest.param(WORD2VEC_BINARY, {"format": "word2vec-binary"}, id="binary"),
        pytest.param(lzma.compress(WORD2VEC_BINARY), {"name": "v.bin.xz"}, id="compressed binary"),
        pytest.param(build_zip({"v.txt": GLOVE_TEXT}), {"name": "v.zip"}, id="zip"),
        pytest.param(
            build_zip(
                {"v/": "", "v/v.txt": GLOVE_TEXT, "__MACOSX/v/._v.txt": "x", "v/.DS_Store": "x"}
            ),
            {"name": "v.ZIP"},
            id="a directory zipped on macOS",
        ),
        pytest.param(MULTI_MEMBER_ZIP, {"name": "v.zip", "member": "glove.100d.txt"}, id="member"),
        pytest.param(
            MULTI_MEMBER_ZIP, {"name": "v.zip", "member": "model.bin"}, id="binary member"
        ),
        pytest.param("1990 0 0\n" + GLOVE_TEXT + "unused 0 -0.0\n", {}, id="rows of zeros"),
        pytest.param(GLOVE_TEXT.encode() + b"3d\xe3 1 1\n", {}, id="one truncated word"),
    ],
)
def test_import_reads_equivalent_file_variants(import_content, content, settings):
    model = import_content(content, **settings)
    assert model.words == WORDS
    np.testing.assert_array_equal(model.vectors, VECTORS)


def test_import_allows_spaces_in_words(import_content):
    words = ["route 66", ". . .", "at a@b.com", "no\xa0break", "\x85", "plain", "word"]
    model = import_content("".join(f"{word} 1.5 2.5\n" for word in words))
    assert model.words == words
    assert model.vectors.tolist() == [[1.5, 2.5]] * len(words)


@pytest.mark.parametrize("name", ["v.vec", "v.bin"])
@pytest.mark.parametrize(
    "truncated_word", [b"\xe3", "京都".encode()[:-1], b"caf\xc3", "😀".encode()[:-1]]
)
def test_import_skips_and_counts_truncated_words(import_content, capsys, name, truncated_word):
    row = np.float32([1, 2]).tobytes() if name == "v.bin" else b"1 2 "
    rows = [word + b" " + row + b"\n" for word in (b"cat", truncated_word, b"dog", truncated_word)]
    content = b"4 2\n" + b"".join(rows)
    with pytest.raises(UserError, match="not utf-8.*`skip_undecodable: true`"):
        import_content(content, name)
    assert import_content(content, name, skip_undecodable=True).words == ["cat", "dog"]
    assert "truncated character (2 in all)" in capsys.readouterr().err


def test_whitespace_words_round_trip_through_projector(import_model, import_content, tmp_path):
    model = import_content("ice cream 0.1 0.2\n\xa0 0.3 0.4\n\u3000 0.5 0.6\ncat 0.7 0.8\n")
    export_model(model, tmp_path / "out", "projector")
    metadata_path = tmp_path / "out/metadata.tsv"
    assert all(line.strip() for line in metadata_path.read_text("utf-8").splitlines())
    reimported_model = import_model(tmp_path / "out")
    assert reimported_model.words == ["ice cream", "\xa0", "\u3000", "cat"]
    np.testing.assert_array_equal(reimported_model.vectors, model.vectors)
    metadata_path.write_text("\n".join(model.words), "utf-8")  # A single column has no header.
    assert import_model(tmp_path / "out").words == model.words


def test_glove_format_disambiguates_one_dimensional_first_row(import_content):
    assert import_content("2 1\na 3\nb 4\n").words == ["a", "b"]
    assert import_content("2 1\na 3\nb 4\n", format="glove").words == ["2", "a", "b"]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "holds no words"),
        ("just some prose\n", {}, "line 1: expected a word and numbers"),
        (GLOVE_TEXT + "short 1\n", {}, "line 4: expected a word and 2 numbers, but found 1"),
        (
            GLOVE_TEXT + "long 0.1 0.2 0.3\n",
            {},
            "line 4: expected a word and 2 numbers, but found 3",
        ),
        (GLOVE_TEXT + "bad 1 x\n", {}, "line 4: .*'x'"),
        (GLOVE_TEXT + "bad 1 nan\n", {}, "line 4: .* not finite"),
        ("4 2\n" + GLOVE_TEXT, {}, "has 3 words, but its header has 4"),
        ("3 999999999\n" + GLOVE_TEXT, {}, "line 1: dimensions should be"),
        (GLOVE_TEXT.encode("cp1252"), {}, "line 1: the text is not utf-8.*`encoding`"),
        (
            WORD2VEC_BINARY.replace("é".encode(), b"\xe9"),
            {"name": "v.bin"},
            "word 1 of 3: .* not utf-8",
        ),
        ("à 1 2\nété 3 4\n".encode("cp1252"), {}, "line 1: the text is not utf-8"),
        ("猫 1 2\n京都 3 4\n".encode("cp932"), {}, "line 1: the text is not utf-8"),
        ("в 1 2\nкот 3 4\n".encode("cp1251"), {}, "line 1: the text is not utf-8"),
        ("cat 0 0\n", {}, "holds no words"),
        (
            MULTI_MEMBER_ZIP,
            {"name": "v.zip"},
            "`member`. Choose from: glove.100d.txt, glove.50d.txt",
        ),
        (
            MULTI_MEMBER_ZIP,
            {"name": "v.zip", "member": "glove.100d"},
            "Did you mean 'glove.100d.txt'",
        ),
        (MULTI_MEMBER_ZIP[:-30], {"name": "v.zip"}, "v.zip: .*archive"),
        (GLOVE_TEXT, {"member": "v.txt"}, "requires a .zip"),
        (gzip.compress(GLOVE_TEXT.encode())[:-9], {"name": "v.gz"}, "v.gz: .*archive"),
        (WORD2VEC_BINARY, {"name": "v.model"}, "word2vec's binary. Set `format: word2vec-binary`"),
        (WORD2VEC_BINARY, {"encoding": "latin-1"}, "`format: word2vec-binary`"),
        (b"\x80\x04\x95\x2a\x01\0\0\0", {"name": "v.model"}, "a gensim model"),
        (GLOVE_TEXT.encode("utf-16"), {}, "line 1: the text is not utf-8"),
        ("99000000 300\ncat 1\n", {}, "over 8 GiB.*`max_words`"),
        (WORD2VEC_BINARY[:-1], {"name": "v.bin"}, "word 3 of 3: the file is truncated"),
        (WORD2VEC_BINARY.replace(b"1990", b"19 90"), {"name": "v.bin"}, "contains a space"),
        ("3 2\n" + GLOVE_TEXT, {"name": "v.bin"}, "is text"),
    ],
)
def test_import_rejects_invalid_file(import_content, content, settings, message):
    with pytest.raises(UserError, match=message):
        import_content(content, **settings)


def test_import_rejects_table_over_size_limit(import_content, monkeypatch):
    monkeypatch.setattr(entries, "MAX_TABLE_SIZE", 5)
    with pytest.raises(UserError, match="max_words"):
        import_content(GLOVE_TEXT)


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "sentence-transformers"])
def test_export_and_import_round_trip_exactly(import_model, make_vectors, tmp_path, format):
    vectors = make_vectors().vectors.copy()
    vectors[0, :3] = 1e-30, -3e20, 0
    model = make_vectors(vectors=vectors)
    export_model(model, tmp_path / "out", format)
    reimported_model = import_model(tmp_path / "out", format=format)
    assert reimported_model.words == model.words
    np.testing.assert_array_equal(reimported_model.vectors, model.vectors)


@pytest.mark.slow
def test_import_reads_files_written_by_gensim(import_model, tmp_path, call_with_gensim):
    def save_vectors(words, vectors, directory):
        from gensim.models import KeyedVectors

        keyed_vectors = KeyedVectors(2)
        keyed_vectors.add_vectors(words, vectors)
        keyed_vectors.save_word2vec_format(f"{directory}/v.txt")
        keyed_vectors.save_word2vec_format(f"{directory}/v.bin", binary=True)

    call_with_gensim(save_vectors, WORDS, VECTORS, str(tmp_path))
    for name in "v.txt", "v.bin":
        model = import_model(tmp_path / name)
        assert model.words == WORDS
        np.testing.assert_array_equal(model.vectors, VECTORS)


def test_projector_import_reads_multi_column_metadata_and_checks_row_count(import_model, tmp_path):
    (tmp_path / "metadata.tsv").write_text("word\tcount\nnew york\t5\ncat\t3\n")
    (tmp_path / "vectors.tsv").write_text("1\t2\n3\t4\n")
    assert import_model(tmp_path).words == ["new york", "cat"]
    (tmp_path / "vectors.tsv").write_text("1\t2\n")
    with pytest.raises(UserError, match="a row for each of the 2 words"):
        import_model(tmp_path)


@pytest.mark.parametrize("format", ["word2vec", "word2vec-binary", "glove"])
def test_export_rejects_spaces_unless_underscores_is_set(
    import_model, make_vectors, tmp_path, format
):
    model = make_vectors(["new york", "cat"])
    with pytest.raises(UserError, match="'new york'.*--underscores"):
        export_model(model, tmp_path / "out", format)
    with pytest.raises(UserError, match="both be 'a_b'"):
        export_model(make_vectors(["a b", "a_b"]), tmp_path / "out", format, underscores=True)
    assert not list(tmp_path.iterdir())
    export_model(model, tmp_path / "out", format, underscores=True)
    assert import_model(tmp_path / "out", format=format).words == ["new_york", "cat"]


def test_box_export_requires_representation(import_model, make_boxes, tmp_path):
    model = make_boxes({"a": [(0, 1), (4, 2)], "b": [(1, 1), (3, 5)]})
    with pytest.raises(UserError, match="--boxes"):
        export_model(model, tmp_path / "out")
    export_model(model, tmp_path / "out", boxes="centres")
    assert import_model(tmp_path / "out")["a"].tolist() == [2, 1.5]
    export_model(model, tmp_path / "out", boxes="corners", force=True)
    assert import_model(tmp_path / "out")["a"].tolist() == [0, 1, 4, 2]


BOX_SETTINGS = {"format": "word2box", "intersection_temperature": 2, "volume_sharpness": 0.3}


@pytest.fixture
def checkpoint_directory(tmp_path):
    table = torch.tensor([[0, 0, 1, 1], [9, 9, 9, 9], [0, 1, 0.0541325, 3], [1, 1, 2, 2]])
    state = {"embeddings_word.weight": table, "embedding_context.weight": -table}
    torch.save(state, tmp_path / "model.ckpt")
    ids = {"cat": 2, "<unk>": 0, "<pad>": 1, "dog": 3}
    (tmp_path / "vocab_stoi.json").write_text(json.dumps(ids))
    (tmp_path / "vocab_freq.json").write_text(json.dumps({"<unk>": 9, "cat": 7, "dog": 5}))
    return tmp_path


@pytest.mark.parametrize(
    ("box_type", "upper"), [("BoxTensor", [0.0541325, 3]), ("DeltaBoxTensor", [0.1, 4])]
)
def test_import_reads_word2box_checkpoint(import_model, checkpoint_directory, box_type, upper):
    model = import_model(checkpoint_directory, box_type=box_type, **BOX_SETTINGS)
    assert model.words == ["<unk>", "cat", "dog"]
    assert model.counts.tolist() == [9, 7, 5]
    np.testing.assert_allclose(model["cat"], [[0, 1], upper], rtol=1e-5)
    assert model.algebra.volume_sharpness == 0.3


def test_checkpoint_import_requires_settings_and_matching_vocabulary(
    import_model, checkpoint_directory
):
    with pytest.raises(UserError, match="Set box_type"):
        import_model(checkpoint_directory, **BOX_SETTINGS)
    (checkpoint_directory / "vocab.tsv").write_text("token\tcount\ncat\t7\n")
    with pytest.raises(UserError, match="4 boxes, but the vocabulary has 1 words"):
        import_model(checkpoint_directory, box_type="BoxTensor", **BOX_SETTINGS)


def test_checkpoint_import_executes_no_pickled_code(import_model, checkpoint_directory):
    class MkdirOnUnpickle:
        def __reduce__(self):
            return os.mkdir, (str(checkpoint_directory / "side-effect"),)

    torch.save({"embeddings_word.weight": MkdirOnUnpickle()}, checkpoint_directory / "model.ckpt")
    with pytest.raises(UserError, match="other than tensors"):
        import_model(checkpoint_directory, box_type="BoxTensor", **BOX_SETTINGS)
    assert not (checkpoint_directory / "side-effect").exists()


FRAME = pd.DataFrame([[0.5, 0.25, 3], [1.5, 2, -0.5]], index=['a "cat"', "dog"])
FRAME_WITH_INDEX_NAME = FRAME.rename_axis("word")
R_ROWS = '"a \\"cat\\"" 0.5 0.25 3\n"dog" 1.5 2 -0.5\n'
TABLES = {
    "r quoted.txt": R_ROWS,
    "r header.txt": '"V1" "V2" "V3"\n' + R_ROWS,
    "r unquoted.txt": 'V1 V2 V3\na "cat" 0.5 0.25 3\ndog 1.5 2 -0.5\n',
    "r csv2.csv": '"";"V1";"V2";"V3"\n"a ""cat""";0,5;0,25;3\n"dog";1,5;2;-0,5\n',
    "pandas.csv": FRAME.to_csv(),
    "pandas.tsv": FRAME.to_csv(sep="\t"),
    "pandas named.tsv": FRAME_WITH_INDEX_NAME.to_csv(sep="\t"),
    "pandas other name.txt": FRAME.rename_axis("mot").to_csv(sep=" "),
    "pandas row numbers.csv": FRAME_WITH_INDEX_NAME.reset_index().to_csv(),
}


@pytest.mark.parametrize("name", TABLES)
def test_import_reads_r_and_pandas_tables(import_content, name):
    model = import_content(TABLES[name], name)
    assert list(model.words) == FRAME.index.tolist()
    np.testing.assert_array_equal(model.vectors, FRAME.to_numpy())


def test_import_preserves_rows_that_resemble_header_or_quoting(import_content):
    assert list(import_content('"a" 0 1\n" 0.5 1\nb 1 1\n').words) == ['"a"', '"', "b"]
    assert list(import_content("a 0 1 2\nb 0.5 1 1\n", format="glove").words) == ["a", "b"]
