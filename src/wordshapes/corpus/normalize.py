"""Word normalization. The corpus, benchmarks and queries all use these rules."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial

from wordshapes.core.errors import UserError, import_extra
from wordshapes.corpus.settings import TokenizeSettings

# A model saves this as `spelling`. Increment it when a rule changes, and keep the earlier rules.
SPELLING_VERSION = 3
NUMBER_PATTERN = r"\d+(?:[.,]\d+)*"

# Ligatures, radicals, Arabic presentation forms, full- and half-width forms, and styled letters.
# NFKC applies only to these, since it would turn 1½ into 11⁄2 and 10² into 102.
_VARIANTS = re.compile(
    "[ĲĳǄ-ǌǱ-ǳſ\u2f00-\u2fd5\ufb00-\ufdf9\ufe80-\ufefc\uff01-\uffee\U0001d400-\U0001d7ff]+"
)
# Soft hyphens, word joiners, bidirectional marks, and a variation selector after a single emoji.
_INVISIBLE = re.compile("[\xad\u2060\u200e\u200f\u202a-\u202e]|(?<=^.)[\ufe0e\ufe0f]$")
_ends_with_japanese = re.compile("[々〆ぁ-ヿ㐀-鿿\U00020000-\U0003ffff]$").search


def fold_variants(text: str) -> str:
    """Return `text` with typographic variants in standard form, and no invisible characters."""
    return _VARIANTS.sub(_normalize_variant, _INVISIBLE.sub("", text))


def _normalize_variant(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0]).replace(" ", "")


def make_normalizer(settings: TokenizeSettings, spelling_version: int) -> Callable[[str], str]:
    """Return a function that normalizes one word, by the context-free rules of `settings`."""
    lemmatize = _make_lemmatizer(settings)
    is_number = re.compile(NUMBER_PATTERN).fullmatch
    lowercase, mask_numbers = settings.lowercase, settings.mask_numbers
    has_dotless_i = spelling_version > 2 and settings.language in ("tr", "az")

    def to_lowercase(word: str) -> str:
        if has_dotless_i:
            word = unicodedata.normalize("NFC", word).replace("İ", "i").replace("I", "ı")
        return word.lower()

    def normalize_word(word: str) -> str:
        if spelling_version > 1 and not word.isascii():
            word = fold_variants(word)
        if mask_numbers and (word == "N" or is_number(word)):
            return "N"
        word = unicodedata.normalize("NFC", to_lowercase(word) if lowercase else word)
        if lemmatize and word:
            word = to_lowercase(lemmatize(word)) if lowercase else lemmatize(word)
        return word

    return normalize_word


def join_words(words: list[str]) -> str:
    """Return `words` as one token, joined by `_` (new_york) except next to Japanese (金閣寺)."""
    phrase = "".join(words[:1])
    for word in words[1:]:
        is_japanese = _ends_with_japanese(phrase) or _ends_with_japanese(word[:1])
        phrase += word if is_japanese else f"_{word}"
    return phrase


def _make_lemmatizer(settings: TokenizeSettings) -> Callable[[str], str] | None:
    if not settings.lemmatize or settings.tokenizer == "japanese":  # MeCab lemmatizes in context.
        return None
    lemmatize = partial(import_extra("simplemma", "lemmas").lemmatize, lang=settings.language)
    try:
        lemmatize("word")
    except ValueError:
        raise UserError(
            f"tokenize.language: there is no lemmatizer for {settings.language!r}. "
            "Use a two-letter code, such as en, de or fr."
        ) from None
    return lemmatize
