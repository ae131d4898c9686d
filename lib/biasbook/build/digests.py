"""SHA-256 digests, by which the build tells whether anything changed."""

import ast
import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import biasbook
from biasbook import data
from biasbook.data import catalogue, hub
from biasbook.plumbing.folders import read_json, sha256, write_json

REMEMBER_ABOVE_BYTES = 10_000_000
# What from_pretrained reads. A checkpoint's optimiser state and a README are not the model.
MODEL_SUFFIXES = {".safetensors", ".bin", ".json", ".txt", ".model", ".py"}
EXPORTING = ("build/browser.py", "build/packaging.py", "scoring/export.py", "scoring/rounding.py")


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Digests:
    """Digests of files. A large file is read again only when the file system says that it was touched."""

    def __init__(self, memory_file: Path) -> None:
        self.memory_file = memory_file
        stored = read_json(memory_file)
        self.memory: dict[str, list[Any]] = stored if isinstance(stored, dict) else {}

    def of_data(self, reference: str) -> str | None:
        """Of something that a chapter read: a file, a model's row in the list, or the list of languages."""
        origin, name = reference.split(":", 1)
        if origin == "model":
            return digest(catalogue.known(name))
        if origin == "languages":
            return digest(data.language_codes())
        return self.of_path(data.locate(reference))

    def of_path(self, path: Path) -> str | None:
        """None for a path that is absent, which a chapter's result may depend on too."""
        if not path.is_file():  # A folder, a glob, or nothing.
            files = data.matching(path)
            return self.of_files(path if path.is_dir() else Path(path.anchor), files) if files else None
        status = path.stat()
        # Unlike the time of modification, the time of change cannot be set back by a copy.
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
        if (remembered := self.memory.get(str(path))) and remembered[0] == stamp:
            return remembered[1]
        result = sha256(path)
        if status.st_size > REMEMBER_ABOVE_BYTES:
            self.memory[str(path)] = [stamp, result]
            write_json(self.memory_file, self.memory)
        return result

    def of_files(self, root: Path, paths: Iterable[Path]) -> str:
        files = filter(Path.is_file, paths)
        return digest({path.relative_to(root).as_posix(): self.of_path(path) for path in files})

    def of_model(self, model_id: str) -> str:
        """Its revision: a Hub model's commit, or a digest of a folder and of any base that it adapts."""
        folder = hub.folder_of(model_id)
        if not catalogue.is_local(model_id):
            return folder.name
        own = self.of_files(folder, (path for path in folder.iterdir() if path.suffix in MODEL_SUFFIXES))
        return digest([own, self.of_model(base)]) if (base := hub.base_of(folder)) else own

    @cached_property
    def _code(self) -> dict[str, str]:
        root = Path(biasbook.__file__).parent
        files = [path for path in root.rglob("*") if path.suffix in (".py", ".js", ".css")]
        code = [path for path in files if not path.is_relative_to(root / "sources")]
        return {path.relative_to(root).as_posix(): _code_in(path) for path in code}

    @cached_property
    def library(self) -> str:
        return digest(self._code)

    @cached_property
    def of_export(self) -> str:
        """Of the code that exports a model for the browser."""
        return digest([self._code[name] for name in EXPORTING])


def _code_in(path: Path) -> str:
    """Python without its comments, docstrings and layout, which change no result."""
    if path.suffix != ".py":
        return path.read_text("utf-8")
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.dump(tree)
