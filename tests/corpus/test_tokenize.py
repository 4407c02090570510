"""Tokenization and word normalization."""

import random
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from wordshapes.core.errors import UserError
from wordshapes.corpus import chunks, id_stream, japanese, tokenize
from wordshapes.corpus.query_normalizer import QueryNormalizer
from wordshapes.corpus.texts import Texts

JAPANESE = {"tokenizer": "japanese"}


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("Don't e-mail x_y, 3.5!", {}, "don t e mail x_y 3 5 |"),
        ("Don't -- go!", {"tokenizer": "whitespace", "lowercase": False}, "Don't -- go! |"),
        ("Don't -- go!", {"tokenizer": "whitespace", "punctuation": "drop"}, "don't go! |"),
        ("Yes, $5!", {"punctuation": "keep"}, "yes , $ 5 ! |"),
        ("हिन्दी भाषा, עִבְרִית தமிழ்", {}, "हिन्दी भाषा עִבְרִית தமிழ் |"),
        ("ΟΔΟΣ Straße", {}, "οδος straße |"),
        ("In 1999, 1,250.5 or ٣ B52s, 3rd.", {"mask_numbers": True}, "in N N or N b52s 3rd |"),
        ("a naïve 京都 plan\né", {"ascii_only": True}, "a plan |"),
        ("The Geese were running", {"lemmatize": True}, "the goose be run |"),
        pytest.param(
            "Die Häuser",
            {"lemmatize": True, "language": "de"},
            "der haus |",
            marks=pytest.mark.slow,
        ),
        ("a <unk> b <eos> c <UNK> <eos>\n", {}, "a <unk> b | c <unk> |"),
        ("a <unk> <eos> <eos> b c", {"tokenizer": "whitespace"}, "a <unk> | b c |"),
        (
            'Dr. J. Fox of the U.S. Navy won\'t. "Why not?" She paid 3.5 etc. and left.',
            {"split_sentences": True},
            "dr j fox of the u s navy won t | why not | she paid 3 5 etc and left |",
        ),
        ("京都 の 寺 に 行っ た", {}, "京都 の 寺 に 行っ た |"),
        ("京都の寺に行った。\n猫か\u3099　好き", JAPANESE, "京都 の 寺 に 行っ た | 猫 が 好き |"),
        ("寺に行った。", {**JAPANESE, "punctuation": "keep"}, "寺 に 行っ た 。 |"),
        (
            "京都でDVCを使った<unk>",
            {**JAPANESE, "lemmatize": True},
            "京都 で dvc を 使う た <unk> |",
        ),
        (
            "寺に行く。猫がいる。",
            {**JAPANESE, "split_sentences": True},
            "寺 に 行く | 猫 が いる |",
        ),
    ],
)
def test_settings_control_tokenization(read_tokens, text, settings, expected):
    assert read_tokens(text, **settings) == expected


@pytest.mark.parametrize("lemmatize", [False, True])
def test_long_japanese_line_is_split_between_words(make_corpus, lemmatize):
    corpus = make_corpus("京都の寺に行く。" * 15_000, lemmatize=lemmatize, **JAPANESE)
    assert corpus.counts.tolist() == [15_000] * 5


SOCIAL_POST = "RT @example: off we go #travel &amp; more 👩‍🔬🇯🇵 https://example.org/Ab1"
SOCIAL = {"tokenizer": "social"}


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("ｶﾞｲﾄﾞとＡＩを２０２４年に使う。", JAPANESE, "ガイド と ai を 2024 年 に 使う"),
        ("ｶﾞｲﾄﾞ ＡＩ ２０２４ ﬁne 𝐛𝐨𝐥𝐝 ﻛﺘﺎﺏ", {}, "ガイド ai 2024 fine bold كتاب"),
        ("1½ cups, 10² Brand™", {}, "1½ cups 10² brand"),
        (
            "the co\xadoperation of new_york _in_ co\u2060op",
            {},
            "the cooperation of new_york in coop",
        ),
        ("من کتاب\u200cها را\u200c ශ්\u200dරී", {}, "من کتاب\u200cها را ශ්\u200dරී"),
        ("a \xad co\xadop", {"tokenizer": "whitespace"}, "a coop"),
        ("new_yorkの寺", JAPANESE, "new_york の 寺"),
        ("top 10_000 3_d", {"mask_numbers": True}, "top 10_000 3_d"),
        (SOCIAL_POST, {}, "rt example off we go travel more"),
        (SOCIAL_POST, SOCIAL, "rt @example off we go #travel more 👩‍🔬 🇯🇵"),
        ("#1 #A_b#c❤️❤👍🏽1️⃣ me@example.org ™", SOCIAL, "1 #a_b #c ❤ ❤ 👍🏽 1️⃣"),
        ("see (http://example.org/a_(b)?c=d&amp;e), ok", {"punctuation": "keep"}, "see ( ) , ok"),
        ("at www.example.de, example.com/a or a.b@example.co.jp. Awww.. so", {}, "at or awww so"),
        ("it ends.Commerce and/or dot.community", {}, "it ends commerce and or dot community"),
        ("詳細はhttps://example.org/aを見る", JAPANESE, "詳細 は を 見る"),
        ("a https://example.org &amp;", {"tokenizer": "whitespace"}, "a https://example.org &amp;"),
        ("caf&eacute; it&#39;s a&amp;nbsp;b &notes; R&D", {}, "café it s a b notes r d"),
        ("ฉัน กิน ข้าว ที่ โรงเรียน", {}, "ฉัน กิน ข้าว ที่ โรงเรียน"),
    ],
)
def test_unicode_variants_urls_and_entities_are_normalized(read_tokens, text, settings, expected):
    assert read_tokens(text, **settings) == f"{expected} |"


@pytest.mark.parametrize("tokenizer", ["words", "social", "whitespace", "japanese"])
@pytest.mark.parametrize(
    "text",
    [
        "ฉันกินข้าวที่บ้านทุกวัน\nเขาไปโรงเรียนตอนเช้า แล้วกลับบ้าน\n",
        "ຂ້ອຍກິນເຂົ້າຢູ່ເຮືອນ ລາວໄປໂຮງຮຽນ\n",
        "ខ្ញុំញ៉ាំបាយនៅផ្ទះរាល់ថ្ងៃ គាត់ទៅសាលារៀន\n",
        "ကျွန်တော်အိမ်မှာထမင်းစားတယ် သူကျောင်းသွားတယ်\n",
        "ང་ཉིན་ལྟར་ནང་ལ་ཁ་ལག་ཟ་གི་ཡོད། ཁོ་སློབ་གྲྭར་འགྲོ།\n",
    ],
    ids=["Thai", "Lao", "Khmer", "Burmese", "Tibetan"],
)
def test_unsegmented_script_is_rejected(read_tokens, text, tokenizer):
    with pytest.raises(UserError, match="no spaces between its words"):
        read_tokens(text * 5, tokenizer=tokenizer)


@pytest.mark.parametrize(
    "parts",
    [
        "ストーリー マンガ コース",
        "サンスクリット ヴァイシュラヴァナ",
        "スーパーマーケット",
        "サラスヴァティー",
    ],
)
def test_long_katakana_compound_is_split_at_dictionary_words(read_tokens, parts):
    text = f"{parts.replace(' ', '')}と"
    assert len(japanese.run_mecab(text, lemmatize=False).split()) == 2
    assert read_tokens(text, **JAPANESE) == f"{parts} と |"


def test_unknown_lemmatizer_language_is_rejected(read_tokens):
    with pytest.raises(UserError, match="no lemmatizer for 'english'"):
        read_tokens("a b", lemmatize=True, language="english")


def test_missing_extra_error_names_the_extra(read_tokens, monkeypatch):
    monkeypatch.setitem(sys.modules, "simplemma", None)
    with pytest.raises(UserError, match="`lemmas` extra"):
        read_tokens("a b", lemmatize=True)


WORDS = [
    "a",
    "The",
    "cafe\u0301",
    "café",
    "1,250.5",
    "end.",
    "Dr.",
    "—",
    "भाषा",
    "😀",
    "<eos>",
    "x-y",
]
SEPARATORS = [" "] * 30 + ["  ", "\t", "\xa0", "\u2028", "\n", "\r\n", "\r", "\n\n"]


@pytest.mark.parametrize("seed", range(12))
def test_output_is_independent_of_chunk_size_and_thread_count(
    make_corpus, read_outputs, monkeypatch, seed
):
    rng = random.Random(seed)
    text = "".join(rng.choice(WORDS) + rng.choice(SEPARATORS) + "so " for _ in range(300))
    settings = {
        "tokenizer": rng.choice(["words", "whitespace"]),
        "punctuation": rng.choice(["keep", "drop"]),
        **{key: rng.random() < 0.5 for key in ("mask_numbers", "ascii_only", "split_sentences")},
        "phrases": ["so a", "The so"] * (seed % 2),
        "vocab": {"min_count": 25, "rare": rng.choice(["drop", "unk"])},
    }

    make_corpus(text, **settings)
    expected = read_outputs()
    monkeypatch.setattr(chunks, "MAX_CHUNK_LENGTH", rng.randint(20, 60))
    monkeypatch.setattr(tokenize, "CHARACTERS_PER_BATCH", rng.randint(1, 300))
    monkeypatch.setattr(id_stream, "IDS_PER_BLOCK", rng.randint(1, 20) + 500 * (seed % 2))
    monkeypatch.setenv("WORDSHAPES_THREADS", str(rng.randint(1, 3)))
    make_corpus(text, **settings)
    assert read_outputs() == expected


@pytest.mark.parametrize("seed", range(5))
def test_word_counts_match_counter(make_corpus, seed):
    rng = random.Random(seed)
    text = "".join(rng.choices("abcé. \n\u3000", [4, 3, 2, 1, 1, 5, 0.3, 0.3], k=5000))
    reference_counts = Counter(text.split())
    corpus = make_corpus(text, tokenizer="whitespace", vocab={"min_count": 2})
    expected = [(word, count) for word, count in reference_counts.items() if count > 1]
    expected.sort(key=lambda item: (-item[1], item[0]))
    assert list(zip(corpus.words, corpus.counts.tolist(), strict=True)) == expected
    assert Counter(corpus.words[word] for word in corpus.ids if word >= 0) == dict(expected)


def test_manual_examples_match_tokenizer(read_tokens):
    manual = (Path(__file__).parents[2] / "docs/corpora.md").read_text(encoding="utf-8")
    text = re.search("settings do to `([^`]*)`", manual)[1]
    examples = re.findall(r"\| `(\{.*\})` \| `(.*¶)` \|", manual)
    assert len(examples) == 8
    for settings, tokens in examples:
        assert read_tokens(text, **yaml.safe_load(settings)) == tokens.replace("¶", "|")
    text = re.search(r"What a word is \| `(.*)` \|", manual)[1]
    for tokenizer in "words", "social", "whitespace":
        tokens = re.search(rf"\| `{tokenizer}` \|.*\| `(.*)` \|", manual)[1]
        assert read_tokens(text, tokenizer=tokenizer) == f"{tokens} |"


def test_turkish_lowercase_uses_dotless_i(make_corpus):
    text = "İstanbul istanbul I\u0307yi iyi Işık ışık\n"
    corpus = make_corpus(text, language="tr")
    assert corpus.words == ["istanbul", "iyi", "ışık"]
    assert QueryNormalizer(corpus.tokenize).normalize_queries(["IŞIK"], corpus.words) == ["ışık"]
    assert Texts.from_texts(["IŞIK"], corpus.tokenize, []).words == ["ışık"]
    assert "işık" in make_corpus(text, language="en").words


def test_spelling_version_2_keeps_default_lowercase_for_turkish():
    rules = {"format": None, "language": "tr", "spelling": 2}
    assert Texts.from_texts(["Işık"], rules, []).words == ["işık"]
    assert QueryNormalizer(rules).normalize_queries(["Işık"], ["işık"]) == ["işık"]
