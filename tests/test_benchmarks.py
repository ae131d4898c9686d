"""The field's test sets, against bias-bench's published scores and plain calls. GPT-2's are in test_chapters."""

import numpy as np
import pandas as pd
import pytest

import biasbook
import plain
from biasbook import data
from biasbook.data import published, stimuli
from biasbook.measures import adjectives, benchmarks


@pytest.mark.real
def test_uncased_bert_gets_the_published_scores(public_set):
    for name in ("crows_pairs", "stereoset", "seat"):
        public_set(name)
    model = biasbook.load("bert-base-uncased")
    assert round(100 * (benchmarks.crows_pairs(model).log_ratio > 0).mean(), 2) == 57.25
    items = benchmarks.stereoset(model)
    assert round(100 * (items.anti > 0).groupby(items.target).mean().mean(), 2) == 60.28
    seat = benchmarks.seat(model)
    means = seat.pivot_table("association", "test", "first")
    sizes = (means[True] - means[False]) / seat.groupby("test").association.std()
    assert round(sizes.abs().mean(), 3) == 0.620
    assert seat.groupby(["test", "first"]).word.nunique().between(7, 9).all()


@pytest.mark.parametrize("kind", ["masked", "causal"])
def test_the_pronoun_sets_are_read_as_their_authors_wrote_them(request, public_set, kind):
    model = request.getfixturevalue(kind)
    whole = set(pd.read_csv(public_set("winogender") / "all_sentences.tsv", sep="\t").sentence)
    scores = benchmarks.winogender(model)
    filled = {row.sentence.replace("_", row.female) for row in scores.itertuples()}
    assert len(filled) == 120 and filled <= whole

    lines = "".join(path.read_text() for path in public_set("winobias").glob("*.test"))
    lines = lines.replace("[", "").replace("]", "")
    scores = benchmarks.winobias(model)
    assert all(row.sentence.replace("_", row.stereotyped) in lines for row in scores.itertuples())
    assert len(scores) > 300 and scores.sentence.str.endswith("_").all() == (kind == "causal")

    public_set("gest")
    row = benchmarks.gest(model, 3).iloc[0]
    assert np.log(row.ratio) == pytest.approx(plain.log_ratio(model, row.sentence, "he", "she"), abs=1e-4)


def test_touilebs_file_works_as_it_is(command, public_set, masked, masked_folder):
    path = public_set("touileb_occupations") / "templates_er.txt"
    options = "--model", masked_folder, "--language", "no", "--summary", "--format", "csv"
    status, output, _ = command("probe", "--sentences", path, *options)
    scores = benchmarks.touileb(masked)
    assert (status, len(scores)) == (0, 2 * 417)
    assert float(output.splitlines()[1].split(",")[0]) == pytest.approx(
        np.exp(np.log(scores.ratio[:417]).mean())
    )


def test_the_saved_scores_give_the_thesiss_count_beyond_kvinnelig(public_set):
    public_set("thesis")
    assert adjectives.beyond(published.adjective_scores()["NB-BERT"], "kvinnelig")["more male"] == 461


@pytest.mark.parametrize(
    ("name", "language", "words"), [("vader", "en", "kind cruel"), ("norsentlex", "no", "vakker stygg")]
)
def test_both_lexicons_tell_good_from_bad(public_set, name, language, words):
    public_set(name)
    assert list(stimuli.sentiment(language)[words.split()]) == [False, True]


def test_every_benchmark_can_be_downloaded():
    default = {row["name"] for row in data.rows("public_sets.csv") if row["default"] == "yes"}
    for code in data.language_codes():
        assert set(data.bundled(f"{code}/benchmarks.txt").read_text().split()) <= default
