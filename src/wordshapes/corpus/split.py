"""Splits text into tokens. These are pure functions, so batches can run on any worker."""

import html
import re
from collections.abc import Sequence
from html.entities import html5
from typing import NamedTuple

import numpy as np
import polars as pl

from wordshapes.corpus.japanese import segment_text
from wordshapes.corpus.normalize import NUMBER_PATTERN
from wordshapes.corpus.settings import TokenizeSettings

_LETTER = r"[\p{L}\p{M}\p{N}]"
_JOINER = r"[_\u00ad\u200c\u200d\u2060\u0f0b]"  # U+0F0B separates Tibetan syllables.
WORD_PATTERN = rf"[\p{{L}}\p{{N}}]{_LETTER}*(?:{_JOINER}+{_LETTER}+)*"
_VISIBLE = r"[^\s\ufeff\u200b]"  # Concatenated files contain byte-order marks.
_SPECIAL_TOKEN = r"<unk>|<eos>|<UNK>|<EOS>"
# Punctuation that ends a phrase. This excludes the marks in e-mail, women's and U.S.
_PHRASE_BREAK = r"[[\p{P}\p{S}]--[.'’_‐‑\-]]|[.\-] |--"

_HASHTAG_OR_MENTION = rf"[#＃]\d*\p{{L}}(?:{_JOINER}|{_LETTER})*|[@＠][_\p{{L}}\p{{N}}]+"
_PICTOGRAPH = r"[\p{Extended_Pictographic}--[©®™]][\p{Emoji_Modifier}\ufe0f\U000e0020-\U000e007f]*"
_EMOJI = (
    rf"\p{{Regional_Indicator}}{{2}}|[#*0-9]\ufe0f?\u20e3|{_PICTOGRAPH}(?:\u200d{_PICTOGRAPH})*"
)

_ENTITY = r"&(?:amp;)*(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]*);"
# Japanese text follows a URL with no space.
_URL_CHARACTER = r"""[[!-~\w]--[<>"\p{Han}\p{Hiragana}\p{Katakana}]]"""
_URL_PATH = rf"""{_URL_CHARACTER}*[{_URL_CHARACTER}--[.,;:!?')\]]]"""
_HOST = r"(?:[a-zA-Z0-9\-]+\.)+"
_DOMAIN = r"(?:com|org|net|edu|gov)(?-u:\b)"
_URL_OR_EMAIL = (
    rf"(?i:(?:https?|s?ftp|file)://|(?-u:\b)www\.[a-z0-9]){_URL_PATH}"
    rf"|(?:mailto:)?[a-zA-Z0-9][a-zA-Z0-9._%+\-]*@{_HOST}[a-zA-Z]{{2,}}"
    rf"|{_HOST}(?:{_DOMAIN}(?:\.[a-z]{{2}}(?-u:\b))?(?:/{_URL_PATH})?|(?:co|ly|be|io|me)/{_URL_PATH})"
)
_URL_PREFILTER = r"[@/]|\.[a-z]"  # much faster to search for than _URL_OR_EMAIL

# A sentence ends with a terminator, closing marks, a space and a capital, unless abbreviated.
_ABBREVIATION = r"(?:^|[\s(])(?:(?:\p{L}|Mrs?|Ms|Dr|Prof|St|Mt|Gen|Rev|vs|cf)\.)+"
_SENTENCE_END = r"""([.!?…]["'”’»)\]]*)(\s+["'“‘«(¿¡]?\p{Lu})"""
_JAPANESE_SENTENCE_END = r"([。！？]+[」』）]*)"

# Character sequences longer than any word of these scripts, which indicate unsegmented text.
_UNSEGMENTED_JAPANESE = r"\p{Han}[\p{Han}\p{Hiragana}\p{Katakana}]{5}|\p{Hiragana}{8}"
_UNSEGMENTED_OTHER = (
    r"[\p{Thai}\p{Lao}\p{Tai_Le}\p{New_Tai_Lue}\p{Tai_Viet}\p{Buginese}]{14}|\p{Yi}{6}"
    r"|[\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Tai_Tham}\p{Javanese}\p{Balinese}]{20}"
)


class TextBatch(NamedTuple):
    chunks: list[str]
    document_starts: list[int]  # indexes into `chunks`


class TokenBatch(NamedTuple):
    forms: list[str]  # the distinct tokens; a line end is "\n", and dropped punctuation is ""
    form_indexes: np.ndarray  # (tokens,) indexes into `forms`
    document_starts: np.ndarray  # (documents,) indexes into `form_indexes`
    unsegmented_count: int  # the number of tokens that look like unsegmented text


def tokenize_batch(batch: TextBatch, settings: TokenizeSettings) -> TokenBatch:
    """Return the tokens of `batch`, dictionary-encoded."""
    token_lists = split_tokens(batch.chunks, settings)
    offsets = np.append(0, np.cumsum(token_lists.list.len().to_numpy(), dtype=np.int64))
    tokens = token_lists.explode().drop_nulls()

    tokens = tokens.cast(pl.Categorical(pl.Categories.random()))  # a private category mapping
    unique_tokens = tokens.unique(maintain_order=True)
    index_by_code = np.argsort(unique_tokens.to_physical().to_numpy()).astype(np.int32)
    indexes = index_by_code.take(tokens.to_physical().to_numpy())
    forms = unique_tokens.cast(pl.String)
    pattern = _UNSEGMENTED_OTHER + f"|{_UNSEGMENTED_JAPANESE}" * (settings.tokenizer != "japanese")
    is_unsegmented = forms.str.contains(pattern).to_numpy()
    unsegmented_count = int(is_unsegmented.take(indexes).sum()) if is_unsegmented.any() else 0
    if not settings.keeps_punctuation:
        word_pattern = r"[\n\p{L}\p{N}]" + f"|{_EMOJI}" * (settings.tokenizer == "social")
        forms = forms.set(~forms.str.contains(word_pattern), "")
    return TokenBatch(forms.to_list(), indexes, offsets[batch.document_starts], unsegmented_count)


def split_tokens(chunks: Sequence[str], settings: TokenizeSettings) -> pl.Series:
    """Return the list of tokens of each of `chunks`."""
    text = pl.Series(chunks, dtype=pl.String)
    is_raw = settings.tokenizer != "whitespace"
    has_entities = is_raw or settings.format == "wikiextractor"
    if has_entities and len(rows := text.str.contains(_ENTITY).arg_true()):
        text = text.scatter(
            rows, [re.sub(_ENTITY, _unescape_entity, chunk) for chunk in text[rows]]
        )
    if is_raw and len(rows := text.str.contains(_URL_PREFILTER).arg_true()):
        text = text.scatter(rows, text[rows].str.replace_all(_URL_OR_EMAIL, " "))
    if settings.split_sentences:
        text = _break_after_sentences(text)
    if settings.tokenizer == "japanese":
        text = pl.Series(
            [segment_text(chunk, settings.lemmatize) for chunk in text], dtype=pl.String
        )
    return text.str.extract_all(_build_token_pattern(settings))


def _unescape_entity(entity: re.Match[str]) -> str:
    name = entity[1]
    return html.unescape(f"&{name};") if name[0] == "#" else html5.get(f"{name};", f"&{name};")


def _build_token_pattern(settings: TokenizeSettings) -> str:
    if settings.tokenizer in ("whitespace", "japanese"):
        return rf"\n|{_VISIBLE}+"
    alternatives = [r"\n", _SPECIAL_TOKEN]
    if settings.tokenizer == "social":
        alternatives += [_EMOJI, _HASHTAG_OR_MENTION]
    if settings.mask_numbers:
        alternatives.append(rf"{NUMBER_PATTERN}{_LETTER}*(?:{_JOINER}+{_LETTER}+)*")
    alternatives += [
        WORD_PATTERN,
        rf"{_VISIBLE}\p{{M}}*" if settings.keeps_punctuation else _PHRASE_BREAK,
    ]
    return "|".join(alternatives)


def _break_after_sentences(text: pl.Series) -> pl.Series:
    # Polars has no lookbehind, so a temporary NUL after an abbreviation prevents a match.
    text = text.str.replace_all(_ABBREVIATION, "${0}\0")
    text = text.str.replace_all(_SENTENCE_END, "${1}\n${2}")
    text = text.str.replace_all(_JAPANESE_SENTENCE_END, "${1}\n")
    return text.str.replace_all("\0", "", literal=True)
