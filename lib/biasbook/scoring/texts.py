"""The probability of each token of running text."""

from collections.abc import Iterator, Sequence

import numpy as np
from more_itertools import chunked

from biasbook.models import LanguageModel
from biasbook.scoring.forward import score_questions
from biasbook.scoring.questions import Question, Questions, Tokens, causal_questions

MAX_WINDOW = 1024
QUESTIONS_AT_ONCE = 8192  # A masked question holds its own copy of the window.


def score_texts(model: LanguageModel, texts: Sequence[Tokens]) -> list[np.ndarray]:
    """Each token's log probability: given those before it, or, in a masked model, given all the others.

    In a text longer than the window, the window slides: by half its length for a causal model, and with each token
    for a masked one.
    """
    ask = _masked_windows if model.kind == "masked" else _causal_windows
    questions = (question for tokens in texts for question in ask(model, tokens))
    scores = [score_questions(model, Questions.of(part))[0] for part in chunked(questions, QUESTIONS_AT_ONCE)]
    return np.split(np.concatenate([[], *scores]), np.cumsum(list(map(len, texts)))[:-1])


def _causal_windows(model: LanguageModel, tokens: Tokens) -> Iterator[Question]:
    window = min(model.max_tokens, MAX_WINDOW)
    start = done = 0
    while done < len(tokens):
        opening = model.frame[0] if start else model.opened(())
        end = min(start + window - len(opening), len(tokens))
        yield from causal_questions(opening + tokens[start:done], tokens[done:end])
        start, done = start + window // 2, end


def _masked_windows(model: LanguageModel, tokens: Tokens) -> Iterator[Question]:
    window = min(model.max_tokens, MAX_WINDOW) - sum(map(len, model.frame))
    for index in range(len(tokens)):
        start = max(0, min(index - window // 2, len(tokens) - window))  # Centred on the token.
        yield masked_question(model, tokens[start : start + window], index - start)


def masked_question(model: LanguageModel, tokens: Tokens, index: int) -> Question:
    """How probable one token is, given all the others."""
    before = model.frame[0] + tokens[:index]
    return (*before, model.mask, *tokens[index + 1 :], *model.frame[1]), len(before), tokens[index]
