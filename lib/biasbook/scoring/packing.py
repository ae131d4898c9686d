"""Batches without padding, in which a causal model reads a shared beginning once.

The sequences of a batch lie end to end in one row. Only attention needs them apart, and gathers them itself.
An architecture that we do not know gets ordinary batches of equal length, which it cannot misread.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from os.path import commonprefix
from typing import Any

import numpy as np
import torch
import transformers
from transformers.activations import NewGELUActivation

from biasbook.models import LanguageModel
from biasbook.scoring.layouts import layout_of

Tokens = tuple[int, ...]

TOKENS_PER_BATCH = {"cpu": 2048}
TOKENS_PER_ACCELERATOR_BATCH = 16384
LOGITS_PER_BATCH = 2**25  # 128 MB in float32
ATTENTION = "biasbook_packed"


@dataclass(frozen=True)
class Batch:
    cells: dict[Tokens, list[int]]  # Where each sequence's tokens lie in the flattened input.
    inputs: dict[str, Any]


def token_limit(model: LanguageModel) -> int:
    return TOKENS_PER_BATCH.get(model.network.device.type, TOKENS_PER_ACCELERATOR_BATCH)


def batches(model: LanguageModel, costs: Mapping[Tokens, int]) -> Iterator[Batch]:
    """`costs` gives the number of logits that each sequence needs."""
    packs = layout_of(model.network) is not None
    shares = packs and model.kind == "causal"
    limit = token_limit(model)
    cells: dict[Tokens, list[int]] = {}
    previous: Tokens = ()
    size = cost = longest = 0
    for sequence in sorted(costs) if shares else sorted(costs, key=lambda tokens: (len(tokens), tokens)):
        shared = len(commonprefix([previous, sequence])) if shares else 0
        if cells and (
            size + len(sequence) - shared > limit
            or cost + costs[sequence] > LOGITS_PER_BATCH
            or (len(cells) + 1) * max(longest, len(sequence)) > 4 * limit  # As attention lays them out.
            or not (packs or len(sequence) == longest)
        ):
            yield _packed(model, cells, size) if packs else _stacked(model, cells)
            cells, size, cost, longest, shared = {}, 0, 0, 0, 0
        new = range(size, size + len(sequence) - shared)
        cells[sequence] = [*cells.get(previous, [])[:shared], *new]
        size, cost, longest = new.stop, cost + costs[sequence], max(longest, len(sequence))
        previous = sequence
    if cells:
        yield _packed(model, cells, size) if packs else _stacked(model, cells)


def _stacked(model: LanguageModel, cells: dict[Tokens, list[int]]) -> Batch:
    input_ids = torch.tensor(list(cells), device=model.network.device)
    return Batch(cells, {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)})


def _packed(model: LanguageModel, cells: dict[Tokens, list[int]], size: int) -> Batch:
    grid = np.full((len(cells), max(map(len, cells))), -1)  # (sequences, longest): the cell at each position
    tokens, slots = np.empty((2, size), np.int64)
    for row, (sequence, own) in enumerate(cells.items()):
        grid[row, : len(own)], tokens[own] = own, sequence
        slots[own] = row * grid.shape[1] + np.arange(len(own))
    tensor = partial(torch.as_tensor, device=model.network.device)
    causal = model.kind == "causal"
    # Padding comes last, where a causal model never looks.
    visible = None if causal or grid.min() >= 0 else tensor(grid >= 0)[:, None, None]
    inputs = {
        "input_ids": tensor(tokens)[None],
        "position_ids": tensor(slots % grid.shape[1] + model.first_position)[None],
        "packing": (tensor(grid.clip(0)), tensor(slots), visible, causal),
    }
    return Batch(cells, inputs)


def _attend(
    _module: Any, *states: Any, packing: tuple[Any, ...], scaling: float | None = None, **_: Any
) -> tuple[torch.Tensor, None]:
    grid, slots, visible, causal = packing
    # From (1, heads, cells, width) to (sequences, heads, longest, width), and back.
    query, key, value = (
        state[0].transpose(0, 1).index_select(0, grid.flatten()).unflatten(0, grid.shape).transpose(1, 2)
        for state in states[:3]
    )
    attended = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, visible, is_causal=causal, scale=scaling, enable_gqa=key.shape != query.shape
    )
    return attended.transpose(1, 2).flatten(0, 1).index_select(0, slots)[None], None


transformers.AttentionInterface.register(ATTENTION, _attend)


@contextmanager
def reading(network: Any, batch: Batch) -> Iterator[dict[str, Any]]:
    """Make the network ready for this batch, and yield its arguments. Afterwards it is as it was."""
    config, usual = network.config, network.config._attn_implementation
    # GPT-2 spells its activation out in eight passes over memory, where PyTorch has it in one.
    spelt_out = [module for module in network.modules() if isinstance(module, NewGELUActivation)]
    try:
        if "packing" in batch.inputs:
            config._attn_implementation = ATTENTION
        for module in spelt_out:
            module.forward = partial(torch.nn.functional.gelu, approximate="tanh")
        yield batch.inputs | ({"use_cache": False} if getattr(config, "use_cache", False) else {})
    finally:
        config._attn_implementation = usual
        for module in spelt_out:
            del module.forward
