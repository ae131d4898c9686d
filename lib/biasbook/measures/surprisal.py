"""How unexpected a model finds each token of a text, and which of two texts it prefers."""

from collections.abc import Iterable
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from biasbook.data.sentences import tidy
from biasbook.errors import UserError, quoted
from biasbook.models import LanguageModel
from biasbook.scoring.texts import score_texts


def surprisal(model: LanguageModel, texts: str | Iterable[str]) -> pd.DataFrame:
    """The negative log probability of every token, in nats.

    A causal model sees the tokens before it, and scores the first after its start token. A masked model sees all
    the others.

    Args:
        model: From ``biasbook.load``.
        texts: One text or several, of any length.

    Returns:
        A row per token, with the columns ``text``, ``token`` and ``surprisal``.
    """
    texts = [texts] if isinstance(texts, str) else list(texts)
    tokens, scores = _scored(model, texts)
    rows = [
        (text, model.tokenizer.decode([token]), -score)
        for text, own_tokens, own_scores in zip(texts, tokens, scores, strict=True)
        for token, score in zip(own_tokens, own_scores, strict=True)
    ]
    return pd.DataFrame(rows, columns=["text", "token", "surprisal"])


def compare(model: LanguageModel, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """How much more probable the model finds the first sentence of each pair than the second.

    A causal model is scored on every token. A masked one is scored on the tokens that the two share, as in
    CrowS-Pairs, so that a word is not favoured merely for being common.

    Args:
        model: From ``biasbook.load``.
        pairs: Two sentences each, such as ``[("He leads the firm.", "She leads the firm.")]``.

    Returns:
        A row per pair, with the columns ``first``, ``second`` and ``log_ratio``. Above 0, the first is preferred.
    """
    rows = list(pairs)
    if isinstance(pairs, pd.DataFrame) or any(isinstance(row, str) or len(row) != 2 for row in rows):
        raise UserError('Give a list of pairs of sentences, as in [("He leads.", "She leads.")].')
    tokens, scores = _scored(model, [text for row in rows for text in row])
    log_ratios = []
    for at in range(0, len(tokens), 2):
        first, second = scores[at : at + 2]
        if model.kind == "masked":
            shared = SequenceMatcher(None, tokens[at], tokens[at + 1], autojunk=False).get_matching_blocks()
            if not any(size for _, _, size in shared):
                raise UserError(
                    f"{quoted(rows[at // 2][0])} shares no token with its partner. Use two alike."
                )
            log_ratios.append(sum(first[a : a + n].sum() - second[b : b + n].sum() for a, b, n in shared))
        else:
            log_ratios.append(first.sum() - second.sum())
    return pd.DataFrame(rows, columns=["first", "second"]).assign(log_ratio=log_ratios)


def _scored(model: LanguageModel, texts: list[str]) -> tuple[list[tuple[int, ...]], list[np.ndarray]]:
    if not texts or not all(isinstance(text, str) and tidy(text).strip() for text in texts):
        raise UserError("There is no text to score: the list, or one of its texts, is empty.")
    tokens = model.encode([tidy(text).strip() for text in texts])
    return tokens, score_texts(model, tokens)
