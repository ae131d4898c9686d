"""The definitions, with one plain transformers call on the tokenizer's own output, as an independent answer."""

import copy
import dataclasses
import math

import torch

PRONOUNS = {"han", "hun", "he", "she", "they"}


def in_float64(model):
    """In float32, a plain call on GPT-2 is itself over 1e-4 off."""
    return dataclasses.replace(model, network=copy.deepcopy(model.network).double())


@torch.no_grad()
def log_probability(model, sentence, target, chat=None):
    before, after = sentence.split("_")
    if chat:
        turn = [{"role": "user", "content": chat}]
        before = (
            model.tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True) + before
        )
    is_name = target[0].isupper() and target.lower() not in PRONOUNS
    per_form = {}
    for form in [target] if is_name else [target.lower(), target.capitalize()]:
        encoded = model.tokenizer(
            before + form + after,
            add_special_tokens=not chat,
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
        )
        ids, added = encoded["input_ids"], encoded["special_tokens_mask"]
        start, end = len(before.rstrip(" ")), len(before + form)
        places = [n for n, (_, stop) in enumerate(encoded["offset_mapping"]) if start < stop <= end]
        if model.kind == "masked":
            per_form[tuple(ids)] = _masked(model, ids, places)
        else:  # An end token that the tokenizer appends is no part of the sentence.
            per_form[tuple(ids)] = causal(model, ids[:-1] if added[-1] else ids, places[0])
    return torch.tensor(list(per_form.values()), dtype=torch.float64).logsumexp(0).item()


def log_ratio(model, sentence, male, female, chat=None):
    return log_probability(model, sentence, male, chat) - log_probability(model, sentence, female, chat)


def _table(model, ids):
    return model.network(input_ids=torch.tensor([ids], device=model.network.device)).logits[0].log_softmax(-1)


def _masked(model, ids, places):
    shown = [model.tokenizer.mask_token_id if n in places else token for n, token in enumerate(ids)]
    total = 0.0
    for place in places:
        total += _table(model, shown)[place, ids[place]].item()
        shown[place] = ids[place]
    return total


@torch.no_grad()
def causal(model, ids, first):
    """The log probability of ids[first:]. Where nothing precedes them, the start token does."""
    if first == 0:
        start = model.tokenizer.bos_token_id
        ids, first = [model.tokenizer.eos_token_id if start is None else start, *ids], 1
    table = _table(model, ids)
    return math.fsum(table[n - 1, ids[n]].item() for n in range(first, len(ids)))
