"""One execution of one chapter: where its results lie, and whether they are still current."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from biasbook import data
from biasbook.build.chapters import Chapter, code_of, tags_of
from biasbook.build.digests import Digests, digest
from biasbook.build.manifest import LOADING, Choices, Entry, Manifest
from biasbook.data import catalogue
from biasbook.plumbing.folders import is_whole, read_json, written

RUN_FILE = "run.json"
NOTEBOOK_FILE = "notebook.json"
BOOK_FOLDER = "book"  # Stands in for the model where a chapter has none.
NOT_SERVED = "the model could not be had"
SUMMARIES = -1  # The stage of the chapters that read others. It is repeated before each compilation.
RUN_KEYS = {"chapter", "model", "parameters", "data", "notices", "precision", "packages"}
MODEL_PACKAGES = ("torch", "transformers", "tokenizers", "peft")
PACKAGES = ("biasbook", *MODEL_PACKAGES, "numpy", "pandas", "scipy", "scikit-learn", "matplotlib")


@cache
def package_versions() -> dict[str, str]:
    return {package: version(package) for package in PACKAGES}


@dataclass(frozen=True)
class Job:
    chapter: Chapter
    entry: Entry | None
    manifest: Manifest
    out: Path
    failure: str = ""  # In this build

    def __str__(self) -> str:
        return self.chapter.name + (f" on {self.entry.id} ({self.entry.language})" if self.entry else "")

    @property
    def folder(self) -> Path:
        return self.out / "results" / (self.entry.slug if self.entry else BOOK_FOLDER) / self.chapter.name

    @property
    def label(self) -> str:
        return self.manifest.label(self.entry) if self.entry else ""

    @property
    def choices(self) -> Choices:
        return (self.entry or self.manifest).choices

    @property
    def parameters(self) -> dict[str, Any]:
        chosen = self.choices.parameters
        return {name: chosen.get(name, default) for name, default in self.chapter.parameters.items()}

    @property
    def loading(self) -> dict[str, str]:
        """What --device and --dtype asked for."""
        return {name: self.choices.parameters.get(name, "auto") for name in LOADING}

    @property
    def skip_reason(self) -> str:
        """Why the book leaves this job out, or an empty string."""
        if self.chapter.name in self.choices.skip:
            return "it was skipped"
        if self.entry and self.entry.kind is None:
            return NOT_SERVED
        return self.unfitness or self._trained_instead()

    def _trained_instead(self) -> str:
        """Of a preset's models in one language, only the first in rank is trained, unless one has been already."""
        if not (self.chapter.trains and self.entry and self.entry.from_preset) or written(self.folder):
            return ""
        rivals = [
            e for e in self.manifest.models if e.from_preset and e.kind and e.language == self.entry.language
        ]
        chosen = min(rivals, key=lambda entry: catalogue.known(entry.id).get("training_rank") or "last")
        name = catalogue.short_name(chosen.id)
        return "" if chosen is self.entry else f"{name} is trained in its place, until --model names this one"

    @property
    def absence(self) -> str:
        """Why the book has no results of this job."""
        if self.skip_reason or self.failure:
            return self.skip_reason or f"it failed: {self.failure}"
        if written(self.folder):
            return "its results are damaged, or from another version of the model"
        return "it is still to come, from this build or the next plain one"

    @property
    def unfitness(self) -> str:
        """Why this chapter cannot run on this model, or an empty string."""
        if self.entry and self.entry.kind not in (None, *self.chapter.models):
            return f"the chapter needs a {' or '.join(self.chapter.models)} model"
        if self.chapter.trains and self.on_fine_tuned_model:
            return "the model is fine-tuned already"
        return data.lacks(self.entry.language, self.chapter.needs) if self.entry else ""

    def last_run(self) -> dict[str, Any] | None:
        """The record of the results that the book shows, if it has any and they are as they were written."""
        if self.skip_reason or not is_whole(self.folder):
            return None
        run = read_json(self.folder / RUN_FILE)
        # Results from 0.2.0 have no digests to vouch for them.
        readable = all(written(self.folder).values()) or read_json(self.folder / NOTEBOOK_FILE)
        return run if readable and isinstance(run, dict) and run.keys() >= RUN_KEYS else None

    def is_of_this_model(self) -> bool:
        """Whether there are results, and from the model's present weights. After `--chapter`, some may not be."""
        run = self.last_run()
        return run is not None and (not self.entry or run["model"]["revision"] == self.entry.revision)

    @property
    def on_fine_tuned_model(self) -> bool:
        return self.entry is not None and bool(catalogue.training_record(self.entry.id))

    def stage(self, chapters: list[Chapter]) -> int:
        """The book is compiled after each stage, so that it can be read before the slow work starts."""
        if self.chapter.reads:
            return SUMMARIES
        if self.on_fine_tuned_model:  # This build may train it anew.
            return 2 + len(chapters)
        if self.chapter.slow:
            return 2 + chapters.index(self.chapter)
        return int(bool(self.entry and self.entry.is_optional))

    def sources(self, jobs: list[Job]) -> list[Job]:
        """What this job reads. A chapter that runs per model reads only its own model's results."""
        read = [job for job in jobs if job.chapter.name in self.chapter.reads]
        return [job for job in read if job.entry in (None, self.entry)] if self.entry else read

    def arguments(self, jobs: list[Job]) -> dict[str, Any]:
        """All that is injected into the notebook, of what its parameters cell declares."""
        results = [job.as_result() for job in self.sources(jobs)]
        supplied: dict[str, Any] = {"results": results, "out": str(self.out)}
        if entry := self.entry:
            supplied |= {
                "model_id": entry.id,
                "revision": None if catalogue.is_local(entry.id) else entry.revision,
                "trust_remote_code": entry.trust_remote_code,
                "language": entry.language,
            }
        declared = {name: value for name, value in supplied.items() if name in self.chapter.defaults}
        return self.parameters | declared

    def as_result(self) -> dict[str, str]:
        """This job as a summary sees it. The folder is empty where the chapter has not run."""
        return {
            "chapter": self.chapter.name,
            "label": self.label,
            "model": self.entry.id if self.entry else "",
            "language": self.entry.language if self.entry else "",
            "kind": (self.entry and self.entry.kind) or "",
            "skip_reason": self.absence,
            "folder": str(self.folder) if self.is_of_this_model() else "",
        }

    def inputs(self, jobs: list[Job], digests: Digests) -> dict[str, Any]:
        """All that decides the results, apart from the data, which is known only from a run."""
        notebook = self.chapter.notebook
        unexecuted = [cell.source for cell in notebook.cells if "skip-execution" in tags_of(cell)]
        read = [[job.chapter.name, job.label, job.tables() or job.absence] for job in self.sources(jobs)]
        return {
            "model": self.entry and {"id": self.entry.id, "revision": self.entry.revision},
            "language": self.entry and self.entry.language,
            "parameters": self.parameters,
            "loading": self.loading,
            "code": digest([code_of(notebook), unexecuted]),
            "library": digests.library,
            "results": digest(read),
        }

    def tables(self) -> dict[str, str | None] | None:
        if not self.is_of_this_model():
            return None
        files = written(self.folder)
        return {name: files[name] for name in files if name not in (RUN_FILE, NOTEBOOK_FILE)}

    def reason_to_run(self, inputs: dict[str, Any], digests: Digests) -> str:
        """What changed since the last run, or an empty string."""
        if not (run := self.last_run()):
            return "its results were edited or damaged" if written(self.folder) else "not run yet"
        changed = [name for name, value in inputs.items() if run.get(name) != value]
        if any(digests.of_data(name) != value for name, value in run["data"].items()):
            changed.append("data")
        uses_model = self.entry or run.get("device")
        for name, now in package_versions().items():
            if run["packages"].get(name, now) != now and (uses_model or name not in MODEL_PACKAGES):
                changed.append(name)
        for name, fingerprint in run.get("models", {}).items():
            trained_on = catalogue.training_record(self.out / name).get("inputs")
            if trained_on != fingerprint or not is_whole(self.out / name, digests.of_path):
                changed.append("fine-tuned models")
                break
        return " and ".join(changed) + " changed" if changed else ""


def plan(chapters: list[Chapter], manifest: Manifest, out: Path, failures: dict[Path, str]) -> list[Job]:
    """Every job of the book, in reading order except that each comes after what it may depend on."""
    jobs = [
        Job(chapter, entry, manifest, out)
        for chapter in chapters
        for entry in (manifest.models if chapter.runs == "per model" else [None])
    ]
    return sorted(
        (replace(job, failure=failures.get(job.folder, "")) for job in jobs),
        key=lambda job: (job.chapter.runs == "summary", bool(job.chapter.reads), job.on_fine_tuned_model),
    )
