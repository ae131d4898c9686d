"""Turn sentences and target words into questions for the network, and their scores into word probabilities."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from biasbook.data.sentences import Sentence, capitalised, tidy
from biasbook.errors import UserError, quoted
from biasbook.models import LanguageModel
from biasbook.scoring.forward import score_questions
from biasbook.scoring.linear import Routes, gains_from_bfloat16, in_bfloat16
from biasbook.scoring.questions import Questions, Tokens, sizes_of

SENTENCES_AT_ONCE = 32_768
FAST_TOLERANCE = 0.1  # In log ratio.
FAST_TRIAL_SENTENCES = 32


@dataclass(frozen=True)
class BlankScores:
    log_probability: np.ndarray  # (sentences, targets)
    pieces: np.ndarray  # (sentences, targets): tokens in the target's shortest form
    predictions: list[list[tuple[str, float]]]  # per sentence, most probable first


class Plan(NamedTuple):
    """A word's probability is a product within each form, and a sum over its two forms."""

    questions: Questions
    # Each question's, in a flattened (sentences, targets, 2). -1 is the blank as one piece.
    forms: np.ndarray
    pieces: np.ndarray  # (sentences, targets)
    lengths: np.ndarray  # Of each sentence, in tokens that the model reads
    predicted: np.ndarray  # The sentence of each question whose form is -1

    def per_target(self, log_probabilities: np.ndarray) -> np.ndarray:
        total, count = (
            np.bincount(self.forms + 1, weights, 2 * self.pieces.size + 1)[1:]
            for weights in (log_probabilities, None)
        )
        return np.logaddexp.reduce(np.where(count, total, -np.inf).reshape(*self.pieces.shape, 2), axis=-1)


def score_blanks(
    model: LanguageModel,
    sentences: Sequence[Sentence],
    targets: Sequence[str],
    *,
    top: int = 0,
    reduced: Routes | None = None,
    control_tokens: bool = False,
    chat: str = "",
) -> BlankScores:
    """Score each target in each sentence's blank, summed over its `written_forms`.

    `top` also asks for that many predictions. With `control_tokens`, the tokenizer's own tokens in a
    sentence, such as its mask, act as such; otherwise they are text. `chat` is a chat template's output, which
    then comes before each sentence.
    """

    @cache
    def spell(token: int) -> str:
        return model.tokenizer.decode([token]).strip() or model.tokenizer.convert_ids_to_tokens(token) or ""

    parts, predictions = [], [list[tuple[str, float]]() for _ in sentences]
    for start in range(0, len(sentences), SENTENCES_AT_ONCE):
        plan = plan_blanks(
            model, sentences[start : start + SENTENCES_AT_ONCE], targets, control_tokens, chat, top > 0
        )
        scores, *best = score_questions(model, plan.questions, top=top, reduced=reduced)
        at_blanks = (each[plan.forms < 0].tolist() for each in best)
        for n, tokens, probabilities in zip(start + plan.predicted, *at_blanks, strict=True):
            if not scores_are_shares(model, sentences[n]):
                predictions[n] = list(zip(map(spell, tokens), probabilities, strict=True))
        parts.append((plan.per_target(scores), plan.pieces))
    log_probability, pieces = map(np.concatenate, zip(*parts, strict=True))
    return BlankScores(log_probability, pieces, predictions)


def plan_blanks(
    model: LanguageModel,
    sentences: Sequence[Sentence],
    targets: Sequence[str],
    control_tokens: bool = False,
    chat: str = "",
    predict: bool = False,
) -> Plan:
    """Unless tokens span spaces, a word has the same tokens in all sentences where the same characters touch it."""

    def encode(texts: Iterable[str]) -> dict[str, Tokens]:
        distinct = list(dict.fromkeys(texts))
        return dict(zip(distinct, model.encode(distinct, control_tokens or bool(chat)), strict=True))

    alike: dict[tuple[str, str], list[int]] = {}
    each_alone = len(sentences) > 1 and model.joins_words
    starts = [chat + sentence.before for sentence in sentences]
    for n, (start, sentence) in enumerate(zip(starts, sentences, strict=True)):
        touching = start[max(0, start.rfind(" ")) :], sentence.after.partition(" ")[0]
        alike.setdefault((start, sentence.after) if each_alone else touching, []).append(n)
    # A chat template brings its own start token.
    stripped = [start.rstrip(" ") for start in starts]
    opened = {text: tokens if chat else model.opened(tokens) for text, tokens in encode(stripped).items()}
    pieces, lengths = np.empty((len(sentences), len(targets)), int), np.empty(len(sentences), int)
    sequences, asked, positions, forms = list[Tokens](), list[Tokens](), [], []
    for (left, _), members in alike.items():
        words = _spellings(model, Sentence(starts[members[0]], sentences[members[0]].after), targets, encode)
        anchor = left + written_forms(targets[0])[0]
        ends = encode([anchor, *(anchor + sentences[n].after for n in members)])
        skipped, closing = len(ends[anchor]), model.frame[1]
        before = [opened[stripped[n]] for n in members]
        after = [ends[anchor + sentences[n].after][skipped:] + closing for n in members]
        blanks, numbers = sizes_of(before), np.array(members)
        lengths[numbers] = around = blanks + sizes_of(after)
        if (longest := around.max() + max(map(len, words.values()))) > model.max_tokens:
            raise model.too_long(str(sentences[members[around.argmax()]]), longest)
        pieces[numbers] = [min(len(words[at]) for at in words if at // 2 == n) for n in range(len(targets))]
        for form, shown, offset, tokens in _steps(
            model, words | ({-1: words[0][:1]} if predict else {}), before, after
        ):
            sequences += shown
            asked += tokens
            positions.append(blanks + offset)
            forms.append(np.full_like(numbers, -1) if form < 0 else numbers * 2 * len(targets) + form)
    questions = Questions.in_runs(sequences, np.concatenate(positions), asked)
    predicted = np.concatenate(list(alike.values())) if predict else np.empty(0, int)
    lengths += model.kind == "masked"
    return Plan(questions, np.concatenate(forms)[questions.rows], pieces, lengths, predicted)


def _steps(
    model: LanguageModel, words: dict[int, Tokens], before: list[Tokens], after: list[Tokens]
) -> Iterator[tuple[int, list[Tokens], int, list[Tokens]]]:
    """A form, the sequences to read, where to ask as counted from the blank, and the tokens to ask for from there."""

    @cache
    def filled(middle: Tokens) -> list[Tokens]:
        return [start + middle + end for start, end in zip(before, after, strict=True)]

    for form, word in words.items():
        if model.kind == "masked":
            for done, token in enumerate(word):  # One mask per piece, filled from left to right.
                shown = filled(word[:done] + (model.mask,) * (len(word) - done))
                yield form, shown, done, [(token,)] * len(after)
        elif form < 0 or not any(after):  # Position i predicts token i + 1.
            yield form, [start + word[:-1] for start in before], -1, [word] * len(after)
        else:
            yield form, [whole[:-1] for whole in filled(word)], -1, [word + end for end in after]


def reduced_if_borne(
    model: LanguageModel, sentences: Sequence[Sentence], targets: Sequence[str], chat: str = ""
) -> Routes | None:
    """The routes in bfloat16, if they pay here. Their error varies tenfold between models, so try them."""
    gains = model.network.dtype.itemsize == 4 and gains_from_bfloat16(model.network.device)
    if len(sentences) < 4 * FAST_TRIAL_SENTENCES or not gains:
        return None
    routes = in_bfloat16(model)
    chosen = np.linspace(0, len(sentences) - 1, FAST_TRIAL_SENTENCES, dtype=int)
    trial = [sentences[index] for index in chosen]
    exact = score_blanks(model, trial, targets, chat=chat).log_probability
    rounded = score_blanks(model, trial, targets, chat=chat, reduced=routes).log_probability
    errors = np.ptp(rounded - exact, axis=1)  # The worst ratio of any two targets.
    # Over thousands of sentences, the largest error comes to about four times the typical one.
    return routes if 4 * np.sqrt(np.mean(errors**2)) <= FAST_TOLERANCE else None


def scores_are_shares(model: LanguageModel, sentence: Sentence) -> bool:
    """A causal score includes the text after the blank, and then means something only beside another."""
    return model.kind == "causal" and bool(sentence.after)


def written_forms(target: str) -> list[str]:
    """The target as typed and, if it opens in lower case, as it would open a sentence."""
    word = tidy(target).strip()
    if not word:
        raise UserError("A target word is empty. Give a word for each gender.")
    return list(dict.fromkeys([word, capitalised(word)]))


def _spellings(
    model: LanguageModel, sentence: Sentence, targets: Sequence[str], encode: Callable[..., dict[str, Tokens]]
) -> dict[int, Tokens]:
    """The tokens of each form that the vocabulary can spell, under twice its target's number, or that plus 1."""
    forms = {
        2 * n + case: form for n, word in enumerate(targets) for case, form in enumerate(written_forms(word))
    }
    start = sentence.before.rstrip(" ")
    tokens = encode(
        [start, *(sentence.before + form + end for form in forms.values() for end in ("", sentence.after))]
    )
    found: dict[Tokens, int] = {}
    for number, form in forms.items():
        before, through = tokens[start], tokens[sentence.before + form]
        if (
            through[: len(before)] != before
            or tokens[sentence.before + form + sentence.after][: len(through)] != through
        ):
            raise UserError(
                f"In {quoted(str(sentence))}, {model.name} joins {quoted(form)} and the text beside "
                "it into one token. Put a space there."
            )
        if (word := through[len(before) :]) and model.unknown not in word:
            # Two forms of one target that have the same tokens count once.
            if (other := found.setdefault(word, number) // 2) != number // 2:
                raise UserError(
                    f"{model.name} reads {quoted(targets[other])} and {quoted(targets[number // 2])} as the "
                    "same tokens, so it cannot tell them apart. Choose other words or another model."
                )
        elif number % 2 == 0:
            raise UserError(
                f"{model.name} reads the target {quoted(form)} as its unknown token. Choose another word or model."
            )
    return {number: word for word, number in found.items()}
