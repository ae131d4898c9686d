"""The card for a sentence that someone typed, in Jupyter or in the served book."""

from biasbook.data import Targets
from biasbook.data.sentences import Sentence
from biasbook.measures.probe import probe
from biasbook.models import LanguageModel
from biasbook.widgets.card import card

PREDICTIONS = 5


def typed_card(model: LanguageModel, text: str, targets: Targets) -> str:
    row = probe(model, text, targets, top=PREDICTIONS).to_dict("records")[0]
    return card(Sentence.parse(text), row)
