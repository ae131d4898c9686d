"""Swap the gendered words of a text, and change nothing else."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import regex

from biasbook import data
from biasbook.corpus.scanner import Scanner
from biasbook.errors import UserError

DIRECTIONS = ("opposite", "female", "male")
BETWEEN_TEXTS = b"\xff"  # No UTF-8 text holds this byte.
CONTEXT_BYTES = 60
GOES_ON = re.compile(rb"[@_/.-]\w")
ADDRESS = re.compile(r"://|www\.|\w@\w+\.\w|^[@#]\w")


@dataclass(frozen=True)
class Rule:
    """Where a word, in this context, becomes something else than its pair says. No `to` keeps the word."""

    to: str | None
    before: regex.Pattern[str]
    after: re.Pattern[str]


class Swapper:
    """A language's `swap.toml` and `swap_pairs.csv` at work."""

    def __init__(self, language: str, to: str = "opposite") -> None:
        if to not in DIRECTIONS:
            raise UserError(f"Cannot swap to {to!r}. Choose {', '.join(DIRECTIONS)}.")
        code = data.language(language).code
        self.partners: dict[str, str] = {}
        for pair in data.rows(f"{code}/swap_pairs.csv"):
            for old, new in (("male", "female"), ("female", "male")):
                if to != old:
                    self.partners.setdefault(pair[old], pair[new])
        settings = tomllib.loads(data.bundled(f"{code}/swap.toml").read_text("utf-8"))

        self.rules: dict[tuple[str, bool], list[Rule]] = {}  # By word, and by whether it is capitalised.
        for rule in settings["rules"]:
            before, after = (_expanded(rule.get(side, ""), settings["parts"]) for side in ("before", "after"))
            # (?r) matches backwards from the word, where a search would try every place before it.
            patterns = regex.compile(f"(?r){before}"), re.compile(after, re.IGNORECASE)
            for key in product(rule["words"].split(), {True, rule.get("capitalised", False)}):
                self.rules.setdefault(key, []).append(Rule(rule.get("to"), *patterns))
        # A second written standard, such as Nynorsk: the words that give it away, and its own forms.
        variety = settings.get("variety", {})
        self.variety_forms: dict[str, str] = variety.get("forms", {})
        votes = dict.fromkeys(variety.get("signs", "").split(), 1) | dict.fromkeys(
            variety.get("countersigns", "").split(), -1
        )
        self.words = list(dict.fromkeys([*self.partners, *votes]))
        self.votes = np.array([votes.get(word, 0) for word in self.words])
        self.lengths = np.array([len(word.encode()) for word in self.words])

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.words)

    def swap(self, text: str) -> str:
        return self.swap_all([text])[0]

    def swap_all(self, texts: Sequence[str]) -> list[str]:
        """Each text is a document of its own. Many at once are much faster than one at a time."""
        encoded = [text.encode() for text in texts]
        joined = BETWEEN_TEXTS.join(encoded)
        scan = self.scanner.scan(joined)
        positions = scan.starts[scan.found]
        owners = np.searchsorted(np.cumsum([len(text) + 1 for text in encoded]), positions, "right")
        in_variety = np.bincount(owners, self.votes[scan.ids], len(texts)) > 0
        columns = [positions, positions + self.lengths[scan.ids], scan.ids, in_variety[owners]]
        pieces: list[bytes] = []
        done = 0
        for start, end, index, variety in zip(
            *(c[scan.ids < len(self.partners)].tolist() for c in columns), strict=True
        ):
            if new := self._replacement(joined, start, end, self.words[index], variety):
                pieces += joined[done:start], new.encode()
                done = end
        pieces.append(joined[done:])
        swapped = b"".join(pieces).split(BETWEEN_TEXTS)
        return [
            old if new == was else new.decode()
            for old, was, new in zip(texts, encoded, swapped, strict=False)
        ]

    def _replacement(self, text: bytes, start: int, end: int, word: str, variety: bool) -> str | None:
        written = text[start:end].decode()
        capitalised = written != word and not written.isupper()
        new: str | None = self.partners[word]
        rules = self.rules.get((word, capitalised), ())
        attached = (start and text[start - 1] in b"/.@_=-#") or GOES_ON.match(text, end)
        if rules or attached:
            before = (
                text[max(0, start - CONTEXT_BYTES) : start]
                .rpartition(BETWEEN_TEXTS)[2]
                .decode(errors="ignore")
            )
            after = text[end : end + CONTEXT_BYTES].partition(BETWEEN_TEXTS)[0].decode(errors="ignore")
            if attached and ADDRESS.search(before.rpartition(" ")[2] + written + after.partition(" ")[0]):
                return None
            before = before.lower()
            for rule in rules:
                if rule.after.match(after) and rule.before.match(before):
                    new = rule.to
                    break
        if new is None:
            return None
        if variety:
            new = self.variety_forms.get(new, new)
        return new if written == word else new.capitalize() if capitalised else new.upper()


def _expanded(template: str, parts: dict[str, str | list[str]]) -> str:
    """Replace each <name> by that part: a pattern, or lines of words of which any one may stand there."""

    def part(match: re.Match[str]) -> str:
        value = parts[match[1]]
        if isinstance(value, str):
            return f"(?:{_expanded(value, parts)})"
        return rf"\b(?:{'|'.join(' '.join(value).split())})\b(?!-\w)"

    return re.sub(r"<([a-z_]+)>", part, template)
