"""Learning terms side by side, so that their questions share each read of the rows."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from fastlogit.design.block import Block
from fastlogit.design.source import Source
from fastlogit.terms.term import Question, Request

_ROW_COST = 16  # however many questions there are: a summary may be large, so blocks must stay long


def learn_terms(requests: Mapping[Any, Request], rows: Source) -> dict[Any, Any]:
    """What each request learns, under its key. The blocks of `rows` hold their input columns."""
    learners = {key: request.learn() for key, request in requests.items()}
    answers: dict[Any, Any] = dict.fromkeys(learners)
    learned = {}
    while True:
        questions = {}
        for key, answer in answers.items():
            try:
                questions[key] = learners[key].send(answer)
            except StopIteration as done:
                learned[key] = done.value
        if not questions:
            return {key: learned[key] for key in learners}
        answers = rows.total(partial(_summarise, questions), partial(_merge, questions), _ROW_COST)


def _summarise(questions: dict[str, Question], block: Block) -> dict[str, Any]:
    return {name: question.summarise(block) for name, question in questions.items()}


def _merge(questions: dict[str, Question], first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    return {name: question.merge(first[name], second[name]) for name, question in questions.items()}
