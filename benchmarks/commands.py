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


def widget():
    from biasbook.widgets.live import Playground

    box = Playground("google-bert/bert-base-multilingual-cased").sentences[0]
    sentences = iter(f"_ er {row['title']}." for row in data.rows("no/occupations.csv"))
    yield Row(
        "Live playground, mBERT, one sentence", best_of(5, lambda: setattr(box, "value", next(sentences)))[0]
    )
