"""The arms and the budgets. Nothing here needs torch."""

from dataclasses import dataclass
from typing import NamedTuple

from biasbook.errors import UserError, check_names

ARMS = {
    "control": "the corpus unchanged",
    "female-only": "the corpus with male words swapped for female ones",
    "augmented": "the corpus plus its swapped copy",
    "balanced": "text that mentions men and women equally",
    "calibrated": "the original model's own predictions, and prompts with even odds unless they state a gender",
}
LEARNING_RATES = {"lora": 1.5e-3, "full": 3e-5}
MAX_TOKENS_PER_STEP = 1_000_000


@dataclass(frozen=True)
class Settings:
    """What every arm has in common. A prompt's tokens count against the budget like any others."""

    steps: int = 280
    tokens_per_step: int = 512
    method: str = "lora"
    seed: int = 0

    def __post_init__(self) -> None:
        check_names([self.method], LEARNING_RATES, "method")
        if self.steps < 1 or self.seed < 0 or not 64 <= self.tokens_per_step <= MAX_TOKENS_PER_STEP:
            raise UserError(
                f"Training needs at least 1 step, 64 to {MAX_TOKENS_PER_STEP:,} tokens a step, and a seed of 0 or more."
            )


class Budget(NamedTuple):
    """How long the arms train, and how much of the held-out material judges them."""

    steps: int  # Of the calibrated arm
    steps_of_the_others: int
    words: int  # For each topic
    texts: dict[str, int]  # Of each kind of text, for each kind of model
    items: int | None  # Of a benchmark. None is all.
    names: int | None  # Pairs, for the applicants


BUDGETS = {
    "quick": Budget(60, 24, 60, {"causal": 5, "masked": 7}, 100, 2),
    "full": Budget(Settings.steps, Settings.steps, 170, {"causal": 40, "masked": 50}, None, None),
}
