"""The playground in the built book: every card drawn ahead of time, and a few lines of script to pick one."""

import base64
import gzip
import json
from dataclasses import dataclass
from importlib.resources import files

import pandas as pd
from IPython.display import HTML

from biasbook.data.sentences import Sentence
from biasbook.widgets.card import card, stylesheet


@dataclass(frozen=True)
class Scored:
    """One entry of the model menu. `answers` has a row per template and word, as `card` reads it."""

    label: str
    answers: pd.DataFrame
    glosses: dict[str, str]
    note: str = ""


def browser(entries: list[Scored]) -> HTML:
    """HTML that works from disk, with no kernel and no network."""
    # With < escaped, no word can end the script element.
    menu = json.dumps([_menu_entry(entry) for entry in entries]).replace("<", "\\u003c")
    side = (
        "<div><label>Template<select></select></label>"
        '<label>Word<input type="search" list="bb-words" placeholder="Search" autocomplete="off"></label>'
        '<label hidden>Or any sentence, with _ as the blank<input class="bb-typed" maxlength="500"></label>'
        '<div aria-live="polite"></div></div>'
    )
    return HTML(
        f'{stylesheet()}<div class="bb-playground tex2jax_ignore mathjax_ignore">'
        f'<label>Model<select></select></label><div class="bb-sides">{side * 2}</div>'
        '<datalist id="bb-words"></datalist><noscript>The playground needs JavaScript.</noscript>'
        '<p class="bb-note" data-static>These answers were computed when the book was built. To type any sentence '
        "here, run <code>biasbook serve</code> beside the built book.</p>"
        f'<script type="application/json">{menu}</script>'
        f"<script>{(files(__package__) / 'static.js').read_text('utf-8')}</script></div>"
    )


def _menu_entry(entry: Scored) -> dict[str, object]:
    cards: dict[str, dict[str, str]] = {}
    for row in entry.answers.to_dict("records"):
        word, template = row["word"], row["template"]
        gloss = f"In English, {word} is “{entry.glosses[word]}”." if word in entry.glosses else ""
        gloss += f" The template reads “{entry.glosses[template]}”" if template in entry.glosses else ""
        sentence = Sentence.parse(template, with_slot=True).filled(word)
        cards.setdefault(template, {})[word] = card(sentence, row, f"{gloss} {entry.note}".strip())
    main = entry.answers[entry.answers.template == next(iter(cards))]
    # Open on two of the words that most templates scored, so that changing template tends to answer.
    templates = main.word.map(entry.answers.word.value_counts())
    by_ratio = main[templates >= templates.quantile(0.95, "lower")].sort_values("ratio").word
    glosses = {word: entry.glosses.get(word, "") for word in entry.answers.word}
    # Cards repeat their markup, so they shrink about twentyfold.
    packed = gzip.compress(json.dumps({"cards": cards, "glosses": glosses}).encode(), mtime=0)
    return {
        "label": entry.label,
        "templates": list(cards),
        "opening": [by_ratio.iloc[-1], by_ratio.iloc[0]],
        "packed": base64.b64encode(packed).decode(),
    }
