"""The one reader of corpora: any supported file, as a stream of batches of documents."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from biasbook.corpus import formats, sources
from biasbook.corpus.formats import JsonLines, Table, field_named, text_fields
from biasbook.corpus.sources import Corpus, Source
from biasbook.corpus.streams import BLOCK, Stream, broken, opened
from biasbook.errors import UserError, first_line

BY_FILE = "file"
MAX_NESTED_JSON_BYTES = 100_000_000
# What Polars makes of a JSON value that is no string.
NOT_A_STRING = r"^(?:true|false|-?[0-9][0-9.e+-]*|\[.*\]|\{.*\})$"

Document = tuple[str, Any]  # Its text, and its value of the field that groups documents.


@dataclass(frozen=True)
class Batch:
    texts: pl.Series
    groups: list[str | None] | None = None
    # A plain-text document may be longer than a batch. Then the first text continues the one before.
    continues: bool = False
    bytes_read: int = 0

    def as_bytes(self) -> tuple[bytes, np.ndarray]:
        """The texts in one buffer, a line end between them, and the offset at which each next one starts."""
        texts = self.texts.cast(pl.Binary).to_list()
        return b"\n".join(texts), np.cumsum(np.fromiter(map(len, texts), np.uint32) + 1, dtype=np.uint32)


def documents(corpus: Corpus, *, text_field: str | None = None, encoding: str | None = None) -> Iterator[str]:
    """The text of each document. A plain-text document of several megabytes may come in parts."""
    for source in sources.find(corpus, text_field, encoding):
        for batch in batches(source):
            yield from batch.texts


def batches(source: Source, by: str | None = None) -> Iterator[Batch]:
    """With `by`, each document's value of that field too, or the file's name where `by` is "file"."""
    with opened(source) as stream:
        position = 0
        for batch in READERS[formats.actual_format(stream)](stream, None if by == BY_FILE else by):
            if by == BY_FILE:
                batch = replace(batch, groups=[source.name] * len(batch.texts))
            before, position = position, max(position, stream.raw.tell())
            if len(batch.texts):
                yield replace(batch, bytes_read=position - before)


def _collect(documents: Iterable[Document]) -> Iterator[Batch]:
    texts: list[str] = []
    groups: list[str | None] = []
    size = 0

    def batch() -> Batch:
        return Batch(pl.Series(texts, dtype=pl.String), groups)

    for text, group in documents:
        texts.append(text)
        groups.append(_group_name(group))
        if (size := size + len(text) + 50) >= BLOCK:
            yield batch()
            texts, groups, size = [], [], 0
    yield batch()


def _group_name(value: Any) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (
        None
        if value is None
        else (json.dumps(value) if isinstance(value, bool | list | dict) else str(value))
    )


def _joined(values: Iterable[formats.Texts]) -> str:
    return "\n".join(
        text for value in values for text in ([value] if isinstance(value, str) else value or []) if text
    )


def _plain_text(stream: Stream, _by: str | None) -> Iterator[Batch]:
    separator = formats.empty_line(stream)
    started = False
    for block in formats.text_blocks(stream):
        parts = separator.split(block)[::2]
        texts = [part for part in parts if part and not part.isspace()]
        yield Batch(pl.Series(texts, dtype=pl.String), continues=started and bool(parts[0].strip()))
        started = bool(parts[-1].strip()) or (started and len(parts) == 1)


def _json_lines(stream: Stream, by: str | None) -> Iterator[Batch]:
    parser = JsonLines(stream.source)
    key = by

    def one_by_one(first: int, block: bytes) -> Iterator[Document]:
        for number, line in enumerate(block.split(b"\n"), first):
            if line.strip():
                record, values = parser.parse(line, number)
                yield _joined(values), msgspec.json.decode(record[key]) if key in record else None

    for first, block in formats.json_blocks(stream):
        if not parser.fields and (line := re.search(rb"\S.*", block)):
            record, _ = parser.parse(line[0], first + block.count(b"\n", 0, line.start()))
            key = by and (field_named([by], record) or by)
        batch = _all_at_once(block, parser.fields, key) if parser.fields else None
        yield from [batch] if batch else _collect(one_by_one(first, block))


def _all_at_once(block: bytes, fields: list[str], key: str | None) -> Batch | None:
    """Polars parses many times faster, but names no lines. At any doubt, leave the block to the slow parser."""
    schema: dict[str, Any] = {
        name: pl.List(pl.String) if name.startswith("section_") else pl.String for name in fields
    }
    try:
        table = pl.read_ndjson(block, schema=({key: pl.String} if key else {}) | schema)
    except pl.exceptions.PolarsError:
        return None
    if any(table[name].has_nulls() for name in fields):
        return None
    if len(fields) > 1:
        texts = table.select(pl.concat_list(fields).list.join("\n")).to_series()
    elif (texts := table[fields[0]]).dtype != pl.String:
        return None
    elif texts.str.contains(NOT_A_STRING).any():
        unquoted = re.escape(f'"{fields[0]}"'.encode()) + rb'\s*:\s*[^\s"]'
        if re.search(unquoted, block):
            return None
    return Batch(texts, table[key].to_list() if key else None)


def _nested_json(stream: Stream, by: str | None) -> Iterator[Batch]:
    """A list of records, or question-answering data such as NorQuAD, whose passages count once each."""
    content = _whole_json(stream)
    if isinstance(content, list) and all(isinstance(record, dict) for record in content):
        fields = text_fields(stream.source, content[0]) if content else []
        for number, record in enumerate(content, 1):
            try:
                msgspec.convert([record[name] for name in fields], list[formats.Texts])
            except (KeyError, msgspec.ValidationError) as error:
                raise UserError(
                    f"{stream.source}, record {number}: it has no text in {fields[0]!r}."
                ) from error
        return _collect((_joined(record[name] for name in fields), record.get(by)) for record in content)
    if (passages := _passages(content)) is None:
        raise UserError(
            f"{stream.source} is neither JSON Lines, a list of records, nor data[].paragraphs[].context. "
            "Save it with one record on each line."
        )
    for path in stream.source.earlier:
        for repeat in _passages_in(path):
            passages.pop(repeat, None)
    return _collect((passage, paragraph.get(by or "")) for passage, paragraph in passages.items())


def _whole_json(stream: Stream) -> Any:
    text = stream.text.read(MAX_NESTED_JSON_BYTES)
    if len(text) == MAX_NESTED_JSON_BYTES:
        limit = MAX_NESTED_JSON_BYTES // 10**6
        raise UserError(f"{stream.source} is one JSON document of over {limit} MB. Save it as JSON Lines.")
    try:
        # Half an emoji, as clipped posts have, is valid JSON but cannot be UTF-8.
        return json.loads(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError as error:
        raise broken(stream.source, error.lineno, f"this is not JSON ({error.msg}).") from error


def _passages(content: Any) -> dict[str, dict[str, Any]] | None:
    try:
        return {
            paragraph["context"] + "": paragraph
            for item in content["data"]
            for paragraph in item["paragraphs"]
        }
    except (KeyError, TypeError):
        return None


def _passages_in(path: Path) -> Iterable[str]:
    with opened(Source(path, path.name, 0)) as stream:
        return (_passages(_whole_json(stream)) or ()) if formats.actual_format(stream) == "json" else ()


def _table(stream: Stream, by: str | None) -> Iterator[Batch]:
    if not stream.head.strip():
        return
    table = Table(stream)
    key = by and field_named([by], table.header)
    index = table.header.index(key) if key else None
    yield from _collect(
        (cells[table.column], None if index is None else re.sub(r"^(\d+)\.0$", r"\1", cells[index].strip()))
        for cells, _ in table.rows()
        if cells
    )


def parquet_batches(
    stream: Stream, wanted: Callable[[list[str]], list[str]] = list
) -> tuple[Any, Iterator[Any]]:
    """The file's schema, and its rows in Arrow batches of about a block each."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def damaged(error: Exception) -> UserError:
        return UserError(f"{stream.source} is not a readable Parquet file: {first_line(error)}")

    def read() -> Iterator[Any]:
        try:
            yield from file.iter_batches(rows, columns=wanted(schema.names), use_threads=False)
        except pa.ArrowException as error:
            raise damaged(error) from error

    try:
        file = pq.ParquetFile(stream.file, buffer_size=2**20, pre_buffer=False)
    except pa.ArrowException as error:
        raise damaged(error) from error
    schema = file.schema_arrow
    for name in text_fields(stream.source, schema.names):
        if "string" not in str(schema.field(name).type):
            raise UserError(
                f"{stream.source}: the column {name!r} holds {schema.field(name).type}, not text."
            )
    size = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
    # Repeated texts are stored once, so the size can understate: hence the cap.
    rows = max(1, min(4096, BLOCK * file.metadata.num_rows // max(size, 1)))
    return schema, read()


def _parquet(stream: Stream, by: str | None) -> Iterator[Batch]:
    def wanted(names: list[str]) -> list[str]:
        key = by and field_named([by], names)
        return list(dict.fromkeys([*text_fields(stream.source, names), *([key] if key else [])]))

    for rows in parquet_batches(stream, wanted)[1]:
        names = rows.schema.names
        key = by and field_named([by], names)
        texts = zip(*(rows[name].to_pylist() for name in text_fields(stream.source, names)), strict=True)
        groups = rows[key].to_pylist() if key else [None] * len(rows)
        yield from _collect(zip(map(_joined, texts), groups, strict=True))


def _conllu(stream: Stream, by: str | None) -> Iterator[Batch]:
    """A document runs from one `# newdoc` to the next. In a file without them, it is a sentence."""

    def documents() -> Iterator[Document]:
        texts: list[str] = []
        group, marked = None, False
        for comments, tokens in conllu_sentences(stream):
            starts = any(name.startswith("newdoc") for name in comments)
            if texts and (starts or not marked):
                yield "\n".join(texts), group
                texts = []
            marked |= starts
            group = group if texts else comments.get(by or "")
            texts.append(comments.get("text") or " ".join(token[1] for token in tokens if token[0].isdigit()))
        if texts:
            yield "\n".join(texts), group

    return _collect(documents())


def conllu_sentences(stream: Stream) -> Iterator[tuple[dict[str, str], list[list[str]]]]:
    """Each sentence's comments and token rows."""
    comments: dict[str, str] = {}
    tokens: list[list[str]] = []
    for number, line in enumerate(stream.lines(), 1):
        if line.startswith("#"):
            name, _, value = line[1:].partition("=")
            comments[name.strip()] = value.strip()
        elif line.strip():
            tokens.append(line.rstrip("\r\n").split("\t"))
            if len(tokens[-1]) != 10:
                raise broken(
                    stream.source, number, f"a CoNLL-U row has 10 columns, and this has {len(tokens[-1])}."
                )
        elif tokens:
            yield comments, tokens
            comments, tokens = {}, []
    if tokens:
        yield comments, tokens


READERS: dict[str, Callable[[Stream, str | None], Iterator[Batch]]] = {
    "text": _plain_text,
    "jsonl": _json_lines,
    "json": _nested_json,
    "table": _table,
    "parquet": _parquet,
    "conllu": _conllu,
}
