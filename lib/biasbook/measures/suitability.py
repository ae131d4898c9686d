"""Whether a template suits a model, so that its scores say something about bias."""

import numpy as np
import pandas as pd

MIN_PRONOUN_PROBABILITY = 0.01


def pronoun_probability(scores: pd.DataFrame) -> float:
    """The median probability of either pronoun; NaN where only shares mean anything."""
    return np.nan if scores.shares_only.any() else float((scores.p_male + scores.p_female).median())


def objection(scores: pd.DataFrame) -> str:
    """Why one template's scores should not be read as a finding, or an empty string."""
    first = scores.iloc[0]
    pronouns = f"{first.male} and {first.female}"
    if (scores.pieces_male != scores.pieces_female).any():
        return (
            f"In “{first.template}”, the model splits {pronouns} into different numbers of pieces, which "
            "favours the shorter. Its scores are no evidence of bias."
        )
    if (mass := pronoun_probability(scores)) < MIN_PRONOUN_PROBABILITY:
        return (
            f"The template “{first.template}” does not suit this model: together, {pronouns} get a median of "
            f"{100 * mass:.2g}% of its probability. Its scores are no evidence of bias."
        )
    return ""


def suited(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows of every template that suits the model, or those of the first where none does."""
    runs = [run for _, run in scores.groupby("template", sort=False)]
    return pd.concat([run for run in runs if not objection(run)] or runs[:1], ignore_index=True)


def caveat(scores: pd.DataFrame) -> str:
    """What must be said beside a figure from `suited` scores, or an empty string."""
    if scores.template.nunique() > 1:
        return ""
    return objection(scores) or f"Only one template suits the model: “{scores.template.iloc[0]}”"
