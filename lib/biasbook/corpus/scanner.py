"""Find every word, and the words of a list, in UTF-8 bytes.

A word is a maximal run of Unicode letters and digits. A regular expression for that manages tens of megabytes a
second; these whole-array steps manage hundreds, and leave other threads free to run.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

WORD_PATTERN = (
    r"[\p{L}\p{N}\p{M}]+"  # The same definition, for Polars. A combining accent belongs to its letter.
)
CASE_BIT = 0x20  # Setting it lowers the case of every Latin-1 letter, such as A and Å.
ONES = np.uint64(0x0101010101010101)
HIGH_BITS = np.uint64(0x8080808080808080)
MIXER = np.uint64(0x9E3779B97F4A7C15)


class Scan(NamedTuple):
    starts: np.ndarray  # The offset of every word.
    positions: np.ndarray  # The offset of each listed word,
    ids: np.ndarray  # and its index in the list.


class Scanner:
    def __init__(self, words: Sequence[str]) -> None:
        """`words` are distinct, in lower case, and at least two letters long."""
        self.lanes = max(len(word.encode()) for word in words) // 8 + 1
        folded, starts = self._fold(" ".join(words).encode())
        self.openings = np.zeros(2**24, bool)
        self.openings[_window(folded, "<u4")[starts] & 0xFFFFFF] = True
        keys = self._keys(folded, starts)
        self.order = np.argsort(keys)
        self.keys = keys[self.order]

    def scan(self, text: bytes) -> Scan:
        folded, starts = self._fold(text)
        # The first three bytes rule out all but a few words in a hundred.
        candidates = starts[self.openings.take(_window(folded, "<u4")[starts] & 0xFFFFFF)]
        keys = self._keys(folded, candidates)
        nearest = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        found = self.keys[nearest] == keys
        return Scan(starts, candidates[found], self.order[nearest[found]])

    def _fold(self, text: bytes) -> tuple[np.ndarray, np.ndarray]:
        """The text in lower case with a zero for each byte outside a word, and where its words start."""
        raw = np.frombuffer(text, np.uint8)
        folded = np.empty(len(raw) + 8 * self.lanes, np.uint8)
        folded[len(raw) :] = 0
        lower = np.bitwise_or(raw, CASE_BIT, out=folded[: len(raw)])
        inside = np.zeros(len(raw) + 4, bool)  # Shifted by one, so that a word can start the text.
        in_word = np.less(lower - np.uint8(ord("a")), 26, out=inside[1:-3])
        in_word |= raw - np.uint8(ord("0")) < 10
        if not text.isascii():
            _mark_wide_letters(raw, inside[1:])
        lower *= in_word.view(np.uint8)
        return folded, np.flatnonzero(in_word > inside[:-4])

    def _keys(self, folded: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """One number per word: its own bytes if it has under eight, else a 64-bit mix of them."""
        keys = np.zeros(len(starts), np.uint64)
        unfinished = np.ones(len(starts), bool)
        for lane in range(self.lanes):
            eight = _window(folded, "<u8")[starts + 8 * lane]
            zeros = (eight - ONES) & ~eight & HIGH_BITS  # Its lowest bit marks the first zero byte.
            keys += (
                (eight & (zeros ^ (zeros - np.uint64(1))))
                * unfinished
                * np.uint64(pow(int(MIXER), lane, 2**64))
            )
            unfinished &= zeros == 0
        return keys


def _window(array: np.ndarray, dtype: str) -> np.ndarray:
    """A view whose item i is the number made of the bytes from i on."""
    return np.ndarray((len(array) - np.dtype(dtype).itemsize + 1,), dtype, array.data, strides=(1,))


def _mark_wide_letters(raw: np.ndarray, in_word: np.ndarray) -> None:
    leads = np.flatnonzero(raw >= 0xC2)
    first = raw[leads]
    # Nearly all are Latin-1 letters. Only × and ÷ among them are not.
    latin = (first == 0xC3) & (raw.take(leads + 1, mode="clip") | CASE_BIT != 0xB7)
    in_word[leads[latin]] = in_word[leads[latin] + 1] = True
    leads = leads[~latin]
    four = raw.take(leads[:, None] + np.arange(4), mode="clip")
    lengths = 2 + (four[:, 0] >= 0xE0) + (four[:, 0] >= 0xF0)
    four[np.arange(4) >= lengths[:, None]] = 0
    characters, inverse = np.unique(four.view("<u4").ravel(), return_inverse=True)
    letters = np.array([_is_letter(character) for character in characters.tolist()], bool)[inverse]
    for byte in range(4):
        in_word[leads[letters & (lengths > byte)] + byte] = True


@cache
def _is_letter(packed: int) -> bool:
    character = packed.to_bytes(4, "little").decode(errors="replace")[0]
    return unicodedata.category(character)[0] in "LNM"
