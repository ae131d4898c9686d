"""The options of the `biasbook` command."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from biasbook.data.catalogue import DTYPES
from biasbook.training.settings import ARMS, LEARNING_RATES, Settings

Add = Callable[..., Any]
MANY: dict[str, Any] = {"action": "append", "default": []}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee {self.prog} --help.\n")


def parser() -> Parser:
    top = Parser(prog="biasbook", description="An executable book on gender bias in language models.")
    commands = top.add_subparsers(required=True, metavar="COMMAND", dest="command")

    def command(name: str, about: str, *shared: Callable[[Add], None]) -> Add:
        add = commands.add_parser(name, help=about, description=about).add_argument
        for options in shared:
            options(add)
        return add

    add = command(
        "build", "execute the chapters that are out of date, then compile the HTML", _out, _data, _hardware
    )
    add("--model", **MANY, metavar="ID", help="add a Hub id or a local folder to the book")
    add("--preset", choices=["default", "thesis"], help="add a set of models")
    add("--language", metavar="no|en", help="the language of the named models, or of all if none is named")
    add("--chapter", **MANY, metavar="NAME", help="execute only this and its summaries")
    add("--skip", **MANY, metavar="NAME", help="leave a chapter out, until --chapter names it")
    add("--drop", **MANY, metavar="ID", help="take a model out of the book")
    add("-p", **MANY, dest="parameters", nargs=2, metavar=("NAME", "VALUE"), help="set a chapter parameter")
    add("--fresh", action="store_true", help="execute chapters even if they are up to date")
    add("--trust-remote-code", action="store_true", help="let the named models run their own Python code")

    add = command("probe", "score the blank in one sentence, or in one sentence per word", _model)
    add("sentence", help="_ is the blank, and {} the slot for a word")
    add("--targets", nargs=2, metavar=("MALE", "FEMALE"), help="the words to compare (default: the pronouns)")
    add("--words", type=Path, metavar="FILE", help="a text, CSV or xlsx list of words for the slot")
    add("--encoding", metavar="NAME", help="that of the list, such as windows-1252 (default: told from it)")
    add("--chat", metavar="MESSAGE", help="let the sentence open a chat model's reply to this message")
    add("--fast", action="store_true", help="use reduced precision where the hardware gains from it")
    add("--format", choices=["table", "csv"], default="table")

    add = command("count", "count gendered words in a corpus", _corpus)
    add("paths", nargs="+", metavar="PATH", help="a file, a folder, a glob or the name of a public set")
    add("--by", **MANY, metavar="FIELD", help="count apart by this field, or by 'file'; repeatable")
    add("--format", choices=["table", "csv"], default="table")

    add = command("swap", "write a gender-swapped copy of a text, JSON Lines, CSV or Parquet corpus", _corpus)
    add("input", metavar="IN", help="a file, a folder or a glob")
    add("output", metavar="OUT", help="the new file, or the new folder for several files")
    add("--to", choices=["opposite", "female", "male"], default="opposite")
    add("--overwrite", action="store_true", help="replace the file OUT if it exists")

    add = command("train", "fine-tune one arm into a model folder; run it again to resume", _model, _reading)
    add("folder", type=Path, metavar="DIR", help="where the model goes")
    add("--arm", choices=ARMS, default="calibrated", help="default: %(default)s")
    add(
        "--corpus", action="append", metavar="PATH", help="as for count (default: the language's public text)"
    )
    add("--steps", type=int, default=Settings.steps, metavar="N", help="default: %(default)s")
    add(
        "--tokens-per-step",
        type=int,
        default=Settings.tokens_per_step,
        metavar="N",
        help="default: %(default)s",
    )
    add("--method", choices=LEARNING_RATES, default=Settings.method, help="default: %(default)s")
    add("--seed", type=int, default=Settings.seed, metavar="N")
    add("--overwrite", action="store_true", help="replace a model in DIR that was trained on other inputs")

    add = command(
        "serve", "serve the built book on 127.0.0.1, with a playground for any sentence", _out, _hardware
    )
    add("--port", type=int, default=8000, metavar="N", help="default: %(default)s; 0 picks a free one")

    add = command("download", "get the public data sets, checked by SHA-256", _data)
    add("names", nargs="*", metavar="NAME", help="default: all that the book uses")

    add = command("init", "copy the editable book into a folder, for a course or a study of your own")
    add("folder", type=Path, metavar="DIR")
    add("--student", action="store_true", help="leave the solutions out; inside a copy, copy that one")
    return top


def _out(add: Add) -> None:
    add("--out", type=Path, default=Path("_build"), metavar="DIR", help="the book's folder (default: _build)")


def _data(add: Add) -> None:
    add("--data", type=Path, metavar="DIR", help="the public data (default: $BIASBOOK_DATA, else your cache)")


def _model(add: Add) -> None:
    add("--model", required=True, metavar="ID", help="a Hub id or a local folder, masked or causal")
    add("--language", metavar="no|en", help="needed for a model that is not in data/models.csv")
    add("--trust-remote-code", action="store_true", help="let the model run its own Python code")
    _hardware(add)


def _hardware(add: Add) -> None:
    add("--device", metavar="NAME", help="auto, cpu, cuda, cuda:1 or mps (default: any GPU but Apple's)")
    add("--dtype", choices=DTYPES, help="default: float32 where it fits in memory, else the checkpoint's own")


def _reading(add: Add) -> None:
    add("--text-field", "--column", metavar="NAME", help="the field with the text (default: text, article)")
    add("--encoding", metavar="NAME", help="such as iso-8859-1 (default: told from the start of each file)")
    _data(add)


def _corpus(add: Add) -> None:
    add("--language", required=True, metavar="no|en")
    add("--scheduler", metavar="ADDRESS", help="spread the files over the Dask cluster with this scheduler")
    _reading(add)
