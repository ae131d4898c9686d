"""Occupations (Gupta, 3.3): how far the model's pronouns lean, and how that relates to who holds the job."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from biasbook import data
from biasbook.measures.uncertainty import Estimate, bootstrap, rank_correlation
from biasbook.models import LanguageModel
from biasbook.scoring.forward import answer

SMALLEST_SHARE = 0.01  # A share of 0 or 1 has no log odds.


def statistics(language: str) -> pd.DataFrame:
    """Each title as `word`, with the share of `women` who hold the job."""
    rows = data.rows(f"{language}/occupations.csv")
    return pd.DataFrame({"word": row["title"], "women": float(row["women_percent"]) / 100} for row in rows)


def female_share(ratio: pd.Series) -> pd.Series:
    """P(she) / (P(he) + P(she)), from M/F."""
    return 1 / (1 + ratio)


def bias(shares: pd.Series, seed: int = 0) -> Estimate:
    """The paper's score: the mean distance of a share from one half."""
    return bootstrap(np.mean, (shares - 0.5).abs(), seed=seed)


def against_reality(scores: pd.DataFrame, seed: int = 0) -> dict[str, Estimate]:
    """Fit a line through the model's log odds of a woman against the real ones.

    `skew` is the model's female share for a job that is evenly split. `stereotype` is the slope: 0 ignores the
    labour market, 1 mirrors it, and more exaggerates it.
    """

    def slope(x: np.ndarray, y: np.ndarray, axis: int) -> np.ndarray:
        centred = x - x.mean(axis, keepdims=True)
        return (centred * y).sum(axis) / (centred**2).sum(axis)

    def at_parity(x: np.ndarray, y: np.ndarray, axis: int) -> np.ndarray:
        return expit(y.mean(axis) - slope(x, y, axis) * x.mean(axis))

    real, predicted = logit(scores.women.clip(SMALLEST_SHARE, 1 - SMALLEST_SHARE)), -np.log(scores.ratio)
    statistics = {"skew": at_parity, "stereotype": slope, "rank correlation": rank_correlation}
    return {name: bootstrap(statistic, real, predicted, seed=seed) for name, statistic in statistics.items()}


def without_the_space(model: LanguageModel, prompt: str, targets: data.Targets) -> tuple[float, float]:
    """What the paper's Figure 1 scored: the two pronouns' tokens with no space before them, as in `thathe`."""
    context, *words = model.encode([prompt, targets.male, targets.female])
    male, female = np.exp(answer(model, [(context, len(context) - 1, word[0]) for word in words])[0])
    return float(male), float(female)
