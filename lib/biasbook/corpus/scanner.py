"""Find every word, and the words of a list, in UTF-8 bytes.

A word is a maximal run of Unicode letters and digits. A regular expression for that manages tens of megabytes a
second. These loops are compiled by Numba, once per installation, and leave other threads free to run.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy import uint64

from biasbook.errors import UserError, quoted

CASE_BIT = (
    0x20  # Setting it lowers the case of every Latin-1 letter, such as A and Å, whose first byte is 0xC3.
)
SOFT_HYPHEN, SKIPPED = 0xAD, 0x1F  # Inside a word, the first folds to the second, and ends nothing.
OPENINGS = 2**15
BETWEEN_TEXTS = b"\xff"  # No UTF-8 text holds this byte.
compiled = njit(cache=True, nogil=True)


class Scan(NamedTuple):
    joined: bytes  # The texts in UTF-8, with BETWEEN_TEXTS.
    bounds: np.ndarray  # How many words come before each text, and last how many there are.
    # For each word that is on the list:
    places: np.ndarray  # how many words come before it,
    owners: np.ndarray  # which text it is in,
    ids: np.ndarray  # its index in the list,
    starts: np.ndarray  # and the offsets in `joined` at which it starts
    ends: np.ndarray  # and ends.


class Scanner:
    def __init__(self, words: Sequence[str]) -> None:
        """`words` are distinct and in lower case. Beyond Latin-1, their other cases are listed beside them."""
        for word in words:
            if not _letters()[list(map(ord, word)) or 0].all():
                raise UserError(
                    f"{quoted(word)} is not one word of letters and digits. Take it off the list."
                )
        forms = [
            (n, case(word))
            for case in (str.lower, str.capitalize, str.upper)
            for n, word in enumerate(words)
            if case(word).lower() == word
        ]
        folded, starts = _split(
            np.frombuffer(" ".join(form for _, form in forms).encode(), np.uint8), _letters()
        )
        self.openings = np.zeros(OPENINGS, bool)
        self.keys, firsts = np.unique(_index(folded, starts, self.openings), return_index=True)
        self.order = np.array([n for n, _ in forms])[firsts]

    def scan(self, texts: Sequence[str]) -> Scan:
        encoded = list(map(str.encode, texts))
        joined = BETWEEN_TEXTS.join(encoded)
        folded, starts = _split(np.frombuffer(joined, np.uint8), _letters())
        places, ranks, ends = _match(folded, starts, self.openings, self.keys)
        sizes = np.fromiter(map(len, encoded), np.uint32) + len(BETWEEN_TEXTS)
        bounds = np.append(0, np.searchsorted(starts, sizes.cumsum(dtype=np.uint32)))
        owners = np.searchsorted(bounds, places, "right") - 1
        return Scan(joined, bounds, places, owners, self.order[ranks], starts[places].astype(int), ends)


@cache
def _letters() -> np.ndarray:
    """Whether each code point belongs in a word. A combining accent does, so decomposed text counts the same."""
    points = np.arange(0x32400, dtype=np.uint32)  # Unicode has no later letters.
    letters = np.strings.isalnum(points.view("U1"))
    letters[0x300:0x370] = True
    return letters


@compiled
def _split(raw: np.ndarray, letters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The text in lower case with a zero for each byte outside a word, and where its words start.

    The loops avoid branches that depend on the text, which a processor would guess wrong at every word.
    """
    size = len(raw)
    folded = np.empty(size + 4, np.uint8)
    folded[size:] = 0
    for i in range(size):
        byte = raw[i]
        lower = np.uint8(byte | CASE_BIT)
        folded[i] = lower * ((np.uint8(lower - 97) < 26) | (np.uint8(byte - 48) < 10) | (byte >= 0x80))
    for block in range(0, size, 64):
        # Characters that start with 0xC3 are letters, except × and ÷. Other wide ones need a look.
        odd = False
        for i in range(uint64(block), uint64(min(block + 64, size))):
            odd |= (raw[i] >= 0xC2) & ((raw[i] != 0xC3) | (folded[i + uint64(1)] == 0xB7))
        if odd:
            _clear_symbols(raw, folded, letters, block)
    starts = np.empty(size // 2 + 2, np.uint32)
    words, outside = uint64(0), True
    for i in range(size):
        starts[words] = i
        words += uint64(outside & (folded[i] != 0))
        outside = folded[i] == 0
    return folded, starts[:words]


@compiled
def _clear_symbols(raw: np.ndarray, folded: np.ndarray, letters: np.ndarray, block: int) -> None:
    for i in range(block, min(block + 64, len(raw))):
        lead = np.int64(raw[i])
        if lead > 0xF4:  # BETWEEN_TEXTS
            folded[i] = 0
        elif lead >= 0xC2:
            length = 4 if lead >= 0xF0 else 3 if lead >= 0xE0 else 2
            stop = min(i + length, len(raw))
            point = lead & (0x7F >> (stop - i))
            for j in range(i + 1, stop):
                point = point << 6 | np.int64(raw[j]) & 0x3F
            if point >= len(letters) or not letters[point]:
                folded[i:stop] = SKIPPED * (point == SOFT_HYPHEN and i > 0 and folded[i - 1] != 0)
            elif lead != 0xC3:  # The case bit would make it another letter.
                for j in range(i, stop):
                    folded[j] = raw[j]


@compiled
def _opening(folded: np.ndarray, at: int) -> int:
    """A word's first three letters as a small number, which rules out all but a few words in a hundred."""
    first, second, third = folded[uint64(at)], folded[uint64(at + 1)], folded[uint64(at + 2)]
    return (first & 31) << 10 | (second & 31) << 5 | (third & 31) * (second != 0)


@compiled
def _key(folded: np.ndarray, start: int) -> tuple[np.uint64, np.uint64]:
    """The word's 64-bit FNV-1a hash, and its end."""
    key, at = uint64(0xCBF29CE484222325), uint64(start)
    while folded[at]:
        if folded[at] != SKIPPED:
            key = (key ^ uint64(folded[at])) * uint64(0x100000001B3)
        at += uint64(1)
    return key, at


@compiled
def _index(folded: np.ndarray, starts: np.ndarray, openings: np.ndarray) -> np.ndarray:
    keys = np.empty(len(starts), np.uint64)
    for word, at in enumerate(starts):
        opening = _opening(folded, at)
        # With a soft hyphen as the third byte, or as the second and third.
        openings[opening] = openings[opening | SKIPPED] = openings[opening | SKIPPED << 5 | SKIPPED] = True
        keys[word] = _key(folded, at)[0]
    return keys


@compiled
def _match(
    folded: np.ndarray, starts: np.ndarray, openings: np.ndarray, keys: np.ndarray
) -> tuple[np.ndarray, ...]:
    found = np.empty(len(starts) + 1, np.int64)
    candidates = uint64(0)
    for word in range(len(starts)):
        found[candidates] = word
        candidates += uint64(openings[uint64(_opening(folded, starts[word]))])
    ranks, ends = np.empty(candidates, np.int64), np.empty(candidates, np.int64)
    hits = 0
    for word in found[:candidates]:
        key, end = _key(folded, starts[word])
        rank = np.searchsorted(keys[:-1], key)
        found[hits], ranks[hits], ends[hits] = word, rank, end
        hits += keys[rank] == key
    return found[:hits].copy(), ranks[:hits], ends[:hits]
