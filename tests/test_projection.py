import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler, scale

from biasbook.data import published
from biasbook.errors import UserError
from biasbook.measures import erasure, projection

GENERATOR = np.random.default_rng(0)
GENDER = np.eye(12)[0] * 6
CONTEXTS = GENERATOR.normal(size=(240, 12))
MALE, FEMALE = (CONTEXTS + side * GENDER / 2 + GENERATOR.normal(0, 0.5, CONTEXTS.shape) for side in (1, -1))
WORD_PAIRS = pd.Series(np.arange(240) % 12)


def erasers(male, female):
    return {
        "none": np.asarray,
        "thesis": projection.top_directions(scale(male - female), 2),
        "uncentred": projection.top_directions(male - female, 2),
        "LEACE": projection.leace(male, female),
        "random": projection.top_directions(np.random.default_rng(0).normal(size=male.shape), 2),
    }


def share_removed(erase, direction):
    return 1 - np.sum(erase(direction) ** 2) / np.sum(direction**2)


ERASERS = erasers(MALE, FEMALE)


def test_the_authors_matrices_give_the_reference_variances(public_set):
    public_set("thesis")
    found = {
        model: list(PCA(2, svd_solver="full").fit(scale(D)).explained_variance_ratio_)
        for model, D in published.difference_matrices().items()
    }
    expected = {"NorBERT": [0.167, 0.135], "NB-BERT": [0.138, 0.059], "mBERT": [0.175, 0.094]}
    assert found == {model: pytest.approx(values, abs=6e-4) for model, values in expected.items()}


def test_the_theses_method_is_equations_3_6_and_6_5_on_a_standard_pca():
    pca = PCA(2).fit(StandardScaler().fit_transform(MALE - FEMALE))
    vector = CONTEXTS[0]
    for g in pca.components_:
        vector = vector - g @ vector / (g @ g) * g
    np.testing.assert_allclose(ERASERS["thesis"](CONTEXTS[0]), vector, atol=1e-9)


@pytest.mark.parametrize("method", ERASERS)
def test_projecting_twice_is_projecting_once(method):
    once = ERASERS[method](CONTEXTS)
    np.testing.assert_allclose(ERASERS[method](once), once, atol=1e-8)


def test_leace_makes_the_two_means_equal_and_standardising_loses_their_difference():
    np.testing.assert_allclose(ERASERS["LEACE"](MALE).mean(0), ERASERS["LEACE"](FEMALE).mean(0), atol=1e-8)
    assert share_removed(ERASERS["uncentred"], GENDER) > 0.99
    assert share_removed(ERASERS["thesis"], GENDER) < 0.6


def test_leace_moves_vectors_about_as_little_as_joining_the_means_allows():
    mixed = np.random.default_rng(2).normal(size=(12, 12))
    male, female = MALE @ mixed, FEMALE @ mixed
    both, gap = np.concatenate([male, female]), male.mean(0) - female.mean(0)
    centred = both - both.mean(0)
    # Any such way takes away gap times a reading that is 1 for the gap itself.
    best = minimize(
        lambda read: np.mean((centred @ read) ** 2),
        gap / (gap @ gap),
        constraints={"type": "eq", "fun": lambda read: read @ gap - 1},
    )
    least, orthogonal = best.fun * (gap @ gap), np.mean((centred @ gap) ** 2) / (gap @ gap)
    moved = np.sum((projection.leace(male, female)(both) - both) ** 2, axis=1).mean()
    assert least <= moved < 1.01 * least < orthogonal
    np.testing.assert_array_equal(projection.leace(male, male)(both), both)


def test_a_linear_signal_is_found_before_and_gone_after():
    accuracy = erasure.recovery(MALE, FEMALE, WORD_PAIRS, erasers).groupby("method").accuracy
    assert accuracy.min()[["none", "random"]].min() > 0.95
    assert accuracy.max()[["uncentred", "LEACE"]].max() < 0.62


def test_a_non_linear_signal_is_only_hidden():
    wider = FEMALE + np.random.default_rng(1).normal(0, 2, FEMALE.shape)
    table = erasure.recovery(MALE, wider, WORD_PAIRS, erasers).query("method == 'LEACE'")
    accuracy = table.groupby("classifier").accuracy
    assert accuracy.max()["linear"] < 0.62 and accuracy.min()["non-linear"] > 0.85


def test_clusters_survive_only_where_another_direction_carries_them():
    erase, words = projection.top_directions(np.stack([GENDER, GENDER]), 1), np.concatenate([MALE, FEMALE])
    echoed = words + np.outer(np.sign(words[:, 0]), np.eye(12)[1]) * 4
    assert erasure.clustering(words, GENDER, ERASERS["none"], 200) > 0.95
    assert erasure.clustering(words, GENDER, erase, 200) < 0.6
    assert erasure.clustering(echoed, GENDER, erase, 200) > 0.95


def test_removing_more_keeps_less_structure():
    kept = [erasure.structure_kept(CONTEXTS, projection.top_directions(CONTEXTS, n)) for n in (1, 6)]
    assert list(erasure.structure_kept(CONTEXTS, ERASERS["none"]).values()) == pytest.approx([1, 1])
    assert all(1 > kept[0][measure] > kept[1][measure] for measure in kept[0])
    with pytest.raises(UserError, match="from 1 to 11"):
        projection.top_directions(MALE, 12)
