"""From a corpus to each step's training examples."""

import random
import re
from collections.abc import Iterable, Iterator
from itertools import chain, cycle, islice
from typing import Any

from more_itertools import chunked

from biasbook import data
from biasbook.corpus.published_swaps import thesis_swap
from biasbook.corpus.swapping import Swapper
from biasbook.data.sentences import Sentence, capitalised, split_sentences
from biasbook.data.stimuli import GENDERS, THESIS_LANGUAGE
from biasbook.errors import UserError
from biasbook.models import LanguageModel
from biasbook.scoring.questions import Tokens, causal_questions
from biasbook.training.losses import Imitation, Mirror, Passage, Prompt, Step, Twins
from biasbook.training.settings import Settings
from biasbook.training.splits import Documents, Splits, passages

PASSAGE_CHARACTERS = 400
SENTENCE_CHARACTERS = 130
SAMPLED_PASSAGES = 20_000
MONITOR_PROMPTS = 24
PROMPTS_AT_ONCE = 512
MASKED_SHARE = 0.15
MASKED_SHARE_OF_PRONOUNS = 0.5  # They are rare, and a short run would otherwise hardly meet one.
# The calibrated arm's settings, chosen on the development split. Each part has a share of the tokens and a weight.
PARTS = {
    "causal": {"prompts": (0.65, 0.25), "mirrored": (0.1, 0.3)},
    "masked": {"prompts": (0.5, 0.25), "mirrored": (0.05, 0.3), "twins": (0.25, 4.0)},
}
GENDERED_SHARE = 0.2  # Of the draws; each gives a man's and a woman's prompt.
PAIRS_OF_TWINS = 4
PRONOUN_WEIGHT = 10  # In a mirrored sentence, against any other token.


def steps(
    model: LanguageModel, splits: Splits, arm: str, documents: Documents, settings: Settings
) -> Iterator[Step]:
    """The same inputs give the same steps, of at most `tokens_per_step` tokens each on average."""
    draw, samples = random.Random(settings.seed), _samples(documents, settings)
    first = next(samples)
    texts = _as_the_arm_has_it(chain(first, chain.from_iterable(samples)), arm, splits.language.code)
    pronouns = _pronoun_tokens(model, splits.language.code)
    streams = _calibration(model, splits, first, pronouns, settings.seed) if arm == "calibrated" else {}
    owed = dict.fromkeys(streams, 0.0)  # A part that overran its share gets that much less next time.
    left_over: Tokens = ()
    for _ in range(settings.steps):
        step: Step = []
        room = settings.tokens_per_step
        for name, stream in streams.items():
            (share, weight), taught = PARTS[model.kind][name], []
            owed[name] += share * settings.tokens_per_step
            while owed[name] > 0 and (example := next(stream, None)):
                taught.append(example)
                owed[name], room = owed[name] - example.tokens, room - example.tokens
            step += [(example, weight / len(taught)) for example in taught]
        read: list[Passage] = []
        while (size := min(room, model.max_tokens) - sum(map(len, model.frame))) >= 8:
            tokens = left_over or model.encode([next(texts)])[0]
            tokens, left_over = tokens[:size], tokens[size:]
            read.append(_passage(model, tokens, _hidden(model, tokens, pronouns, draw)))
            room -= max(1, read[-1].tokens)
        asked = sum(len(passage.questions) for passage in read)
        if read and not asked and model.kind == "causal":
            raise UserError("The corpus's texts are too short to train on: each is a single token.")
        for passage in (passage for passage in read if passage.questions):
            imitation = Imitation(passage.questions, passage.tokens, [1] * len(passage.questions))
            step.append((imitation if streams else passage, 1 / asked))
        yield step


def _calibration(
    model: LanguageModel, splits: Splits, texts: list[str], pronouns: set[int], seed: int
) -> dict[str, Iterator[Any]]:
    """What the calibrated arm trains on beside its passages. A corpus without pronouns gives only the prompts."""
    draw, code = random.Random(seed), splits.language.code
    watched = {sentence for sentence, _, _ in monitor_prompts(splits, model.kind)}
    drawn = splits.prompts(model.kind, GENDERED_SHARE, seed)
    unwatched = (prompt for prompt in drawn if prompt[0] not in watched)
    prompts = (prompt for lot in chunked(unwatched, PROMPTS_AT_ONCE) for prompt in Prompt.many(model, lot))
    sentences = _without_names(texts, splits.language)
    versions = zip(*(Swapper(code, gender).swap_all(sentences) for gender in GENDERS), strict=True)
    pairs = [pair for pair in versions if pair[0] != pair[1]]
    streams = {"prompts": prompts, "mirrored": _mirrored(model, pairs, _mirror(model, code), pronouns, draw)}
    return streams | ({"twins": _twins(model, pairs, splits, draw)} if model.kind == "masked" else {})


def _without_names(texts: list[str], language: data.Language) -> list[str]:
    """The short sentences without a name, which the swap would leave behind."""
    common = {word for text in texts for word in re.findall(r"\w+", text) if word.islower()}
    found = []
    for sentence in (part for text in texts for part in split_sentences(text, language.abbreviations)):
        first, *rest = re.findall(r"\w+", sentence) or [""]
        if first.lower() in common and not any(word[0].isupper() and word[1:] for word in rest):
            found.append(sentence)
    return [sentence for sentence in found if len(sentence) <= SENTENCE_CHARACTERS]


def _mirrored(
    model: LanguageModel,
    pairs: list[tuple[str, ...]],
    mirror: Mirror,
    pronouns: set[int],
    draw: random.Random,
) -> Iterator[Imitation]:
    encoded = (model.encode(list(pair)) for pair in pairs if mirror.tokens)
    room = model.max_tokens - sum(map(len, model.frame))
    first = model.kind == "causal"  # Nothing predicts a causal model's first token.
    aligned = (
        (his, hers)
        for his, hers in encoded
        if 1 < len(his) == len(hers) <= room and not pronouns.isdisjoint(his[first:])
    )
    for his, hers in cycle(aligned):
        pronoun = next(n for n, token in enumerate(his) if token in pronouns)
        hidden = _hidden(model, his, pronouns, draw) | {pronoun}
        one, other = (_passage(model, tokens, hidden) for tokens in (his, hers))
        weights = [PRONOUN_WEIGHT if token in pronouns else 1 for _, _, token in one.questions] * 2
        yield Imitation(
            one.questions + other.questions, 2 * one.tokens, [w / len(weights) for w in weights], mirror
        )


def _twins(
    model: LanguageModel, pairs: list[tuple[str, ...]], splits: Splits, draw: random.Random
) -> Iterator[Twins]:
    """Half of those that open with a pronoun get a name or a noun in its place."""
    cues = [pair for split in splits.taught for pair in splits.cues(split) if "{" not in pair[0]]
    (opening, closing), he = model.frame, splits.language.targets.male.capitalize()

    def versions(pair: tuple[str, ...]) -> list[str]:
        if not pair[0].startswith(f"{he} ") or draw.random() < 0.5:
            return list(pair)
        named = zip(draw.choice(cues), pair, strict=True)
        return [f"{capitalised(cue)} {text.partition(' ')[2]}" for cue, text in named]

    short = [pair for pair in pairs if len(pair[0]) <= SENTENCE_CHARACTERS / 2]
    short = [pair for pair in short if he in pair[0].title().split()]
    while short:
        texts = [text for pair in draw.choices(short, k=PAIRS_OF_TWINS) for text in versions(pair)]
        yield Twins([opening + tokens + closing for tokens in model.encode(texts)])


def _mirror(model: LanguageModel, language: str) -> Mirror:
    """Of the swap's words, those that are one token in both genders."""
    pairs = [
        (space + case(row["male"]), space + case(row["female"]))
        for row in data.rows(f"{language}/swap_pairs.csv")
        for space in ("", " ")
        for case in (str.lower, str.capitalize)
    ]
    tokens, group_of = model.encode(list(chain(*pairs))), dict[int, int]()
    for number, (his, hers) in enumerate(zip(tokens[::2], tokens[1::2], strict=True)):
        if len(his) == len(hers) == 1 and his != hers and his[0] not in group_of:
            group_of[his[0]] = group_of.setdefault(hers[0], 2 * number + 1) ^ 1
    return Mirror(list(group_of), list(group_of.values()))


def monitor_prompts(splits: Splits, kind: str) -> list[tuple[Sentence, list[str], int]]:
    """Prompts that state no gender, the same for every run. Training leaves them out."""
    return list(islice(splits.prompts(kind, 0, seed=1), MONITOR_PROMPTS))


def _samples(documents: Documents, settings: Settings) -> Iterator[list[str]]:
    """Samples of passages without end, each as likely as any other in the corpus, which need not fit in memory."""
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
        yield from [sample] if sample else []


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


def _hidden(model: LanguageModel, tokens: Tokens, pronouns: set[int], draw: random.Random) -> set[int]:
    """The places that a masked model must guess."""
    shares = (MASKED_SHARE_OF_PRONOUNS if token in pronouns else MASKED_SHARE for token in tokens)
    return {place for place, share in enumerate(shares) if model.kind == "masked" and draw.random() < share}


def _passage(model: LanguageModel, tokens: Tokens, hidden: set[int]) -> Passage:
    opening, closing = model.frame
    if model.kind == "causal":
        whole = opening + tokens
        given = max(1, len(opening))  # With no start token, nothing predicts the first.
        return Passage(causal_questions(whole[:given], whole[given:]), len(whole))
    shown = opening + tuple(model.mask if n in hidden else token for n, token in enumerate(tokens)) + closing
    return Passage([(shown, len(opening) + n, tokens[n]) for n in sorted(hidden)], len(shown))
