"""The options that several commands share."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Context, Option

from biasbook.data import PUBLIC_FOLDER_VARIABLE
from biasbook.data.catalogue import DTYPES
from biasbook.errors import UserError


def one_of(choices: Collection[str], help: str | None = None) -> Any:
    def check(value: str) -> str:
        if value not in choices:
            raise BadParameter(f"{value!r} is an invalid choice. Choose {', '.join(choices)}.")
        return value

    return Option(parser=check, metavar="|".join(choices), help=help)


def given(**options: str | None) -> dict[str, str]:
    return {name: value for name, value in options.items() if value}


def _use_folder(context: Context, folder: Path | None) -> None:
    """The library finds the public data through a variable, so no command needs to pass --data on."""
    if folder:
        if not folder.is_dir() and context.command.name != "download":
            raise UserError(f"--data {folder} is not a folder.")
        os.environ[PUBLIC_FOLDER_VARIABLE] = str(folder.absolute())


Data = Annotated[
    Path | None,
    Option(callback=_use_folder, help="The public data (default: $BIASBOOK_DATA, else your cache)."),
]
Device = Annotated[str | None, Option(help="auto, cpu, cuda, cuda:1 or mps (default: any GPU but Apple's).")]
Dtype = Annotated[str | None, one_of(DTYPES, "Default: float32 if it fits in memory, else the checkpoint's.")]
Trust = Annotated[bool, Option("--trust-remote-code", help="Let a named model run its own Python code.")]
Encoding = Annotated[str | None, Option(help="Such as windows-1252 (default: told from each file).")]
TextField = Annotated[
    str | None, Option("--text-field", "--column", help="The field with the text (default: text, article).")
]
Format = Annotated[str, one_of(["table", "csv"])]
Summary = Annotated[bool, Option("--summary", help="Give only a row per group, with its 95% interval.")]
