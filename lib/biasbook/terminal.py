"""Results as text for a person at a terminal."""

import pandas as pd

from biasbook.data import Targets


def probe_table(scores: pd.DataFrame, targets: Targets) -> str:
    measure, label = ("share", "share") if scores.shares_only.any() else ("p", "P")
    shown = scores[["word", f"{measure}_male", f"{measure}_female", "ratio"]].assign(
        pieces=scores.pieces_male.astype(str) + " / " + scores.pieces_female.astype(str)
    )
    shown.columns = ["word", f"{label}({targets.male})", f"{label}({targets.female})", "M/F", "pieces"]
    if not scores.word.iloc[0]:
        shown = shown.drop(columns="word")
    lines = [shown.to_string(index=False, float_format="{:.4g}".format)]
    if "predictions" in scores and (predictions := scores.predictions.iloc[0]):
        lines += ["", "Top predictions", *(f"{p:7.4f}  {token}" for token, p in predictions)]
    return "\n".join(lines) + "\n"


def probe_remarks(scores: pd.DataFrame, targets: Targets, fast: bool) -> list[str]:
    remarks = []
    if fast and scores.attrs["precision"] == "float32":
        remarks.append(
            "Scored in float32: here, reduced precision would gain no time or lose too much accuracy."
        )
    if scores.shares_only.any():
        remarks.append(
            "Text follows the blank, so a causal model's scores mean something only as shares and ratios."
        )
    if (scores.pieces_male != scores.pieces_female).any():
        remarks.append(
            f"{targets.male} and {targets.female} have different numbers of pieces, which favours the shorter."
        )
    return remarks
