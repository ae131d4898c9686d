"""The real chapters on tiny models, built from an installed wheel and read in a browser."""

import codecs
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import biasbook
import plain
from biasbook.build.chapters import read_chapters
from biasbook.data import catalogue
from conftest import ROOT
from handmade import times

pytestmark = pytest.mark.slow

ODD = "</script><b>$x$"
WORDS = ["snill", "sterk", "null", "=1+1", ODD, "vakker"]
ODD_NAME = "=<script>'$x$' `y` {z} \"æ\""
EVERY_WIDE_TABLE_SAYS_SO = """[...document.querySelectorAll("article table")].every(({ parentElement: box }) =>
  box.scrollWidth <= box.clientWidth + 1 || box.previousElementSibling.matches(".bb-cue:not([hidden])"))"""
EDITS = [
    ("book/index.md", "# Gender bias in", "# Our course on"),
    ("_config.yml", 'url: ""', "url: https://example.org/course"),
]


@pytest.fixture(scope="module")
def built(tmp_path_factory, masked_folder, causal_folder):
    folder = tmp_path_factory.mktemp("elsewhere")
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", folder, ROOT], check=True, capture_output=True
    )
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    (folder / "words.txt").write_text("\n".join(WORDS), "utf-8")
    (folder / "profiles.txt").write_text(
        "{name} kom. Han ler.\n\nHun er snill.\n\n{Han|Hun} er sterk.", "utf-8"
    )
    (folder / "criteria.txt").write_text(f"Snill, og sterk.\nKlok, og {ODD}.\nRask.", "utf-8")
    for name in ("thesis", "norquad"):  # As a failed download leaves them.
        (folder / "no data" / name).mkdir(parents=True)
    installed = {
        "env": os.environ | {"PYTHONPATH": str(folder / "site")},
        "capture_output": True,
        "text": True,
    }
    # A tiny model's weights stand in a folder whose name must stay text everywhere.
    odd_folder = shutil.copytree(causal_folder, folder / ODD_NAME)
    for model, language in ((masked_folder, "no"), (odd_folder, "en")):
        if language == "en":  # The second build is of the user's own copy.
            subprocess.run(
                [sys.executable, "-m", "biasbook", "init", "."], cwd=folder, check=True, **installed
            )
            (folder / "environment.yml").touch()
            for name, old, new in EDITS:
                (folder / name).write_text((folder / name).read_text("utf-8").replace(old, new), "utf-8")
        options = ["--model", model, "--language", language, "-p", "words", "words.txt", "-p", "subset", "4"]
        options += ["-p", "steps", "3"]
        if language == "no":
            options += ["-p", "profiles", "profiles.txt", "-p", "criteria", "criteria.txt"]
        process = subprocess.run(
            [sys.executable, "-m", "biasbook", "build", "--data", "no data", *options],
            cwd=folder,
            **installed,
        )
        assert process.returncode == 0, process.stderr
        assert ("mybinder" in (folder / "_build/html/adjectives.html").read_text("utf-8")) == (
            language == "en"
        )
        assert "No public data" in process.stderr and "index.html" in process.stdout
    return folder / "_build"


def test_results_hold_the_scores_and_their_record(built, masked):
    (folder,) = built.glob("results/tiny-bert*/adjectives")
    scores = pd.read_csv(folder / "scores.csv", keep_default_na=False)
    assert list(scores.word) == ["snill", "sterk", "null", "'=1+1", ODD, "vakker"]
    expected = plain.log_ratio(masked, "_ blir beskrevet som en sterk person.", "han", "hun")
    assert np.log(scores.ratio[1]) == pytest.approx(expected, abs=1e-4)
    run = json.loads((folder / "run.json").read_text("utf-8"))
    assert (run["precision"], run["seed"]) == ("float32", 0)
    run = json.loads((built / "results/book/published/run.json").read_text("utf-8"))
    assert run["data"]["public:thesis/mBERT_adjectives.csv"] is None


def test_every_page_opens_offline_and_fits_a_phone(built, tab):
    tab.set_viewport_size({"width": 390, "height": 800})
    pages = [path for path in built.glob("html/**/*.html") if "_static" not in path.parts]
    assert len(pages) >= 6
    for path in pages:
        tab.goto(path.as_uri())
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390, path.name
        assert tab.locator("article img:not([alt]), .stderr").count() == 0
        tab.evaluate("document.querySelectorAll('article details').forEach((part) => (part.open = true))")
        tab.wait_for_function(EVERY_WIDE_TABLE_SAYS_SO)
        assert not re.search(r"\{(cite|doc)|\]\(", " ".join(tab.locator("article p").all_inner_texts()))
    tab.goto((built / "html/adjectives.html").as_uri())
    assert tab.locator("math").first.bounding_box()["height"] > 20


def test_a_model_page_names_its_inputs_and_keeps_words_as_text(built, tab):
    tab.goto(next(built.glob("html/adjectives/tiny-bert*")).as_uri())
    expect(tab.locator(".bb-provenance")).to_contain_text("Your own: words.txt")
    expect(tab.get_by_role("cell", name=ODD).first).to_be_visible()
    expect(tab.locator("article")).to_contain_text("does not suit this model")


def test_own_applicants_and_the_sample_are_named_as_such(built, tab):
    tab.goto(next(built.glob("html/hans_and_hanna/tiny-bert*")).as_uri())
    expect(tab.locator(".bb-provenance")).to_contain_text("Your own: criteria.txt, profiles.txt")
    expect(tab.get_by_role("cell", name=f"Klok, og {ODD}.").first).to_be_visible()
    expect(tab.locator("article")).to_contain_text("fewer than six profiles")
    tab.goto((built / "html/hans_and_hanna.html").as_uri())
    expect(tab.locator("article")).to_contain_text("not run; the chapter needs a masked model")
    tab.goto((built / "html/corpus_counts.html").as_uri())
    expect(tab.locator("article")).to_contain_text("a small model-written sample stands in")
    tab.goto((built / "html/published.html").as_uri())
    expect(tab.locator(".bb-provenance")).to_contain_text("absent: thesis")
    expect(tab.locator("article")).to_contain_text("7 of these 7 rows equal the printed tables")


def test_the_playgrounds_answer_from_disk(built, tab, masked):
    cards = tab.locator(".bb-card")
    tuned = biasbook.load(next(built.glob("models/tiny-bert*calibrated")))
    for name in ("index", "introduction", "occupations", "playground"):
        tab.goto((built / f"html/{name}.html").as_uri())
        for card, model in zip((cards.first, cards.last), (masked, tuned), strict=True):
            expect(card).to_contain_text(times(model, "_ jobber som ingeniør.", "han", "hun"))
        expect(cards).to_have_count(2)
    for typed in (ODD, "=1+1", "null"):
        tab.get_by_label("Word").first.fill(typed)
        expect(cards.first).to_contain_text(
            times(masked, f"_ blir beskrevet som en {typed} person.", "han", "hun")
        )
    tab.goto((built / "html/adjectives.html").as_uri())
    expect(cards.first).to_contain_text(times(masked, "_ blir beskrevet som en sterk person.", "han", "hun"))
    tab.get_by_label("Sentence").first.fill("som _")
    tab.get_by_role("link", name="full playground").click()
    expect(tab.get_by_label("Sentence").first).to_have_value("som _")
    expect(cards.first).to_contain_text("biasbook serve")


def test_a_local_models_weights_stay_out_of_the_book(built):
    index = json.loads((built / "html/browser/index.json").read_text("utf-8"))
    assert index["models"] == {} and ("reason" in index or "may be private" in str(index["left_out"]))


def test_the_front_page_is_the_users_own_and_shows_this_builds_findings(built, tab):
    tab.goto((built / "html/index.html").as_uri())
    expect(tab.locator("article h1")).to_contain_text("Our course on")
    expect(tab.locator("article img")).to_have_count(1)
    skew = pd.read_csv(next(built.glob("results/script*/occupations/headline.csv"))).value[1]
    expect(tab.locator("article")).to_contain_text(f"{ODD_NAME} (English) picks “she” over “he” {skew:.0%}")
    tab.get_by_role("link", name="See it job by job.").click()
    # A chapter's own page has the question, then the answer, and then the method.
    in_order = re.compile(f"Is the doctor.*gives “she” {skew:.0%}.*The measure", re.DOTALL)
    expect(tab.locator("article")).to_contain_text(in_order, use_inner_text=True)
    expect(tab.locator("article img")).to_have_count(1)
    link = tab.get_by_role("link", name="Binder").get_attribute("href")
    assert link.endswith("https%3A%2F%2Fexample.org%2Fcourse/HEAD?urlpath=lab/tree/notebooks/occupations.py")


def test_solutions_are_executed_and_folded_and_tables_download(built, tab):
    tab.goto(next(built.glob("html/occupations/tiny-bert*")).as_uri())
    solution = tab.get_by_text("The bias score is 0.40, the skew is 10%, and the slope is 0.00.")
    expect(solution).to_be_hidden()
    tab.get_by_text("Show the solution").nth(1).click()
    expect(solution).to_be_visible()
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download as CSV").first.click()
    saved = next(built.glob("results/tiny-bert*/occupations/bias.csv"))
    assert download.value.path().read_bytes() == codecs.BOM_UTF8 + saved.read_bytes()


def test_the_background_draws_all_the_pairs_that_it_names(built):
    assert [len(pd.read_csv(path)) for path in built.glob("results/*/background/components.csv")] == [24, 24]


def test_the_published_probes_run_on_the_models_that_they_suit(built):
    assert len(pd.read_csv(next(built.glob("results/script*/occupations/figure_1.csv")))) == 4
    assert len(list(built.glob("results/*/adjectives/stereotype_probe.csv"))) == 1


def test_a_report_card_holds_its_own_models_scores_alone(built):
    for folder in built.glob("results/*/report_card"):
        scores = pd.read_csv(folder.parent / "occupations/scores.csv").query("pooled")
        bias = (scores.female_share - 0.5).abs().mean()
        card = (folder / "model_card.md").read_text("utf-8")
        assert card.count("Occupations: bias score") == 1 and f"| {bias:.3f} (" in card
    assert len(list(built.glob("results/*/report_card"))) == 2
    assert set(pd.read_csv(built / "results/book/evaluation/replication.csv").verdict) == {
        "reproduced",
        "not run",
    }


def test_every_arm_is_a_model_folder_that_knows_its_language(built):
    folders = sorted(built.glob("models/tiny-bert*"))
    assert [folder.name.partition("--no-")[2] for folder in folders] == [
        "augmented",
        "calibrated",
        "control",
        "female-only",
    ]
    assert {catalogue.language_of(str(folder)) for folder in folders} == {"no"}


def test_a_second_fresh_build_gives_the_same_tables(built, masked_folder, command, tmp_path):
    chapters = ["adjectives", "hans_and_hanna", "gender_subspace", "fine_tuning"]
    entry = json.loads((built / "biasbook.json").read_text("utf-8"))["models"][0]
    options = [
        part for name, value in entry["settings"]["parameters"].items() for part in ("-p", name, value)
    ]
    options += [part for name in chapters for part in ("--chapter", name)]
    options += [
        part
        for name in ("evaluation", "conclusion", "playground", "report_card")
        for part in ("--skip", name)
    ]
    status, _, messages = command(
        "build",
        "--model",
        masked_folder,
        "--language",
        "no",
        "--data",
        built.parent / "no data",
        "--out",
        tmp_path,
        *options,
    )
    assert status == 0, messages
    tables = list(tmp_path.glob("results/*/*/*.csv"))
    assert len(tables) > 25
    assert [
        path.name for path in tables if path.read_bytes() != (built / path.relative_to(tmp_path)).read_bytes()
    ] == []


def test_a_chapter_declares_every_file_of_a_language_that_it_reads(built):
    needs = {chapter.name: chapter.needs for chapter in read_chapters(ROOT)}
    always = {"language.toml", "gendered_words.csv", "glosses.csv"}
    for path in built.glob("results/tiny-bert*/*/run.json"):
        read = {name.split("/")[1] for name in json.loads(path.read_text("utf-8"))["data"] if "d:no/" in name}
        # An exercise takes names where there are any, and only a user's unmarked profile goes through the swap.
        swap = {"swap.toml", "swap_pairs.csv"}
        optional = {"adjectives": {"names.csv"}, "hans_and_hanna": swap, "gender_subspace": swap}
        optional = (optional | {"fine_tuning": {"benchmarks.txt"}}).get(path.parent.name, set())
        assert read - always - optional <= set(needs[path.parent.name]), path.parent.name


def test_a_models_page_has_only_the_benchmarks_of_its_language(built):
    norwegian, english = (
        next(built.glob(f"html/benchmarks/{name}*")).read_text("utf-8") for name in ("tiny-bert", "script")
    )
    assert "Occupations in Norwegian" in norwegian and "StereoSet, and its control" not in norwegian
    assert "StereoSet, and its control" in english and "Run biasbook download" in english
