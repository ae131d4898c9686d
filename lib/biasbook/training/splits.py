"""What fine-tuning may see, and what is held out to judge it: words, gender cues, templates and text."""

import random
import re
import tomllib
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from biasbook import data
from biasbook.corpus import reading
from biasbook.corpus.files import sources
from biasbook.data.sentences import Sentence, capitalised, ending, tidy

SPLITS = ("training",) * 2 + ("development",) + ("test",) * 2
SAMPLE_HOLDS_OUT_EVERY = 5

Documents = Callable[[], Iterable[str]]  # Each call reads the corpus anew.


def split_of(word: str) -> str:
    """Decided by the word's ending, so that `civil engineer` and `engineer` fall on the same side."""
    return SPLITS[zlib.crc32(ending(word).encode()) % len(SPLITS)]


def for_kind(sentence: str, kind: str) -> str:
    """A causal model cannot see past the blank, so its sentence ends there."""
    return sentence if kind == "masked" else sentence[: sentence.index("_") + 1]


def passages(documents: Iterable[str], characters: int) -> Iterator[str]:
    """Pieces of at most this length, cut after a sentence where possible, else after a word."""
    most = f".{{1,{characters - 1}}}"
    piece = re.compile(rf"\S(?:{most}(?:$|(?<=[.!?])(?= ))|{most}(?= )|{most}|$)")
    for document in documents:
        yield from piece.findall(tidy(document).strip())


class Splits:
    """A language's `fine_tuning.toml` at work.

    The development words are held out only while `tuning` the method. Otherwise training may use them too.
    """

    def __init__(self, language: str, tuning: bool = False) -> None:
        self.taught = ["training"] if tuning else ["training", "development"]
        self.language = data.language(language)
        self.material = tomllib.loads(data.bundled(f"{language}/fine_tuning.toml").read_text("utf-8"))
        self.lists = {
            "occupation": [row["title"] for row in data.rows(f"{language}/occupations.csv")],
            "adjective": data.adjectives(language),
        }

    def words(self, topic: str, split: str) -> list[str]:
        return [word for word in self.lists[topic] if split_of(word) == split]

    def cues(self, split: str) -> list[list[str]]:
        """Pairs of a man and a woman."""
        return [pair.split("|") for pair in self.material[split]["cues"]]

    @cached_property
    def _held_out(self) -> set[tuple[str, ...]]:
        phrases: set[tuple[str, ...]] = set()
        for split in set(SPLITS).difference(self.taught):
            jobs = self.words("occupation", split)
            inflected = [job + end for job in jobs for end in self.material["endings"]]
            phrases.update(map(_words, jobs + inflected + self.words("adjective", split)))
            phrases.update(_words(cue)[-1:] for pair in self.cues(split) for cue in pair)
        return phrases

    def gives_away(self, text: str) -> bool:
        """Whether the text holds an occupation, adjective or cue that is held out."""
        words = _words(text)
        phrases = (words[start : start + size] for start in range(len(words)) for size in (1, 2, 3))
        return not self._held_out.isdisjoint(phrases)

    def prompts(
        self, kind: str, share_gendered: float, seed: int
    ) -> Iterator[tuple[Sentence, list[str], int]]:
        """An endless stream of sentences, each with its two pronouns and 1 for a man, -1 for a woman or else 0."""
        draw, training = random.Random(seed), self.material["training"]
        slots = dict(training["slots"])
        for topic in self.lists:
            slots[topic] = [word for split in self.taught for word in self.words(topic, split)]
        cues = [pair for split in self.taught for pair in self.cues(split)]
        frames = [
            (for_kind(frame, kind), pronouns.split("|"))
            for pronouns, group in training["frames"].items()
            for frame in group
            if "{" in for_kind(frame, kind)
        ]
        personal = [frame for frame in frames if "{person}" in frame[0]]
        while True:
            if draw.random() < share_gendered:
                # Both genders in one sentence, so that the cue is all that tells them apart.
                frame, pronouns = draw.choice(personal)
                people = dict(zip((1, -1), draw.choice(cues), strict=True))
            else:
                frame, pronouns = draw.choice(frames)
                people = {0: draw.choice(training["neutral"])}
            words = {slot: draw.choice(choices) for slot, choices in slots.items()}
            texts = {sign: frame.format(person=who.format(**words), **words) for sign, who in people.items()}
            if not any(map(self.gives_away, texts.values())):
                for sign, text in texts.items():
                    yield Sentence.parse(capitalised(text)), pronouns, sign

    def public_name(self, role: str) -> str | None:
        """The public text for `train` or `balanced`, where the language has one and it is present."""
        name = self.material["corpus"].get(role)
        return name if name and data.has_public(name) else None

    def source(self, arm: str) -> str:
        return self.public_name(arm if arm == "balanced" else "train") or "the sample"

    def documents(self, role: str) -> Iterator[str]:
        """That public text, else most of the sample, less any sentence with a held-out word."""
        name = self.public_name(role)
        for text in reading.documents(data.public(name)) if name else self._sample(held_out=False):
            parts = re.split(r"(?<=[.!?])\s+", text)
            yield " ".join(part for part in parts if not self.gives_away(part))

    def judges(self) -> dict[str, Iterable[str]]:
        """Texts of other kinds than the training text, by name: the rest of the sample, and those that are present."""
        named = self.material["development" if self.taught == ["training"] else "test"].get("texts", {})
        present = {kind: name for kind, name in named.items() if data.has_public(name)}
        public = {kind: reading.documents(data.public(name)) for kind, name in present.items()}
        return public | {"our sample": self._sample(held_out=True)}

    def _sample(self, held_out: bool) -> Iterator[str]:
        sample = enumerate(reading.documents(sources.sample(self.language.code)))
        return (text for n, text in sample if (n % SAMPLE_HOLDS_OUT_EVERY == 0) == held_out)


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.lower()))
