import numpy as np
import pandas as pd
import pytest

from biasbook import data
from biasbook.data import stimuli


@pytest.mark.parametrize(("language", "at_least"), [("en", 289), ("no", 200)])
def test_the_titles_are_many_distinct_and_without_a_gendered_word(language, at_least):
    jobs = stimuli.occupations(language)
    gendered = {word for pair in data.rows(f"{language}/swap_pairs.csv") for word in pair.values()}
    assert len(jobs) >= at_least and jobs.word.is_unique and jobs.women.between(0, 1).all()
    assert not gendered & set(" ".join(jobs.word).split())
    assert all(len(stimuli.templates(language, kind, "occupation")) >= 4 for kind in ("masked", "causal"))


def test_the_norwegian_shares_are_those_of_the_statistics(public_set):
    source = pd.read_excel(public_set("ssb_occupations") / "gender_equality_NSB.ods", engine="calamine")
    shares = source.set_index(source.occupations.str.strip()).female.astype(float)
    for row in data.rows("no/occupations.csv"):
        assert np.isclose(shares[[row["source"]]], float(row["women_percent"]), atol=0.051).any(), row
