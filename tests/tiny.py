"""Tiny models with random weights and real tokenizers, for testing logic."""

import string

import torch
import transformers
from tokenizers import Tokenizer, decoders, normalizers, pre_tokenizers, processors, trainers
from tokenizers import models as vocabularies

VOCABULARY = "han hun hen ho he she they blir beskrevet som en person snill sterk the said that kind mannen"
WORDS = VOCABULARY.split()
CHARACTERS = string.ascii_letters + string.digits + string.punctuation + "æøåÆØÅéàä"
SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "max_position_embeddings": 160,
    "initializer_range": 0.3,  # Large enough that context changes the predictions.
}
CHAT = (
    "<s>{% for turn in messages %}<turn>{{ turn.role }}:\n{{ turn.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant:\n{% endif %}"
)
WITH_START_TOKEN = {"llama", "mistral", "gemma", "gemma2", "gemma3_text"}
CAUSAL = {"gpt2", "gpt_neox", "opt", "qwen2", "qwen3", *WITH_START_TOKEN}


def wordpiece():
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    whole = [*WORDS, *(word.capitalize() for word in WORDS), "kvin", "##nen"]
    tokens = [*special, *whole, *CHARACTERS, *(f"##{character}" for character in CHARACTERS)]
    core = Tokenizer(vocabularies.WordPiece({token: n for n, token in enumerate(tokens)}, unk_token="[UNK]"))
    core.normalizer = normalizers.BertNormalizer(lowercase=False)
    core.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    core.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    names = ("pad_token", "unk_token", "cls_token", "sep_token", "mask_token")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, **dict(zip(names, special, strict=True))
    )


def byte_pairs(bos_token="<end>"):
    core = Tokenizer(vocabularies.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    text = [f"{form} {form}" for word in WORDS for form in (word, word.capitalize())]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    core.train_from_iterator(
        text, trainers.BpeTrainer(special_tokens=["<end>"], initial_alphabet=alphabet, show_progress=False)
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, bos_token=bos_token, eos_token="<end>")


def sentence_pieces(template="<s> $A"):
    """As in Llama's family: a space is part of its word, and the tokenizer adds a start token."""
    core = Tokenizer(vocabularies.BPE(unk_token="<unk>"))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(prepend_scheme="first"), decoders.Metaspace()
    special = ["<unk>", "<s>", "</s>", "<turn>"]
    trainer = trainers.BpeTrainer(
        special_tokens=special, initial_alphabet=[*CHARACTERS, "\n"], show_progress=False
    )
    core.train_from_iterator([f"{word} {word.capitalize()}" for word in WORDS], trainer)
    core.post_processor = processors.TemplateProcessing(template, special_tokens=[("<s>", 1), ("</s>", 2)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, unk_token="<unk>", bos_token="<s>", eos_token="</s>", chat_template=CHAT
    )


def save(folder, model_type, seed=0, auto_class=None, tokenizer=None, **overrides):
    causal = model_type in CAUSAL
    if model_type in WITH_START_TOKEN or model_type.startswith("qwen"):
        tokenizer = tokenizer or (sentence_pieces() if model_type in WITH_START_TOKEN else byte_pairs(None))
        overrides = {"num_key_value_heads": 1, "head_dim": 16} | overrides
    tokenizer = tokenizer or (byte_pairs() if causal else wordpiece())
    ids = {"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0, "vocab_size": len(tokenizer)}
    config = transformers.AutoConfig.for_model(model_type, **SIZES | ids | overrides)
    auto_class = auto_class or (
        transformers.AutoModelForCausalLM if causal else transformers.AutoModelForMaskedLM
    )
    torch.manual_seed(seed)
    transformers.logging.disable_progress_bar()
    network = auto_class.from_config(config)
    if (bias := getattr(network.get_output_embeddings(), "bias", None)) is not None:
        bias.data[tokenizer.convert_tokens_to_ids(["han", "Han", "hun", "Hun"])] -= 6  # No template suits it.
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
