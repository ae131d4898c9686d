"""One build, from a request to the compiled book."""

import re
import shutil
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from biasbook import data
from biasbook.build.browser import SHARING, Exports
from biasbook.build.chapters import read_chapters
from biasbook.build.digests import Digests
from biasbook.build.execute import execute
from biasbook.build.jobs import SUMMARIES, Job, plan
from biasbook.build.manifest import Entry, Manifest, Request, updated
from biasbook.build.pages import data_text
from biasbook.build.site import compile_site
from biasbook.data import catalogue, hub
from biasbook.errors import InTheWayError, ModelError, UserError, check_names
from biasbook.plumbing.folders import publish, sole_use_of, write_json
from biasbook.plumbing.progress import tell

WORK_FOLDER = ".biasbook"
LISTING_FILE = "listing.json"
PLAYGROUND, SHARE_WEIGHTS = "playground", "share_weights"  # A chapter, and its parameter


@dataclass
class Outcome:
    index: Path | None = None  # The front page, if this build left the book current.
    problems: list[str] = field(default_factory=list)


def build_book(out: Path, request: Request) -> Outcome:
    out = out.expanduser().resolve()
    if out.exists() and not out.is_dir():
        raise UserError(f"--out {out} is a file. Name a folder.")
    scratch = out / WORK_FOLDER / "scratch"
    refusal = f"Another build is writing to {out}. Wait for it, or choose another --out."
    with sole_use_of(out / WORK_FOLDER / "lock", refusal):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        try:
            return _Build(out, request, scratch).run()
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


class _Build:
    def __init__(self, out: Path, request: Request, scratch: Path) -> None:
        self.out, self.request, self.scratch = out, request, scratch
        self.root = data.source_root()
        self.chapters = read_chapters(self.root)
        stored = Manifest.load(out)
        self.before = stored or Manifest()
        self.manifest, self.named = updated(stored, request, self.chapters)
        self.digests = Digests(out / WORK_FOLDER / "digests.json")
        self.outcome = Outcome()
        self.unavailable: list[Entry] = []
        self.failures: dict[Path, str] = {}  # These three by a job's folder
        self.met: set[Path] = set()
        self.executed: set[Path] = set()
        self.has_news = False
        self.download_weights = cache(hub.download_weights)  # Once a build, since each call asks the Hub.

    def run(self) -> Outcome:
        public = data.public_folder()
        present = any(public.glob("*/*"))
        tell(f"Public data: {public}" if present else f"No public data in {public}: using bundled data only.")
        for entry in list(self.manifest.models):
            try:
                self._look_up(entry)
            except ModelError as error:
                self._go_on_without(entry, str(error))
        absent = [entry for entry in self.unavailable if entry.is_optional and not entry.kind]
        if names := " and ".join(catalogue.short_name(entry.id) for entry in absent):
            tell(
                f"Going on without {names}, which the Hub did not serve. The book shows their published figures."
            )
        if self.outcome.problems and all(entry in self.unavailable for entry in self.named):
            return self.outcome
        self._check_request()
        self.manifest.save(self.out)  # Now, so that a plain build carries on after an interruption.
        for job in self._jobs():
            if job.entry in self.named and job.skip_reason.startswith("data/"):
                tell(f"{job}: left out, as {job.skip_reason}")

        try:
            stages = {job.stage(self.chapters) for job in self._jobs()} - {SUMMARIES}
            for number, stage in enumerate(sorted(stages)):
                if number and self._is_worth_showing(stage):
                    self._sum_up()
                    self._offer_to_browsers(may_export=False)
                    if index := self.outcome.index:
                        tell(f"You can start reading at {index}. The build adds the rest as it goes.")
                self._work_through(stage)
            self._sum_up()
            self._offer_to_browsers(
                may_export=not self.request.chapters or PLAYGROUND in self.request.chapters
            )
        finally:
            self._list_results()
        return self.outcome

    def _is_worth_showing(self, next_stage: int) -> bool:
        """Whether the reader lacks something that is ready, and would wait for the next stage to get it."""
        jobs = self._to_do(next_stage)
        waits = any(self._reason_to_run(job, job.inputs(self._jobs(), self.digests)) for job in jobs)
        return waits and (self.has_news or not (self.out / "html").exists())

    def _work_through(self, stage: int) -> None:
        """The list is made anew for each job, since a model that fails can pass its turn to another."""
        seen: set[Path] = set()
        while job := next((job for job in self._to_do(stage) if job.folder not in seen), None):
            seen.add(job.folder)
            self.met.add(job.folder)
            total = self.met | {other.folder for other in self._to_do()}
            self._bring_up_to_date(job, f"[{len(self.met)}/{len(total)}] {job}")

    def _sum_up(self) -> None:
        """Run the chapters that read others, and compile the pages."""
        self._work_through(SUMMARIES)
        self.has_news, self.outcome.index = False, None
        if self._outdated():
            tell("The HTML is left as it was. Finished chapters are kept for the next build.")
            return
        self._list_results()
        try:
            compile_site(
                self.root, self.chapters, self._jobs(), self.out / "html", self.digests, self.scratch
            )
            self.outcome.index = self.out / "html" / "index.html"
        except UserError as error:
            self.outcome.problems += [str(error)] * (str(error) not in self.outcome.problems)

    def _offer_to_browsers(self, may_export: bool) -> None:
        """Last of all, since the book can be read without it."""
        playground = next((job for job in self._jobs() if job.chapter.name == PLAYGROUND), None)
        if self.outcome.index and playground:
            sharing = "none" if playground.skip_reason else playground.parameters.get(SHARE_WEIGHTS, "public")
            Exports(self.out, self.manifest, sharing, self.digests, self.scratch).update(may_export)

    def _outdated(self) -> set[str]:
        """The chapters that failed and have earlier results, which must not pass for current ones."""
        return {job.chapter.name for job in self._jobs() if job.failure and job.last_run()}

    def _to_do(self, stage: int | None = None) -> list[Job]:
        only, outdated = set(self.request.chapters), self._outdated()
        return [
            job
            for job in self._jobs()
            if stage in (None, job.stage(self.chapters))
            and (not only or only & {job.chapter.name, *job.chapter.reads})
            and not (job.skip_reason or job.failure or job.entry in self.unavailable)
            and outdated.isdisjoint(job.chapter.reads)
        ]

    def _jobs(self) -> list[Job]:
        return plan(self.chapters, self.manifest, self.out, self.failures)

    def _list_results(self) -> None:
        """For a summary that is opened in Jupyter. Folders are relative, so that the output can be moved."""
        listing = [job.as_result() for job in self._jobs()]
        for result in listing:
            if result["folder"]:
                result["folder"] = Path(result["folder"]).relative_to(self.out).as_posix()
        (draft := self.scratch / "listing").mkdir(exist_ok=True)
        write_json(draft / LISTING_FILE, listing)
        publish(draft, self.out / "results", seal=LISTING_FILE)

    def _check_request(self) -> None:
        check_names(
            [self.request.parameters.get(SHARE_WEIGHTS, "public")], SHARING, f"choice for {SHARE_WEIGHTS}"
        )
        if device := self.request.loading.get("device"):
            from biasbook.scoring.hardware import choose_device

            choose_device(device)
        own = [job for job in self._jobs() if job.entry is None or job.entry in self.named]
        for name in self.request.parameters:
            jobs = [job for job in own if name in job.chapter.parameters]
            if jobs and all(job.skip_reason for job in jobs):
                message = f"-p {name} has no effect: {jobs[0]} does not run, as {jobs[0].skip_reason}."
                if all(job.unfitness for job in jobs):
                    raise UserError(f"{message} Leave it out, or name another model.")
                tell(message)

    def _look_up(self, entry: Entry) -> None:
        """Find the model's current revision and, if that is new, its kind."""
        revision = self.digests.of_model(entry.id)
        # Trust is given to the code as it was, not to whatever replaces it.
        trusted = entry.trust_remote_code and revision == entry.revision
        trusted |= self.request.trust_remote_code and entry in self.named
        if revision != entry.revision:
            from biasbook.models import kind_of

            entry.kind = kind_of(entry.id, revision, trusted)
        entry.revision, entry.trust_remote_code = revision, trusted

    def _go_on_without(self, entry: Entry, problem: str) -> None:
        """A model keeps its pages. One that has none is forgotten, or it would fail every build; not so a default."""
        self.unavailable.append(entry)
        has_pages = (self.out / "results" / entry.slug).exists()
        if entry.is_optional and not has_pages:
            if entry.kind:  # It was looked up, but its weights did not come.
                tell(f"      {problem} The book shows its published figures.")
            entry.kind = entry.revision = None
            return
        if has_pages:
            problem += " Its earlier pages stay, until --drop removes them."
        elif entry.id in catalogue.preset("default"):
            problem += " The next build tries again, unless --drop removes it."
        else:
            self.manifest.models.remove(entry)
        self.outcome.problems.append(problem)

    def _reason_to_run(self, job: Job, inputs: dict[str, Any]) -> str:
        forced = self.request.fresh and job.entry in (None, *self.named) and job.folder not in self.executed
        return "--fresh" if forced else job.reason_to_run(inputs, self.digests)

    def _bring_up_to_date(self, job: Job, heading: str) -> None:
        if job.entry and job.on_fine_tuned_model:  # This build may just have trained it anew.
            self._look_up(job.entry)
            self.manifest.save(self.out)
        jobs = self._jobs()
        inputs = job.inputs(jobs, self.digests)
        if not (reason := self._reason_to_run(job, inputs)):
            tell(f"{heading}: up to date")
            return
        tell(f"{heading}: executing ({reason})")
        started, self.has_news = time.monotonic(), True
        self.executed.add(job.folder)
        try:
            if job.entry and job.entry.revision:
                self.download_weights(job.entry.id, job.entry.revision)
            read = execute(job, job.arguments(jobs), inputs, self.digests, self.scratch)
        except UserError as error:
            problem = f"Chapter {job} failed: {error}"
            if isinstance(error, ModelError) and job.entry:
                self._go_on_without(job.entry, problem)
            else:
                self.failures[job.folder] = str(error)
                if not isinstance(error, InTheWayError):
                    problem += self._forget_new_parameters(job) or _way_out(job)
                self.outcome.problems.append(problem)
            self.manifest.save(self.out)
        else:
            # The terminal says only whether a result rests on the user's data, on public sets or on the sample.
            main = {name: value for name, value in read.items() if re.search("^own:|^public:|sample", name)}
            tell(f"      done in {time.monotonic() - started:.0f} s. {data_text(main, []) if main else ''}")

    def _forget_new_parameters(self, job: Job) -> str:
        """A remembered value that a chapter cannot use would fail every later build too."""
        now, before = job.choices.parameters, self.before.choices_for(job.entry).parameters
        new = [name for name in job.chapter.parameters if now.get(name) != before.get(name)]
        for name in new:
            if name in before:
                now[name] = before[name]
            else:
                del now[name]
        return f" (-p {', '.join(new)} is not remembered.)" if new else ""


def _way_out(job: Job) -> str:
    model = f"--model {job.entry.id} " if job.entry else ""
    return f"\nTo build the book without it, add: {model}--skip {job.chapter.name}"
