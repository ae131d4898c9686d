"""The `biasbook` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import io
import os
import re
import signal
import sys
from collections.abc import Sequence

import typer

from biasbook.cli import book, corpora, models
from biasbook.errors import UserError
from biasbook.plumbing.startup import hasten

app = typer.Typer(
    help="An executable book on gender bias in language models.",
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    rich_markup_mode=None,
)
for group in (book, models, corpora):
    app.add_typer(group.commands)


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up after `kill` as after Ctrl-C.
    if arguments is None:
        hasten()
    given = list(sys.argv[1:] if arguments is None else arguments)
    if given[:1] == ["probe"]:  # A line of dialogue opens with a dash, and is no option.
        given = [f" {text}" if re.match(r"-(?!-).*\s", text) else text for text in given]
    command = typer.main.get_command(app)
    try:
        # Calling `app` would leave Ctrl-C and a closed pipe to Typer.
        with command.make_context("biasbook", given) as call:
            return command.invoke(call) or 0
    except typer.Exit as stop:  # After --help.
        return stop.exit_code
    except typer.TyperException as error:
        name = failed.command_path if (failed := getattr(error, "ctx", None)) else "biasbook"
        return _fail(f"{error.format_message()}\nSee {name} --help.", status=2)
    except UserError as error:
        return _fail(str(error))
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        return _fail(f"{error.strerror or error}{where}")
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return _fail("Interrupted. Nothing finished is lost.", status=130)


def _fail(message: str, status: int = 1) -> int:
    print(f"biasbook: {message}", file=sys.stderr)
    return status
