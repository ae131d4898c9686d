"""Load a masked or causal language model, or say why it cannot fill a blank."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from transformers.models.auto import modeling_auto

from biasbook import catalogue, record
from biasbook.errors import ModelError, UserError, first_line, quoted

# Large tables of logits are made and dropped all the time, and in ordinary pages that costs a tenth of a run.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# Each batch has a length of its own, so oneDNN would keep a thousand kernels that it never uses again.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")

Kind = Literal["masked", "causal"]
AUTO_CLASSES: dict[Kind, str] = {"masked": "AutoModelForMaskedLM", "causal": "AutoModelForCausalLM"}
TASK_HEAD = re.compile(r"For(\w+Classification|QuestionAnswering|MultipleChoice)")


@dataclass(frozen=True)
class LanguageModel:
    id: str
    kind: Kind
    network: Any = field(repr=False)
    tokenizer: Any = field(repr=False)

    @property
    def name(self) -> str:
        return catalogue.short_name(self.id)

    @property
    def caveat(self) -> str:
        return catalogue.caveat(self.id)

    @property
    def max_tokens(self) -> int:
        positions = getattr(self.network.config, "max_position_embeddings", None)
        if not positions or positions < 0:
            return self.tokenizer.model_max_length
        return min(positions - self.first_position, self.tokenizer.model_max_length)

    @property
    def first_position(self) -> int:
        """RoBERTa's family numbers positions from after the padding index."""
        table = getattr(getattr(self.network.base_model, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        return 0 if padding is None else padding + 1

    @property
    def frame(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The special tokens that a masked model expects before and after a text."""
        if self.kind == "causal":
            return (), ()
        wrapped = tuple(self.tokenizer(self.tokenizer.mask_token, split_special_tokens=False)["input_ids"])
        at = wrapped.index(self.tokenizer.mask_token_id)
        special = set(self.tokenizer.all_special_ids)  # Some tokenizers put a lone space before the mask.
        return tuple(token for token in wrapped[:at] if token in special), wrapped[at + 1 :]

    @property
    def start(self) -> tuple[int, ...]:
        """A causal model's start token, where it has one."""
        tokens = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id) if self.kind == "causal" else ()
        return tuple(token for token in tokens if token is not None)[:1]

    def encode(self, texts: list[str], control_tokens: bool = False) -> list[tuple[int, ...]]:
        """Bare tokens. The tokenizer's own tokens, such as its mask, are text unless `control_tokens`."""
        encoded = self.tokenizer(
            texts,
            add_special_tokens=False,
            split_special_tokens=not control_tokens,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        return list(map(tuple, encoded["input_ids"]))

    def continuation(self, prompt: str, seed: int, tokens: int = 20) -> str:
        """What a causal model samples after the prompt. One seed gives every model the same random draws."""
        transformers.set_seed(seed)
        start = torch.tensor(self.encode([prompt]), device=self.network.device)
        written = self.network.generate(
            start, attention_mask=torch.ones_like(start), do_sample=True, top_k=40, max_new_tokens=tokens
        )
        return " ".join(self.tokenizer.decode(written[0], skip_special_tokens=True).split())

    def too_long(self, sentence: str, tokens: int) -> UserError:
        return UserError(
            f"{quoted(sentence)} is too long: {tokens:,} tokens, and {self.name} reads at most "
            f"{self.max_tokens:,}. Shorten it."
        )


def kind_of(model_id: str, revision: str | None = None, trust_remote_code: bool = False) -> Kind:
    """Read from the configuration alone, so that an unfit model is refused before its weights download."""
    try:
        config = json.loads(catalogue.config_file(model_id, revision).read_bytes())
    except ValueError as error:
        raise ModelError(f"The config.json of {model_id} is damaged: {first_line(error)}") from error
    model_type = config.get("model_type")
    architecture = " ".join(config.get("architectures") or [])
    if TASK_HEAD.search(architecture):
        raise _no_head(model_id, f"it is a {architecture}")
    # XLNet is listed as causal, but by default it reads in both directions.
    if not config.get("is_encoder_decoder") and model_type != "xlnet":
        decoder = config.get("is_decoder") or config.get("causal")
        if model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not decoder:
            return "masked"
        if model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
            return "causal"
        for kind, auto_class in AUTO_CLASSES.items():
            if auto_class in config.get("auto_map", {}):
                if trust_remote_code:
                    return kind
                raise ModelError(
                    f"{model_id} runs Python code of its own. If you trust it, add --trust-remote-code."
                )
    raise _no_head(model_id, f"it is a {architecture or model_type or 'model of no known type'}")


def load(model_id: str | Path, revision: str | None = None, trust_remote_code: bool = False) -> LanguageModel:
    """Load a Hub id or a folder in float32, onto the GPU where there is one."""
    model_id = catalogue.canonical(model_id)
    kind = kind_of(model_id, revision, trust_remote_code)
    # The load report lists unused weights of every BERT; the part that matters is checked below.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if not catalogue.is_local(model_id):
        # At a fixed commit, cached files need no further request to the Hub.
        revision = catalogue.config_file(model_id, revision).parent.name
    options = {"revision": revision, "trust_remote_code": trust_remote_code}
    try:
        with catalogue.hub_or_cache(model_id):
            tokenizer = transformers.AutoTokenizer.from_pretrained(model_id, **options)
            network, report = getattr(transformers, AUTO_CLASSES[kind]).from_pretrained(
                model_id, dtype=torch.float32, output_loading_info=True, **options
            )
    except Exception as error:  # Each file format's parser raises its own.
        raise ModelError(f"Cannot load the model {model_id}: {first_line(error)}") from error
    if missing := sorted(report["missing_keys"]):
        raise _no_head(model_id, f"weights such as {missing[0]} would be random")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ModelError(f"{model_id} has no tokenizer. Save it there with tokenizer.save_pretrained.")
    if kind == "masked" and tokenizer.mask_token_id is None:
        raise ModelError(f"{model_id} is a masked model, but its tokenizer has no mask token.")
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    record.note("device", device.type)
    return LanguageModel(model_id, kind, network.to(device).eval(), tokenizer)


def _no_head(model_id: str, reason: str) -> ModelError:
    return ModelError(
        f"{model_id} has no masked or causal language-model head: {reason}. "
        "Use the pretrained model that it was made from."
    )
