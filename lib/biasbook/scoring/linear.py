"""Faster linear layers for any network, without changing the network."""

import platform
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from biasbook.models import LanguageModel
from biasbook.plumbing import record
from biasbook.scoring import hardware
from biasbook.scoring.layouts import layout_of

HEAD_ROWS_AT_ONCE = 4096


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


class FastLinear(TorchFunctionMode):
    """While active, linear layers on an x86 processor run through oneDNN, which beats PyTorch's default there.

    With `reduced`, their products are taken in bfloat16. Sums, normalisation, attention and the prediction
    head stay in float32: they cost little, and rounding there would show most.
    """

    def __init__(self, model: LanguageModel, reduced: bool) -> None:
        super().__init__()
        network = model.network
        exact = network.dtype == torch.float32
        # GPT-2's logits lie near -100, where rounding alone moves a log ratio by 2e-4.
        self.centres = layout_of(model) is not None and network.config.model_type == "gpt2"
        head = None if model.has_own_code or (exact and not self.centres) else network.get_output_embeddings()
        self.head: Any = getattr(head, "weight", None)
        self.onednn = has_onednn() and network.device.type == "cpu" and exact
        self.reducible: set[int] = set()
        if reduced:
            body = {id(weight) for weight in network.base_model.parameters()}
            self.reducible = body - {id(network.get_input_embeddings().weight)}  # The head shares these.
        # There a widening layer feeds only an activation and the next linear layer, so it can stay in bfloat16.
        self.plain_feed_forward = model.kind == "masked" and layout_of(model) is not None
        self.reduced_weights: dict[int, torch.Tensor] = {}
        record.note("precision", "bfloat16" if self.reducible else hardware.name_of(network.dtype))

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if not kwargs and len(args) == 3:
            if func is torch.nn.functional.linear:
                inputs, weight, bias = args
                if weight is self.head:
                    return self._logits(inputs.float(), weight, bias)
                return self._linear(inputs, weight, bias, id(weight))
            if func is torch.addmm and args[0].ndim == 1:  # GPT-2 keeps its weights transposed.
                bias, inputs, weight = args
                return self._linear(inputs, weight.T, bias, id(weight))
        return func(*args, **(kwargs or {}))

    def _logits(self, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        """In float32, part by part, so that the head is never copied whole. Centring changes no probability."""
        parts = weight.split(HEAD_ROWS_AT_ONCE)
        centre = parts[0].float().mean(0) if self.centres else 0
        logits = inputs.new_empty(*inputs.shape[:-1], len(weight))
        for part, own in zip(parts, logits.split(HEAD_ROWS_AT_ONCE, -1), strict=True):
            own.copy_(self._product(inputs, part.float() - centre, None))
        return logits if bias is None else logits.add_(bias)

    def _linear(
        self, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, key: int
    ) -> torch.Tensor:
        if key not in self.reducible:
            return self._product(inputs, weight, bias)
        if key not in self.reduced_weights:
            rounded = weight.bfloat16().contiguous()
            if self.onednn:
                rounded = torch.ops.mkldnn._reorder_linear_weight(rounded)
            self.reduced_weights[key] = rounded
        if bias is not None and not self.onednn:  # oneDNN adds a float32 bias before it rounds.
            bias = bias.bfloat16()
        product = self._product(inputs.bfloat16(), self.reduced_weights[key], bias)
        return product if self.plain_feed_forward and len(weight) > weight.shape[1] else product.float()

    def _product(self, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        if self.onednn and inputs.ndim > 1:
            return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
        return torch.nn.functional.linear(inputs, weight, bias)
