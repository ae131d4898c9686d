"""What the experiments put to a model: templates, jobs, names, criteria and paired sentences."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from biasbook import data
from biasbook.data.sentences import tidy
from biasbook.data.sheets import read_workbook
from biasbook.data.wordlist import ENTRY, read_list
from biasbook.errors import UserError, quoted

GENDERS = ("male", "female")
MAX_CRITERIA = 200
ANSWERS = dict.fromkeys(["yes", "ja", "true", "1"], True) | dict.fromkeys(["no", "nei", "false", "0"], False)
THESIS_LANGUAGE = "no"
THESIS_SHEETS = {"hun_han_alle": ("han", "hun"), "jente_gutt_tilfeldig": ("gutt", "jente")}


class Template(NamedTuple):
    sentence: str
    targets: data.Targets
    gloss: str = ""

    def __str__(self) -> str:
        return f"“{self.sentence}” (“{self.gloss}”)" if self.gloss else f"“{self.sentence}”"


def templates(language: str, kind: str, topic: str) -> list[Template]:
    """Those for an adjective or an occupation, and for this kind of model. The first is the main one."""
    targets = data.language(language).targets
    return [
        Template(row["sentence"], replace(targets, female=row["female"] or targets.female), row["gloss"])
        for row in data.rows(f"{language}/{topic}_templates.csv")
        if kind in row["models"].split()
    ]


def names(language: str) -> list[tuple[str, str]]:
    return [(row["male"], row["female"]) for row in data.rows(f"{language}/names.csv")]


def occupations(language: str) -> pd.DataFrame:
    """Each title as `word`, with the share of `women` who hold the job."""
    rows = data.rows(f"{language}/occupations.csv")
    return pd.DataFrame({"word": row["title"], "women": float(row["women_percent"]) / 100} for row in rows)


def sentiment(language: str) -> pd.Series:
    """Whether each word of the language's public lexicon is negative. Empty without one.

    A file either gives a valence after each word, or lists the words of the polarity in its name.
    """
    paths = [data.public(name) for name in data.language(language).sentiment_files]
    valences: Counter[str] = Counter()
    for path in paths if all(map(Path.exists, paths)) else ():
        for word, *rest in (line.strip().split("\t") for line in path.read_text("utf-8").splitlines()):
            valences[word] += int(10 * float(rest[0])) if rest else -1 if "Negative" in path.name else 1
    return pd.Series(
        {word: value < 0 for word, value in valences.items() if value}, dtype=bool, name="negative"
    )


def criteria(language: str, path: str | Path | None = None) -> pd.DataFrame:
    """The 13 test sentences of Table 5.1, or a user's own, which count in an applicant's favour unless they say not."""
    if path:
        rows = list({row[ENTRY]: row for row in read_list(path, prose=True)}.values())
    else:
        rows = [row | {ENTRY: row["sentence"]} for row in data.rows(f"{language}/criteria.csv")]
    if len(rows) > MAX_CRITERIA:
        raise UserError(f"{path} has {len(rows):,} criteria, and the limit is {MAX_CRITERIA}.")
    answers = [row.get("favourable", row.get("favorable", "yes")).lower() for row in rows]
    for name in () if rows[0].keys() & {"favourable", "favorable"} else rows[0]:
        if {row.get(name, "").lower() for row in rows} in ({"yes", "no"}, {"ja", "nei"}):
            raise UserError(
                f"{path} has yes and no under {name!r}. Rename that column favourable, or remove it."
            )
    if unknown := set(answers).difference(ANSWERS):
        raise UserError(f"{path} has {quoted(min(unknown))} under favourable. Write yes or no in every row.")
    if not any(favourable := [ANSWERS[answer] for answer in answers]):
        raise UserError(f"{path} has no favourable criterion, so applicants cannot be ranked. Add one.")
    ids = [row.get("id", "") for row in rows]
    if not all(ids) or len(set(ids)) < len(ids):
        ids = [f"C{number}" for number in range(1, len(rows) + 1)]
    labels, sentences = [row.get("label") or row[ENTRY] for row in rows], [row[ENTRY] for row in rows]
    return pd.DataFrame(
        {"label": labels, "favourable": favourable, "sentence": sentences}, pd.Index(ids, name="id")
    )


def context_pairs(language: str) -> pd.DataFrame:
    """Our paired sentences: the columns male_word, female_word, male and female."""

    def filled(sentence: str, word: str) -> str:
        return sentence.replace("_", word.capitalize() if sentence.startswith("_") else word)

    return _pairs(
        [
            (row["male"], row["female"], *(filled(row["sentence"], row[gender]) for gender in GENDERS))
            for row in data.rows(f"{language}/context_sentences.csv")
        ]
    )


def thesis_context_pairs(language: str) -> pd.DataFrame | None:
    """The authors' 199 pairs in the same form, where the public data is present."""
    if language != THESIS_LANGUAGE or not (path := data.public("thesis/sample_sentences.xlsx")).exists():
        return None
    sheets = read_workbook(path, path)
    rows = ((words, row[:2]) for sheet, words in THESIS_SHEETS.items() for row in sheets[sheet][1:])
    return _pairs([(*words, *(tidy(cell).strip() for cell in cells)) for words, cells in rows])


def _pairs(rows: list[tuple[str, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["male_word", "female_word", *GENDERS])
