"""Where the book's sources and data are.

Every data file is reached through `bundled`, `public` or `own`, so that a build knows what a chapter read.
"""

import csv
import glob
import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from biasbook.errors import UserError
from biasbook.plumbing import record

PUBLIC_FOLDER_VARIABLE = "BIASBOOK_DATA"


def installed_root() -> Path:
    """The book's sources in the wheel or, in an editable install, in the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "sources" if (package / "sources").is_dir() else package.parents[1]


def source_root() -> Path:
    """The copy of the book that the user is working in, else the installed one."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "_toc.yml").is_file() and (folder / "data" / "models.csv").is_file():
            return folder
    return installed_root()


def public_folder() -> Path:
    return Path(os.environ.get(PUBLIC_FOLDER_VARIABLE) or platformdirs.user_cache_path("biasbook"))


def locate(reference: str) -> Path:
    """The path behind `bundled:NAME`, `public:NAME` or `own:PATH`."""
    origin, name = reference.split(":", 1)
    return {"bundled": source_root() / "data", "public": public_folder(), "own": Path()}[origin] / name


def _read(reference: str) -> Path:
    record.note("data", reference)
    return locate(reference)


def bundled(name: str) -> Path:
    return _read(f"bundled:{name}")


def public(name: str) -> Path:
    """A file of the public sets, which may be absent."""
    return _read(f"public:{name}")


def has_public(name: str) -> bool:
    """Whether a public set, or one of its files, is there whole. A broken download leaves a part of a set."""
    paths = [Path(row["path"]) for row in rows("public_files.csv")]
    needed = [path for path in paths if path.is_relative_to(name) and path.stem != "LICENSE"]
    return public(name).exists() and all((public_folder() / path).is_file() for path in needed)


def public_corpora_at_hand(language: str) -> list[str]:
    """The names of the default sets in this language that are there whole."""
    wanted = (row for row in rows("public_sets.csv") if row["corpus_language"] == language)
    return [row["name"] for row in wanted if row["default"] == "yes" and has_public(row["name"])]


def own(path: str | Path) -> Path:
    absolute, inside = Path(path).expanduser().absolute(), source_root() / "data"
    if absolute.is_relative_to(inside):
        return bundled(absolute.relative_to(inside).as_posix())
    for row in rows("public_sets.csv"):
        if absolute.is_relative_to(public_folder().absolute() / row["name"]):
            return public(absolute.relative_to(public_folder().absolute()).as_posix())
    return _read(f"own:{absolute}")


def matching(path: Path) -> list[Path]:
    """The files under a folder, or those that a glob matches, in sorted order."""
    pattern = f"{glob.escape(str(path.absolute()))}/**" if path.is_dir() else str(path.absolute())
    return sorted(file for name in glob.glob(pattern, recursive=True) if (file := Path(name)).is_file())  # noqa: PTH207


def rows(name: str) -> list[dict[str, str]]:
    return read_rows(bundled(name))


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@dataclass(frozen=True)
class Targets:
    """The words whose probabilities are compared."""

    male: str
    female: str
    neutral: str | None = None

    def by_gender(self) -> dict[str, str]:
        return {gender: word for gender, word in vars(self).items() if word is not None}


@dataclass(frozen=True)
class Language:
    code: str
    name: str
    targets: Targets
    examples: dict[str, list[str]]
    word_headers: list[str] = field(default_factory=list)
    common_words: list[str] = field(default_factory=list)
    sentiment_files: list[str] = field(default_factory=list)
    other_headers: list[str] = field(default_factory=list)
    totals: list[str] = field(default_factory=list)
    other_pronouns: list[str] = field(default_factory=list)
    either: str = "/"
    abbreviations: list[str] = field(default_factory=list)


def language_codes() -> list[str]:
    record.note("data", "languages:")
    return sorted(path.parent.name for path in (source_root() / "data").glob("*/language.toml"))


def language(code: str) -> Language:
    if code.lower() != code or not locate(f"bundled:{code}/language.toml").is_file():
        raise UserError(
            f"There is no data for the language {code!r}. Choose {' or '.join(language_codes())}."
        )
    try:
        settings = tomllib.loads(bundled(f"{code}/language.toml").read_text("utf-8-sig"))
        return Language(code=code, **{**settings, "targets": Targets(**settings.get("targets", {}))})
    except (TypeError, ValueError) as error:
        raise UserError(f"data/{code}/language.toml needs a name, targets and examples: {error}.") from error


def lacks(code: str, files: list[str]) -> str:
    """Which of these files a language is without, in words. Empty if it has them all."""
    missing = [name for name in files if not locate(f"bundled:{code}/{name}").is_file()]
    return f"data/{code} has no {' or '.join(missing)}" if missing else ""


def languages_with(*files: str) -> list[str]:
    """Those that have all these files, the thesis's Norwegian before English."""
    codes = language_codes()[::-1]
    return [code for code in codes if all(bundled(f"{code}/{name}").is_file() for name in files)]


def pronouns(code: str) -> set[str]:
    return {row["word"] for row in rows(f"{code}/gendered_words.csv") if row["class"] == "pronoun"}


def adjectives(code: str) -> list[str]:
    return bundled(f"{code}/adjectives.txt").read_text("utf-8").strip().splitlines()


def glosser(code: str) -> Callable[[str], str]:
    """A function that puts a word's English translation after it, where there is one."""
    known = glosses(code)
    return lambda word: f"{word} ({known[word]})" if word in known else word


def glosses(code: str) -> dict[str, str]:
    """English translations of a language's words; none for English itself."""
    name = f"{code}/glosses.csv"
    return {row["word"]: row["gloss"] for row in rows(name)} if bundled(name).exists() else {}


def translate(english: str, code: str) -> str:
    return next((word for word, gloss in glosses(code).items() if gloss.split("; ")[0] == english), english)
