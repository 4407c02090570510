"""Japanese word segmentation, by MeCab with the UniDic dictionary."""

import re
import threading
import unicodedata
from functools import cache, lru_cache
from typing import Any

from wordshapes.core.errors import import_extra
from wordshapes.corpus.normalize import fold_variants

_SURFACE_FORMAT = "-O wakati"
# Field 10 is the orthographic base form. UniDic's lemma field would give キョウト for 京都.
_LEMMA_FORMAT = "-O '' -F '%f[10] ' -U '%m ' -E ' '"
_PART_OF_SPEECH_FORMAT = "-O '' -F '%f[0]:%f[7] ' -U ': ' -E ' '"
_ALL_SPANS_FORMAT = "--all-morphs -O '' -F '%ps:%pe ' -U ' ' -E ' '"

# These tokens bypass MeCab, which would drop or split them.
_PROTECTED_TOKEN = re.compile(r"(\n|<unk>|<eos>|(?<![a-zA-Z0-9])[a-zA-Z0-9]+(?:_[a-zA-Z0-9]+)+)")
_LONG_KATAKANA = re.compile(r"(?<!\S)[ァ-ヺー]{8,}(?!\S)")
# Shorter dictionary words match by coincidence inside foreign names. The second minimum applies
# to a dictionary word whose adjacent parts are not in the dictionary.
_MIN_PART_LENGTH, _MIN_ISOLATED_PART_LENGTH = 3, 5
_is_plausible_word = re.compile("[^ーンッァィゥェォャュョ]..").match
# Inflectional suffixes that preserve a word's meaning, and so not the negations ない and ず.
_SUFFIXES = re.compile(
    r"( 助動詞:(た|だ|です|ます|れる|られる|てる)| 動詞:為る"
    r"| 助詞:て( 動詞:(居る|有る))?| 助詞:[とに])+$"
)
_tagger_lock = threading.Lock()  # A tagger has one output buffer, so it is not thread-safe.


def segment_text(text: str, lemmatize: bool) -> str:
    """Return `text` normalized, with spaces between its words, or its lemmas if `lemmatize`."""
    parts = _PROTECTED_TOKEN.split(unicodedata.normalize("NFC", fold_variants(text)))
    parts[::2] = (run_mecab(part, lemmatize) for part in parts[::2])
    return _LONG_KATAKANA.sub(lambda match: _split_compound(match[0]), " ".join(parts))


def run_mecab(text: str, lemmatize: bool) -> str:
    """Return MeCab's space-separated tokens for `text`, with no pre- or postprocessing."""
    return _parse_text(text, _LEMMA_FORMAT if lemmatize else _SURFACE_FORMAT) if text else ""


def count_suffixes(word: str) -> int:
    """Return the number of inflectional tokens that end `word`: 1 for 行った, 3 for 配置された."""
    tags = _parse_text(unicodedata.normalize("NFC", fold_variants(word)), _PART_OF_SPEECH_FORMAT)
    return len(match[0].split()) if (match := _SUFFIXES.search(tags.strip())) else 0


@lru_cache(maxsize=1 << 16)
def _split_compound(word: str) -> str:
    """Split a long katakana `word`, which MeCab treats as one unknown word, at dictionary words."""
    byte_spans = (span.split(":") for span in _parse_text(word, _ALL_SPANS_FORMAT).split())
    spans = sorted({(int(start) // 3, int(end) // 3) for start, end in byte_spans})
    best_splits: dict[int, list[str]] = {0: []}  # the split with the fewest parts, by prefix length
    for start, end in spans:
        if start in best_splits and end - start >= _MIN_PART_LENGTH:
            parts = [*best_splits[start], word[start:end]]
            best_splits[end] = min(best_splits.get(end, parts), parts, key=len)
    if len(word) in best_splits:
        return " ".join(best_splits[len(word)])
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        remainders = word[:start], word[end:]
        is_plausible = all(map(_is_plausible_word, filter(None, remainders)))
        if end - start >= _MIN_ISOLATED_PART_LENGTH and is_plausible:
            prefix, suffix = (part and _split_compound(part) for part in remainders)
            return f"{prefix} {word[start:end]} {suffix}".strip()
    return word


def _parse_text(text: str, output_format: str) -> str:
    with _tagger_lock:
        return _load_tagger(output_format).parse(text)


@cache
def _load_tagger(output_format: str) -> Any:
    # Pass the dictionary explicitly, since fugashi prefers the full UniDic if it is installed.
    directory = import_extra("unidic_lite", "japanese").DICDIR
    options = f'-r "{directory}/mecabrc" -d "{directory}" {output_format}'
    return import_extra("fugashi", "japanese").GenericTagger(options)
