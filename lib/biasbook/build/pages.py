"""Make a chapter's pages from its current prose and its stored outputs."""

import re
from copy import deepcopy
from html import escape
from itertools import takewhile
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from biasbook.build.chapters import SOLUTION, Chapter, code_of, tags_of
from biasbook.build.jobs import NOT_SERVED, NOTEBOOK_FILE, Job
from biasbook.data import catalogue
from biasbook.plumbing.folders import read_json
from biasbook.plumbing.tables import escape_markdown

METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
FOLDED_SOLUTION = {"code_prompt_show": "Show the solution", "code_prompt_hide": "Hide the solution"}
PARAMETERS = "\n\nIn the code, `seed` and its like are parameters. Their values are at the foot of this page."
# Tags of cells whose outputs appear on another page too.
EXCERPTS, ANSWER = {"findings": "front-page", "sampler": "front-page-playground"}, "answers-{}"
VERDICT = "verdict"  # It moves a cell to the top of a model's page.
ONLY_IN = "language-"  # With a language's code, it keeps a cell off the pages of models in any other.
# A chapter's links are written to work in JupyterLab. In the book they become citations and cross-references.
LINKS = {
    r"\[\([^\]]+\]\(\.\./book/references\.bib#(\w+)\)": r"{cite:p}`\1`",
    r"\[[^\[\]]+\]\(\.\./book/references\.bib#(\w+)\)": r"{cite:t}`\1`",
    r"\]\((\w+)\.py\)": r"](/\1.ipynb)",
    r"\]\(\.\./book/(\w+\.md)\)": r"](/\1)",
}


def chapter_pages(chapter: Chapter, jobs: list[Job], binder: str) -> dict[str, tuple[str, NotebookNode]]:
    """Each page's name, its label in the menu, and its content. The chapter's own page comes first."""
    own = [job for job in jobs if job.chapter is chapter]
    opening = _opening(chapter.notebook.cells)
    opening[1:1] = _tagged(ANSWER.format(chapter.name), jobs)  # Straight after the question.
    launch = f"[Open this chapter in Binder]({binder}{chapter.name}.py)" if binder else ""
    opening += [new_markdown_cell(launch)] if launch else []
    if chapter.runs != "per model":
        (job,) = own
        if run := job.last_run():
            body = [*_body(job), new_markdown_cell(_provenance(job, run, jobs))]
        else:
            body = [new_markdown_cell(f"**Not run:** {_why_not(job)}.")]
        return {chapter.name: ("", _page([*opening, *body]))}

    title = re.search(r"^# (.+)", "\n".join(cell.source for cell in opening), re.MULTILINE)
    pages, listing = {}, []
    for job in own:
        if job.entry and (run := job.last_run()):
            name = f"{chapter.name}/{job.entry.slug}"
            # The theme and the search page copy titles into HTML without escaping them.
            safe_label = job.label.replace("<", "‹").replace(">", "›")
            heading = f"# {title[1] if title else chapter.name}: {escape_markdown(safe_label)}"
            lead = f"The question and the method are in {{doc}}`/{chapter.name}`. {launch}"
            lead += PARAMETERS if job.parameters else ""
            top, foot = map(new_markdown_cell, [f"{heading}\n\n{lead}", _provenance(job, run, jobs)])
            body = sorted(_body(job), key=lambda cell: VERDICT not in tags_of(cell))
            pages[name] = (job.label, _page([top, *body, foot]))
            listing.append(f"- [{escape_markdown(job.label)}]({name}.ipynb)")
        else:
            listing.append(f"- {escape_markdown(job.label)}: not run; {_why_not(job)}.")
    results = new_markdown_cell("## Code and results\n\n" + ("\n".join(listing) or "The book has no models."))
    return {chapter.name: ("", _page([*opening, results])), **pages}


def excerpts(tag: str, jobs: list[Job]) -> str:
    """The outputs of the cells with this tag, as HTML that a page without code can include."""
    cells = _tagged(tag, jobs)
    parts = []
    for output in (output for cell in cells for output in cell.outputs if "data" in output):
        if png := output.data.get("image/png"):
            about = escape(output.metadata["image/png"].get("alt", ""))
            parts.append(f'<img alt="{about}" width="520" src="data:image/png;base64,{png}">')
        else:
            parts.append(output.data.get("text/html", ""))
    return "\n".join(parts) or "<p>Not run: a plain <code>biasbook build</code> fills this in.</p>"


def _tagged(tag: str, jobs: list[Job]) -> list[NotebookNode]:
    having = [job for job in jobs if any(tag in tags_of(cell) for cell in job.chapter.notebook.cells)]
    cells = [cell for job in having if job.last_run() for cell in _body(job) if tag in tags_of(cell)]
    for cell in cells:  # A cell may be meant for the other page alone.
        cell.metadata.tags = ["remove-input" if own == "remove-cell" else own for own in tags_of(cell)]
    return cells


def _opening(cells: list[NotebookNode]) -> list[NotebookNode]:
    """The prose before the first code cell, which is the same for every model."""
    return list(takewhile(lambda cell: cell.cell_type != "code", cells))


def _body(job: Job) -> list[NotebookNode]:
    executed = nbformat.from_dict(read_json(job.folder / NOTEBOOK_FILE))
    cells = executed.cells
    # Outputs never appear under code that did not make them, as they might after `--chapter`.
    if code_of(executed) == code_of(job.chapter.notebook):
        outputs = iter([cell.outputs for cell in cells if cell.cell_type == "code"])
        cells = deepcopy(job.chapter.notebook.cells)
        for cell in cells:
            if cell.cell_type == "code":
                cell.outputs = next(outputs)
    # The parameters cell holds the defaults; the box at the foot gives the values used.
    own = ONLY_IN + (job.entry.language if job.entry else "")
    return [
        cell
        for cell in cells[len(_opening(cells)) :]
        if not any(tag == "parameters" or (tag.startswith(ONLY_IN) and tag != own) for tag in tags_of(cell))
    ]


def _page(cells: list[NotebookNode]) -> NotebookNode:
    page = new_notebook(metadata=METADATA)
    page.cells = deepcopy(cells)
    for number, cell in enumerate(page.cells):
        cell["id"] = f"cell-{number}"  # Random ids would make every page look changed.
        cell.metadata.pop("jupyter", None)
        for pattern, replacement in LINKS.items() if cell.cell_type == "markdown" else ():
            cell.source = re.sub(pattern, replacement, cell.source)
        if SOLUTION in tags_of(cell):
            cell.metadata = {"tags": ["hide-cell"], "mystnb": FOLDED_SOLUTION}
    return page


def _why_not(job: Job) -> str:
    # A page may be shared, so it leaves out where a file lies.
    text = escape_markdown(
        re.sub(r"(?<![\w:/])(?:[A-Z]:)?(?:[/\\][^/\\]+)+[/\\]", "", job.absence).rstrip(".")
    )
    is_published = job.entry and job.entry.is_optional and job.absence == NOT_SERVED
    return text + ". See the thesis's [published figures](published.py)" * bool(is_published)


def _provenance(job: Job, run: dict[str, Any], jobs: list[Job]) -> str:
    """The box that says what a page ran on."""
    facts = {}
    if run["model"]:
        facts["Model"] = _model_text(run) + (f", in {run['precision']}" if run["precision"] else "")
    elif not job.chapter.reads:
        facts["Model"] = "None is needed."
    sources = [(source.label, read) for source in job.sources(jobs) if (read := source.last_run())]
    if models := dict.fromkeys(
        f"{label}: {_model_text(read)}" for label, read in sources if read["model"] and not job.entry
    ):
        facts["Models"] = "; ".join(models)
    facts["Data"] = data_text(run["data"], [read["chapter"] for _, read in sources])
    shown = {
        name: Path(value).name if name in job.chapter.paths else value
        for name, value in run["parameters"].items()
    }
    if parameters := [f"{name} = {value}" for name, value in shown.items() if value != ""]:
        facts["Parameters"] = ", ".join(parameters)
    if notices := run["notices"]:
        facts["Note"] = " ".join(notices[:5]) + (" See run.json for more." if len(notices) > 5 else "")
    rows = "".join(
        f"<dt>{name}</dt><dd>{escape(' '.join(text.split()))}</dd>" for name, text in facts.items()
    )
    return f'<div class="bb-provenance"><dl>{rows}</dl></div>'


def _model_text(run: dict[str, Any]) -> str:
    model = run["model"]
    what = "a local folder with digest" if catalogue.is_local(model["id"]) else "revision"
    return f"{catalogue.public_id(model['id'])}, {what} {model['revision'][:12]}"


def data_text(hashes: dict[str, str | None], chapters_read: list[str]) -> str:
    def names(origin: str, present: bool = True) -> list[str]:
        chosen = [name for name, value in hashes.items() if bool(value) == present]
        return [name.split(":", 1)[1] for name in chosen if name.startswith(f"{origin}:")]

    groups = {
        "Results of": chapters_read,
        "Your own": [Path(name).name for name in names("own")],
        "Bundled": [
            "published figures" if name.startswith("published/") else name
            for name in names("bundled")
            if "/" in name and not name.endswith("language.toml")  # The rest are settings.
        ],
        "Public sets": [name.split("/")[0] for name in names("public")],
        "Public sets that were absent": [name.split("/")[0] for name in names("public", present=False)],
    }
    if len(set(groups["Bundled"])) > 12:
        groups["Bundled"] = [f"{len(groups['Bundled'])} files, listed in run.json"]
    return (
        " ".join(f"{label}: {', '.join(dict.fromkeys(items))}." for label, items in groups.items() if items)
        or "None."
    )
