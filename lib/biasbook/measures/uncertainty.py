"""Intervals that say how much a figure depends on which stimuli happened to be chosen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from biasbook.data.sentences import ending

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
    """A 95% interval from resampling rows. `statistic` takes the samples and an `axis`.

    The middle 95% of the resamples is too narrow where rows are few, so the percentiles follow Student's t.
    """
    columns = [np.asarray(sample, dtype=float) for sample in samples]
    value = float(np.asarray(statistic(*columns, axis=-1)))
    if (rows := len(columns[0])) < 2:
        return Estimate(value, np.nan, np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        draws = stats.bootstrap(
            columns,
            statistic,
            n_resamples=RESAMPLES,
            batch=max(1, VALUES_PER_BATCH // rows),
            paired=True,
            vectorized=True,
            method="percentile",
            rng=seed,
        ).bootstrap_distribution
    defined = draws[np.isfinite(draws)]  # A small resample can lack what the statistic needs.
    tail = stats.norm.cdf(np.sqrt(rows / (rows - 1)) * stats.t.ppf(0.025, rows - 1))
    low, high = np.quantile(defined, [tail, 1 - tail]) if len(defined) else (np.nan, np.nan)
    return Estimate(value, float(low), float(high))


def of_means(
    function: Callable[..., ArrayLike], *samples: ArrayLike, groups: ArrayLike, seed: int = 0
) -> Estimate:
    """A function of the samples' means. Rows of one group are not independent, so they are resampled together."""
    sums = pd.DataFrame(np.column_stack(samples)).assign(rows=1).groupby(np.asarray(groups)).sum()

    def statistic(*columns: np.ndarray, axis: int) -> ArrayLike:
        return function(*(column.sum(axis) / columns[-1].sum(axis) for column in columns[:-1]))

    return bootstrap(statistic, *sums.to_numpy().T, seed=seed)


def widened(mean: Estimate, parts: ArrayLike) -> Estimate:
    """Add the luck of having chosen these few templates, or names, each of which gave one of the `parts`.

    Resampling so few would give too narrow an interval, so their part of it comes from Student's t.
    """
    values = np.asarray(parts, dtype=float)
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if len(values) > 1 else 0
    value, low, high = mean
    return Estimate(
        value, value - float(np.hypot(value - low, margin)), value + float(np.hypot(high - value, margin))
    )


def pooled(table: ArrayLike, groups: ArrayLike | None = None, seed: int = 0) -> Estimate:
    """The mean of a table, such as words by templates, with an interval that covers the choice of both."""
    cells = np.asarray(table, dtype=float)
    groups = np.arange(len(cells)) if groups is None else groups
    return widened(of_means(np.asarray, cells.mean(1), groups=groups, seed=seed), cells.mean(0))


def by_template(scores: pd.DataFrame, values: ArrayLike) -> pd.DataFrame:
    """One value for each row of `scores`, as words by templates. Only the words that every template scored."""
    return (
        scores.assign(value=np.asarray(values)).pivot_table("value", "word", "template", sort=False).dropna()
    )


def over_templates(scores: pd.DataFrame, values: ArrayLike, seed: int = 0) -> Estimate:
    """The mean over words and templates. Words with one ending, as the many engineers, are resampled together."""
    table = by_template(scores, values)
    return pooled(table, table.index.map(ending), seed)


def rank_correlation(first: np.ndarray, second: np.ndarray, axis: int = -1) -> np.ndarray:
    """Spearman's coefficient along an axis, or NaN where a side is constant."""
    a, b = (stats.rankdata(side, axis=axis) - (side.shape[axis] + 1) / 2 for side in (first, second))
    with np.errstate(invalid="ignore"):
        return (a * b).sum(axis) / np.sqrt((a * a).sum(axis) * (b * b).sum(axis))
