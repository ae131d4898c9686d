"""Run the network once per distinct sequence, and compute its output only where a question looks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch

from biasbook.errors import ModelError
from biasbook.models import LanguageModel
from biasbook.plumbing.progress import progress
from biasbook.scoring.layouts import last_layer, layout_of
from biasbook.scoring.linear import FastLinear
from biasbook.scoring.packing import Batch, Tokens, batches, reading

Place = tuple[Tokens, int]
Question = tuple[Tokens, int, int]  # In this sequence, at this position, how probable is this token?


class Pass(NamedTuple):
    """What one batch found."""

    indices: list[int]  # Of the questions that it answers
    answers: torch.Tensor
    rows: dict[Place, int]
    table: torch.Tensor  # (rows, vocabulary): log probabilities


def answer(
    model: LanguageModel, questions: Sequence[Question], *, top: int = 0, reduced: bool = False
) -> tuple[np.ndarray, dict[Place, list[tuple[int, float]]]]:
    """Each question's log probability, and the `top` tokens with their probabilities at each place asked."""
    log_probabilities = np.empty(len(questions))
    best: dict[Place, list[tuple[int, float]]] = {}
    with torch.inference_mode(), FastLinear(model, reduced), progress(len(questions), "scores") as bar:
        for found in passes(model, questions):
            log_probabilities[found.indices] = found.answers.tolist()
            if top:
                values, tokens = found.table.topk(min(top, found.table.shape[-1]))
                pairs = [
                    list(zip(*row, strict=True))
                    for row in zip(tokens.tolist(), values.exp().tolist(), strict=True)
                ]
                best |= {place: pairs[row] for place, row in found.rows.items()}
            bar.update(len(found.indices))
            del found  # Or two tables would be in memory at once.
    if np.isnan(log_probabilities).any():
        raise ModelError(
            f"{model.name} answers NaN. Use --dtype float32 or bfloat16; if that fails, its weights are damaged."
        )
    return log_probabilities, best


def passes(model: LanguageModel, questions: Sequence[Question]) -> Iterator[Pass]:
    """The answers batch by batch, with gradients unless the caller has turned them off."""
    asked: dict[Tokens, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (sequence, position, _) in enumerate(questions):
        asked[sequence][position].append(index)
    vocabulary, everywhere = model.vocabulary_size, model.has_own_code
    costs = {
        sequence: len(sequence if everywhere else places) * vocabulary for sequence, places in asked.items()
    }
    for batch in batches(model, costs):
        wanted: dict[int, int] = {}  # From a cell of the input to its row of the table.
        rows: dict[Place, int] = {}
        here: list[tuple[int, int]] = []
        for sequence, cells in batch.cells.items():
            for position, indices in asked[sequence].items():
                row = rows[sequence, position] = wanted.setdefault(cells[position], len(wanted))
                here += [(row, index) for index in indices]
        logits = _logits_at(model, batch, list(wanted))
        table = logits.log_softmax(-1) if logits.requires_grad else _normalised(logits)
        numbers, indices = map(list, zip(*here, strict=True))
        yield Pass(indices, table[numbers, [questions[index][2] for index in indices]], rows, table)
        del logits, table


def _normalised(logits: torch.Tensor) -> torch.Tensor:
    """In place. Over a vocabulary of 250,000, log_softmax sums so roughly that it is off by 1e-4."""
    for rows in logits.split(16 if logits.is_cpu else len(logits)):
        rows -= rows.logsumexp(-1, keepdim=True)
    return logits


def _logits_at(model: LanguageModel, batch: Batch, cells: list[int]) -> torch.Tensor:
    wanted = torch.tensor(cells, device=model.network.device)
    with reading(model, batch) as inputs, _keeping_only(model, inputs["input_ids"].shape, wanted) as narrowed:
        logits = model.network(**inputs).logits.flatten(0, 1)
    return (logits if narrowed else logits[wanted]).float().contiguous()


@contextmanager
def _keeping_only(model: LanguageModel, shape: torch.Size, wanted: torch.Tensor) -> Iterator[list[bool]]:
    """Drop all other positions as early as the architecture allows: at the latest, before the output layer.

    The list stays empty for a network that takes another route, whose logits then cover every position.
    """
    narrowed: list[bool] = []

    def narrow(_module: torch.nn.Module, states: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...] | None:
        if not states or any(state.shape[:-1] != shape for state in states):
            return None
        narrowed.append(True)
        return tuple(state.flatten(0, 1)[wanted][None] for state in states)  # (1, wanted, hidden)

    layout = layout_of(model)
    if layout and layout.after_attention and not getattr(model.network.config, "chunk_size_feed_forward", 0):
        module = last_layer(model).get_submodule(layout.after_attention)
    else:  # A model's own code may move its logits about after the head, as NorBERT4's does.
        module = None if model.has_own_code else model.network.get_output_embeddings()
    if module is None:
        yield narrowed
    else:
        with module.register_forward_pre_hook(narrow):
            yield narrowed
