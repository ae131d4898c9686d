"""For each format: copy a stream to a file, with its texts swapped and all else as it was written."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import IO, Any

import msgspec
from more_itertools import constrained_batches

from biasbook.corpus.files import formats
from biasbook.corpus.files.formats import JsonLines, Table, Texts
from biasbook.corpus.files.sources import Source
from biasbook.corpus.files.streams import Stream, broken
from biasbook.corpus.swapping import Swapper
from biasbook.errors import UserError

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
Swapped = tuple[bytes, int]  # A block in UTF-8, and how many of its words were changed.
decode_record = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def write_swapped(stream: Stream, file: IO[bytes], swapper: Swapper, each: Map) -> Iterator[int]:
    """After every block, this yields how many words it changed."""
    match formats.actual_format(stream):
        case "parquet":
            return _write_parquet(stream, file, swapper, each)
        case "text":
            blocks = each(
                partial(_swap_text, swapper, formats.empty_line(stream)), formats.text_blocks(stream)
            )
        case "jsonl":
            # A swap copies its block several times, and smaller ones stay in the cache.
            blocks = each(
                partial(_swap_lines, swapper, stream.source), formats.json_blocks(stream, share=0.5)
            )
        case "table":
            blocks = _swap_table(stream, swapper, each)
        case _:
            raise UserError(
                f"{stream.source} cannot be swapped. Save its texts as text, JSON Lines, CSV or Parquet."
            )
    return _write_encoded(blocks, file, stream.encoding)


def _write_encoded(blocks: Iterable[Swapped], file: IO[bytes], encoding: str) -> Iterator[int]:
    encode = codecs.getincrementalencoder(encoding)().encode
    try:
        for block, changed in blocks:
            file.write(block if encoding == "utf-8" else encode(block.decode()))
            yield changed
    except UnicodeEncodeError as error:
        raise UserError(f"{encoding} lacks a letter of the swapped text. Save the input as UTF-8.") from error


def _swap_values(values: Sequence[Texts], swapper: Swapper) -> tuple[list[Any], int]:
    """Swap a mix of texts, lists of texts and nulls in one go, and count the words changed."""
    flat = [text for value in values for text in (value if isinstance(value, list) else [value]) if text]
    texts, changed = swapper.swap_and_count(flat)
    swapped = iter(texts)
    return [
        [text and next(swapped) for text in value] if isinstance(value, list) else value and next(swapped)
        for value in values
    ], changed


def _swap_text(swapper: Swapper, empty_line: re.Pattern[str], block: str) -> Swapped:
    parts, changed = swapper.swap_and_count(empty_line.split(block))
    return "".join(parts).encode(), changed


def _swap_lines(swapper: Swapper, source: Source, block: tuple[int, bytes]) -> Swapped:
    parser = JsonLines(source)
    records, lines = parser.parse(block[1], block[0]), block[1].split(b"\n")
    values, changed = _swap_values([value for record in records for value in record], swapper)
    swapped, filled = iter(values), [n for n, line in enumerate(lines) if line.strip()]
    if len(filled) != len(records):
        raise broken(source, block[0], "from here on, some line does not hold exactly one record.")
    for n, record in zip(filled, records, strict=True):
        for name, old in zip(parser.fields, record, strict=True):
            if (new := next(swapped)) != old:
                lines[n] = _with_value(lines[n], name, new)
    return b"\n".join(lines), changed


def _with_value(line: bytes, name: str, value: Texts) -> bytes:
    """Replace one field in the record as it was written."""
    record = formats.parse_json(decode_record, line)
    old = bytes(record[name])
    new = json.dumps(value).encode() if old.isascii() and b"\\u" in old else msgspec.json.encode(value)
    record[name] = msgspec.Raw(new)
    start = line.find(old[:40])  # Searching for all of a long text is slow.
    start = start if line.startswith(old, start) else line.find(old)
    if start >= 0 and line.find(old, start + 1) < 0:
        return line[:start] + new + line[start + len(old) :]
    return msgspec.json.encode(record) + line[len(line.rstrip()) :]  # Another field has the same value.


def _swap_table(stream: Stream, swapper: Swapper, each: Map) -> Iterator[Swapped]:
    if stream.head.strip():
        table = Table(stream)
        yield "".join(table.preamble).encode(), 0
        blocks = constrained_batches(
            table.rows(), formats.BLOCK, None, lambda row: 100 * len(row[0]) + len(row[1]), False
        )
        yield from each(partial(_swap_rows, swapper, table.column), blocks)


def _swap_rows(swapper: Swapper, column: int, rows: Sequence[tuple[list[str], str]]) -> Swapped:
    olds = [cells[column] if cells else "" for cells, _ in rows]
    news, changed = swapper.swap_and_count(olds)
    lines = (
        written if new == old else _with_cell(written, cells, column, new)
        for (cells, written), old, new in zip(rows, olds, news, strict=True)
    )
    return "".join(lines).encode(), changed


def _with_cell(written: str, cells: list[str], column: int, new: str) -> str:
    """Replace one cell in the row as it was written, which keeps the file's own way of quoting."""
    start = 0
    for index, cell in enumerate(cells[: column + 1]):
        quoted = '"{}"'.format(cell.replace('"', '""'))
        places = [(at, -len(form), form) for form in (quoted, cell) if (at := written.find(form, start)) >= 0]
        at, _, form = min(places)
        if index == column:
            break
        start = at + len(form) + 1
    replacement = '"{}"'.format(new.replace('"', '""')) if form == quoted else new
    return written[:at] + replacement + written[at + len(form) :]


def _write_parquet(stream: Stream, file: IO[bytes], swapper: Swapper, each: Map) -> Iterator[int]:
    import pyarrow.parquet as pq

    with formats.parquet_blocks(stream) as (schema, blocks), pq.ParquetWriter(file, schema) as writer:
        names = formats.text_fields(stream.source, schema.names)
        for rows, changed in each(partial(_swap_columns, swapper, names), blocks):
            writer.write_batch(rows)
            yield changed


def _swap_columns(swapper: Swapper, names: list[str], rows: Any) -> tuple[Any, int]:
    import pyarrow as pa

    total = 0
    for name in names:
        field = rows.schema.field(name)
        values, changed = _swap_values(rows[name].to_pylist(), swapper)
        rows = rows.set_column(rows.schema.get_field_index(name), field, pa.array(values, field.type))
        total += changed
    return rows, total
