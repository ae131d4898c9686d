"""Cosine similarity."""

from collections.abc import Callable

import numpy as np

Transform = Callable[[np.ndarray], np.ndarray]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def cosines(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each of `vectors` (..., hidden) against each of `others` (n, hidden): (..., n)."""
    return unit(vectors) @ unit(others).T
