"""The `answers` table, through which a chapter hands its scored sentences to the playground."""

import json

import pandas as pd

from biasbook import data, page
from biasbook.data import published
from biasbook.results import Results
from biasbook.widgets.card import GENDERS
from biasbook.widgets.static import Scored

NAME = "answers"


def save(scores: pd.DataFrame) -> None:
    page.save(
        NAME, scores.assign(predictions=[json.dumps(top, ensure_ascii=False) for top in scores.predictions])
    )


def from_build(built: Results, chapter: str | None = None, templates: int | None = None) -> list[Scored]:
    """One menu entry per model, with the first few templates or all, from one chapter or all."""
    table = built.table(NAME, chapter, text=("word", "template", *GENDERS))
    entries = []
    for (label, code), own in table.groupby(["label", "language"], sort=False):
        own = own[own.template.isin(own.template.unique()[:templates])]
        entries.append(Scored(label, own.assign(predictions=own.predictions.map(json.loads)), _glosses(code)))
    return entries


def _glosses(language: str) -> dict[str, str]:
    """Of the words, and of the templates."""
    paths = (data.bundled(f"{language}/{topic}_templates.csv") for topic in ("adjective", "occupation"))
    rows = (row for path in paths if path.exists() for row in data.read_rows(path))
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
