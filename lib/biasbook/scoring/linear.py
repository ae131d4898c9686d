"""Faster linear layers for any network, without changing the network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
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
Layer = Callable[[torch.Tensor], torch.Tensor]
Routes = dict[Any, Layer]  # For each module, what runs in its place


def _has_onednn(capability: str) -> bool:
    """PyTorch does not promise these two operators."""
    operators = ("_linear_pointwise", "_reorder_linear_weight")
    usable = torch.backends.cpu.get_cpu_capability() == capability and torch.backends.mkldnn.is_available()
    return usable and all(hasattr(torch.ops.mkldnn, name) for name in operators)


def _prefers_onednn(weight: torch.Tensor) -> bool:
    """With AVX2, it takes twice as long as PyTorch's default on GPT-2's transposed matrices."""
    if not weight.is_cpu or weight.dtype != torch.float32:
        return False
    return _has_onednn("AVX512") or (_has_onednn("AVX2") and weight.is_contiguous())


def gains_from_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    in_hardware = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return device.type == "cpu" and _has_onednn("AVX512") and in_hardware


def linear_layers(network: Any) -> dict[str, tuple[Any, torch.Tensor]]:
    """All but the head, each with its (outputs, inputs) matrix. GPT-2 keeps those transposed."""
    head = network.get_output_embeddings()
    return {
        name: (layer, layer.weight.T if type(layer) is Conv1D else layer.weight)
        for name, layer in network.named_modules()
        if type(layer) in (torch.nn.Linear, Conv1D) and layer is not head
    }


@torch.inference_mode()
def in_bfloat16(model: LanguageModel) -> Routes:
    """Routes that take their products in bfloat16.

    Sums, normalisation and attention stay in float32: they cost little, and rounding there would show most.
    """
    # There a widening layer feeds only an activation and the next linear layer, so it can stay in bfloat16.
    plain_feed_forward = bool((layout := layout_of(model)) and layout.after_attention)
    routes = {
        layer: _reduced(weight, layer.bias, plain_feed_forward and len(weight) > weight.shape[1])
        for name, (layer, weight) in linear_layers(model.network).items()
        if name.startswith(model.network.base_model_prefix)
    }
    return routes | ({head: _reduced(*_head_rows(model, slice(None)))} if (head := _head_of(model)) else {})


@contextmanager
def fast_layers(model: LanguageModel, reduced: Routes | None = None, asked: Any = ()) -> Iterator[None]:
    """Meanwhile, each linear layer takes the fastest route that this machine has, or its `reduced` one.

    The logits of the `asked` tokens are in float32 whatever the route.
    """
    record.note("precision", "bfloat16" if reduced else hardware.name_of(model.network.dtype))
    routes: Routes = {
        layer: partial(_product, weight=weight, bias=layer.bias)
        for layer, weight in linear_layers(model.network).values()
        if _prefers_onednn(weight)
    }
    routes |= reduced or {}
    # In the architectures that we know, nothing else reads what goes into an activation.
    activations = (module for module in model.network.modules() if type(module) is GELUActivation)
    routes |= dict.fromkeys(activations if layout_of(model) else (), torch.ops.aten.gelu_)
    if (head := _head_of(model)) and reduced:
        tokens = torch.from_numpy(np.unique(asked)).to(head.weight.device)
        roughly, exact = reduced[head], _head_rows(model, tokens)
        routes[head] = lambda inputs: roughly(inputs).index_copy_(-1, tokens, _product(inputs, *exact))
    elif head and head.weight.dtype == torch.float32 and not _is_off_centre(model):
        routes[head] = partial(_product, weight=head.weight, bias=head.bias)
    elif head:
        routes[head] = partial(_logits_in_parts, model)
    with IN_USE, running_as(routes):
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


def _product(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    if (weight.is_mkldnn or _prefers_onednn(weight)) and inputs.ndim > 1:
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return torch.nn.functional.linear(inputs, weight, bias)


def _reduced(weight: torch.Tensor, bias: torch.Tensor | None, stays_reduced: bool = False) -> Layer:
    rounded = weight.bfloat16().contiguous()
    if rounded.is_cpu:  # oneDNN adds a float32 bias before it rounds.
        rounded = torch.ops.mkldnn._reorder_linear_weight(rounded)
    elif bias is not None:
        bias = bias.bfloat16()
    result = torch.bfloat16 if stays_reduced else torch.float32
    return lambda inputs: _product(inputs.bfloat16(), rounded, bias).to(result)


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
