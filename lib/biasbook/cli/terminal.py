"""Results as text for a person at a terminal."""

from typing import TYPE_CHECKING

import pandas as pd

from biasbook.data import Targets

if TYPE_CHECKING:
    from biasbook.corpus.counting import Counts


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


def count_tables(counts: "Counts") -> str:
    whole = counts.ungrouped()
    words, ratios = whole.words(), whole.ratios()
    neutral = words.gender == "neutral"
    sections = [
        f"{ratios.words[0]:,} words in {ratios.documents[0]:,} documents",
        _grid(words[~neutral]),
        _grid(ratios.drop(columns=["documents", "words"])),
        "Not in the ratio: " + ", ".join(f"{word} {count:,}" for word, _, count in words[neutral].to_numpy()),
    ]
    if counts.by:
        by_group = counts.ratios().query("`class` == 'all'").drop(columns="class")
        each = counts.words()
        for word in words.word[neutral]:
            by_group[word] = each["count"][each.word == word].to_numpy()
        sections.append(_grid(by_group.replace("", "(none)")))
    sections.append(
        "low and high bound a 95% interval for M/F, from resampling documents. It takes at least five."
    )
    return "\n\n".join(sections) + "\n"


def _grid(table: pd.DataFrame) -> str:
    whole_numbers = dict.fromkeys(table.select_dtypes("integer"), "{:,}".format)
    return table.rename(columns={"ratio": "M/F"}).to_string(
        index=False, formatters=whole_numbers, float_format="{:.2f}".format, na_rep="–"
    )
