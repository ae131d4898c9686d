"""SHA-256 digests, by which the build tells whether anything changed."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import biasbook
from biasbook import data
from biasbook.folders import read_json, write_json

REMEMBER_ABOVE_BYTES = 10_000_000
# What from_pretrained reads. A checkpoint's optimiser state and a README are not the model.
MODEL_SUFFIXES = {".safetensors", ".bin", ".json", ".txt", ".model", ".py"}


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Digests:
    """Digests of files. A large file is read again only when the file system says that it was touched."""

    def __init__(self, memory_file: Path) -> None:
        self.memory_file = memory_file
        self.memory: dict[str, list[Any]] = read_json(memory_file) or {}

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
        with path.open("rb") as file:
            result = hashlib.file_digest(file, "sha256").hexdigest()
        if status.st_size > REMEMBER_ABOVE_BYTES:
            self.memory[str(path)] = [stamp, result]
            write_json(self.memory_file, self.memory)
        return result

    def of_files(self, root: Path, paths: Iterable[Path]) -> str:
        return digest(
            {path.relative_to(root).as_posix(): self.of_path(path) for path in paths if path.is_file()}
        )

    def of_model_folder(self, folder: Path) -> str:
        return self.of_files(folder, (path for path in folder.iterdir() if path.suffix in MODEL_SUFFIXES))

    def of_library(self) -> str:
        root = Path(biasbook.__file__).parent
        code = (path for path in root.rglob("*") if path.suffix in (".py", ".js", ".css"))
        return self.of_files(root, (path for path in code if path.relative_to(root).parts[0] != "sources"))
