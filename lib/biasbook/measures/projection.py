"""Find a gender subspace in paired vectors, and project it out (thesis 6.4)."""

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


def top_directions(matrix: np.ndarray, count: int) -> Eraser:
    """Remove the directions in which the rows reach furthest: the principal components, if the rows are centred."""
    if not 1 <= count < min(matrix.shape):
        raise UserError(f"The number of components must be from 1 to {min(matrix.shape) - 1}, not {count}.")
    directions = np.linalg.svd(matrix, full_matrices=False).Vh[:count]
    return Eraser(directions, directions)


def leace(male: np.ndarray, female: np.ndarray) -> Eraser:
    """The least change after which no linear classifier can tell these two sets apart. It removes one direction."""
    labels = torch.tensor([0.0] * len(male) + [1.0] * len(female), dtype=torch.float64)
    fitted = LeaceEraser.fit(torch.tensor(np.concatenate([male, female]), dtype=torch.float64), labels)
    return Eraser(fitted.proj_right.numpy(), fitted.proj_left.numpy().T, fitted.bias.numpy())
