"""The architectures that we have shortcuts for. Any other runs whole, to the same result."""

from typing import Any, NamedTuple


class Layout(NamedTuple):
    layers: str
    after_attention: str  # Within a layer. From here on, no position looks at another.


LAYOUTS = {
    **dict.fromkeys(
        ("bert", "roberta", "xlm-roberta", "camembert"), Layout("encoder.layer", "attention.output")
    ),
    "distilbert": Layout("transformer.layer", "sa_layer_norm"),
}


def last_layer(network: Any) -> Any:
    layout = LAYOUTS.get(network.config.model_type)
    return network.base_model.get_submodule(layout.layers)[-1] if layout else None
