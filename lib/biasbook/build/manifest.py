"""`biasbook.json`: the models of the book in one output folder, and how a command changes them."""

import json
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from biasbook import data
from biasbook.build.chapters import RESERVED, Chapter
from biasbook.data import catalogue, hub
from biasbook.errors import UserError, check_names, first_line
from biasbook.plumbing.folders import write_json

FILE = "biasbook.json"
FORMAT = 1
LOADING = ("device", "dtype")  # Kept among the parameters.


@dataclass(frozen=True)
class Request:
    """The options of one `biasbook build`."""

    models: list[str] = field(default_factory=list)
    preset: str | None = None
    language: str | None = None
    chapters: list[str] = field(default_factory=list)
    skip: list[str] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    parameters: dict[str, str] = field(default_factory=dict)
    loading: dict[str, str] = field(default_factory=dict)
    fresh: bool = False
    trust_remote_code: bool = False


class Choices(msgspec.Struct):
    """What -p, --device, --dtype and --skip have asked for."""

    parameters: dict[str, Any] = {}
    skip: list[str] = []


class Entry(msgspec.Struct):
    """One model in one language."""

    id: str
    language: str
    choices: Choices = msgspec.field(default_factory=Choices, name="settings")
    trust_remote_code: bool = False
    from_preset: bool = False  # And never named with --model.
    # As last seen. They spare a rebuild from importing transformers.
    revision: str | None = None
    kind: str | None = None

    @property
    def slug(self) -> str:
        return catalogue.slug(self.id, self.language)

    @property
    def is_optional(self) -> bool:
        """Such a model comes after the others, and the book does without it where the Hub does not serve it."""
        return self.from_preset and bool(catalogue.known(self.id).get("optional"))


class Manifest(msgspec.Struct):
    models: list[Entry] = []
    # For the chapters that do not run per model.
    choices: Choices = msgspec.field(default_factory=Choices, name="settings")

    @classmethod
    def load(cls, out: Path) -> Manifest | None:
        if not (path := out / FILE).exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise UserError(f"{path} was written by a newer biasbook. Upgrade, or choose another --out.")
            return msgspec.convert(stored, cls)
        except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
            raise UserError(
                f"{path} is not a valid manifest ({first_line(error)}). Mend or remove it; results are kept."
            ) from error

    def save(self, out: Path) -> None:
        write_json(out / FILE, {"format": FORMAT, **msgspec.to_builtins(self)})

    def choices_for(self, entry: Entry | None) -> Choices:
        """The book's own choices without an entry, and empty ones for a model that it lacks."""
        if entry is None:
            return self.choices
        return next((own.choices for own in self.models if own.slug == entry.slug), Choices())

    def label(self, entry: Entry) -> str:
        """What the reader calls this entry, told apart from any other of the same name."""
        name = catalogue.short_name(entry.id)
        ids = dict.fromkeys(other.id for other in self.models)
        namesakes = [model_id for model_id in ids if catalogue.short_name(model_id) == name]
        number = f" #{namesakes.index(entry.id) + 1}" if len(namesakes) > 1 else ""
        return f"{name}{number} ({data.language(entry.language).name})"


def updated(
    stored: Manifest | None, request: Request, chapters: list[Chapter]
) -> tuple[Manifest, list[Entry]]:
    """The manifest after a request, and the entries that the request names: all, if it names none."""
    check_names(request.chapters + request.skip, [chapter.name for chapter in chapters], "chapter")
    if both := set(request.chapters) & set(request.skip):
        raise UserError(f"Both --chapter and --skip name {both.pop()}. Keep one of them.")
    if reserved := set(request.parameters) & set(RESERVED):
        raise UserError(f"The build sets the parameter {reserved.pop()} itself. Use --model and --language.")
    parameters = [name for chapter in chapters for name in chapter.parameters]
    check_names(request.parameters, parameters, "parameter")
    if request.language:
        data.language(request.language)

    manifest = deepcopy(stored) or Manifest()
    ids = catalogue.preset(request.preset) if request.preset else []
    ids += (by_name := list(map(catalogue.canonical, request.models)))
    if request.trust_remote_code and not ids:
        raise UserError("--trust-remote-code applies to the models that --model names. Name one.")
    for model_id in ids or ([] if stored else catalogue.preset("default")):
        _add(manifest, model_id, request.language)
    for entry in manifest.models:
        entry.from_preset &= not _matches(entry, by_name, request.language)
    for model_id in map(catalogue.canonical, request.drop):
        _drop(manifest, model_id, request.language)
    if request.language and not ids and not request.drop:
        for entry in manifest.models:
            entry.language = request.language
        manifest.models = list({entry.slug: entry for entry in manifest.models}.values())
    named = [entry for entry in manifest.models if not ids or _matches(entry, ids, request.language)]

    for choices in [entry.choices for entry in named] + ([] if ids else [manifest.choices]):
        choices.parameters |= request.loading
    for chapter in chapters:
        per_model = chapter.runs == "per model"
        for choices in [entry.choices for entry in named] if per_model else [manifest.choices]:
            _apply(request, chapter, choices, chapters)
    return manifest, named


def _matches(entry: Entry, ids: list[str], language: str | None) -> bool:
    return entry.id in ids and language in (None, entry.language)


def _add(manifest: Manifest, model_id: str, language: str | None) -> None:
    if not any(_matches(entry, [model_id], language) for entry in manifest.models):
        if not language and model_id not in catalogue.known_models():
            hub.folder_of(model_id)  # A misspelt name should not be asked for its language.
        manifest.models.append(Entry(model_id, language or catalogue.language_of(model_id), from_preset=True))


def _drop(manifest: Manifest, model_id: str, language: str | None) -> None:
    spellings = [model_id, str(Path(model_id).resolve())]  # A folder that is gone does not resolve by itself.
    kept = [entry for entry in manifest.models if not _matches(entry, spellings, language)]
    if kept == manifest.models:
        present = ", ".join(entry.id for entry in kept) or "no models"
        raise UserError(f"Cannot drop {model_id}: the book has {present}.")
    manifest.models = kept


def _apply(request: Request, chapter: Chapter, choices: Choices, chapters: list[Chapter]) -> None:
    # `--chapter corpus_counts -p corpus PATH` must not also retrain every model on that corpus.
    claimed = {name for other in chapters if other.name in request.chapters for name in other.parameters}
    for name in request.parameters.keys() & chapter.parameters.keys():
        if chapter.name in request.chapters or name not in claimed:
            choices.parameters[name] = chapter.parse(name, request.parameters[name])
    if chapter.name in request.skip and chapter.name not in choices.skip:
        choices.skip.append(chapter.name)
    if chapter.name in request.chapters and chapter.name in choices.skip:
        choices.skip.remove(chapter.name)
