"""Faster linear layers for any network, without changing the network."""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers.pytorch_utils import Conv1D

from biasbook.models import IN_USE, LanguageModel
from biasbook.plumbing import record
from biasbook.scoring import hardware
from biasbook.scoring.layouts import layout_of

HEAD_ROWS_AT_ONCE = 4096
Layer = Callable[[torch.Tensor], torch.Tensor]


def has_onednn() -> bool:
    """PyTorch does not promise these two operators."""
    operators = ("_linear_pointwise", "_reorder_linear_weight")
    usable = platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()
    return usable and all(hasattr(torch.ops.mkldnn, name) for name in operators)


def gains_from_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    in_hardware = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return device.type == "cpu" and has_onednn() and in_hardware


def linear_layers(network: Any) -> dict[str, tuple[Any, torch.Tensor]]:
    """All but the head, each with its (outputs, inputs) matrix. GPT-2 keeps those transposed."""
    head = network.get_output_embeddings()
    return {
        name: (layer, layer.weight.T if type(layer) is Conv1D else layer.weight)
        for name, layer in network.named_modules()
        if type(layer) in (torch.nn.Linear, Conv1D) and layer is not head
    }


@contextmanager
def fast_layers(model: LanguageModel, exact_for: np.ndarray | None = None) -> Iterator[None]:
    """Meanwhile, each linear layer takes the fastest route that this machine has.

    Given some tokens, products are taken in bfloat16, though not those tokens' logits. Sums, normalisation and
    attention stay in float32: they cost little, and rounding there would show most.
    """
    network, reduced, routes = model.network, exact_for is not None, {}
    record.note("precision", "bfloat16" if reduced else hardware.name_of(network.dtype))
    # There a widening layer feeds only an activation and the next linear layer, so it can stay in bfloat16.
    plain_feed_forward = bool((layout := layout_of(model)) and layout.after_attention)
    for name, (layer, weight) in linear_layers(network).items():
        if reduced and name.startswith(network.base_model_prefix):
            routes[layer] = _reduced(weight, layer.bias, plain_feed_forward and len(weight) > weight.shape[1])
        elif _prefers_onednn(weight):
            routes[layer] = partial(_product, weight=weight, bias=layer.bias)
    if type(head := network.get_output_embeddings()) is torch.nn.Linear and not model.has_own_code:
        routes[head] = _head(model, head.weight, head.bias, exact_for)
    with IN_USE:
        usual = {layer: vars(layer).get("forward") for layer in routes}
        try:
            for layer, route in routes.items():
                vars(layer)["forward"] = route
            yield
        finally:
            for layer, forward in usual.items():
                vars(layer).pop("forward")
                vars(layer).update({"forward": forward} if forward else {})


def _prefers_onednn(weight: torch.Tensor) -> bool:
    """With AVX-512 it is much faster than PyTorch's default, and with AVX2 it is slower."""
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return wide and weight.is_cpu and weight.dtype == torch.float32 and has_onednn()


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


def _head(model: LanguageModel, weight: torch.Tensor, bias: Any, exact_for: np.ndarray | None) -> Layer:
    """Its logits are in float32, whatever the model's precision."""
    is_exact = weight.dtype == torch.float32
    # GPT-2's logits lie near -100, where rounding alone moves a log ratio by 2e-4. Centring changes no probability.
    centre = weight[:HEAD_ROWS_AT_ONCE].float().mean(0) if model.network.config.model_type == "gpt2" else None
    if is_exact and centre is None and exact_for is None:
        return partial(_product, weight=weight, bias=bias)

    def centred(rows: Any) -> tuple[torch.Tensor, Any]:
        return weight[rows].float() if centre is None else weight[
            rows
        ].float() - centre, None if bias is None else bias[rows].float()

    def in_parts(inputs: torch.Tensor) -> torch.Tensor:
        """So that the head is never copied whole."""
        logits = inputs.new_empty(*inputs.shape[:-1], len(weight), dtype=torch.float32)
        for start in range(0, len(weight), HEAD_ROWS_AT_ONCE):
            rows = slice(start, start + HEAD_ROWS_AT_ONCE)
            logits[..., rows] = _product(inputs.float(), *centred(rows))
        return logits

    if exact_for is None:
        return in_parts
    tokens = torch.from_numpy(exact_for).to(weight.device)
    roughly, exactly = _reduced(*centred(slice(None))), centred(tokens)
    return lambda inputs: roughly(inputs).index_copy_(-1, tokens, _product(inputs, *exactly))
