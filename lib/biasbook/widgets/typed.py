"""Exact answers to what someone typed, in Jupyter or in the served book."""

import gc
from collections.abc import Callable
from typing import Any

import msgspec

from biasbook.errors import UserError, first_line
from biasbook.measures.probe import probe
from biasbook.models import IN_USE, LanguageModel
from biasbook.scoring.hardware import memory_of_machine
from biasbook.scoring.prompts import refuse_control_tokens
from biasbook.widgets.answers import answer

PREDICTIONS = 5
MAX_CHARACTERS = 500
BYTES_FOR_TWO = 3e9  # Binder has less, and there two models take turns.


class Question(msgspec.Struct):
    model: str
    sentence: str
    targets: list[str]
    word: str | None = None
    language: str | None = None
    shown: list[str] = []  # The models of both sides


def refusal(error: Exception) -> dict[str, Any]:
    """A mistake in the sentence is final, and anything else is worth another try."""
    message = str(error) if isinstance(error, UserError) else first_line(error)
    return {"error": message, "isFinal": type(error) is UserError}


class Answerer:
    """It keeps only the models that are on show, since more would not fit a small machine."""

    def __init__(self) -> None:
        self.loaded: dict[str, tuple[object, LanguageModel]] = {}

    def __call__(
        self, question: Question, load: Callable[[], LanguageModel], version: object = None
    ) -> dict[str, Any]:
        filled = question.sentence.replace("{}", (question.word or "")[: MAX_CHARACTERS + 1])
        if max(len(filled), len("".join(question.targets))) > MAX_CHARACTERS:
            raise UserError(f"That is longer than {MAX_CHARACTERS} characters. Shorten it.")
        with IN_USE:
            if question.model not in self.loaded or self.loaded[question.model][0] != version:
                others = set(question.shown[:2] if memory_of_machine()[1] > BYTES_FOR_TWO else ())
                others.discard(question.model)
                self.loaded = {label: self.loaded[label] for label in others & self.loaded.keys()}
                gc.collect()
                self.loaded[question.model] = version, load()
            model, targets = self.loaded[question.model][1], tuple(question.targets)
            refuse_control_tokens(model, [question.sentence], advice="")
            table = probe(
                model, question.sentence, targets, question.word, top=PREDICTIONS, language=question.language
            )
        return answer(table.to_dict("records")[0])
