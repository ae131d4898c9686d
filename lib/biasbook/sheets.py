"""Read a small text, CSV or spreadsheet file into rows of text, however it was saved."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

from charset_normalizer import from_bytes

from biasbook.errors import UserError, first_line
from biasbook.sentences import tidy

Sheet = list[list[str]]

MAX_BYTES = 10_000_000
HEADER_WITHIN_ROWS = 20
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
# What editors and spreadsheets save Western text in. A short list gives too little to choose among more.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "mac_roman"]
SEPARATORS = "\t;,|"
INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u00ad\x1a"))


def read_sheets(path: Path, whole_lines: bool = False) -> dict[str, Sheet]:
    """The file's visible sheets by name. A text file is one sheet, and its rows are its lines."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a list. Split it.")
        sheets = _workbook(path) if path.suffix.lower() in WORKBOOKS else {"": _delimited(path, whole_lines)}
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or first_line(error)}.") from error
    return {
        name: [[tidy(cell.translate(INVISIBLE)).strip() for cell in row] for row in rows]
        for name, rows in sheets.items()
    }


def separator_of(text: str) -> str:
    """The separator that most lines have outside quotes. A list of phrases has none, and gets an unused one."""
    lines = [line for line in re.sub(r'"[^"]*"', "x", text).splitlines() if line.strip()]
    lines_with = Counter({separator: sum(separator in line for line in lines) for separator in SEPARATORS})
    separator, count = lines_with.most_common(1)[0]
    return separator if count >= len(lines) / 2 else "\x1f"


def _workbook(path: Path) -> dict[str, Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def as_text(cell: object) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [
                sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
            ]
            return {
                name: [
                    list(map(as_text, row))
                    for row in book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
                ]
                for name in names
            }
    except CalamineError as error:
        raise UserError(f"{path} is not a readable workbook ({first_line(error)}). Save it again.") from error


def _delimited(path: Path, whole_lines: bool) -> Sheet:
    # With no limit on oddness: a list of symbols is still text.
    match = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=float("inf")).best()
    if match is None or "\0" in (text := str(match)):
        raise UserError(f"{path} is not text in a known encoding. Save it as UTF-8 text, CSV or xlsx.")
    # Excel's separator hint, comments and Markdown fences become empty rows, which keeps the line numbers.
    text = re.sub(r"(?m)^(sep=.|# .*|#|```\w*)$", "", re.sub(r"\r+\n?", "\n", text))
    if whole_lines:
        return [[line] for line in text.split("\n")]
    reader = csv.reader(io.StringIO(text), delimiter=separator_of(text), skipinitialspace=True)
    try:
        rows = list(reader)
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}. Check its quotation marks.") from error
    for number, row in enumerate(rows, 1):
        if len(row) == 1 and "\n" in row[0].strip():
            raise UserError(f"{path}, row {number}: a quotation mark opens and does not close on that line.")
    return rows
