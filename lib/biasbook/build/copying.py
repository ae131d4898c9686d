"""`biasbook init`: an editable copy of the book's sources."""

import shutil
import tempfile
from pathlib import Path

import jupytext

from biasbook import data
from biasbook.build.chapters import SOLUTION, tags_of
from biasbook.errors import UserError

SOURCES = ("book", "data", "notebooks", "_config.yml", "_toc.yml")  # The last one marks a folder as a book.


def copy_book(source: Path, target: Path, student: bool = False) -> None:
    """With `student`, each exercise's solution gives way to an empty cell."""
    if taken := [name for name in SOURCES if (target / name).exists()]:
        raise UserError(
            f"{target} already has {taken[0]}, which a copy would replace. Choose another folder."
        )
    if any(target.resolve().is_relative_to(source / name) for name in SOURCES):
        raise UserError(f"{target} lies inside what is to be copied. Choose another folder.")
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target, prefix=".") as draft:
        for file in (file for name in SOURCES for file in [source / name, *data.matching(source / name)]):
            copy = Path(draft, file.relative_to(source))
            if file.is_file() and "__pycache__" not in file.parts:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)  # Without the permissions: an installed package may be read-only.
                if student and copy.suffix == ".py":
                    _remove_solutions(copy)
        for name in SOURCES:
            Path(draft, name).rename(target / name)


def _remove_solutions(path: Path) -> None:
    notebook = jupytext.read(path)
    for cell in notebook.cells:
        if SOLUTION in tags_of(cell):
            cell.source, cell.metadata = "# Your answer", {}
    jupytext.write(notebook, path)
