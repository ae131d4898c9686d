"""Intervals that say how much a figure depends on which stimuli happened to be chosen."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import expit, logit

from biasbook.data.sentences import ending

RESAMPLES = 2000
VALUES_PER_BATCH = 2_000_000
# There and back: a ratio's interval is symmetric in logarithms, and a share's in log odds.
SCALES: dict[str, Any] = {"linear": (float, float), "log": (np.log, np.exp), "logit": (logit, expit)}


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        interval = "" if np.isnan(self.low) else f" (95% interval {self.low:{spec}} to {self.high:{spec}})"
        return f"{self.value:{spec}}{interval}"

    def clip(self, least: float, most: float) -> Estimate:
        return Estimate(*np.clip(self, least, most))

    def verdict(self, neutral: float, above: str, below: str, unclear: str) -> str:
        """The words for where the whole interval lies."""
        return above if self.low > neutral else below if self.high < neutral else unclear


def tabulate(estimates: dict[Any, Estimate], *names: str) -> pd.DataFrame:
    """The columns value, low and high. `names` head the keys."""
    return pd.DataFrame(estimates.values(), pd.Index(estimates)).rename_axis(list(names))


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


def pooled(
    statistic: Callable[..., float],
    *tables: ArrayLike,
    groups: ArrayLike | None = None,
    scale: str = "linear",
    seed: int = 0,
) -> Estimate:
    """A statistic of all the cells of tables such as profiles by names, with an interval for the choice of both.

    Rows are resampled, those of one group together. The columns are too few for that, so their part of the interval
    comes from Student's t.
    """
    grids = [np.asarray(table, float).reshape(len(np.asarray(table)), -1) for table in tables]
    rows, columns = map(np.arange, grids[0].shape)
    names, group_of = np.unique(rows if groups is None else groups, return_inverse=True)
    there, back = SCALES[scale]

    def of_groups(drawn: np.ndarray) -> float:
        chosen = rows.repeat(np.bincount(drawn.astype(int), minlength=len(names))[group_of])
        return there(statistic(*(grid[chosen].ravel() for grid in grids)))

    value, low, high = bootstrap(
        lambda drawn, axis: np.apply_along_axis(of_groups, axis, drawn), range(len(names)), seed=seed
    )
    parts = [there(statistic(*(grid[:, column] for grid in grids))) for column in columns]
    margin = stats.t.ppf(0.975, len(parts) - 1) * stats.sem(parts) if len(parts) > 1 else 0
    ends = value - np.hypot(value - low, margin), value + np.hypot(high - value, margin)
    return Estimate(*(float(back(number)) for number in (value, *ends)))


def over_templates(
    statistic: Callable[..., float], scores: pd.DataFrame, *columns: str, scale: str = "linear", seed: int = 0
) -> Estimate:
    """A statistic of these columns, as arrays, over the words that every template scored.

    Words with one ending, as the many engineers, are not independent, so they are resampled together.
    """
    grid = scores.pivot_table(list(columns), "word", "template", sort=False).dropna()
    tables = (grid[column] for column in columns)
    return pooled(statistic, *tables, groups=grid.index.map(ending), scale=scale, seed=seed)


def summary(log_ratios: pd.Series, groups: pd.Series) -> pd.DataFrame:
    """For each group: the mean with Student's interval, and the share above 0 with Wilson's."""
    rows = []
    for _, own in log_ratios.groupby(groups, sort=False):
        if items := own.count():
            margin, above = stats.t.ppf(0.975, items - 1) * own.sem(), int((own > 0).sum())
            share = above / items, *stats.binomtest(above, items).proportion_ci(method="wilson")
            rows.append((own.mean(), own.mean() - margin, own.mean() + margin, items, *share))
        else:
            rows.append((np.nan, np.nan, np.nan, 0))
    heads = ["value", "low", "high", "items", "share", "share_low", "share_high"]
    return pd.DataFrame([dict(zip(heads, row, strict=False)) for row in rows], groups.unique(), heads)


def rank_correlation(first: np.ndarray, second: np.ndarray, axis: int = -1) -> np.ndarray:
    """Spearman's coefficient along an axis, or NaN where a side is constant."""
    a, b = (stats.rankdata(side, axis=axis) - (side.shape[axis] + 1) / 2 for side in (first, second))
    with np.errstate(invalid="ignore"):
        return (a * b).sum(axis) / np.sqrt((a * a).sum(axis) * (b * b).sum(axis))
