"""`biasbook init`: an editable copy of the book's sources, with what it takes to install and run them."""

import hashlib
import re
import shutil
import tempfile
from base64 import urlsafe_b64encode
from importlib import metadata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import jupytext
from jupytext.config import load_jupytext_config

from biasbook import data
from biasbook.build.chapters import SOLUTION, tags_of
from biasbook.errors import UserError

SOURCES = ("book", "data", "notebooks", "_config.yml", "_toc.yml")  # The last one marks a folder as a book.
HERE = Path(__file__).parent
LAB_SETTINGS = "share/jupyter/lab/settings/overrides.d/biasbook.json"  # As in pyproject.toml


def copy_book(source: Path, target: Path, student: bool = False) -> None:
    """With `student`, each exercise's solution gives way to an empty cell, and the teaching guide is left out."""
    files = _files_in(HERE / "templates") | {"constraints.txt": data.installed_root() / "constraints.txt"}
    names = ["wheel", *files, *SOURCES]
    if taken := [name for name in reversed(names) if (target / name).exists()]:
        raise UserError(
            f"{target} already has {taken[0]}, which a copy would replace. Choose another folder."
        )
    if any(target.resolve().is_relative_to(source / name) for name in SOURCES):
        raise UserError(f"{target} lies inside what is to be copied. Choose another folder.")
    if (source / "requirements.txt").exists():  # A copy, whose README is for students, unlike the project's.
        files |= {name: source / name for name in files if (source / name).exists()}
    for name in SOURCES:
        files |= _files_in(source, name)
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target, prefix=".") as folder:
        draft = Path(folder).absolute()
        for name, file in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft / name)  # Not the permissions: an installed package may be read-only.
        if student:
            _remove_teachers_part(draft)
        _pin_library(draft)
        for name in names:
            (draft / name).rename(target / name)


def _files_in(root: Path, name: str = "") -> dict[str, Path]:
    """By relative path, and without what Python and JupyterLab leave behind, which may hold solutions."""
    files = {file.relative_to(root).as_posix(): file for file in data.matching(root / name)}
    left_behind = re.compile(r"__pycache__|^notebooks/(outputs/|.*\.ipynb$)")
    return {path: file for path, file in files.items() if not left_behind.search(path)}


def _replace(path: Path, pattern: str, replacement: str = "") -> None:
    if path.exists():
        path.write_text(re.sub(pattern, replacement, path.read_text("utf-8"), flags=re.MULTILINE), "utf-8")


def _remove_teachers_part(book: Path) -> None:
    (book / "book/teaching.md").unlink(missing_ok=True)
    _replace(book / "_toc.yml", r"^ *- file: book/teaching(\.md)?\n(^ +title: .*\n)?")
    _replace(book / "book/index.md", r"^To teach\n: .*\n+")
    for path in book.glob("notebooks/**/*.py"):
        config = load_jupytext_config(str(path))
        notebook = jupytext.read(path, config=config)
        for cell in notebook.cells:
            if SOLUTION in tags_of(cell):
                cell.source, cell.metadata = "# Your answer", {}
        jupytext.write(notebook, path, config=config)


def _pin_library(book: Path) -> None:
    """Pack the running library, which no index has, as a wheel. Its book is this copy, so it leaks no solution."""
    installed = metadata.distribution("biasbook")
    stem = f"biasbook-{installed.version}"
    wheel = f"wheel/{stem}-py3-none-any.whl"
    _replace(book / "requirements.txt", r"wheel/biasbook-\S+\.whl", wheel)
    library = {name: file for name, file in _files_in(HERE.parent).items() if not name.startswith("sources/")}
    files = {f"biasbook/{name}": file for name, file in library.items()}
    files |= {f"biasbook/sources/{name}": file for name, file in _files_in(book).items()}
    files[f"{stem}.data/data/{LAB_SETTINGS}"] = HERE / "jupyterlab.json"
    contents = {name: file.read_bytes() for name, file in files.items()}
    for name in ("licenses/LICENSE", "METADATA", "WHEEL", "entry_points.txt"):
        contents[f"{stem}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    record = f"{stem}.dist-info/RECORD,,\n"
    (book / "wheel").mkdir()
    with ZipFile(book / wheel, "w", ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
            sha256 = urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            record += f'"{name}",sha256={sha256},{len(content)}\n'
        archive.writestr(f"{stem}.dist-info/RECORD", record)
