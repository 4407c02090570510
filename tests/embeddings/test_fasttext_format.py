"""fastText's binary files, from gensim's test data."""

import gzip
import struct
import tracemalloc
from zipfile import ZipFile

import numpy as np
import pytest

import wordshapes
from wordshapes.core.errors import UserError
from wordshapes.embeddings.exporting import export_model
from wordshapes.embeddings.subwords.ngrams import hash_ngrams
from wordshapes.storage import serialization

OOV_WORDS = ["qwertyish", "zq", "naïveté", "хозяйками", "金閣寺", "🙂🙂", "aaaaaaaa"]
SAMPLE_ENCODINGS = {
    "crime-and-punishment": "utf-8",
    "toy-model": "utf-8",
    "lee_fasttext_new": "utf-8",
    "lee_fasttext": "utf-8",  # unversioned format
    "non_ascii_fasttext": "utf-8",  # unversioned format
    "cp852_fasttext": "cp852",
}


@pytest.fixture
def sample_path(gensim_data):
    return gensim_data / "crime-and-punishment.bin"


@pytest.fixture(scope="module")
def gensim_results(gensim_data, call_with_gensim):
    """gensim's vocabulary, counts and vectors for each sample model, from one subprocess."""

    def load_models(directory, encodings, oov_words):
        from gensim.models.fasttext import load_facebook_vectors

        results = {}
        for name, encoding in encodings.items():
            model = load_facebook_vectors(f"{directory}/{name}.bin", encoding)
            # gensim composes the end-of-sentence token from n-grams, and fastText does not.
            words = [word for word in model.index_to_key if word != "</s>"] + oov_words
            results[name] = model.index_to_key, model.expandos["count"].tolist(), model[words]
        return results

    return call_with_gensim(load_models, str(gensim_data), SAMPLE_ENCODINGS, OOV_WORDS)


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLE_ENCODINGS)
def test_imported_vectors_match_gensim(import_model, name, gensim_data, gensim_results):
    model = import_model(gensim_data / f"{name}.bin", encoding=SAMPLE_ENCODINGS[name])
    vocabulary, counts, vectors = gensim_results[name]
    assert (model.words, model.counts.tolist()) == (vocabulary, counts)
    assert model.composed(OOV_WORDS) == OOV_WORDS
    words = [word for word in model if word != "</s>"] + OOV_WORDS
    np.testing.assert_allclose(model.look_up(words), vectors, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["crime-and-punishment", "pang_lee_polarity_fasttext"])
def test_vocabulary_vectors_match_fasttext_vec_file(import_model, name, gensim_data):
    encoding = "latin-1" if name.startswith("pang") else "utf-8"  # a classifier, with no n-grams
    model = import_model(gensim_data / f"{name}.bin", encoding=encoding)
    expected = import_model(gensim_data / f"{name}.vec", encoding=encoding)
    assert model.words == expected.words
    np.testing.assert_allclose(model.vectors, expected.vectors, atol=1e-6, rtol=1e-4)


def test_hash_ngrams_treats_bytes_as_signed():
    assert hash_ngrams(["é", "京都"], 1, 1, 2_000_000)[0].tolist() == [1043777]
    assert hash_ngrams(["京都"], 3, 6, 2_000_000)[0].tolist() == [1692790, 1256802, 579928]


@pytest.mark.parametrize("name", ["no extension", "cc.ru.bin.gz", "wiki.zip"])
def test_import_is_independent_of_compression_and_extension(
    import_model, tmp_path, monkeypatch, name, sample_path
):
    expected, content = (
        import_model(sample_path).saved.serialize(),
        sample_path.read_bytes(),
    )
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    if name.endswith("zip"):
        with ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("wiki.bin", content)
    monkeypatch.setenv("WORDSHAPES_MEMORY", "0.000001")
    actual = import_model(tmp_path / name).saved.serialize()
    assert actual[serialization.TENSORS_FILE] == expected[serialization.TENSORS_FILE]


def test_large_tables_are_memory_mapped_on_import_and_load(
    import_model, tmp_path, monkeypatch, sample_path
):
    def is_mapped(array):
        return array is not None and (isinstance(array, np.memmap) or is_mapped(array.base))

    model = import_model(sample_path, max_words=10)
    model.saved.write(tmp_path)
    monkeypatch.setattr(serialization, "MMAP_THRESHOLD_BYTES", 1000)
    reloaded_model = wordshapes.load(tmp_path)
    assert all(is_mapped(instance.saved.tensors["ngrams"]) for instance in (model, reloaded_model))
    assert len(reloaded_model) == 10 and np.array_equal(
        reloaded_model.look_up(OOV_WORDS), model.look_up(OOV_WORDS)
    )
    assert len({file.stat().st_mode for file in tmp_path.iterdir()}) == 1


@pytest.mark.parametrize("padding", range(4))
def test_table_is_not_copied_at_any_alignment(import_model, tmp_path, padding, sample_path):
    dim, bucket_count = 10, 200_000
    header = struct.pack("<12id", dim, 5, 5, 5, 5, 1, 2, 2, bucket_count, 3, 6, 100, 1e-4)
    dictionary = struct.pack("<3i2q", 1, 1, 0, 9, -1) + b"word" + b"s" * padding + b"\0"
    dictionary += struct.pack("<qB", 9, 0)
    table = (
        struct.pack("<?2q", False, 1 + bucket_count, dim)
        + np.ones((1 + bucket_count, dim), "<f4").data
    )
    (tmp_path / "big.bin").write_bytes(sample_path.read_bytes()[:8] + header + dictionary + table)
    import_model(sample_path)  # Warm-up, so that tracemalloc does not count lazy imports.
    tracemalloc.start()
    try:
        model = import_model(tmp_path / "big.bin")
        model.saved.write(tmp_path)
        assert (model.look_up([*model, "unseen"]) == 1).all()
        assert tracemalloc.get_traced_memory()[1] < len(table) / 4
    finally:
        tracemalloc.stop()


def test_import_skips_word_with_truncated_character(import_model, tmp_path, capsys, sample_path):
    word = "он".encode()
    content = sample_path.read_bytes().replace(b"\0" + word + b"\0", b"\0" + word[:-1] + b"\0", 1)
    (tmp_path / "truncated.bin").write_bytes(content)
    original, truncated_model = import_model(sample_path), import_model(tmp_path / "truncated.bin")
    is_intact = np.array(original.words) != "он"
    assert np.array_equal(truncated_model.vectors, original.vectors[is_intact])
    assert np.array_equal(truncated_model.counts, original.counts[is_intact])
    assert "truncated character (1 in all)" in capsys.readouterr().err


@pytest.mark.slow
def test_import_rejects_corrupt_file(import_model, tmp_path, sample_path):
    content = sample_path.read_bytes()
    table_offset = content.index(struct.pack("<2q", 291 + 100, 5))
    for corrupt_content, message in [
        *((content[:length], "is truncated") for length in (6, 50, 500, table_offset + 99)),
        (content[:4] + struct.pack("<i", 13) + content[8:], "format version 13"),
        (content[:64] + struct.pack("<i", 2**31 - 1) + content[68:], "not fastText's binary"),
        (content[: table_offset - 1] + b"\1" + content[table_offset:], "quantized"),
        (
            sample_path.with_name("cp852_fasttext.bin").read_bytes(),
            "not utf-8.*`encoding`",
        ),
    ]:
        for name, compress in ("model.bin", bytes), ("model.bin.gz", gzip.compress):
            (tmp_path / name).write_bytes(compress(corrupt_content))
            with pytest.raises(UserError, match=message):
                import_model(tmp_path / name)


@pytest.mark.slow
def test_exported_vec_file_loads_in_gensim(import_model, tmp_path, load_with_gensim, sample_path):
    export_model(model := import_model(sample_path), tmp_path / "out.vec")
    words, vectors = load_with_gensim(tmp_path / "out.vec")
    assert words == model.words and np.array_equal(vectors, model.vectors)
