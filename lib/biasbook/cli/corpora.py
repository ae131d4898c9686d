"""The commands that need a corpus and no model."""

import sys
from typing import Annotated

from typer import Argument, Option, Typer

from biasbook.cli.options import Data, Encoding, Format, Summary, TextField, one_of

commands = Typer()
Language = Annotated[str, Option(metavar="no|en")]
Scheduler = Annotated[str | None, Option(help="Spread the files over the Dask cluster at this address.")]


@commands.command()
def count(
    paths: Annotated[list[str], Argument(help="A file, a folder, a glob or the name of a public set.")],
    language: Language,
    by: Annotated[list[str] | None, Option(help="Count apart by this field, or 'file'. Repeatable.")] = None,
    summary: Summary = False,
    format: Format = "table",
    text_field: TextField = None,
    encoding: Encoding = None,
    scheduler: Scheduler = None,
    data: Data = None,
) -> None:
    """Count gendered words in a corpus."""
    from biasbook.cli import terminal
    from biasbook.corpus import counting
    from biasbook.plumbing import tables

    counts = counting.count(
        paths, language, by, text_field=text_field, encoding=encoding, scheduler=scheduler
    )
    if format == "table" and not summary:
        print(terminal.count_tables(counts), end="")
    else:
        table = counts.summary() if summary else counts.words()
        print(tables.to_csv(table) if format == "csv" else terminal.grid(table) + "\n", end="")


@commands.command()
def swap(
    corpus: Annotated[str, Argument(metavar="IN", help="A file, a folder or a glob.")],
    out: Annotated[str, Argument(metavar="OUT", help="The new file, or the new folder for several files.")],
    language: Language,
    to: Annotated[str, one_of(["opposite", "female", "male"])] = "opposite",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file OUT if it exists.")] = False,
    text_field: TextField = None,
    encoding: Encoding = None,
    scheduler: Scheduler = None,
    data: Data = None,
) -> None:
    """Write a gender-swapped copy of a corpus. It may be text, JSON Lines, CSV or Parquet."""
    from biasbook.corpus.rewriting import swap_files

    how_to_read = {"text_field": text_field, "encoding": encoding, "scheduler": scheduler}
    changed = swap_files(corpus, out, language, to, overwrite=overwrite, **how_to_read)
    words = "word" if changed == 1 else "words"
    doubt = "" if changed else " Is the text in that language, and in the field that was read?"
    print(f"Wrote {out}, with {changed:,} {words} changed.{doubt}", file=sys.stderr)
