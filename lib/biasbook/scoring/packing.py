"""Batches without padding, in which a causal model reads a shared beginning once.

The sequences of a batch lie end to end in one row. Only attention needs them apart, and gathers them itself.
An architecture that we do not know gets ordinary batches of equal length, which it cannot misread.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from transformers.activations import NewGELUActivation

from biasbook.models import IN_USE, LanguageModel
from biasbook.scoring.hardware import memory_of, within_memory
from biasbook.scoring.layouts import longest_packed
from biasbook.scoring.linear import Routes, running_as
from biasbook.scoring.questions import Tokens, flat, ragged, sizes_of

TOKENS_PER_BATCH = {"cpu": 1024}
TOKENS_PER_ACCELERATOR_BATCH = 16384
LOGITS_PER_BATCH = 2**25  # 128 MB in float32. A GPU takes up to a sixteenth of its memory.
ATTENTION = "biasbook_packed"


class Batch(NamedTuple):
    members: range  # Of the packer's sequences
    cells: np.ndarray  # For each of their tokens, where it lies in the flattened input
    inputs: dict[str, Any]


def token_limit(model: LanguageModel) -> int:
    return TOKENS_PER_BATCH.get(model.network.device.type, TOKENS_PER_ACCELERATOR_BATCH)


def on_device(model: LanguageModel, numbers: np.ndarray) -> torch.Tensor:
    """Without waiting for the GPU, so that the next batch is made while it works."""
    device = model.network.device
    return torch.from_numpy(numbers).to(device, non_blocking=device.type == "cuda")


class Packer:
    """The distinct `sequences` in the order in which they run. Laid end to end, each lies between two `bounds`."""

    def __init__(self, model: LanguageModel, given: Sequence[Tokens]) -> None:
        self.model, self.longest = model, longest_packed(model)
        shared_up_to = self.longest if model.kind == "causal" else 0
        self.sequences = sorted(set(given))
        self.sequences.sort(key=lambda tokens: len(tokens) > shared_up_to and len(tokens))
        self.lengths, self.tokens = sizes_of(self.sequences), flat(self.sequences)
        self.bounds = np.r_[0, self.lengths.cumsum()]
        start_of = dict(zip(self.sequences, self.bounds.tolist(), strict=False))
        self.starts = np.fromiter(map(start_of.__getitem__, given), int, len(given))
        # How many tokens each has in common with the one before it
        rows, places = ragged(self.lengths)
        before = self.lengths[rows - 1]
        same = (places < before) & (self.tokens == self.tokens[(np.arange(len(rows)) - before).clip(0)])
        self.shared = self.lengths * (self.lengths <= shared_up_to)
        np.minimum.at(self.shared, rows[~same], places[~same])

    def batches(self, asked: np.ndarray | None = None) -> Iterator[Batch]:
        """`asked` has the sorted places whose logits are needed."""
        model, lengths, limit = self.model, self.lengths, token_limit(self.model)
        device, rows = model.network.device, 0 * self.bounds
        if asked is not None:
            rows = self.bounds if model.has_own_code else np.unique(asked).searchsorted(self.bounds)
        logits = max(LOGITS_PER_BATCH, memory_of(device)[1] // 64 if device.type == "cuda" else 0)
        budgets = [
            (np.r_[0, (lengths - self.shared).cumsum()], limit),
            (self.bounds, 4 * limit),  # As attention lays them out
            (rows, logits // model.vocabulary_size),
            (np.r_[0, lengths * (lengths > self.longest)], None),  # Unpacked ones need one length.
        ]
        first = 0
        while first < len(lengths):
            ends = (
                totals.searchsorted(totals[first + 1] if most is None else totals[first] + most, "right") - 1
                for totals, most in budgets
            )
            members = range(first, first := max(first + 1, min(ends)))
            yield self._batch(members)

    def _batch(self, members: range) -> Batch:
        tensor = partial(on_device, self.model)
        lengths = self.lengths[members.start : members.stop]
        tokens = self.tokens[self.bounds[members.start] : self.bounds[members.stop]]
        if lengths[0] > self.longest:
            input_ids = tensor(tokens.reshape(len(lengths), -1))
            inputs = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
            return Batch(members, np.arange(len(tokens)), inputs)
        rows, places = ragged(lengths)
        is_new = (rows == 0) | (places >= self.shared[members.start + rows])
        # A shared token takes the cell of the latest new one at its position.
        order, cells = places.argsort(kind="stable"), is_new.cumsum() - 1
        cells[order] = cells[order[np.maximum.accumulate(is_new[order] * np.arange(len(order)))]]
        grids, groups, slots, offset = [], [], np.empty(is_new.sum(), int), 0
        causal = self.model.kind == "causal"
        # Attention pads its sequences, so it takes those of like length together.
        classes = (2 * np.log2(lengths)).astype(int)
        for alike in (classes == each for each in np.unique(classes)):
            real = np.arange(lengths[alike].max()) < lengths[alike, None]
            grid = np.zeros(real.shape, int)  # The cell at each position of each sequence
            grid[real] = own = cells[alike[rows]]
            slots[own] = offset + np.flatnonzero(real)
            # Padding comes last, where a causal model never looks.
            groups.append((grid.shape, None if causal or real.all() else tensor(real)[:, None, None]))
            grids.append(grid.ravel())
            offset += real.size
        inputs = {
            "input_ids": tensor(tokens[is_new])[None],
            "position_ids": tensor(places[is_new] + self.model.first_position)[None],
        }
        packing = groups, tensor(np.concatenate(grids)), tensor(slots), causal
        return Batch(members, cells, inputs | {"packing": packing})


def _attend(
    _module: Any, *states: Any, packing: tuple[Any, ...], scaling: float | None = None, **_: Any
) -> tuple[torch.Tensor, None]:
    groups, cells, slots, causal = packing
    sizes = [sequences * longest for (sequences, longest), _ in groups]
    # One gather for all groups, since the gradient of each would be as large as the whole batch.
    gathered = (state[0].transpose(0, 1).float().index_select(0, cells).split(sizes) for state in states[:3])
    attended = []
    with torch.autocast(cells.device.type, enabled=False):  # On a processor, float32 is the faster here.
        for (shape, visible), *parts in zip(groups, *gathered, strict=True):
            # (sequences, heads, longest, width)
            query, key, value = (part.unflatten(0, shape).transpose(1, 2) for part in parts)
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
    spelt_out = (module for module in model.network.modules() if isinstance(module, NewGELUActivation))
    in_one: Routes = dict.fromkeys(spelt_out, partial(torch.nn.functional.gelu, approximate="tanh"))
    with IN_USE, within_memory(model.name), running_as(in_one):
        config, usual = model.network.config, model.network.config._attn_implementation
        try:
            if "packing" in batch.inputs:
                config._attn_implementation = ATTENTION
            yield batch.inputs | ({"use_cache": False} if getattr(config, "use_cache", False) else {})
        finally:
            config._attn_implementation = usual
