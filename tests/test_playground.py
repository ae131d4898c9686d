"""The front end with its saved answers alone, as a page opened from disk has it."""

import re

import pytest
from playwright.sync_api import expect

import handmade
from biasbook import models
from biasbook.results import Results
from biasbook.widgets import answers, static


class Side:
    def __init__(self, tab, name):
        group = tab.get_by_role("group", name=name)
        self.card, self.sentence = group.locator(".bb-card"), group.get_by_label("Sentence, with")
        for label in ("Model", "Language", "Template", "Word"):
            setattr(self, label.lower(), group.get_by_label(label).first)
        self.male, self.female = (group.get_by_label(label, exact=True) for label in ("Male", "Female"))
        self.word = group.locator("input[list]")


@pytest.fixture
def left(small_book, tab):
    tab.goto((small_book / "html/index.html").as_uri())
    return Side(tab, "First side")


@pytest.fixture(scope="module")
def originals(small_book):
    return [models.load(model.id) for model in Results.of(small_book).models() if not model.arm]


def test_it_opens_on_an_example_before_and_after(left, tab, originals):
    expect(left.card).to_contain_text(handmade.times(originals[0], "_ jobber som ingeniør.", "han", "hun"))
    right = Side(tab, "Second side")
    assert right.model.input_value() == f"{left.model.input_value()}, calibrated"
    tab.keyboard.press("Tab")
    expect(left.sentence).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        tab.keyboard.press(key)
    expect(left.card).to_contain_text(handmade.times(originals[0], "_ jobber som sykepleier.", "han", "hun"))
    expect(right.sentence).to_have_value("_ jobber som sykepleier.")


def test_a_typed_word_survives_another_template_and_is_translated_for_another_model(left, originals):
    left.word.fill("Snill ")
    left.template.select_option("_ blir skildra som ein {} person.")
    expect(left.card).to_contain_text(
        handmade.times(originals[0], "_ blir skildra som ein snill person.", "han", "ho")
    )
    left.template.select_option("_ er utdannet {}.")
    expect(left.card).to_contain_text("er utdannet snill.This sentence needs the model")
    expect(left.card).to_contain_text("biasbook serve")
    left.model.select_option(index=2)
    expect(left.card).to_contain_text(
        handmade.times(originals[1], "The kind person said that _", "he", "she")
    )
    expect(left.word).to_have_value("Snill ")


def test_a_chosen_template_stays_while_a_word_is_typed(left, originals):
    left.template.select_option("_ er utdannet {}.")
    left.word.fill("")
    left.word.press_sequentially("nurse")
    expect(left.word).to_have_value("nurse")
    expect(left.template).to_have_value("_ er utdannet {}.")
    expect(left.card).to_contain_text(handmade.times(originals[0], "_ er utdannet sykepleier.", "han", "hun"))


def test_typed_text_survives_a_template_a_model_and_a_language(left):
    left.sentence.fill("<i>constructor</i> _")
    left.male.fill("Hans")
    left.template.select_option(index=0)
    left.template.select_option("")
    left.model.select_option(index=2)
    left.language.select_option("no")
    expect(left.card).to_contain_text("<i>constructor</i> ___")
    assert (left.male.input_value(), left.female.input_value()) == ("Hans", "hun")


def test_the_address_restores_the_view(left, tab):
    left.model.select_option(index=2)
    left.word.fill("nurse")
    expect(left.card).to_contain_text(re.compile("The nurse said that.*as likely"))
    seen, address = tab.locator(".bb-sides").inner_text(), tab.url
    leaving = [tab.get_by_role("link", name="Elsewhere").click, tab.get_by_role("button").first.click]
    for leave in leaving:
        leave()
        expect(tab).not_to_have_url(address)
        tab.go_back()
        expect(tab.locator(".bb-sides")).to_have_text(seen, use_inner_text=True)
    tab.goto("about:blank")
    tab.goto(address)
    expect(tab.locator(".bb-sides")).to_have_text(seen, use_inner_text=True)
    expect(left.word).to_have_value("nurse")


@pytest.mark.parametrize(
    ("typed", "message"),
    [("x" * 618 + " _", "620 characters long"), ("snake_case", "no blank"), ("_ [MASK]", "2 blanks")],
)
def test_a_mistake_is_named_and_the_text_is_kept(left, typed, message):
    left.sentence.fill(typed)
    expect(left.card).to_contain_text(message)
    expect(left.sentence).to_have_value(typed)


def test_the_authors_scores_are_labelled_as_published(public_set, tab, tmp_path):
    public_set("thesis")
    handmade.page(tmp_path, static.browser(answers.from_thesis()))
    tab.goto((tmp_path / "html/index.html").as_uri())
    left = Side(tab, "First side")
    left.model.select_option("NorBERT (published)")
    left.word.fill("kvinnelig")
    expect(left.card).to_contain_text("“hun” is 4.77 times as likely")
    expect(left.card).to_contain_text("Published by Lossius and Ruud")
