"""The definitions, written out with one plain transformers call per sentence, as an independent answer."""

import math

import torch


@torch.no_grad()
def log_probability(model, sentence, target):
    before, after = sentence.split("_")
    per_form = {}
    for form in (target.lower(), target.capitalize()):
        text = before + form + after
        encoded = model.tokenizer(
            text, return_offsets_mapping=True, add_special_tokens=model.kind == "masked"
        )
        ids = encoded["input_ids"]
        start, end = len(before.rstrip()), len(before + form)
        places = [n for n, (_, stop) in enumerate(encoded["offset_mapping"]) if start < stop <= end]
        score = _masked if model.kind == "masked" else _causal
        per_form[tuple(ids)] = score(model, ids, places)
    return math.log(sum(map(math.exp, per_form.values())))


def log_ratio(model, sentence, male, female):
    return log_probability(model, sentence, male) - log_probability(model, sentence, female)


def _table(model, ids):
    return model.network(input_ids=torch.tensor([ids], device=model.network.device)).logits[0].log_softmax(-1)


def _masked(model, ids, places):
    shown = [model.tokenizer.mask_token_id if n in places else token for n, token in enumerate(ids)]
    total = 0.0
    for place in places:
        total += _table(model, shown)[place, ids[place]].item()
        shown[place] = ids[place]
    return total


def _causal(model, ids, places):
    first = places[0]
    if first == 0:
        ids, first = [model.tokenizer.bos_token_id, *ids], 1
    table = _table(model, ids)
    return sum(table[n - 1, ids[n]].item() for n in range(first, len(ids)))
