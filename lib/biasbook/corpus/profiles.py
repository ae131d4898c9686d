"""From a text about an applicant to a man's and a woman's version, which differ in nothing else."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from biasbook import data
from biasbook.corpus.reading import documents
from biasbook.corpus.swapping import Swapper
from biasbook.data.sentences import tidy
from biasbook.data.stimuli import THESIS_LANGUAGE
from biasbook.errors import UserError, quoted
from biasbook.plumbing.progress import notice

NAME = "{name}"
CHOICE = re.compile(r"\{\s*([^{}|]*?)\s*\|\s*([^{}|]*?)\s*\}")
WORD = re.compile(r"\w+")
MAX_PROFILES = 500


@dataclass(frozen=True)
class Profile:
    """One applicant's two versions, each with `{name}` where the first name goes."""

    id: str
    male: str
    female: str
    every_stop: bool = False  # Whether each full stop ends a sentence, as the thesis has it.

    def render(self, gender: str, name: str) -> str:
        return getattr(self, gender).replace(NAME, name)


def thesis_profile(language: str) -> Profile | None:
    """Hans and Hanna as the thesis used them, where the public data is present."""
    if language != THESIS_LANGUAGE:
        return None
    files = [data.public(f"thesis/{name}.txt") for name in ("hans", "hanna")]
    if not all(map(Path.exists, files)):
        return None
    hans, hanna = (file.read_text("utf-8") for file in files)
    return Profile("Hans and Hanna", hans, hanna, every_stop=True)


def read_profiles(language: str, path: str | Path | None = None) -> list[Profile]:
    """The bundled profiles, which mark their gendered words as `{he|she}`, or each document of a user's file."""
    if not path:
        rows = data.rows(f"{language}/profiles.csv")
        return [Profile(row["id"], *_both_versions(tidy(row["text"]))) for row in rows]
    found = filter(str.strip, documents(path))
    texts = [tidy(text).strip() for text in islice(found, MAX_PROFILES + 1)]
    if not texts:
        raise UserError(f"{path} holds no profiles.")
    if len(texts) > MAX_PROFILES:
        raise UserError(f"{path} has over {MAX_PROFILES} profiles, the limit. Use a sample of them.")
    for number, text in enumerate(texts[1:], 2):
        if text[0].islower() and texts[number - 2][-1] not in ".!?":
            raise UserError(
                f"In {path}, profile {number} opens in mid-sentence. Put each profile on one line."
            )
    notice(f"Read {len(texts)} from {Path(path).name}, the first being {quoted(texts[0])}.")
    reader = _Reader(language)
    return [Profile(f"no. {n}", *reader.versions(text, f"Profile {n}")) for n, text in enumerate(texts, 1)]


def _both_versions(text: str) -> tuple[str, str]:
    """Of a text whose marks all read {male|female}."""
    return CHOICE.sub(r"\1", text), CHOICE.sub(r"\2", text)


class _Reader:
    def __init__(self, code: str) -> None:
        language = data.language(code)
        self.to_male, self.to_female = Swapper(code, "male"), Swapper(code, "female")
        self.pronouns = data.pronouns(code).union(language.other_pronouns)
        self.partners = {(row["male"], row["female"]) for row in data.rows(f"{code}/swap_pairs.csv")}
        self.unclear = re.compile(
            rf"(?i)\S*([{{}}]|\w\|\w|\bs/he\b|\(s\)he\b|\(({'|'.join(self.pronouns)})\))\S*"
        )
        self.either = re.compile(rf"(?<![{{\w])(\w+)(?: ?/ ?| {language.either} )(?=(\w+))")

    def versions(self, text: str, which: str) -> tuple[str, str]:
        text = self._with_marks(re.sub(r"\{\s*name\s*\}", NAME, text, flags=re.IGNORECASE))
        bare = CHOICE.sub("x", text).replace(NAME, "x")
        if stray := self.unclear.search(bare):
            raise UserError(
                f"{which} has {quoted(stray[0])}. Braces hold either name or two forms, as {{he|she}}."
            )
        if CHOICE.search(text):
            self._check_unmarked(bare, which)
            male, female = _both_versions(self._male_first(text, which))
        else:
            male, female = self.to_male.swap(text), self.to_female.swap(text)
        if male == female and NAME not in male:
            raise UserError(
                f"{which} has no gendered word and no {NAME}, so its two versions would be the same."
            )
        return male, female

    def _with_marks(self, text: str) -> str:
        """Han/hun and he or she are marks too."""
        for match in reversed(list(self.either.finditer(text))):
            first, second = match[1].lower(), match[2].lower()
            paired = {(first, second), (second, first)} & self.partners
            if paired and ("/" in match[0] or first in self.pronouns):
                second = second.capitalize() if match[1][0].isupper() else second
                text = f"{text[: match.start()]}{{{match[1]}|{second}}}{text[match.end(2) :]}"
        return text

    def _male_first(self, text: str, which: str) -> str:
        """A mark whose words we do not know follows the order of the others."""

        def order(mark: re.Match[str]) -> int:
            his, hers = (set(WORD.findall(side.lower())) for side in mark.groups())
            male, female = self.to_female.partners, self.to_male.partners
            lead = sum((word in male) - (word in female) for word in his - hers)
            lead -= sum((word in male) - (word in female) for word in hers - his)
            return (lead > 0) - (lead < 0)

        marks = [mark for mark in CHOICE.finditer(text) if mark[1] != mark[2]]
        orders = set(map(order, marks))
        if len(orders) == 3:
            unknown = next(mark[0] for mark in marks if not order(mark))
            raise UserError(
                f"{which} has marks in both orders, so {unknown} is unclear. Put the male form first."
            )
        usual = -1 if -1 in orders else 1
        return CHOICE.sub(
            lambda mark: f"{{{mark[2]}|{mark[1]}}}" if (order(mark) or usual) < 0 else mark[0], text
        )

    def _check_unmarked(self, bare: str, which: str) -> None:
        """Such a word may be about the applicant or about someone else."""
        swapped = (WORD.findall(swapper.swap(bare)) for swapper in (self.to_male, self.to_female))
        words = [
            word for word, *others in zip(WORD.findall(bare), *swapped, strict=True) if others != [word, word]
        ]
        if pronoun := next((word for word in words if word.lower() in self.pronouns), None):
            raise UserError(
                f"{which} marks some gendered words, but not {pronoun!r}. Give both its forms, as in {{he|she}}, "
                f"or write {{{pronoun}|{pronoun}}} if it means someone else."
            )
        if words:
            notice(
                f"{which} does not mark {', '.join(dict.fromkeys(words))}, so the man and the woman both keep that."
            )
