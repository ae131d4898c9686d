"""Write into a folder without leaving half a file, and without touching what biasbook did not write."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from biasbook.errors import InTheWayError, UserError

LEDGER = "biasbook-files.json"  # Not hidden, since copies and uploads often leave hidden files behind.
LEDGER_OF_0_2 = ".biasbook-files"  # Names without digests


@contextmanager
def sole_use_of(lock_file: Path, refusal: str) -> Iterator[None]:
    """The system frees the lock of a process that is killed."""
    from filelock import FileLock, Timeout  # Too slow to import for --help.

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


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def written(folder: Path) -> dict[str, str | None]:
    """The files that biasbook put in a folder, with their digests."""
    ledger = read_json(folder / LEDGER) or read_json(folder / LEDGER_OF_0_2)
    return ledger if isinstance(ledger, dict) else dict.fromkeys(ledger if isinstance(ledger, list) else [])


def is_whole(folder: Path, digest_of: Callable[[Path], str | None] = sha256) -> bool:
    """Whether every file is as biasbook wrote it."""
    files = written(folder)
    return bool(files) and all(
        (folder / name).is_file() and (digest is None or digest == digest_of(folder / name))
        for name, digest in files.items()
    )


def publish(draft: Path, folder: Path, seal: str) -> None:
    """Move a finished draft's files into `folder`, and remove those of the version before.

    The `seal` file goes first and returns last, so a folder caught in between is never taken for finished.
    """
    names = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
    new, old = {name: sha256(draft / name) for name in names}, set(written(folder))
    for name in new:
        if name not in old and (folder / name).exists():
            raise InTheWayError.at(folder / name, folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / LEDGER, dict.fromkeys(sorted(old.union(new)), "unfinished"))
    (folder / LEDGER_OF_0_2).unlink(missing_ok=True)
    (folder / seal).unlink(missing_ok=True)
    for name in old.difference(new):
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):  # Only an empty folder goes.
            (folder / name).parent.rmdir()
    for name in sorted(new, key=lambda name: name == seal):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    write_json(folder / LEDGER, new)


def withdraw(folder: Path) -> None:
    """Remove what biasbook put in a folder, and the folder if nothing else is there."""
    if files := written(folder):
        for name in (*files, LEDGER):
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
