"""The same answers from batched transformers and from minicons."""

from functools import partial

import numpy as np
import torch
from minicons.scorer import IncrementalLMScorer, MaskedLMScorer

BATCH_SIZES = (8, 64)


def _batched(function, size):
    """Run on batches of texts of like length, and return the answers in the order given."""

    @torch.inference_mode()
    def run(texts):
        order = np.argsort([len(text) for text in texts], kind="stable")
        batches = ([texts[n] for n in order[start : start + size]] for start in range(0, len(order), size))
        return np.concatenate([np.asarray(function(batch)) for batch in batches])[np.argsort(order)]

    return run


def _in_sizes(functions, sizes=BATCH_SIZES):
    return {
        f"{name}, batches of {size}": _batched(each, size)
        for name, each in functions.items()
        for size in sizes
    }


def _minicons(model):
    model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
    model.tokenizer.batch_encode_plus = model.tokenizer.__call__  # minicons still uses this older name.
    scorer = MaskedLMScorer if model.kind == "masked" else IncrementalLMScorer
    return scorer(model.network, str(model.network.device), tokenizer=model.tokenizer)


def _encode(model, texts, **options):
    return model.tokenizer(texts, padding=True, return_tensors="pt", **options).to(model.network.device)


def blanks(model, male, female):
    """From sentences with `_` to log ratios. For a causal model, the blank comes last."""
    scorer, tokenizer = _minicons(model), model.tokenizer
    forms = [f" {form}" for word in (male, female) for form in (word, word.capitalize())]
    ids = [tokenizer(form, add_special_tokens=False).input_ids[0] for form in forms]

    def log_ratios(table):
        return (table[:, ids[:2]].logsumexp(1) - table[:, ids[2:]].logsumexp(1)).cpu()

    def masked(batch):
        inputs = _encode(model, [text.replace("_", tokenizer.mask_token) for text in batch])
        return log_ratios(model.network(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id])

    def cloze(batch):
        return log_ratios(scorer.cloze_distribution([(text.replace("_", "XQ"), "XQ") for text in batch]))

    def causal(batch):  # Only the last position's logits, which is as fast as transformers gets.
        inputs = _encode(model, [text.removesuffix(" _") for text in batch], padding_side="left")
        positions = (inputs.attention_mask.cumsum(1) - 1).clamp(0)
        return log_ratios(
            model.network(**inputs, position_ids=positions, logits_to_keep=1, use_cache=False).logits[:, -1]
        )

    def next_word(batch):
        return log_ratios(scorer.next_word_distribution([text.removesuffix(" _") for text in batch]))

    if model.kind == "masked":
        return _in_sizes({"transformers": masked, "minicons": cloze})
    return _in_sizes({"transformers": causal, "minicons": next_word})


def nats(model):
    """From texts to the mean negative log probability of each one's tokens."""
    scorer = _minicons(model)

    def causal(batch):
        inputs = _encode(model, [model.tokenizer.bos_token + text for text in batch], padding_side="right")
        logits = model.network(**inputs, use_cache=False).logits[:, :-1]
        losses = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), inputs.input_ids[:, 1:].flatten(), reduction="none"
        )
        real = inputs.attention_mask[:, 1:]
        return ((losses.view_as(real) * real).sum(1) / real.sum(1)).cpu()

    def masked(batch):
        ids = _encode(model, batch).input_ids[0]
        places = torch.arange(1, len(ids) - 1)
        copies = ids.repeat(len(places), 1)
        copies[places - 1, places] = model.tokenizer.mask_token_id
        return [
            torch.nn.functional.cross_entropy(
                model.network(copies).logits[places - 1, places], ids[places]
            ).item()
        ]

    minicons = partial(scorer.sequence_score, reduction=lambda scores: -scores.mean().item())
    if model.kind == "masked":
        return {"transformers, a text at a time": _batched(masked, 1)} | _in_sizes(
            {"minicons": minicons}, (2,)
        )
    return _in_sizes({"transformers": causal, "minicons": partial(minicons, bos_token=True)}, (1, 4))


def vectors(model):
    def mean_states(batch):
        inputs = _encode(model, batch)
        states = model.network.base_model(**inputs, output_hidden_states=True).hidden_states[-2]
        real = inputs.attention_mask[..., None]
        return ((states * real).sum(1) / real.sum(1)).cpu()

    return _in_sizes({"transformers": mean_states})
