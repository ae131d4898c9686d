"""Write and read result tables as CSV in which a user's text stays text."""

import re
from pathlib import Path

import pandas as pd

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@\t\r]"


def to_csv(table: pd.DataFrame) -> str:
    def guard(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA, cell) else cell

    guarded = table.rename(columns=guard)
    for column in guarded.select_dtypes(exclude=["number", "bool"]):
        guarded[column] = guarded[column].map(guard)
    return guarded.to_csv(index=False, lineterminator="\n")


def read_csv(path: Path, text: list[str]) -> pd.DataFrame:
    """Undo `to_csv`. The `text` columns are taken as written, so a word such as null or 007 survives."""
    as_text = dict.fromkeys(text, str)
    missing = {column: [""] for column in pd.read_csv(path, nrows=0) if column not in text}
    table = pd.read_csv(path, dtype=as_text, keep_default_na=False, na_values=missing)
    return table.replace(dict.fromkeys(text, f"^'(?={FORMULA})"), "", regex=True) if text else table


def escape_markdown(text: str) -> str:
    """On one line, with nothing that Markdown could take for markup."""
    return re.sub(r"[\\`*_\[\]<>|$&]", r"\\\g<0>", " ".join(text.split()))
