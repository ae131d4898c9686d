"""Write into a folder without leaving half a file, and without touching what biasbook did not write."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from biasbook.errors import UserError

LEDGER = ".biasbook-files"


@contextmanager
def sole_use_of(lock_file: Path, refusal: str) -> Iterator[None]:
    """The system frees the lock of a process that is killed."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(lock_file).acquire(timeout=0)
    except Timeout as error:
        raise UserError(refusal) from error
    with lock:
        yield


def write_json(path: Path, content: Any) -> None:
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    draft.replace(path)


def read_json(path: Path) -> Any:
    """None where the file is absent or damaged: the build then redoes the work."""
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def written(folder: Path) -> list[str]:
    """The files that biasbook put in a folder."""
    return read_json(folder / LEDGER) or []


def is_whole(folder: Path) -> bool:
    names = written(folder)
    return bool(names) and all((folder / name).is_file() for name in names)


def publish(draft: Path, folder: Path, seal: str) -> None:
    """Move a finished draft's files into `folder`, and remove those of the version before.

    The `seal` file goes first and returns last, so a folder caught in between is never taken for finished.
    """
    new, old = files_in(draft), set(written(folder))
    for name in new:
        if name not in old and (folder / name).exists():
            raise UserError(
                f"{folder / name} is in the way, and biasbook did not write it. Move it, or write elsewhere."
            )
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / LEDGER, sorted(old.union(new)))
    (folder / seal).unlink(missing_ok=True)
    for name in old.difference(new):
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):  # Only an empty folder goes.
            (folder / name).parent.rmdir()
    for name in sorted(new, key=lambda name: name == seal):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    write_json(folder / LEDGER, new)
