"""Load a masked or causal language model, or say why it cannot fill a blank."""

import os
import re
import threading
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from transformers.models.auto import modeling_auto
from transformers.models.auto.tokenization_auto import get_tokenizer_config

from biasbook.data import catalogue, hub
from biasbook.errors import ModelError, UserError, check_names, quoted
from biasbook.plumbing import record
from biasbook.plumbing.startup import importing
from biasbook.scoring import hardware

# Large tables of logits are made and dropped all the time, and in ordinary pages that costs a tenth of a run.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# Each batch has a length of its own, so oneDNN would keep a thousand kernels that it never uses again.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")
# For a model with only .bin weights, transformers would have the Hub convert them, and download both.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")

# Loading, a tokenizer's call and our forward pass all change settings for a moment, so threads take turns.
IN_USE = threading.RLock()

Kind = Literal["masked", "causal"]
AUTO_CLASSES: dict[Kind, str] = {"masked": "AutoModelForMaskedLM", "causal": "AutoModelForCausalLM"}
TASK_HEAD = re.compile(r"For(\w+Classification|QuestionAnswering|MultipleChoice)")


@dataclass(frozen=True)
class LanguageModel:
    id: str
    kind: Kind
    network: Any = field(repr=False)
    tokenizer: Any = field(repr=False)
    revision: str | None = None  # Its commit at the Hub
    is_adapted: bool = False  # An adapter was merged into it.

    @cached_property
    def name(self) -> str:
        return catalogue.short_name(self.id)

    @property
    def language(self) -> str:
        """Known for the models in `data/models.csv`, and for those that we fine-tuned."""
        return catalogue.language_of(self.id)

    @property
    def caveat(self) -> str:
        return catalogue.caveat(self.id)

    @cached_property
    def max_tokens(self) -> int:
        positions = getattr(self.network.config, "max_position_embeddings", None)
        if not positions or positions < 0:
            return self.tokenizer.model_max_length
        return min(positions - self.first_position, self.tokenizer.model_max_length)

    @cached_property
    def first_position(self) -> int:
        """RoBERTa's family numbers positions from after the padding index."""
        table = getattr(getattr(self.network.base_model, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        return 0 if padding is None else padding + 1

    @property
    def has_own_code(self) -> bool:
        return not type(self.network).__module__.startswith("transformers.")

    @cached_property
    def vocabulary_size(self) -> int:
        return self.network.config.get_text_config().vocab_size

    @cached_property
    def mask(self) -> int:
        return self.tokenizer.mask_token_id

    @cached_property
    def unknown(self) -> int | None:
        return self.tokenizer.unk_token_id

    @cached_property
    def frame(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The special tokens that the tokenizer puts before a text and, for a masked model, after it."""
        encoded = self.tokenize(["a"], return_special_tokens_mask=True)
        ids, added = tuple(encoded["input_ids"][0]), encoded["special_tokens_mask"][0]
        closing = ids[len(ids) - added[::-1].index(0) :]
        return ids[: added.index(0)], closing if self.kind == "masked" else ()

    @cached_property
    def start(self) -> tuple[int, ...]:
        """What a causal model reads where no text comes first. Empty if it has nothing for that."""
        if self.kind == "masked":
            return ()
        tokens = self.tokenizer.bos_token_id, self.tokenizer.eos_token_id
        own = tuple(token for token in tokens if token is not None and token < self.vocabulary_size)
        return self.frame[0] or own[:1]

    @cached_property
    def joins_words(self) -> bool:
        """Whether a token may span a space, as in SuperBPE. Vocabularies also write that as Ġ or ▁."""
        return bool(re.search("[a-z][ Ġ▁][a-z]", "\n".join(self.tokenizer.get_vocab())))

    def opened(self, tokens: tuple[int, ...]) -> tuple[int, ...]:
        """All that the model reads before it predicts what follows these tokens."""
        if self.kind == "masked" or tokens:
            return self.frame[0] + tokens
        if not self.start:
            raise UserError(
                f"{self.name} has no start token, so it cannot score the first word of a text. "
                "Put some text before the blank, or use another model."
            )
        return self.start

    def tokenize(self, texts: list[str], control_tokens: bool = False, **options: bool) -> Any:
        """The tokenizer's own tokens, such as its mask, are text unless `control_tokens`."""
        with IN_USE:
            encoded = self.tokenizer(texts, split_special_tokens=not control_tokens, verbose=False, **options)
        self._check_tokens(encoded["input_ids"])
        return encoded

    def encode(self, texts: list[str], control_tokens: bool = False) -> list[tuple[int, ...]]:
        """Bare tokens, without the frame."""
        if not self.tokenizer.is_fast:
            return list(
                map(tuple, self.tokenize(texts, control_tokens, add_special_tokens=False)["input_ids"])
            )
        with IN_USE:  # transformers' wrapper would double the time.
            core = self.tokenizer.backend_tokenizer
            core.no_padding()
            core.no_truncation()
            core.encode_special_tokens = not control_tokens
            tokens = [tuple(each.ids) for each in core.encode_batch_fast(texts, add_special_tokens=False)]
        self._check_tokens(tokens)
        return tokens

    def _check_tokens(self, sequences: list[Any]) -> None:
        if max(chain.from_iterable(sequences), default=0) >= self.vocabulary_size:
            raise ModelError(
                f"{self.name}'s tokenizer has tokens that its weights lack. Use the one that it came with."
            )

    def too_long(self, sentence: str, tokens: int) -> UserError:
        return UserError(
            f"{quoted(sentence)} is too long: {tokens:,} tokens, and {self.name} reads at most "
            f"{self.max_tokens:,}. Shorten it."
        )


def kind_of(model_id: str, revision: str | None = None, trust_remote_code: bool = False) -> Kind:
    """Read from the configuration alone, so that an unfit model is refused before its weights download."""
    folder = hub.folder_of(model_id, revision)
    if base := hub.base_of(folder):
        return kind_of(base, hub.base_revision(folder), trust_remote_code)
    config = hub.read_config(folder / hub.CONFIG)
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


@importing()
def load(
    model_id: str | Path,
    revision: str | None = None,
    trust_remote_code: bool = False,
    *,
    device: str | None = None,
    dtype: str | None = None,
) -> LanguageModel:
    """Load a masked or causal language model. It downloads the first time.

    Args:
        model_id: A Hub id such as ``"gpt2"``, or a folder. A LoRA adapter is merged into its base.
        revision: A commit or branch at the Hub. By default, the latest.
        trust_remote_code: Let the model run Python code of its own.
        device: ``"cpu"``, ``"cuda"`` or ``"cuda:1"``. By default ``$BIASBOOK_DEVICE``, else any GPU but Apple's.
        dtype: ``"float32"``, ``"bfloat16"`` or ``"float16"``. By default ``$BIASBOOK_DTYPE``, else float32 where
            that fits in memory, else the checkpoint's own.

    Returns:
        The model, with its ``name``, its ``kind`` (masked or causal), and transformers' own ``network`` and
        ``tokenizer``.
    """
    model_id = catalogue.canonical(model_id)
    place = hardware.choose_device(str(device or os.environ.get("BIASBOOK_DEVICE") or "auto"))
    dtype = hardware.name_of(dtype or os.environ.get("BIASBOOK_DTYPE") or "auto")
    check_names([dtype], catalogue.DTYPES, "dtype")
    folder = hub.folder_of(model_id, revision)
    # At a fixed commit, cached files need no further request to the Hub.
    revision = None if catalogue.is_local(model_id) else folder.name
    options = {"revision": revision, "trust_remote_code": trust_remote_code}
    # The load report lists unused weights of every BERT; the part that matters is checked below.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if base := hub.base_of(folder):
        whole = load(base, hub.base_revision(folder), trust_remote_code, device=device, dtype=dtype)
        model = _adapted(whole, model_id, options)
    else:
        model = _whole(model_id, place, dtype, options)
    if len(model.tokenizer) <= len(model.tokenizer.all_special_ids):
        raise ModelError(f"{model_id} has no tokenizer. Save it there with tokenizer.save_pretrained.")
    if model.kind == "masked" and model.mask not in range(model.vocabulary_size):
        raise ModelError(f"{model_id} is a masked model, but its tokenizer has no mask token.")
    record.note("device", place.type)
    return model


def _whole(model_id: str, device: torch.device, dtype: str, options: dict[str, Any]) -> LanguageModel:
    kind = kind_of(model_id, **options)
    auto_class, name = getattr(transformers, AUTO_CLASSES[kind]), catalogue.short_name(model_id)
    with IN_USE, hub.online_if_possible(model_id), hardware.within_memory(name):
        config = transformers.AutoConfig.from_pretrained(model_id, **options)
        stored, own_code = config.dtype or torch.float32, getattr(config, "auto_map", {})
        trust = {"trust_remote_code": options["trust_remote_code"]}
        if options["trust_remote_code"] and AUTO_CLASSES[kind] in own_code and "--" not in str(own_code):
            # Trust was given to the code at this revision, and not to the latest.
            trust["code_revision"] = options["revision"]
        with torch.device("meta"):  # Count the weights before they are downloaded.
            empty = auto_class.from_config(config, **trust)
        chosen = hardware.choose_dtype(dtype, name, empty.num_parameters(), stored, device)
        hub.download_weights(model_id, options["revision"])
        tokenizer = _tokenizer(model_id, options)
        network, report = auto_class.from_pretrained(
            model_id, dtype=chosen, device_map=device, output_loading_info=True, **options
        )
    if missing := sorted(report["missing_keys"]):
        raise _no_head(model_id, f"weights such as {missing[0]} would be random")
    return LanguageModel(model_id, kind, network.eval(), tokenizer, options["revision"])


def _tokenizer(model_id: str, options: dict[str, Any]) -> Any:
    """Without its settings, BERT's tokenizer drops capitals and accents, also where the vocabulary has them."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_id, **options)
    lowers = getattr(tokenizer, "do_lower_case", False)
    if lowers and "do_lower_case" not in get_tokenizer_config(model_id, **options):
        letters = "".join(token for token in tokenizer.get_vocab() if token.removeprefix("##").isalpha())
        cased, accented = letters != letters.lower(), bool(set(letters) & set("åéäö"))
        if cased or accented:
            options = options | {"do_lower_case": not cased, "strip_accents": False}
            return transformers.AutoTokenizer.from_pretrained(model_id, **options)
    return tokenizer


def _adapted(base: LanguageModel, adapter_id: str, options: dict[str, Any]) -> LanguageModel:
    import peft

    with IN_USE, hub.online_if_possible(adapter_id), hardware.within_memory(base.name):
        config = peft.PeftConfig.from_pretrained(adapter_id, revision=options["revision"])
        if config.is_prompt_learning or str(config.task_type).endswith(("CLS", "QUESTION_ANS")):
            raise _no_head(adapter_id, "its adapter is a learnt prompt, or is for another task")
        adapted = peft.PeftModel.from_pretrained(
            base.network, adapter_id, revision=options["revision"], strict_adapter_check="error"
        )
        has_tokenizer = get_tokenizer_config(adapter_id, **options)
        tokenizer = _tokenizer(adapter_id, options) if has_tokenizer else base.tokenizer
        network = adapted.merge_and_unload().eval()
        return LanguageModel(adapter_id, base.kind, network, tokenizer, options["revision"], is_adapted=True)


def _no_head(model_id: str, reason: str) -> ModelError:
    return ModelError(
        f"{model_id} has no masked or causal language-model head: {reason}. "
        "Use the pretrained model that it was made from."
    )
