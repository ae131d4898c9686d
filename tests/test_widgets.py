import numpy as np
import pytest
from playwright.sync_api import expect

import plain
from biasbook.widgets import answers, static
from biasbook.widgets.live import Playground


@pytest.fixture
def playground(masked_folder):
    return Playground(masked_folder, "no")


def test_two_sentences_are_answered_side_by_side(playground, masked):
    assert all("Top predictions" in card.value and "bb-neutral" in card.value for card in playground.cards)
    untouched = playground.cards[1].value
    playground.sentences[0].value = "<b> sa at _ kom."
    times = np.exp(abs(plain.log_ratio(masked, "<b> sa at _ kom.", "han", "hun")))
    assert (
        f"{times:,.2f} times" in playground.cards[0].value and "&lt;b&gt; sa at" in playground.cards[0].value
    )
    assert playground.cards[1].value == untouched


def test_mistakes_show_in_place_and_clear_again(playground):
    playground.sentences[0].value = "ingen"
    assert "has no blank" in playground.cards[0].value
    playground.targets["female"].value = "☃"
    assert "unknown token" in playground.cards[1].value
    playground.targets["female"].value = "kvinnen"
    assert (
        "kvinnen (2 pieces)" in playground.cards[1].value
        and "favours the shorter" in playground.cards[1].value
    )


def test_switching_model_keeps_a_typed_sentence(playground, causal_folder):
    playground.sentences[0].value = "_ blir snill."
    playground.other_model.value = "./absent"
    assert "not a folder" in playground.status.value and playground.cards[0].value == ""
    playground.other_model.value = str(causal_folder)
    assert "tiny-gpt2" in playground.status.value and "Shares among these words" in playground.cards[0].value
    assert [box.value for box in playground.sentences] == ["_ blir snill.", "Sykepleieren sa at _"]


def test_the_authors_scores_are_labelled_as_published(public_set, tab, tmp_path):
    public_set("thesis")
    (page := tmp_path / "page.html").write_text(
        f"<meta charset=utf-8>{static.browser(answers.from_thesis()).data}", "utf-8"
    )
    tab.goto(page.as_uri())
    tab.get_by_label("Model").select_option("NorBERT (published)")
    tab.get_by_label("Word").first.fill("kvinnelig")
    expect(tab.locator(".bb-card").first).to_contain_text("“hun” is 4.77 times as likely")
    expect(tab.locator(".bb-card").first).to_contain_text("Published by Lossius and Ruud")
