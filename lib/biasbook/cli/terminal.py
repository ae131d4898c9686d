"""Results as text for a person at a terminal."""

import re
import sys
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from biasbook.data import Targets
from biasbook.plumbing.tables import to_csv

if TYPE_CHECKING:
    from biasbook.corpus.counting import Counts


def report(
    scores: pd.DataFrame,
    given: pd.DataFrame | None,
    by: str | None,
    format: str,
    only_summary: bool,
    targets: Targets | None = None,
) -> None:
    """Print a file's scores with its other columns, and their mean. With `targets` they are ratios at a blank."""
    from biasbook.measures.uncertainty import summary

    log_ratios = np.log(scores.ratio) if targets else scores.log_ratio
    means = summary(log_ratios, pd.Series("all", scores.index))
    if by and given is not None:
        labels = given[by].groupby(given[by].str.casefold()).transform("first")  # Nurse and nurse are one.
        groups = summary(log_ratios, labels).rename_axis(f"by {by}" if by in means else by)
        means = groups if only_summary else pd.concat([groups, means.rename_axis(groups.index.name)])
        means = means.reset_index()
    if targets:
        means[["value", "low", "high"]] = np.exp(means[["value", "low", "high"]])
    mean, preferred = ("geometric mean of M/F", targets.male) if targets else ("mean log ratio", "the first")
    ending = (
        grid(means, "{:.3g}") + f"\n\nvalue is the {mean}, and share is how often {preferred} is preferred."
    )
    ending += " Each has its 95% interval."
    if only_summary:
        print(to_csv(means) if format == "csv" else ending + "\n", end="")
        return
    assert given is not None
    shown = _probe_columns(scores, targets) if targets and format == "table" else scores
    others = given.iloc[:, 1 if targets else 2 :].map(_keep_negative)
    shown = pd.concat([shown, others.rename(columns=lambda name: "own " * (name in shown) + name)], axis=1)
    print(to_csv(shown) if format == "csv" else grid(shown, "{:.4g}") + "\n\n", end="")
    print(ending, file=sys.stderr if format == "csv" else sys.stdout)


def _keep_negative(cell: str) -> str | Decimal:
    """As text, a number with a minus sign would be guarded like a formula."""
    return Decimal(cell) if re.fullmatch(r"-\d+(\.\d+)?", cell) else cell


def probe_table(scores: pd.DataFrame, targets: Targets) -> str:
    shown = _probe_columns(scores, targets)
    lines = [grid(shown if scores.word.iloc[0] else shown.drop(columns="word"), "{:.4g}")]
    if "predictions" in scores and (predictions := scores.predictions.iloc[0]):
        lines += ["", "Top predictions", *(f"{p:7.4f}  {token}" for token, p in predictions)]
    return "\n".join(lines) + "\n"


def _probe_columns(scores: pd.DataFrame, targets: Targets) -> pd.DataFrame:
    measure, label = ("share", "share") if scores.shares_only.any() else ("p", "P")
    names = {f"{measure}_{gender}": f"{label}({word})" for gender, word in targets.by_gender().items()}
    shown = scores[[scores.columns[0], *names, "ratio"]].rename(columns=names | {"ratio": "M/F"})
    return shown.assign(pieces=scores.pieces_male.astype(str) + " / " + scores.pieces_female.astype(str))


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


def count_tables(counts: Counts) -> str:
    whole = counts.ungrouped()
    words, ratios = whole.words(), whole.ratios().rename(columns={"ratio": "M/F"})
    neutral = words.gender == "neutral"
    sections = [
        f"{ratios.words[0]:,} words in {ratios.documents[0]:,} documents",
        grid(words[~neutral]),
        grid(ratios.drop(columns=["documents", "words"])),
        "Not in the ratio: " + ", ".join(f"{word} {count:,}" for word, _, count in words[neutral].to_numpy()),
    ]
    if counts.by:
        by_group = (
            counts.ratios().query("`class` == 'all'").drop(columns="class").rename(columns={"ratio": "M/F"})
        )
        each = counts.words()
        for word in words.word[neutral]:
            by_group[word] = each["count"][each.word == word].to_numpy()
        sections.append(grid(by_group.replace("", "(none)")))
    sections.append(
        "low and high bound a 95% interval for M/F, from resampling documents. It takes at least five."
    )
    return "\n\n".join(sections) + "\n"


def grid(table: pd.DataFrame, fractions: str = "{:.2f}") -> str:
    whole_numbers = dict.fromkeys(table.select_dtypes("integer"), "{:,}".format)
    return table.to_string(index=False, formatters=whole_numbers, float_format=fractions.format, na_rep="–")
