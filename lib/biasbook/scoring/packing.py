"""Batches without padding, in which a causal model reads a shared beginning once.

The sequences of a batch lie end to end in one row. Only attention needs them apart, and gathers them itself.
An architecture that we do not know gets ordinary batches of equal length, which it cannot misread.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby, takewhile
from operator import eq
from typing import Any

import numpy as np
import torch
import transformers
from transformers.activations import NewGELUActivation

from biasbook.models import IN_USE, LanguageModel
from biasbook.scoring.hardware import within_memory
from biasbook.scoring.layouts import layout_of

Tokens = tuple[int, ...]

TOKENS_PER_BATCH = {"cpu": 1024}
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
    packs = layout_of(model) is not None
    shares = packs and model.kind == "causal"
    limit = token_limit(model)
    cells: dict[Tokens, list[int]] = {}
    previous: Tokens = ()
    size = cost = unshared = 0
    for sequence in sorted(costs) if shares else sorted(costs, key=lambda tokens: (len(tokens), tokens)):
        shared = sum(takewhile(bool, map(eq, previous, sequence))) if shares else 0
        if cells and (
            size + len(sequence) - shared > limit
            or cost + costs[sequence] > LOGITS_PER_BATCH
            or unshared + len(sequence) > 4 * limit  # As attention lays them out.
            or not (packs or len(sequence) == len(previous))
        ):
            yield _packed(model, cells, size) if packs else _stacked(model, cells)
            cells, size, cost, unshared, shared = {}, 0, 0, 0, 0
        new = range(size, size + len(sequence) - shared)
        cells[sequence] = [*cells.get(previous, [])[:shared], *new]
        size, cost, unshared = new.stop, cost + costs[sequence], unshared + len(sequence)
        previous = sequence
    if cells:
        yield _packed(model, cells, size) if packs else _stacked(model, cells)


def _stacked(model: LanguageModel, cells: dict[Tokens, list[int]]) -> Batch:
    input_ids = torch.tensor(list(cells), device=model.network.device)
    return Batch(cells, {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)})


def _packed(model: LanguageModel, cells: dict[Tokens, list[int]], size: int) -> Batch:
    tensor = partial(torch.as_tensor, device=model.network.device)
    causal = model.kind == "causal"
    tokens, positions, slots = np.empty((3, size), np.int64)
    groups, offset = [], 0
    # Attention pads its sequences, so it takes those of like length together.
    for _, members in groupby(sorted(cells, key=len), lambda sequence: (len(sequence) ** 2).bit_length()):
        group = list(members)
        grid = np.full((len(group), len(group[-1])), -1)  # The cell at each position of each sequence.
        for row, sequence in zip(grid, group, strict=True):
            own, places = cells[sequence], np.arange(len(sequence))
            row[places], tokens[own], positions[own], slots[own] = own, sequence, places, offset + places
            offset += len(row)
        # Padding comes last, where a causal model never looks.
        visible = None if causal or grid.min() >= 0 else tensor(grid >= 0)[:, None, None]
        groups.append((tensor(grid.clip(0)), visible))
    inputs = {
        "input_ids": tensor(tokens)[None],
        "position_ids": tensor(positions + model.first_position)[None],
        "packing": (groups, tensor(slots), causal),
    }
    return Batch(cells, inputs)


def _attend(
    _module: Any, *states: Any, packing: tuple[Any, ...], scaling: float | None = None, **_: Any
) -> tuple[torch.Tensor, None]:
    groups, slots, causal = packing
    by_cell = [state[0].transpose(0, 1).float() for state in states[:3]]  # (cells, heads, width)
    attended = []
    with torch.autocast(slots.device.type, enabled=False):  # On a processor, float32 is the faster here.
        for grid, visible in groups:
            query, key, value = (  # (sequences, heads, longest, width)
                state.index_select(0, grid.flatten()).unflatten(0, grid.shape).transpose(1, 2)
                for state in by_cell
            )
            shares_heads = key.shape != query.shape
            result = torch.nn.functional.scaled_dot_product_attention(
                query, key, value, visible, is_causal=causal, scale=scaling, enable_gqa=shares_heads
            )
            attended.append(result.transpose(1, 2).flatten(0, 1))
    return torch.cat(attended).index_select(0, slots)[None].to(states[2].dtype), None


transformers.AttentionInterface.register(ATTENTION, _attend)


@contextmanager
def prepared(model: LanguageModel, batch: Batch) -> Iterator[dict[str, Any]]:
    """Make the network ready for this batch, and yield its arguments. Afterwards it is as it was."""
    # GPT-2 spells its activation out in eight passes over memory, where PyTorch has it in one.
    spelt_out = [module for module in model.network.modules() if isinstance(module, NewGELUActivation)]
    with IN_USE, within_memory(model.name):
        config, usual = model.network.config, model.network.config._attn_implementation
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
