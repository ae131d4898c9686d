"""Open a source as bytes or text, and turn a failure to read it into a message that says where."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from biasbook.corpus.files.sources import Source
from biasbook.data import decoding
from biasbook.errors import UserError, first_line

BLOCK = 2**22
MAX_RECORD_BYTES = 50_000_000
HEAD = 2**16
CODECS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def broken(source: Source, line: int, cause: str) -> UserError:
    return UserError(f"{source}, line {line}: {cause}")


@dataclass
class Stream:
    source: Source
    raw: IO[bytes]  # As stored. Its position is the progress.
    file: IO[bytes]  # Decompressed.

    @cached_property
    def _start(self) -> tuple[str, str]:
        start = self.file.read(HEAD)
        self.file.seek(0)
        return decoding.decode(start, self.source.name, self.source.encoding)

    @property
    def encoding(self) -> str:
        return self._start[0]

    @property
    def head(self) -> str:
        """The start of the text."""
        return self._start[1]

    @cached_property
    def text(self) -> io.TextIOWrapper:
        """Line ends stay as they are."""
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
    with _open(failed.source) as stream:
        lines = io.TextIOWrapper(stream.file, failed.encoding, errors="replace")
        return next((number for number, line in enumerate(lines, 1) if "\ufffd" in line), 1)
