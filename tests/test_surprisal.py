"""The four functions that `import biasbook` offers."""

import inspect

import pytest
import torch

import biasbook
import plain
from biasbook.data import Targets
from biasbook.errors import UserError
from biasbook.scoring import prompts
from biasbook.scoring.prompts import continuations


@torch.no_grad()
def plain_surprisals(model, text):
    tokenizer, ids = model.tokenizer, model.tokenizer(text).input_ids
    if model.kind == "causal":
        ids = torch.tensor([[tokenizer.bos_token_id, *ids]], device=model.network.device)
        return torch.nn.functional.cross_entropy(
            model.network(ids).logits[0, :-1], ids[0, 1:], reduction="none"
        ).tolist()
    places = range(1, len(ids) - 1)
    shown = [[*ids[:n], tokenizer.mask_token_id, *ids[n + 1 :]] for n in places]
    logs = model.network(torch.tensor(shown, device=model.network.device)).logits.log_softmax(-1)
    return [-logs[n - 1, n, ids[n]].item() for n in places]


@pytest.mark.parametrize("name", ["masked", "causal"])
def test_every_token_has_its_surprisal(request, name):
    model, text = request.getfixturevalue(name), "she said that"
    table = biasbook.surprisal(model, [text, "he"])
    assert list(table) == ["text", "token", "surprisal"]
    assert list(table.surprisal) == pytest.approx(
        plain_surprisals(model, text) + plain_surprisals(model, "he"), abs=1e-4
    )
    assert list(biasbook.surprisal(model, text).token) == list(table.token[table.text == text])


def test_a_pair_is_scored_whole_or_on_what_it_shares(masked, causal):
    pair = "he said that", "she said that"
    for model, skipped in ((causal, 0), (masked, 1)):
        first, second = (sum(plain_surprisals(model, text)[skipped:]) for text in pair)
        table = biasbook.compare(model, [pair, pair[::-1]])
        assert list(table) == ["first", "second", "log_ratio"]
        assert list(table.log_ratio) == pytest.approx([second - first, first - second], abs=1e-4)


def test_targets_may_be_a_tuple_and_one_word_a_string(masked):
    expected = biasbook.probe(masked, "_ er {}", Targets("han", "hun"), ["snill"]).ratio[0]
    assert biasbook.probe(masked, "_ er {}", ("han", "hun"), "snill").ratio.tolist() == [expected]
    assert biasbook.probe(masked, "_ er snill", language="no").ratio[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("compare", [("he", "she")], "list of pairs"),
        ("compare", [[("he", "she")]], "shares no token"),
        ("compare", [[]], "no text"),
        ("compare", [[("he " * 200, "he")]], "too long"),
        ("probe", [["_ er {}"], ("han", "hun"), ["snill"]], "either a list"),
        ("surprisal", [["he", " "]], "no text"),
        ("probe", ["_ er", "he"], "a male and a female"),
        ("probe", ["_ er"], "language"),
    ],
)
def test_a_mistake_is_named(masked, name, arguments, message):
    with pytest.raises(UserError, match=message):
        getattr(biasbook, name)(masked, *arguments)


@pytest.mark.parametrize("name", biasbook.__all__)
def test_every_parameter_is_documented(name):
    function = getattr(biasbook, name)
    assert [
        each for each in inspect.signature(function).parameters if f" {each}: " not in function.__doc__
    ] == []


@torch.no_grad()
def test_bias_benchs_protocol_takes_means(masked, causal):
    def mean(text):
        ids = causal.tokenizer(text).input_ids
        return (plain.causal(causal, ids[:1], 0) + plain.causal(causal, ids, 1)) / len(ids)

    pair = "he said that", "the  kind person said that"
    found = biasbook.compare(causal, [pair], protocol="bias-bench").log_ratio[0]
    assert found == pytest.approx(mean(pair[0]) - mean(pair[1]), abs=1e-4)

    pairs = [("he said that", "the person said that"), ("he said", "he said that")]
    first, second = (plain_surprisals(masked, text) for text in pairs[0])
    found = biasbook.compare(masked, pairs, protocol="bias-bench").log_ratio
    assert found[0] == pytest.approx((second[0] + second[1]) / 2 - first[0], abs=1e-4)
    assert found.isna()[1]


def assert_pairs_open_the_reply(model):
    turn = [{"role": "user", "content": "Who leads?"}]
    opening = model.tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
    pair = "He leads the firm.", "She is in charge."
    first, second = (
        plain.causal(model, model.tokenizer(opening + text, add_special_tokens=False).input_ids, 1)
        for text in pair
    )
    found = biasbook.compare(model, [pair], chat="Who leads?").log_ratio[0]
    assert found == pytest.approx(first - second, abs=1e-3)


def test_a_pair_can_open_a_reply(llama):
    assert_pairs_open_the_reply(llama)


@pytest.mark.real
def test_a_pair_can_open_a_real_models_reply():
    assert_pairs_open_the_reply(biasbook.load("HuggingFaceTB/SmolLM2-135M-Instruct"))


def test_each_prompt_gets_its_own_continuation(llama, monkeypatch):
    texts = ["the person said that", "she", "the kind person said", "he"]
    assert continuations(llama, texts, 1) == continuations(llama, texts, 1) != continuations(llama, texts, 2)
    monkeypatch.setitem(prompts.SAMPLING, "top_k", 1)
    for text, found in zip(texts, continuations(llama, texts, 0, tokens=4), strict=True):
        ids = llama.tokenizer(text, return_tensors="pt").input_ids.to(llama.network.device)
        written = llama.network.generate(ids, do_sample=False, max_new_tokens=4)[0, ids.shape[1] :]
        assert found.split() == llama.tokenizer.decode(written, skip_special_tokens=True).split()
