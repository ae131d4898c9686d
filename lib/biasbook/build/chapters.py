"""The chapters of `_toc.yml`, and what each declares about itself."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jupytext
import yaml
from nbformat import NotebookNode

from biasbook import data
from biasbook.errors import UserError, check_names, first_line

RUNS = ("once", "per model", "summary")
SOLUTION = "solution"  # A cell's tag
# The build fills these in; `-p` cannot.
RESERVED = ("model_id", "revision", "trust_remote_code", "language", "results", "out")


@dataclass(frozen=True)
class Chapter:
    name: str
    notebook: NotebookNode
    defaults: dict[str, Any]
    runs: str = "once"
    models: list[str] = field(default_factory=lambda: ["masked", "causal"])
    reads: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    trains: bool = False
    slow: bool = False

    @property
    def parameters(self) -> dict[str, Any]:
        """What `-p` may set, with the defaults."""
        return {name: value for name, value in self.defaults.items() if name not in RESERVED}

    def parse(self, name: str, text: str) -> Any:
        """A `-p` value, as the type of the parameter's default."""
        default = self.defaults[name]
        if name in self.paths and text:
            path = Path(text).expanduser()
            if not path.exists() and not data.matching(path):
                raise UserError(f"-p {name}: there is no file {text}.")
            return str(path.absolute())  # A later build may start in another folder.
        if default is None or isinstance(default, str):
            return text
        try:
            value = float(text) if isinstance(default, float) else yaml.safe_load(text)
        except ValueError, yaml.YAMLError:
            value = None
        if type(value) is not type(default):
            raise UserError(f"-p {name} needs a value like {default!r}, not {text!r}.")
        return value


def code_of(notebook: NotebookNode) -> list[str]:
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def tags_of(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        return yaml.safe_load(path.read_text("utf-8"))
    except yaml.YAMLError as error:
        raise UserError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}") from error


def toc_entries(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Every entry that names a file, in reading order."""
    if "file" in node:
        yield node
    for key in ("parts", "chapters", "sections"):
        for child in node.get(key, []):
            yield from toc_entries(child)


def read_chapters(root: Path) -> list[Chapter]:
    files = [Path(entry["file"]) for entry in toc_entries(read_yaml(root / "_toc.yml"))]
    chapters = [_read(root / file.with_suffix(".py")) for file in files if file.parts[0] == "notebooks"]
    for chapter in chapters:
        check_names(chapter.reads, [other.name for other in chapters], f"chapter for {chapter.name} to read")
    return chapters


def _read(path: Path) -> Chapter:
    try:
        notebook = jupytext.read(path)
        defaults = {
            statement.targets[0].id: ast.literal_eval(statement.value)
            for cell in notebook.cells
            if "parameters" in tags_of(cell)
            for statement in ast.parse(cell.source).body
            if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)
        }
        chapter = Chapter(path.stem, notebook, defaults, **notebook.metadata.get("biasbook", {}))
    except (OSError, SyntaxError, TypeError, ValueError, yaml.YAMLError) as error:
        raise UserError(f"Cannot read the header and parameters of {path}: {first_line(error)}") from error
    check_names([chapter.runs], RUNS, f"way to run {path.name}")
    return chapter
