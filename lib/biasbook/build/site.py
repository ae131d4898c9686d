"""Stage the pages, and compile them with Jupyter Book."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import nbformat
import yaml

from biasbook.build.chapters import Chapter, read_yaml, toc_entries
from biasbook.build.digests import Digests, digest
from biasbook.build.jobs import Job
from biasbook.build.pages import EXCERPTS, chapter_pages, excerpts
from biasbook.errors import UserError
from biasbook.plumbing.folders import is_whole, publish, read_json, write_json
from biasbook.plumbing.progress import tell

STAMP = ".biasbook-sources"


def compile_site(
    root: Path, chapters: list[Chapter], jobs: list[Job], html: Path, digests: Digests, scratch: Path
) -> None:
    stage = scratch / "stage"
    shutil.rmtree(stage, ignore_errors=True)
    _stage(root, chapters, jobs, stage)
    sources = digest([digests.of_path(stage), digests.library])
    if is_whole(html) and read_json(html / STAMP) == sources:
        tell("The HTML is up to date.")
        return
    tell("Compiling the HTML")
    # Jupyter Book has no __main__, and its script need not be on PATH.
    jupyter_book = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    process = subprocess.run(
        [*jupyter_book, "build", ".", "-W", "-n", "--keep-going", "-q"],
        cwd=stage,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if process.returncode:
        log = re.sub(r"\x1b\[[\d;]*m", "", process.stdout + process.stderr).replace(f"{stage}/", "")
        causes = re.findall(r"^.*(?:WARNING|ERROR|Error):.*", log, re.MULTILINE)
        shown = causes[:5] or log.strip().splitlines()[-1:]
        raise UserError("Jupyter Book could not compile the pages:\n" + "\n".join(shown))
    draft = stage / "_build" / "html"
    shutil.rmtree(draft / "_sources", ignore_errors=True)
    write_json(draft / STAMP, sources)
    publish(draft, html, seal=STAMP)


def _stage(root: Path, chapters: list[Chapter], jobs: list[Job], stage: Path) -> None:
    """Lay prose pages and chapters side by side, so that the front page is html/index.html."""
    shutil.copytree(root / "book", stage, copy_function=shutil.copyfile)
    shutil.copyfile(root / "_config.yml", stage / "_config.yml")
    for name, tag in EXCERPTS.items():
        (stage / f"{name}.html").write_text(excerpts(tag, jobs), encoding="utf-8")
    toc, binder = read_yaml(root / "_toc.yml"), _binder_address(root)
    toc["root"] = _staged_name(toc["root"])
    by_name = {chapter.name: chapter for chapter in chapters}
    for entry in list(toc_entries(toc)):
        entry["file"] = _staged_name(entry["file"])
        if chapter := by_name.get(entry["file"]):
            for name, (label, page) in chapter_pages(chapter, jobs, binder).items():
                path = stage / f"{name}.ipynb"
                path.parent.mkdir(exist_ok=True)
                nbformat.write(page, path)
                if label:
                    entry.setdefault("sections", []).append({"file": f"{name}.ipynb", "title": label})
    (stage / "_toc.yml").write_text(yaml.safe_dump(toc, sort_keys=False), encoding="utf-8")


def _binder_address(root: Path) -> str:
    """Where Binder opens a chapter's source, less its file name. Empty unless Binder could build the book."""
    repository = read_yaml(root / "_config.yml").get("repository") or {}
    if not repository.get("url") or not (root / "environment.yml").exists():
        return ""
    url = quote(str(repository["url"]), safe="")
    branch = quote(str(repository.get("branch") or "HEAD"), safe="")
    return f"https://mybinder.org/v2/git/{url}/{branch}?urlpath=lab/tree/notebooks/"


def _staged_name(file: str) -> str:
    return Path(*Path(file).with_suffix("").parts[1:]).as_posix()
