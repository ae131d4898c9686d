"""Layers with 8-bit weights, for export to ONNX."""

import math

import torch

ROWS_AT_ONCE = 64
DAMPING = 0.05


class Rounded(torch.nn.Module):
    """A matrix as whole numbers, times a step for each `block` of a row and a spread for each column."""

    whole: torch.Tensor
    steps: torch.Tensor
    spread: torch.Tensor

    def __init__(self, weight: torch.Tensor, block: int, inputs: torch.Tensor | None = None) -> None:
        super().__init__()
        self.block = math.gcd(weight.shape[1], block)
        spread = weight.std(0).clamp_min(1e-8)
        weight = weight / spread
        # bfloat16's eight bits are enough for a step, and the zeros that follow them are compressed away.
        steps = (weight.unflatten(1, (-1, self.block)).abs().amax(-1) / 127).bfloat16().half().clamp_min(1e-4)
        each = steps.float().repeat_interleave(self.block, 1)
        whole = (weight / each).round() if inputs is None else _compensated(weight, each, inputs * spread)
        for name, value in {"whole": whole.clamp(-127, 127).char(), "steps": steps, "spread": spread}.items():
            self.register_buffer(name, value.contiguous())

    def times(self, inputs: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        weight = torch.onnx.ops.symbolic(
            "DequantizeLinear",
            (self.whole, self.steps.float()),
            {"axis": 1, "block_size": self.block},
            dtype=torch.float32,
            shape=self.whole.shape,
        )
        product = torch.nn.functional.linear((inputs * self.spread).flatten(0, -2), weight, bias)
        return product.unflatten(0, inputs.shape[:-1])

    def rows(self, numbers: torch.Tensor) -> torch.Tensor:
        blocks = self.whole[numbers].float().unflatten(-1, (-1, self.block))
        return (blocks * self.steps[numbers].float()[..., None]).flatten(-2) * self.spread


def _compensated(weight: torch.Tensor, steps: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
    """Round column by column, and let the later columns make up for each error on these inputs.

    This is GPTQ (Frantar et al., 2023). Plain rounding leaves mBERT's log ratios up to 0.15 off.
    """
    moments = inputs.T @ inputs
    moments += torch.diag(DAMPING * moments.diag() + 1e-4 * moments.diag().mean())
    factor = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(moments)))
    factor = (factor / factor.diag()).contiguous()  # Row n says how column n answers each earlier error.
    columns, steps = weight.T.contiguous(), steps.T.contiguous()
    errors = torch.zeros_like(columns)
    for start in range(0, len(columns), ROWS_AT_ONCE):
        columns[start : start + ROWS_AT_ONCE] -= factor[start : start + ROWS_AT_ONCE, :start] @ errors[:start]
        for n in range(start, min(start + ROWS_AT_ONCE, len(columns))):
            wanted = columns[n] - factor[n, start:n] @ errors[start:n]
            columns[n] = (wanted / steps[n]).round().clamp(-127, 127)
            errors[n] = wanted - columns[n] * steps[n]
    return columns.T
