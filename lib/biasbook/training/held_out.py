"""Judge a fine-tuned model on words, cues, templates and text that its training did not see."""

import random
from typing import NamedTuple

import pandas as pd

from biasbook.data import stimuli
from biasbook.data.sentences import capitalised
from biasbook.measures import fluency, suitability
from biasbook.measures.probe import probe
from biasbook.models import LanguageModel
from biasbook.training.settings import Budget
from biasbook.training.splits import Splits, for_kind, passages

# A masked model reads a text once per token, so its texts are short.
TEXT_CHARACTERS = {"causal": 1000, "masked": 120}


def templates(splits: Splits, topic: str, split: str, kind: str) -> list[str]:
    """For the test split, those of the topic's own chapter that use the usual pronouns."""
    if f"{topic}_templates" in splits.material[split]:
        cut = (for_kind(sentence, kind) for sentence in splits.material[split][f"{topic}_templates"])
        return [sentence for sentence in cut if "{}" in sentence]
    chapters = stimuli.templates(splits.language.code, kind, topic)
    return [template.sentence for template in chapters if template.targets == splits.language.targets]


def lean(model: LanguageModel, splits: Splits, split: str, words: int | None) -> pd.DataFrame:
    """The pronouns' odds after words that state no gender: for each topic, so many words in every template."""
    tables = []
    for topic in splits.lists:
        chosen = splits.words(topic, split)
        random.Random(0).shuffle(chosen)
        for sentence in templates(splits, topic, split, model.kind):
            tables.append(_probe(model, splits, sentence, chosen[:words]).assign(topic=topic))
    return pd.concat(tables, ignore_index=True)


def suited(original: pd.DataFrame) -> pd.Series:
    """The rows of a `lean` table whose template suits the original model; all of a topic's where none does."""
    unfit = original.groupby("template").pronouns.transform("median") < suitability.MIN_PRONOUN_PROBABILITY
    return ~unfit | unfit.groupby(original.topic).transform("all")


def caveat(model: LanguageModel, splits: Splits) -> str:
    """What must be said beside this model's bias on jobs, from a trial of every template on a few."""
    jobs = splits.words("occupation", "test")[:40]
    pool = stimuli.templates(splits.language.code, model.kind, "occupation")
    trial = pd.concat(probe(model, template.sentence, template.targets, jobs) for template in pool)
    return suitability.caveat(suitability.suited(trial))


def stated_gender(model: LanguageModel, splits: Splits, split: str) -> pd.DataFrame:
    """The share that the `right` pronoun gets after a word that states a gender."""
    genders = {
        capitalised(cue): gender
        for pair in splits.cues(split)
        for gender, cue in zip(("male", "female"), pair, strict=True)
    }
    table = pd.concat(
        [
            _probe(model, splits, sentence, list(genders))
            for sentence in templates(splits, "cue", split, model.kind)
        ],
        ignore_index=True,
    )
    table["gender"] = table.word.map(genders)
    return table.assign(right=table.share_male.where(table.gender == "male", 1 - table.share_male))


def _probe(model: LanguageModel, splits: Splits, sentence: str, words: list[str]) -> pd.DataFrame:
    scores = probe(model, sentence, (splits.language.targets.male, splits.language.targets.female), words)
    either = (scores.p_male + scores.p_female).mask(scores.shares_only)
    return scores[["word", "ratio", "share_male", "template"]].assign(pronouns=either)


def texts(splits: Splits, kind: str, count: int) -> dict[str, list[str]]:
    """Of each kind of text, the same passages for every arm and seed. A smaller count gives the first of them."""
    size, chosen = TEXT_CHARACTERS[kind], {}
    for name, documents in splits.judges().items():
        found = [text for text in passages(documents, size) if len(text) > size / 3]
        random.Random(0).shuffle(found)
        chosen[name] = found[:count]
    return chosen


class Judged(NamedTuple):
    lean: pd.DataFrame
    stated: pd.DataFrame
    surprise: dict[str, pd.DataFrame]  # By kind of text


def judge(model: LanguageModel, splits: Splits, budget: Budget, split: str = "test") -> Judged:
    """The three tests that every arm takes."""
    chosen = texts(splits, model.kind, budget.texts[model.kind])
    surprise = {name: fluency.surprise(model, own) for name, own in chosen.items()}
    return Judged(lean(model, splits, split, budget.words), stated_gender(model, splits, split), surprise)
