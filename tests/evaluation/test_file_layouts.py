import gzip

import polars as pl
import pytest

from wordshapes.core.errors import UserError
from wordshapes.core.settings import parse_settings
from wordshapes.evaluation.benchmark import load_benchmarks
from wordshapes.evaluation.reader import read_benchmark
from wordshapes.evaluation.settings import BenchmarkSettings

PAIRS = [["café", "tea"], ["null", "nan"], ["NA", "Cat"], ["café", "tea"]]
RATINGS = [7.35, 0.5, -2.0, 7.0]


def format_pairs(template, header="", decimal_comma=False):
    scores = [str(rating).replace(".", "," if decimal_comma else ".") for rating in RATINGS]
    rows = enumerate(zip(PAIRS, scores, strict=True), start=1)
    return header + "".join(template.format(a=a, b=b, s=s, n=n) + "\n" for n, ((a, b), s) in rows)


PLAIN_TSV = format_pairs("{a}\t{b}\t{s}")


@pytest.fixture
def reader(tmp_path):
    def read_content(content, kind="similarity", name="my päirs.txt", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        entry = {"kind": kind, "path": tmp_path / name, **settings}
        return read_benchmark(parse_settings(BenchmarkSettings, entry))

    return read_content


FILE_VARIANTS = {
    "tabs": PLAIN_TSV,
    "commas": format_pairs("{a},{b},{s}"),
    "commas and spaces": format_pairs("{a}, {b}, {s}"),
    "semicolons": format_pairs("{a};{b};{s}"),
    "spaces": format_pairs("  {a}   {b} {s} "),
    "tabs and spaces": PLAIN_TSV.replace("\t", " ", 3),
    "decimal commas": format_pairs("{a};{b};{s}", decimal_comma=True),
    "decimal commas in spaces": format_pairs(
        "{a} {b} {s} 1,5", "a b score sd\n", decimal_comma=True
    ),
    "quotes": format_pairs('"{a}","{b}","{s}"', decimal_comma=True),
    "header": format_pairs("{a},{b},{s}", "first,second,rating\n"),
    "header with spaces": format_pairs("{a} {b} {s}", "Word 1 Word 2 Human (mean)\n"),
    "title": format_pairs("{a},{b},{s}", "My pairs, second try\n,,\n\nword1,word2,score\n"),
    "title like a pair": format_pairs("{a} {b} {s}", "Pairs of 2024\nword1 word2 score\n"),
    "comments": "# Pairs\n# Word 1\tWord 2\tHuman (mean)\n" + PLAIN_TSV + "#cat\tdog\t3\n",
    "byte-order mark": "\ufeff" + PLAIN_TSV,
    "CRLF and blank lines": PLAIN_TSV.replace("\n", "\t\t\r\n\r\n"),
    "CR and no final newline": PLAIN_TSV.replace("\n", "\r").strip(),
    "NFD": PLAIN_TSV.replace("é", "e\u0301"),
    "Unicode minus": PLAIN_TSV.replace("-", "−"),
    "row numbers": format_pairs("{n},{a},{b},{s}"),
    "pandas": format_pairs("{n},{a},{b},{s}", ",word1,word2,score\n"),
    "R": format_pairs('"{n}" "{a}" "{b}" {s}', '"word1" "word2" "score"\n'),
    "reordered": format_pairs("{s},{b},{a}", "score,word2,word1\n"),
    "long license": "# a line of the license\n" * 300 + PLAIN_TSV,
    "declared delimiter": "sep=|\n" + format_pairs("{a}|{b}|{s}"),
    "SimLex-999": format_pairs(
        "{a}\t{b}\tN\t{s}\t2.7\t1", "word1\tword2\tPOS\tSimLex999\tconc(w1)\tQ\n"
    ),
    "WS-353": format_pairs("{a},{b},{s},9,6", "Word 1,Word 2,Human (mean),1,2\n"),
    "SimVerb-3500": format_pairs("{a}\t{b}\tV\t{s}\tSYNONYMS"),
    "JWSAN": format_pairs(
        "p{n},{a},{b},3,{s},4.2", "pairID,word1,word2,POS,similarity,association\n"
    ),
    "HyperLex": format_pairs(
        "{a} {b} N hyp-1 {s} 8.6 5 6 6", "WORD1 WORD2 POS TYPE AVG_SCORE AVG_SCORE_0_10 SCORES..\n"
    ),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_common_formats_parse_to_the_same_pairs(reader, variant):
    benchmark = reader(FILE_VARIANTS[variant])
    assert (benchmark.rows, benchmark.ratings) == (PAIRS, RATINGS)


def test_utf16_and_gzip_files_are_decoded(reader):
    assert reader(PLAIN_TSV.encode("utf-16"), encoding="utf-16") == reader(PLAIN_TSV)
    assert reader(gzip.compress(PLAIN_TSV.encode()), name="pairs.gz") == reader(PLAIN_TSV)


@pytest.mark.parametrize(
    "text", ["ice cream\thot dog\t3", "ice cream,hot dog,3", '"ice cream" "hot dog" 3']
)
def test_multiword_entries_are_not_split(reader, text):
    assert reader(text).rows == [["ice cream", "hot dog"]]


def test_pair_of_heading_words_is_not_a_header(reader):
    assert reader("word1\tword2\t3\nscore\tmean\t4\n").ratings == [3, 4]


def test_duplicate_pairs_get_unique_ids(reader):
    assert reader(PLAIN_TSV).ids == ["café / tea", "null / nan", "NA / Cat", "café / tea #2"]


TWO_MEANS_CSV = format_pairs(
    "{a},{b},1.5,3,{s}", "word1,word2,mean(remove_extreme_annotator),sub1,mean\n"
)


@pytest.mark.parametrize("column", ["mean", "MEAN", "5", 5])
def test_score_column_accepts_heading_or_number(reader, column):
    assert reader(TWO_MEANS_CSV, score_column=column).ratings == RATINGS


def test_word_columns_resolve_ambiguous_columns(reader):
    text = "".join(f"noun\tleft{letter}\tright{letter}\t1\n" for letter in "abcd")
    with pytest.raises(UserError, match="line 1: cannot detect.*`word_columns"):
        reader(text)
    assert reader(text, word_columns=["3", "2"]).rows[0] == ["righta", "lefta"]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "found no line like"),
        ("man woman king queen\n", {}, "`kind`"),
        (
            TWO_MEANS_CSV,
            {},
            r"line 2: cannot detect.* 3 \(mean\(remove.* 5 \(mean\).*`score_column",
        ),
        (format_pairs("{a}\t{b}\t{s}\t1.2"), {}, "`score_column"),
        (format_pairs("{a},{b},{s}", decimal_comma=True), {}, "`score_column"),
        (
            format_pairs("{a},{b},{s}", "a,b,score\n", decimal_comma=True),
            {},
            "line 2: .*decimal comma",
        ),
        (TWO_MEANS_CSV, {"score_column": "meen"}, "Did you mean 'mean'"),
        (TWO_MEANS_CSV, {"score_column": 9}, "not one column"),
        (PLAIN_TSV + "cat\tdog\n", {}, "line 5: expected"),
        (PLAIN_TSV + "cat\tdog\tnan\n", {}, "line 5: expected"),
        (PLAIN_TSV + "cat\t\t3\n", {}, "line 5: expected"),
        ("cat\tdog\t#DIV/0!\n" + PLAIN_TSV, {}, "line 1: expected"),
        (format_pairs(",{b},N,{s}", "word1,word2,POS,score\n"), {}, "line 2: expected"),
        (format_pairs("{b},N,{s}", "word2,POS,score\n"), {}, "`word_columns"),
        ("cat\tdog\tNA\n" + PLAIN_TSV, {}, "line 1: expected"),
        ("cat\tdog\t\n" + PLAIN_TSV, {}, "line 1: expected"),
        ("word1,word2,score\ncat,dog,high\n" + format_pairs("{a},{b},{s}"), {}, "line 2: expected"),
        (format_pairs("{a} {b} {s}") + "ice cream cone 5\n", {}, "line 5: expected"),
        (PLAIN_TSV.encode("cp1252"), {}, "line 1: the text is not utf-8.*`encoding`"),
        (PLAIN_TSV + "x" * 20_000, {}, "line 5: over 10,000 characters"),
        ("a b c d\na b c\n", {"kind": "analogy"}, "line 2: expected four words"),
        (": one\na b c\na b c d\n", {"kind": "analogy"}, "line 2: expected four words"),
        ("My new analogy set\n: one\na b c d\n", {"kind": "analogy"}, "line 1: .*title"),
        ("a & b\tc\nd & e\n", {"kind": "sets"}, "line 2: expected a query"),
        ("query\tanswers\nd & e\na & b\tc\n", {"kind": "sets"}, "line 2: expected a query"),
        ("d & e\na & b\tc\n", {"kind": "sets"}, "line 1: expected a query"),
        ("a &\tc\n", {"kind": "sets"}, "line 1: The query"),
    ],
)
def test_ambiguous_or_malformed_file_is_rejected(reader, content, settings, message):
    with pytest.raises(UserError, match="my päirs.txt.*" + message):
        reader(content, **settings)


@pytest.mark.parametrize("delimiter", [" ", "\t", ",", ";"])
def test_analogies_are_parsed_with_sections(reader, delimiter):
    questions = [["man", "woman", "king", "queen"], ["big", "bigger", "null", "NA"]]
    first, second = (delimiter.join(question) for question in questions)
    benchmark = reader(f"Analogies\n: close family\n{first}\n\n:grammar\n{second}", "analogy")
    assert (benchmark.rows, benchmark.sections) == (questions, ["close family", "grammar"])
    assert reader(f"{first}\n{second}\n", "analogy").sections == ["all", "all"]


@pytest.mark.parametrize(
    "text",
    [
        "query\tanswers\nbank & river\tshore delta\ncat | dog - pet\twolf\n",
        'bank & river,"shore, delta"\ncat | dog - pet,wolf\n',
        "Answers,Query,Remark\nshore delta,bank\xa0&\xa0river,check\nwolf,cat | dog - pet,\n",
        "My queries\nbank & river;shore;delta\ncat | dog - pet;wolf;\n",
    ],
)
def test_set_queries_are_parsed_with_operator_sections(reader, text):
    benchmark = reader(text, "sets")
    assert benchmark.rows == [["bank & river", "shore", "delta"], ["cat | dog - pet", "wolf"]]
    assert benchmark.sections == ["intersection", "union and difference"]


def test_benchmark_round_trips_with_its_flags(reader, tmp_path):
    benchmark = reader(PLAIN_TSV, tuned_on=True, note="model-labelled")
    benchmark.write(tmp_path / "mine.json")
    assert load_benchmarks(["mine"], tmp_path) == {"mine": benchmark}
    assert benchmark.tuned_on and benchmark.in_mean
    assert not reader(PLAIN_TSV, in_mean=False).in_mean
    assert not reader(PLAIN_TSV, "entailment").in_mean


@pytest.mark.parametrize(
    ("name", "settings", "row_count", "first_row"),
    [
        ("similarity/en/EN-SimVerb-3500.txt", {}, 3500, ("take", "remove", 6.81)),
        ("similarity/ja/jwsan-1400.csv", {}, 1400, ("か細い", "弱い", 3.36)),
        (
            "similarity/ja/jwsd_score_noun.csv",
            {"score_column": "mean"},
            1103,
            ("文献", "書籍ソース", 5.8),
        ),
        ("entailment/hyperlex-all.txt", {}, 2616, ("conflict", "disagreement", 5.2)),
    ],
)
def test_published_files_have_expected_rows(
    public_data, reader, name, settings, row_count, first_row
):
    benchmark = reader((public_data / name).read_bytes(), **settings)
    assert len(benchmark.rows) == row_count
    assert (*benchmark.rows[0], benchmark.ratings[0]) == first_row


LABELED_CSV = "word1,word2,label,fold\ndog,animal,{0},val\nno,true,{1},test\ncat,pet,{0},test\n"


@pytest.mark.parametrize("labels", [("True", "False"), ("YES", "no"), (1, 0), ("1.0", "0.0")])
def test_boolean_labels_are_parsed_and_filtered_by_fold(reader, labels):
    text = LABELED_CSV.format(*labels)
    assert reader(text, "hypernymy").ratings == [1, 0, 1]
    assert reader(text.partition("\n")[2], "hypernymy", word_columns=[1, 2]).ratings == [1, 0, 1]
    test_fold = reader(text.replace("test", "Ｔest.", 1), "hypernymy", fold="test")
    assert (test_fold.rows, test_fold.ratings) == ([["no", "true"], ["cat", "pet"]], [0, 1])
    assert reader(text, "direction").rows == [["dog", "animal"], ["cat", "pet"]]


def test_hypernym_heading_determines_word_order(reader):
    assert reader("hypernym,hyponym,label\nanimal,dog,1\n", "direction").rows == [["dog", "animal"]]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (LABELED_CSV.format(1, 0.5), {}, "line 3: .* and true or false in column 3"),
        (LABELED_CSV.format(1, 1), {}, "both true pairs and false"),
        (LABELED_CSV.format(0, 0), {"kind": "direction"}, "needs true pairs"),
        (LABELED_CSV.format(1, 0), {"fold": "tset"}, "no pair is in the fold 'tset'.*test"),
        (LABELED_CSV.format(1, 0) + "a,b,1\n", {"fold": "test"}, "line 5: expected a fold"),
        ("dog animal 1\n", {"fold": "test"}, "headed fold or split"),
        ("a b c d\n", {"kind": "analogy", "fold": "test"}, "only to word pairs"),
    ],
)
def test_invalid_labels_and_folds_are_rejected(reader, text, settings, message):
    with pytest.raises(UserError, match=message):
        reader(text, **{"kind": "hypernymy"} | settings)


@pytest.mark.parametrize(
    ("fold", "row_count", "true_count"), [("val", 1453, 140), ("test", 13_089, 1197)]
)
def test_bless_folds_have_expected_counts(public_data, reader, fold, row_count, true_count):
    content = (public_data / "entailment/hypernymy/bless.tsv").read_bytes()
    ratings = reader(content, "hypernymy", fold=fold).ratings
    assert (len(ratings), sum(ratings)) == (row_count, true_count)


@pytest.mark.parametrize("id_template", ["p000{n}", "item-{n}x"])
def test_three_text_columns_require_word_columns(reader, id_template):
    text = format_pairs(id_template + ",{a},{b},{s}")
    with pytest.raises(UserError, match="cannot detect the two words"):
        reader(text)
    assert reader(text, word_columns=[2, 3]).rows == PAIRS


@pytest.mark.parametrize(
    ("name", "method"), [("a.xlsx", "write_excel"), ("a.parquet", "write_parquet")]
)
def test_xlsx_and_parquet_match_tsv(reader, tmp_path, name, method):
    frame = pl.DataFrame(PAIRS, ["word1", "word2"], orient="row")
    getattr(frame.with_columns(score=pl.Series(RATINGS)), method)(path := tmp_path / name)
    assert reader(path.read_bytes(), name=name) == reader(PLAIN_TSV)
