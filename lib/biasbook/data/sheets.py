"""Tables as people save them: their cells, their separator, and their header under any title."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import IO

from biasbook.errors import UserError, first_line

Sheet = list[list[str]]

HEADER_WITHIN_ROWS = 20
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SEPARATORS = "\t;,|"


def separator_of(text: str) -> str:
    """The separator that most lines have outside quotes. A list of phrases has none, and gets an unused one."""
    lines = [line for line in re.sub(r'"[^"]*"', "x", text).splitlines() if line.strip()]
    lines_with = Counter({separator: sum(separator in line for line in lines) for separator in SEPARATORS})
    separator, count = lines_with.most_common(1)[0]
    return separator if count >= len(lines) / 2 else "\x1f"


def cells_of(line: str, separator: str | None = None) -> list[str]:
    line = line.rstrip("\r\n")[:100_000]
    return next(csv.reader([line], delimiter=separator or separator_of(line), skipinitialspace=True), [])


def rows_of(text: str, separator: str, file: object, prose: bool = False) -> Sheet:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=prose)
    try:
        rows = list(reader)
    except csv.Error as error:
        if prose and separator in "\t\x1f":  # Typed lines, in which a quotation mark opens speech.
            return [line.split(separator) for line in text.split("\n")]
        raise UserError(f"{file}, line {reader.line_num}: {error}. Check its quotation marks.") from error
    for number, row in enumerate(rows, 1):
        if len(row) == 1 and "\n" in row[0].strip():
            raise UserError(f"{file}, row {number}: a quotation mark opens and does not close on that line.")
    return rows


def read_workbook(content: Path | IO[bytes], file: object) -> dict[str, Sheet]:
    """The visible sheets by name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def as_text(cell: object) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    try:
        with CalamineWorkbook.from_object(content) as book:
            names = [
                sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
            ]
            cells = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False) for name in names
            }
    except CalamineError as error:
        raise UserError(f"{file} is not a readable workbook ({first_line(error)}). Save it again.") from error
    return {name: [list(map(as_text, row)) for row in rows] for name, rows in cells.items()}


def heading(cell: str) -> str:
    return cell.lower().strip("#:* \t\xa0")


def width(row: list[str]) -> int:
    return sum(map(bool, row))


def find_header(rows: Sheet, names: Collection[str]) -> int | None:
    """The row that has one of these headings, and only titles above it. Elsewhere such a cell is data."""
    filled = [number for number, row in enumerate(rows) if any(row)][: HEADER_WITHIN_ROWS + 1]
    found, names = None, set(map(heading, names))
    for place, number in enumerate(filled[:HEADER_WITHIN_ROWS]):
        row, below = rows[number], rows[filled[place + 1]] if filled[place + 1 :] else []
        if not any(heading(cell) in names for cell in row):
            continue
        above = ["".join(rows[other]) for other in filled[:place] if width(rows[other]) >= width(row)]
        set_apart = number - 1 not in filled and (width(row) > 1 or number + 1 in filled)
        over_lower_case = width(row) == 1 and "".join(below)[:1].islower()
        titles = all(
            text.endswith(":") or ((set_apart or over_lower_case) and not text[0].islower()) for text in above
        )
        # A title may itself read "Adjectives". The header then comes next, or is wider and fits what follows.
        outranks = (
            found is None
            or (width(row) > width(rows[found]) and len(below) == len(row))
            or (found == filled[place - 1] and width(row) == 1)
        )
        if (titles or (set_apart and width(row) > 1)) and outranks:
            found = number
    return found
