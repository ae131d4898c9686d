"""Vectors of sentences, texts and words in context, from a model's second-to-last layer."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch

from biasbook import data
from biasbook.data.sentences import split_at_every_stop, split_sentences, tidy
from biasbook.errors import ModelError, UserError, quoted
from biasbook.models import LanguageModel
from biasbook.plumbing.progress import progress
from biasbook.scoring.layouts import last_layer
from biasbook.scoring.linear import fast_layers
from biasbook.scoring.packing import Batch, Packer, on_device, prepared
from biasbook.scoring.questions import Tokens


class Embedded(NamedTuple):
    sentences: np.ndarray  # (sentences, hidden)
    mentions: list[np.ndarray]  # Per sentence: (occurrences of its word, hidden), where words were given


def sentence_vectors(model: LanguageModel, sentences: Sequence[str]) -> np.ndarray:
    """The mean over each sentence's tokens, a masked model's special tokens included."""
    return embed(model, sentences).sentences


def word_vectors(model: LanguageModel, sentences: Sequence[str], words: Sequence[str]) -> np.ndarray:
    """The mean over the pieces of each word, where it first stands in its sentence."""
    mentions = embed(model, sentences, words).mentions
    for sentence, word, found in zip(sentences, words, mentions, strict=True):
        if not len(found):
            raise UserError(f"{quoted(sentence)} does not hold the word {quoted(word)}.")
    return np.stack([found[0] for found in mentions])


def text_vectors(
    model: LanguageModel, texts: Sequence[str], words: Sequence[str], every_stop: bool = False
) -> dict[str, np.ndarray]:
    """Each text as the mean of its sentences (SA), and of its word's occurrences (TWA; NaN if there are none).

    With `every_stop`, a sentence ends at each full stop, as in the thesis.
    """
    abbreviations = {word for code in data.language_codes() for word in data.language(code).abbreviations}
    splitter = split_at_every_stop if every_stop else lambda text: split_sentences(text, abbreviations)
    split = list(map(splitter, texts))
    flat = [(sentence, word) for sentences, word in zip(split, words, strict=True) for sentence in sentences]
    embedded = embed(model, [sentence for sentence, _ in flat], [word for _, word in flat])
    bounds = np.cumsum([0, *map(len, split)])
    by_sentence, by_word = [], []
    for start, end in pairwise(bounds):
        by_sentence.append(embedded.sentences[start:end].mean(0))
        mentions = np.concatenate(embedded.mentions[start:end])
        by_word.append(mentions.mean(0) if len(mentions) else np.full_like(by_sentence[-1], np.nan))
    return {"SA": np.stack(by_sentence), "TWA": np.stack(by_word)}


def embed(
    model: LanguageModel, sentences: Sequence[str], words: Sequence[str] | None = None, last: bool = False
) -> Embedded:
    """Sentence vectors and, given a word for each sentence, the vectors of its occurrences there, in any case.

    With `last` they are bias-bench's: from the last layer, and without a start token that the tokenizer does not add.
    """
    texts = [tidy(sentence).rstrip() for sentence in sentences]
    if not texts or not all(texts):
        raise UserError("There is no text to embed: the list, or one of its sentences, is empty.")
    if not model.tokenizer.is_fast:
        raise ModelError(f"{model.name}'s tokenizer gives no character offsets, which finding a word needs.")
    # A causal model's first position is an outlier whatever stands there. A start token takes it, and is left out.
    start = model.frame[0] if last and model.start else model.start
    encoded = model.tokenize(texts, add_special_tokens=model.kind == "masked", return_offsets_mapping=True)
    wanted: dict[Tokens, list[int]] = defaultdict(list)  # The sentences that have these tokens
    for index, ids in enumerate(encoded["input_ids"]):
        if len(sequence := start + tuple(ids)) > model.max_tokens:
            raise model.too_long(texts[index], len(sequence))
        wanted[sequence].append(index)

    offsets = encoded["offset_mapping"]
    vectors: list[Any] = [None] * len(texts)
    mentions: list[Any] = [None] * len(texts)
    with torch.inference_mode(), fast_layers(model), progress(len(wanted), "sentences") as bar:
        for sequence, hidden in token_vectors(model, wanted, last):
            states = hidden[len(start) :].cpu().numpy()
            for index in wanted[sequence]:
                vectors[index] = states.mean(0, dtype=float)
                if words is not None:
                    occurrences = _occurrences(texts[index], words[index], offsets[index])
                    found = [states[pieces].mean(0, dtype=float) for pieces in occurrences]
                    mentions[index] = np.reshape(found, (-1, states.shape[1]))
            bar.update()
    return Embedded(np.stack(vectors), mentions)


def token_vectors(
    model: LanguageModel, sequences: Iterable[Tokens], last: bool = False
) -> Iterator[tuple[Tokens, torch.Tensor]]:
    """Each distinct sequence with its (tokens, hidden) states, with gradients unless the caller has turned them off."""
    packer = Packer(model, list(sequences))
    for batch in packer.batches():
        hidden = _hidden(model, batch, last).flatten(0, 1).float()[on_device(model, batch.cells)]
        own = [packer.sequences[n] for n in batch.members]
        yield from zip(own, hidden.split(list(map(len, own))), strict=True)


def _occurrences(text: str, word: str, offsets: list[tuple[int, int]]) -> list[list[int]]:
    """For each occurrence as a whole word, the tokens that overlap it."""
    matches = re.finditer(rf"(?<![^\W_]){re.escape(tidy(word).strip())}(?![^\W_])", text, re.IGNORECASE)
    pieces = (
        [n for n, (start, end) in enumerate(offsets) if start < m.end() and end > m.start()] for m in matches
    )
    return [found for found in pieces if found]


class _Reached(Exception):
    """Ends a forward pass where the wanted states are known."""


def _hidden(model: LanguageModel, batch: Batch, last: bool) -> torch.Tensor:
    entering = []

    def stop(_layer: torch.nn.Module, arguments: tuple[torch.Tensor, ...], named: dict[str, Any]) -> None:
        entering.append(arguments[0] if arguments else named["hidden_states"])
        raise _Reached

    body = model.network if model.has_own_code else model.network.base_model
    with prepared(model, batch) as inputs:
        if last or (layer := last_layer(model)) is None:
            return body(**inputs, output_hidden_states=True).hidden_states[-1 if last else -2]
        with layer.register_forward_pre_hook(stop, with_kwargs=True), suppress(_Reached):
            body(**inputs)
    return entering[0]
