"""Run one job with Papermill, and publish its results only when it has finished."""

import logging
import os
import sys
import tempfile
import time
from copy import deepcopy
from pathlib import Path
from typing import Any
from unittest.mock import patch

from nbformat import NotebookNode

from biasbook import data
from biasbook.build.chapters import tags_of
from biasbook.build.digests import Digests
from biasbook.build.jobs import NOTEBOOK_FILE, RUN_FILE, Job, package_versions
from biasbook.errors import InTheWayError, ModelError, UserError
from biasbook.plumbing import progress, record
from biasbook.plumbing.folders import publish, write_json

RUN_FORMAT = 1
WIDGET = "application/vnd.jupyter.widget-view+json"
KERNEL_OPTIONS = [
    "--HistoryManager.enabled=False",
    "--IPKernelApp.log_level=CRITICAL",
    "--IPKernelApp.exec_lines=from biasbook.plumbing.startup import hasten; hasten(); del hasten",
]
SIGNS_OF_AN_OLD_COPY = ("AttributeError", "ImportError", "ModuleNotFoundError", "TypeError")


def execute(
    job: Job, arguments: dict[str, Any], inputs: dict[str, Any], digests: Digests, scratch: Path
) -> dict[str, str | None]:
    """Returns the digests of the data that the chapter read."""
    draft = Path(tempfile.mkdtemp(dir=scratch))
    started = time.time()
    notebook = _run_notebook(job, arguments, draft)
    notes = record.take_notes(draft)
    # A file edited during the run may have been read in either state, so the next build runs again.
    hashes = {
        name: "edited while running" if _edited_since(started, name) else digests.of_data(name)
        for name in notes.get("data", [])
    }
    trained = [note.split(" ", 1) for note in notes.get("models", [])]
    run = {
        "format": RUN_FORMAT,
        "chapter": job.chapter.name,
        **inputs,
        "data": hashes,
        "models": {os.path.relpath(folder, job.out): fingerprint for fingerprint, folder in trained},
        "notices": notes.get("notices", []),
        "seed": job.parameters.get("seed"),
        "precision": " and ".join(notes.get("precision", [])) or None,
        "device": " and ".join(notes.get("device", [])) or None,
        "packages": package_versions(),
    }
    write_json(draft / NOTEBOOK_FILE, _without_noise(notebook))
    write_json(draft / RUN_FILE, run)
    publish(draft, job.folder, seal=RUN_FILE)
    return hashes


def _edited_since(started: float, reference: str) -> bool:
    if reference.startswith("languages:"):
        return False
    path = data.locate("bundled:models.csv" if reference.startswith("model:") else reference)
    statuses = map(Path.stat, [path] if path.is_file() else data.matching(path))
    return any(started < max(status.st_mtime, status.st_ctime) <= time.time() for status in statuses)


def _run_notebook(job: Job, arguments: dict[str, Any], draft: Path) -> NotebookNode:
    import papermill
    from nbclient.exceptions import DeadKernelError

    logging.getLogger("papermill").setLevel(logging.ERROR)
    watched = sys.stderr.isatty()
    environment = {record.RUN_FOLDER_VARIABLE: str(draft), progress.SHOW_VARIABLE: "1" if watched else ""}
    environment |= {f"BIASBOOK_{name.upper()}": value for name, value in job.loading.items()}
    try:
        with patch.dict(os.environ, environment):
            return papermill.execute_notebook(
                deepcopy(job.chapter.notebook),
                None,
                parameters=arguments,
                kernel_name="python3",
                language="python",
                progress_bar=False,
                stderr_file=sys.stderr if watched else None,
                extra_arguments=KERNEL_OPTIONS,
            )
    except papermill.PapermillExecutionError as error:
        if error.ename == "KeyboardInterrupt":
            raise KeyboardInterrupt from error
        for kind in (ModelError, InTheWayError, UserError):
            if error.ename == kind.__name__:
                raise kind(error.evalue) from error
        cause = f"{error.ename}: {' '.join(error.evalue.split())[:300]} (in the cell `{error.source.splitlines()[0]}`)"
        is_copy = data.source_root() != data.installed_root()
        if is_copy and error.ename in SIGNS_OF_AN_OLD_COPY and "older biasbook" not in error.evalue:
            cause += ". If this copy is from an older biasbook, take notebooks/ and data/ from a new biasbook init."
        raise UserError(cause) from error
    except DeadKernelError as error:
        raise UserError(
            "Its Python process died, most likely for lack of memory. Try --dtype bfloat16."
        ) from error


def _without_noise(notebook: NotebookNode) -> NotebookNode:
    """Drop logs, warnings, timings and widgets, which have no kernel behind them in a page."""
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in tags_of(cell)]
    notebook.metadata = {}
    for cell in notebook.cells:
        cell.metadata = {"tags": tags_of(cell)}
        if cell.cell_type == "code":
            cell.outputs = [
                output
                for output in cell.outputs
                if output.get("name") != "stderr" and WIDGET not in output.get("data", {})
            ]
    return notebook
