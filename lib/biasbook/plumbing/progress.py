"""Progress and messages, on standard error."""

import os
import sys
from collections.abc import Iterable

from tqdm import tqdm  # Not tqdm.auto, whose widget would end up in the page.

from biasbook.plumbing import record

# A build sets this for its kernels, whose standard error it copies to the terminal.
SHOW_VARIABLE = "BIASBOOK_PROGRESS"


def progress(total: int | None, unit: str, items: Iterable[object] | None = None) -> tqdm:
    watched = sys.stderr.isatty() or bool(os.environ.get(SHOW_VARIABLE))
    return tqdm(
        items,
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        delay=1,
        leave=False,
        disable=not watched,
        ncols=80,
    )


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def notice(message: str) -> None:
    """Something about the user's input that they must not miss. A build repeats it on the chapter's page."""
    record.note("notices", message)
    tell(message)
