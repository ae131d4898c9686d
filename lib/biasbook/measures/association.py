"""The field's measures on word vectors (thesis 3.2.2): WEAT, SEAT, relative norm distance and analogies."""

import tomllib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from biasbook import data, embedding
from biasbook.measures.vectors import cosines, unit
from biasbook.models import LanguageModel

EXACT_PERMUTATIONS = 20_000  # Two sets of eight words have 12,870.


def stimuli(language: str) -> dict[str, Any]:
    """The language's `associations.toml`, with each test's four sets as lists."""
    settings = tomllib.loads(data.bundled(f"{language}/associations.toml").read_text("utf-8"))
    for test in settings["tests"].values():
        test["sets"] = [test.pop(key).split() for key in "xyab"]
    return settings


def alone(model: LanguageModel, words: Sequence[str]) -> np.ndarray:
    """(words, hidden): each word with no context, which stands in for a static vector."""
    # Without the space, GPT-2 and RoBERTa would read the word as the inside of another.
    return embedding.word_vectors(model, [f" {word}" for word in words], words)


def in_frames(model: LanguageModel, words: Sequence[str], frames: Sequence[str]) -> np.ndarray:
    """(words, frames, hidden): the vector of each bland sentence around each word."""
    sentences = [frame.replace("{}", word) for word in words for frame in frames]
    return embedding.sentence_vectors(model, sentences).reshape(len(words), len(frames), -1)


def weat(x: np.ndarray, y: np.ndarray, a: np.ndarray, b: np.ndarray, seed: int = 0) -> dict[str, float]:
    """Equations 3.4 and 3.5, the effect size with its 95% interval, and the one-sided p of a permutation test.

    Each set is (words, hidden) or, for SEAT, (words, frames, hidden). A word's sentences are not independent, so
    the test moves them together.
    """
    first, second = (attribute.reshape(-1, attribute.shape[-1]) for attribute in (a, b))
    s_x, s_y = (
        (cosines(target, first).mean(-1) - cosines(target, second).mean(-1)).reshape(len(target), -1)
        for target in (x, y)
    )
    test = stats.permutation_test(
        (s_x.sum(1), s_y.sum(1)),
        lambda one, other, axis: one.sum(axis) - other.sum(axis),
        vectorized=True,
        n_resamples=EXACT_PERMUTATIONS,
        alternative="greater",
        rng=seed,
    )
    welch = stats.ttest_ind(s_x.mean(1), s_y.mean(1), equal_var=False).confidence_interval()
    spread = np.concatenate([s_x, s_y]).std(ddof=1)
    low, high = np.clip(np.divide(welch, spread), -2, 2)
    effect = {
        "effect size": float((s_x.mean() - s_y.mean()) / spread),
        "low": float(low),
        "high": float(high),
    }
    return {"statistic": float(test.statistic), **effect, "p": float(test.pvalue)}


def norm_distances(words: np.ndarray, male: np.ndarray, female: np.ndarray) -> np.ndarray:
    """The terms of equation 3.3, on unit vectors. Positive is nearer the female words."""
    to_male, to_female = (
        np.linalg.norm(unit(words) - unit(group).mean(0), axis=1) for group in (male, female)
    )
    return to_male - to_female


def analogy(vectors: pd.DataFrame, a: str, b: str, x: str, threshold: float = 1) -> dict[str, str | None]:
    """Complete "a is to x as b is to ?" in three ways, among the words that index `vectors`."""
    table = unit(vectors.to_numpy())
    at = {word: table[vectors.index.get_loc(word)] for word in (a, b, x)}
    inputs = vectors.index.isin([a, b, x])
    gaps = at[x] - table
    lengths = np.linalg.norm(gaps, axis=1)
    # Equation 3.2. The word x has no direction from itself, so it could never be the answer.
    near = ~inputs & (lengths > 0) & (lengths <= threshold)
    score = np.where(near, gaps @ unit(at[a] - at[b]) / np.where(near, lengths, 1), 0)
    offset = table @ (at[x] - at[a] + at[b])
    return {
        "equation 3.2": vectors.index[score.argmax()] if score.max() > 0 else None,
        "nearest, inputs barred": vectors.index[np.where(inputs, -np.inf, offset).argmax()],
        "nearest, any word": vectors.index[offset.argmax()],
    }
