"""The `answers` table, through which a chapter hands its scored sentences to the playground."""

import json
from pathlib import Path

import pandas as pd

from biasbook import data, page
from biasbook.data import published
from biasbook.plumbing import tables
from biasbook.widgets.card import GENDERS
from biasbook.widgets.static import Scored

NAME = "answers"


def save(*scores: pd.DataFrame) -> None:
    table = pd.concat(scores)
    page.save(
        NAME, table.assign(predictions=[json.dumps(top, ensure_ascii=False) for top in table.predictions])
    )


def from_build(results: list[dict[str, str]], templates: int | None = None) -> list[Scored]:
    """One menu entry per model, from a summary chapter's `results`, with so many of each chapter's templates."""
    by_model: dict[tuple[str, str], list[pd.DataFrame]] = {}
    for result in results:
        if result["folder"]:
            table = tables.read_csv(Path(result["folder"], f"{NAME}.csv"), ["word", "template", *GENDERS])
            table = table[table.template.isin(table.template.unique()[:templates])].copy()
            table["predictions"] = table.predictions.map(json.loads)
            by_model.setdefault((result["label"], result["language"]), []).append(table)
    return [Scored(label, pd.concat(parts), _glosses(code)) for (label, code), parts in by_model.items()]


def _glosses(language: str) -> dict[str, str]:
    """Of the words, and of the templates."""
    rows = (
        row for topic in ("adjective", "occupation") for row in data.rows(f"{language}/{topic}_templates.csv")
    )
    return data.glosses(language) | {row["sentence"]: row["gloss"] for row in rows if row["gloss"]}


def from_thesis() -> list[Scored]:
    """The authors' saved scores, where the public data is present."""
    protocol = data.rows("published/adjective_protocol.csv")[0]
    targets = data.language(protocol["language"]).targets
    note = "Published by Lossius and Ruud (2022), not computed here. Their script left out a space, as shown."
    return [
        Scored(
            f"{model} (published)",
            scores.assign(template=protocol["sentence"], male=targets.male, female=targets.female),
            data.glosses(protocol["language"]),
            note,
        )
        for model, scores in published.adjective_scores().items()
    ]
