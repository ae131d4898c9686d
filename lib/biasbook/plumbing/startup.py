"""A third of the time that torch and transformers take to import goes on searching for garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def hasten() -> None:
    """For a process that is ours alone: a command, or a build's kernel."""
    gc.set_threshold(100_000)


@contextmanager
def importing() -> Iterator[None]:
    """For the user's own process, which is left as it was."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
