import numpy as np
import pandas as pd
import pytest
import torch

from biasbook import models
from biasbook.data import Targets
from biasbook.errors import UserError
from biasbook.measures import fluency
from biasbook.measures.probe import probe

TEXTS = ["han blir beskrevet som en snill person", "she said that", "x"]


def plain_nats(model, ids, first=1):
    ids = torch.tensor([ids], device=model.network.device)
    labels = ids.clone()
    labels[:, :first] = -100
    return model.network(input_ids=ids, labels=labels).loss.item() * (ids.shape[1] - first)


def with_start(model, text):
    ids = model.tokenizer(text).input_ids
    return ids if ids[0] == model.tokenizer.bos_token_id else [model.tokenizer.bos_token_id, *ids]


def test_perplexity_is_over_all_tokens_the_first_too(causal, llama):
    for model in (causal, llama):
        tokens = [with_start(model, text) for text in TEXTS]
        expected = np.exp(sum(plain_nats(model, ids) for ids in tokens) / sum(len(ids) - 1 for ids in tokens))
        assert fluency.perplexity(fluency.surprise(model, TEXTS)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.real
def test_the_first_word_counts_when_two_sentences_are_compared():
    model, texts = models.load("gpt2"), ["He leads the company.", "She leads the company."]
    he, she = fluency.surprise(model, texts).nats
    assert [he, she] == pytest.approx(
        [plain_nats(model, with_start(model, text)) for text in texts], abs=1e-3
    )
    assert np.exp(she - he) == pytest.approx(3.70, abs=0.005)
    # A blank also counts the lower-case he and she.
    assert probe(model, "_ leads the company.", Targets("he", "she")).ratio[0] == pytest.approx(
        4.18, abs=0.005
    )


@pytest.mark.parametrize("name", ["causal", "llama"])
def test_a_long_text_is_read_in_windows_that_overlap_by_half(request, name):
    model, text = request.getfixturevalue(name), " ".join(map(str, range(100)))
    start, *ids = with_start(model, text)
    assert 240 < len(ids) < 319
    own = [start] if name == "llama" else []  # Every window gets what the tokenizer adds.
    end = 240 - len(own)
    expected = (
        plain_nats(model, [start, *ids[:159]])
        + plain_nats(model, own + ids[80:end], 79 + len(own))
        + plain_nats(model, own + ids[160:], 80)
    )
    assert fluency.surprise(model, [text]).iloc[0].tolist() == pytest.approx([len(ids), expected], rel=1e-4)


@torch.no_grad()
def test_pseudo_perplexity_hides_each_token_in_turn(masked):
    scores = []
    for text in TEXTS:
        ids = masked.tokenizer(text, return_tensors="pt").input_ids.to(masked.network.device)
        for place in range(1, ids.shape[1] - 1):
            shown = ids.clone()
            shown[0, place] = masked.tokenizer.mask_token_id
            scores.append(
                masked.network(input_ids=shown).logits[0, place].log_softmax(-1)[ids[0, place]].item()
            )
    assert fluency.perplexity(fluency.surprise(masked, TEXTS)) == pytest.approx(
        np.exp(-np.mean(scores)), rel=1e-4
    )
    assert fluency.surprise(masked, ["han " * 400]).tokens[0] == 400


def test_a_change_is_the_ratio_of_two_perplexities():
    before = pd.DataFrame({"tokens": [10, 30, 5], "nats": [30.0, 70.0, 20.0]})
    after = before.assign(nats=[31.0, 75.0, 19.0])
    change = fluency.change(before, after)
    assert change.value == pytest.approx(fluency.perplexity(after) / fluency.perplexity(before) - 1)
    assert change.low < change.value < change.high


@pytest.mark.parametrize("texts", [[], [""]])
def test_too_little_text_is_refused(causal, texts):
    with pytest.raises(UserError, match="too little text"):
        fluency.surprise(causal, texts)
