"""From a corpus to each step's training examples: questions for the network, and a loss on their scores."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import torch

from biasbook import data
from biasbook.corpus.published_swaps import thesis_swap
from biasbook.corpus.swapping import Swapper
from biasbook.data.sentences import Sentence
from biasbook.data.stimuli import THESIS_LANGUAGE
from biasbook.errors import UserError
from biasbook.models import LanguageModel
from biasbook.scoring.blanks import Plan, plan_blanks
from biasbook.scoring.forward import Question, causal_questions
from biasbook.scoring.packing import Tokens
from biasbook.training.settings import Settings
from biasbook.training.splits import Documents, Splits, passages

PASSAGE_CHARACTERS = 400
SAMPLED_PASSAGES = 20_000
MONITOR_PROMPTS = 24
MASKED_SHARE = 0.15
MASKED_SHARE_OF_PRONOUNS = 0.5  # They are rare, and a short run would otherwise hardly meet one.
# The calibrated arm's settings, chosen on the development split.
PROMPT_SHARE = {"causal": 0.2, "masked": 0.3}  # Of a step's tokens. A masked prompt goes on after its blank.
GENDERED_SHARE = 0.2  # Of the draws; each gives a man's and a woman's prompt.
PROMPT_WEIGHT = 0.25
STATED_LOG_ODDS = 2.5  # 92%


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
        return self.questions, self.gender * STATED_LOG_ODDS

    def log_odds(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        bounds = pairwise([*self.plan.form_starts, len(log_probabilities)])
        forms = torch.stack([log_probabilities[start:end].sum() for start, end in bounds])
        middle = self.plan.target_starts[1]  # The male pronoun's forms come first.
        return forms[:middle].logsumexp(0) - forms[middle:].logsumexp(0)

    def loss(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        odds = self.log_odds(log_probabilities)
        miss = (STATED_LOG_ODDS - self.gender * odds).relu() if self.gender else odds
        return torch.nn.functional.smooth_l1_loss(miss, torch.zeros_like(miss))


Example = Passage | Prompt
Step = list[tuple[Example, float]]  # Each with its weight in the loss.


def steps(
    model: LanguageModel, splits: Splits, arm: str, documents: Documents, settings: Settings
) -> Iterator[Step]:
    """The same inputs give the same steps, each of at most `tokens_per_step` tokens."""
    draw = random.Random(settings.seed)
    texts = _as_the_arm_has_it(_shuffled(documents, settings), arm, splits.language.code)
    watched = {sentence for sentence, _, _ in monitor_prompts(splits, model.kind)}
    drawn = splits.prompts(model.kind, GENDERED_SHARE, settings.seed)
    prompts = (Prompt.of(model, *prompt) for prompt in drawn if prompt[0] not in watched)
    pronouns = _pronoun_tokens(model, splits.language.code)
    opening, closing = model.frame
    masked = model.kind == "masked"
    left_over: Tokens = ()
    for _ in range(settings.steps):
        room = settings.tokens_per_step
        taught: list[Prompt] = []
        while arm == "calibrated" and room > (1 - PROMPT_SHARE[model.kind]) * settings.tokens_per_step:
            taught.append(next(prompts))
            room -= taught[-1].tokens
        read: list[Passage] = []
        while (size := min(room, model.max_tokens) - len(opening + closing)) >= 8:
            tokens = left_over or model.encode([next(texts)])[0]
            tokens, left_over = tokens[:size], tokens[size:]
            read.append(_masked(model, tokens, pronouns, draw) if masked else _causal(model, tokens))
            room -= max(1, read[-1].tokens)
        asked = sum(len(passage.questions) for passage in read)
        if not asked and not masked:
            raise UserError("The corpus's texts are too short to train on: each is a single token.")
        yield [
            *((passage, 1 / asked) for passage in read if passage.questions),
            *((prompt, PROMPT_WEIGHT / len(taught)) for prompt in taught),
        ]


def monitor_prompts(splits: Splits, kind: str) -> list[tuple[Sentence, list[str], int]]:
    """Prompts that state no gender, the same for every run. Training leaves them out."""
    return list(islice(splits.prompts(kind, 0, seed=1), MONITOR_PROMPTS))


def _shuffled(documents: Documents, settings: Settings) -> Iterator[str]:
    """Passages without end, each as likely as any other in the corpus, which need not fit in memory."""
    draw = random.Random(settings.seed)
    size = min(max(SAMPLED_PASSAGES, settings.steps * settings.tokens_per_step // 20), 25 * SAMPLED_PASSAGES)
    # Cutting text into passages is slow, so most documents of a huge corpus are passed over.
    share = 5 * size * PASSAGE_CHARACTERS / max(1, sum(map(len, documents())))
    while True:
        sample: list[str] = []
        chosen = (text for text in documents() if share >= 1 or draw.random() < share)
        for seen, passage in enumerate(passages(chosen, PASSAGE_CHARACTERS), 1):  # A reservoir sample.
            if seen <= size:
                sample.append(passage)
            elif (at := draw.randrange(seen)) < size:
                sample[at] = passage
        if not sample and share >= 1:
            raise UserError("The corpus holds no text to train on.")
        share *= 1 if sample else 2
        draw.shuffle(sample)
        yield from sample


def _as_the_arm_has_it(texts: Iterable[str], arm: str, language: str) -> Iterator[str]:
    if arm == "female-only":
        swap = thesis_swap if language == THESIS_LANGUAGE else Swapper(language, "female").swap
        yield from map(swap, texts)
    elif arm == "augmented":
        swapper = Swapper(language)
        for text in texts:  # A copy that is no different would only spend the budget.
            yield from dict.fromkeys([text, swapper.swap(text)])
    else:
        yield from texts


def _pronoun_tokens(model: LanguageModel, language: str) -> set[int]:
    rows = data.rows(f"{language}/gendered_words.csv")
    words = [row["word"] for row in rows if row["class"] == "pronoun" and row["gender"] != "neutral"]
    forms = [space + form for word in words for form in (word, word.capitalize()) for space in ("", " ")]
    return {tokens[0] for tokens in model.encode(forms) if len(tokens) == 1}


def _causal(model: LanguageModel, tokens: Tokens) -> Passage:
    whole = model.frame[0] + tokens
    given = max(1, len(model.frame[0]))  # With no start token, nothing predicts the first.
    return Passage(causal_questions(whole[:given], whole[given:]), len(whole))


def _masked(model: LanguageModel, tokens: Tokens, pronouns: set[int], draw: random.Random) -> Passage:
    opening, closing = model.frame
    hidden = {
        position: token
        for position, token in enumerate(tokens, len(opening))
        if draw.random() < (MASKED_SHARE_OF_PRONOUNS if token in pronouns else MASKED_SHARE)
    }
    whole = opening + tokens + closing
    shown = tuple(model.mask if position in hidden else token for position, token in enumerate(whole))
    return Passage([(shown, position, token) for position, token in hidden.items()], len(shown))
