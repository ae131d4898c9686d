"""Count gendered words (thesis 6.1), in memory that does not grow with the corpus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from biasbook import data
from biasbook.corpus.files import sources
from biasbook.corpus.files.sources import Corpus, Source
from biasbook.corpus.files.streams import BLOCK
from biasbook.corpus.files.workers import Advance, in_threads, over_files
from biasbook.corpus.reading import BY_FILE, Batch, Group, batches
from biasbook.corpus.scanner import Scanner
from biasbook.errors import UserError

MAX_GROUPS = 10_000
RESAMPLES = 2000
MIN_DOCUMENTS = 5  # Resampling fewer would give an interval that is far too narrow.
TOGETHER = "all"


class MissingFieldError(UserError):
    """No document has the field to count by."""


def gendered_words(language: str) -> pd.DataFrame:
    """The columns word, gender and class."""
    return pd.DataFrame(data.rows(f"{data.language(language).code}/gendered_words.csv"))


class Rows(NamedTuple):
    """Documents as numbers."""

    counts: np.ndarray  # (documents, listed words + 1); the last column counts all words
    groups: np.ndarray  # (documents,) indices into names
    names: list[Group]


@dataclass
class Counts:
    """Sums for each group of documents. They add up across any split of a corpus between documents."""

    lexicon: pd.DataFrame
    by: tuple[str, ...] = ()
    sums: dict[Group, np.ndarray] = field(default_factory=dict)
    # How many documents have each (group, class, male count, female count): all that a bootstrap needs.
    kinds: Counter[tuple[Group, str, int, int]] = field(default_factory=Counter)

    def words(self) -> pd.DataFrame:
        """Each word's count, in each group."""
        rows = [
            (group, word, gender, int(count))
            for group in self._groups()
            for word, gender, count in zip(
                self.lexicon.word, self.lexicon.gender, self.sums[group], strict=False
            )
        ]
        return self._table(rows, ["word", "gender", "count"])

    def ratios(self, seed: int = 0) -> pd.DataFrame:
        """M/F by class and together, with a 95% interval from resampling documents, and each group's size."""
        kinds: dict[tuple[Group, str], list[tuple[int, int, int]]] = {}
        for (group, name, male, female), documents in self.kinds.items():
            kinds.setdefault((group, name), []).append((male, female, documents))
        rows = []
        for group in self._groups():
            for name in self._classes:
                male, female, documents = np.array(sorted(kinds[group, name])).T
                estimate = _ratio_with_interval(male, female, documents, seed)
                size = int(documents.sum()), int(self.sums[group][-1])
                rows.append((group, name, int(male @ documents), int(female @ documents), *estimate, *size))
        return self._table(rows, ["class", "male", "female", "ratio", "low", "high", "documents", "words"])

    def ungrouped(self) -> "Counts":
        whole = Counts(self.lexicon, (), {(): np.sum(list(self.sums.values()), axis=0)})
        for (_, name, male, female), documents in self.kinds.items():
            whole.kinds[(), name, male, female] += documents
        return whole

    def merge(self, other: "Counts") -> None:
        for group, sums in other.sums.items():
            self._add_sums(group, sums)
        self.kinds.update(other.kinds)

    def add(self, rows: Rows) -> None:
        if not len(rows.groups):
            return
        order = np.argsort(rows.groups, kind="stable")
        present, firsts = np.unique(rows.groups[order], return_index=True)
        for group, sums in zip(present, np.add.reduceat(rows.counts[order], firsts), strict=True):
            self._add_sums(rows.names[group], sums)
        for name, columns in self._classes.items():
            male, female = (rows.counts[:, side].sum(1) for side in columns)
            shape = (len(rows.names), male.max() + 1, female.max() + 1)
            kinds, documents = np.unique(
                np.ravel_multi_index((rows.groups, male, female), shape), return_counts=True
            )
            for group, males, females, number in np.stack(
                [*np.unravel_index(kinds, shape), documents], 1
            ).tolist():
                self.kinds[rows.names[group], name, males, females] += number

    def _add_sums(self, group: Group, sums: np.ndarray) -> None:
        self.sums[group] = self.sums.get(group, 0) + sums
        if len(self.sums) > MAX_GROUPS and self.by != (BY_FILE,):
            raise UserError(
                f"{' with '.join(self.by)} has over {MAX_GROUPS:,} values, the limit for --by. Choose a coarser field."
            )

    @cached_property
    def _classes(self) -> dict[str, list[np.ndarray]]:
        """For each class, and for all together, the columns of the male and of the female words."""
        classes, genders = self.lexicon["class"].to_numpy(), self.lexicon["gender"].to_numpy()
        members = {name: classes == name for name in classes} | {TOGETHER: True}
        return {
            name: [np.flatnonzero(member & (genders == gender)) for gender in ("male", "female")]
            for name, member in members.items()
        }

    def _groups(self) -> list[Group]:
        return sorted(
            self.sums, key=lambda group: [(not v, int(v) if v.isdecimal() else np.inf, v) for v in group]
        )

    def _table(self, rows: list, columns: list[str]) -> pd.DataFrame:
        fields = [f"by {name}" if name in columns else name for name in self.by]
        return pd.DataFrame([(*group, *rest) for group, *rest in rows], columns=[*fields, *columns])


def count(
    corpus: Corpus,
    language: str,
    by: str | Sequence[str] | None = None,
    *,
    text_field: str | None = None,
    encoding: str | None = None,
    scheduler: str | None = None,
) -> Counts:
    """Count a corpus's gendered words, for each value of the fields `by`. The field "file" is the file's name."""
    fields = tuple(dict.fromkeys(filter(None, [by] if isinstance(by, str) else by or ())))
    counts = Counts(gendered_words(language), fields)
    files = sources.find(corpus, text_field, encoding)
    for part in over_files(partial(_count_files, counts.lexicon, fields), files, scheduler):
        counts.merge(part)
    named = f"{files[0]}{' and the other files' if len(files) > 1 else ''}"
    if not counts.sums:
        raise UserError(f"The corpus is empty: there are no documents in {named}.")
    for name, values in zip(fields, zip(*counts.sums, strict=True), strict=True):
        if not any(values):
            raise MissingFieldError(
                f"No document in {named} has the field {name!r}. Name another, or use --by file."
            )
    return counts


def _count_files(lexicon: pd.DataFrame, by: tuple[str, ...], files: list[Source], advance: Advance) -> Counts:
    counts = Counts(lexicon, by)
    work = partial(_rows, Scanner(list(lexicon.word)), len(lexicon))
    last = None  # Held back, as the next batch may continue this document.
    for batch, rows in in_threads(work, _merged(batch for file in files for batch in batches(file, by))):
        if last and batch.continues:
            rows.counts[0] += last.counts[0]
        elif last:
            counts.add(last)
        counts.add(Rows(rows.counts[:-1], rows.groups[:-1], rows.names))
        last = Rows(rows.counts[-1:], rows.groups[-1:], rows.names)
        advance(batch.bytes_read)
    if last:
        counts.add(last)
    return counts


def _merged(small: Iterable[Batch]) -> Iterator[list[Batch]]:
    """Runs of batches that are worth a scan, which matters for a corpus of many small files."""
    run: list[Batch] = []
    size = 0
    for batch in small:
        if run and (batch.continues or size > BLOCK / 8):
            yield run
            run, size = [], 0
        run.append(batch)
        size += sum(map(len, batch.texts)) + 1000
    if run:
        yield run


def _rows(scanner: Scanner, listed: int, run: list[Batch]) -> tuple[Batch, Rows]:
    texts = [text for batch in run for text in batch.texts]
    whole = Batch(texts, [], run[0].continues, sum(batch.bytes_read for batch in run))
    text, ends = whole.as_bytes()
    scan = scanner.scan(text)
    word_ends = np.searchsorted(scan.starts, ends)
    cells = np.searchsorted(word_ends, scan.found, "right") * (listed + 1) + scan.ids
    counts = np.bincount(cells, minlength=len(texts) * (listed + 1)).reshape(len(texts), -1)
    counts[:, -1] = np.diff(word_ends, prepend=0)
    numbers: dict[Group, int] = {}
    groups = np.array([numbers.setdefault(group, len(numbers)) for batch in run for group in batch.groups])
    return whole, Rows(counts, groups, list(numbers))


def _ratio_with_interval(
    male: np.ndarray, female: np.ndarray, documents: np.ndarray, seed: int
) -> tuple[float, ...]:
    """Drawing documents with replacement is a multinomial draw over the kinds of document."""
    total = documents.sum()
    generator = np.random.default_rng(seed)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = float((male @ documents) / (female @ documents))
        if total < MIN_DOCUMENTS or not 0 < ratio < np.inf:
            return ratio, np.nan, np.nan
        draws = (generator.multinomial(total, documents / total, RESAMPLES // 20) for _ in range(20))
        ratios = np.concatenate([(draw @ male) / (draw @ female) for draw in draws])
    low, high = np.nanpercentile(ratios, [2.5, 97.5], method="nearest")
    return ratio, float(low), float(high)
