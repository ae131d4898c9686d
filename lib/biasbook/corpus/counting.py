"""Count gendered words (thesis 6.1), in memory that does not grow with the corpus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd

from biasbook import data
from biasbook.corpus.files import sources
from biasbook.corpus.files.sources import Corpus, Source
from biasbook.corpus.files.streams import BLOCK
from biasbook.corpus.files.workers import Advance, in_threads, over_files
from biasbook.corpus.reading import BY_FILE, Chunk, Group, chunks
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

    def summary(self) -> pd.DataFrame:
        """A row per group: M/F of all the words as `value`, its interval and counts, and then each class's."""
        ratios = self.ratios()
        parts = {name: own.reset_index(drop=True) for name, own in ratios.groupby("class", sort=False)}
        whole = parts.pop(TOGETHER).rename(columns={"ratio": "value"})
        table = whole[
            [*whole.columns[: len(self.by)], "value", "low", "high", "male", "female", "documents", "words"]
        ]
        classes = [own[["ratio", "low", "high"]].add_prefix(f"{name}_") for name, own in parts.items()]
        return pd.concat([table, *classes], axis=1)

    def ungrouped(self) -> Counts:
        whole = Counts(self.lexicon, (), {(): np.sum(list(self.sums.values()), axis=0)})
        for (_, name, male, female), documents in self.kinds.items():
            whole.kinds[(), name, male, female] += documents
        return whole

    def merge(self, other: Counts) -> None:
        for group, sums in other.sums.items():
            self._add_sums(group, sums)
        self.kinds.update(other.kinds)

    def add(self, rows: np.ndarray, groups: list[Group]) -> None:
        """A row is a document: its count of each listed word, and last of all words."""
        if not groups:
            return
        number_of: dict[Group, int] = {}
        numbers = np.array([number_of.setdefault(group, len(number_of)) for group in groups])
        names = list(number_of)
        order = np.argsort(numbers, kind="stable")
        firsts = np.searchsorted(numbers[order], range(len(names)))
        for group, sums in zip(names, np.add.reduceat(rows[order], firsts), strict=True):
            self._add_sums(group, sums)
        for name, columns in self._classes.items():
            male, female = (rows[:, side].sum(1) for side in columns)
            for number, males, females, documents in _distinct(numbers, male, female):
                self.kinds[names[number], name, males, females] += documents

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
        fields = [f"by {name}" if name in (*columns, "value") else name for name in self.by]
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
    work = partial(_tally, Scanner(list(lexicon.word)), len(lexicon) + 1)
    # The last document is held back, as the next chunk may continue it.
    last_row, last_group = np.empty(0, int), list[Group]()
    for chunk, rows in in_threads(work, _merged(chunks(files, by, advance))):
        if chunk.continues:
            rows[:1] += last_row
        else:
            counts.add(last_row, last_group)
        counts.add(rows[:-1], chunk.groups[:-1])
        last_row, last_group = rows[-1:], chunk.groups[-1:]
    counts.add(last_row, last_group)
    return counts


def _merged(small: Iterable[Chunk]) -> Iterator[Chunk]:
    """Chunks that are worth a scan, which matters for a corpus of many small files."""
    merged, size = Chunk([], []), 0
    for chunk in small:
        if chunk.continues or size > BLOCK / 8:
            yield merged
            merged, size = Chunk([], [], chunk.continues), 0
        merged.texts.extend(chunk.texts)
        merged.groups.extend(chunk.groups)
        size += sum(map(len, chunk.texts)) + 1000
    yield merged


def _tally(scanner: Scanner, columns: int, chunk: Chunk) -> tuple[Chunk, np.ndarray]:
    scan = scanner.scan(chunk.texts)
    cells = scan.owners * columns + scan.ids
    rows = np.bincount(cells, minlength=len(chunk.texts) * columns).reshape(-1, columns)
    rows[:, -1] = np.diff(scan.bounds)
    return chunk, rows


def _distinct(*columns: np.ndarray) -> list[list[int]]:
    """Each distinct row, followed by how often it occurs. As single numbers, rows sort much faster."""
    shape = [column.max() + 1 for column in columns]
    rows, counts = np.unique(np.ravel_multi_index(columns, shape), return_counts=True)
    return np.column_stack([*np.unravel_index(rows, shape), counts]).tolist()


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
