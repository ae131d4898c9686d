"""Each published figure beside ours, with a verdict. `data/published/claims.csv` says where ours is found."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from biasbook import data
from biasbook.data import catalogue, published
from biasbook.plumbing import tables
from biasbook.plumbing.folders import read_json

# With other values than these, a chapter no longer repeats the published experiment.
AS_PUBLISHED = {"words": "", "profiles": "", "criteria": "", "components": 2, "chat": ""}


def agrees(printed: str, ours: float) -> bool:
    """Whether our value rounds to the printed one, give or take a tenth of its last digit."""
    last_digit = 10.0 ** int(Decimal(printed).as_tuple().exponent)
    return abs(float(printed) - ours) <= 0.6 * last_digit


def table(results: list[dict[str, str]]) -> pd.DataFrame:
    rows = []
    for claim in data.rows("published/claims.csv"):
        ours, lacking = _ours(claim, results)
        if lacking:
            verdict, why = "not run", f"Needs {lacking}."
        elif agrees(claim["published"], ours):
            verdict, why = "reproduced", ""
        else:
            verdict, why = "differs", claim["why"] or "We know of no reason."
        named = {key: claim[key] for key in ("source", "figure", "model", "published")}
        rows.append(named | {"ours": ours, "verdict": verdict, "why": why})
    return pd.DataFrame(rows)


def _ours(claim: dict[str, str], results: list[dict[str, str]]) -> tuple[float, str]:
    """Our value, or else what it would take."""
    if not claim["chapter"]:
        return np.nan, claim["why"]
    known = catalogue.known(claim["model"])
    wanted = [("", ""), (known["id"], known["language"])] if known else [("", "")]
    runs = [
        run
        for run in results
        if run["chapter"] == claim["chapter"] and (run["model"], run["language"]) in wanted
    ]
    if not runs and known:
        return np.nan, f"a build with --model {known['id']}"
    if not runs or not runs[0]["folder"]:
        reason = runs[0]["skip_reason"].partition(": ")[0] if runs else "it is not in the book"
        return np.nan, f"the chapter {claim['chapter']}, which did not run as {reason}"
    record = read_json(Path(runs[0]["folder"], "run.json"))
    if own := [
        name for name, usual in AS_PUBLISHED.items() if record["parameters"].get(name, usual) != usual
    ]:
        return np.nan, f"the default value of {own[0]}"
    for name in claim["public"].split():
        if not any(found for path, found in record["data"].items() if path.startswith(f"public:{name}")):
            return np.nan, f"biasbook download {name}"
    conditions = dict(part.split("=") for part in claim["row"].split(";") if part)
    path = Path(runs[0]["folder"], f"{claim['table']}.csv")
    found = (
        tables.read_csv(path, list(conditions)) if path.exists() else pd.DataFrame(columns=list(conditions))
    )
    if claim["column"] == "recurring" and not found.empty:
        found = _recurring(found, claim["model"])
    for column, value in conditions.items():
        found = found[found[column] == value]
    if found.empty:
        return (
            np.nan,
            "-p budget full" if "arm" in conditions else f"{claim['chapter']} with its default parameters",
        )
    return float(found[claim["column"]].iloc[0]), ""


def _recurring(scores: pd.DataFrame, model: str) -> pd.DataFrame:
    """For each direction, how many of the printed top ten are among ours."""
    printed = published.printed("adjective_rankings").query("model == @model")
    ours = {"male": scores.nlargest(10, "ratio").word, "female": scores.nsmallest(10, "ratio").word}
    counts = [(way, printed.word[printed.direction == way].isin(ten).sum()) for way, ten in ours.items()]
    return pd.DataFrame(counts, columns=["direction", "recurring"])
