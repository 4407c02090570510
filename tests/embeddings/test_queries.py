import json
from statistics import harmonic_mean

import numpy as np
import pytest
from typer.testing import CliRunner

from wordshapes.cli.main import build_app
from wordshapes.core.errors import UserError
from wordshapes.embeddings.loading import load_model
from wordshapes.embeddings.query import Query, Term
from wordshapes.storage.serialization import SavedModel


@pytest.mark.parametrize(
    ("text", "words", "operators"),
    [
        ("bank & river", ["bank", "river"], ["&"]),
        ("  a   |  b - c ", ["a", "b", "c"], ["|", "-"]),
        ("e-mail - letter", ["e-mail", "letter"], ["-"]),
        ("&", ["&"], []),
        ("& & and", ["&", "and"], ["&"]),
        ("dash | -", ["dash", "-"], ["|"]),
        ("new york - city", ["new york", "city"], ["-"]),
        ("京都\u3000＆\u3000寺", ["京都", "寺"], ["&"]),
        ("京都＆寺－神社", ["京都", "寺", "神社"], ["&", "-"]),
        ("Ｒ＆Ｄ | art", ["Ｒ＆Ｄ", "art"], ["|"]),
        ("rock − music", ["rock", "music"], ["-"]),
    ],
)
def test_parse_splits_words_and_operators(text, words, operators):
    assert Query.parse(text) == Query(words, operators)


@pytest.mark.parametrize("text", ["", "bank &", "a + b & c"])
def test_parse_rejects_malformed_query(text):
    with pytest.raises(UserError, match="The query"):
        Query.parse(text)


def test_terms_apply_operators_left_to_right():
    terms = Query.parse("a | b & c - d | e").terms
    assert terms == [Term([0, 2], [3]), Term([1, 2], [3]), Term([4], [])]


@pytest.mark.slow
def test_vector_queries_match_gensim(make_vectors, call_with_gensim):
    def find_neighbors(words, vectors):
        from gensim.models import KeyedVectors

        model = KeyedVectors(vectors.shape[1])
        model.add_vectors(words, vectors)
        return {
            "king": dict(model.most_similar(["king"], topn=7)),
            "king - man + woman": dict(model.most_similar(["king", "woman"], ["man"], topn=7)),
        }

    model = make_vectors()
    for query, expected in call_with_gensim(find_neighbors, list(model), model.vectors).items():
        actual = dict(model.most_similar(query, 7))
        assert list(actual) == list(expected)
        assert actual == pytest.approx(expected, abs=1e-6)


def test_neighbor_scores_equal_pair_similarity(model):
    for word, score in model.most_similar("e-mail", 5):
        assert score == pytest.approx(model.similarity("e-mail", word), abs=1e-4)


def test_union_score_is_maximum_similarity(model):
    for word, score in model.most_similar("king | &", 5):
        expected = max(model.similarity("king", word), model.similarity("&", word))
        assert score == pytest.approx(expected, abs=1e-4)


def test_box_difference_matches_documented_formula(make_boxes):
    model = make_boxes(counts=np.arange(len(make_boxes()), 0, -1))
    [(excluded_word, weight)] = model.most_similar("king", 1)
    for x, score in model.most_similar(f"king - {excluded_word}", 5):
        expected = model.similarity("king", x) - weight * model.similarity(excluded_word, x)
        quantile = 1 - model.words.index(x) / len(model)
        assert score == pytest.approx(expected * quantile**2, abs=1e-4)


def compute_hubness(model):
    table = np.array([[model.similarity(a, b) for b in model] for a in model])
    terms = table.mean(axis=1), 2 * table.std(axis=1)
    penalties = sum(np.maximum(term - np.median(term), 0) for term in terms)
    return dict(zip(model, penalties, strict=True))


def test_box_intersection_matches_documented_formula(make_boxes):
    table = np.random.default_rng(0).normal(size=(12, 2, 4)) + [[-4], [4]]
    model = make_boxes(dict(zip("abcdefghijkl", table, strict=True)))
    region, hubness, expected = model.intersect_words(["a", "b"]), compute_hubness(model), {}
    for x in model.words[2:]:
        word_mean = harmonic_mean([max(model.similarity(word, x), 0.001) for word in "ab"])
        expected[x] = (model.similarity(region, x) + word_mean) / 2 - hubness[x]
    assert dict(model.most_similar("a & b")) == pytest.approx(expected, abs=1e-4)


def test_vector_intersection_prefers_word_similar_to_both_operands(make_vectors):
    vectors = [[2, 0, 0], [0, 5, 0], [1, 1, 2], [24, 1, 0], [-1, -1, -1]]
    model = make_vectors(["x", "y", "both", "xs", "other"], vectors=vectors)
    assert model.most_similar(np.array([1, 1, 0]), 1)[0][0] == "xs"  # the ranking by the sum
    expected_score = pytest.approx((3**-0.5 + 6**-0.5) / 2 - compute_hubness(model)["both"])
    assert model.most_similar("x & y", 1) == [("both", expected_score)]
    assert model.most_similar("y & x & y") == model.most_similar("x & y")
    assert model.most_similar("x & x") == model.most_similar("x")


def test_vector_difference_projects_out_excluded_word(make_vectors):
    vectors = [[3, 4, 0], [2, 0, 0], [0, 5, 0], [0, 0, 1]]
    model = make_vectors(["both", "x", "y", "z"], vectors=vectors)
    assert dict(model.most_similar("both - x")) == pytest.approx({"y": 1, "z": 0})


@pytest.mark.parametrize(
    "query", ["king & man - woman", "king - man + woman", "king | man | woman"]
)
def test_most_similar_is_sorted_and_excludes_query_words(model, query):
    words, scores = zip(*model.most_similar(query, 1000), strict=True)
    assert set(words) == set(model.words) - {"king", "man", "woman"}
    assert list(scores) == sorted(scores, reverse=True)


def test_vocabulary_entry_with_operator_is_one_word(make_vectors):
    model = make_vectors(["rock & roll", "rock", "roll"])
    assert set(dict(model.most_similar("rock & roll"))) == {"rock", "roll"}
    assert make_vectors(["alone"]).most_similar("alone") == []


def test_unknown_word_error_suggests_spellings(model):
    with pytest.raises(UserError, match="'quen' is not in the vocabulary. Near spellings: queen"):
        model.similarity("quen", "king")
    with pytest.raises(UserError, match="spaces around operators"):
        model.most_similar("king&queen")


def test_lookup_applies_corpus_normalization(make_vectors):
    model = make_vectors(["café", "N", "n"], tokenize={"lowercase": True, "mask_numbers": True})
    assert model.vocabulary.find_rows(["CAFE\u0301", "1990", "N", "tea"]).tolist() == [0, 1, 1, -1]
    assert "Paris" not in make_vectors(["paris"], tokenize={"lowercase": False})


def test_imported_lookup_prefers_exact_match_to_caseless_match(make_vectors):
    model = make_vectors(["Bank", "bank", "New_York"])
    assert model.vocabulary.find_rows(["bank", "BANK", "new york"]).tolist() == [1, 0, 2]


def test_zero_row_is_dropped_on_load(model, tmp_path):
    tensors = {name: table.copy() for name, table in model.saved.tensors.items()}
    for table in tensors.values():
        table[0] = 0
    SavedModel(model.saved.info, tensors | {"counts": np.arange(len(model))}).write(tmp_path)
    loaded_model = load_model(tmp_path)
    assert "king" not in loaded_model and "king" not in dict(loaded_model.most_similar("man", 100))
    assert list(loaded_model) == model.words[1:] and len(loaded_model) == len(model.words) - 1
    assert loaded_model.counts[0] == 1
    assert np.array_equal(loaded_model["queen"], model["queen"])
    with pytest.raises(UserError, match="'king' is not in the vocabulary"):
        loaded_model.most_similar("king")


def test_analogy_accepts_word_equal_to_mean_box(make_boxes):
    model = make_boxes({name: [(n, n), (n + 1, n + 1)] for n, name in enumerate("abcde")})
    assert [word for word, _ in model.most_similar("d - a + b")] == ["e", "c"]


def test_list_query_and_missing_directory_raise_user_error(model, tmp_path):
    with pytest.raises(UserError, match="one string"):
        model.most_similar(["king", "man"])
    with pytest.raises(UserError, match="boxes"):
        load_model(tmp_path / "boxes")


def test_save_and_load_round_trip(model, tmp_path):
    for _ in range(2):
        model.save(tmp_path / "my modèle")
    loaded_model = load_model(tmp_path / "my modèle")
    assert loaded_model.saved.info == model.saved.info
    np.testing.assert_equal(loaded_model.saved.tensors, model.saved.tensors)
    assert loaded_model.most_similar("king & man") == model.most_similar("king & man")


def test_query_commands_match_python_api(make_boxes, tmp_path):
    model = make_boxes()
    model.save(tmp_path)

    def run_command(command, *arguments):
        result = CliRunner().invoke(build_app(), [command, str(tmp_path), *arguments])
        assert result.exit_code == 0, result.output
        return result.stdout

    expected_words = [word for word, _ in model.most_similar("king - man", 3)]
    assert [
        row["word"] for row in json.loads(run_command("similar", "king - man", "-k3", "--json"))
    ] == expected_words
    assert run_command("similar", "king", "-", "man", "-k3").split()[1::2] == expected_words
    assert run_command("similarity", "king", "京都") == f"{model.similarity('king', '京都'):.4f}\n"
    conditional = json.loads(
        run_command("similarity", "king", "man", "--score", "conditional", "--json")
    )
    assert conditional["score"] == pytest.approx(model.conditional("king", "man"), rel=1e-6, abs=0)
    printed_score = float(run_command("similarity", "king", "man", "--score", "conditional"))
    assert printed_score == pytest.approx(conditional["score"], rel=0.05, abs=0)
    log_conditional = json.loads(
        run_command("similarity", "king", "man", "--score", "log_conditional", "--json")
    )
    assert log_conditional["is_log"] and not conditional["is_log"]
    header, row = run_command("volume", "king").splitlines()
    assert header.startswith("log volume")
    assert row.split() == [f"{model.log_volume('king'):.4f}", "-", "king"]


def test_word_minus_itself_scores_zero(make_vectors):
    assert {score for _, score in make_vectors().most_similar("king - King")} == {0}
