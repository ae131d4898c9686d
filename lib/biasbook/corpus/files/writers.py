"""For each format: copy a stream to a file, with its texts swapped and all else as it was written."""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import msgspec

from biasbook.corpus.files import formats
from biasbook.corpus.files.formats import JsonLines, Table, Texts
from biasbook.corpus.files.sources import Source
from biasbook.corpus.files.streams import BLOCK, Stream, broken
from biasbook.corpus.reading import parquet_batches
from biasbook.corpus.swapping import Swapper
from biasbook.errors import UserError

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
# After every block, a writer yields how many words it changed.
Writer = Callable[[Stream, IO[bytes], Swapper, Map], Iterator[int]]
decode_record = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@contextmanager
def _as_text(file: IO[bytes], stream: Stream) -> Iterator[IO[str]]:
    text = io.TextIOWrapper(file, stream.encoding, newline="")
    try:
        yield text
    except UnicodeEncodeError as error:
        raise UserError(
            f"{stream.encoding} lacks a letter of the swapped text. Save the input as UTF-8."
        ) from error
    finally:
        text.detach()


def _swap_values(values: Sequence[Texts], swapper: Swapper) -> tuple[list[Any], int]:
    """Swap a mix of texts, lists of texts and nulls in one go, and count the words changed."""
    flat = [text for value in values for text in (value if isinstance(value, list) else [value]) if text]
    texts, changed = swapper.swap_and_count(flat)
    swapped = iter(texts)
    return [
        [text and next(swapped) for text in value] if isinstance(value, list) else value and next(swapped)
        for value in values
    ], changed


def _plain_text(stream: Stream, file: IO[bytes], swapper: Swapper, each: Map) -> Iterator[int]:
    blocks = map(formats.empty_line(stream).split, formats.text_blocks(stream))
    with _as_text(file, stream) as text:
        for parts, changed in each(swapper.swap_and_count, blocks):
            text.write("".join(parts))
            yield changed


def _json_lines(stream: Stream, file: IO[bytes], swapper: Swapper, each: Map) -> Iterator[int]:
    with _as_text(file, stream) as text:
        # A swap copies its block several times, and smaller ones stay in the cache.
        blocks = formats.json_blocks(stream, share=0.5)
        for block, changed in each(partial(_swap_lines, swapper, stream.source), blocks):
            if stream.encoding == "utf-8":
                file.write(block)
            else:
                text.write(block.decode())
            yield changed


def _swap_lines(swapper: Swapper, source: Source, block: tuple[int, bytes]) -> tuple[bytes, int]:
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


def _table(stream: Stream, file: IO[bytes], swapper: Swapper, each: Map) -> Iterator[int]:
    if not stream.head.strip():
        return
    table = Table(stream)
    rows = table.rows()
    with _as_text(file, stream) as text:
        text.writelines(table.preamble)
        for block, changed in each(
            partial(_swap_rows, swapper, table.column), iter(lambda: list(_about_a_block(rows)), [])
        ):
            text.write(block)
            yield changed


def _swap_rows(swapper: Swapper, column: int, rows: list[tuple[list[str], str]]) -> tuple[str, int]:
    olds = [cells[column] if cells else "" for cells, _ in rows]
    news, changed = swapper.swap_and_count(olds)
    return "".join(
        written if new == old else _with_cell(written, cells, column, new)
        for (cells, written), old, new in zip(rows, olds, news, strict=True)
    ), changed


def _about_a_block(rows: Iterator[tuple[list[str], str]]) -> Iterator[tuple[list[str], str]]:
    size = 0
    for row in rows:
        yield row
        if (size := size + len(row[1]) + 100 * len(row[0])) >= BLOCK:
            return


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


def _parquet(stream: Stream, file: IO[bytes], swapper: Swapper, each: Map) -> Iterator[int]:
    import pyarrow.parquet as pq

    schema, batches = parquet_batches(stream)
    with pq.ParquetWriter(file, schema) as writer:
        for rows, changed in each(
            partial(_swap_columns, swapper, formats.text_fields(stream.source, schema.names)), batches
        ):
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


WRITERS: dict[str, Writer] = {"text": _plain_text, "jsonl": _json_lines, "table": _table, "parquet": _parquet}
