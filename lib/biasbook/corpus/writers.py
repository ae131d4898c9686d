"""For each format: copy a stream to a file, with its texts swapped and all else as it was written."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import msgspec

from biasbook.corpus import formats
from biasbook.corpus.formats import JsonLines, Table, Texts
from biasbook.corpus.reading import parquet_batches
from biasbook.corpus.streams import BLOCK, Stream
from biasbook.corpus.swapping import Swapper
from biasbook.errors import UserError

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
# A writer yields after every block, for the progress bar.
Writer = Callable[[Stream, IO[bytes], Swapper, Map], Iterator[None]]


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


def _swap_values(values: list[Texts], swapper: Swapper) -> list[Texts]:
    """Swap a mix of texts, lists of texts and nulls in one go."""
    flat = [text for value in values for text in (value if isinstance(value, list) else [value]) if text]
    swapped = iter(swapper.swap_all(flat))
    return [
        [text and next(swapped) for text in value] if isinstance(value, list) else value and next(swapped)
        for value in values
    ]


def _plain_text(stream: Stream, file: IO[bytes], swapper: Swapper, each: Map) -> Iterator[None]:
    swap = partial(_swap_documents, swapper, formats.empty_line(stream))
    with _as_text(file, stream) as text:
        for block in each(swap, formats.text_blocks(stream)):
            text.write(block)
            yield


def _swap_documents(swapper: Swapper, separator: re.Pattern[str], block: str) -> str:
    return "".join(swapper.swap_all(separator.split(block)))


def _json_lines(stream: Stream, file: IO[bytes], swapper: Swapper, each: Map) -> Iterator[None]:
    swap = partial(_swap_lines, swapper, JsonLines(stream.source))
    with _as_text(file, stream) as text:
        # A swap copies its block several times, and smaller ones stay in the cache.
        for block in each(swap, formats.json_blocks(stream, share=0.5)):
            if stream.encoding == "utf-8":
                file.write(block)
            else:
                text.write(block.decode())
            yield


def _swap_lines(swapper: Swapper, parser: JsonLines, block: tuple[int, bytes]) -> bytes:
    first, lines = block[0], block[1].split(b"\n")
    parsed = {n: parser.parse(line, first + n) for n, line in enumerate(lines) if line.strip()}
    swapped = iter(_swap_values([value for _, values in parsed.values() for value in values], swapper))
    for n, (record, values) in parsed.items():
        for name, old in zip(parser.fields, values, strict=True):
            if (new := next(swapped)) != old:
                lines[n] = _with_value(lines[n], record, name, new)
    return b"\n".join(lines)


def _with_value(line: bytes, record: formats.Record, name: str, value: Texts) -> bytes:
    old = bytes(record[name])
    new = json.dumps(value).encode() if old.isascii() and b"\\u" in old else msgspec.json.encode(value)
    record[name] = msgspec.Raw(new)
    start = line.find(old[:40])  # Searching for all of a long text is slow.
    start = start if line.startswith(old, start) else line.find(old)
    if line.find(old, start + 1) < 0:
        return line[:start] + new + line[start + len(old) :]
    return msgspec.json.encode(record) + line[len(line.rstrip()) :]  # Another field has the same value.


def _table(stream: Stream, file: IO[bytes], swapper: Swapper, each: Map) -> Iterator[None]:
    if not stream.head.strip():
        return
    table = Table(stream)
    rows = table.rows()
    with _as_text(file, stream) as text:
        text.writelines(table.preamble)
        for block in each(
            partial(_swap_rows, swapper, table.column), iter(lambda: list(_about_a_block(rows)), [])
        ):
            text.write(block)
            yield


def _swap_rows(swapper: Swapper, column: int, rows: list[tuple[list[str], str]]) -> str:
    olds = [cells[column] if cells else "" for cells, _ in rows]
    return "".join(
        written if new == old else _with_cell(written, cells, column, new)
        for (cells, written), old, new in zip(rows, olds, swapper.swap_all(olds), strict=True)
    )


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


def _parquet(stream: Stream, file: IO[bytes], swapper: Swapper, each: Map) -> Iterator[None]:
    import pyarrow.parquet as pq

    schema, batches = parquet_batches(stream)
    with pq.ParquetWriter(file, schema) as writer:
        for rows in each(
            partial(_swap_columns, swapper, formats.text_fields(stream.source, schema.names)), batches
        ):
            writer.write_batch(rows)
            yield


def _swap_columns(swapper: Swapper, names: list[str], rows: Any) -> Any:
    import pyarrow as pa

    for name in names:
        field = rows.schema.field(name)
        swapped = pa.array(_swap_values(rows[name].to_pylist(), swapper), field.type)
        rows = rows.set_column(rows.schema.get_field_index(name), field, swapped)
    return rows


WRITERS: dict[str, Writer] = {"text": _plain_text, "jsonl": _json_lines, "table": _table, "parquet": _parquet}
