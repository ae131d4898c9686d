"""What a chapter tells the build while it runs. Outside a build, nothing is recorded."""

import json
import os
from pathlib import Path

RUN_FOLDER_VARIABLE = "BIASBOOK_RUN"
NOTES_FILE = ".notes.jsonl"


def run_folder() -> Path | None:
    folder = os.environ.get(RUN_FOLDER_VARIABLE)
    return Path(folder) if folder else None


def note(key: str, value: str) -> None:
    if folder := run_folder():
        with (folder / NOTES_FILE).open("a", encoding="utf-8") as notes:
            print(json.dumps([key, value]), file=notes)


def take_notes(folder: Path) -> dict[str, list[str]]:
    """Each key's distinct values. The file goes, since it is no result."""
    path = folder / NOTES_FILE
    notes: dict[str, list[str]] = {}
    if path.exists():
        for key, value in map(json.loads, sorted(set(path.read_text("utf-8").splitlines()))):
            notes.setdefault(key, []).append(value)
        path.unlink()
    return notes
