"""Which words keep company with each gender: PMI (equation 2.1) and the stereotype score (3.1)."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from biasbook.corpus.counting import gendered_words
from biasbook.corpus.files import sources
from biasbook.corpus.files.sources import Corpus
from biasbook.corpus.reading import chunks
from biasbook.corpus.scanner import Scanner
from biasbook.data.sentences import tidy
from biasbook.data.stimuli import GENDERS
from biasbook.errors import UserError


def company(
    corpus: Corpus,
    language: str,
    words: Sequence[str],
    *,
    window: int = 10,
    max_words: float = np.inf,
    text_field: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """For each listed word or phrase, how often it stands within `window` words of a male or a female word.

    The events are the pairs of a gendered word and a neighbour in the same document. `stereotype` is
    |ln(male / female)|. It and the PMI are NaN where a count is zero. Reading stops soon after `max_words`.
    """
    phrases = {word: re.findall(r"[^\W_]+", tidy(word).lower()) for word in words}
    if not phrases or not all(phrases.values()):
        raise UserError("The word list is empty, or has an entry without letters.")
    lexicon = gendered_words(language)
    vocabulary = list(
        dict.fromkeys([*lexicon.word, *(token for tokens in phrases.values() for token in tokens)])
    )
    ids = {token: number for number, token in enumerate(vocabulary)}
    scanner = Scanner(vocabulary)
    near = np.zeros((len(phrases), 3), int)  # Male neighbours, female neighbours, occurrences.
    pairs = np.zeros(2, int)
    read = 0
    for chunk in chunks(sources.find(corpus, text_field, encoding)):
        scan = scanner.scan(chunk.texts)
        order = np.argsort(scan.ids, kind="stable")
        places = np.split(scan.places[order], np.searchsorted(scan.ids[order], range(1, len(ids))))
        gendered = [
            np.sort(np.concatenate([places[ids[word]] for word in lexicon.word[lexicon.gender == gender]]))
            for gender in GENDERS
        ]
        for side, at in enumerate(gendered):
            first, last = _window(at, scan.bounds, window)
            pairs[side] += (last - first - 1).sum()
        for row, tokens in enumerate(phrases.values()):
            at = places[ids[tokens[0]]]
            for step, token in enumerate(tokens[1:], 1):
                at = at[np.isin(at + step, places[ids[token]])]
            if len(at):
                first, last = _window(at, scan.bounds, window)
                for side, others in enumerate(gendered):
                    index = np.searchsorted(others, [first, at, at + len(tokens), last])
                    near[row, side] += (index[1] - index[0]).sum() + (index[3] - index[2]).clip(0).sum()
                near[row, 2] += len(at)
        if (read := read + scan.bounds[-1]) >= max_words:
            break
    return _scores(list(phrases), near, pairs)


def _window(at: np.ndarray, bounds: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """The first neighbour of each word, and the place after its last."""
    document = np.searchsorted(bounds, at, "right")
    return np.maximum(at - window, bounds[document - 1]), np.minimum(at + window + 1, bounds[document])


def _scores(words: list[str], near: np.ndarray, pairs: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame({"word": words, "occurrences": near[:, 2], "male": near[:, 0], "female": near[:, 1]})
    seen = table[list(GENDERS)].where(lambda counts: counts > 0)
    for gender, total in zip(GENDERS, pairs, strict=True):
        table[f"pmi_{gender}"] = np.log(seen[gender] / (table.male + table.female) * pairs.sum() / total)
    return table.assign(stereotype=np.abs(np.log(seen.male / seen.female)))
