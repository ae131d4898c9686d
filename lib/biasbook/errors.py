"""Mistakes that a user can mend. Their message names the cause and the remedy, and needs no traceback."""


class UserError(Exception):
    """Something in the user's input is wrong."""


class ModelError(UserError):
    """A model cannot be had, or cannot fill a blank."""


class InTheWayError(UserError):
    """We never replace a file unless we know that we wrote it."""

    @classmethod
    def at(cls, file: object, folder: object) -> "InTheWayError":
        return cls(
            f"{file} is in the way, and biasbook has no record of writing it. Move it or, if it came from biasbook, "
            f"delete the folder {folder}."
        )


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def quoted(text: str, limit: int = 60) -> str:
    """User text for a message, cut short so that the message stays one line."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
