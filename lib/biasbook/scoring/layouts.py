"""The architectures that we have shortcuts for. Any other runs whole, to the same result."""

from typing import Any, NamedTuple

from biasbook.models import LanguageModel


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


def layout_of(model: LanguageModel) -> Layout | None:
    return None if model.has_own_code else LAYOUTS.get(model.network.config.model_type)


def last_layer(model: LanguageModel) -> Any:
    layout = layout_of(model)
    return model.network.base_model.get_submodule(layout.layers)[-1] if layout else None
