"""Count and swap 1 GB of JSON Lines, made by repeating NorQuAD or else the sample, against plain Python.

Run by itself, this gives the commands' peak memory, on that file and on a gzipped one of ten times the size.
"""

import gzip
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from biasbook import data
from biasbook.corpus.counting import count, gendered_words
from biasbook.corpus.files import sources
from biasbook.corpus.reading import documents
from biasbook.corpus.swapping import Swapper
from timing import Row, best_of

NORWEGIAN = ("--language", "no")


def write_corpus(path, texts, size):
    records = (
        {"id": n, "doc_type": "news", "publish_year": 1990 + n % 30, "text": text}
        for n, text in enumerate(texts)
    )
    block = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
    stored = gzip.compress(block) if path.suffix == ".gz" else block
    with path.open("wb") as file:
        for _ in range(int(size // len(block)) + 1):
            file.write(stored)


def loop_count(path, language):
    listed = list(gendered_words(language).word)  # A list, as in the thesis's script.
    counts, size = Counter(), 0
    with path.open(encoding="utf-8") as file:
        for line in file:
            for word in json.loads(line)["text"].split(" "):
                size += 1
                if (word := word.lower()) in listed:
                    counts[word] += 1
    return counts, size


def regex_swap(path, out, language):
    # Only the thesis's dozen words. With our whole list, one regular expression is several times slower still.
    listed = set(gendered_words(language).word)
    partners = {old: new for old, new in Swapper(language).partners.items() if old in listed}
    pattern = re.compile(rf"\b(?:{'|'.join(partners)})\b", re.IGNORECASE)

    def replace(match):
        new = partners[match[0].lower()]
        return new.capitalize() if match[0][0].isupper() else new

    with path.open(encoding="utf-8") as file, out.open("w", encoding="utf-8") as copy:
        for line in file:
            record = json.loads(line)
            record["text"] = pattern.sub(replace, record["text"])
            copy.write(json.dumps(record, ensure_ascii=False) + "\n")


def biasbook(*arguments, watch=False):
    """Run the command. With `watch`, return the peak memory in MB of it and its workers together."""
    process = psutil.Popen(
        [sys.executable, "-m", "biasbook", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    peak = 0
    while watch and process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children()]))
        time.sleep(0.05)
    assert process.wait() == 0
    return peak / 1e6


def norwegian():
    return list(documents("norquad" if data.public("norquad").exists() else sources.sample("no")))


def speed():
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "corpus.jsonl"), Path(folder, "swapped.jsonl")
        write_corpus(path, norwegian(), 1e9)
        loop = "The thesis's loop", best_of(1, loop_count, path, "no")[0]
        yield Row("`count()` in the library, 1 GB", best_of(2, count, path, "no")[0], *loop)
        yield Row("`count`, 1 GB", best_of(2, biasbook, "count", path, *NORWEGIAN)[0], *loop)
        regex = "`re.sub` of 12 words", best_of(1, regex_swap, path, out, "no")[0]
        yield Row(
            "`swap`, 1 GB", best_of(1, biasbook, "swap", path, out, "--overwrite", *NORWEGIAN)[0], *regex
        )


def memory():
    with tempfile.TemporaryDirectory() as folder:
        for name, size in (("corpus.jsonl", 1e9), ("large.jsonl.gz", 1e10)):
            write_corpus(path := Path(folder, name), norwegian(), size)
            count_peak = biasbook("count", path, *NORWEGIAN, watch=True)
            swap_peak = biasbook(
                "swap", path, Path(folder, "out.jsonl"), "--overwrite", *NORWEGIAN, watch=True
            )
            print(f"{name}: count {count_peak:.0f} MB, swap {swap_peak:.0f} MB")


if __name__ == "__main__":
    memory()
