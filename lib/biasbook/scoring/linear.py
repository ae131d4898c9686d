"""Faster linear layers for any network, without changing the network."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers.activations import GELUActivation
from transformers.pytorch_utils import Conv1D

from biasbook.models import IN_USE, LanguageModel
from biasbook.plumbing import record
from biasbook.scoring import hardware, products
from biasbook.scoring.layouts import layout_of
from biasbook.scoring.products import Layer, product

HEAD_ROWS_AT_ONCE = 4096
Routes = dict[Any, Layer]  # For each module, what runs in its place


def linear_layers(network: Any) -> dict[str, tuple[Any, torch.Tensor]]:
    """All but the head, each with its (outputs, inputs) matrix. GPT-2 keeps those transposed."""
    head = network.get_output_embeddings()
    return {
        name: (layer, layer.weight.T if type(layer) is Conv1D else layer.weight)
        for name, layer in network.named_modules()
        if type(layer) in (torch.nn.Linear, Conv1D) and layer is not head
    }


def precision_of(model: LanguageModel, reduced: Routes | None) -> str:
    dtype = None if reduced is None else products.reduced_dtype(model.network.device)
    return hardware.name_of(dtype or model.network.dtype)


@torch.inference_mode()
def reduced_routes(model: LanguageModel) -> Routes:
    """Routes that take their products in the `reduced_dtype`. A GPU needs only the head's, beside autocast.

    Sums and normalisation stay in float32: they cost little, and rounding there would show most.
    """
    # There a widening layer feeds only an activation and the next linear layer, so it can stay in bfloat16.
    plain_feed_forward = bool((layout := layout_of(model)) and layout.after_attention)
    routes = {
        layer: products.reduced(weight, layer.bias, plain_feed_forward and len(weight) > weight.shape[1])
        for name, (layer, weight) in linear_layers(model.network).items()
        if weight.is_cpu and name.startswith(model.network.base_model_prefix)
    }
    return routes | (
        {head: products.reduced(*_head_rows(model, slice(None)))} if (head := _head_of(model)) else {}
    )


@contextmanager
def fast_layers(model: LanguageModel, reduced: Routes | None = None, asked: Any = ()) -> Iterator[None]:
    """Meanwhile, each linear layer takes the fastest route that this machine has, or its `reduced` one.

    The logits of the `asked` tokens are in float32 whatever the route.
    """
    record.note("precision", precision_of(model, reduced))
    device, layout, layers = model.network.device, layout_of(model), linear_layers(model.network).values()
    autocast = reduced is not None and device.type == "cuda"
    routes: Routes = {
        layer: partial(product, weight=weight, bias=layer.bias)
        for layer, weight in layers
        if products.prefers_onednn(weight)
    }
    # BERT's family normalises after every sum, which keeps its states far within the range of float16.
    in_range = layout and layout.after_attention and model.network.dtype == torch.float32
    if in_range and not autocast and products.gains_from_halves(device):
        routes = {layer: products.in_halves(weight, layer.bias) for layer, weight in layers}
    routes |= reduced or {}
    # In the architectures that we know, nothing else reads what goes into an activation.
    activations = (module for module in model.network.modules() if type(module) is GELUActivation)
    routes |= dict.fromkeys(activations if layout else (), torch.ops.aten.gelu_)
    if (head := _head_of(model)) and reduced:
        tokens = torch.from_numpy(np.unique(asked)).to(head.weight.device)
        roughly, exact = reduced[head], _head_rows(model, tokens)
        routes[head] = torch.autocast(device.type, enabled=False)(
            lambda inputs: roughly(inputs).index_copy_(-1, tokens, product(inputs.float(), *exact))
        )
    elif head and head.weight.dtype == torch.float32 and not _is_off_centre(model):
        routes[head] = partial(product, weight=head.weight, bias=head.bias)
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
        logits[..., rows] = product(inputs.float(), *_head_rows(model, rows))
    return logits
