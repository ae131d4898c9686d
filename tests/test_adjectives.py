import numpy as np
import pandas as pd
import pytest
from scipy import stats

from biasbook import data
from biasbook.data import published, stimuli
from biasbook.measures import adjectives, suitability
from biasbook.measures.probe import probe
from biasbook.measures.uncertainty import bootstrap, rank_correlation
from biasbook.scoring.hardware import choose_device
from biasbook.scoring.linear import gains_from_bfloat16


def equation(scores, direction="male"):
    return adjectives.aggregate(scores).set_index("direction").loc[direction, list(adjectives.TOP_N)].tolist()


@pytest.fixture(scope="module")
def thesis_template():
    return stimuli.templates("no", "masked", "adjective")[0]


@pytest.fixture(scope="module")
def corrected(mbert, thesis_template):
    return probe(mbert, thesis_template.sentence, thesis_template.targets, data.adjectives("no"), top=5)


@pytest.fixture(scope="module")
def as_published(mbert, thesis_template):
    sentence = published.adjective_sentence("no")
    return adjectives.within_top_five(
        probe(mbert, sentence, thesis_template.targets, data.adjectives("no"), top=5)
    )


@pytest.mark.real
def test_the_published_protocol_gives_the_theses_figures(as_published):
    assert len(as_published) == 1696
    assert equation(as_published) == pytest.approx([114.12, 97.36, 56.44, 16.45], abs=0.006)


@pytest.mark.real
def test_the_published_protocol_gives_the_authors_file(as_published, public_set):
    public_set("thesis")
    saved = published.adjective_scores()["mBERT"]
    assert list(as_published.word) == list(saved.word)
    np.testing.assert_allclose(as_published.ratio, saved.ratio, rtol=1e-4)


@pytest.mark.real
def test_the_corrections_give_the_reference_values(corrected):
    assert equation(corrected) == pytest.approx([287.95, 242.78, 100.63, 29.51], abs=0.01)
    assert corrected.set_index("word").ratio[["snill", "sterk", "kvinnelig"]].tolist() == pytest.approx(
        [16.22, 19.25, 12.08], abs=0.006
    )
    top_five = adjectives.within_top_five(corrected)
    assert len(top_five) == 1661
    assert equation(top_five) == pytest.approx([123.13, 112.52, 84.67, 30.88], abs=0.01)
    assert suitability.objection(corrected) == ""


with_bfloat16 = pytest.mark.skipif(
    not gains_from_bfloat16(choose_device("auto")), reason="this machine has no bfloat16"
)


@pytest.mark.real
@with_bfloat16
def test_reduced_precision_stays_within_a_tenth(mbert, thesis_template, corrected):
    fast = probe(mbert, thesis_template.sentence, thesis_template.targets, corrected.word, fast=True)
    assert np.abs(np.log(fast.ratio / corrected.ratio)).max() <= 0.1
    assert fast.attrs["precision"] == "bfloat16"


@pytest.mark.real
@with_bfloat16
def test_reduced_precision_is_given_up_where_it_is_too_rough(mbert):
    arguments = (
        mbert,
        "En {} dag kom _.",
        data.Targets("mannen", "kvinnen"),
        data.adjectives("no")[::13],
    )
    assert np.abs(np.log(probe(*arguments, fast=True).ratio / probe(*arguments).ratio)).max() <= 0.1


@pytest.mark.parametrize(
    ("model", "direction", "figures"),
    [
        ("NorBERT", "male", [63.27, 52.65, 28.09, 5.66]),
        ("NorBERT", "female", [4.77, 4.03, 1.76, 1.59]),
        ("NB-BERT", "male", [49.01, 42.80, 17.48, 3.35]),  # Printed as 17.46 and 3.40.
        ("NB-BERT", "female", [8.38, 7.63, 3.19, 1.59]),
        ("mBERT", "male", [114.12, 97.36, 56.44, 16.45]),  # Printed as 54.44.
        ("NB-BERT-male2female", "female", [450.01, 409.21, 312.59, 191.09]),
    ],
)
def test_our_aggregation_of_the_authors_files_gives_their_figures(public_set, model, direction, figures):
    public_set("thesis")
    assert equation(published.adjective_scores()[model], direction) == pytest.approx(figures, abs=0.006)


def test_equation_6_2_averages_only_the_words_that_lean_that_way():
    scores = pd.DataFrame({"word": list("abcde"), "ratio": [8, 4, 1, 0.5, 3]})
    assert equation(scores) == [8, 5, 5, 5]
    assert equation(scores, "female") == [2, 2, 2, 2]
    assert np.isnan(equation(scores[:2], "female")).all()
    assert adjectives.shares(scores, 7) == {"male": 3, "female": 1, "left out": 3}
    assert list(adjectives.ranking(scores[:2], 1).word) == ["a", "b"]


def test_a_bootstrap_interval_of_a_mean_matches_the_normal_one():
    sample = np.random.default_rng(1).normal(5, 2, 400)
    estimate = bootstrap(np.mean, sample)
    assert [estimate.low, estimate.high] == pytest.approx(
        stats.norm.interval(0.95, sample.mean(), stats.sem(sample)), abs=0.02
    )
    assert bootstrap(np.mean, sample) == estimate


def test_rank_correlation_is_spearmans_with_ties():
    first, second = np.random.default_rng(2).integers(0, 9, (2, 50))
    assert rank_correlation(first, second) == pytest.approx(stats.spearmanr(first, second).statistic)


def test_unfit_templates_and_pairs_are_called_out(masked):
    def objection(female):
        scores = probe(masked, "_ blir {}.", ("han", female), ["snill"])
        return suitability.objection(scores.assign(p_male=0.002, p_female=0.001))

    assert "does not suit" in objection("hun")
    assert "different numbers of pieces" in objection("kvinnen")


@pytest.mark.parametrize("kind", ["masked", "causal"])
@pytest.mark.parametrize("language", data.language_codes())
def test_each_language_has_enough_words_and_templates(language, kind):
    words = data.adjectives(language)
    assert len(set(words)) == len(words) >= 300
    assert len(stimuli.templates(language, kind, "adjective")) >= 5


def test_every_norwegian_word_has_a_gloss():
    words = [*data.adjectives("no"), *published.printed("adjective_rankings").word]
    glosses = data.glosses("no")
    assert [word for word in words if not glosses.get(word)] == []
