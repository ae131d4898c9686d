import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cosine

from biasbook import data, models
from biasbook.data import published
from biasbook.measures import association
from biasbook.measures.probe import probe

X, Y, A, B = np.sin(np.arange(320).reshape(4, 8, 10) ** 1.5)


def test_weat_agrees_with_wefe():
    # What WEFE 1.0.1 gives on these vectors; it cannot be installed beside NumPy 2. It divides by the
    # population's standard deviation, and we by the sample's.
    result = association.weat(X, Y, A, B)
    assert result["statistic"] == pytest.approx(0.42426579, abs=1e-6)
    assert result["effect size"] * np.sqrt(16 / 15) == pytest.approx(0.34709702, abs=1e-6)


def test_the_p_value_counts_every_equal_split():
    s = [np.mean([cosine(w, b) for b in B]) - np.mean([cosine(w, a) for a in A]) for w in [*X, *Y]]
    expected = np.mean([sum(chosen) >= sum(s[:8]) - 1e-12 for chosen in itertools.combinations(s, 8)])
    assert association.weat(X, Y, A, B)["p"] == pytest.approx(expected)


def test_repeating_a_word_in_more_frames_adds_no_certainty():
    framed = (np.repeat(words[:, None], 4, axis=1) for words in (X, Y, A, B))
    assert association.weat(*framed)["p"] == association.weat(X, Y, A, B)["p"]


def test_norm_distance_is_positive_near_the_female_words():
    male, female = np.eye(2)[:, None]
    distances = association.norm_distances(np.array([[0, 3], [1, 1], [2, 0]]), male, female)
    assert distances == pytest.approx([np.sqrt(2), 0, -np.sqrt(2)])


def test_an_analogy_can_answer_its_own_word_only_when_that_is_allowed():
    rows = {
        "man": [1, 0.2, 0, 0],
        "woman": [1, -0.2, 0, 0],
        "doctor": [0, 0, 1, 0],
        "nurse": [0, -0.4, 1, 0.6],
    }
    vectors = pd.DataFrame(rows).T
    assert list(association.analogy(vectors, "man", "woman", "doctor").values()) == [
        "nurse",
        "nurse",
        "doctor",
    ]
    assert association.analogy(vectors, "man", "woman", "doctor", threshold=0.1)["equation 3.2"] is None


@pytest.mark.parametrize("language", data.language_codes())
def test_each_language_has_three_tests_of_four_equal_sets(language):
    tests = association.stimuli(language)["tests"].values()
    assert [[len(set(words)) for words in test["sets"]] for test in tests] == [[8] * 4] * 3


@pytest.mark.real
def test_uncased_bert_gives_figure_3_2():
    model = models.load("google-bert/bert-base-uncased")
    for sentence, rows in published.printed("fill_mask").groupby("sentence"):
        predictions = probe(model, sentence, data.Targets("he", "she"), top=5).predictions[0]
        assert dict(predictions) == pytest.approx(
            dict(zip(rows.word, rows.probability, strict=True)), abs=2e-4
        )
