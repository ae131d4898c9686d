"""Measure gender bias in language models, and build the book that explains how."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from biasbook.plumbing.startup import importing

if TYPE_CHECKING:
    from biasbook.measures.probe import probe
    from biasbook.measures.surprisal import compare, surprisal
    from biasbook.models import load

__all__ = ["compare", "load", "probe", "surprisal"]

# Imported on first use, since torch takes seconds and most commands do without it.
_HOMES = {
    "load": "models",
    "probe": "measures.probe",
    "surprisal": "measures.surprisal",
    "compare": "measures.surprisal",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        with importing():
            return getattr(import_module(f"biasbook.{_HOMES[name]}"), name)
    if name in ("catalogue", "debias", "published", "stimuli"):
        raise ImportError(
            f"biasbook.{name} has moved, so this chapter is from an older biasbook. Run biasbook init "
            "in a new folder, and carry your edits over."
        )
    raise AttributeError(f"module 'biasbook' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
