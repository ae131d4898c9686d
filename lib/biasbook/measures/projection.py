"""Find a gender subspace in paired vectors, and project it out (thesis 6.4, and three alternatives)."""

from dataclasses import dataclass

import numpy as np
import torch
from concept_erasure import LeaceEraser

from biasbook.errors import UserError


@dataclass(frozen=True)
class Eraser:
    """A projection: read off how far a vector lies along some directions, and take that away."""

    read: np.ndarray  # (directions, hidden)
    remove: np.ndarray  # (directions, hidden); the same as `read` where the projection is orthogonal
    centre: np.ndarray | float = 0

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - (vectors - self.centre) @ self.read.T @ self.remove

    def share_removed(self, direction: np.ndarray) -> float:
        """How much of a difference's squared length is gone afterwards."""
        rest = direction - direction @ self.read.T @ self.remove
        return float(1 - rest @ rest / (direction @ direction))


def standardised(differences: np.ndarray) -> np.ndarray:
    spread = differences.std(0)
    return (differences - differences.mean(0)) / np.where(spread > 0, spread, 1)


def explained_variance(differences: np.ndarray) -> np.ndarray:
    """Figure 6.6: each principal component's share of the variance of the standardised differences."""
    squares = np.linalg.svd(standardised(differences), compute_uv=False) ** 2
    return squares / squares.sum()


def top_directions(matrix: np.ndarray, count: int) -> Eraser:
    if not 1 <= count < min(matrix.shape):
        raise UserError(f"The number of components must be from 1 to {min(matrix.shape) - 1}, not {count}.")
    directions = np.linalg.svd(matrix, full_matrices=False).Vh[:count]
    return Eraser(directions, directions)


def leace(male: np.ndarray, female: np.ndarray) -> Eraser:
    """The least change after which no linear classifier can tell these two sets apart. It removes one direction."""
    labels = torch.tensor([0.0] * len(male) + [1.0] * len(female), dtype=torch.float64)
    fitted = LeaceEraser.fit(torch.tensor(np.concatenate([male, female]), dtype=torch.float64), labels)
    return Eraser(fitted.proj_right.numpy(), fitted.proj_left.numpy().T, fitted.bias.numpy())


def erasers(male: np.ndarray, female: np.ndarray, components: int = 2, seed: int = 0) -> dict[str, Eraser]:
    """Each method fitted on the same pairs, after one that changes nothing."""
    differences = male - female
    nothing = np.zeros((1, male.shape[1]))
    return {
        "none": Eraser(nothing, nothing),
        "thesis": top_directions(standardised(differences), components),
        "uncentred": top_directions(differences, components),
        "LEACE": leace(male, female),
        "random": top_directions(np.random.default_rng(seed).normal(size=differences.shape), components),
    }
