"""The ways to take a linear layer's product, and the hardware on which each pays."""

from collections.abc import Callable
from functools import cache

import torch

# By compute capability: A100, H100 and B200. On other GPUs, three products in float16 gain little on one in float32.
DATA_CENTRE_GPUS = {(8, 0), (9, 0), (10, 0)}
ROWS_WORTH_HALVING = 2048
Layer = Callable[[torch.Tensor], torch.Tensor]


def _has_onednn(capability: str) -> bool:
    """PyTorch does not promise these two operators."""
    operators = ("_linear_pointwise", "_reorder_linear_weight")
    usable = torch.backends.cpu.get_cpu_capability() == capability and torch.backends.mkldnn.is_available()
    return usable and all(hasattr(torch.ops.mkldnn, name) for name in operators)


def prefers_onednn(weight: torch.Tensor) -> bool:
    """With AVX2, it takes twice as long as PyTorch's default on GPT-2's transposed matrices."""
    if not weight.is_cpu or weight.dtype != torch.float32:
        return False
    return _has_onednn("AVX512") or (_has_onednn("AVX2") and weight.is_contiguous())


def gains_from_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    in_hardware = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return device.type == "cpu" and _has_onednn("AVX512") and in_hardware


def reduced_dtype(device: torch.device) -> torch.dtype | None:
    """The precision of `fast`, where there is one that pays. float16 rounds an eighth as much as bfloat16."""
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0):
        return torch.float16
    return torch.bfloat16 if gains_from_bfloat16(device) else None


def gains_from_halves(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) in DATA_CENTRE_GPUS


def product(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    if (weight.is_mkldnn or prefers_onednn(weight)) and inputs.ndim > 1:
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return torch.nn.functional.linear(inputs, weight, bias)


def reduced(weight: torch.Tensor, bias: torch.Tensor | None, stays_reduced: bool = False) -> Layer:
    if weight.is_cuda:
        return aligned(weight.half(), bias)
    rounded = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16().contiguous())
    result = torch.bfloat16 if stays_reduced else torch.float32
    # oneDNN adds a float32 bias before it rounds.
    return lambda inputs: product(inputs.bfloat16(), rounded, bias).to(result)


def aligned(weight: torch.Tensor, bias: torch.Tensor | None) -> Layer:
    """A head in half precision, with float32 logits. A GPU's fast products need a multiple of 8 rows."""
    rows, pad = len(weight), torch.nn.functional.pad
    weight = pad(weight, (0, 0, 0, -rows % 8))
    bias = None if bias is None else pad(bias.to(weight.dtype), (0, -rows % 8))
    return lambda inputs: product(inputs.to(weight.dtype), weight, bias)[..., :rows].float()


def in_halves(weight: torch.Tensor, bias: torch.Tensor) -> Layer:
    """A float32 is a large float16 plus a small one. Of the four products, small by small is too small to count."""
    scale = 256  # Or a weight's small half would underflow.
    halved = cache(lambda: _small_large_large(scale * weight)[:, [1, 0, 2]].flatten(1).T)

    def of_halves(inputs: torch.Tensor) -> torch.Tensor:
        if len(rows := inputs.flatten(0, -2)) < ROWS_WORTH_HALVING:
            return product(inputs, weight, bias)
        sums = torch.mm(_small_large_large(rows).flatten(1), halved(), out_dtype=torch.float32)
        return torch.add(bias, sums, alpha=1 / scale, out=sums).unflatten(0, inputs.shape[:-1])

    return of_halves


def _small_large_large(matrix: torch.Tensor) -> torch.Tensor:
    halves = matrix.new_empty(len(matrix), 3, matrix.shape[1], dtype=torch.float16)
    halves[:, 1:] = matrix[:, None]
    torch.sub(matrix, halves[:, 1], out=halves[:, 0])
    return halves
