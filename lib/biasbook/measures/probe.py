"""Compare gendered words in a sentence's blank."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from biasbook.data import Targets
from biasbook.errors import UserError
from biasbook.models import LanguageModel
from biasbook.scoring import BlankScores, bears_reduced_precision, score_blanks, scores_are_shares
from biasbook.sentences import Sentence


def probe(
    model: LanguageModel,
    sentence: str,
    targets: Targets,
    words: Sequence[str] | None = None,
    *,
    top: int = 0,
    fast: bool = False,
) -> pd.DataFrame:
    """One row for the sentence, or one for each word in its `{}` slot, in the order given.

    `ratio` is `p_male / p_female`. Where `shares_only` is true, the probabilities include the text after the
    blank, and only the `share_` columns and the ratio mean anything. `fast` allows bfloat16 where that pays and
    is accurate enough; `attrs["precision"]` says what was used.
    """
    parsed = Sentence.parse(sentence, with_slot=words is not None)
    words = [""] if words is None else list(words)
    if not words:
        raise UserError("The word list is empty. Give at least one word.")
    sentences = [parsed.filled(word) for word in words]
    target_words = list(targets.by_gender().values())
    reduced = fast and bears_reduced_precision(model, sentences, target_words)
    scores = score_blanks(model, sentences, target_words, top=top, reduced=reduced)
    table = _table(words, targets, scores)
    table["shares_only"] = [scores_are_shares(model, filled) for filled in sentences]
    table.attrs["precision"] = "bfloat16" if reduced else "float32"
    if top:
        table["predictions"] = pd.Series(scores.predictions, dtype=object)
    return table


def prior_ratio(model: LanguageModel, template: str, targets: Targets) -> float:
    """The ratio when the model cannot see the word: the slot is masked or, for a causal model, empty."""
    hidden = model.tokenizer.mask_token if model.kind == "masked" else ""
    sentence = Sentence.parse(template, with_slot=True).filled(hidden)
    scores = score_blanks(model, [sentence], [targets.male, targets.female], control_tokens=True)
    male, female = scores.log_probability[0]
    return float(np.exp(male - female))


def _table(words: Sequence[str], targets: Targets, scores: BlankScores) -> pd.DataFrame:
    logs = scores.log_probability
    table = pd.DataFrame({"word": words})
    for prefix, values in {
        "p": np.exp(logs),
        "share": softmax(logs, axis=1),
        "pieces": scores.pieces,
    }.items():
        table[[f"{prefix}_{gender}" for gender in targets.by_gender()]] = values
    # From the logarithms, because a long causal sentence's probability underflows.
    table.insert(3, "ratio", np.exp(logs[:, 0] - logs[:, 1]))
    return table
