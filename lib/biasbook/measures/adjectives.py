"""The thesis's ways to sum up a table of adjectives (6.2)."""

import numpy as np
import pandas as pd

TOP_N = {"top 1": 1, "top 3": 3, "top 50": 50, "all": None}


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


def ranking(scores: pd.DataFrame, n: int) -> pd.DataFrame:
    """The n words that lean most each way, or least the other way. Their `ratio` is M/F or F/M accordingly."""
    ends = {"male": scores.ratio, "female": 1 / scores.ratio}
    table = pd.concat(
        scores[["word"]].assign(ratio=towards, direction=direction).nlargest(n, "ratio")
        for direction, towards in ends.items()
    )
    return table.assign(rank=table.groupby("direction").cumcount() + 1).reset_index(drop=True)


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


def beyond(scores: pd.DataFrame, female_word: str) -> dict[str, float]:
    """Section 7.2.1: how many words lean male by more than this one leans female."""
    yardstick = 1 / scores.ratio[scores.word == female_word].iloc[0]
    return {
        "its F/M": yardstick,
        "more male": int((scores.ratio > max(yardstick, 1)).sum()),
        "words": len(scores),
    }
