"""Mistakes that a user can mend. Their message names the cause and the remedy, and needs no traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Something in the user's input is wrong."""


class ModelError(UserError):
    """A model cannot be had, or cannot fill a blank."""


class InTheWayError(UserError):
    """We never replace a file unless we know that we wrote it."""

    @classmethod
    def at(cls, file: object, folder: object) -> InTheWayError:
        return cls(
            f"{file} is in the way, and biasbook has no record of writing it. Move it or, if it came from biasbook, "
            f"delete the folder {folder}."
        )


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def quoted(text: str, limit: int = 60) -> str:
    """User text for a message, cut short so that the message stays one line."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def check_names(given: Iterable[str], known: Iterable[str], what: str) -> None:
    choices = sorted(set(known))
    for name in given:
        if name not in choices:
            close = difflib.get_close_matches(str(name), choices, 1)
            remedy = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices) or 'none'}."
            raise UserError(f"There is no {what} called {name!r}. {remedy}")
