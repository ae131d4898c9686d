"""What scoring, perplexity and training all ask a network: in this sequence, here, how probable is this token?"""

from collections.abc import Iterable, Sequence
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

Tokens = tuple[int, ...]
Question = tuple[Tokens, int, int]  # A sequence, a position and a token


class Questions(NamedTuple):
    """Many questions as arrays, since a GPU answers faster than Python can make an object for each."""

    sequences: list[Tokens]
    rows: np.ndarray  # Each question's sequence
    positions: np.ndarray
    tokens: np.ndarray

    @classmethod
    def of(cls, questions: Sequence[Question]) -> Questions:
        runs = [list(run) for _, run in groupby(questions, lambda question: id(question[0]))]
        columns = (np.array([question[part] for question in questions], int) for part in (1, 2))
        return cls([run[0][0] for run in runs], ragged(sizes_of(runs))[0], *columns)

    @classmethod
    def in_runs(cls, sequences: list[Tokens], starts: np.ndarray, asked: Sequence[Tokens]) -> Questions:
        """Each sequence is asked for its tokens at consecutive positions."""
        rows, within = ragged(sizes_of(asked))
        return cls(sequences, rows, starts[rows] + within, flat(asked))

    def each(self) -> list[Question]:
        sequences = (self.sequences[row] for row in self.rows)
        return list(zip(sequences, self.positions.tolist(), self.tokens.tolist(), strict=True))


def causal_questions(context: Tokens, tokens: Tokens) -> list[Question]:
    """How probable each token is, given the context and the tokens before it."""
    sequence = (context + tokens)[:-1]  # Position i predicts token i + 1.
    return [(sequence, position, token) for position, token in enumerate(tokens, len(context) - 1)]


def sizes_of(parts: Sequence[Sequence[object]]) -> np.ndarray:
    return np.fromiter(map(len, parts), int, len(parts))


def flat(parts: Iterable[Tokens]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(parts), int)


def ragged(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For parts of these sizes laid end to end: each item's part, and its place there."""
    parts = np.repeat(np.arange(len(sizes)), sizes)
    return parts, np.arange(len(parts)) - (sizes.cumsum() - sizes)[parts]
