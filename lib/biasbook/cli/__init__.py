"""The `biasbook` command. Each handler imports what it needs, so that `--help` answers at once."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from biasbook.cli.arguments import parser
from biasbook.errors import UserError


def _use_data_folder(options: argparse.Namespace) -> None:
    if folder := getattr(options, "data", None):
        from biasbook.data import PUBLIC_FOLDER_VARIABLE

        if not folder.is_dir() and options.command != "download":
            raise UserError(f"--data {folder} is not a folder.")
        os.environ[PUBLIC_FOLDER_VARIABLE] = str(folder.absolute())


def _loading(options: argparse.Namespace) -> dict[str, str]:
    return {name: value for name in ("device", "dtype") if (value := getattr(options, name))}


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
        loading=_loading(options),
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
    from biasbook import data
    from biasbook.data import catalogue, hub, wordlist
    from biasbook.data.sentences import Sentence

    # Every check that needs no model comes before the slow imports.
    Sentence.parse(options.sentence, with_slot=options.words is not None)
    words = wordlist.read_words(options.words, options.encoding) if options.words else None
    model_id = catalogue.canonical(options.model)
    hub.folder_of(model_id)
    language = options.language and data.language(options.language).code
    if options.targets:
        targets = data.Targets(*options.targets)
    else:
        pronouns = data.language(language or catalogue.language_of(model_id)).targets
        targets = data.Targets(pronouns.male, pronouns.female)

    from biasbook import models
    from biasbook.cli import terminal
    from biasbook.measures import probe as measure
    from biasbook.plumbing import tables

    model = models.load(model_id, trust_remote_code=options.trust_remote_code, **_loading(options))
    show_top = words is None and options.format == "table"
    how = {"fast": options.fast, "language": language, "chat": options.chat}
    scores = measure.probe(model, options.sentence, targets, words, top=5 * show_top, **how)
    scores = scores.drop(columns=["template", "male", "female"])
    print(tables.to_csv(scores) if options.format == "csv" else terminal.probe_table(scores, targets), end="")
    for remark in terminal.probe_remarks(scores, targets, options.fast):
        print(remark, file=sys.stderr)
    return 0


def count(options: argparse.Namespace) -> int:
    from biasbook.cli import terminal
    from biasbook.corpus import counting
    from biasbook.plumbing import tables

    counts = counting.count(options.paths, options.language, options.by, **_reading(options))
    print(tables.to_csv(counts.words()) if options.format == "csv" else terminal.count_tables(counts), end="")
    return 0


def swap(options: argparse.Namespace) -> int:
    from biasbook.corpus.rewriting import swap_files

    arguments = options.input, options.output, options.language, options.to
    changed = swap_files(*arguments, overwrite=options.overwrite, **_reading(options))
    doubt = "" if changed else " Is the text in that language, and in the field that was read?"
    print(
        f"Wrote {options.output}, with {changed:,} {'word' if changed == 1 else 'words'} changed.{doubt}",
        file=sys.stderr,
    )
    return 0


def _reading(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("text_field", "encoding", "scheduler")}


def download(options: argparse.Namespace) -> int:
    from biasbook import data
    from biasbook.data.download import download

    download(options.names)
    print(f"The public data is in {data.public_folder()}")
    return 0


def train(options: argparse.Namespace) -> int:
    from biasbook import data
    from biasbook.data import catalogue, hub
    from biasbook.training.settings import Settings

    settings = Settings(options.steps, options.tokens_per_step, options.method, options.seed)
    model_id = catalogue.canonical(options.model)
    hub.folder_of(model_id)
    language = data.language(options.language or catalogue.language_of(model_id)).code

    from accelerate import Accelerator

    from biasbook import models
    from biasbook.training.store import fine_tune

    Accelerator()  # Under `accelerate launch`, this gives each process its own GPU to load onto.
    model = models.load(model_id, trust_remote_code=options.trust_remote_code, **_loading(options))
    how = {"overwrite": options.overwrite, "text_field": options.text_field, "encoding": options.encoding}
    fine_tune(model, language, options.arm, options.folder, settings, options.corpus, **how)
    print(f"The model is in {options.folder}")
    return 0


def serve(options: argparse.Namespace) -> int:
    from biasbook.cli.serve import HOST, BookServer

    with BookServer(options.out, options.port, **_loading(options)) as server, suppress(KeyboardInterrupt):
        print(f"Open the book at http://{HOST}:{server.server_port}/ and stop it with Ctrl-C.", flush=True)
        server.serve_forever()
    return 0


def init(options: argparse.Namespace) -> int:
    from biasbook import data
    from biasbook.build.copying import copy_book

    # A teacher's student copy should carry the teacher's edits.
    copy_book(
        data.source_root() if options.student else data.installed_root(), options.folder, options.student
    )
    print(f"The book's sources are in {options.folder}. Run biasbook build there.")
    return 0


HANDLERS = {
    handler.__name__: handler for handler in (build, probe, count, swap, train, serve, download, init)
}


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up after `kill` as after Ctrl-C.
    try:
        _use_data_folder(options)
        return HANDLERS[options.command](options)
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
