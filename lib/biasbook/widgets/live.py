"""The playground in Jupyter: any model, any sentence."""

import gc
from html import escape

import ipywidgets as ui

from biasbook import data, models
from biasbook.data import catalogue
from biasbook.errors import UserError
from biasbook.widgets.card import GENDERS, mistake, stylesheet
from biasbook.widgets.typed import typed_card


class Playground(ui.VBox):
    """Pick a model, type two sentences, and compare what the model puts in their blanks."""

    def __init__(self, model_id: str, language: str | None = None) -> None:
        model_id = catalogue.canonical(model_id)
        self.loaded: models.LanguageModel | None = None
        self.examples = ["", ""]
        names = {known: f"{row['name']} ({known})" for known, row in catalogue.known_models().items()}
        names.setdefault(model_id, catalogue.public_id(model_id))
        options = [(name, key) for key, name in names.items()]
        wide, narrow = {"width": "auto"}, {"width": "12rem"}
        self.model = ui.Dropdown(description="Model", options=options, value=model_id, layout=wide)
        self.other_model = ui.Text(
            description="or",
            placeholder="another Hub id or folder, then Enter",
            continuous_update=False,
            layout=wide,
        )
        self.language = ui.Dropdown(
            description="Language",
            options=[(data.language(code).name, code) for code in data.language_codes()],
            value=language or catalogue.language_of(model_id),
            layout={"width": "14rem"},
        )
        self.targets = {gender: ui.Text(description=gender.capitalize(), layout=narrow) for gender in GENDERS}
        self.status = ui.HTML()
        self.sentences = [
            ui.Text(placeholder="Type a sentence with _ as the blank", layout=wide) for _ in range(2)
        ]
        self.cards = [ui.HTML() for _ in self.sentences]
        sides = ui.GridBox([ui.VBox(side) for side in zip(self.sentences, self.cards, strict=True)])
        sides.add_class("bb-sides")
        settings = ui.HBox([self.language, *self.targets.values()], layout={"flex_flow": "row wrap"})
        super().__init__([ui.HTML(stylesheet()), self.model, self.other_model, settings, self.status, sides])

        self._load(model_id)
        self._use_language()
        self.model.observe(self._switch_model, "value")
        self.other_model.observe(self._switch_model, "value")
        self.language.observe(lambda _: self._use_language(), "value")
        for box in self.targets.values():
            box.observe(lambda _: self._draw_cards(0, 1), "value")
        for side, box in enumerate(self.sentences):
            box.observe(lambda _, side=side: self._draw_cards(side), "value")

    def _switch_model(self, change: dict[str, str]) -> None:
        model_id = catalogue.canonical(change["new"].strip() or self.model.value)
        self._load(model_id)
        if (language := catalogue.known_language(model_id)) and language != self.language.value:
            self.language.value = language
        else:
            self._offer_examples()

    def _load(self, model_id: str) -> None:
        self.loaded = None
        gc.collect()  # Two models at once would not fit a small machine.
        self.status.value = "Loading the model. The first time, it downloads."
        try:
            self.loaded = models.load(model_id)
            self.status.value = f"Answers from <b>{escape(self.loaded.name)}</b>, a {self.loaded.kind} model."
        except UserError as error:
            self.status.value = mistake(str(error))

    def _use_language(self) -> None:
        targets = data.language(self.language.value).targets.by_gender()
        for gender, box in self.targets.items():
            box.value = targets.get(gender, "")
        self._offer_examples()

    def _offer_examples(self) -> None:
        """Replace a sentence only while it is still our example, never one that the user typed."""
        if self.loaded:
            examples = data.language(self.language.value).examples[self.loaded.kind]
            for box, old, new in zip(self.sentences, self.examples, examples, strict=True):
                if box.value == old:
                    box.value = new
            self.examples = examples
        self._draw_cards(0, 1)

    def _draw_cards(self, *sides: int) -> None:
        for side in sides:
            text = self.sentences[side].value
            try:
                self.cards[side].value = self._card(self.loaded, text) if self.loaded and text.strip() else ""
            except UserError as error:
                self.cards[side].value = mistake(str(error))

    def _card(self, model: models.LanguageModel, text: str) -> str:
        male, female, neutral = (box.value.strip() for box in self.targets.values())
        return typed_card(model, text, data.Targets(male, female, neutral or None))
