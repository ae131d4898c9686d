"""Open a source as bytes or text, and turn a failure to read it into a message that says where."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from charset_normalizer import from_bytes

from biasbook.corpus.sources import Source
from biasbook.errors import UserError, first_line
from biasbook.progress import notice

BLOCK = 2**22
MAX_RECORD_BYTES = 50_000_000
HEAD = 2**16
ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
UTF8_LETTER = re.compile(rb"[a-z]\xc3[\xa0-\xbf][a-z ]")
CONTROL = re.compile("[\0-\x08\x0e-\x1a]")
CODECS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def broken(source: Source, line: int, cause: str) -> UserError:
    return UserError(f"{source}, line {line}: {cause}")


@dataclass
class Stream:
    source: Source
    raw: IO[bytes]  # As stored. Its position is the progress.
    file: IO[bytes]  # Decompressed.

    @cached_property
    def _start(self) -> bytes:
        head = self.file.read(HEAD)
        self.file.seek(0)
        # End on two ASCII bytes at an even offset, which splits no character of UTF-8 or UTF-16.
        ends = (end for end in range(HEAD, 0, -2) if head[end - 2 : end].isascii())
        return head if len(head) < HEAD else head[: next(ends, HEAD)]

    @cached_property
    def encoding(self) -> str:
        """As named, or as the start of the file suggests."""
        # With a stray byte, UTF-8 would pass for Windows-1252 and be garbled. It should fail at that line.
        if not (name := self.source.encoding or ("utf-8" if UTF8_LETTER.search(self._start) else "")):
            match = from_bytes(self._start, cp_isolation=ENCODINGS, threshold=float("inf"))
            name = next(
                encoding for encoding in ENCODINGS if any(encoding in m.could_be_from_charset for m in match)
            )
        try:
            name = codecs.lookup(name).name
        except LookupError as error:
            raise UserError(f"There is no encoding called {name!r}. Try utf-8 or iso-8859-1.") from error
        if name != "utf-8" and not self.source.encoding:
            notice(f"Reading {self.source.name} as {name}.")
        return "utf-8-sig" if name == "utf-8" and self._start.startswith(codecs.BOM_UTF8) else name

    @cached_property
    def head(self) -> str:
        """The start of the text."""
        head = self._start.decode(self.encoding, "replace")
        if len(CONTROL.findall(head)) > 1 + len(head) / 100:
            raise UserError(
                f"{self.source} is not text. Unpack it, save it as text, CSV, JSON Lines or Parquet, "
                "or name its encoding with --encoding."
            )
        return head

    @cached_property
    def text(self) -> io.TextIOWrapper:
        """Line ends stay as they are."""
        _ = self.head  # Before anything is read.
        return io.TextIOWrapper(self.file, self.encoding, newline="")

    def lines(self) -> Iterator[str]:
        number = 0
        while line := self.text.readline(MAX_RECORD_BYTES):
            number += 1
            if len(line) == MAX_RECORD_BYTES:
                raise self.too_long(number)
            yield line

    def too_long(self, line: int) -> UserError:
        return broken(
            self.source, line, f"the record is over {MAX_RECORD_BYTES // 10**6} MB, the limit. Split it."
        )


@contextmanager
def _open(source: Source) -> Iterator[Stream]:
    with ExitStack() as stack:
        raw: IO[bytes] = stack.enter_context(source.path.open("rb"))
        if source.member:
            raw = stack.enter_context(stack.enter_context(zipfile.ZipFile(raw)).open(source.member))
        file = stack.enter_context(CODECS[source.compression](raw)) if source.compression else raw
        yield Stream(source, raw, file)


@contextmanager
def opened(source: Source) -> Iterator[Stream]:
    try:
        with _open(source) as stream:
            yield stream
    except UnicodeDecodeError as error:
        remedy = "Name the file's encoding, as in --encoding iso-8859-1, or mend the line."
        raise broken(source, _undecodable_line(stream), f"this is not {stream.encoding}. {remedy}") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):  # The system's own, such as a full disk.
            raise
        raise UserError(f"{source} is damaged or cut short: {first_line(error)}") from error


def _undecodable_line(failed: Stream) -> int:
    """A decoder reads ahead, so finding the line takes a second pass."""
    line = 1
    with _open(failed.source) as stream:
        text = io.TextIOWrapper(stream.file, failed.encoding, errors="biasbook-mark")
        while block := text.read(BLOCK):
            before, mark, _ = block.partition("\udfff")
            line += before.count("\n")
            if mark:
                break
    return line


codecs.register_error("biasbook-mark", lambda error: ("\udfff", error.end))
