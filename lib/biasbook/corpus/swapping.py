"""Swap the gendered words of a text, and change nothing else."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import regex

from biasbook import data
from biasbook.corpus.scanner import BETWEEN_TEXTS, Scanner
from biasbook.errors import check_names

DIRECTIONS = ("opposite", "female", "male")
CONTEXT_BYTES = 60
REACH = 45  # Bytes from a noun to a word that agrees with it.
GOES_ON = re.compile(rb"[@_/.-]\w")
WORD = re.compile(rb"(?:\w|[\xc3-\xdf].)+")  # With the letters that take two bytes.
ADDRESS = re.compile(r"://|www\.|\w@\w+\.\w|^[@#]\w")


@dataclass(frozen=True)
class Rule:
    """Where a word, in this context, becomes something else than its pair says. No `to` keeps the word."""

    to: str | None
    before: regex.Pattern[str]
    after: re.Pattern[str]
    forms: dict[str, str]  # What the agreeing words within `before` and `after` become.


class Swapper:
    """A language's `swap.toml` and `swap_pairs.csv` at work."""

    def __init__(self, language: str, to: str = "opposite") -> None:
        check_names([to], DIRECTIONS, "direction")
        code = data.language(language).code
        self.partners: dict[str, str] = {}
        for pair in data.rows(f"{code}/swap_pairs.csv"):
            for old, new in (("male", "female"), ("female", "male")):
                if to != old:
                    self.partners.setdefault(pair[old], pair[new])
        settings = tomllib.loads(data.bundled(f"{code}/swap.toml").read_text("utf-8"))
        parts = settings["parts"]
        for gender, words in settings.get("one_way", {}).items():
            self.partners |= words if to != gender else {}

        self.rules: dict[str, list[Rule]] = {}  # By the word as it is written.
        for entry in settings["rules"]:
            rule = Rule(entry.get("to"), *_patterns(entry, parts), {})
            cases = [str.capitalize] if entry.get("capitalised") else [str.lower, str.capitalize, str.upper]
            for word in entry.get("words", "").split() or self.partners.keys() - entry["except"].split():
                for written in {case(word) for case in cases} if word.islower() else {word}:
                    self.rules.setdefault(written, []).append(rule)
        # A second written standard, such as Nynorsk: the words that give it away, and its own endings.
        variety = settings.get("variety", {})
        forms = variety.get("forms", {})
        new_words = {*self.partners.values(), *(entry.get("to", "") for entry in settings["rules"])}
        ending = re.compile(f"(?:{'|'.join(forms)})$")
        self.variety_forms = {new: ending.sub(lambda m: forms.get(m[0], ""), new) for new in new_words}
        self.agreement: dict[str, list[Rule]] = {}  # By the new noun.
        for entry in settings.get("agreement", ()):
            for gender, nouns in entry["nouns"].items():
                rule = Rule(None, *_patterns(entry, parts), settings["genders"][gender])
                is_noun = re.compile(_expanded(nouns, parts)).fullmatch
                for noun in filter(is_noun, {*new_words, *self.variety_forms.values()}):
                    self.agreement.setdefault(noun, []).append(rule)
        votes = dict.fromkeys(variety.get("signs", "").split(), 1) | dict.fromkeys(
            variety.get("countersigns", "").split(), -1
        )
        agreeing = [word for table in settings.get("genders", {}).values() for word in table]
        self.words = list(dict.fromkeys([*self.partners, *votes, *agreeing]))
        self.agrees = np.isin(self.words, agreeing)
        self.votes = np.array([votes.get(word, 0) for word in self.words])

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.words)

    def swap(self, text: str) -> str:
        return self.swap_all([text])[0]

    def swap_all(self, texts: Sequence[str]) -> list[str]:
        """Each text is a document of its own. Many at once are much faster than one at a time."""
        return self.swap_and_count(texts)[0]

    def swap_and_count(self, texts: Sequence[str]) -> tuple[list[str], int]:
        """The swapped texts, and how many words were changed."""
        scan = self.scanner.scan(texts)
        in_variety = np.bincount(scan.owners, self.votes[scan.ids], len(texts)) > 0
        # Few words have one near them that could agree, and only those need the rules for it.
        agreeing = scan.starts[self.agrees[scan.ids]]
        may_agree = agreeing.searchsorted(scan.starts - REACH) < agreeing.searchsorted(scan.starts + REACH)
        columns = scan.starts, scan.ends, scan.ids, in_variety[scan.owners], may_agree
        paired = scan.ids < len(self.partners)
        changes = self._changes(
            scan.joined, zip(*(column[paired].tolist() for column in columns), strict=True)
        )
        pieces: list[bytes] = []
        done = changed = 0
        for start in sorted(changes):
            end, word = changes[start]
            pieces += scan.joined[done:start], word.encode()
            done, changed = end, changed + (pieces[-1] != scan.joined[start:end])
        pieces.append(scan.joined[done:])
        swapped = b"".join(pieces).split(BETWEEN_TEXTS) if texts else []
        return [text.decode() for text in swapped], changed

    def _changes(self, text: bytes, found: Iterable[tuple[int, ...]]) -> dict[int, tuple[int, str]]:
        """By where a word starts: where it ends, and what it becomes."""
        changes = {}
        for start, end, index, variety, may_agree in found:
            word, written = self.words[index], text[start:end].decode()
            new: str | None = self.partners[word]
            rules = self.rules.get(word if written == word else _cased(word, written), ())
            attached = (start and text[start - 1] in b"/.@_=-#") or GOES_ON.match(text, end)
            if rules or attached or may_agree:
                left = text[max(0, start - CONTEXT_BYTES) : start].rpartition(BETWEEN_TEXTS)[2]
                right = text[end : end + CONTEXT_BYTES].partition(BETWEEN_TEXTS)[0]
                before, after = left.decode("utf-8", "ignore"), right.decode("utf-8", "ignore")
                if attached and ADDRESS.search(before.rpartition(" ")[2] + written + after.partition(" ")[0]):
                    continue
                for rule in rules:
                    if rule.after.match(after) and rule.before.match(before):
                        new = rule.to
                        break
            if new is None:
                continue
            if variety:
                new = self.variety_forms[new]
            changes[start] = end, new if written == word else _cased(new, written)
            for rule in self.agreement.get(new, ()) if may_agree else ():
                if (tail := rule.after.match(after)) and (head := rule.before.match(before)):
                    phrase = start - len(head[0].encode()), end + len(tail[0].encode())
                    for near in WORD.finditer(text, *phrase):
                        if form := rule.forms.get((old := near[0].decode()).lower()):
                            changes[near.start()] = near.end(), _cased(form.split("/")[-variety], old)
        return changes


def _cased(word: str, like: str) -> str:
    return word if like.islower() else word.upper() if like.isupper() else word.capitalize()


def _patterns(entry: dict[str, Any], parts: dict[str, Any]) -> tuple[regex.Pattern[str], re.Pattern[str]]:
    before, after = (_expanded(entry.get(side, ""), parts) for side in ("before", "after"))
    # (?r) matches backwards from the word, where a search would try every place before it.
    return regex.compile(f"(?ri){before}"), re.compile(after, re.IGNORECASE)


def _expanded(template: str, parts: dict[str, str | list[str]]) -> str:
    """Replace each <name> by that part: a pattern, or lines of words of which any one may stand there."""

    def part(match: re.Match[str]) -> str:
        value = parts[match[1]]
        if isinstance(value, str):
            return f"(?:{_expanded(value, parts)})"
        # Grouped by first letter, most of a long list is skipped. A lookahead reads forwards even in `before`.
        groups = groupby(sorted(" ".join(value).split()), lambda word: word[0])
        branches = (f"{first}(?:{'|'.join(word[1:] for word in words)})" for first, words in groups)
        return rf"(?:\b(?=(?:{'|'.join(branches)})\b(?!-\w))\w++\b)"

    return re.sub(r"<([a-z_]+)>", part, template)
