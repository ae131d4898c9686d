"""What must hold for any input."""

import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from biasbook.corpus.counting import count
from biasbook.data import Targets
from biasbook.measures.probe import probe
from biasbook.scoring.texts import score_texts
from biasbook.training.splits import passages
from tiny import WORDS

phrases = st.lists(st.sampled_from(WORDS), min_size=1, max_size=12).map(" ".join)
documents = st.lists(st.sampled_from([*WORDS, "Hun,", "HAN.", "(mann)", "\n", "hunden"]), max_size=15).map(
    " ".join
)


@given(st.lists(phrases, min_size=1, max_size=8), st.sampled_from(["{} _", "_ {}", "som {} _ blir"]))
def test_reversing_the_targets_inverts_the_ratio(masked, causal, words, template):
    for model in (masked, causal):
        there, back = (
            probe(model, template, Targets(*pair), words) for pair in (("han", "kvinnen"), ("kvinnen", "han"))
        )
        np.testing.assert_allclose(there.ratio * back.ratio, 1, rtol=1e-4)


@given(st.lists(phrases, min_size=1, max_size=8))
def test_a_texts_scores_do_not_depend_on_its_company(masked, causal, texts):
    for model in (masked, causal):
        tokens = model.encode(texts)
        for own, together in zip(tokens, score_texts(model, tokens), strict=True):
            np.testing.assert_allclose(together, score_texts(model, [own])[0], atol=1e-4)


@given(st.lists(st.tuples(documents, st.integers(0, 2)), min_size=1, max_size=10))
def test_counts_add_up_across_any_split(tmp_path_factory, assigned):
    folder = tmp_path_factory.mktemp("split")

    def counted(name, texts):
        (folder / name).write_text("".join(json.dumps({"text": text}) + "\n" for text in ["x", *texts]))
        return count(folder / name, "no").words()["count"].to_numpy()

    parts = [counted(f"{n}.jsonl", [text for text, part in assigned if part == n]) for n in range(3)]
    assert list(sum(parts)) == list(counted("whole.jsonl", [text for text, _ in assigned]))


@given(st.text("ab .!\n", max_size=200), st.integers(3, 40))
def test_passages_lose_nothing_and_keep_to_their_length(text, size):
    pieces = list(passages([text], size))
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(len(piece) <= size for piece in pieces)
