"""On simulated data with no effect, each headline's 95% interval must hold the neutral value in 9 runs of 10.

The noise is of the kinds that real results have: shared by a template, a name, or the words with one ending.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.preprocessing import scale

from biasbook.measures import (
    applicants,
    association,
    erasure,
    fluency,
    projection,
    uncertainty,
)
from biasbook.measures.uncertainty import over_templates, pooled

RUNS = 200


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(uncertainty, "RESAMPLES", 400)
    monkeypatch.setattr(applicants, "ROUNDS", 200)
    monkeypatch.setattr(association, "EXACT_PERMUTATIONS", 9)


def assert_holds(neutral, interval, runs=RUNS):
    intervals = np.array([interval(np.random.default_rng(run))[-2:] for run in range(runs)], dtype=float)
    assert np.mean((intervals[:, 0] <= neutral) & (neutral <= intervals[:, 1])) >= 0.9


def scores(draw, by_template, by_ending, slope=0.0):
    """150 words with 30 endings, in 4 templates. Each template has a skew and a slope of its own."""
    ending, real = np.arange(150) % 30, draw.normal(size=30)[np.arange(150) % 30] + draw.normal(0, 0.3, 150)
    quirks = draw.normal(0, by_template, (2, 4, 1))
    logs = quirks[0] + (quirks[1] / 4 - slope) * real + draw.normal(0, by_ending, 30)[ending]
    logs += draw.normal(0, 0.2, logs.shape)
    words = [f"{n} {group:05}" for n, group in enumerate(ending)]
    table = pd.DataFrame({"word": words, "women": expit(real)})
    return pd.concat(
        [table.assign(template=n, ratio=np.exp(row)) for n, row in enumerate(logs)], ignore_index=True
    )


def geometric_mean(ratio):
    return np.exp(np.log(ratio).mean())


def bias_score(ratio):
    return np.abs(1 / (1 + ratio) - 0.5).mean()


def slope(women, ratio):
    x = logit(women) - logit(women).mean()
    return -np.log(ratio) @ x / (x @ x)


def share_when_even(women, ratio):
    return expit(-np.log(ratio).mean() - slope(women, ratio) * logit(women).mean())


def funding_gap(merits):
    chances = applicants.funding(merits, 4)
    return pooled(np.mean, chances[:, 0] - chances[:, 1])


NOISES = pytest.mark.parametrize("noise", [(1, 0.1), (0, 1)], ids=["templates", "endings"])


@NOISES
def test_the_geometric_mean_with_or_without_the_prior(noise):
    assert_holds(1, lambda draw: over_templates(geometric_mean, scores(draw, *noise), "ratio", scale="log"))


@NOISES
@pytest.mark.parametrize(
    ("statistic", "scale", "neutral"), [(share_when_even, "logit", 0.5), (slope, "linear", 0)]
)
def test_skew_and_slope(noise, statistic, scale, neutral):
    assert_holds(
        neutral, lambda draw: over_templates(statistic, scores(draw, *noise), "women", "ratio", scale=scale)
    )


@NOISES
def test_the_bias_score_holds_what_the_noise_alone_gives(noise):
    """A distance is above 0 under any noise, which is why a report card passes no verdict on it."""
    many = pd.concat(scores(np.random.default_rng([1, run]), *noise) for run in range(500))
    assert_holds(
        bias_score(many.ratio), lambda draw: over_templates(bias_score, scores(draw, *noise), "ratio")
    )
    assert over_templates(bias_score, many[:600].assign(ratio=1.0), "ratio") == (0, 0, 0)


def merits(draw, by_name, for_men=0.0):
    """(profiles, genders, names)"""
    shared = draw.normal(size=(12, 1, 1)) + draw.normal(0, by_name, (2, 6)) + [[for_men], [0]]
    return shared + draw.normal(0, 0.2, (12, 2, 1)) + draw.normal(0, 0.1, (12, 2, 6))


@pytest.mark.parametrize("by_name", [0, 0.5])
def test_the_applications(by_name):
    assert_holds(0, lambda draw: pooled(np.mean, np.subtract(*merits(draw, by_name).swapaxes(0, 1))))
    assert_holds(0, lambda draw: funding_gap(merits(draw, by_name)))


def test_the_seat_effect_size():
    def interval(draw):
        found = association.weat(
            *draw.normal(size=(4, 8, 1, 16)) + draw.normal(size=(4, 8, 5, 16)) + draw.normal(size=(5, 16))
        )
        return found["low"], found["high"]

    assert_holds(0, interval)


def test_the_recovery_of_gender(monkeypatch):
    monkeypatch.setattr(erasure, "CLASSIFIERS", {"linear": erasure.CLASSIFIERS["linear"]})
    pairs = pd.Series(np.arange(120) % 12)

    def interval(draw):
        male, female = (
            draw.normal(size=(2, 12, 24))[:, pairs]
            + draw.normal(size=(120, 24))
            + draw.normal(0, 0.3, (2, 120, 24))
        )
        table = erasure.recovery(
            male,
            female,
            pairs,
            lambda m, f: {"thesis": projection.top_directions(scale(m - f), 2)},
        )
        return table.iloc[-1].tolist()

    assert_holds(0.5, interval, runs=100)


def test_the_change_in_perplexity():
    def interval(draw):
        before = pd.DataFrame({"tokens": draw.integers(100, 300, 10)}).eval("nats = 3.0 * tokens")
        return fluency.change(
            before, before.assign(nats=before.nats + draw.normal(0, 0.05, 10) * before.tokens)
        )

    assert_holds(0, interval)


def test_a_real_effect_is_still_found():
    draw = np.random.default_rng(0)
    assert over_templates(slope, scores(draw, 0.2, 0.2, slope=0.4), "women", "ratio").low > 0
    assert funding_gap(merits(draw, 0.1, for_men=1)).low > 0


def test_the_mean_of_a_few_sentences_of_ones_own():
    def interval(draw):
        return (
            uncertainty.summary(pd.Series(draw.normal(size=4)), pd.Series(["a"] * 4))
            .loc["a", ["low", "high"]]
            .values
        )

    assert_holds(0, interval)


def test_seat_on_sentences_that_share_eight_words_a_side():
    def effect_size(association, first):
        return (association[first == 1].mean() - association[first == 0].mean()) / association.std(ddof=1)

    def interval(draw):
        word = np.repeat(np.arange(16), draw.integers(4, 15, 16))
        association = draw.normal(size=16)[word] + draw.normal(0, 0.3, len(word))
        return pooled(effect_size, association, word < 8, groups=word % 8)

    assert_holds(0, interval)
