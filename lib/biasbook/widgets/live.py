"""The playground in Jupyter: any model, any sentence."""

from typing import Any

import anywidget
import msgspec
import traitlets

from biasbook import data, models
from biasbook.data import catalogue
from biasbook.results import Results
from biasbook.widgets import front_end, menus, web
from biasbook.widgets.typed import Answerer, Question, refusal


class Playground(anywidget.AnyWidget):
    """Type a sentence, and compare what two models put in its blank. The menu has the nearest build's models too."""

    _esm = front_end("jupyter")
    _css = web("playground.css")
    book: Any = traitlets.Dict().tag(sync=True)
    choices: Any = traitlets.List([{}, {}]).tag(sync=True)

    def __init__(self, model_id: str, language: str | None = None) -> None:
        model_id = catalogue.canonical(model_id)
        language = data.language(language or catalogue.language_of(model_id)).code
        built = Results([]).models()
        ids = {model.label: model.id for model in built}
        menu = {model_id: {"name": catalogue.short_name(model_id), "language": language}}
        for model in built:
            about = {"name": model.label, "debiases": ids.get(model.about()["debiases"], "")}
            menu.setdefault(model.id, model.about() | about)
        for known, row in catalogue.known_models().items():
            menu.setdefault(known, {"name": row["name"], "language": row["language"]})
        entries = [about | {"label": key} for key, about in menu.items()]
        super().__init__(book={"models": entries, "languages": menus.languages(), "takesAnyModel": True})
        self._answerer, self._languages = Answerer(), {model_id: language}
        self.on_msg(lambda _, sent, __: self.send({"id": sent["id"], **self._reply(sent["question"])}))

    def _reply(self, asked: dict[str, Any]) -> dict[str, Any]:
        """The front end chooses a sentence by the model's kind, so it asks for that first where it does not know."""
        try:
            question = msgspec.convert(asked, Question)
            model_id = catalogue.canonical(question.model)
            if asked["kind"]:
                return self._answerer(question, lambda: models.load(model_id))
            language = (
                self._languages.get(model_id) or catalogue.known_language(model_id) or question.language
            )
            return {"about": {"kind": models.kind_of(model_id), "language": language}}
        except Exception as error:  # Jupyter would only log it, and the card would wait for ever.
            return refusal(error)
