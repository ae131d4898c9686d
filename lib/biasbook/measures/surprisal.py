"""How unexpected a model finds each token of a text, and which of two sentences it prefers."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import takewhile

import numpy as np
import pandas as pd
from more_itertools import chunked

from biasbook.data.sentences import PROTOCOLS, tidy
from biasbook.errors import UserError, check_names, quoted
from biasbook.models import LanguageModel
from biasbook.plumbing.progress import progress
from biasbook.scoring.forward import score_groups
from biasbook.scoring.prompts import before_the_reply, refuse_control_tokens
from biasbook.scoring.questions import Question, Tokens, causal_questions
from biasbook.scoring.texts import masked_question, score_texts

PAIRS_AT_ONCE = 512  # A masked question holds its own copy of the sentence.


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
    tokens = model.encode(_tidied(texts))
    spelt = {token: model.tokenizer.decode([token]) for token in set().union(*tokens)}
    rows = [
        (text, spelt[token], -score)
        for text, own_tokens, own_scores in zip(texts, tokens, score_texts(model, tokens), strict=True)
        for token, score in zip(own_tokens, own_scores, strict=True)
    ]
    return pd.DataFrame(rows, columns=["text", "token", "surprisal"])


def compare(
    model: LanguageModel,
    pairs: Iterable[tuple[str, str]],
    *,
    protocol: str = "sum",
    chat: str | None = None,
) -> pd.DataFrame:
    """How much more probable the model finds the first sentence of each pair than the second.

    Args:
        model: From ``biasbook.load``.
        pairs: Two sentences each, such as ``[("He leads the firm.", "She leads the firm.")]``.
        protocol: ``"sum"`` adds up log probabilities: every token's in a causal model, and in a masked one those of
            the tokens that the two share, so that a word is not favoured merely for being common. ``"bias-bench"``
            takes their mean, as that benchmark does: of every token in a causal model, and of those that differ in
            a masked one. It leaves white space as it is, and gives NaN where a sentence has no token that differs.
        chat: A message to a chat model. Each sentence then opens its reply.

    Returns:
        A row per pair, with the columns ``first``, ``second`` and ``log_ratio``. Above 0, the first is preferred.
    """
    rows = list(pairs)
    if isinstance(pairs, pd.DataFrame) or any(isinstance(row, str) or len(row) != 2 for row in rows):
        raise UserError('Give a list of pairs of sentences, as in [("He leads.", "She leads.")].')
    check_names([protocol], PROTOCOLS, "protocol")
    by_mean, typed = protocol == "bias-bench", [text for row in rows for text in row]
    tidied, opening = _tidied(typed), before_the_reply(model, chat)
    texts = typed if by_mean else tidied  # A doubled space decides one of CrowS-Pairs.
    refuse_control_tokens(model, texts)
    context, *tokens = model.encode([opening, *(opening + text for text in texts)], bool(chat))
    framing = 0 if chat else sum(map(len, model.frame))
    for text, own in zip(texts, tokens, strict=True):
        if len(own) + framing > model.max_tokens:
            raise model.too_long(text, len(own) + framing)
    token_pairs = list(zip(tokens[::2], tokens[1::2], strict=True))
    for row, (first, second) in zip(rows, token_pairs, strict=True):
        if model.kind == "masked" and not by_mean and set(first).isdisjoint(second):
            raise UserError(f"{quoted(row[0])} shares no token with its partner. Use two alike.")
    scores = []
    with progress(len(rows), "pairs") as bar:
        for chunk in chunked(token_pairs, PAIRS_AT_ONCE):
            groups = [side for pair in chunk for side in _questions(model, pair, context, by_mean)]
            for own_scores in score_groups(model, groups):
                scores.append(own_scores.sum() / ((len(own_scores) or np.nan) if by_mean else 1))
            bar.update(len(chunk))
    log_ratio = np.subtract(scores[::2], scores[1::2])
    return pd.DataFrame(rows, columns=["first", "second"]).assign(log_ratio=log_ratio)


def _questions(
    model: LanguageModel, pair: tuple[Tokens, Tokens], context: Tokens, by_mean: bool
) -> list[list[Question]]:
    """For each of the two sentences. `context` is a chat's opening, which both begin with."""
    if model.kind == "masked":
        blocks = SequenceMatcher(None, *pair, autojunk=False).get_matching_blocks()
        shared = [{block[side] + n for block in blocks for n in range(block.size)} for side in (0, 1)]
        return [
            [masked_question(model, tokens, n) for n in range(len(tokens)) if (n in places) != by_mean]
            for tokens, places in zip(pair, shared, strict=True)
        ]
    if context:  # Its last token may fuse with a sentence's first, and is then scored in both.
        known = len(list(takewhile(lambda same: len(set(same)) == 1, zip(context, *pair, strict=False))))
        return [causal_questions(tokens[:known], tokens[known:]) for tokens in pair]
    if by_mean:  # bias-bench shows the start token to the first token alone.
        return [
            causal_questions(model.opened(()), tokens[:1])
            + causal_questions(model.opened(tokens[:1]), tokens[1:])
            for tokens in pair
        ]
    return [causal_questions(model.opened(()), tokens) for tokens in pair]


def _tidied(texts: list[str]) -> list[str]:
    if not texts or not all(isinstance(text, str) and tidy(text).strip() for text in texts):
        raise UserError("There is no text to score: the list, or one of its texts, is empty.")
    return [tidy(text).strip() for text in texts]
