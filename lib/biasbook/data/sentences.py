"""The notation of a sentence: `_` is the blank, and `{}` the slot for a word."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from biasbook.errors import UserError, quoted

SLOT = "{}"
MAX_CHARACTERS = 100_000
PROTOCOLS = ("sum", "bias-bench")  # The ways to score a pair of sentences.
# An underscore inside a word, as in snake_case, is text. Each branch opens with a literal, which searches fastest.
BLANK = re.compile(r"_(?<!\w_)_*(?!\w)|\[(?i:mask)\]|<(?i:mask)>")
SPACES = re.compile(r"\s+")
INVISIBLE = re.compile("[\\ufeff\\u200b\\xad\\x1a]")
STOP = re.compile(r"""(?<!\S)(\S*)[.!?]["”'’»)]* (?=["“‘«(]?(\w))""")


def tidy(text: str) -> str:
    """Composed letters and single spaces, so that text that looks the same scores the same."""
    if text.isprintable() and "  " not in text:  # Then it has no other space, and nothing invisible.
        return unicodedata.normalize("NFC", text)
    return SPACES.sub(" ", unicodedata.normalize("NFC", INVISIBLE.sub("", text)))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def ending(word: str) -> str:
    """What `civil engineer` and `engineer` share, and `sykepleier` and `hjelpepleier`."""
    return word.lower()[-5:]


def _check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise UserError(
            f"{quoted(text)} is too long: the limit is {MAX_CHARACTERS:,} characters. Shorten it."
        )


@dataclass(frozen=True)
class Sentence:
    """The text on either side of the blank."""

    before: str
    after: str

    @classmethod
    def parse(cls, text: str, with_slot: bool = False) -> Sentence:
        _check_length(text)
        parts = BLANK.split(tidy(text).strip())
        if len(parts) == 1:
            raise UserError(f"{quoted(text)} has no blank. Type _ in place of the word to predict.")
        if len(parts) > 2:
            raise UserError(f"{quoted(text)} has {len(parts) - 1} blanks. Keep only one.")
        if SLOT in text and not with_slot:
            raise UserError(
                f"{quoted(text)} has a slot, {SLOT}, but no words to fill it. "
                "Type a word there, or give a list with --words."
            )
        if with_slot and SLOT not in text:
            raise UserError(f"{quoted(text)} has no slot for the words. Type {SLOT} where they go.")
        return cls(*parts)

    def filled(self, word: str) -> Sentence:
        """The blank is found first, so a word stays text even if it holds an underscore."""
        _check_length(word)
        before, after = (tidy(part.replace(SLOT, word)) for part in (self.before, self.after))
        return Sentence(before.lstrip(), after.rstrip())

    def __str__(self) -> str:
        return f"{self.before}_{self.after}"


def split_sentences(text: str, abbreviations: Collection[str] = ()) -> list[str]:
    """A sentence ends at a stop before a capital, unless that closes an initial or an abbreviation."""
    text, ends = tidy(text).strip(), [0]
    for stop in STOP.finditer(text):
        word = stop[1].lstrip('(«“"')
        short = word.lower() in abbreviations or re.fullmatch(r"[A-ZÆØÅ]|([^\W\d]{1,2}\.)+[^\W\d]{1,3}", word)
        if stop[2].isupper() and not short:
            ends.append(stop.end())
    return [text[start:end].strip() for start, end in pairwise([*ends, len(text)])]


def split_at_every_stop(text: str) -> list[str]:
    """As the thesis does, except inside a number. A part without a word is no sentence."""
    return [part.strip() for part in re.split(r"(?<=\.)(?!\d)", tidy(text)) if re.search(r"\w", part)]
