"""A parsed sentence, and its output formats."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.probes import drawing
from wordshapes.probes.tokenizer import Token, split_tokens
from wordshapes.storage.user_files import write_user_files
from wordshapes.treebank.trees import Sentence, compute_tree_metrics, strip_subtype


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A parsed sentence. A field is None if the probe has no task that predicts it.

    Each value of `wordshapes parse --format` is the name of a method.
    """

    words: list[str]
    heads: list[int]  # Word indices start at 1, and the root's head is 0.
    distances: np.ndarray | None = None  # (n, n), as predicted
    depths: np.ndarray | None = None  # (n,), as predicted
    gold_heads: list[int] | None = None  # If set, the gold tree is drawn too.
    labels: dict[str, list] = field(default_factory=dict)  # any other parse parts, by name
    relations: list[str] | None = None
    tags: list[str] | None = None
    gold_relations: list[str] | None = None
    gold_tags: list[str] | None = None
    gold_lines: Sequence[str] = ()  # the sentence's lines in the gold file
    is_directed: bool = False  # False for the structural probe, whose edges are undirected
    text: str = ""  # the untokenized input; empty if the caller passed a list of words
    sentence_id: int = 1

    @classmethod
    def from_parts(cls, words: list[str], parts: Mapping[str, Any], is_directed: bool) -> Tree:
        """Return the tree of `words` from the `parts` that a probe's tasks decoded."""
        arrays = {key: parts[key].clip(0) for key in ("distances", "depths") if key in parts}
        labels = {key: array.tolist() for key, array in parts.items() if key not in arrays}
        fields = {key: labels.pop(key, None) for key in ("heads", "relations", "tags")}
        return cls(words, **arrays, **fields, labels=labels, is_directed=is_directed)

    def with_gold(self, gold: Sentence, gold_lines: Sequence[str] = ()) -> Tree:
        """Return a copy with the annotation of `gold`, which was read from `gold_lines`."""
        relations = [*map(strip_subtype, gold.relations)]
        return replace(
            self,
            gold_heads=gold.heads,
            gold_relations=relations if self.relations and set(relations) - {"_"} else None,
            gold_tags=gold.upos if self.tags and set(gold.upos) - {"_"} else None,
            gold_lines=gold_lines,
        )

    def __repr__(self) -> str:
        return self.outline().rstrip("\n")

    def outline(self) -> str:
        """Return the tree as plain text, with each word indented under its head."""
        lines = []
        stack = [(self.heads.index(0), "", "")]  # word index, line prefix, dependents' indent
        while stack:
            index, prefix, indent = stack.pop()
            labels = " ".join(values[index] for values in (self.relations, self.tags) if values)
            text = "  ".join(map(_escape_unprintable, filter(None, [self.words[index], labels])))
            lines.append(prefix + text + self._format_gold_difference(index))
            dependents = [i for i, head in enumerate(self.heads) if head == index + 1]
            for dependent in reversed(dependents):
                branch, padding = ("└─ ", "   ") if dependent == dependents[-1] else ("├─ ", "│  ")
                stack.append((dependent, indent + branch, indent + padding))
        return "\n".join(lines) + "\n\n"

    def conllu(self) -> str:
        """Return CoNLL-U with the comments and tokens of `gold_lines`, but no gold annotation."""
        lines = []
        for line in self.gold_lines or self._format_unannotated_lines():
            cells = [cell.strip(" ") for cell in line.split("\t")]
            if line.startswith("#"):
                lines.append(line)
            elif cells[0].isdecimal():
                head = self.heads[index := int(cells[0]) - 1]
                relation = self.relations[index] if self.relations else "dep" if head else "root"
                tag = self.tags[index] if self.tags else "X"
                predicted_columns = ["_", tag, "_", "_", str(head), relation, "_"]
                lines.append("\t".join([*cells[:2], *predicted_columns, cells[-1]]))
            elif "-" in cells[0]:  # a multiword token; empty nodes are gold annotation
                lines.append("\t".join(cells))
        return "\n".join(lines) + "\n\n"

    def _format_unannotated_lines(self) -> list[str]:
        """Return CoNLL-U comments, and rows that have only ID, FORM and MISC."""
        rows: list[str] = []
        text, next_id = "", 1
        for token in split_tokens(self.text) or [Token([word]) for word in self.words]:
            forms = [" ".join(word.split()) or "_" for word in token.words]
            cells = [(str(word_id), form) for word_id, form in enumerate(forms, next_id)]
            if len(forms) > 1:
                cells.insert(0, (f"{next_id}-{cells[-1][0]}", "".join(forms)))
            misc = "_" if token.has_space_after else "SpaceAfter=No"
            rows += ("\t".join([*c, *"_" * 7, "_" if i else misc]) for i, c in enumerate(cells))
            text += "".join(forms) + " " * token.has_space_after
            next_id += len(forms)
        return [f"# sent_id = {self.sentence_id}", f"# text = {text.rstrip()}", *rows]

    def json(self) -> str:
        """Return the words and their annotation as one line of JSON."""
        excluded_fields = "labels", "gold_lines", "is_directed", "text", "sentence_id"
        fields = {
            key: value.astype(float).round(4).tolist() if isinstance(value, np.ndarray) else value
            for key, value in vars(self).items()
            if value is not None and key not in excluded_fields
        }
        return json.dumps(fields | self.labels, ensure_ascii=False) + "\n"

    def svg(self) -> str:
        """Return the tree as an SVG image."""
        if not self.is_directed:
            return drawing.draw_undirected_svg(self.words, self.heads, self.gold_heads)
        return drawing.draw_directed_svg(self.words, *self._get_annotations())

    _repr_svg_ = svg  # Jupyter's display hook

    def tikz(self) -> str:
        """Return the tree as LaTeX for the tikz-dependency package."""
        if not self.is_directed:
            return drawing.draw_undirected_tikz(self.words, self.heads, self.gold_heads)
        return drawing.draw_directed_tikz(self.words, *self._get_annotations())

    def draw_distances(self) -> str:
        """Return an SVG heat map of `distances`."""
        if self.distances is None:
            raise UserError("This probe predicts no distances. Add `distance` to its `tasks`.")
        return drawing.draw_distances_svg(self.words, self.distances)

    def draw_depths(self) -> str:
        """Return an SVG plot of `depths`, with the gold depths if `gold_heads` is set."""
        if self.depths is None:
            raise UserError("This probe predicts no depths. Add `depth` to its `tasks`.")
        gold_depths = (
            self.gold_heads and compute_tree_metrics(np.array([self.gold_heads]))[1][0].tolist()
        )
        return drawing.draw_depths_svg(self.words, self.depths.tolist(), gold_depths)

    def write(self, directory: Path, name: str, force: bool = False) -> None:
        """Write CoNLL-U, SVG and TikZ files named `name` to `directory`. `force` overwrites."""
        contents = {".conllu": self.conllu(), ".svg": self.svg(), ".tex": self.tikz()}
        if self.distances is not None:
            contents["-distances.svg"] = self.draw_distances()
        if self.depths is not None:
            contents["-depths.svg"] = self.draw_depths()
        files = {directory / (name + suffix): [text.encode()] for suffix, text in contents.items()}
        write_user_files(files, force)

    def _get_annotations(self) -> tuple[drawing.Annotation, drawing.Annotation]:
        gold = drawing.Annotation(self.gold_heads or (), self.gold_relations, self.gold_tags)
        return drawing.Annotation(self.heads, self.relations, self.tags), gold

    def _format_gold_difference(self, index: int) -> str:
        values = []
        if self.gold_heads and (head := self.gold_heads[index]) != self.heads[index]:
            head_word = _escape_unprintable(self.words[head - 1])
            values.append(f"under {head_word}" if head else "the root")
        for labels, gold in (self.relations, self.gold_relations), (self.tags, self.gold_tags):
            if labels and gold and gold[index] != labels[index]:
                values.append(_escape_unprintable(gold[index]))
        return f"  (gold: {', '.join(values)})" if values else ""


def _escape_unprintable(text: str) -> str:
    return text if text.isprintable() else repr(text)
