"""From what a user names (files, folders, globs, public sets) to the files to read."""

import glob
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from biasbook import data
from biasbook.data.sheets import WORKBOOKS
from biasbook.errors import UserError
from biasbook.plumbing.progress import notice

FORMATS = {
    ".txt": "text",
    ".text": "text",
    "": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",  # Or one nested document: the content decides.
    ".csv": "table",
    ".tsv": "table",
    ".parquet": "parquet",
    ".conllu": "conllu",
    **dict.fromkeys(WORKBOOKS, "workbook"),
}
COMPRESSIONS = (".gz", ".bz2", ".xz")
PAPERWORK = ("readme", "license", "licence")
MAX_EARLIER = 101  # Each is read again for every later file.

Corpus = str | Path | Sequence[str | Path]


@dataclass
class Source:
    """One file, or one member of a zip archive, and how to read it."""

    path: Path
    name: str  # Relative to what the user named.
    size: int
    member: str | None = None
    text_field: str | None = None
    encoding: str | None = None
    earlier: Sequence[Path] = ()  # Question-answering files before this one, whose passages it may repeat.
    is_document: bool = False  # One of several text files.

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)

    @property
    def compression(self) -> str:
        return suffixes(self.name)[1]

    @property
    def format(self) -> str:
        return FORMATS.get(suffixes(self.name)[0], "text")


def suffixes(name: str) -> tuple[str, str]:
    """The suffix that gives a file's format, and the one that gives its compression. A shard's number is neither."""
    match = re.search(rf"(\.[^./]+?)??(?:\.\d+)?({'|'.join(map(re.escape, COMPRESSIONS))})?$", name.lower())
    return (match[1] or "", match[2] or "") if match else ("", "")


def find(corpus: Corpus, text_field: str | None = None, encoding: str | None = None) -> list[Source]:
    """Each file once, in the order named."""
    found: dict[tuple[Path, str | None], Source] = {}
    for item in [corpus] if isinstance(corpus, str | Path) else corpus:
        sources = [source for path, name in _files(str(item)) for source in _members(path, name)]
        if not sources:
            raise UserError(f"{item} holds no corpus files. They end in {', '.join(filter(None, FORMATS))}.")
        is_public = not Path(item).exists() and item in public_corpora()
        json_files: dict[Path, list[Path]] = defaultdict(list)  # By folder.
        for source in sources:
            source.text_field, source.encoding = text_field, encoding
            # A public set's text files are its splits, each of many articles.
            source.is_document = source.format == "text" and not is_public
            source.earlier = json_files[source.path.parent][-MAX_EARLIER:]
            if source.name.lower().endswith(".json") and not source.member:
                json_files[source.path.parent].append(source.path)
            found.setdefault((source.path.resolve(), source.member), source)
    uses = Counter(source.name for source in found.values())
    several_texts = sum(source.is_document for source in found.values()) > 1
    for source in found.values():
        source.is_document &= several_texts
        if uses[source.name] > 1:
            source.name = str(source).replace(":", "/")
    return list(found.values())


def public_corpora() -> dict[str, dict[str, str]]:
    return {row["name"]: row for row in data.rows("public_sets.csv") if row["corpus_language"]}


def sample(language: str) -> Path:
    return data.bundled(f"{language}/sample_corpus.jsonl")


def _files(item: str) -> list[tuple[Path, str]]:
    path = Path(item).expanduser()
    if item and path.exists():
        path = data.own(path)
    elif item in public_corpora():
        path = data.public(item)
        if not data.has_public(item):
            raise UserError(
                f"The public set {item} is not all in {path.parent}. Run: biasbook download {item}"
            )
    elif matches := data.matching(path):
        pattern = data.own(path)
        root = next(folder for folder in pattern.parents if not glob.has_magic(str(folder)))
        return [(file, file.relative_to(root).as_posix()) for file in matches if _is_content(file.name)]
    else:
        raise UserError(f"There is no file, folder or public set called {item!r}.")
    if not path.is_dir():
        return [(path, path.name)]
    names = (file.relative_to(path).as_posix() for file in data.matching(path))
    return [(path / name, name) for name in _corpus_files(names, path)]


def _members(path: Path, name: str) -> list[Source]:
    if not path.is_file():
        raise UserError(f"{path} is not a regular file. Save the text to a file first.")
    if path.suffix.lower() != ".zip":
        return [Source(path, name, path.stat().st_size)]
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {
                member.filename: member.file_size for member in archive.infolist() if not member.is_dir()
            }
    except zipfile.BadZipFile as error:
        raise UserError(f"{path} is not a readable zip archive. Download or pack it again.") from error
    members = sorted(sizes) if len(sizes) == 1 else _corpus_files(sorted(sizes), path)
    return [Source(path, f"{name[:-4]}/{member}", sizes[member], member) for member in members]


def _is_content(name: str) -> bool:
    path = PurePosixPath(name)
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
    return not hidden and path.stem.lower() not in PAPERWORK


def _corpus_files(names: Iterable[str], container: Path) -> list[str]:
    readable = {name: suffixes(name)[0] in (*FORMATS, ".zip") for name in names if _is_content(name)}
    if others := [name for name, known in readable.items() if not known]:
        if packed := [name for name in others if suffixes(name)[0] in (".tar", ".tgz")]:
            raise UserError(
                f"{container} holds the tar archive {packed[0]}, which is not read. Unpack it first."
            )
        notice(
            f"Left out {len(others):,} of the files in {container.name}, such as {others[0]}, for their unknown type. "
            "A file that you name, or match with a glob, is read as text."
        )
    return [name for name, known in readable.items() if known]
