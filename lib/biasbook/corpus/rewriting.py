"""Write a gender-swapped copy of a corpus, in its own format. It appears only when it is complete."""

import tempfile
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from biasbook.corpus.files import formats, sources
from biasbook.corpus.files.sources import FORMATS, Source, suffixes
from biasbook.corpus.files.streams import CODECS, opened
from biasbook.corpus.files.workers import Advance, in_processes, over_files
from biasbook.corpus.files.writers import Map, write_swapped
from biasbook.corpus.swapping import Swapper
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
) -> int:
    """A file becomes the file `out`, and a folder, a glob or an archive of several files the folder `out`.

    Returns the number of words that were changed.
    """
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
        each: Map = map if scheduler else in_processes  # A cluster has its own processes.
        changed = sum(over_files(partial(_swap_into, swapper, each, draft, single), files, scheduler))
        if out.is_dir():
            out.rmdir()
        draft.replace(out)
    return changed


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
    with opened(files[0]) as stream:
        kinds = {files[0].format, formats.actual_format(stream)}
    if single and new and new in FORMATS and FORMATS[new] not in kinds:
        raise UserError(f"The copy keeps the input's format. Give it a name that ends in {old or '.txt'}.")


def _swap_into(
    swapper: Swapper, each: Map, draft: Path, single: bool, files: list[Source], advance: Advance
) -> int:
    total = 0
    for source in files:
        path = draft if single else draft / source.name.lstrip("/")
        with opened(source) as stream, _created(path, source) as file:
            for changed in write_swapped(stream, file, swapper, each):
                total += changed
                advance(stream.newly_read())
    return total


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
        elif suffix == ".gz":  # Its default level, 9, is several times slower.
            file = stack.enter_context(CODECS[suffix](file, "wb", compresslevel=4))
        elif suffix in CODECS:
            file = stack.enter_context(CODECS[suffix](file, "wb"))
        yield file
    part.replace(path)
