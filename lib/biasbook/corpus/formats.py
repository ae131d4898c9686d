"""The parts of each file format that reading and rewriting share."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec
import numpy as np

from biasbook.corpus.sources import Source
from biasbook.corpus.streams import BLOCK, MAX_RECORD_BYTES, Stream, broken
from biasbook.errors import UserError
from biasbook.sheets import HEADER_WITHIN_ROWS, separator_of

TEXT_FIELDS = ("text", "article", "content", "body", "tekst", "sentence")
WIKI_FIELDS = ["title", "section_titles", "section_texts"]  # gensim's segment_wiki

Record = dict[str, msgspec.Raw]  # Values stay as written until they are needed.
Texts = str | list[str] | None
decode_record = msgspec.json.Decoder(Record).decode
decode_texts = msgspec.json.Decoder(Texts).decode


def field_named(wanted: Iterable[str], names: Iterable[str]) -> str | None:
    """The first of `wanted` among `names`, in any case."""
    present = list(names)
    folded = {name.strip().lower(): name for name in reversed(present)}
    return next(
        (
            name if name in present else folded[name.lower()]
            for name in wanted
            if name in present or name.lower() in folded
        ),
        None,
    )


def text_fields(source: Source, names: Iterable[str]) -> list[str]:
    present = list(names)
    if name := field_named([source.text_field] if source.text_field else TEXT_FIELDS, present):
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
    """A .json file is JSON Lines, as the Colossal Corpus's are, unless it opens like one nested document."""
    if stream.source.format == "jsonl" and re.match(r"\s*\[\s*\{", stream.head):
        return "json"  # One list of records, under the wrong suffix.
    if stream.source.format != "json":
        return stream.source.format
    nested = re.match(r'\s*(\[|\{\s*\n|\{\s*("version"\s*:\s*"[^"]*"\s*,\s*)?"data"\s*:\s*\[)', stream.head)
    return "json" if nested else "jsonl"


def empty_line(stream: Stream) -> re.Pattern[str]:
    """What separates the documents of a plain text."""
    return re.compile(r"(\n\s*\n)" if "\n" in stream.head or "\r" not in stream.head else r"(\r\s*\r)")


def text_blocks(stream: Stream) -> Iterator[str]:
    """The whole text in pieces, each cut just before white space: between documents or sentences if possible."""
    cuts = [rf"\S(?=[ \t\r]*{empty_line(stream).pattern})", r"\w{4}[.!?](?=\s)", r"\S(?=\s)", r"\W"]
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
    _ = stream.head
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


class JsonLines:
    """Parses a file's lines one by one. Its first record decides which fields hold the text."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.fields: list[str] = []

    def parse(self, line: bytes, number: int) -> tuple[Record, list[Texts]]:
        try:
            record = decode_record(line)
        except msgspec.DecodeError as error:
            raise broken(self.source, number, f"this is not a JSON object ({error}).") from error
        self.fields = self.fields or text_fields(self.source, record)
        try:
            return record, [decode_texts(record[name]) for name in self.fields]
        except KeyError as error:
            raise broken(self.source, number, f"the record has no field {error}.") from error
        except msgspec.DecodeError as error:
            line.decode()  # If the encoding is at fault, let that be the error.
            raise broken(self.source, number, f"the record's text is not text ({error}).") from error


class Table:
    """A CSV or TSV file: the rows above its header, the header, and checked rows."""

    def __init__(self, stream: Stream) -> None:
        self.source = source = stream.source
        csv.field_size_limit(MAX_RECORD_BYTES)
        lines = stream.lines()
        self.preamble: list[str] = []
        wanted = [source.text_field] if source.text_field else TEXT_FIELDS
        candidates: list[str] = []
        for line in lines:
            self.separator = separator_of(line)
            self.header = next(
                csv.reader([line.rstrip("\r\n")], delimiter=self.separator, skipinitialspace=True), []
            )
            self.preamble.append(line)
            # A title is narrower than the header. Under a row as wide, this is data that reads "text".
            width = sum(map(bool, self.header))
            if field_named(wanted, self.header) and (
                width > sum(map(bool, candidates)) or not self.preamble[-2].strip()
            ):
                break
            candidates = max(candidates, self.header, key=lambda row: sum(map(bool, row)))
            if len(self.preamble) == HEADER_WITHIN_ROWS:
                raise no_text_field(source, candidates)
        else:
            raise no_text_field(source, candidates)
        self.column = self.header.index(text_fields(source, self.header)[0])
        self.newline = line[len(line.rstrip("\r\n")) :] or "\n"
        if len(self.header) == 1 and ".tsv" in source.name.lower():
            self.separator = "\t"
        self.ahead: list[str] = []  # A line that was looked at, and put back.
        self.lines = iter(lambda: self.ahead.pop() if self.ahead else next(lines, ""), "")

    def rows(self) -> Iterator[tuple[list[str], str]]:
        """Each row's cells, and its text in the file. An empty row has no cells."""
        number = len(self.preamble) + 1
        for line in self.lines:
            taken = [line]
            cells = self._cells(taken, number)
            width = len(self.header)
            if not any(map(str.strip, cells)) or cells == self.header:
                cells = []
            elif len(cells) < width or any(cells[width:]):
                cause = f"the row has {len(cells)} fields, and the header {width}. Check its quotation marks."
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
            if not self.ahead[0] or self.ahead[0].count("\t") == len(plain) - 1:  # A row of its own follows.
                return plain

        def further() -> Iterator[str]:
            for line in self.lines:
                taken.append(line)
                yield line

        spaced = f"{self.separator} " in self.preamble[-1]
        try:
            return next(
                csv.reader(
                    chain(taken[:1], further()),
                    delimiter=self.separator,
                    strict=True,
                    skipinitialspace=spaced,
                )
            )
        except csv.Error as error:
            raise broken(self.source, number, f"{error}. Check the row's quotation marks.") from error


def _is_quoted_whole(cell: str) -> bool:
    """True for a cell that CSV quoting accounts for: not opened by a quotation mark, or closed by one too."""
    return not cell.startswith('"') or bool(re.fullmatch(r'"(?:[^"]|"")*"', cell))
