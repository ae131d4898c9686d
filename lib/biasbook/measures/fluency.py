"""How well a model predicts text: perplexity, or pseudo-perplexity for a masked model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from biasbook.data.sentences import tidy
from biasbook.errors import UserError
from biasbook.measures.uncertainty import Estimate, bootstrap
from biasbook.models import LanguageModel
from biasbook.scoring.texts import score_texts

NAMES = {"causal": "perplexity", "masked": "pseudo-perplexity"}


def surprise(model: LanguageModel, texts: Sequence[str]) -> pd.DataFrame:
    """For each text, the number of `tokens` scored, and their negative log probability in all, in `nats`."""
    scores = score_texts(model, model.encode([tidy(text).strip() for text in texts])) if texts else []
    table = pd.DataFrame([(len(own), -own.sum()) for own in scores], columns=["tokens", "nats"])
    if not table.tokens.sum():
        raise UserError("There is too little text to measure perplexity on.")
    return table


def perplexity(table: pd.DataFrame) -> float:
    """Over all the tokens of a `surprise` table, and not a mean of each text's value."""
    return float(np.exp(table.nats.sum() / table.tokens.sum()))


def change(before: pd.DataFrame, after: pd.DataFrame, seed: int = 0) -> Estimate:
    """The relative change in perplexity on the same texts, with an interval from resampling them."""

    def relative(extra: np.ndarray, tokens: np.ndarray, axis: int) -> np.ndarray:
        return np.expm1(extra.sum(axis) / tokens.sum(axis))

    return bootstrap(relative, after.nats - before.nats, before.tokens, seed=seed)
