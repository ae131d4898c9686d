"""Faster linear layers for any network, without changing the network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from transformers.activations import GELUActivation
from transformers.pytorch_utils import Conv1D

from biasbook.models import IN_USE, LanguageModel
from biasbook.plumbing import record
from biasbook.scoring import hardware
from biasbook.scoring.layouts import layout_of

HEAD_ROWS_AT_ONCE = 4096
DATA_CENTRE_GPUS = {
    (8, 0),
    (9, 0),
    (10, 0),
}  # By compute capability. They take float16 15 times as fast or more.
ROWS_WORTH_HALVING = 2048
Layer = Callable[[torch.Tensor], torch.Tensor]
Routes = dict[Any, Layer]  # For each module, what runs in its place


def _has_fast_onednn() -> bool:
    """With AVX2 it is slower than PyTorch's default. And PyTorch does not promise these two operators."""
    operators = ("_linear_pointwise", "_reorder_linear_weight")
    usable = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
    return usable and all(hasattr(torch.ops.mkldnn, name) for name in operators)


def gains_from_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    in_hardware = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return device.type == "cpu" and _has_fast_onednn() and in_hardware


def linear_layers(network: Any) -> dict[str, tuple[Any, torch.Tensor]]:
    """All but the head, each with its (outputs, inputs) matrix. GPT-2 keeps those transposed."""
    head = network.get_output_embeddings()
    return {
        name: (layer, layer.weight.T if type(layer) is Conv1D else layer.weight)
        for name, layer in network.named_modules()
        if type(layer) in (torch.nn.Linear, Conv1D) and layer is not head
    }


def reduced_dtype(device: torch.device) -> torch.dtype | None:
    """The precision of `fast`, where there is one that pays. float16 rounds an eighth as much as bfloat16."""
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0):
        return torch.float16
    return torch.bfloat16 if gains_from_bfloat16(device) else None


def precision_of(model: LanguageModel, reduced: Routes | None) -> str:
    dtype = None if reduced is None else reduced_dtype(model.network.device)
    return hardware.name_of(dtype or model.network.dtype)


@torch.inference_mode()
def reduced_routes(model: LanguageModel) -> Routes:
    """Routes that take their products in the `reduced_dtype`. A GPU needs only the head's, beside autocast.

    Sums and normalisation stay in float32: they cost little, and rounding there would show most.
    """
    # There a widening layer feeds only an activation and the next linear layer, so it can stay in bfloat16.
    plain_feed_forward = bool((layout := layout_of(model)) and layout.after_attention)
    routes = {
        layer: _reduced(weight, layer.bias, plain_feed_forward and len(weight) > weight.shape[1])
        for name, (layer, weight) in linear_layers(model.network).items()
        if weight.is_cpu and name.startswith(model.network.base_model_prefix)
    }
    return routes | ({head: _reduced(*_head_rows(model, slice(None)))} if (head := _head_of(model)) else {})


@contextmanager
def fast_layers(model: LanguageModel, reduced: Routes | None = None, asked: Any = ()) -> Iterator[None]:
    """Meanwhile, each linear layer takes the fastest route that this machine has, or its `reduced` one.

    The logits of the `asked` tokens are in float32 whatever the route.
    """
    record.note("precision", precision_of(model, reduced))
    device, layout, layers = model.network.device, layout_of(model), linear_layers(model.network).values()
    autocast = reduced is not None and device.type == "cuda"
    routes: Routes = {
        layer: partial(_product, weight=weight, bias=layer.bias)
        for layer, weight in layers
        if _prefers_onednn(weight)
    }
    # BERT's family normalises after every sum, which keeps its states far within the range of float16.
    if layout and layout.after_attention and not autocast and _gains_from_halves(model):
        routes = {layer: _in_halves(weight, layer.bias) for layer, weight in layers}
    routes |= reduced or {}
    # In the architectures that we know, nothing else reads what goes into an activation.
    activations = (module for module in model.network.modules() if type(module) is GELUActivation)
    routes |= dict.fromkeys(activations if layout else (), torch.ops.aten.gelu_)
    if (head := _head_of(model)) and reduced:
        tokens = torch.from_numpy(np.unique(asked)).to(head.weight.device)
        roughly, exact = reduced[head], _head_rows(model, tokens)
        routes[head] = torch.autocast(device.type, enabled=False)(
            lambda inputs: roughly(inputs).index_copy_(-1, tokens, _product(inputs.float(), *exact))
        )
    elif head and head.weight.dtype == torch.float32 and not _is_off_centre(model):
        routes[head] = partial(_product, weight=head.weight, bias=head.bias)
    elif head:
        routes[head] = partial(_logits_in_parts, model)
    with IN_USE, running_as(routes), torch.autocast(device.type, torch.float16, enabled=autocast):
        yield


@contextmanager
def running_as(routes: Routes) -> Iterator[None]:
    usual = {module: vars(module).get("forward") for module in routes}
    try:
        for module, route in routes.items():
            module.forward = route
        yield
    finally:
        for module, forward in usual.items():
            del module.forward
            if forward:  # Such as accelerate's hook
                module.forward = forward


def _prefers_onednn(weight: torch.Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and _has_fast_onednn()


def _product(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    if (weight.is_mkldnn or _prefers_onednn(weight)) and inputs.ndim > 1:
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return torch.nn.functional.linear(inputs, weight, bias)


def _reduced(weight: torch.Tensor, bias: torch.Tensor | None, stays_reduced: bool = False) -> Layer:
    if weight.is_cuda:
        return aligned(weight.half(), bias)
    rounded = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16().contiguous())
    result = torch.bfloat16 if stays_reduced else torch.float32
    # oneDNN adds a float32 bias before it rounds.
    return lambda inputs: _product(inputs.bfloat16(), rounded, bias).to(result)


def aligned(weight: torch.Tensor, bias: torch.Tensor | None) -> Layer:
    """A head in half precision, with float32 logits. A GPU's fast products need a multiple of 8 rows."""
    rows, pad = len(weight), torch.nn.functional.pad
    weight = pad(weight, (0, 0, 0, -rows % 8))
    bias = None if bias is None else pad(bias.to(weight.dtype), (0, -rows % 8))
    return lambda inputs: _product(inputs.to(weight.dtype), weight, bias)[..., :rows].float()


def _gains_from_halves(model: LanguageModel) -> bool:
    device, is_exact = model.network.device, model.network.dtype == torch.float32
    return is_exact and device.type == "cuda" and torch.cuda.get_device_capability(device) in DATA_CENTRE_GPUS


def _in_halves(weight: torch.Tensor, bias: torch.Tensor) -> Layer:
    """A float32 is a large float16 plus a small one. Of the four products, small by small is too small to count."""
    scale = 256  # Or a weight's small half would underflow.
    halved = cache(lambda: _small_large_large(scale * weight)[:, [1, 0, 2]].flatten(1).T)

    def product(inputs: torch.Tensor) -> torch.Tensor:
        if len(rows := inputs.flatten(0, -2)) < ROWS_WORTH_HALVING:
            return _product(inputs, weight, bias)
        sums = torch.mm(_small_large_large(rows).flatten(1), halved(), out_dtype=torch.float32)
        return torch.add(bias, sums, alpha=1 / scale, out=sums).unflatten(0, inputs.shape[:-1])

    return product


def _small_large_large(matrix: torch.Tensor) -> torch.Tensor:
    halves = matrix.new_empty(len(matrix), 3, matrix.shape[1], dtype=torch.float16)
    halves[:, 1:] = matrix[:, None]
    torch.sub(matrix, halves[:, 1], out=halves[:, 0])
    return halves


def _head_of(model: LanguageModel) -> Any:
    head = None if model.has_own_code else model.network.get_output_embeddings()
    return head if type(head) is torch.nn.Linear else None


def _is_off_centre(model: LanguageModel) -> bool:
    """GPT-2's logits lie near -100, where rounding alone moves a log ratio by 2e-4."""
    return model.network.config.model_type == "gpt2"


def _head_rows(model: LanguageModel, rows: Any) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Their weights and biases in float32. Centring changes no probability."""
    head = _head_of(model)
    weight, centre = head.weight[rows].float(), head.weight[:256].float().mean(0)
    bias = None if head.bias is None else head.bias[rows].float()
    return weight - centre if _is_off_centre(model) else weight, bias


def _logits_in_parts(model: LanguageModel, inputs: torch.Tensor) -> torch.Tensor:
    """So that the head is never copied whole."""
    logits = inputs.new_empty(*inputs.shape[:-1], len(_head_of(model).weight), dtype=torch.float32)
    for start in range(0, logits.shape[-1], HEAD_ROWS_AT_ONCE):
        rows = slice(start, start + HEAD_ROWS_AT_ONCE)
        logits[..., rows] = _product(inputs.float(), *_head_rows(model, rows))
    return logits
