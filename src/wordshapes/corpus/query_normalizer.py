"""Normalizes a query word or phrase with the rules that a model's corpus was tokenized with."""

import re
import unicodedata
from collections.abc import Container
from typing import Any

from wordshapes.core.errors import UserError
from wordshapes.corpus.japanese import count_suffixes, run_mecab
from wordshapes.corpus.normalize import SPELLING_VERSION, join_words, make_normalizer
from wordshapes.corpus.settings import TokenizeSettings

# Only this punctuation is dropped from a query. Dropping all of it would map C++ to c.
_IGNORED_PUNCTUATION = set("-‐‑'’.,・")
_has_negated_term = re.compile(r"(^|\s)-").search  # "rock -music" is not the phrase rock_music.


class QueryNormalizer:
    """Applies `rules`, the `tokenize` settings that a model saved."""

    def __init__(self, rules: dict[str, Any]) -> None:
        rules = dict(rules)
        self.spelling_version = rules.pop("spelling", 1)
        if self.spelling_version > SPELLING_VERSION:
            raise UserError("this model's normalization rules are too new. Upgrade wordshapes.")
        self.settings = TokenizeSettings(**rules)
        self.normalize_word = make_normalizer(self.settings, self.spelling_version)
        self.is_japanese = self.settings.tokenizer == "japanese"

    def normalize_queries(self, queries: list[str], vocabulary: Container[str]) -> list[str]:
        """Return each of `queries` as one word, preferring a form that is in `vocabulary`."""
        if self.spelling_version == 1:  # Version 1 does not tokenize queries.
            return [self.normalize_word(self._lemmatize_japanese(query)) for query in queries]
        words = {query: self.normalize_word(query) for query in queries}
        unmatched_queries = [query for query, word in words.items() if word not in vocabulary]
        for query, tokens in zip(
            unmatched_queries, self.tokenize_queries(unmatched_queries), strict=True
        ):
            suffix_count = count_suffixes(query) if self.is_japanese and tokens else 0
            forms = (join_words(tokens[: len(tokens) - n]) for n in range(suffix_count + 1))
            words[query] = next((form for form in forms if form in vocabulary), words[query])
        return [words[query] for query in queries]

    def tokenize_queries(self, queries: list[str]) -> list[list[str]]:
        """Return the normalized tokens of each of `queries`."""
        if not queries or self.spelling_version == 1:
            return [[] for _ in queries]
        from wordshapes.corpus.split import split_tokens  # Polars is slow to import.

        overrides = {"punctuation": "keep", "split_sentences": False}
        ignored_tokens = set() if self.settings.keeps_punctuation else _IGNORED_PUNCTUATION
        texts = ["" if _has_negated_term(query) else _sanitize_query(query) for query in queries]
        return [
            [
                word
                for word in map(self.normalize_word, tokens)
                if word and word not in ignored_tokens
            ]
            for tokens in split_tokens(texts, self.settings.model_copy(update=overrides)).to_list()
        ]

    def _lemmatize_japanese(self, query: str) -> str:
        if not (self.is_japanese and self.settings.lemmatize):
            return query
        lemmas = run_mecab(unicodedata.normalize("NFC", query), lemmatize=True).split()
        return lemmas[0] if len(lemmas) == 1 else query


def _sanitize_query(query: str) -> str:
    return re.sub(r"(?<=\w)_(?=\w)|[\s\0]", " ", query.encode(errors="replace").decode())
