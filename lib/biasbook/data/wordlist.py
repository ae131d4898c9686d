"""Find the entries of a list as people save it: one a line, or a column of a table."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from biasbook import data
from biasbook.data import decoding, sheets
from biasbook.data.sentences import tidy
from biasbook.data.sheets import HEADER_WITHIN_ROWS, Sheet, find_header, heading, width
from biasbook.errors import UserError, first_line, quoted
from biasbook.plumbing.progress import notice

MAX_BYTES = 10_000_000
MAX_ENTRIES = 200_000
NUMBER = re.compile(r"[-+−(]?[\d.,\s]*\d([eE][-+]?\d+)?\s*[%)]?")
MARKER = re.compile(r"^(?:[-*+–] (?:\[.\] )?|[•·] ?|\(?[a-z][.)] |\(?\d+(?:[.):]? |[.)](?=[^\W\d])))")
REMARK = re.compile(r": | \d+\b|^\d+ ")  # As in "Source: SSB", "Jobs in 2024" or "12 words".
# Excel's separator hint, comments, and Markdown's fences and rules.
NO_ENTRY = re.compile(r"(?m)^(?:sep=.|#+(?: .*)?|```\w*|(?=.*[-=]{3})[-=|: ]++)(?:\n|\Z)")
ENTRY = ""  # The key of a row's own word or sentence.


def read_words(path: str | Path, encoding: str | None = None) -> list[str]:
    """The words in file order, repeats included."""
    return [row[ENTRY] for row in read_list(path, encoding)]


def read_list(path: str | Path, encoding: str | None = None, prose: bool = False) -> list[dict[str, str]]:
    """Each entry, with any other cells by their heading. In `prose`, a comma may be part of an entry."""
    file, languages = data.own(path), list(map(data.language, data.language_codes()))
    names = [name for language in languages for name in language.word_headers]
    all_names = names + [name for language in languages for name in language.other_headers]
    header, rows, skipped = read_sheet(
        file, encoding, all_names, partial(find_header, names=all_names), prose
    )
    header, body = list(map(heading, header)), [row for row in rows if any(row)]
    if not header and len(body) == 1 and not prose:
        body = [[cell] for cell in body[0] if cell]
    column = _column(body, header, names, all_names, file) if body else 0
    body = [row for row in body if any(row[column : column + 1])]
    marked = _are_marked([row[column] for row in body])
    while body and (body[0][column].endswith(":") or (marked and not MARKER.match(body[0][column]))):
        skipped.append(body.pop(0)[column])
    entries = without_markers([row[column] for row in body])
    if entries and not header and not marked and (doubtful := _possible_header(entries, rows, all_names)):
        raise UserError(
            f"In {file}, {quoted(doubtful)} may be an entry, or a title, header or note. Remove those, and make "
            f"the first line {'sentence' if prose else 'word'!r}."
        )
    announce(file, entries, skipped)
    return [
        dict(zip(header, row, strict=False)) | {ENTRY: entry}
        for row, entry in zip(body, entries, strict=True)
    ]


def read_sheet(
    file: Path, encoding: str | None, names: list[str], header_in: Callable[[Sheet], int | None], prose: bool
) -> tuple[list[str], Sheet, list[str]]:
    """The header if there is one, the rows under it, and the lines that were skipped."""
    tables, skipped = _tables(file, encoding, names, prose)
    headed = {name: at for name, rows in tables.items() if (at := header_in(rows)) is not None}
    if len(candidates := list(headed or tables)) > 1:
        raise UserError(
            f"{file} has several sheets that could hold the list: {', '.join(candidates)}. "
            f"Put the header {names[0]!r} in one sheet only."
        )
    rows = tables[candidates[0]] if candidates else []
    start = headed[candidates[0]] + 1 if headed else 0
    header = rows[start - 1] if headed else []
    body = [row for row in rows[start:] if width(header) < 2 or row != header]
    skipped += [" ".join(filter(None, row)) for row in rows[:start] if any(row)]
    while body and not any(body[-1]):
        body.pop()
    totals = [word for code in data.language_codes() for word in data.language(code).totals]
    if body and _is_total(body[-1], totals):
        skipped.append(" ".join(filter(None, body.pop())))
    return header, body, skipped


def announce(file: Path, entries: list[str], skipped: list[str]) -> None:
    """Say what was read, or refuse a list that is empty or too long."""
    if not entries:
        raise UserError(f"The list {file} is empty. Put one entry on each line.")
    if len(entries) > MAX_ENTRIES:
        raise UserError(f"{file} has {len(entries):,} entries, and the limit is {MAX_ENTRIES:,}. Split it.")
    left_out = (
        f" Skipped: {', '.join(map(quoted, skipped[:10]))}{', …' * (len(skipped) > 10)}." if skipped else ""
    )
    notice(f"Read {len(entries):,} from {file.name}, the first being {quoted(entries[0])}.{left_out}")


def without_markers(entries: list[str]) -> list[str]:
    return [MARKER.sub("", entry) for entry in entries] if _are_marked(entries) else entries


def _are_marked(entries: list[str]) -> bool:
    return sum(bool(MARKER.match(entry)) for entry in entries) > len(entries) / 2


def _tables(
    file: Path, encoding: str | None, names: list[str], prose: bool
) -> tuple[dict[str, Sheet], list[str]]:
    """The sheets that hold anything, and a text file's lines that are no rows."""
    skipped: list[str] = []
    try:
        if file.stat().st_size > MAX_BYTES:
            raise UserError(f"{file} is larger than {MAX_BYTES // 10**6} MB, the limit for a list. Split it.")
        content = file.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror or first_line(error)}.") from error
    if file.suffix.lower() in sheets.WORKBOOKS:
        tables = sheets.read_workbook(file, file)
    else:
        encoding, text = decoding.decode(content, file.name, encoding)
        if "\ufffd" in text:
            raise UserError(
                f"{file} has letters that are lost, or are not {encoding}. Mend them, or give --encoding."
            )
        if decoding.JSON.match(text):
            raise UserError(f"{file} is JSON. Save the list as CSV, or as text with one entry on each line.")
        text = re.sub(r"\r+\n?|[\u2028\x85]", "\n", text)
        skipped, text = [line.strip() for line in NO_ENTRY.findall(text)], NO_ENTRY.sub("", text)
        lines = text.lstrip().split("\n", 2 * HEADER_WITHIN_ROWS)[: 2 * HEADER_WITHIN_ROWS]
        header = find_header(list(map(sheets.cells_of, lines)), names)
        if header is not None and (prose or len(sheets.cells_of(lines[header])) > 1):
            separator = sheets.separator_of(lines[header])
        else:  # In prose, a comma or semicolon has a space after it.
            separator = sheets.separator_of(re.sub("[,;] ", " ", text) if prose else text)
        tables = {"": sheets.rows_of(text, separator, file, prose)}
    tidied = {name: [[tidy(cell).strip() for cell in row] for row in rows] for name, rows in tables.items()}
    return {name: rows for name, rows in tidied.items() if any(map(any, rows))}, skipped


def _column(body: Sheet, header: list[str], names: list[str], all_names: list[str], file: Path) -> int:
    if width(header) > 1:
        columns = [
            n for n, name in enumerate(header) if name in (names if set(names) & set(header) else all_names)
        ]
        if len(columns) > 1:
            rivals = " and ".join(header[column] for column in columns)
            raise UserError(
                f"{file} has several columns that could hold the list: {rivals}. Rename all but one."
            )
        return columns[0]
    cells = [(column, cell) for row in body for column, cell in enumerate(row) if cell]
    used = {column for column, _ in cells}
    if len(used) > 1:  # Row numbers and counts beside the words are no rivals.
        used = {column for column, cell in cells if not NUMBER.fullmatch(cell)}
    if len(used) != 1:
        example = quoted(", ".join(max(body, key=width)))
        cause = "more than its header has" if header else "and none is headed 'word' or 'sentence'"
        raise UserError(f"{file} has several columns, as in {example}, {cause}. Head them, or keep only one.")
    return used.pop()


def _is_total(row: list[str], totals: list[str]) -> bool:
    """In lower case and alone, total is an adjective."""
    first = next(filter(None, row))
    return re.sub(r"[:= ]*(\d.*)?$", "", first.lower(), count=1) in totals and (
        first not in totals or not row[0]
    )


def _possible_header(entries: list[str], rows: Sheet, names: list[str]) -> str | None:
    """An entry at either end that stands out by its name, a number, a capital, a full stop or an empty line."""
    remarks = list(filter(REMARK.search, entries))
    if len(entries) > 2 and remarks in (entries[:1], entries[-1:]):
        return remarks[0]
    for number, entry in enumerate(entries[:HEADER_WITHIN_ROWS]):
        if number and heading(entry) in names:
            return entry
        if entry[0].islower():
            break
    first, rest = entries[0], entries[1:]
    if not rest or not first[0].isupper():
        return None
    layout = "".join("x" if any(row) else " " for row in rows).split()
    mostly_lower = sum(entry[0].islower() for entry in rest) >= max(2, 0.75 * len(rest))
    no_sentence = first[-1] not in ".!?" and all(entry[-1] in ".!?" for entry in rest)
    return (
        first if mostly_lower or no_sentence or (len(layout) == 2 and layout[0] == "x" != layout[1]) else None
    )
