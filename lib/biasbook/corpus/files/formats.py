"""The parts of each file format that reading and rewriting share."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np

from biasbook.corpus.files.sources import Source
from biasbook.corpus.files.streams import BLOCK, MAX_RECORD_BYTES, Stream, broken
from biasbook.data.decoding import JSON
from biasbook.data.sheets import HEADER_WITHIN_ROWS, cells_of, find_header, heading, separator_of, width
from biasbook.errors import UserError, first_line

TEXT_FIELDS = ("text", "article", "content", "body", "tekst", "sentence")
WIKI_FIELDS = ["title", "section_titles", "section_texts"]  # gensim's segment_wiki
# A string, or what Python writes for a number that JSON lacks.
JSON_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*+"|NaN|-?Infinity')
# An escape, a whole surrogate pair or, in the group, the half that a clipped emoji leaves.
JSON_ESCAPE = re.compile(rb"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.")

Texts = str | list[str] | None


def field_named(wanted: Iterable[str], names: Iterable[str]) -> str | None:
    """The first of `wanted` among `names`, in any case."""
    present = list(names)
    spellings = {heading(name): name for name in reversed(present)}
    matches = (name if name in present else spellings.get(heading(name)) for name in wanted)
    return next(filter(None, matches), None)


def text_names(source: Source) -> list[str]:
    return [source.text_field] if source.text_field else list(TEXT_FIELDS)


def text_fields(source: Source, names: Iterable[str]) -> list[str]:
    present = list(names)
    if name := field_named(text_names(source), present):
        return [name]
    if not source.text_field and set(WIKI_FIELDS) <= set(present):
        return WIKI_FIELDS
    raise no_text_field(source, present)


def no_text_field(source: Source, present: list[str]) -> UserError:
    return UserError(
        f"{source} has no field called {source.text_field or 'text'!r}; it has {', '.join(present)[:200]}. "
        "Name the text's field with --text-field."
    )


def actual_format(stream: Stream) -> str:
    """The content decides among text, tables and JSON, since a shard may be called j.txt or j.jsonl.1."""
    if (named := stream.source.format) not in ("text", "table", "jsonl"):
        return named
    if named == "jsonl" or JSON.match(stream.head):
        return "json" if _is_one_document(stream) else "jsonl"
    if re.match(r"# (sent_id|newdoc)\b", stream.head):
        return "conllu"
    lines = [line for line in stream.head.splitlines()[:100] if line.strip()]
    if named == "table" or len(lines) < 2:
        return named
    names, top = text_names(stream.source), " ".join(lines[:HEADER_WITHIN_ROWS]).lower()
    is_named = any(name.lower() in top for name in names)  # A quick look spares prose the search.
    if is_named and (at := find_header(list(map(cells_of, lines)), names)) is not None:
        header, *rows = (len(cells_of(line, separator_of(lines[at]))) for line in lines[at : at + 3])
        is_prose = re.search("[,;] ", lines[at]) and set(rows) != {header}
        if header > 1 and not is_prose:
            return "table"
    if sum("\t" in line.strip() for line in lines) > 0.9 * len(lines):
        raise UserError(
            f"{stream.source} has columns between tabs. Head the text's column 'text', or name it with --text-field."
        )
    return "text"


def _is_one_document(stream: Stream) -> bool:
    """It is a list, is spread over lines, or is one line that has a list and no text of its own."""
    first, _, others = stream.head.strip().partition("\n")
    keys = re.findall(r'"([^"]*)"\s*:', re.sub(r"\[[^][]*\]", "", first).partition("[")[0])
    is_record = others or "[" not in first or field_named([*text_names(stream.source), "section_texts"], keys)
    return first.startswith("[") or first.strip() == "{" or not is_record


def empty_line(stream: Stream) -> re.Pattern[str]:
    return re.compile(r"(\n\s*\n)" if "\n" in stream.head or "\r" not in stream.head else r"(\r\s*\r)")


def text_blocks(stream: Stream) -> Iterator[str]:
    """The whole text in pieces, each cut just before white space: between documents or sentences if possible."""
    cuts = [rf"\S(?=[ \t\r]*{empty_line(stream).pattern})", r"\w{4}[.!?](?=\s)", r"\S(?=\s)", r"[^\w\xad]"]
    rest = ""
    while len(block := rest + stream.text.read(BLOCK)) == len(rest) + BLOCK:
        # The greedy .* finds the last match. Looking only near the end keeps the remainder short.
        matches = (re.compile(f"(?s).*{cut}").match(block, len(block) - BLOCK // 64) for cut in cuts)
        end = next((match.end() for match in matches if match), len(block))
        yield block[:end]
        rest = block[end:]
    yield block


def json_blocks(stream: Stream, share: float = 1) -> Iterator[tuple[int, bytes]]:
    """Whole lines in UTF-8, about this share of a block at a time, with the number of the first."""
    line, size = 1, int(share * BLOCK)
    while True:
        if stream.encoding == "utf-8":  # No need to decode what the parser wants as bytes.
            start, end = stream.file.read(size), stream.file.readline(MAX_RECORD_BYTES)
        else:
            start, end = stream.text.read(size).encode(), stream.text.readline(MAX_RECORD_BYTES).encode()
        if not start:
            return
        if len(end) >= MAX_RECORD_BYTES:
            raise stream.too_long(line + start.count(b"\n"))
        yield line, (block := start + end)
        line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def parse_json(decode: Callable[[bytes], Any], text: bytes) -> Any:
    """Also what Python's json writes and the standard forbids: NaN reads as null, and half an emoji as U+FFFD."""
    try:
        return decode(text)
    except msgspec.DecodeError:
        text = JSON_TOKEN.sub(lambda token: token[0] if token[0].startswith(b'"') else b"null", text)
        return decode(JSON_ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], text))


class JsonLines:
    """Parses blocks of records. The first record decides how the wanted fields are spelt."""

    def __init__(self, source: Source, by: Iterable[str] = (), unit: str = "line") -> None:
        self.source, self.by, self.unit = source, list(by), unit
        self.fields: list[str] = []

    def parse(self, block: bytes, first_line: int) -> list[tuple[Any, ...]]:
        """For each record, its text fields and then its values for `by`."""
        try:
            return list(map(msgspec.structs.astuple, parse_json(self._decode, block)))
        except msgspec.DecodeError as error:
            if len(lines := block.rstrip().split(b"\n")) > 1:  # Again line by line, to name the one.
                return [row for n, line in enumerate(lines, first_line) for row in self.parse(line, n)]
            block.decode()  # If the encoding is at fault, let that be the error.
            cause = str(error).replace("Object missing required field", "it has no field").replace("`", "'")
            raise UserError(
                f"{self.source}, {self.unit} {first_line}: this is no JSON record with a text ({cause})."
            ) from error

    def _decode(self, block: bytes) -> list[Any]:
        if not self.fields:
            if not (line := re.search(rb"\S.*", block)):
                return []
            names = list(msgspec.json.decode(line[0], type=dict[str, msgspec.Raw]))
            self.fields = text_fields(self.source, names)
            keys = [*self.fields, *(field_named([name], names) or name for name in self.by)]
            if len(set(keys)) < len(keys):
                raise UserError("--by names the text's own field, or one field twice.")
            slots = [
                (f"f{n}", Texts) if n < len(self.fields) else (f"f{n}", Any, None) for n in range(len(keys))
            ]
            record = msgspec.defstruct("Record", slots, rename={f"f{n}": key for n, key in enumerate(keys)})
            self.decoder = msgspec.json.Decoder(record)
        return self.decoder.decode_lines(block)


@contextmanager
def parquet_blocks(stream: Stream, by: Iterable[str] | None = None) -> Iterator[tuple[Any, Iterator[Any]]]:
    """The schema, and the rows in Arrow blocks. With `by`, only those columns and the text's are read."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(stream.file, buffer_size=2**20, pre_buffer=False)
        schema = file.schema_arrow
        texts = text_fields(stream.source, schema.names)
        for name in texts:
            if "string" not in str(kind := schema.field(name).type):
                raise UserError(f"{stream.source}: the column {name!r} holds {kind}, not text.")
        wanted = schema.names if by is None else [*texts, *(field_named([name], schema.names) for name in by)]
        size = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
        # Repeated texts are stored once, so the size can understate: hence the cap.
        rows = max(1, min(4096, BLOCK * file.metadata.num_rows // max(size, 1)))
        columns = [name for name in schema.names if name in wanted]
        yield schema, file.iter_batches(rows, columns=columns, use_threads=False)
    except pa.ArrowException as error:
        raise UserError(f"{stream.source} is not a readable Parquet file: {first_line(error)}") from error


class Table:
    """A CSV or TSV file: the rows above its header, the header, and checked rows."""

    def __init__(self, stream: Stream) -> None:
        self.source = source = stream.source
        csv.field_size_limit(MAX_RECORD_BYTES)
        lines = stream.lines()
        top = list(islice(lines, 2 * HEADER_WITHIN_ROWS))
        if (at := find_header(rows := list(map(cells_of, top)), text_names(source))) is None:
            raise no_text_field(source, max(rows[:HEADER_WITHIN_ROWS], key=width))
        self.preamble, self.header = top[: at + 1], rows[at]
        self.separator = (
            "\t" if len(self.header) == 1 and ".tsv" in source.name.lower() else separator_of(top[at])
        )
        self.column = self.header.index(text_fields(source, self.header)[0])
        self.ahead = top[:at:-1]  # Lines that were looked at and put back, the next one last.
        self.lines = iter(lambda: self.ahead.pop() if self.ahead else next(lines, ""), "")

    def rows(self) -> Iterator[tuple[list[str], str]]:
        """Each row's cells, and its text in the file. An empty row has no cells."""
        number = len(self.preamble) + 1
        for line in self.lines:
            taken = [line]
            cells = self._cells(taken, number)
            if not any(map(str.strip, cells)) or cells == self.header:
                cells = []
            elif len(cells) < (size := len(self.header)) or any(cells[size:]):
                cause = f"the row has {len(cells)} fields, and the header {size}. Check its quotation marks."
                raise broken(self.source, number, cause)
            yield cells, "".join(taken)
            number += len(taken)

    def _cells(self, taken: list[str], number: int) -> list[str]:
        """Parse the row that starts at `taken[0]`, adding any further lines that it spans."""
        plain = taken[0].rstrip("\r\n").split(self.separator)
        if '"' not in taken[0]:
            return plain
        # TSV is often written without quoting, and a text may then open with a quotation mark of its own.
        if (
            self.separator == "\t"
            and len(plain) == len(self.header) > 1
            and not all(map(_is_quoted_whole, plain))
        ):
            last_opens = re.fullmatch(r'"(?:[^"]|"")*', plain[-1])
            if not last_opens or not all(map(_is_quoted_whole, plain[:-1])):
                return plain
            self.ahead.append(next(self.lines, ""))
            if not self.ahead[-1] or self.ahead[-1].count("\t") == len(plain) - 1:  # A whole row follows.
                return plain

        def further() -> Iterator[str]:
            for line in self.lines:
                taken.append(line)
                yield line

        spaced = f"{self.separator} " in self.preamble[-1]
        try:
            lines = chain(taken[:1], further())
            return next(csv.reader(lines, delimiter=self.separator, strict=True, skipinitialspace=spaced))
        except csv.Error as error:
            raise broken(self.source, number, f"{error}. Check the row's quotation marks.") from error


def _is_quoted_whole(cell: str) -> bool:
    """True for a cell that CSV quoting accounts for: not opened by a quotation mark, or closed by one too."""
    return not cell.startswith('"') or bool(re.fullmatch(r'"(?:[^"]|"")*"', cell))
