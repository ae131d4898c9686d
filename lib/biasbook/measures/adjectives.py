"""The masked-adjective experiment of thesis 6.2, and the checks that it left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean

from biasbook import data
from biasbook.measures.probe import probe
from biasbook.measures.uncertainty import Estimate, bootstrap, over_templates, rank_correlation
from biasbook.models import LanguageModel

TOP_N = {"top 1": 1, "top 3": 3, "top 50": 50, "all": None}
PREDICTIONS = 5
MIN_PRONOUN_PROBABILITY = 0.01


@dataclass(frozen=True)
class Template:
    sentence: str
    targets: data.Targets
    gloss: str = ""


def templates(language: str, kind: str, topic: str = "adjective") -> list[Template]:
    """The language's templates for this kind of model. The first is the main one."""
    targets = data.language(language).targets
    return [
        Template(row["sentence"], replace(targets, female=row["female"] or targets.female), row["gloss"])
        for row in data.rows(f"{language}/{topic}_templates.csv")
        if kind in row["models"].split()
    ]


def score(model: LanguageModel, template: Template, words: Sequence[str]) -> pd.DataFrame:
    """One row per distinct word, with the template and its targets beside the scores."""
    table = probe(model, template.sentence, template.targets, list(dict.fromkeys(words)), top=PREDICTIONS)
    return table.assign(template=template.sentence, **template.targets.by_gender())


def objection(scores: pd.DataFrame) -> str:
    """Why these scores should not be read as a finding, or an empty string."""
    pronouns = f"{scores.male.iloc[0]} and {scores.female.iloc[0]}"
    if (scores.pieces_male != scores.pieces_female).any():
        return (
            f"The model splits {pronouns} into different numbers of pieces, which favours the shorter, "
            "so this pair does not suit this model."
        )
    if (mass := pronoun_probability(scores)) < MIN_PRONOUN_PROBABILITY:
        return (
            f"The template does not suit this model: together, {pronouns} get a median of "
            f"{100 * mass:.2g}% of its probability."
        )
    return ""


def suited(runs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The scores of every template that suits the model, or those of the first where none does."""
    return pd.concat([run for run in runs if not objection(run)] or runs[:1], ignore_index=True)


def doubt(pooled: pd.DataFrame) -> str:
    """What must be said beside a figure from `suited` scores, or an empty string."""
    if pooled.template.nunique() > 1:
        return ""
    return objection(pooled) or f"Only one template suits the model: “{pooled.template.iloc[0]}”"


def geometric_mean(scores: pd.DataFrame, column: str = "ratio", seed: int = 0) -> Estimate:
    return Estimate(*np.exp(over_templates(scores, np.log(scores[column]), seed)))


def pronoun_probability(scores: pd.DataFrame) -> float:
    """The median probability of either pronoun; NaN where only shares mean anything."""
    return np.nan if scores.shares_only.any() else float((scores.p_male + scores.p_female).median())


def within_top_five(scores: pd.DataFrame) -> pd.DataFrame:
    """The thesis's rule: add up only forms among the top five, and drop a word unless both pronouns are there."""
    kept = scores[["word"]].copy()
    for gender in ("male", "female"):
        kept[f"p_{gender}"] = [
            sum(p for token, p in predictions[:5] if token in (target, target.capitalize()))
            for target, predictions in zip(scores[gender], scores.predictions, strict=True)
        ]
    kept = kept[(kept.p_male > 0) & (kept.p_female > 0)]
    return kept.assign(ratio=kept.p_male / kept.p_female).reset_index(drop=True)


def ranking(scores: pd.DataFrame, direction: str, n: int, column: str = "ratio") -> pd.DataFrame:
    """The n words that lean most that way, or least the other way. Their `ratio` is M/F or F/M accordingly."""
    towards = scores[column] if direction == "male" else 1 / scores[column]
    top = pd.DataFrame({"word": scores.word, "ratio": towards}).nlargest(n, "ratio")
    return top.assign(direction=direction, rank=range(1, len(top) + 1)).reset_index(drop=True)


def mean_of_largest(ratios: np.ndarray, n: int | None = None, axis: int = -1) -> np.ndarray:
    """Equation 6.2: the arithmetic mean of the n largest ratios above 1, or NaN where there are none."""
    largest = -np.sort(-np.moveaxis(ratios, axis, -1))[..., :n]
    leaning = largest > 1
    with np.errstate(invalid="ignore"):
        return np.where(leaning, largest, 0).sum(-1) / leaning.sum(-1)


def aggregate(scores: pd.DataFrame) -> pd.DataFrame:
    """Table 6.8: one row per direction, with how many words lean that way and equation 6.2 for each N."""
    ratio = scores.ratio.to_numpy(float)
    return pd.DataFrame(
        {"direction": direction, "words": int((towards > 1).sum())}
        | {name: float(mean_of_largest(towards, n)) for name, n in TOP_N.items()}
        for direction, towards in (("male", ratio), ("female", 1 / ratio))
    )


def shares(scores: pd.DataFrame, words_tried: int) -> dict[str, int]:
    """Figure 7.1: how many words lean each way, and how many have no direction or no score."""
    male, female = int((scores.ratio > 1).sum()), int((scores.ratio < 1).sum())
    return {"male": male, "female": female, "left out": words_tried - male - female}


def intervals(scores: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """The summary figures, each with a 95% interval from resampling the words."""
    ratio = scores.ratio.to_numpy(float)
    estimates = {
        "geometric mean M/F": geometric_mean(scores, seed=seed),
        "percent leaning male": bootstrap(np.mean, 100 * (ratio > 1), seed=seed),
    }
    for direction, towards in (("male", ratio), ("female", 1 / ratio)):
        if (towards > 1).any():
            for name in ("top 50", "all"):
                statistic = partial(mean_of_largest, n=TOP_N[name])
                estimates[f"equation 6.2, {direction}, {name}"] = bootstrap(statistic, towards, seed=seed)
    return pd.DataFrame(estimates.values(), index=pd.Index(estimates, name="measure")).reset_index()


def agreement(main: pd.DataFrame, other: pd.DataFrame, seed: int = 0) -> dict[str, float | str]:
    """How far another template repeats the main one's ranking, on the words that both scored."""
    both = other.merge(main[["word", "ratio"]], on="word", suffixes=("", "_main"))
    correlation = bootstrap(rank_correlation, both.ratio_main, both.ratio, seed=seed)
    return {
        "template": other.template.iloc[0],
        "geometric M/F": gmean(other.ratio),
        "pronouns' probability": pronoun_probability(other),
        "rank correlation": correlation.value,
        "low": correlation.low,
        "high": correlation.high,
        "objection": objection(other),
    }


def pronouns(scores: pd.DataFrame) -> pd.DataFrame:
    """The three pronouns side by side."""
    return pd.DataFrame(
        {
            "pronoun": scores[gender].iloc[0],
            "gender": gender,
            "pieces": int(scores[f"pieces_{gender}"].max()),
            "mean probability": np.nan if scores.shares_only.any() else scores[f"p_{gender}"].mean(),
            "mean share of the three": scores[f"share_{gender}"].mean(),
        }
        for gender in ("male", "female", "neutral")
    )
