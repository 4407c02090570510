"""Splits a sentence into tokens and words by the conventions of Universal Dependencies.

English follows the English Web Treebank. Japanese is split into UniDic's short units.
"""

import re
from itertools import groupby
from typing import NamedTuple

from wordshapes.core.errors import UserError
from wordshapes.corpus.japanese import run_mecab

# Defined by exclusion, since `\w` does not match combining marks.
_EMOJI = "\u2600-\u27bf\U0001f000-\U0001faff"
_LETTER = rf"[^\s!-/:-@\[-`{{-~¡-©«¬®-±´¶-¸»¿×÷\u2010-\u205e\u20a0-\u20cf™\u2190-\u25ff{_EMOJI}]"
_END = rf"(?!{_LETTER})"
_APOSTROPHE = "['’`´]"
_CLITIC = rf"n{_APOSTROPHE}t|{_APOSTROPHE}(?:s|re|ve|ll|d|m)"

_ABBREVIATIONS = """
    mr mrs ms dr drs prof st mt ft jr sr gen lt col sgt capt rev gov sen rep reps pres
    inc co corp ltd bros dept univ ave blvd rd etc vs cf eg al approx esp ext attn vol pp ph.d
    jan feb apr aug sep sept oct nov dec mon tue tues thu thur thurs fri lb lbs oz yrs mins
"""
_PREFIXES = """
    e x anti arch co counter cross de ex hyper inter intra macro micro mid mini mis multi neo non
    over post pre pro pseudo psycho re semi socio sub super tri ultra un vice
"""
_DOMAINS_AND_EXTENSIONS = "com org net edu gov doc docx xls xlsx ppt pdf txt htm html jpg gif zip"
_UNITS = "am pm k m mm bn mb gb kb kg lb lbs oz ft cm km mph min mins hr hrs day days yr yrs"


def _join_alternatives(words: str) -> str:
    return f"(?i:{'|'.join(map(re.escape, words.split()))})"


# The first match takes precedence.
# A repetition that can scan several tokens and then fail is bounded, which
# keeps the time linear in the length of the text.
_TOKEN_PATTERNS = (
    r"""(?i:https?://|ftp://|mailto:|www\.)[^\s<>"“”]*[\w/=#]""",
    r"\w[\w.+-]{0,63}@\w+(?:[.-]\w+)*|[@#][A-Za-z]\w*",
    rf"\w[\w.#&~-]{{0,63}}\.{_join_alternatives(_DOMAINS_AND_EXTENSIONS)}{_END}(?:[./]\w+)*",
    # Abbreviations and initials. The period that ends the sentence is a separate token.
    rf"(?:(?:[A-Za-z]\.){{1,8}}[A-Za-z]|{_join_alternatives(_ABBREVIATIONS)}|[A-HJ-Z]|Sat|Sun|Wed)"
    r"""\.(?!\.\.|[A-Za-z]\b|["'”’)\]]{0,4}\s*+$)|No\.(?= ?\d)""",
    rf"(?:[A-Za-z]\.){{1,8}}[A-Za-z]{_END}|Ph\.D",
    rf"(?i:[bw]/[cot]|w/out|n/a|[a-z]/[a-z]){_END}|\bw/|(?:US|[AC])\$",
    # Telephone numbers, postal codes, dates, and a number before its unit.
    rf"(?:(?:\d-)?\d{{3}}[-/])?\d{{3}}-\d{{4}}{_END}|\d{{5}}-\d{{4}}|\d\d?-\d\d?-\d{{2,4}}",
    rf"\d{{4}}-\d\d-\d\d|\d[\d.,:]{{0,20}}(?<=\d)(?={_join_alternatives(_UNITS)}{_END})",
    rf"(?<!\S)\.\d+|\d+0{_APOSTROPHE}s{_END}",
    rf"(?<![^\s(]){_APOSTROPHE}\d\ds?(?![\w'’])|(?i:{_CLITIC}){_END}",
    # A word, with its hyphenated prefix, its clitics and the punctuation inside it.
    rf"(?:{_join_alternatives(_PREFIXES)}-)?{_LETTER}+"
    rf"(?:(?:{_APOSTROPHE}|_+|(?<=\d)[.,:/](?=\d)|(?<=[A-Z])&(?=[A-Z])){_LETTER}+)*"
    rf"(?:(?<=s)['’](?= ))?",
    rf"[:;=]-?[()DP/]{_END}|\^_\^|<3",
    rf"[{_EMOJI}](?:[\ufe0f\U0001f3fb-\U0001f3ff]|\u200d.)*",
    r"[.!?…]+|[-=*_+~#]{2,}>*|<+|>+|\$+|''|``|‘’|’’|\S",
)
_TOKEN = re.compile("|".join(_TOKEN_PATTERNS))
_JAPANESE = re.compile("[ぁ-ヿ㐀-鿿ｦ-ﾟ]")

_TRAILING_CLITICS = re.compile(rf"(?i)(?<={_LETTER})(?:{_CLITIC}|(?<=s)['’]){{1,3}}$")
# Contractions without an apostrophe. Those that are also words, such as `its`, are not split.
_CONTRACTIONS = {
    contraction.replace("|", ""): contraction.index("|")
    for contraction in """
        can|not gon|na wan|na got|ta out|ta i|m i|ve you|re they|re that|s there|s what|s he|s she|s
        ai|nt are|nt ca|nt could|nt did|nt do|nt does|nt has|nt have|nt is|nt should|nt was|nt
        were|nt wo|nt would|nt
    """.split()  # noqa: SIM905
}


class Token(NamedTuple):
    words: list[str]  # several in a multiword token, such as `do` and `n't`
    has_space_after: bool = True


def split_tokens(text: str) -> list[Token]:
    """Return the tokens of the sentence `text`, which cover every non-whitespace character."""
    tokens: list[Token] = []
    # Japanese chunks are segmented by MeCab, and the text between them by the patterns.
    for is_japanese, group in groupby(text.split(), lambda chunk: bool(_JAPANESE.search(chunk))):
        if is_japanese:
            for words in map(_split_japanese, group):
                tokens += (Token([word], n == len(words)) for n, word in enumerate(words, 1))
        else:
            span = " ".join(group) + " "
            matches = _TOKEN.finditer(span)
            tokens += (Token(_split_clitics(m[0]), span[m.end()] == " ") for m in matches)
    return tokens


def split_words(text: str) -> list[str]:
    """Return the syntactic words of the sentence `text`."""
    return [word for token in split_tokens(text) for word in token.words]


def _split_clitics(token: str) -> list[str]:
    if index := _CONTRACTIONS.get(token.lower()):
        return [token[:index], token[index:]]
    if not (match := _TRAILING_CLITICS.search(token)) or re.fullmatch(r"\d+0.s", token):
        return [token]
    return [token[: match.start()], *re.findall(rf"(?i){_CLITIC}|['’]", match[0])]


def _split_japanese(text: str) -> list[str]:
    try:
        return run_mecab(text, lemmatize=False).split()
    except UserError:
        raise UserError(
            "Splitting Japanese into words needs the `japanese` extra. Run "
            '`pip install ".[japanese]"` in a clone of wordshapes. Or split the text yourself, '
            "and pass --tokenized or a list of words."
        ) from None
