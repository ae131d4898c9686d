"""Count and swap a large JSON Lines corpus with biasbook and with plain Python, side by side in one run.

    python benchmarks/corpora.py CORPUS --language no [--gigabytes 1] [--memory]

CORPUS is anything that `biasbook count` reads. Its documents are repeated until the file has the size asked for.
biasbook is timed as a whole command, start-up included. `--memory` instead gives its peak memory, on that file and
on a gzipped one of ten times the size.
"""

import argparse
import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from biasbook.corpus.counting import count, gendered_words
from biasbook.corpus.reading import documents
from biasbook.corpus.swapping import Swapper
from timing import best_of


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--language", required=True)
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--memory", action="store_true")
    options = parser.parse_args()
    texts, language = list(documents(options.corpus)), ("--language", options.language)
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "corpus.jsonl"), Path(folder, "swapped.jsonl")
        write_corpus(path, texts, options.gigabytes * 1e9)
        if options.memory:
            write_corpus(large := Path(folder, "large.jsonl.gz"), texts, options.gigabytes * 1e10)
            for file in (path, large):
                count_peak = biasbook("count", file, *language, watch=True)
                swap_peak = biasbook("swap", file, out, "--overwrite", *language, watch=True)
                print(f"{file.name}: count {count_peak:.0f} MB, swap {swap_peak:.0f} MB")
            return
        megabytes = path.stat().st_size / 1e6
        loop = best_of(1, loop_count, path, options.language)[0]
        rows = {
            "count": (loop, best_of(2, biasbook, "count", path, *language)[0]),
            "count, as a library call": (loop, best_of(2, count, path, options.language)[0]),
            "count --by publish_year": (
                loop,
                best_of(2, biasbook, "count", path, "--by", "publish_year", *language)[0],
            ),
            "swap": (
                best_of(1, regex_swap, path, out, options.language)[0],
                best_of(1, biasbook, "swap", path, out, "--overwrite", *language)[0],
            ),
        }
    print(f"{megabytes:,.0f} MB on {os.cpu_count()} cores\n")
    print("| Task | Plain Python, MB/s | biasbook, MB/s | Ratio |\n| --- | --- | --- | --- |")
    for task, (plain, ours) in rows.items():
        print(f"| {task} | {megabytes / plain:.0f} | {megabytes / ours:.0f} | {plain / ours:.1f}x |")


if __name__ == "__main__":
    main()
