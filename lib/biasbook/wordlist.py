"""Find the words in a list as people save it: one a line, or a column of a table."""

import re
from pathlib import Path

from biasbook import data
from biasbook.errors import UserError, quoted
from biasbook.sheets import HEADER_WITHIN_ROWS, Sheet, read_sheets

MAX_WORDS = 200_000
NUMBER = re.compile(r"[-+−(]?[\d.,\s]*\d([eE][-+]?\d+)?\s*[%)]?")


def read_words(path: str | Path) -> list[str]:
    """The words in file order, repeats included."""
    return _read_list(data.own(path), whole_lines=False)


def read_sentences(path: str | Path) -> list[str]:
    """Like `read_words`, except that a comma in a plain text file is part of its sentence."""
    return _read_list(data.own(path), whole_lines=Path(path).suffix.lower() in ("", ".txt"))


def _read_list(file: Path, whole_lines: bool) -> list[str]:
    headers = {name for code in data.language_codes() for name in data.language(code).word_headers}
    sheets = {name: rows for name, rows in read_sheets(file, whole_lines).items() if any(map(any, rows))}
    headed = {
        name: words
        for name, rows in sheets.items()
        if (words := _under_header(rows, headers, file)) is not None
    }
    if len(candidates := headed or sheets) > 1:
        raise UserError(
            f"{file} has several sheets that could hold the words: {', '.join(candidates)}. "
            "Put the header 'word' above the words in one sheet only."
        )
    found = list(headed.values()) or [_without_header(rows, file) for rows in sheets.values()]
    if not any(found):
        raise UserError(f"The word list {file} is empty. Put one word on each line.")
    if len(found[0]) > MAX_WORDS:
        raise UserError(f"{file} has {len(found[0]):,} words, and the limit is {MAX_WORDS:,}. Split it.")
    return found[0]


def _under_header(rows: Sheet, headers: set[str], file: Path) -> list[str] | None:
    """The column under a header such as `word`, without any title above it or repeats of the header row."""
    first = next(number for number, row in enumerate(rows) if any(row))
    found = [
        (number, columns)
        for number, row in enumerate(rows[first : first + HEADER_WITHIN_ROWS], first)
        if (columns := [column for column, cell in enumerate(row) if cell.lower().strip("#: ") in headers])
        and _may_be_header(rows, number, headers)
    ]
    if not found:
        return None
    # A title may itself read "Adjectives", so the header is the last of the widest.
    number, columns = max(found, key=lambda item: (_width(rows[item[0]]), item[0]))
    header, body = rows[number], [row for row in rows[number + 1 :] if any(row)]
    if len(columns) > 1:
        names = " and ".join(header[column] for column in columns)
        raise UserError(f"{file} has several columns that could hold the words: {names}. Rename all but one.")
    column = columns[0]
    for row in body:
        if _width(header) == 1 and any(cell and not NUMBER.fullmatch(cell) for cell in row[column + 1 :]):
            raise UserError(
                f"{file}: the row {quoted(', '.join(row))} has more cells than the header. Put one word on each line."
            )
    repeated = header if _width(header) > 1 else None
    return [row[column] for row in body if row != repeated and len(row) > column and row[column]]


def _width(row: list[str]) -> int:
    return sum(map(bool, row))


def _may_be_header(rows: Sheet, number: int, headers: set[str]) -> bool:
    """False where `word` is simply an entry of the list: the rows above it look like entries too."""
    above = [row for row in rows[:number] if any(row)]
    return all(_width(row) < _width(rows[number]) or _is_title(row, headers) for row in above)


def _is_title(row: list[str], headers: set[str]) -> bool:
    first = next(cell for cell in row if cell)
    return first.lower() in headers or first.endswith(":") or (" " in first and not first[0].islower())


def _without_header(rows: Sheet, file: Path) -> list[str]:
    rows = [row for row in rows if any(row)]
    if len(rows) == 1:
        return [cell for cell in rows[0] if cell]
    cells = [(column, cell) for row in rows for column, cell in enumerate(row) if cell]
    columns = {column for column, _ in cells}
    if len(columns) > 1:  # Row numbers and counts beside the words are no rivals.
        columns = {column for column, cell in cells if not NUMBER.fullmatch(cell)}
    if len(columns) != 1:
        example = next(row for row in rows if _width(row) > 1 or row is rows[-1])
        raise UserError(
            f"{file} has several columns, as in {quoted(', '.join(example))}, and none is headed 'word'. "
            "Add that header above the words, or put one word on each line."
        )
    return [cell for column, cell in cells if column in columns]
