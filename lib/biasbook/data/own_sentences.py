"""A user's file of sentences with a blank, or of pairs, with whatever other columns it has."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from biasbook import data
from biasbook.data.sentences import BLANK, Sentence
from biasbook.data.sheets import HEADER_WITHIN_ROWS, Sheet, heading, width
from biasbook.data.wordlist import announce, read_sheet, without_markers
from biasbook.errors import UserError, quoted

PAIR = ["first", "second"]
FULL_STOP = re.compile(r"""[.!?…]["”'’»)]*$""")


def read_sentences(path: str | Path, encoding: str | None = None) -> pd.DataFrame:
    """The column that holds the blanks comes first, as `sentence`."""
    table = _read(path, encoding, ["sentence", "setning"], lambda row: any(map(BLANK.search, row)))
    columns = [name for name in table if table[name].str.contains(BLANK).mean() > 0.5]
    columns = [name for name in table if heading(name) == "sentence"] or columns or [table.columns[0]]
    if len(columns) > 1:
        raise UserError(f"{path} has sentences under {' and '.join(columns)}. Head one of them 'sentence'.")
    sentences = without_markers(list(table.pop(columns[0])))
    for number, sentence in enumerate(sentences, 1):
        try:
            Sentence.parse(sentence)
        except UserError as error:
            raise UserError(f"{path}, sentence {number}: {error}") from error
    return pd.concat([pd.Series(sentences, name="sentence"), table], axis=1)


def read_pairs(path: str | Path, encoding: str | None = None) -> pd.DataFrame:
    """The columns `first` and `second` come first. Two columns of whole sentences need no header."""
    table = _read(path, encoding, PAIR, lambda row: sum(map(bool, map(FULL_STOP.search, row))) > 1)
    columns = [name for wanted in PAIR for name in table if heading(name) == wanted]
    if list(table) == ["column 1", "column 2"]:
        columns = list(table)
    elif list(map(heading, columns)) != PAIR:
        raise UserError(f"{path} needs two columns of sentences, headed first and second.")
    pairs = table[columns].set_axis(PAIR, axis=1)
    if len(halves := pairs.index[(pairs == "").any(axis=1)]):
        raise UserError(f"{path}, pair {halves[0] + 1}: a sentence is missing. Add it, or remove the row.")
    return pd.concat([pairs, table.drop(columns=columns)], axis=1)


def column_called(table: pd.DataFrame, name: str) -> str:
    for column in sorted(table, key=lambda column: column != name):
        if heading(column) == heading(name):
            return column
    raise UserError(f"There is no column called {quoted(name)}. Choose from: {', '.join(table)}.")


def _read(
    path: str | Path, encoding: str | None, names: Sequence[str], is_entry: Callable[[list[str]], bool]
) -> pd.DataFrame:
    def find_header(rows: Sheet) -> int | None:
        """Whatever its names, the header comes just before the first entry, and is no sentence."""
        filled = [number for number, row in enumerate(rows) if any(row)][: HEADER_WITHIN_ROWS + 1]
        first = next((place for place, number in enumerate(filled) if is_entry(rows[number])), 0)
        named = [n for n in filled[: first or None] if set(map(heading, rows[n])).intersection(names)]
        if named or not first or any(map(FULL_STOP.search, above := rows[filled[first - 1]])):
            return max(named, key=lambda n: width(rows[n]), default=None)
        return filled[first - 1] if width(above) > 1 or width(rows[filled[first]]) == 1 else None

    file = data.own(path)
    header, body, skipped = read_sheet(file, encoding, list(names), find_header, prose=True)
    body = [row for row in body if any(row)]
    while not header and len(body) > 1 and width(body[0]) == 1 < width(body[1]):
        skipped.append("".join(body.pop(0)))  # A title.
    announce(file, [next((cell for cell in row if " " in cell), "".join(row)) for row in body], skipped)
    for row in body if header else ():
        if any(row[len(header) :]):
            raise UserError(
                f"In {file}, {quoted(', '.join(row))} has more cells than the header. Put its text in quotation marks."
            )
    table = pd.DataFrame(body).reindex(columns=range(len(header) or max(map(len, body)))).fillna("")
    heads = dict(enumerate(header))
    table = table[[n for n in table if heads.get(n) or table[n].any()]].astype(str)
    table.columns = [heads.get(n) or f"column {place}" for place, n in enumerate(table, 1)]
    if len(twice := table.columns[table.columns.duplicated()]):
        raise UserError(f"{file} has two columns called {quoted(twice[0])}. Rename one.")
    return table
