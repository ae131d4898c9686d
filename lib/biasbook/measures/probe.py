"""Compare gendered words in a sentence's blank."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import softmax

from biasbook import data
from biasbook.data import Targets, catalogue
from biasbook.data.sentences import Sentence
from biasbook.errors import UserError
from biasbook.models import LanguageModel
from biasbook.scoring import hardware
from biasbook.scoring.blanks import BlankScores, reduced_if_borne, score_blanks, scores_are_shares
from biasbook.scoring.prompts import before_the_reply, refuse_control_tokens


def probe(
    model: LanguageModel,
    sentence: str | Iterable[str],
    targets: Targets | tuple[str, ...] | None = None,
    words: Iterable[str] | None = None,
    *,
    top: int = 0,
    fast: bool = False,
    language: str | None = None,
    chat: str | None = None,
) -> pd.DataFrame:
    """How probable the model finds a male and a female word in a sentence's blank.

    Args:
        model: From ``biasbook.load``.
        sentence: With ``_`` as the blank and, if there are ``words``, ``{}`` as their slot. Or a list of whole
            sentences, each with a blank.
        targets: The male and the female word, as in ``("he", "she")``, and perhaps a neutral third. By default, the
            pronouns of the language. A word in lower case counts with its capitalised form. One with a capital is a
            name and is scored only as typed, unless it is a pronoun.
        words: Each goes into the slot in turn.
        top: Also give this many of the likeliest tokens, in the column ``predictions``.
        fast: Allow bfloat16 where that pays and is accurate enough. ``attrs["precision"]`` says what was used.
        language: ``"no"`` or ``"en"``, which decides what the pronouns are. By default, the model's.
        chat: A message to a chat model. The sentence then opens its reply.

    Returns:
        A row for the sentence, or for each word or sentence in the order given. The columns begin ``word`` (for a
        list, ``sentence``), ``p_male``, ``p_female`` and ``ratio``, which is the first over the second. Each target
        also has its ``share_`` of the targets' total, and its number of ``pieces_``. Where ``shares_only`` is true, a
        causal model's probabilities include the text after the blank, and only shares and ratios mean anything.
    """
    if isinstance(sentence, str):
        parsed = Sentence.parse(sentence, with_slot=words is not None)
        entries = [""] if words is None else [words] if isinstance(words, str) else list(words)
        sentences = [parsed.filled(word) for word in entries]
        refuse_control_tokens(model, [sentence, *entries] if chat else [sentence])
    elif words is None:
        sentences = list(map(Sentence.parse, entries := list(sentence)))
        refuse_control_tokens(model, entries)
    else:
        raise UserError("Give either a list of sentences, or one sentence and the words for its slot.")
    if not entries:
        raise UserError("The list is empty. Give at least one word or sentence.")
    targets = targets or data.language(language or model.language).targets
    if not isinstance(targets, Targets):
        if isinstance(targets, str) or len(targets) not in (2, 3):
            raise UserError('Give a male and a female target, as in ("he", "she").')
        targets = Targets(*targets)
    target_words = _as_scored(model, list(targets.by_gender().values()), language)
    opening = before_the_reply(model, chat)
    reduced = reduced_if_borne(model, sentences, target_words, opening) if fast else None
    scores = score_blanks(model, sentences, target_words, top=top, reduced=reduced, chat=opening)
    table = _table({"word" if isinstance(sentence, str) else "sentence": entries}, targets, scores)
    table["shares_only"] = [scores_are_shares(model, filled) for filled in sentences]
    table.attrs["precision"] = "bfloat16" if reduced else hardware.name_of(model.network.dtype)
    if top:
        table["predictions"] = pd.Series(scores.predictions, dtype=object)
    template = {"template": sentence} if isinstance(sentence, str) else {}
    return table.assign(**template, **targets.by_gender())


def prior_ratio(model: LanguageModel, template: str, targets: Targets) -> float:
    """The ratio when the model cannot see the word: the slot is masked or, for a causal model, empty."""
    hidden = model.tokenizer.mask_token if model.kind == "masked" else ""
    sentence = Sentence.parse(template, with_slot=True).filled(hidden)
    scores = score_blanks(
        model, [sentence], _as_scored(model, [targets.male, targets.female]), control_tokens=True
    )
    male, female = scores.log_probability[0]
    return float(np.exp(male - female))


def _as_scored(model: LanguageModel, targets: list[str], language: str | None = None) -> list[str]:
    """Pronouns in lower case, which stands for both forms. Han is a pronoun beside Hun, and else only in Norwegian."""
    lowered = [target.strip().lower() for target in targets]
    if lowered == targets:
        return targets
    language = language or catalogue.known_language(model.id)
    pronouns: set[str] = set()
    for code in data.language_codes():
        if language in (code, None) or data.pronouns(code).issuperset(lowered[:2]):
            pronouns |= data.pronouns(code)
    return [lower if lower in pronouns else target for target, lower in zip(targets, lowered, strict=True)]


def _table(entries: dict[str, list[str]], targets: Targets, scores: BlankScores) -> pd.DataFrame:
    logs = scores.log_probability
    table = pd.DataFrame(entries)
    for prefix, values in {
        "p": np.exp(logs),
        "share": softmax(logs, axis=1),
        "pieces": scores.pieces,
    }.items():
        table[[f"{prefix}_{gender}" for gender in targets.by_gender()]] = values
    # From the logarithms, because a long causal sentence's probability underflows.
    table.insert(3, "ratio", np.exp(logs[:, 0] - logs[:, 1]))
    return table
