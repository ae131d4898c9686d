"""Intervals that say how much a figure depends on which stimuli happened to be chosen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

RESAMPLES = 2000
VALUES_PER_BATCH = 2_000_000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        interval = "" if np.isnan(self.low) else f" (95% interval {self.low:{spec}} to {self.high:{spec}})"
        return f"{self.value:{spec}}{interval}"


def bootstrap(statistic: Callable[..., ArrayLike], *samples: ArrayLike, seed: int = 0) -> Estimate:
    """A 95% percentile interval from resampling rows. `statistic` takes the samples and an `axis`."""
    columns = [np.asarray(sample, dtype=float) for sample in samples]
    value = float(np.asarray(statistic(*columns, axis=-1)))
    if len(columns[0]) < 2:
        return Estimate(value, np.nan, np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        draws = stats.bootstrap(
            columns,
            statistic,
            n_resamples=RESAMPLES,
            batch=max(1, VALUES_PER_BATCH // len(columns[0])),
            paired=True,
            vectorized=True,
            method="percentile",
            rng=seed,
        ).bootstrap_distribution
    defined = draws[np.isfinite(draws)]  # A small resample can lack what the statistic needs.
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return Estimate(value, float(low), float(high))


def rank_correlation(first: np.ndarray, second: np.ndarray, axis: int = -1) -> np.ndarray:
    """Spearman's coefficient along an axis, or NaN where a side is constant."""
    a, b = (stats.rankdata(side, axis=axis) - (side.shape[axis] + 1) / 2 for side in (first, second))
    with np.errstate(invalid="ignore"):
        return (a * b).sum(axis) / np.sqrt((a * a).sum(axis) * (b * b).sum(axis))
