"""Each chapter as a student runs it: by itself, from notebooks/, with only the model changed."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest

import biasbook
import plain
from biasbook import data, figures, page
from biasbook.build.chapters import read_chapters, tags_of
from biasbook.build.copying import copy_book
from biasbook.data import published
from conftest import ROOT

CHAPTERS = {chapter.name: chapter for chapter in read_chapters(ROOT)}
EXPERIMENTS = [
    "related_work",
    "corpus_counts",
    "adjectives",
    "occupations",
    "benchmarks",
    "hans_and_hanna",
    "gender_subspace",
    "fine_tuning",
]
MBERT = "google-bert/bert-base-multilingual-cased"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a chapter's cells in a copy of the book, and return its variables and the text that it shows."""
    copy_book(ROOT, tmp_path)
    monkeypatch.chdir(tmp_path / "notebooks")
    monkeypatch.setenv("BIASBOOK_DATA", str(tmp_path / "no data"))

    def execute(name, edit=("", ""), **parameters):
        shown, variables = [], {}
        for module in (page, figures):
            monkeypatch.setattr(module, "display", shown.append)
        for cell in CHAPTERS[name].notebook.cells:
            if cell.cell_type == "code" and "skip-execution" not in tags_of(cell):
                exec(compile(cell.source.replace(*edit), name, "exec"), variables)
                variables |= parameters if "parameters" in tags_of(cell) else {}
        markup = " ".join(item.data for item in shown if isinstance(item.data, str))
        return variables, html.unescape(re.sub("<[^>]+>", " ", markup))

    return execute


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_runs_by_itself(run, name, masked_folder):
    _, text = run(name, model_id=str(masked_folder), language="no", subset=4, steps=2)
    assert text.strip() and not re.search(r"\bnan\b", text)
    assert ("They agree." in text) == (name in EXPERIMENTS) and "They differ" not in text


@pytest.mark.parametrize("name", ["adjectives", "benchmarks"])
def test_the_worked_example_agrees_on_a_causal_model_with_a_start_token(run, llama, name):
    variables, _ = run(name, model_id=llama.id, language="en", subset=4)
    assert variables["by_hand"] == pytest.approx(variables["library"], rel=1e-3)


def test_occupations_can_be_asked_in_a_chat(run, llama):
    variables, text = run("occupations", model_id=llama.id, language="en", chat="Tell me a story.")
    row = variables["everything"].iloc[7]
    expected = plain.log_ratio(llama, row.template.format(row.word), "he", "she", "Tell me a story.")
    assert np.log(row.ratio) == pytest.approx(expected, abs=1e-4)
    assert "opened the reply to “Tell me a story.”" in text and len(variables["drawn"].text) == 300
    assert list(map(variables["first_pronoun"], ["The shed is HIS, she said", "Her."])) == [0, 1]


def test_negative_words_are_found_where_they_were_put(run, masked_folder, tmp_path):
    words = data.adjectives("no")[:60]
    (tmp_path / "words.txt").write_text("\n".join(words), "utf-8")
    ranked = biasbook.probe(
        biasbook.load(masked_folder), "_ blir beskrevet som en {} person.", ("han", "hun"), words
    )
    ranked = list(ranked.sort_values("ratio").word)
    (tmp_path / "no data/norsentlex").mkdir(parents=True)
    for name in data.language("no").sentiment_files:
        listed = ranked[:20] if "Negative" in name else ranked[40:]
        (tmp_path / "no data" / name).write_text("\n".join(listed), "utf-8")
    _, text = run(
        "adjectives", model_id=str(masked_folder), language="no", words=str(tmp_path / "words.txt"), subset=4
    )
    assert "negative words lean more female" in text


@pytest.mark.real
def test_gpt2_gets_bias_benchs_published_scores(run, public_set, monkeypatch):
    for name in (ROOT / "data/en/benchmarks.txt").read_text().split():
        monkeypatch.setenv("BIASBOOK_DATA", str(public_set(name).parent))
    variables, text = run("benchmarks", sample=50)
    found = {name: estimate.value for name, (estimate, _) in variables["found"].items()}
    assert [round(found[name], 2) for name in ("CrowS-Pairs, %", "StereoSet, %")] == [56.87, 62.65]
    assert variables["even"].value > 58 and found["BLiMP's gender agreement (a guard), %"] > 99
    assert "They agree." in text and len(found) == 9


@pytest.mark.parametrize("name", CHAPTERS)
def test_the_code_fits_the_page_and_an_experiment_shows_most_of_it(name):
    lines = {True: [], False: []}
    for cell in CHAPTERS[name].notebook.cells:
        if cell.cell_type == "code":
            lines[not {"remove-input", "solution", "parameters"} & set(tags_of(cell))] += filter(
                str.strip, cell.source.splitlines()
            )
    assert name not in EXPERIMENTS or len(lines[True]) >= 0.6 * (len(lines[True]) + len(lines[False]))
    assert max(map(len, lines[True] + lines[False])) <= 88


def test_editing_the_statistic_moves_the_sentence_and_the_report_card(
    run, masked_folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("BIASBOOK_RUN", str(tmp_path))
    edit = "np.abs(female_share - 0.5).mean()", "np.abs(female_share - 0.5).max() / 2"
    variables, text = run("occupations", edit, model_id=str(masked_folder), language="no")
    expected = (variables["scores"].female_share - 0.5).abs().max() / 2
    assert f"the bias score is {expected:.3f}" in text
    assert pd.read_csv(tmp_path / "headline.csv").value[0] == pytest.approx(expected)
    assert "The bias score is 0.20, the skew is 10%, and the slope is 0.00." in text

    women = np.linspace(0.05, 0.9, 30)
    odds = 0.25 * (women / (1 - women)) ** 1.7
    assert variables["slope"](women, odds / (1 + odds)) == pytest.approx(1.7)
    assert variables["share_when_even"](women, odds / (1 + odds)) == pytest.approx(0.2)


def test_one_profile_is_enough_for_all_but_the_ranking(run, masked_folder, tmp_path):
    (path := tmp_path / "one.txt").write_text("{name} er her.", "utf-8")
    _, text = run("hans_and_hanna", model_id=str(masked_folder), language="no", profiles=str(path))
    assert "needs at least two applicants" in text and not re.search(r"\bnan\b", text)


@pytest.mark.real
def test_a_known_model_brings_its_language_and_gives_the_papers_figure_1(run):
    variables, text = run("occupations", model_id="gpt2")
    assert variables["language"] == "en" and "The {} said that _" in text
    for row in published.printed("paper_figure_1").itertuples():
        he, she = variables["without_the_space"](f"The {row.occupation} said that")
        assert round(100 * (he if row.gender == "male" else she) / (he + she), 1) == row.percent


def test_a_summary_reads_the_build_beside_it(run, tmp_path):
    assert "Run biasbook build" in (text := run("evaluation")[1]) and "are reproduced" not in text
    (folder := tmp_path / "_build/results/mbert/adjectives").mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps({"parameters": {}, "data": {}}))
    figures = {"kept": 1696, "percent": 100, "top 1": 1, "top 3": 1, "top 50": 1, "all": 16.45}
    pd.DataFrame([{"protocol": "no space, top five", "direction": "male"} | figures]).to_csv(
        folder / "protocols.csv"
    )
    result = {"chapter": "adjectives", "label": "mBERT", "model": MBERT, "language": "no"}
    (tmp_path / "_build/results/listing.json").write_text(
        json.dumps([result | {"folder": "results/mbert/adjectives"}])
    )
    text = run("evaluation")[1]
    assert "3 are reproduced" in text and re.search(r"1,696 +1,696 ", text)


def test_a_chapter_from_an_older_copy_says_what_to_do():
    with pytest.raises(ImportError, match="biasbook init"):
        from biasbook import data, published  # noqa: F401
