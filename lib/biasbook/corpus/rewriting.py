"""Write a gender-swapped copy of a corpus, in its own format. It appears only when it is complete."""

import io
import json
import tempfile
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import msgspec

from biasbook.corpus import formats, sources
from biasbook.corpus.formats import JsonLines, Table, Texts
from biasbook.corpus.reading import parquet_batches
from biasbook.corpus.sources import FORMATS, Source, suffixes
from biasbook.corpus.streams import BLOCK, CODECS, Stream, opened
from biasbook.corpus.swapping import Swapper
from biasbook.corpus.workers import Advance, over_files
from biasbook.errors import UserError


def swap_files(
    corpus: str | Path,
    out: str | Path,
    language: str,
    to: str = "opposite",
    *,
    text_field: str | None = None,
    encoding: str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> None:
    """A file becomes the file `out`. A folder, a glob or an archive of several files becomes the folder `out`."""
    swapper = Swapper(language, to)
    files = sources.find(corpus, text_field, encoding)
    out = Path(out).expanduser().resolve()
    single = len(files) == 1 and Path(corpus).expanduser().is_file()
    _check(files, out, single, overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=out.parent, prefix=f".{out.name}.", ignore_cleanup_errors=True
    ) as scratch:
        draft = Path(scratch, out.name)
        for _ in over_files(partial(_swap_into, swapper, draft, single), files, scheduler):
            pass
        if out.is_dir():
            out.rmdir()
        draft.replace(out)


def _check(files: list[Source], out: Path, single: bool, overwrite: bool) -> None:
    for source in files:
        if out.exists() and out.samefile(source.path):
            raise UserError(f"{out} is the input, which is never replaced. Name another output.")
        if not single and ".." in PurePosixPath(source.name).parts:
            raise UserError(f"{source} would land outside {out}. Unpack the archive first.")
    if out.is_dir() and (single or any(out.iterdir())):
        raise UserError(f"{out} is a folder that exists. Name a new {'file' if single else 'folder'}.")
    if out.exists() and not out.is_dir():
        if not single or not out.is_file():
            raise UserError(f"{out} exists. Name a new {'file' if single else 'folder'}.")
        if out.stat().st_size and not overwrite:
            raise UserError(f"{out} exists. Name another output, or add --overwrite.")
    old, new = (suffixes(name)[0] for name in (files[0].name, out.name))
    if single and new and new in FORMATS and FORMATS[new][:4] != files[0].format[:4]:
        raise UserError(f"The copy keeps the input's format. Give it a name that ends in {old or '.txt'}.")


def _swap_into(swapper: Swapper, draft: Path, single: bool, files: list[Source], advance: Advance) -> None:
    for source in files:
        with opened(source) as stream:
            if (kind := formats.actual_format(stream)) not in WRITERS:
                raise UserError(
                    f"{source} cannot be swapped. Save its texts as text, JSON Lines, CSV or Parquet."
                )
            position = 0
            with _created(draft if single else draft / source.name.lstrip("/"), source) as file:
                for _ in WRITERS[kind](stream, file, swapper):
                    before, position = position, max(position, stream.raw.tell())
                    advance(position - before)


@contextmanager
def _created(path: Path, source: Source) -> Iterator[IO[bytes]]:
    """Compressed as its name says. A cluster may run one task twice at once, so each writes a part of its own."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{uuid.uuid4().hex}.part")
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(part.open("wb"))
        if (suffix := path.suffix.lower()) == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
            name = PurePosixPath(source.name).name
            member = name[: len(name) - len(source.compression)]
            file = stack.enter_context(archive.open(member, "w", force_zip64=True))
        elif suffix in CODECS:
            level = (
                {"compresslevel": 4} if suffix == ".gz" else {}
            )  # The default, 9, is several times slower.
            file = stack.enter_context(CODECS[suffix](file, "wb", **level))
        yield file
    part.replace(path)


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


# Each writer yields after every block, for the progress bar.


def _plain_text(stream: Stream, file: IO[bytes], swapper: Swapper) -> Iterator[None]:
    separator = formats.empty_line(stream)
    with _as_text(file, stream) as text:
        for block in formats.text_blocks(stream):
            text.write("".join(swapper.swap_all(separator.split(block))))
            yield


def _json_lines(stream: Stream, file: IO[bytes], swapper: Swapper) -> Iterator[None]:
    """Other fields are copied as they were written, and so are the lines where nothing changes."""
    parser = JsonLines(stream.source)
    with _as_text(file, stream) as text:
        for first, block in formats.json_blocks(stream):
            lines = block.split(b"\n")
            parsed = {n: parser.parse(line, first + n) for n, line in enumerate(lines) if line.strip()}
            swapped = iter(
                _swap_values([value for _, values in parsed.values() for value in values], swapper)
            )
            for n, (record, values) in parsed.items():
                for name, old in zip(parser.fields, values, strict=True):
                    if (new := next(swapped)) != old:
                        lines[n] = _with_value(lines[n], record, name, new)
            if stream.encoding == "utf-8":
                file.write(b"\n".join(lines))
            else:
                text.write(b"\n".join(lines).decode())
            yield


def _with_value(line: bytes, record: formats.Record, name: str, value: Texts) -> bytes:
    old = bytes(record[name])
    new = json.dumps(value).encode() if b"\\u" in old and old.isascii() else msgspec.json.encode(value)
    record[name] = msgspec.Raw(new)
    start = line.find(old)
    if line.find(old, start + 1) < 0:
        return line[:start] + new + line[start + len(old) :]
    return msgspec.json.encode(record) + line[len(line.rstrip()) :]  # Another field has the same value.


def _table(stream: Stream, file: IO[bytes], swapper: Swapper) -> Iterator[None]:
    if not stream.head.strip():
        return
    table = Table(stream)
    rows = table.rows()
    with _as_text(file, stream) as text:
        text.writelines(table.preamble)
        while block := list(_about_a_block(rows)):
            olds = [cells[table.column] if cells else "" for cells, _ in block]
            for (cells, written), old, new in zip(block, olds, swapper.swap_all(olds), strict=True):
                text.write(written if new == old else _with_cell(written, cells, table.column, new))
            yield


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


def _parquet(stream: Stream, file: IO[bytes], swapper: Swapper) -> Iterator[None]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema, batches = parquet_batches(stream)
    with pq.ParquetWriter(file, schema) as writer:
        for rows in batches:
            for name in formats.text_fields(stream.source, schema.names):
                swapped = pa.array(_swap_values(rows[name].to_pylist(), swapper), schema.field(name).type)
                rows = rows.set_column(schema.get_field_index(name), schema.field(name), swapped)
            writer.write_batch(rows)
            yield


WRITERS: dict[str, Callable[[Stream, IO[bytes], Swapper], Iterator[None]]] = {
    "text": _plain_text,
    "jsonl": _json_lines,
    "table": _table,
    "parquet": _parquet,
}
