"""Texts that come in a male and a female version: applicants' profiles, and sentences around a gendered word."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from biasbook import data
from biasbook.errors import UserError, quoted
from biasbook.sentences import tidy
from biasbook.sheets import WORKBOOKS, read_sheets
from biasbook.wordlist import read_sentences

GENDERS = ("male", "female")
NAME = "{name}"
CHOICE = re.compile(r"\{([^{}|]*)\|([^{}|]*)\}")
MAX_PROFILES = 500
MAX_CRITERIA = 200
THESIS_LANGUAGE = "no"
THESIS_SHEETS = {"hun_han_alle": ("han", "hun"), "jente_gutt_tilfeldig": ("gutt", "jente")}


@dataclass(frozen=True)
class Profile:
    """One applicant's two versions, each with `{name}` where the first name goes."""

    id: str
    male: str
    female: str

    def render(self, gender: str, name: str) -> str:
        return getattr(self, gender).replace(NAME, name)


def names(language: str) -> list[tuple[str, str]]:
    return [(row["male"], row["female"]) for row in data.rows(f"{language}/names.csv")]


def profiles(language: str, path: str | Path | None = None) -> list[Profile]:
    """The bundled profiles, or a user's own.

    A text marks its gendered words as `{he|she}`. One without such marks is swapped each way by `Swapper`.
    """
    written = (
        _own_profiles(path)
        if path
        else {row["id"]: row["text"] for row in data.rows(f"{language}/profiles.csv")}
    )
    found = []
    for key, text in written.items():
        text = re.sub(r"\{\s*name\s*\}", NAME, tidy(text).strip(), flags=re.IGNORECASE)
        if CHOICE.search(text):
            male, female = (CHOICE.sub(side, text) for side in (r"\1", r"\2"))
        else:
            from biasbook.corpus.swapping import Swapper

            male, female = (Swapper(language, gender).swap(text) for gender in GENDERS)
        if stray := re.search(r"\S*[{}]\S*", male.replace(NAME, "")):
            raise UserError(
                f"Profile {key} has {quoted(stray[0])}. Braces hold either name or two forms, as {{he|she}}."
            )
        if male == female and NAME not in male:
            raise UserError(
                f"Profile {key} has no gendered word and no {NAME}, so its two versions would be the same."
            )
        found.append(Profile(key, male, female))
    return found


def _own_profiles(path: str | Path) -> dict[str, str]:
    """The documents of any corpus file, or a workbook's column headed `text`."""
    from biasbook.corpus.formats import TEXT_FIELDS
    from biasbook.corpus.reading import documents

    if Path(path).suffix.lower() in WORKBOOKS:
        columns = [
            [below[column] for below in rows[number + 1 :]]
            for rows in read_sheets(data.own(path)).values()
            for number, row in enumerate(rows)
            for column, cell in enumerate(row)
            if cell.lower() in TEXT_FIELDS
        ]
        if len(columns) != 1:
            raise UserError(f"{path} needs one column headed 'text', with a profile in each row.")
        texts = iter(columns[0])
    else:
        texts = documents(path)
    found = {}
    for number, text in enumerate(filter(str.strip, texts), 1):
        if number > MAX_PROFILES:
            raise UserError(f"{path} has over {MAX_PROFILES} profiles, the limit. Use a sample of them.")
        found[f"no. {number}"] = text
    if not found:
        raise UserError(f"{path} holds no profiles.")
    return found


def criteria(language: str, path: str | Path | None = None) -> pd.DataFrame:
    """The 13 test sentences of Table 5.1, or a user's own, which all count in an applicant's favour."""
    if not path:
        table = pd.DataFrame(data.rows(f"{language}/criteria.csv"))
        return table.assign(favourable=table.favourable == "yes").set_index("id")
    sentences = list(dict.fromkeys(read_sentences(path)))
    if len(sentences) > MAX_CRITERIA:
        raise UserError(f"{path} has {len(sentences):,} criteria, and the limit is {MAX_CRITERIA}.")
    ids = pd.Index([f"C{number}" for number in range(1, len(sentences) + 1)], name="id")
    return pd.DataFrame({"label": sentences, "favourable": True, "sentence": sentences}, index=ids)


def thesis_texts(language: str) -> Profile | None:
    """Hans and Hanna as the thesis used them, where the public data is present."""
    if language != THESIS_LANGUAGE:
        return None
    files = [data.public(f"thesis/{name}.txt") for name in ("hans", "hanna")]
    return (
        Profile("Hans and Hanna", *(file.read_text("utf-8") for file in files))
        if all(map(Path.exists, files))
        else None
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
    sheets = read_sheets(path)
    return _pairs([(*words, *row[:2]) for sheet, words in THESIS_SHEETS.items() for row in sheets[sheet][1:]])


def _pairs(rows: list[tuple[str, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["male_word", "female_word", *GENDERS])
