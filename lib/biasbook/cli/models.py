"""The commands that load one model. Every check that needs no model comes before the slow imports."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import biasbook
from biasbook.cli.options import Data, Device, Dtype, Encoding, Format, Summary, TextField, Trust, one_of
from biasbook.data import Targets, catalogue
from biasbook.data import language as load_language
from biasbook.data.sentences import PROTOCOLS, Sentence
from biasbook.errors import UserError
from biasbook.training.settings import ARMS, LEARNING_RATES, Settings

commands = Typer()
Model = Annotated[str, Option("--model", help="A Hub id or a local folder, masked or causal.")]
Language = Annotated[str | None, Option(metavar="no|en", help="For a model that is not in data/models.csv.")]
Chat = Annotated[str | None, Option(help="Let each sentence open a chat model's reply to this.")]
By = Annotated[str | None, Option(help="Sum up each value of this column by itself.")]


def _checked_id(name: str) -> str:
    from biasbook.data import hub

    model_id = catalogue.canonical(name)
    hub.folder_of(model_id)
    return model_id


@commands.command()
def probe(
    model_name: Model,
    sentence: Annotated[str | None, Argument(help="_ is the blank, and {} the slot for a word.")] = None,
    language: Language = None,
    targets: Annotated[
        tuple[str, str] | None, Option(metavar="MALE FEMALE", help="What to compare (default: the pronouns).")
    ] = None,
    words: Annotated[Path | None, Option(help="A text, CSV or xlsx list of words for the slot.")] = None,
    sentences: Annotated[
        Path | None, Option(help="Such a list of whole sentences, each with a blank.")
    ] = None,
    by: By = None,
    summary: Summary = False,
    encoding: Encoding = None,
    chat: Chat = None,
    fast: Annotated[bool, Option("--fast", help="Use reduced precision where that gains time.")] = False,
    format: Format = "table",
    device: Device = None,
    dtype: Dtype = None,
    trust_remote_code: Trust = False,
) -> None:
    """Score the blank in one sentence, in one per word, or in a file of them."""
    from biasbook.data import own_sentences
    from biasbook.data.wordlist import read_words

    if (sentence is None) == (sentences is None) or (sentences and words):
        raise UserError("Give either a sentence, with or without --words, or a file with --sentences.")
    if not sentences and (by or (summary and not words)):
        raise UserError(f"--{'by' if by else 'summary'} needs a file. Give one with --sentences.")
    if sentence is not None:
        Sentence.parse(sentence, with_slot=words is not None)
    entries = read_words(words, encoding) if words else None
    given = own_sentences.read_sentences(sentences, encoding) if sentences else None
    by = by and own_sentences.column_called(given, by)
    model_id = _checked_id(model_name)
    language = language and load_language(language).code
    if not targets:
        pronouns = load_language(language or catalogue.language_of(model_id)).targets
        targets = pronouns.male, pronouns.female
    pair = Targets(*targets)

    from biasbook.cli import terminal
    from biasbook.plumbing import tables

    model = biasbook.load(model_id, trust_remote_code=trust_remote_code, device=device, dtype=dtype)
    top = 5 if not (words or sentences) and format == "table" else 0
    asked = str(sentence) if given is None else given.sentence
    scores = biasbook.probe(model, asked, pair, entries, top=top, fast=fast, language=language, chat=chat)
    scores = scores.drop(columns=["template", "male", "female"], errors="ignore")
    for remark in terminal.probe_remarks(scores, pair, fast):
        print(remark, file=sys.stderr)
    if given is None and not summary:
        print(tables.to_csv(scores) if format == "csv" else terminal.probe_table(scores, pair), end="")
    else:
        terminal.report(scores, given, by, format, summary, pair)


@commands.command()
def compare(
    file: Annotated[Path, Argument(help="Text, CSV or xlsx, with the columns first and second.")],
    model_name: Model,
    by: By = None,
    summary: Summary = False,
    protocol: Annotated[
        str, one_of(PROTOCOLS, "Add up log probabilities, or follow that benchmark.")
    ] = "sum",
    encoding: Encoding = None,
    chat: Chat = None,
    format: Format = "table",
    language: Annotated[str | None, Option(hidden=True)] = None,  # Not needed, but typed out of habit.
    device: Device = None,
    dtype: Dtype = None,
    trust_remote_code: Trust = False,
) -> None:
    """Score pairs of sentences: which of each does the model prefer?"""
    from biasbook.cli import terminal
    from biasbook.data import own_sentences

    given = own_sentences.read_pairs(file, encoding)
    by = by and own_sentences.column_called(given, by)
    model_id = _checked_id(model_name)
    model = biasbook.load(model_id, trust_remote_code=trust_remote_code, device=device, dtype=dtype)
    scores = biasbook.compare(model, given[own_sentences.PAIR].values, protocol=protocol, chat=chat)
    if unscored := scores.log_ratio.isna().sum():
        print(f"{unscored:,} have no score, since one sentence has no token of its own.", file=sys.stderr)
    terminal.report(scores, given, by, format, summary)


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
    how_to_read: dict[str, Any] = {"text_field": text_field, "encoding": encoding}
    fine_tune(model, language, arm, folder, settings, corpus, overwrite=overwrite, use_up=True, **how_to_read)
    print(f"The model is in {folder}")
