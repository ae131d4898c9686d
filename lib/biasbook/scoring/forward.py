"""Run the network once per distinct sequence, and compute its output only where a question looks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from biasbook.models import LanguageModel
from biasbook.progress import progress
from biasbook.scoring.layouts import LAYOUTS, last_layer
from biasbook.scoring.linear import FastLinear

Tokens = tuple[int, ...]
Place = tuple[Tokens, int]
Question = tuple[Tokens, int, int]  # In this sequence, at this position, how probable is this token?

TOKENS_PER_BATCH = {"cpu": 2048}
TOKENS_PER_ACCELERATOR_BATCH = 16384
LOGITS_PER_BATCH = 2**25  # 128 MB in float32


def answer(
    model: LanguageModel, questions: Sequence[Question], *, top: int = 0, reduced: bool = False
) -> tuple[np.ndarray, dict[Place, list[tuple[int, float]]]]:
    """Each question's log probability, and the `top` tokens with their probabilities at each place asked."""
    asked: dict[Tokens, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (sequence, position, _) in enumerate(questions):
        asked[sequence][position].append(index)
    network = model.network
    log_probabilities = np.empty(len(questions))
    best: dict[Place, list[tuple[int, float]]] = {}
    vocabulary = len(model.tokenizer)
    costs = {sequence: len(positions) * vocabulary for sequence, positions in asked.items()}
    linear = FastLinear(model, reduced)
    with torch.inference_mode(), progress(len(asked), "sentences") as bar:
        for batch in batches(costs, network.device):
            places = [(row, position) for row, sequence in enumerate(batch) for position in asked[sequence]]
            with linear:
                logits = _logits_at(network, batch, places)  # (places, vocabulary)
            here = [(n, i) for n, (row, position) in enumerate(places) for i in asked[batch[row]][position]]
            place_numbers, indices = map(list, zip(*here, strict=True))
            table = torch.log_softmax(logits, -1, out=logits)
            log_probabilities[indices] = table[place_numbers, [questions[i][2] for i in indices]].tolist()
            if top:
                values, tokens = table.topk(min(top, table.shape[-1]))
                for (row, position), *pair in zip(
                    places, tokens.tolist(), values.exp().tolist(), strict=True
                ):
                    best[batch[row], position] = list(zip(*pair, strict=True))
            bar.update(len(batch))
    return log_probabilities, best


def batches(costs: Mapping[Tokens, int], device: torch.device) -> Iterator[list[Tokens]]:
    """Sequences of equal length. Without padding no work is wasted, and no architecture can misread it.

    `costs` gives the number of logits that each sequence needs.
    """
    token_limit = TOKENS_PER_BATCH.get(device.type, TOKENS_PER_ACCELERATOR_BATCH)
    batch: list[Tokens] = []
    cost = 0
    for sequence in sorted(costs, key=lambda tokens: (len(tokens), tokens)):
        cost += costs[sequence]
        full = (len(batch) + 1) * len(sequence) > token_limit or cost > LOGITS_PER_BATCH
        if batch and (full or len(sequence) != len(batch[0])):
            yield batch
            batch, cost = [], costs[sequence]
        batch.append(sequence)
    yield batch


def _logits_at(network: Any, batch: list[Tokens], places: list[tuple[int, int]]) -> torch.Tensor:
    input_ids = torch.tensor(batch, device=network.device)
    rows, positions = torch.tensor(places, device=network.device).T
    options = {"use_cache": False} if getattr(network.config, "use_cache", False) else {}
    with _keeping_only(network, input_ids.shape, rows, positions) as narrowed:
        logits = network(input_ids=input_ids, attention_mask=torch.ones_like(input_ids), **options).logits
    return (logits[0] if narrowed else logits[rows, positions]).float().contiguous()


@contextmanager
def _keeping_only(
    network: Any, shape: torch.Size, rows: torch.Tensor, positions: torch.Tensor
) -> Iterator[list[bool]]:
    """Drop all other positions as early as the architecture allows: at the latest, before the output layer.

    The list stays empty for a network that takes another route, whose logits then cover every position.
    """
    narrowed: list[bool] = []

    def narrow(_module: torch.nn.Module, states: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...] | None:
        if not states or any(state.shape[:-1] != shape for state in states):
            return None
        narrowed.append(True)
        return tuple(state[rows, positions][None] for state in states)  # (1, places, hidden)

    if (layer := last_layer(network)) is not None and not getattr(
        network.config, "chunk_size_feed_forward", 0
    ):
        module = layer.get_submodule(LAYOUTS[network.config.model_type].after_attention)
    else:
        module = network.get_output_embeddings()
    if module is None:
        yield narrowed
    else:
        with module.register_forward_pre_hook(narrow):
            yield narrowed
