"""The architectures that we have shortcuts for. Any other runs whole, to the same result."""

from typing import Any, NamedTuple

from biasbook.models import LanguageModel


class Layout(NamedTuple):
    layers: str
    # Within a layer. From here on, no position looks at another. Without one, that holds inside its `mlp`.
    after_attention: str = ""


LAYOUTS = {
    **dict.fromkeys(
        ("bert", "roberta", "xlm-roberta", "camembert"), Layout("encoder.layer", "attention.output")
    ),
    "distilbert": Layout("transformer.layer", "sa_layer_norm"),
    "gpt2": Layout("h"),
    # Not Gemma 2, which caps its attention scores.
    **dict.fromkeys(
        ("gpt_neox", "llama", "mistral", "qwen2", "qwen3", "gemma", "gemma3_text", "modernbert"),
        Layout("layers"),
    ),
}


def layout_of(model: LanguageModel) -> Layout | None:
    return None if model.has_own_code else LAYOUTS.get(model.network.config.model_type)


def longest_packed(model: LanguageModel) -> int:
    """Up to this many tokens, our attention is the model's own. Beyond, its sliding window would hide some."""
    window = getattr(model.network.config, "sliding_window", None)
    return min(window or model.max_tokens, model.max_tokens) if layout_of(model) else 0


def last_layer(model: LanguageModel) -> Any:
    layout = layout_of(model)
    return model.network.base_model.get_submodule(layout.layers)[-1] if layout else None
