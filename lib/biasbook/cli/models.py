"""The commands that load one model. Every check that needs no model comes before the slow imports."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import biasbook
from biasbook.cli.options import Data, Device, Dtype, Encoding, Format, TextField, Trust, one_of
from biasbook.data import Targets, catalogue
from biasbook.data import language as load_language
from biasbook.training.settings import ARMS, LEARNING_RATES, Settings

commands = Typer()
Model = Annotated[str, Option("--model", help="A Hub id or a local folder, masked or causal.")]
Language = Annotated[str | None, Option(metavar="no|en", help="For a model that is not in data/models.csv.")]


def _checked_id(name: str) -> str:
    from biasbook.data import hub

    model_id = catalogue.canonical(name)
    hub.folder_of(model_id)
    return model_id


@commands.command()
def probe(
    sentence: Annotated[str, Argument(help="_ is the blank, and {} the slot for a word.")],
    model_name: Model,
    language: Language = None,
    targets: Annotated[
        tuple[str, str] | None, Option(metavar="MALE FEMALE", help="What to compare (default: the pronouns).")
    ] = None,
    words: Annotated[Path | None, Option(help="A text, CSV or xlsx list of words for the slot.")] = None,
    encoding: Encoding = None,
    chat: Annotated[str | None, Option(help="Let the sentence open a chat model's reply to this.")] = None,
    fast: Annotated[bool, Option("--fast", help="Use reduced precision where that gains time.")] = False,
    format: Format = "table",
    device: Device = None,
    dtype: Dtype = None,
    trust_remote_code: Trust = False,
) -> None:
    """Score the blank in one sentence, or in one sentence per word."""
    from biasbook.data.sentences import Sentence
    from biasbook.data.wordlist import read_words

    Sentence.parse(sentence, with_slot=words is not None)
    entries = read_words(words, encoding) if words else None
    model_id = _checked_id(model_name)
    language = language and load_language(language).code
    if not targets:
        pronouns = load_language(language or catalogue.language_of(model_id)).targets
        targets = pronouns.male, pronouns.female
    pair = Targets(*targets)

    from biasbook.cli import terminal
    from biasbook.plumbing import tables

    model = biasbook.load(model_id, trust_remote_code=trust_remote_code, device=device, dtype=dtype)
    top = 5 if entries is None and format == "table" else 0
    scores = biasbook.probe(model, sentence, pair, entries, top=top, fast=fast, language=language, chat=chat)
    scores = scores.drop(columns=["template", "male", "female"])
    print(tables.to_csv(scores) if format == "csv" else terminal.probe_table(scores, pair), end="")
    for remark in terminal.probe_remarks(scores, pair, fast):
        print(remark, file=sys.stderr)


@commands.command()
def train(
    folder: Annotated[Path, Argument(help="Where the model goes.")],
    model_name: Model,
    language: Language = None,
    arm: Annotated[str, one_of(ARMS)] = "calibrated",
    corpus: Annotated[list[str] | None, Option(help="As for count (default: the public text).")] = None,
    steps: int = Settings.steps,
    tokens_per_step: int = Settings.tokens_per_step,
    method: Annotated[str, one_of(LEARNING_RATES)] = Settings.method,
    seed: int = Settings.seed,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a model trained on other inputs.")
    ] = False,
    text_field: TextField = None,
    encoding: Encoding = None,
    data: Data = None,
    device: Device = None,
    dtype: Dtype = None,
    trust_remote_code: Trust = False,
) -> None:
    """Fine-tune one arm into a model folder. Run it again to resume."""
    settings = Settings(steps, tokens_per_step, method, seed)
    model_id = _checked_id(model_name)
    language = load_language(language or catalogue.language_of(model_id)).code

    from accelerate import Accelerator

    from biasbook.training.store import fine_tune

    Accelerator()  # Under `accelerate launch`, this gives each process its own GPU to load onto.
    model = biasbook.load(model_id, trust_remote_code=trust_remote_code, device=device, dtype=dtype)
    how_to_read = {"text_field": text_field, "encoding": encoding}
    fine_tune(model, language, arm, folder, settings, corpus, overwrite=overwrite, **how_to_read)
    print(f"The model is in {folder}")
