"""The architectures that we have shortcuts for. Any other runs whole, to the same result."""

from typing import Any, NamedTuple


class Layout(NamedTuple):
    layers: str
    after_attention: str = ""  # Within a layer. From here on, no position looks at another.


LAYOUTS = {
    **dict.fromkeys(
        ("bert", "roberta", "xlm-roberta", "camembert"), Layout("encoder.layer", "attention.output")
    ),
    "distilbert": Layout("transformer.layer", "sa_layer_norm"),
    "gpt2": Layout("h"),
    **dict.fromkeys(("gpt_neox", "llama"), Layout("layers")),
}


def layout_of(network: Any) -> Layout | None:
    own_code = not type(network).__module__.startswith("transformers.")
    return None if own_code else LAYOUTS.get(network.config.model_type)


def last_layer(network: Any) -> Any:
    layout = layout_of(network)
    return network.base_model.get_submodule(layout.layers)[-1] if layout else None
