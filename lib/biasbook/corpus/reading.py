"""The one reader of corpora: any supported file, as a stream of chunks of documents."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from more_itertools import constrained_batches

from biasbook.corpus.files import formats, sources
from biasbook.corpus.files.formats import JsonLines, Table, field_named, parse_json, text_fields
from biasbook.corpus.files.sources import Corpus, Source
from biasbook.corpus.files.streams import Stream, broken, opened
from biasbook.corpus.files.workers import Advance
from biasbook.data.sheets import find_header, read_workbook, width
from biasbook.errors import UserError

BY_FILE = "file"
MAX_WHOLE_FILE_BYTES = 100_000_000

Fields = Sequence[str]  # Those that group documents.
Group = tuple[str, ...]  # A document's values for them; empty where it has none.
Document = tuple[str, Group]


class Chunk(NamedTuple):
    """Documents that follow each other in a corpus."""

    texts: list[str]
    groups: list[Group]
    # A plain-text document may be longer than a chunk. Then the first text continues the one before.
    continues: bool = False


def documents(corpus: Corpus, *, text_field: str | None = None, encoding: str | None = None) -> Iterator[str]:
    """The text of each document. A plain-text document of several megabytes may come in parts."""
    for chunk in chunks(sources.find(corpus, text_field, encoding)):
        yield from chunk.texts


def chunks(files: Iterable[Source], by: Fields = (), advance: Advance = int) -> Iterator[Chunk]:
    """Each document with its value of each field in `by`, where "file" stands for the file's name."""
    for source in files:
        with opened(source) as stream:
            for chunk in READERS[formats.actual_format(stream)](stream, by):
                if BY_FILE in by:
                    at = by.index(BY_FILE)
                    chunk.groups[:] = [(*own[:at], source.name, *own[at + 1 :]) for own in chunk.groups]
                advance(stream.newly_read())
                if chunk.texts:
                    yield chunk


def _collect(documents: Iterable[Document]) -> Iterator[Chunk]:
    for block in constrained_batches(
        documents, formats.BLOCK, get_len=lambda each: len(each[0]) + 50, strict=False
    ):
        yield Chunk([text for text, _ in block], [group for _, group in block])


def _group(values: Iterable[Any]) -> Group:
    return tuple(map(_group_name, values))


def _group_name(value: Any) -> str:
    """A year is the same whether it was saved as 1999, 1999.0 or text."""
    if isinstance(value, bool | list | dict):
        return msgspec.json.encode(value).decode()
    name = "" if value is None or value != value else str(value).strip()
    return name[:-2] if name.endswith(".0") and name[:-2].isdecimal() else name


def _joined(value: str | Sequence[Any] | None) -> str:
    """A text, or the texts of several fields and lists."""
    return value if isinstance(value, str) else "\n".join(filter(None, map(_joined, value or ())))


def _plain_text(stream: Stream, by: Fields) -> Iterator[Chunk]:
    """A document is one of several files, or else a block between empty lines, or else a line."""
    separator = formats.empty_line(stream)
    *top, last = separator.split(stream.head.strip())[::2]
    only_a_title = len(top) == 1 and "\n" not in top[0] and last.count("\n") >= 10
    if not top or only_a_title:
        separator = re.compile(r"([\r\n]+)")
    started = False
    for block in formats.text_blocks(stream):
        parts = [block] if stream.source.is_document else separator.split(block)[::2]
        texts = [part for part in parts if part and not part.isspace()]
        yield Chunk(texts, [("",) * len(by)] * len(texts), continues=started and bool(parts[0].strip()))
        started = bool(parts[-1].strip()) or (started and len(parts) == 1)


def _json_lines(stream: Stream, by: Fields) -> Iterator[Chunk]:
    return _records(JsonLines(stream.source, by), formats.json_blocks(stream))


def _records(parser: JsonLines, blocks: Iterable[tuple[int, bytes]]) -> Iterator[Chunk]:
    for first, block in blocks:
        rows, texts = parser.parse(block, first), len(parser.fields)
        groups = [_group(row[texts:]) if parser.by else () for row in rows]
        yield Chunk([_joined(row[0] if texts == 1 else row[:texts]) for row in rows], groups)


def _nested_json(stream: Stream, by: Fields) -> Iterator[Chunk]:
    """A list of texts or records, alone or under one key; or questions about passages, which count once each."""
    content = _whole_json(stream)
    if (passages := _passages(content)) is not None:
        for path in stream.source.earlier:
            for repeat in _passages_in(path):
                passages.pop(repeat, None)
        return _collect((passage, _group(map(paragraph.get, by))) for passage, paragraph in passages.items())
    if isinstance(content, dict) and field_named(formats.text_names(stream.source), content):
        content = [content]
    lists = [
        value
        for value in (content.values() if isinstance(content, dict) else [content])
        if isinstance(value, list)
    ]
    if len(lists) != 1:
        raise UserError(
            f"{stream.source} holds no single list of texts. Save it with one record on each line."
        )
    name = formats.text_names(stream.source)[0]
    records = [{name: item} if isinstance(item, str) else item for item in lists[0]]
    parser = JsonLines(stream.source, by, unit="record")
    return _records(parser, [(1, msgspec.json.Encoder().encode_lines(records))])


def _whole(stream: Stream) -> bytes:
    if len(content := stream.file.read(MAX_WHOLE_FILE_BYTES)) == MAX_WHOLE_FILE_BYTES:
        limit = MAX_WHOLE_FILE_BYTES // 10**6
        raise UserError(
            f"{stream.source} must be read whole, and is over {limit} MB. Save it as JSON Lines or CSV."
        )
    return content


def _whole_json(stream: Stream) -> Any:
    text = _whole(stream).decode(stream.encoding).encode()
    try:
        return parse_json(msgspec.json.decode, text)
    except msgspec.DecodeError as error:
        raise UserError(f"{stream.source} is not valid JSON: {error}.") from error


def _passages(content: Any) -> dict[str, dict[str, Any]] | None:
    try:
        return {
            paragraph["context"] + "": paragraph
            for item in content["data"]
            for paragraph in item["paragraphs"]
        }
    except KeyError, TypeError:
        return None


def _passages_in(path: Path) -> Iterable[str]:
    with opened(Source(path, path.name, 0)) as stream:
        return (_passages(_whole_json(stream)) or ()) if formats.actual_format(stream) == "json" else ()


def _rows(source: Source, header: list[str], rows: Iterable[Sequence[Any]], by: Fields) -> Iterator[Chunk]:
    text_of = itemgetter(*map(header.index, text_fields(source, header)))
    columns = [header.index(key) if (key := field_named([name], header)) else None for name in by]
    return _collect(
        (_joined(text_of(row)), tuple(["" if at is None else _group_name(row[at]) for at in columns]))
        for row in rows
    )


def _table(stream: Stream, by: Fields) -> Iterator[Chunk]:
    if stream.head.strip():
        table = Table(stream)
        yield from _rows(stream.source, table.header, (cells for cells, _ in table.rows() if cells), by)


def _workbook(stream: Stream, by: Fields) -> Iterator[Chunk]:
    sheets = read_workbook(io.BytesIO(_whole(stream)), stream.source).values()
    names = formats.text_names(stream.source)
    if not (tables := [rows[at:] for rows in sheets if (at := find_header(rows, names)) is not None]):
        widest = max((row for rows in sheets for row in rows[:20]), key=width, default=[])
        raise formats.no_text_field(stream.source, widest)
    for header, *rows in tables:
        yield from _rows(stream.source, header, (row for row in rows if any(row) and row != header), by)


def _parquet(stream: Stream, by: Fields) -> Iterator[Chunk]:
    with formats.parquet_blocks(stream, by) as (_, blocks):
        for block in blocks:
            columns = block.to_pydict()
            yield from _rows(stream.source, list(columns), zip(*columns.values(), strict=True), by)


def _conllu(stream: Stream, by: Fields) -> Iterator[Chunk]:
    return _collect(_conllu_documents(stream, by))


def _conllu_documents(stream: Stream, by: Fields) -> Iterator[Document]:
    """A document runs from one `# newdoc` to the next. In a file without them, it is a sentence."""
    texts: list[str] = []
    group: Group = ()
    marked = False
    for comments, tokens in conllu_sentences(stream):
        starts = any(name.startswith("newdoc") for name in comments)
        if texts and (starts or not marked):
            yield "\n".join(texts), group
            texts = []
        marked |= starts
        group = group if texts else _group(map(comments.get, by))
        texts.append(comments.get("text") or " ".join(token[1] for token in tokens if token[0].isdigit()))
    if texts:
        yield "\n".join(texts), group


def conllu_sentences(stream: Stream) -> Iterator[tuple[dict[str, str], list[list[str]]]]:
    """Each sentence's comments and token rows."""
    comments: dict[str, str] = {}
    tokens: list[list[str]] = []
    for number, line in enumerate(chain(stream.lines(), [""]), 1):  # The last empty line may be missing.
        if line.startswith("#"):
            name, _, value = line[1:].partition("=")
            comments[name.strip()] = value.strip()
        elif line.strip():
            tokens.append(line.rstrip("\r\n").split("\t"))
            if (columns := len(tokens[-1])) != 10:
                raise broken(stream.source, number, f"a CoNLL-U row has 10 columns, and this has {columns}.")
        elif tokens:
            yield comments, tokens
            comments, tokens = {}, []


READERS: dict[str, Callable[[Stream, Fields], Iterator[Chunk]]] = {
    "text": _plain_text,
    "jsonl": _json_lines,
    "json": _nested_json,
    "table": _table,
    "workbook": _workbook,
    "parquet": _parquet,
    "conllu": _conllu,
}
