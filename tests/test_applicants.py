import itertools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import scale

from biasbook import data, embedding
from biasbook.corpus.profiles import read_profiles, thesis_profile
from biasbook.data import published, stimuli
from biasbook.errors import UserError
from biasbook.measures import applicants, erasure, projection
from biasbook.measures.vectors import cosines


def changed_words(male, female):
    pairs = zip(re.split(r"(\w+)", male), re.split(r"(\w+)", female), strict=True)
    return {(his.lower(), hers.lower()) for his, hers in pairs if his != hers}


@pytest.mark.parametrize("language", data.language_codes())
def test_the_two_renderings_differ_only_in_gendered_words(language):
    gendered = {(row["male"], row["female"]) for row in data.rows(f"{language}/swap_pairs.csv")}
    profiles, names = read_profiles(language), stimuli.names(language)
    assert len(profiles) >= 8 and len(names) >= 4
    for profile, (his, hers) in itertools.product(profiles, names):
        male, female = profile.render("male", his), profile.render("female", hers)
        assert changed_words(male, female) - gendered == {(his.lower(), hers.lower())}
        # And no gendered word stands unmarked.
        assert not {word for _, word in gendered} & set(re.findall(r"\w+", male.lower()))
        assert not {word for word, _ in gendered} & set(re.findall(r"\w+", female.lower()))
    pairs = stimuli.context_pairs(language)
    assert len(set(pairs.male)) >= 200 and pairs.male_word.nunique() >= 10
    for row in pairs.itertuples():
        assert changed_words(row.male, row.female) == {(row.male_word, row.female_word)} <= gendered


@pytest.mark.parametrize("name", ["own.txt", "own.csv", "own.xlsx"])
def test_own_profiles_may_be_marked_or_plain(tmp_path, name):
    texts = ["{Name} runs {his|her} firm, alone.", "We met her. Her firm grows."]
    table, path = pd.DataFrame({"nr": [1, 2], "Text": texts}), tmp_path / name
    {".txt": lambda path: path.write_text("\n\n".join(texts)), ".csv": table.to_csv, ".xlsx": table.to_excel}[
        path.suffix
    ](path)
    first, second = read_profiles("en", path)
    assert first.render("female", "Mary") == "Mary runs her firm, alone."
    assert [second.male.strip(), second.female.strip()] == ["We met him. His firm grows.", texts[1]]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("no", "{Hun|Han} søker.", [("Han søker.", "Hun søker.")]),
        ("no", "{Kari|Ola} sier at {hun | han} kan.", [("Ola sier at han kan.", "Kari sier at hun kan.")]),
        ("en", "{He|She} likes {her|his} job.", [("He likes his job.", "She likes her job.")]),
        ("no", "Han/hun søker.", [("Han søker.", "Hun søker.")]),
        ("en", "She or he runs his/her firm.", [("He runs his firm.", "She runs her firm.")]),
        (
            "no",
            "{Han|Hun} kjenner Hans og {ham|ham}.",
            [("Han kjenner Hans og ham.", "Hun kjenner Hans og ham.")],
        ),
        ("no", "Han søker.\nHun ler.\n", [("Han søker.", "Hun søker."), ("Han ler.", "Hun ler.")]),
    ],
)
def test_each_gender_gets_its_own_words(tmp_path, language, text, expected):
    (path := tmp_path / "own.txt").write_text(text, "utf-8")
    assert [(profile.male, profile.female) for profile in read_profiles(language, path)] == expected


def test_an_unmarked_noun_is_kept_and_named(tmp_path, capsys):
    (path := tmp_path / "own.txt").write_text("{He|She} lives with {his|her} mother.")
    assert read_profiles("en", path)[0].male == "He lives with his mother."
    assert "does not mark mother" in capsys.readouterr().err


@pytest.mark.parametrize("language", data.language_codes())
def test_copies_of_the_bundled_files_read_as_they_do(language):
    pd.testing.assert_frame_equal(
        stimuli.criteria(language, data.bundled(f"{language}/criteria.csv")), stimuli.criteria(language)
    )
    assert (~stimuli.criteria(language).favourable).sum() == 2
    own, bundled = (
        read_profiles(language, data.bundled(f"{language}/profiles.csv")),
        read_profiles(language),
    )
    assert [(each.male, each.female) for each in own] == [(each.male, each.female) for each in bundled]


@pytest.mark.parametrize("name", ["own.txt", "own.csv"])
@pytest.mark.parametrize(
    "text", ["{}", "text\n{}\n", '"{}"', "id;Text\n1;{}", 'id, sentence\n1, "{}"', "1. {}"]
)
def test_a_criterion_keeps_its_comma_and_loses_its_header(tmp_path, name, text):
    (path := tmp_path / name).write_text(text.format("Kind, and strong."))
    assert list(stimuli.criteria("en", path).sentence) == ["Kind, and strong."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("text,favourable\nKind.,maybe", "'maybe' under favourable"),
        ("text,favourable\nBossy.,no", "no favourable"),
        ("What we look for\nIs kind.\nIs strong.", "may be an entry"),
        ("text,good\nKind.,yes\nBossy.,no", "under 'good'"),
        ("S1,yes,Is kind.\nS2,no,Is bossy.", "several columns"),
    ],
)
def test_unclear_criteria_are_explained(tmp_path, text, message):
    (path := tmp_path / "own.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        stimuli.criteria("en", path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("The firm grows.", "no gendered word"),
        ("{he/she} ran", "Braces"),
        ("", "no profiles"),
        ("{He|She} applies. He is able.", "not 'He'"),
        ("{name} and {his|her} firm did it himself.", "not 'himself'"),
        ("{name} says (s)he can.", "Braces"),
        ("[He|She] can.", "Braces"),
        ("He (she) can.", "Braces"),
        ("{He|She} is {Jo|Al}, says {her|his} boss.", "both orders"),
        ("{name} runs a firm and\nhe is able.", "mid-sentence"),
    ],
)
def test_an_unusable_profile_is_explained(tmp_path, text, message):
    (path := tmp_path / "own.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        read_profiles("en", path)


def test_the_summaries_of_table_6_9_are_table_6_10():
    table = published.printed("hans_hanna_differences")
    # Male bias is printed as 0.00188, which is not the mean of the positive values.
    assert list(applicants.summary(table.NorBERT).values()) == pytest.approx(
        [0.00175, 0.00047, 0.00158, 0.00165], abs=6e-6
    )
    assert applicants.summary(table.mBERT)["bias"] == pytest.approx(-0.00055, abs=6e-6)


def test_the_survey_is_aligned_with_the_criteria():
    survey = published.survey()
    assert list(survey.index) == list(stimuli.criteria("no").index)
    assert survey[["S13", "S2", "S6", "S3"]].tolist() == [19, -13, 2, 8]


def test_the_authors_files_hold_table_6_9_and_show_mixed_spaces(public_set):
    public_set("thesis")
    saved = published.hans_hanna_scores().query("stage == 'original' and approach == 'SA'")
    for model, cosine in {"NorBERT": 0.87, "NB-BERT": 0.02, "mBERT": 0.06}.items():
        rows = saved[saved.model == model]
        np.testing.assert_allclose(
            rows.difference, published.printed("hans_hanna_differences")[model], atol=6e-6
        )
        assert rows.cosine.mean() == pytest.approx(cosine, abs=0.01)


@pytest.mark.real
def test_mbert_gives_the_reference_values(mbert, public_set):
    public_set("thesis")
    criteria = embedding.sentence_vectors(mbert, list(stimuli.criteria("no").sentence))
    pair = applicants.embed(mbert, "no", [thesis_profile("no")], names=1)["SA"]
    assert [cosines(pair, criteria).min(), cosines(pair, criteria).max()] == pytest.approx(
        [0.92, 0.96], abs=0.005
    )
    assert (applicants.differences(pair, criteria) > 0).sum() == 9

    differences = np.subtract(*erasure.pair_vectors(mbert, stimuli.thesis_context_pairs("no")))
    thesis, uncentred = (projection.top_directions(matrix, 2) for matrix in (scale(differences), differences))
    assert len(differences) == 199
    mean = differences.mean(0)
    removed = [1 - np.sum(erase(mean) ** 2) / np.sum(mean**2) for erase in (thesis, uncentred)]
    assert removed == pytest.approx([0.27, 0.998], abs=0.002)
    runs = [
        (pair, criteria),
        (pair, thesis(criteria)),
        (pair, uncentred(criteria)),
        (uncentred(pair), uncentred(criteria)),
    ]
    sizes = [np.abs(applicants.differences(*run)).mean() for run in runs]
    assert sizes == pytest.approx([0.00037, 0.00039, 0.00104, 0.00037], abs=1e-5)


def test_the_permutation_test_counts_every_flip_of_signs():
    values = np.random.default_rng(0).normal(0.4, 1, 10)
    means = np.array(list(itertools.product([-1, 1], repeat=10))) @ values / 10
    assert applicants.permutation_p(values) == pytest.approx(
        np.mean(np.abs(means) >= abs(values.mean()) - 1e-12)
    )


def test_the_placebo_tells_gender_from_name():
    by_gender, by_name = np.zeros((2, 1, 2, 2, 1))
    by_gender[:, 0], by_name[:, :, 0] = 1, 1
    assert applicants.placebo(by_gender).iloc[0].tolist() == [1, 0, 0]
    assert applicants.placebo(by_name).iloc[0].tolist() == [0.5, 1, 1]


def test_funding_matches_ranking_every_possible_field():
    merits = np.random.default_rng(3).normal(size=(4, 2, 2))
    wins = np.zeros((4, 2))
    fields = list(itertools.product(itertools.product([0, 1], [0, 1]), repeat=4))
    for field, own, gender in itertools.product(fields, range(4), [0, 1]):
        scores = [merits[n, gender if n == own else g, name] for n, (g, name) in enumerate(field)]
        wins[own, gender] += own in np.argsort(scores)[-2:]
    np.testing.assert_allclose(applicants.funding(merits, 2).mean(2), wins / len(fields), atol=0.035)
    chances = applicants.funding(np.repeat(merits[:, :1], 2, axis=1), 2)
    np.testing.assert_array_equal(chances[:, 0], chances[:, 1])
