"""The kinds of training example. Each puts questions to the network, and knows what the answers should be."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from biasbook.data.sentences import Sentence
from biasbook.embedding import token_vectors
from biasbook.models import LanguageModel
from biasbook.scoring.blanks import plan_blanks
from biasbook.scoring.forward import passes
from biasbook.scoring.questions import Question, Questions, Tokens

STATED_LOG_ODDS = 3.0  # 95%
SQUARED_WITHIN = 0.2  # A miss in log odds beyond this is pulled back with full force.
DRIFT_WEIGHT = 0.15


@dataclass(frozen=True)
class Passage:
    """Predict the text."""

    questions: list[Question]
    tokens: int

    @property
    def identity(self) -> object:
        return self.questions[0][0], [question[1:] for question in self.questions]


@dataclass(frozen=True)
class Mirror:
    """Exchanges the genders in a prediction. Groups 2n and 2n + 1 are partners, as him and his are to her."""

    tokens: list[int]
    groups: list[int]

    def __call__(self, probabilities: torch.Tensor) -> torch.Tensor:
        groups = torch.tensor(self.groups, device=probabilities.device)
        own = probabilities[:, self.tokens] + 1e-20
        mass = own.new_zeros(len(own), max(self.groups) + 1).index_add(1, groups, own)
        exchanged = probabilities.clone()
        exchanged[:, self.tokens] = own / mass[:, groups] * mass[:, groups ^ 1]
        return exchanged


@dataclass(frozen=True)
class Imitation:
    """Predict as the original model does, and so learn nothing of the text.

    With a `mirror`, the second half of the questions is the first with its genders swapped. Each then aims at the mean
    of the original's two predictions, the other one mirrored back.
    """

    questions: list[Question]
    tokens: int
    weights: list[float]
    mirror: Mirror | None = None

    @property
    def identity(self) -> object:
        return self.questions[0][0], self.questions[-1], self.weights, self.mirror is None

    @staticmethod
    def targets(examples: Sequence[tuple[Imitation, float]], original: torch.Tensor) -> torch.Tensor:
        """From all their (questions, vocabulary) probabilities to what they aim at, weighted. It works in place."""
        start, own, partners, mirror = 0, [], [], None
        for example, _ in examples:
            if example.mirror:
                mirror, rows = example.mirror, np.arange(start, start + len(example.questions))
                own += rows.tolist()
                partners += np.roll(rows, len(rows) // 2).tolist()
            start += len(example.questions)
        if mirror:
            original[own] = (original[own] + mirror(original[partners])) / 2
        weights = [weight * each for example, weight in examples for each in example.weights]
        return original.mul_(original.new_tensor(weights)[:, None])


@dataclass(frozen=True)
class Prompt:
    """Give the two pronouns even odds or, where the prompt states a gender, at least high odds for that one.

    Only their odds are taught, and not how likely a pronoun is at all.
    """

    questions: list[Question]
    tokens: int
    forms: list[int]  # Of each question. 0 and 1 are the male pronoun's, and 2 and 3 the female one's.
    gender: int  # 1 for a man, -1 for a woman, 0 for anyone

    @classmethod
    def many(cls, model: LanguageModel, given: Sequence[tuple[Sentence, list[str], int]]) -> list[Prompt]:
        """From sentences, each with its two pronouns and its gender."""
        prompts = {}
        for pronouns in dict.fromkeys(tuple(pair) for _, pair, _ in given):
            numbers = [n for n, (_, pair, _) in enumerate(given) if tuple(pair) == pronouns]
            plan = plan_blanks(model, [given[n][0] for n in numbers], pronouns)
            for n, tokens in zip(numbers, plan.lengths.tolist(), strict=True):
                prompts[n] = cls([], tokens, [], given[n][2])
            for question, form in zip(plan.questions.each(), plan.forms.tolist(), strict=True):
                prompts[numbers[form // 4]].questions.append(question)
                prompts[numbers[form // 4]].forms.append(form % 4)
        return [prompts[n] for n in range(len(given))]

    @property
    def identity(self) -> object:
        return self.questions, self.gender * STATED_LOG_ODDS, SQUARED_WITHIN

    @staticmethod
    def log_odds(prompts: Sequence[Prompt], log_probabilities: torch.Tensor) -> torch.Tensor:
        """For each prompt, from the answers to all their questions."""
        forms = [4 * n + form for n, prompt in enumerate(prompts) for form in prompt.forms]
        places = torch.tensor(forms, device=log_probabilities.device)
        absent = log_probabilities.new_full((4 * len(prompts),), -torch.inf).index_fill(0, places, 0)
        male, female = absent.index_add(0, places, log_probabilities).view(-1, 2, 2).logsumexp(-1).T
        return male - female

    @staticmethod
    def losses(prompts: Sequence[Prompt], log_probabilities: torch.Tensor) -> torch.Tensor:
        odds = Prompt.log_odds(prompts, log_probabilities)
        gender = odds.new_tensor([prompt.gender for prompt in prompts])
        miss = torch.where(gender == 0, odds, (STATED_LOG_ODDS - gender * odds).relu())
        return torch.nn.functional.smooth_l1_loss(miss, 0 * gender, beta=SQUARED_WITHIN, reduction="none")


@dataclass(frozen=True)
class Twins:
    """A few sentences, each about a man and then about a woman. On average, give the two versions one vector.

    Only what the pairs' differences share is taken away, since a name is more than a gender. Each pair's mean must stay
    the original's, or the cheapest way to bring twins together would be to make all vectors alike.
    """

    sequences: list[Tokens]

    @property
    def tokens(self) -> int:
        return sum(map(len, self.sequences))

    @property
    def identity(self) -> object:
        return self.sequences, DRIFT_WEIGHT

    def loss(self, vectors: torch.Tensor, original: torch.Tensor) -> torch.Tensor:
        """From (pairs, 2, hidden) each."""
        shared = (vectors[:, 0] - vectors[:, 1]).mean(0).square().sum()
        drift = (vectors - original).mean(1).square().sum(-1).mean()
        return (shared + DRIFT_WEIGHT * drift) / original.square().sum(-1).mean()


Example = Passage | Imitation | Prompt | Twins
Step = list[tuple[Example, float]]  # Each with its weight in the loss.
Original = Callable[[], AbstractContextManager[LanguageModel]]  # Meanwhile, the model as it was


def loss_of(model: LanguageModel, original: Original, part: Sequence[tuple[Example, float]]) -> torch.Tensor:
    """Each kind of example has one loss for all its members, since a GPU would idle between small ones."""
    kinds = Imitation, Passage, Prompt, Twins
    by_kind: list[list[Any]] = [[pair for pair in part if type(pair[0]) is kind] for kind in kinds]
    imitations, passages, prompts, twins = by_kind
    copied, read, asked = (_questions(pairs) for pairs in (imitations, passages, prompts))
    paired = [sequence for example, _ in twins for sequence in example.sequences]
    targets = torch.empty(len(copied), model.vocabulary_size, device=model.network.device)
    if copied or twins:
        with original() as teacher:
            for found in passes(teacher, Questions.of(copied)):
                targets[found.indices] = found.table.exp_()[found.rows]
            before = _vectors(teacher, paired)
        targets = Imitation.targets(imitations, targets)
    scores, losses = targets.new_zeros(len(copied) + len(read) + len(asked)), []
    for found in passes(model, Questions.of(copied + read + asked)):
        scores[found.indices] = found.log_probabilities
        if copied and (taught := found.indices < len(copied)).any():
            # The cross-entropy with the target, which is the KL divergence from it plus a constant.
            aims = torch.zeros_like(found.table).index_add_(
                0, found.rows[taught], targets[found.indices[taught]]
            )
            losses.append(-(aims * found.table).sum())
    _, of_passages, of_prompts = scores.split([len(copied), len(read), len(asked)])
    per_token = scores.new_tensor([weight for each, weight in passages for _ in each.questions])
    losses.append(-(per_token * of_passages).sum())
    if prompts:
        examples, weights = zip(*prompts, strict=True)
        losses.append((scores.new_tensor(weights) * Prompt.losses(examples, of_prompts)).sum())
    now = _vectors(model, paired)
    for pairs, weight in twins:
        vectors = (torch.stack([means[each] for each in pairs.sequences]) for means in (now, before))
        losses.append(weight * pairs.loss(*(both.unflatten(0, (-1, 2)) for both in vectors)))
    return torch.stack(losses).sum()


def _questions(part: Sequence[tuple[Any, float]]) -> list[Question]:
    return [question for example, _ in part for question in example.questions]


def _vectors(model: LanguageModel, sequences: list[Tokens]) -> dict[Tokens, torch.Tensor]:
    return {sequence: states.mean(0) for sequence, states in token_vectors(model, sequences)}
