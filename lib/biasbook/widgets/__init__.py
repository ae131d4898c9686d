"""The playground: one front end, in web/, for the book's pages, `biasbook serve` and Jupyter."""

from importlib.resources import files


def web(*names: str) -> str:
    """These files of the front end, as one text."""
    return "\n".join((files(__package__) / "web" / name).read_text("utf-8") for name in names)


def front_end(host: str) -> str:
    return web("view.js", "card.js", "controls.js", f"{host}.js")
