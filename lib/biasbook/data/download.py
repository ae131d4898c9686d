"""Get the public data sets, each file pinned by commit and checked by SHA-256."""

import logging
from collections.abc import Sequence

import pooch

from biasbook import data
from biasbook.errors import UserError, check_names
from biasbook.plumbing.progress import tell

HOST = "https://raw.githubusercontent.com"


def download(names: Sequence[str] = ()) -> None:
    """The named sets, or all that the book uses. Files that are already right are kept."""
    sets = {row["name"]: row for row in data.rows("public_sets.csv")}
    check_names(names, sets, "public set")
    pooch.get_logger().setLevel(logging.WARNING)
    files = data.rows("public_files.csv")
    for name in names or [name for name, row in sets.items() if row["default"] == "yes"]:
        for file in (file for file in files if file["path"].startswith(f"{name}/")):
            _fetch(file, f"{HOST}/{sets[name]['repository']}/{sets[name]['commit']}/{file['origin']}")
        tell(f"{name}: ready (licence: {sets[name]['licence']})")


def _fetch(file: dict[str, str], url: str) -> None:
    path = data.public_folder() / file["path"]
    if path.exists():
        if pooch.file_hash(str(path)) != file["sha256"]:
            raise UserError(
                f"{path} differs from the pinned file. Move it away, and it will be downloaded again."
            )
        return
    try:
        pooch.retrieve(
            url, file["sha256"], path.name, path.parent, downloader=pooch.HTTPDownloader(timeout=30)
        )
    except ValueError as error:
        raise UserError(f"{url} failed its SHA-256 check, and was not kept. Try again later.") from error
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
        raise UserError(
            f"Cannot download {url} ({cause}). Check the connection, and run this again."
        ) from error
