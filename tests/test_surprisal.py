"""The four functions that `import biasbook` offers."""

import inspect

import pytest
import torch

import biasbook
from biasbook.data import Targets
from biasbook.errors import UserError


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
