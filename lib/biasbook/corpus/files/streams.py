"""Open a source as bytes or text, and turn a failure to read it into a message that says where."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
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


class Stream:
    """An open source: `raw` as it is stored, `file` decompressed, and `text` decoded with its own line ends."""

    def __init__(self, source: Source, raw: IO[bytes], file: IO[bytes]) -> None:
        self.source, self.raw, self.file = source, raw, file
        self.position = 0
        if source.format not in ("parquet", "workbook"):
            self.encoding, self.head = decoding.decode(file.read(HEAD), source.name, source.encoding)
            file.seek(0)
            self.text = io.TextIOWrapper(file, self.encoding, newline="")

    def newly_read(self) -> int:
        """How many stored bytes were read since the last call."""
        before, self.position = self.position, max(self.position, self.raw.tell())
        return self.position - before

    def lines(self) -> Iterator[str]:
        number = 0
        while line := self.text.readline(MAX_RECORD_BYTES):
            number += 1
            if len(line) == MAX_RECORD_BYTES:
                raise self.too_long(number)
            yield line

    def too_long(self, line: int) -> UserError:
        limit = MAX_RECORD_BYTES // 10**6
        return broken(self.source, line, f"the record is over {limit} MB, the limit. Split it.")

    def undecodable(self) -> UserError:
        """A decoder reads ahead, so finding the line takes a second pass."""
        self.file.seek(0)
        lines = io.TextIOWrapper(self.file, self.encoding, errors="replace")
        line = next((number for number, line in enumerate(lines, 1) if "\ufffd" in line), 1)
        remedy = "Name the file's encoding, as in --encoding iso-8859-1, or mend the line."
        return broken(self.source, line, f"this is not {self.encoding}. {remedy}")


@contextmanager
def opened(source: Source) -> Iterator[Stream]:
    with ExitStack() as stack:
        try:
            raw: IO[bytes] = stack.enter_context(source.path.open("rb"))
            if source.member:
                raw = stack.enter_context(stack.enter_context(zipfile.ZipFile(raw)).open(source.member))
            file = stack.enter_context(CODECS[source.compression](raw)) if source.compression else raw
            stream = Stream(source, raw, file)
            yield stream
        except UnicodeDecodeError as error:
            raise stream.undecodable() from error
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            if getattr(error, "errno", None):  # The system's own, such as a full disk.
                raise
            raise UserError(f"{source} is damaged or cut short: {first_line(error)}") from error
