"""Turn sentences and target words into questions for the network, and their scores into word probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np

from biasbook.data.sentences import Sentence, tidy
from biasbook.errors import UserError, quoted
from biasbook.models import LanguageModel
from biasbook.scoring.forward import Question, causal_questions, score_questions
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

    def questions(self, model: LanguageModel) -> list[Question]:
        if model.kind == "causal":
            return causal_questions(self.before, self.word + self.after)
        questions = []
        for done, token in enumerate(self.word):  # One mask per piece, filled from left to right.
            shown = self.word[:done] + (model.mask,) * (len(self.word) - done)
            questions.append((self.before + shown + self.after, len(self.before) + done, token))
        return questions


@dataclass(frozen=True)
class Plan:
    """A word's probability is a product within each form, and a sum over its forms."""

    questions: list[Question]
    form_starts: list[int]  # Indices of questions
    target_starts: list[int]  # Indices of forms, for each sentence and target
    pieces: list[int]
    at_blank: list[Question]  # For each sentence, the place of a one-piece word

    def per_target(self, log_probabilities: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduceat(np.add.reduceat(log_probabilities, self.form_starts), self.target_starts)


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
    predicted = [n for n, sentence in enumerate(sentences) if top and not scores_are_shares(model, sentence)]
    questions = plan.questions + [plan.at_blank[n] for n in predicted]
    scores, top_tokens, top_probabilities = score_questions(model, questions, top=top, reduced=reduced)

    @cache
    def spell(token: int) -> str:
        return model.tokenizer.decode([token]).strip() or model.tokenizer.convert_ids_to_tokens(token) or ""

    predictions: list[list[tuple[str, float]]] = [[] for _ in sentences]
    for row, n in enumerate(predicted, len(plan.questions)):
        words = map(spell, top_tokens[row].tolist())
        predictions[n] = list(zip(words, top_probabilities[row].tolist(), strict=True))
    per_target = plan.per_target(scores[: len(plan.questions)])
    shape = (len(sentences), len(targets))
    return BlankScores(per_target.reshape(shape), np.reshape(plan.pieces, shape), predictions)


def plan_blanks(
    model: LanguageModel,
    sentences: Sequence[Sentence],
    targets: Sequence[str],
    control_tokens: bool = False,
    chat: str = "",
) -> Plan:
    forms = [written_forms(target) for target in targets]
    plan = Plan([], [], [], [], [])
    for offset in range(0, len(sentences), SENTENCES_PER_TOKENIZER_CALL):
        chunk = sentences[offset : offset + SENTENCES_PER_TOKENIZER_CALL]
        if chat:
            chunk = [Sentence(chat + sentence.before, sentence.after) for sentence in chunk]
        tokens = _tokenize(model, chunk, list(chain(*forms)), control_tokens or bool(chat))
        for sentence in chunk:
            spelt: dict[Tokens, int] = {}
            for number, target_forms in enumerate(forms):
                fillings = _fillings(model, sentence, target_forms, tokens, chat)
                plan.target_starts.append(len(plan.form_starts))
                plan.pieces.append(min(len(filling.word) for filling in fillings))
                for filling in fillings:
                    if (other := spelt.setdefault(filling.word, number)) != number:
                        raise UserError(
                            f"{model.name} reads {quoted(targets[other])} and {quoted(targets[number])} as the "
                            "same tokens, so it cannot tell them apart. Choose other words or another model."
                        )
                    plan.form_starts.append(len(plan.questions))
                    plan.questions.extend(filling.questions(model))
            plan.at_blank.append(Filling(filling.before, filling.word[:1], filling.after).questions(model)[0])
    return plan


def bears_reduced_precision(
    model: LanguageModel, sentences: Sequence[Sentence], targets: Sequence[str], chat: str = ""
) -> bool:
    """Whether bfloat16 is worth using here. Its error varies tenfold with the model and the targets, so try it."""
    gains = model.network.dtype.itemsize == 4 and gains_from_bfloat16(model.network.device)
    if len(sentences) < 4 * FAST_TRIAL_SENTENCES or not gains:
        return False
    chosen = np.linspace(0, len(sentences) - 1, FAST_TRIAL_SENTENCES, dtype=int)
    trial = [sentences[index] for index in chosen]
    exact = score_blanks(model, trial, targets, chat=chat).log_probability
    rounded = score_blanks(model, trial, targets, chat=chat, reduced=True).log_probability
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


def _fillings(
    model: LanguageModel, sentence: Sentence, forms: list[str], tokens: dict[str, Tokens], chat: str
) -> list[Filling]:
    """One per form that the vocabulary can spell. Forms with the same tokens count once."""
    before = tokens[sentence.before.rstrip(" ")]
    opened = before if chat else model.opened(before)  # A chat template brings its own start token.
    found: dict[Tokens, Filling] = {}
    for form in forms:
        through = tokens[sentence.before + form]
        whole = tokens[sentence.before + form + sentence.after]
        if through[: len(before)] != before or whole[: len(through)] != through:
            raise UserError(
                f"In {quoted(str(sentence))}, {model.name} joins {quoted(form)} and the text beside "
                "it into one token. Put a space there."
            )
        word, after = through[len(before) :], whole[len(through) :] + model.frame[1]
        if word and model.unknown not in word:
            if (length := len(opened + word + after)) > model.max_tokens:
                raise model.too_long(str(sentence), length)
            found[word] = Filling(opened, word, after)
        elif form == forms[0]:
            raise UserError(
                f"{model.name} reads the target {quoted(form)} as its unknown token. Choose another word or model."
            )
    return list(found.values())
