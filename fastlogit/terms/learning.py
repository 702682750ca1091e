"""Learning terms side by side, so that their questions share each read of the rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from fastlogit.design.block import Block
from fastlogit.design.source import Source
from fastlogit.terms.term import Question, Request, Term

_QUESTION_COST = 10  # cycles for each row


def learn_terms(requests: Sequence[Request], rows: Source) -> dict[str, Term]:
    """By name, in the order of the requests. The blocks of `rows` hold their input columns."""
    learners = {request.name: request.learn() for request in requests}
    answers: dict[str, Any] = dict.fromkeys(learners)
    terms: dict[str, Term] = {}
    while True:
        questions = {}
        for name, answer in answers.items():
            try:
                questions[name] = learners[name].send(answer)
            except StopIteration as done:
                terms[name] = done.value
        if not questions:
            return {name: terms[name] for name in learners}
        answers = rows.total(
            partial(_summarise, questions), partial(_merge, questions), _QUESTION_COST * len(questions)
        )


def _summarise(questions: dict[str, Question], block: Block) -> dict[str, Any]:
    return {name: question.summarise(block) for name, question in questions.items()}


def _merge(questions: dict[str, Question], first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    return {name: question.merge(first[name], second[name]) for name, question in questions.items()}
