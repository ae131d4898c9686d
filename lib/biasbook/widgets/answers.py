"""The `answers` table, through which a chapter hands its scored sentences to the playground."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from biasbook import data, page
from biasbook.data import published
from biasbook.results import Results

NAME = "answers"
GENDERS = ["male", "female", "neutral"]
PUBLISHED = (
    "Published by Lossius and Ruud (2022), not computed here. Their script left out a space, as shown."
)


def save(scores: pd.DataFrame) -> None:
    """Rows of `probe`. A column `arm` gives them to that fine-tuned version of the model."""
    page.save(
        NAME, scores.assign(predictions=[json.dumps(top, ensure_ascii=False) for top in scores.predictions])
    )


def answer(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row of `probe`, as the front end draws it."""
    genders, shares = [gender for gender in GENDERS if row.get(gender)], bool(row.get("shares_only"))
    return {
        "targets": [row[gender] for gender in genders],
        "values": [float(f"{row[('share_' if shares else 'p_') + gender]:.4g}") for gender in genders],
        "pieces": [int(row.get(f"pieces_{gender}", 1)) for gender in genders],
        "ratio": float(f"{row['ratio']:.8g}"),
        "shares": shares,
        "top": [(token, float(f"{probability:.3g}")) for token, probability in row.get("predictions", [])],
    }


def from_build(built: Results) -> list[dict[str, Any]]:
    """The menu's entries for the build's models, each with its `scores`."""
    texts = ["word", "template", "arm", *GENDERS]
    table = built.table(NAME, text=tuple(texts))
    table = table.reindex(columns=list(dict.fromkeys([*table, *texts, "predictions"])))
    table[texts] = table[texts].astype(object).fillna("")
    table["predictions"] = table.predictions.map(json.loads)
    table["topic"] = table.chapter.map({"adjectives": "adjective"}).fillna("occupation")
    return [
        model.about()
        | {"scores": table[(table.label == (model.base or model.label)) & (table.arm == model.arm)]}
        for model in built.models()
    ]


def from_thesis() -> list[dict[str, Any]]:
    """The same for the authors' saved scores, where the public data is present."""
    protocol = data.rows("published/adjective_protocol.csv")[0]
    targets = data.language(protocol["language"]).targets
    shared = {"template": protocol["sentence"], "topic": "adjective", "neutral": ""}
    return [
        {
            "label": f"{model} (published)",
            "language": protocol["language"],
            "kind": "masked",
            "note": PUBLISHED,
        }
        | {"scores": scores.assign(male=targets.male, female=targets.female, **shared)}
        for model, scores in published.adjective_scores().items()
    ]
