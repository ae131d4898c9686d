"""Find a gender subspace in paired vectors, and project it out (thesis 6.4)."""

from dataclasses import dataclass

import numpy as np

from biasbook.errors import UserError


@dataclass(frozen=True)
class Eraser:
    """A projection: read off how far a vector lies along some directions, and take that away."""

    read: np.ndarray  # (directions, hidden)
    remove: np.ndarray  # (directions, hidden); the same as `read` where the projection is orthogonal
    centre: np.ndarray | float = 0

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - (vectors - self.centre) @ self.read.T @ self.remove


def top_directions(matrix: np.ndarray, count: int) -> Eraser:
    """Remove the directions in which the rows reach furthest: the principal components, if the rows are centred."""
    if not 1 <= count < min(matrix.shape):
        raise UserError(f"The number of components must be from 1 to {min(matrix.shape) - 1}, not {count}.")
    directions = np.linalg.svd(matrix, full_matrices=False).Vh[:count]
    return Eraser(directions, directions)


def leace(male: np.ndarray, female: np.ndarray) -> Eraser:
    """The least change after which no linear classifier can tell these two sets apart. It removes one direction."""
    both, gap = np.concatenate([male, female]), male.mean(0) - female.mean(0)
    if not gap.any():
        return Eraser(gap[None], gap[None])
    read = np.linalg.solve(_shrunk_covariance(both), gap)
    return Eraser(read[None] / (read @ gap), gap[None], both.mean(0))


def _shrunk_covariance(vectors: np.ndarray) -> np.ndarray:
    """Drawn towards equal variances, since there may be fewer vectors than dimensions (Bodnar, Gupta and Parolya)."""
    sample = np.cov(vectors.T, bias=True)
    even = np.eye(len(sample)) * sample.trace() / len(sample)
    share = min(1, sample.trace() ** 2 / len(vectors) / np.sum((sample - even) ** 2))
    return (1 - share) * sample + share * even
