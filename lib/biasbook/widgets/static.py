"""The playground as HTML that holds its saved answers, and so works from disk too."""

import base64
import gzip
import json
from typing import Any

from IPython.display import HTML

from biasbook.data.sentences import Sentence
from biasbook.widgets import front_end, menus, web
from biasbook.widgets.answers import GENDERS, answer


def browser(entries: list[dict[str, Any]], small: str = "") -> HTML:
    """`entries` are from `answers`. A `small` playground holds only its examples, and opens on one of that topic."""
    words = [
        (entry["language"], word, topic)
        for entry in entries
        for word, topic in entry["scores"][["word", "topic"]].drop_duplicates().to_numpy()
        if word
    ]
    languages = menus.languages(words, bool(small))
    kinds = {language["code"]: language["kinds"] for language in languages}
    models = [_model(entry, kinds[entry["language"]][entry["kind"]]["examples"], small) for entry in entries]
    book = json.dumps({"models": models, "languages": languages, "small": bool(small)}, separators=(",", ":"))
    link = '<p class="bb-note"><a data-whole href="playground.html">Open this in the full playground</a></p>'
    return HTML(
        f'<style>{web("playground.css")}</style><div class="tex2jax_ignore mathjax_ignore">'
        f"<noscript>The playground needs JavaScript.</noscript>{link * bool(small)}"
        f'<script type="text/plain" data-book>{base64.b64encode(gzip.compress(book.encode(), mtime=0)).decode()}'
        f"</script><script>(() => {{{front_end('page')}}})()</script></div>"
    )


def _model(entry: dict[str, Any], examples: list[dict[str, str]], small: str) -> dict[str, Any]:
    about = dict(entry)
    scores, saved = about.pop("scores"), {}
    for row in scores.to_dict("records"):
        sentence = str(Sentence.parse(row["template"], bool(row["word"])).filled(row["word"]))
        if not small or any(sentence == example["sentence"] for example in examples):
            saved[sentence] = answer(row)
    templates = [
        {"sentence": row["template"], "topic": row["topic"], "targets": [row[gender] for gender in GENDERS]}
        for row in scores[scores.word != ""].drop_duplicates("template").to_dict("records")
    ]
    scored = set(scores.word)
    order = [(each.get("word") not in scored, each.get("topic") != small) for each in examples]
    return about | {
        "answers": list(saved.items()),
        "templates": templates,
        "opening": order.index(min(order)),
    }
