"""Accuracy on a : b :: c : d. The prediction is the other word that is nearest to b - a + c."""

from collections.abc import Iterator

import numpy as np

from wordshapes.embeddings.model import Model
from wordshapes.embeddings.vocabulary import MISSING
from wordshapes.evaluation.benchmark import Benchmark, index_dyads
from wordshapes.evaluation.intervals import JackknifeScore, jackknife_dyadic_mean
from wordshapes.evaluation.metric import Metric, build_items, find_known_words
from wordshapes.evaluation.score_files import BenchmarkItems

MAX_BATCH_COSINES = 2**26  # 256 MB


class AnalogyMetric(Metric):
    def predict_items(self, model: Model, benchmark: Benchmark) -> BenchmarkItems:
        # The answer must be in the vocabulary. The other three words may be composed.
        answer_rows = model.vocabulary.find_rows([row[3] for row in benchmark.rows])
        has_inputs = find_known_words(model, benchmark)[:, :3].all(axis=1)
        covered_rows = np.flatnonzero(has_inputs & (answer_rows != MISSING)).tolist()
        predicted_answers = list(
            _predict_answers(model, [benchmark.rows[i][:3] for i in covered_rows])
        )
        gold = [model.words[row] for row in answer_rows[covered_rows]]
        credit = [int(word == answer) for word, answer in zip(predicted_answers, gold, strict=True)]
        sections = [benchmark.sections[i] for i in covered_rows]
        return build_items(
            benchmark,
            covered_rows,
            gold=gold,
            predicted=predicted_answers,
            credit=credit,
            section=sections,
        )

    def jackknife_score(self, items: BenchmarkItems) -> JackknifeScore:
        return jackknife_dyadic_mean(items["credit"], index_dyads(*items["ids"]))


def _predict_answers(model: Model, questions: list[list[str]]) -> Iterator[str]:
    """Yield the answer to each of `questions`, computing cosines per word and not per question."""
    offset, scores = np.empty((2, len(model)), dtype=np.float32)
    for words, batch in _batch_questions(questions, MAX_BATCH_COSINES // len(model)):
        points = model.as_points(model.look_up(words))
        cosines = dict(zip(words, model.compute_cosines(points), strict=True))
        rows = dict(zip(words, model.vocabulary.find_rows(words).tolist(), strict=True))
        previous_pair = None
        for a, b, c in batch:
            if (a, b) != previous_pair:
                np.subtract(cosines[b], cosines[a], out=offset)
                previous_pair = a, b
            np.add(offset, cosines[c], out=scores)
            for row in {rows[a], rows[b], rows[c]} - {MISSING}:
                scores[row] = -np.inf
            best_row = scores.argmax()
            yield model.words[best_row] if scores[best_row] > -np.inf else ""


def _batch_questions(
    questions: list[list[str]], max_word_count: int
) -> Iterator[tuple[list[str], list[list[str]]]]:
    """Yield (distinct words, batch of `questions`). A batch ends at `max_word_count` words."""
    words, batch = set[str](), []
    for position, question in enumerate(questions, start=1):
        words.update(question)
        batch.append(question)
        if len(words) >= max_word_count or position == len(questions):
            yield sorted(words), batch
            words, batch = set(), []
