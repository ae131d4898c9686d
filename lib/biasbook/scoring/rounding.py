"""Layers with 8-bit weights, for export to ONNX."""

import math
from typing import Any

import torch
from torch.nn.functional import linear

COLUMNS_AT_ONCE = 64
ROWS_OF_A_PART = 16384  # The browser expands a large table part by part, in less memory.
COLUMNS_PER_EXACT_ONE = 256
DAMPING = 0.05


class Rounded(torch.nn.Module):
    """A matrix as whole numbers, times a step for each `block` of a row and a spread for each column.

    Given typical `inputs`, the few columns that meet the largest ones stay exact.
    """

    whole: torch.Tensor
    steps: torch.Tensor

    def __init__(self, weight: torch.Tensor, block: int, inputs: torch.Tensor | None = None) -> None:
        super().__init__()
        self.block, self.spread = math.gcd(weight.shape[1], block), weight.std(0).clamp_min(1e-8)
        self.loud = torch.empty(0, dtype=torch.long)
        if inputs is not None:
            self.loud = (
                (inputs.norm(dim=0) * self.spread).topk(weight.shape[1] // COLUMNS_PER_EXACT_ONE).indices
            )
            inputs = (inputs * self.spread).index_fill(1, self.loud, 0)
        self.exact, weight = weight[:, self.loud], (weight / self.spread).index_fill_(1, self.loud, 0)
        blocks = weight.unflatten(1, (-1, self.block))
        # bfloat16's eight bits are enough for a step, and the zeros that follow them are compressed away.
        steps = (blocks.norm(torch.inf, -1) / 127).bfloat16().half().clamp_min(1e-4)
        if inputs is None:  # In place, since a table is large.
            whole = blocks.div_(steps.float()[..., None]).round_().flatten(1)
        else:
            whole = _compensated(weight, steps.float().repeat_interleave(self.block, 1), inputs)
        self.register_buffer("whole", whole.clamp_(-127, 127).char().contiguous())
        self.register_buffer("steps", steps.contiguous())

    def times(self, inputs: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        rows, products = inputs.flatten(0, -2), []
        blocks: dict[str, Any] = {"axis": 1, "block_size": self.block}
        for start in range(0, len(self.whole), ROWS_OF_A_PART):
            whole, steps = (each[start : start + ROWS_OF_A_PART] for each in (self.whole, self.steps))
            weight = torch.onnx.ops.symbolic(
                "DequantizeLinear", (whole, steps.float()), blocks, dtype=torch.float32, shape=whole.shape
            )
            products.append(linear(rows * self.spread, weight))
        product = torch.cat(products, 1) + (0 if bias is None else bias)
        if len(self.loud):
            product = product + linear(rows.index_select(1, self.loud), self.exact)
        return product.unflatten(0, inputs.shape[:-1])

    def rows(self, numbers: torch.Tensor) -> torch.Tensor:
        """Of a table, which has no exact columns."""
        blocks = self.whole[numbers].float().unflatten(-1, (-1, self.block))
        return (blocks * self.steps[numbers].float()[..., None]).flatten(-2) * self.spread


def _compensated(weight: torch.Tensor, steps: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
    """Round column by column, and let the later columns make up for each error on these inputs.

    This is GPTQ (Frantar et al., 2022). Plain rounding leaves mBERT's log ratios up to 0.15 off.
    """
    moments = inputs.T @ inputs
    # Without the mean, columns that these inputs hardly use would take large errors, which a fine-tuned model meets.
    moments += torch.diag(DAMPING * (moments.diag() + moments.diag().mean()))
    factor = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(moments)))
    factor = (factor / factor.diag()).contiguous()  # Row n says how column n answers each earlier error.
    columns, steps = weight.T.contiguous(), steps.T.contiguous()
    errors = torch.zeros_like(columns)
    for start in range(0, len(columns), COLUMNS_AT_ONCE):
        columns[start : start + COLUMNS_AT_ONCE] -= (
            factor[start : start + COLUMNS_AT_ONCE, :start] @ errors[:start]
        )
        for n in range(start, min(start + COLUMNS_AT_ONCE, len(columns))):
            wanted = columns[n] - factor[n, start:n] @ errors[start:n]
            columns[n] = (wanted / steps[n]).round().clamp(-127, 127)
            errors[n] = wanted - columns[n] * steps[n]
    return columns.T
