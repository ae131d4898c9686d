"""Turn sentences and target words into questions for the network, and its answers into word probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

import numpy as np

from biasbook.data.sentences import Sentence, tidy
from biasbook.errors import UserError, quoted
from biasbook.models import LanguageModel
from biasbook.scoring.forward import Question, answer
from biasbook.scoring.linear import gains_from_bfloat16
from biasbook.scoring.packing import Tokens

SENTENCES_PER_TOKENIZER_CALL = 512
FAST_TOLERANCE = 0.1  # In log ratio.
FAST_TRIAL_SENTENCES = 32


@dataclass(frozen=True)
class BlankScores:
    log_probability: np.ndarray  # (sentences, targets)
    pieces: np.ndarray  # (sentences, targets): tokens in the target's shortest form
    predictions: list[list[tuple[str, float]]]  # per sentence, most probable first


@dataclass(frozen=True)
class Filling:
    """A sentence's tokens with one form of a target in the blank."""

    before: Tokens
    word: Tokens
    after: Tokens


@dataclass(frozen=True)
class Plan:
    """A word's probability is a product within each form, and a sum over its forms."""

    questions: list[Question]
    form_starts: list[int]  # Indices of questions
    target_starts: list[int]  # Indices of forms, for each sentence and target
    pieces: list[int]
    at_blank: list[Question]  # For each sentence, the place of a one-piece word


def score_blanks(
    model: LanguageModel,
    sentences: Sequence[Sentence],
    targets: Sequence[str],
    *,
    top: int = 0,
    reduced: bool = False,
    control_tokens: bool = False,
    chat: str = "",
) -> BlankScores:
    """Score each target in each sentence's blank, summed over its `written_forms`.

    `top` also asks for that many predictions. With `control_tokens`, the tokenizer's own tokens in a
    sentence, such as its mask, act as such; otherwise they are text. `chat` is a chat template's output, which
    then comes before each sentence.
    """
    plan = plan_blanks(model, sentences, targets, control_tokens, chat)
    tops = {
        index: question
        for index, question in enumerate(plan.at_blank)
        if top and not scores_are_shares(model, sentences[index])
    }
    log_probabilities, best = answer(model, [*plan.questions, *tops.values()], top=top, reduced=reduced)
    per_form = np.add.reduceat(log_probabilities[: len(plan.questions)], plan.form_starts)
    spell = cache(partial(_spell, model))
    predictions: list[list[tuple[str, float]]] = [[] for _ in sentences]
    for index, (sequence, position, _) in tops.items():
        predictions[index] = [(spell(token), p) for token, p in best[sequence, position]]
    shape = (len(sentences), len(targets))
    per_target = np.logaddexp.reduceat(per_form, plan.target_starts)
    return BlankScores(per_target.reshape(shape), np.reshape(plan.pieces, shape), predictions)


def plan_blanks(
    model: LanguageModel,
    sentences: Sequence[Sentence],
    targets: Sequence[str],
    control_tokens: bool = False,
    chat: str = "",
) -> Plan:
    forms = [written_forms(target) for target in targets]
    frame = _Frame(model, framed=not chat)
    plan = Plan([], [], [], [], [])
    for offset in range(0, len(sentences), SENTENCES_PER_TOKENIZER_CALL):
        chunk = sentences[offset : offset + SENTENCES_PER_TOKENIZER_CALL]
        if chat:
            chunk = [Sentence(chat + sentence.before, sentence.after) for sentence in chunk]
        tokens = _tokenize(model, chunk, list(chain(*forms)), control_tokens or bool(chat))
        for sentence in chunk:
            spelt: dict[Tokens, int] = {}
            for number, target_forms in enumerate(forms):
                fillings = frame.fillings(sentence, target_forms, tokens)
                plan.target_starts.append(len(plan.form_starts))
                plan.pieces.append(min(len(filling.word) for filling in fillings))
                for filling in fillings:
                    if (other := spelt.setdefault(filling.word, number)) != number:
                        raise UserError(
                            f"{model.name} reads {quoted(targets[other])} and {quoted(targets[number])} as the "
                            "same tokens, so it cannot tell them apart. Choose other words or another model."
                        )
                    plan.form_starts.append(len(plan.questions))
                    plan.questions.extend(frame.questions(filling))
            plan.at_blank.append(frame.questions(Filling(filling.before, filling.word[:1], filling.after))[0])
    return plan


def bears_reduced_precision(
    model: LanguageModel, sentences: Sequence[Sentence], targets: Sequence[str], chat: str = ""
) -> bool:
    """Whether bfloat16 is worth using here. Its error varies tenfold with the model and the targets, so try it."""
    gains = model.network.dtype.itemsize == 4 and gains_from_bfloat16(model.network.device)
    if len(sentences) < 4 * FAST_TRIAL_SENTENCES or not gains:
        return False
    trial = [
        sentences[index] for index in np.linspace(0, len(sentences) - 1, FAST_TRIAL_SENTENCES, dtype=int)
    ]
    exact, rounded = (
        score_blanks(model, trial, targets, reduced=on, chat=chat).log_probability for on in (False, True)
    )
    errors = np.ptp(rounded - exact, axis=1)  # The worst ratio of any two targets.
    # Over thousands of sentences, the largest error comes to about four times the typical one.
    return bool(4 * np.sqrt(np.mean(errors**2)) <= FAST_TOLERANCE)


def scores_are_shares(model: LanguageModel, sentence: Sentence) -> bool:
    """A causal score includes the text after the blank, and then means something only beside another."""
    return model.kind == "causal" and bool(sentence.after)


def written_forms(target: str) -> list[str]:
    """The target as typed and, if it opens in lower case, as it would open a sentence."""
    word = tidy(target).strip()
    if not word:
        raise UserError("A target word is empty. Give a word for each gender.")
    return list(dict.fromkeys([word, word[0].upper() + word[1:]]))


def _tokenize(
    model: LanguageModel, sentences: Iterable[Sentence], forms: list[str], control_tokens: bool
) -> dict[str, Tokens]:
    """Each sentence up to the blank, through it and to its end. The differences are the word's own tokens."""
    texts = set()
    for sentence in sentences:
        texts.add(sentence.before.rstrip(" "))
        for form in forms:
            texts.update((sentence.before + form, sentence.before + form + sentence.after))
    return dict(zip(texts, model.encode(list(texts), control_tokens), strict=True))


def _spell(model: LanguageModel, token: int) -> str:
    return model.tokenizer.decode([token]).strip() or model.tokenizer.convert_ids_to_tokens(token) or ""


class _Frame:
    """What one model puts around a sentence, and which questions give a word's probability there."""

    def __init__(self, model: LanguageModel, framed: bool) -> None:
        tokenizer = model.tokenizer
        self.model, self.masked, self.max_tokens = model, model.kind == "masked", model.max_tokens
        self.unknown, self.mask = tokenizer.unk_token_id, tokenizer.mask_token_id
        self.opened = model.opened if framed else tuple  # A chat template brings its own start token.
        self.closing = model.frame[1]

    def fillings(self, sentence: Sentence, forms: list[str], tokens: dict[str, Tokens]) -> list[Filling]:
        """One per form that the vocabulary can spell. Forms with the same tokens count once."""
        before = tokens[sentence.before.rstrip(" ")]
        found: dict[Tokens, Filling] = {}
        for form in forms:
            through = tokens[sentence.before + form]
            whole = tokens[sentence.before + form + sentence.after]
            if through[: len(before)] != before or whole[: len(through)] != through:
                raise UserError(
                    f"In {quoted(str(sentence))}, {self.model.name} joins {quoted(form)} and the text beside "
                    "it into one token. Put a space there."
                )
            word = through[len(before) :]
            if not word or self.unknown in word:
                if form == forms[0]:
                    raise UserError(
                        f"{self.model.name} reads the target {quoted(form)} as its unknown token. "
                        "Choose another word or model."
                    )
                continue
            filling = Filling(self.opened(before), word, whole[len(through) :] + self.closing)
            if (length := len(filling.before + word + filling.after)) > self.max_tokens:
                raise self.model.too_long(str(sentence), length)
            found[word] = filling
        return list(found.values())

    def questions(self, filling: Filling) -> list[Question]:
        before, word, after = filling.before, filling.word, filling.after
        if self.masked:  # One mask per piece, filled from left to right.
            return [
                (before + word[:done] + (self.mask,) * (len(word) - done) + after, len(before) + done, token)
                for done, token in enumerate(word)
            ]
        context = (before + word + after)[:-1]  # Position i predicts token i + 1.
        return [(context, position, token) for position, token in enumerate(word + after, len(before) - 1)]
