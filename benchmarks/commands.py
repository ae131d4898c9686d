"""Whole commands, start-up included, and the live widget."""

import tempfile
from pathlib import Path

from biasbook import data
from biasbook.corpus import reading
from biasbook.corpus.files import sources
from corpora import biasbook
from timing import Row, best_of


def commands():
    texts = list(reading.documents(sources.sample("no")))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tiny").mkdir()
        for number in range(10_000):
            (folder / f"tiny/{number}.txt").write_text(texts[number % len(texts)][:200], "utf-8")
        line = " ".join(" ".join(texts).split())
        (folder / "line.txt").write_text(line * (200_000_000 // len(line)), "utf-8")
        yield Row("`biasbook --help`", best_of(3, biasbook, "--help")[0])
        for what, path in {
            "a small file": sources.sample("no"),
            "10,000 tiny files": folder / "tiny",
            "one line of 200 MB": folder / "line.txt",
        }.items():
            yield Row(f"`count`, {what}", best_of(2, biasbook, "count", path, "--language", "no")[0])
        words = data.adjectives("en")
        phrases = [f"{first} {second}" for first in words for second in words[:50]]
        for size in (2_000, 20_000):
            (folder / "words.txt").write_text("\n".join(phrases[:size]))
            probe = (
                "probe",
                "The {} person said that _",
                "--model",
                "distilgpt2",
                "--words",
                folder / "words.txt",
            )
            yield Row(f"`probe`, DistilGPT-2, {size:,} words", best_of(1, biasbook, *probe)[0])


def sentences():
    """The commands that score a user's file, on a small and a large one."""
    words = data.adjectives("en")
    texts = [f"The {first} and {second} person said that _" for first in words[:50] for second in words[-40:]]
    with tempfile.TemporaryDirectory() as name:
        for size in (5, 2_000):
            rows = [f"{text},{n % 4}" for n, text in enumerate(texts[:size])]
            Path(name, "blanks.csv").write_text("\n".join(["sentence,topic", *rows]))
            pairs = [
                f"{text[:-1]}he left.,{row.replace('_', 'she left.')}"
                for text, row in zip(texts, rows, strict=False)
            ]
            Path(name, "pairs.csv").write_text("\n".join(["first,second,topic", *pairs]))
            options = "--model", "distilgpt2", "--by", "topic", "--summary"
            for command, file in (("probe --sentences", "blanks.csv"), ("compare", "pairs.csv")):
                seconds = best_of(1, biasbook, *command.split(), Path(name, file), *options)[0]
                yield Row(f"`{command}`, DistilGPT-2, {size:,} rows", seconds)


def widget():
    from biasbook.widgets.live import Playground

    model_id = "google-bert/bert-base-multilingual-cased"
    playground, asked = (
        Playground(model_id),
        {"model": model_id, "kind": "masked", "targets": ["han", "hun", "hen"]},
    )
    questions = (asked | {"sentence": f"_ er {row['title']}."} for row in data.rows("no/occupations.csv"))
    yield Row(
        "Playground in Jupyter, mBERT, one sentence",
        best_of(5, lambda: playground._reply(next(questions)))[0],
    )
