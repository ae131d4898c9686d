"""The `biasbook` command. Each handler imports what it needs, so that `--help` answers at once."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from biasbook.errors import UserError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee {self.prog} --help.\n")


def parser() -> Parser:
    top = Parser(prog="biasbook", description="An executable book on gender bias in language models.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    about = "execute the chapters that are out of date, then compile the HTML"
    command = commands.add_parser("build", help=about, description=about)
    command.set_defaults(handler=build)
    add = command.add_argument
    add(
        "--model",
        action="append",
        default=[],
        metavar="ID",
        help="add a Hub id or a local folder to the book",
    )
    add("--preset", choices=["default", "thesis"], help="add a set of models")
    add("--language", metavar="no|en", help="the language of the named models, or of all if none is named")
    add("--chapter", action="append", default=[], metavar="NAME", help="execute only this and its summaries")
    add(
        "--skip",
        action="append",
        default=[],
        metavar="NAME",
        help="leave a chapter out, until --chapter names it",
    )
    add("--drop", action="append", default=[], metavar="ID", help="take a model out of the book")
    add(
        "-p",
        dest="parameters",
        action="append",
        default=[],
        nargs=2,
        metavar=("NAME", "VALUE"),
        help="set a chapter parameter",
    )
    _add_data_option(command)
    add(
        "--out",
        type=Path,
        default=Path("_build"),
        metavar="DIR",
        help="where the book goes (default: _build)",
    )
    add("--fresh", action="store_true", help="execute chapters even if they are up to date")
    add("--trust-remote-code", action="store_true", help="let the named models run their own Python code")

    about = "score the blank in one sentence, or in one sentence per word"
    command = commands.add_parser("probe", help=about, description=about)
    command.set_defaults(handler=probe)
    add = command.add_argument
    add("sentence", help="_ is the blank, and {} the slot for a word")
    add("--model", required=True, metavar="ID", help="a Hub id or a local folder, masked or causal")
    add(
        "--language",
        metavar="no|en",
        help="chooses the targets; needed for a model that is not in data/models.csv",
    )
    add(
        "--targets",
        nargs=2,
        metavar=("MALE", "FEMALE"),
        help="the words to compare (default: the two pronouns)",
    )
    add("--words", type=Path, metavar="FILE", help="a text, CSV or xlsx list of words for the slot")
    add("--fast", action="store_true", help="use reduced precision where the hardware gains from it")
    add("--format", choices=["table", "csv"], default="table")
    add("--trust-remote-code", action="store_true", help="let the model run its own Python code")

    about = "count gendered words in a corpus"
    command = commands.add_parser("count", help=about, description=about)
    command.set_defaults(handler=count)
    add = command.add_argument
    add("paths", nargs="+", metavar="PATH", help="a file, a folder, a glob or the name of a public set")
    add("--by", metavar="FIELD", help="count apart for each value of this field; 'file' for each file")
    add("--format", choices=["table", "csv"], default="table")
    _add_corpus_options(command)

    about = "write a gender-swapped copy of a text, JSON Lines, CSV or Parquet corpus"
    command = commands.add_parser("swap", help=about, description=about)
    command.set_defaults(handler=swap)
    add = command.add_argument
    add("input", metavar="IN", help="a file, a folder or a glob")
    add("output", metavar="OUT", help="the new file, or the new folder for several files")
    add("--to", choices=["opposite", "female", "male"], default="opposite")
    add("--overwrite", action="store_true", help="replace the file OUT if it exists")
    _add_corpus_options(command)

    about = "get the public data sets, checked by SHA-256"
    command = commands.add_parser("download", help=about, description=about)
    command.set_defaults(handler=download)
    command.add_argument("names", nargs="*", metavar="NAME", help="default: all that the book uses")
    _add_data_option(command)
    return top


def _add_data_option(command: argparse.ArgumentParser) -> None:
    about = "the folder of the public data (default: $BIASBOOK_DATA, else your cache)"
    command.add_argument("--data", type=Path, metavar="DIR", help=about)


def _add_corpus_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--language", required=True, metavar="no|en")
    add(
        "--text-field",
        "--column",
        metavar="NAME",
        help="the field or column with the text (default: text, article)",
    )
    add("--encoding", metavar="NAME", help="such as iso-8859-1 (default: told from the start of each file)")
    add("--scheduler", metavar="ADDRESS", help="spread the files over the Dask cluster with this scheduler")
    _add_data_option(command)


def _use_data_folder(options: argparse.Namespace) -> None:
    if folder := getattr(options, "data", None):
        from biasbook.data import PUBLIC_FOLDER_VARIABLE

        if not folder.is_dir() and options.handler is not download:
            raise UserError(f"--data {folder} is not a folder.")
        os.environ[PUBLIC_FOLDER_VARIABLE] = str(folder.absolute())


def build(options: argparse.Namespace) -> int:
    from biasbook.build import Request, build_book

    request = Request(
        models=options.model,
        preset=options.preset,
        language=options.language,
        chapters=options.chapter,
        skip=options.skip,
        drop=options.drop,
        parameters=dict(options.parameters),
        fresh=options.fresh,
        trust_remote_code=options.trust_remote_code,
    )
    outcome = build_book(options.out, request)
    if outcome.index:
        print(f"Open the book at {outcome.index}")
    for problem in outcome.problems:
        print(f"biasbook: {problem}", file=sys.stderr)
    return 1 if outcome.problems else 0


def probe(options: argparse.Namespace) -> int:
    from biasbook import catalogue, data, wordlist
    from biasbook.sentences import Sentence

    # Every check that needs no model comes before the slow imports.
    Sentence.parse(options.sentence, with_slot=options.words is not None)
    words = wordlist.read_words(options.words) if options.words else None
    model_id = catalogue.canonical(options.model)
    catalogue.config_file(model_id)
    if options.targets:
        targets = data.Targets(*options.targets)
    else:
        pronouns = data.language(options.language or catalogue.language_of(model_id)).targets
        targets = data.Targets(pronouns.male, pronouns.female)

    from biasbook import models, tables, terminal
    from biasbook.measures import probe as measure

    model = models.load(model_id, trust_remote_code=options.trust_remote_code)
    show_top = words is None and options.format == "table"
    scores = measure.probe(model, options.sentence, targets, words, top=5 * show_top, fast=options.fast)
    print(tables.to_csv(scores) if options.format == "csv" else terminal.probe_table(scores, targets), end="")
    for remark in terminal.probe_remarks(scores, targets, options.fast):
        print(remark, file=sys.stderr)
    return 0


def count(options: argparse.Namespace) -> int:
    from biasbook import tables, terminal
    from biasbook.corpus import counting

    counts = counting.count(options.paths, options.language, options.by, **_reading(options))
    print(tables.to_csv(counts.words()) if options.format == "csv" else terminal.count_tables(counts), end="")
    return 0


def swap(options: argparse.Namespace) -> int:
    from biasbook.corpus.rewriting import swap_files

    arguments = options.input, options.output, options.language, options.to
    swap_files(*arguments, overwrite=options.overwrite, **_reading(options))
    print(f"Wrote {options.output}", file=sys.stderr)
    return 0


def _reading(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("text_field", "encoding", "scheduler")}


def download(options: argparse.Namespace) -> int:
    from biasbook import data
    from biasbook.download import download

    download(options.names)
    print(f"The public data is in {data.public_folder()}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up after `kill` as after Ctrl-C.
    try:
        _use_data_folder(options)
        return options.handler(options)
    except UserError as error:
        print(f"biasbook: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        print(
            f"biasbook: {error.strerror or error}{f': {error.filename}' if error.filename else ''}",
            file=sys.stderr,
        )
        return 1
    except KeyboardInterrupt:
        print("\nbiasbook: Interrupted. Nothing finished is lost.", file=sys.stderr)
        return 130
