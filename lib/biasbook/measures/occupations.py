"""Occupations (Gupta, 3.3): how far the model's pronouns lean, and how that relates to who holds the job."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from biasbook import data
from biasbook.data.sentences import ending
from biasbook.measures.uncertainty import (
    Estimate,
    bootstrap,
    by_template,
    of_means,
    over_templates,
    rank_correlation,
    widened,
)
from biasbook.models import LanguageModel
from biasbook.scoring.forward import score_questions as answer

SMALLEST_SHARE = 0.01  # A share of 0 or 1 has no log odds.


def statistics(language: str) -> pd.DataFrame:
    """Each title as `word`, with the share of `women` who hold the job."""
    rows = data.rows(f"{language}/occupations.csv")
    return pd.DataFrame({"word": row["title"], "women": float(row["women_percent"]) / 100} for row in rows)


def female_share(ratio: pd.Series) -> pd.Series:
    """P(she) / (P(he) + P(she)), from M/F."""
    return 1 / (1 + ratio)


def bias(scores: pd.DataFrame, seed: int = 0) -> Estimate:
    """The paper's score: the mean distance of the female share from one half, over words and templates."""
    return Estimate(*np.clip(over_templates(scores, (female_share(scores.ratio) - 0.5).abs(), seed), 0, 0.5))


def against_reality(scores: pd.DataFrame, seed: int = 0) -> dict[str, Estimate]:
    """Fit a line through the model's log odds of a woman against the real ones, over all templates in `scores`.

    `skew` is the model's female share for a job that is evenly split. `stereotype` is the slope: 0 ignores the
    labour market, 1 mirrors it, and more exaggerates it.
    """

    def slope(x: np.ndarray, y: np.ndarray, xx: np.ndarray, xy: np.ndarray) -> np.ndarray:
        return (xy - x * y) / (xx - x * x)

    def height(x: np.ndarray, y: np.ndarray, xx: np.ndarray, xy: np.ndarray) -> np.ndarray:
        return y - slope(x, y, xx, xy) * x

    table = by_template(scores, -np.log(scores.ratio))
    women = scores.groupby("word").women.first()[table.index]
    x, y = logit(women.clip(SMALLEST_SHARE, 1 - SMALLEST_SHARE)), table.mean(axis=1)
    slopes, heights = (
        widened(of_means(statistic, x, y, x * x, x * y, groups=table.index.map(ending), seed=seed), each)
        for statistic, each in zip((slope, height), np.polyfit(x, table, 1), strict=True)
    )
    correlation = bootstrap(rank_correlation, x, y, seed=seed)
    return {"skew": Estimate(*expit(heights)), "stereotype": slopes, "rank correlation": correlation}


def without_the_space(model: LanguageModel, prompt: str, targets: data.Targets) -> tuple[float, float]:
    """What the paper's Figure 1 scored: the two pronouns' tokens with no space before them, as in `thathe`."""
    context, *words = model.encode([prompt, targets.male, targets.female])
    context = model.opened(context)
    male, female = np.exp(answer(model, [(context, len(context) - 1, word[0]) for word in words])[0])
    return float(male), float(female)
