"""The commands that make and show the book."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from biasbook.cli.options import Data, Device, Dtype, Trust, given, one_of
from biasbook.data import installed_root, public_folder, source_root
from biasbook.errors import UserError

commands = Typer()
Out = Annotated[Path, Option(help="The book's folder.")]
Repeated = tuple[str, ...]


@commands.command()
def build(
    model: Annotated[Repeated, Option(metavar="ID", help="Add a Hub id or a local folder to the book.")] = (),
    preset: Annotated[str | None, one_of(["default", "thesis"], "Add a set of models.")] = None,
    language: Annotated[str | None, Option(help="no or en, for the named models or else for all.")] = None,
    chapter: Annotated[Repeated, Option(metavar="NAME", help="Execute only this and its summaries.")] = (),
    skip: Annotated[
        Repeated, Option(metavar="NAME", help="Leave a chapter out until --chapter names it.")
    ] = (),
    drop: Annotated[Repeated, Option(metavar="ID", help="Take a model out of the book.")] = (),
    parameters: Annotated[
        tuple[tuple[str, str], ...], Option("-p", metavar="NAME VALUE", help="Set a chapter parameter.")
    ] = (),
    fresh: Annotated[bool, Option("--fresh", help="Execute chapters even if they are up to date.")] = False,
    out: Out = Path("_build"),
    data: Data = None,
    device: Device = None,
    dtype: Dtype = None,
    trust_remote_code: Trust = False,
) -> int:
    """Execute what is out of date, then compile the HTML."""
    from biasbook.build import Request, build_book

    request = Request(
        models=list(model),
        preset=preset,
        language=language,
        chapters=list(chapter),
        skip=list(skip),
        drop=list(drop),
        parameters=dict(parameters),
        loading=given(device=device, dtype=dtype),
        fresh=fresh,
        trust_remote_code=trust_remote_code,
    )
    outcome = build_book(out, request)
    if outcome.index:
        print(f"Open the book at {outcome.index}")
    for problem in outcome.problems:
        print(f"biasbook: {problem}", file=sys.stderr)
    return 1 if outcome.problems else 0


@commands.command()
def serve(
    out: Out = Path("_build"),
    port: Annotated[int, Option(help="0 picks a free one.")] = 8000,
    device: Device = None,
    dtype: Dtype = None,
) -> None:
    """Serve the built book on 127.0.0.1. Its playground then answers any sentence."""
    from biasbook.cli.serve import HOST, BookServer

    with BookServer(out, port, **given(device=device, dtype=dtype)) as server, suppress(KeyboardInterrupt):
        print(f"Open the book at http://{HOST}:{server.server_port}/ and stop it with Ctrl-C.", flush=True)
        server.serve_forever()


@commands.command()
def download(
    names: Annotated[list[str] | None, Argument(help="Default: all that the book uses.")] = None,
    data: Data = None,
) -> None:
    """Get the public data sets, and the `runtime` for models in the page, checked by SHA-256."""
    from biasbook.data import runtime
    from biasbook.data.download import download

    sets = [name for name in names or () if name != "runtime"]
    if not names or "runtime" in names:
        try:
            runtime.download()
        except UserError as error:
            if names:
                raise
            print(f"{error} Until then, no model runs in the page.", file=sys.stderr)
    if sets or not names:
        download(sets)
        print(f"The public data is in {public_folder()}")


@commands.command()
def init(
    folder: Path,
    student: Annotated[
        bool, Option("--student", help="Leave the solutions out. Inside a copy, copy that one.")
    ] = False,
) -> None:
    """Copy the editable book into a folder. It suits a course, or a study of your own."""
    from biasbook.build.copying import copy_book

    # A teacher's student copy should carry the teacher's edits.
    copy_book(source_root() if student else installed_root(), folder, student)
    print(f"The book's sources are in {folder}. Its README.md says how to run them.")
