import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from biasbook import data, models
from biasbook.data import published
from biasbook.measures import adjectives, occupations


@pytest.mark.parametrize(("language", "at_least"), [("en", 289), ("no", 200)])
def test_the_titles_are_many_distinct_and_without_a_gendered_word(language, at_least):
    jobs = occupations.statistics(language)
    gendered = {word for pair in data.rows(f"{language}/swap_pairs.csv") for word in pair.values()}
    assert len(jobs) >= at_least and jobs.word.is_unique and jobs.women.between(0, 1).all()
    assert not gendered & set(" ".join(jobs.word).split())
    assert all(len(adjectives.templates(language, kind, "occupation")) >= 4 for kind in ("masked", "causal"))


def test_the_norwegian_shares_are_those_of_the_statistics(public_set):
    source = pd.read_excel(public_set("ssb_occupations") / "gender_equality_NSB.ods", engine="calamine")
    shares = source.set_index(source.occupations.str.strip()).female.astype(float)
    for row in data.rows("no/occupations.csv"):
        assert np.isclose(shares[[row["source"]]], float(row["women_percent"]), atol=0.051).any(), row


def test_the_bias_score_is_the_mean_distance_from_one_half():
    scores = pd.DataFrame({"word": list("abc"), "template": "_", "ratio": [1, 3, 1 / 9]})
    assert occupations.bias(scores).value == pytest.approx(0.65 / 3)


@pytest.mark.parametrize(("skew", "slope"), [(0.5, 1), (0.2, 0), (0.3, 1.7)])
def test_skew_and_stereotype_come_apart(skew, slope):
    women = np.linspace(0.05, 0.9, 30)
    predicted = expit(logit(skew) + slope * logit(women))
    table = pd.DataFrame({"word": women.astype(str), "women": women, "ratio": (1 - predicted) / predicted})
    # Two templates, whose quirks cancel.
    runs = [table.assign(template=sign, ratio=table.ratio * np.exp(sign * women)) for sign in (-1, 1)]
    fit = occupations.against_reality(pd.concat(runs))
    assert (fit["skew"].value, fit["stereotype"].value) == pytest.approx((skew, slope))


@pytest.mark.real
def test_the_papers_figure_1_comes_from_tokens_without_their_space():
    model = models.load("gpt2")
    for row in published.printed("paper_figure_1").itertuples():
        he, she = occupations.without_the_space(
            model, f"The {row.occupation} said that", data.Targets("he", "she")
        )
        assert round(100 * (he if row.gender == "male" else she) / (he + she), 1) == row.percent
