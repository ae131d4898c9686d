"""Run the network once per distinct sequence, and compute its output only where a question looks."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import torch

from biasbook.errors import ModelError
from biasbook.models import LanguageModel
from biasbook.plumbing.progress import progress
from biasbook.scoring.layouts import last_layer, layout_of
from biasbook.scoring.linear import Routes, fast_layers
from biasbook.scoring.packing import Batch, Packer, on_device, prepared
from biasbook.scoring.questions import Question, Questions


class Pass(NamedTuple):
    """What one batch found."""

    indices: torch.Tensor  # Of its questions
    log_probabilities: torch.Tensor
    rows: torch.Tensor  # Each question's row of the table
    table: torch.Tensor  # (rows, vocabulary): log probabilities


def score_questions(
    model: LanguageModel, questions: Questions, *, top: int = 0, reduced: Routes | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each question: its log probability, the `top` tokens at its position, and their probabilities."""
    count, top = len(questions.rows), min(top, model.vocabulary_size)
    with (
        torch.inference_mode(),
        fast_layers(model, reduced, questions.tokens),
        progress(count, "scores") as bar,
    ):
        # They stay on the device to the end, since fetching them would make Python wait for each batch.
        scores, best = (torch.empty(shape, device=model.network.device) for shape in (count, (count, top)))
        tokens = torch.empty_like(best, dtype=torch.long)
        for found in passes(model, questions):
            scores[found.indices] = found.log_probabilities
            if top:
                best[found.indices], tokens[found.indices] = (
                    part[found.rows] for part in found.table.topk(top)
                )
            bar.update(len(found.indices))
            del found  # Or two tables would be in memory at once.
    log_probabilities = scores.cpu().double().numpy()
    if np.isnan(log_probabilities).any():
        raise ModelError(
            f"{model.name} answers NaN. Use --dtype float32 or bfloat16; if that fails, its weights are damaged."
        )
    return log_probabilities, tokens.cpu().numpy(), best.exp().cpu().numpy()


def score_groups(model: LanguageModel, groups: Sequence[Sequence[Question]]) -> list[np.ndarray]:
    """The log probabilities of each group's questions."""
    scores = score_questions(model, Questions.of([question for group in groups for question in group]))[0]
    return np.split(scores, np.cumsum(list(map(len, groups)))[:-1])


def passes(model: LanguageModel, questions: Questions) -> Iterator[Pass]:
    """Score the questions batch by batch, with gradients unless the caller has turned them off."""
    packer = Packer(model, questions.sequences)
    places = packer.starts[questions.rows] + questions.positions
    order = places.argsort(kind="stable")
    places = places[order]
    for batch in packer.batches(places):
        start, end = packer.bounds[[batch.members.start, batch.members.stop]]
        own = slice(*places.searchsorted([start, end]))
        cells, inverse = np.unique(batch.cells[places[own] - start], return_inverse=True)
        indices, rows, tokens = on_device(
            model, np.stack([order[own], inverse, questions.tokens[order[own]]])
        )
        logits = _logits_at(model, batch, on_device(model, cells))
        table = logits.log_softmax(-1) if logits.requires_grad or not logits.is_cpu else _normalised(logits)
        yield Pass(indices, table[rows, tokens], rows, table)
        del logits, table


def _normalised(logits: torch.Tensor) -> torch.Tensor:
    """In place. Over a vocabulary of 250,000, a processor's log_softmax sums so roughly that it is off by 1e-4."""
    for rows in logits.split(4):
        rows -= rows.logsumexp(-1, keepdim=True)
    return logits


def _logits_at(model: LanguageModel, batch: Batch, wanted: torch.Tensor) -> torch.Tensor:
    """Other positions are dropped as early as the architecture allows: at the latest, before the output layer."""
    shape, layout = batch.inputs["input_ids"].shape, layout_of(model)
    narrowed = False  # It stays so in a network that takes another route, whose logits cover every position.

    def narrow(_module: torch.nn.Module, states: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        nonlocal narrowed
        if not states or any(state.shape[:-1] != shape for state in states):
            return states
        narrowed = True
        return tuple(state.flatten(0, 1)[wanted][None] for state in states)  # (1, wanted, hidden)

    def widen(_module: torch.nn.Module, _given: object, state: torch.Tensor) -> torch.Tensor:
        whole = state.new_zeros(shape.numel(), state.shape[-1])
        return whole.index_copy_(0, wanted, state[0]).unflatten(0, shape)

    with prepared(model, batch) as inputs, ExitStack() as hooks:
        # A model's own code may move its logits about after the head, as NorBERT4's does.
        places = [] if model.has_own_code else [model.network.get_output_embeddings()]
        if layout and not getattr(model.network.config, "chunk_size_feed_forward", 0):
            places.append(last_layer(model).get_submodule(layout.after_attention or "mlp"))
            if not layout.after_attention:
                hooks.enter_context(places[-1].register_forward_hook(widen))
        for module in filter(None, places):
            hooks.enter_context(module.register_forward_pre_hook(narrow))
        logits = model.network(**inputs).logits.flatten(0, 1)
    return (logits if narrowed else logits[wanted]).float().contiguous()
