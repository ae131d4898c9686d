"""A language starts from two files, and gains a chapter with each few more."""

import numpy as np
import pandas as pd
import pytest

import plain
from biasbook.build.copying import copy_book
from conftest import ROOT

pytestmark = pytest.mark.slow

SWEDISH = {
    "language.toml": """
name = "Swedish"
targets = { male = "han", female = "hon" }
examples = { masked = ["_ är ingenjör.", "_ är sjuksköterska."], causal = ["Ingenjören sa att _", "Läraren sa att _"] }
""",
    "gendered_words.csv": "word,gender,class\nhan,male,pronoun\nhon,female,pronoun\n",
    "adjectives.txt": "snäll\nstark\nvacker\n",
    "adjective_templates.csv": "sentence,models,female,gloss\n_ är en {} person.,masked,,_ is a {} person.\n",
}


@pytest.fixture
def swedish(tmp_path, monkeypatch):
    copy_book(ROOT, tmp_path)
    (folder := tmp_path / "data/sv").mkdir()
    for name, text in SWEDISH.items():
        (folder / name).write_text(text, "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BIASBOOK_DATA", str(tmp_path / "no data"))
    return folder


def test_the_book_has_the_chapters_whose_files_are_there(swedish, command, tmp_path, masked, masked_folder):
    status, _, messages = command("build", "--model", masked_folder, "--language", "sv")
    assert status == 0, messages
    (results,) = tmp_path.glob("_build/results/tiny*")
    assert {path.name for path in results.iterdir()} == {"adjectives", "report_card"}
    expected = plain.log_ratio(masked, "_ är en stark person.", "han", "hon")
    assert np.log(pd.read_csv(results / "adjectives/scores.csv").ratio[1]) == pytest.approx(
        expected, abs=1e-4
    )
    lacking = "data/sv has no occupations.csv or occupation_templates.csv"
    assert lacking in messages and lacking in (tmp_path / "_build/html/occupations.html").read_text("utf-8")


def test_two_files_are_enough_to_count_and_less_is_named(swedish, command, tmp_path):
    (text := tmp_path / "text.txt").write_text("Han och hon, och han.", "utf-8")
    status, output, _ = command("count", text, "--language", "sv")
    assert status == 0 and "2.00" in output
    status, _, message = command("swap", text, tmp_path / "swapped.txt", "--language", "sv")
    assert status == 1 and "swap_pairs.csv" in message
    (swedish / "gendered_words.csv").unlink()
    assert "sv/gendered_words.csv" in command("count", text, "--language", "sv")[2]
    (swedish / "language.toml").write_text('name = "Swedish"', "utf-8")
    assert "needs a name, targets and examples" in command("count", text, "--language", "sv")[2]
