"""Run the network once per distinct sequence, and compute its output only where a question looks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch

from biasbook.errors import ModelError
from biasbook.models import LanguageModel
from biasbook.plumbing.progress import progress
from biasbook.scoring.layouts import last_layer, layout_of
from biasbook.scoring.linear import FastLinear
from biasbook.scoring.packing import Batch, Tokens, batches, prepared

Question = tuple[Tokens, int, int]  # In this sequence, at this position, how probable is this token?


class Pass(NamedTuple):
    """What one batch found."""

    indices: list[int]  # Of its questions
    log_probabilities: torch.Tensor
    rows: list[int]  # Each question's row of the table
    table: torch.Tensor  # (rows, vocabulary): log probabilities


def causal_questions(context: Tokens, tokens: Tokens) -> list[Question]:
    """How probable each token is, given the context and the tokens before it."""
    sequence = (context + tokens)[:-1]  # Position i predicts token i + 1.
    return [(sequence, position, token) for position, token in enumerate(tokens, len(context) - 1)]


def score_questions(
    model: LanguageModel, questions: Sequence[Question], *, top: int = 0, reduced: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each question: its log probability, the `top` tokens at its position, and their probabilities."""
    log_probabilities = np.empty(len(questions))
    shape = (len(questions), min(top, model.vocabulary_size))
    top_tokens, top_probabilities = np.empty(shape, int), np.empty(shape)
    with torch.inference_mode(), FastLinear(model, reduced), progress(len(questions), "scores") as bar:
        for found in passes(model, questions):
            log_probabilities[found.indices] = found.log_probabilities.tolist()
            if top:
                values, tokens = found.table.topk(shape[1])
                top_tokens[found.indices] = tokens[found.rows].tolist()
                top_probabilities[found.indices] = values.exp()[found.rows].tolist()
            bar.update(len(found.indices))
            del found  # Or two tables would be in memory at once.
    if np.isnan(log_probabilities).any():
        raise ModelError(
            f"{model.name} answers NaN. Use --dtype float32 or bfloat16; if that fails, its weights are damaged."
        )
    return log_probabilities, top_tokens, top_probabilities


def score_groups(model: LanguageModel, groups: Sequence[Sequence[Question]]) -> list[np.ndarray]:
    """The log probabilities of each group's questions."""
    scores = score_questions(model, [question for group in groups for question in group])[0]
    return np.split(scores, np.cumsum(list(map(len, groups)))[:-1])


def passes(model: LanguageModel, questions: Sequence[Question]) -> Iterator[Pass]:
    """Score the questions batch by batch, with gradients unless the caller has turned them off."""
    asked: dict[Tokens, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (sequence, position, _) in enumerate(questions):
        asked[sequence][position].append(index)
    vocabulary, everywhere = model.vocabulary_size, model.has_own_code
    costs = {tokens: len(tokens if everywhere else asked[tokens]) * vocabulary for tokens in asked}
    for batch in batches(model, costs):
        wanted: dict[int, int] = {}  # From a cell of the input to its row of the table.
        indices, rows = [], []
        for sequence, cells in batch.cells.items():
            for position, here in asked[sequence].items():
                indices += here
                rows += [wanted.setdefault(cells[position], len(wanted))] * len(here)
        logits = _logits_at(model, batch, list(wanted))
        table = logits.log_softmax(-1) if logits.requires_grad else _normalised(logits)
        yield Pass(indices, table[rows, [questions[index][2] for index in indices]], rows, table)
        del logits, table


def _normalised(logits: torch.Tensor) -> torch.Tensor:
    """In place. Over a vocabulary of 250,000, log_softmax sums so roughly that it is off by 1e-4."""
    for rows in logits.split(16 if logits.is_cpu else len(logits)):
        rows -= rows.logsumexp(-1, keepdim=True)
    return logits


def _logits_at(model: LanguageModel, batch: Batch, cells: list[int]) -> torch.Tensor:
    wanted = torch.tensor(cells, device=model.network.device)
    narrowed = False  # It stays so in a network that takes another route, whose logits cover every position.

    def narrow(_module: torch.nn.Module, states: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        nonlocal narrowed
        if not states or any(state.shape[:-1] != batch.inputs["input_ids"].shape for state in states):
            return states
        narrowed = True
        return tuple(state.flatten(0, 1)[wanted][None] for state in states)  # (1, wanted, hidden)

    module = _where_to_narrow(model)
    with prepared(model, batch) as inputs:
        hook = nullcontext() if module is None else module.register_forward_pre_hook(narrow)
        with hook:
            logits = model.network(**inputs).logits.flatten(0, 1)
    return (logits if narrowed else logits[wanted]).float().contiguous()


def _where_to_narrow(model: LanguageModel) -> torch.nn.Module | None:
    """Other positions are dropped as early as the architecture allows: at the latest, before the output layer."""
    layout = layout_of(model)
    if layout and layout.after_attention and not getattr(model.network.config, "chunk_size_feed_forward", 0):
        return last_layer(model).get_submodule(layout.after_attention)
    # A model's own code may move its logits about after the head, as NorBERT4's does.
    return None if model.has_own_code else model.network.get_output_embeddings()
