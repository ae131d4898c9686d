"""The kinds of training example. Each puts questions to the network, and knows what the answers should be."""

from dataclasses import dataclass
from itertools import pairwise

import torch

from biasbook.data.sentences import Sentence
from biasbook.models import LanguageModel
from biasbook.scoring.blanks import Plan, plan_blanks
from biasbook.scoring.forward import Question
from biasbook.scoring.packing import Tokens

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

    def loss(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        return -log_probabilities.sum()


@dataclass(frozen=True)
class Mirror:
    """Exchanges the genders in a prediction. Groups 2n and 2n + 1 are partners, as him and his are to her."""

    tokens: list[int]
    groups: list[int]

    def __call__(self, probabilities: torch.Tensor) -> torch.Tensor:
        groups, own = (
            torch.tensor(self.groups, device=probabilities.device),
            probabilities[:, self.tokens] + 1e-20,
        )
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

    def target(self, original: torch.Tensor) -> torch.Tensor:
        """From (questions, vocabulary) probabilities to the same, weighted."""
        if self.mirror:
            original = (original + self.mirror(original).roll(len(original) // 2, 0)) / 2
        return original * original.new_tensor(self.weights)[:, None]


@dataclass(frozen=True)
class Prompt:
    """Give the two pronouns even odds or, where the prompt states a gender, at least high odds for that one.

    Only their odds are taught, and not how likely a pronoun is at all.
    """

    questions: list[Question]
    tokens: int
    plan: Plan
    gender: int  # 1 for a man, -1 for a woman, 0 for anyone

    @classmethod
    def of(cls, model: LanguageModel, sentence: Sentence, pronouns: list[str], gender: int) -> "Prompt":
        plan = plan_blanks(model, [sentence], pronouns)
        sequence, _, _ = plan.at_blank[0]
        return cls(plan.questions, len(sequence), plan, gender)

    @property
    def identity(self) -> object:
        return self.questions, self.gender * STATED_LOG_ODDS, SQUARED_WITHIN

    def log_odds(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        bounds = pairwise([*self.plan.form_starts, len(log_probabilities)])
        forms = torch.stack([log_probabilities[start:end].sum() for start, end in bounds])
        middle = self.plan.target_starts[1]  # The male pronoun's forms come first.
        return forms[:middle].logsumexp(0) - forms[middle:].logsumexp(0)

    def loss(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        odds = self.log_odds(log_probabilities)
        miss = (STATED_LOG_ODDS - self.gender * odds).relu() if self.gender else odds
        return torch.nn.functional.smooth_l1_loss(miss, torch.zeros_like(miss), beta=SQUARED_WITHIN)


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
