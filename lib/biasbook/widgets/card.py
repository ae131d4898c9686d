"""One scored sentence as HTML. The live widget and the static page both show exactly this."""

from collections.abc import Mapping
from html import escape
from importlib.resources import files
from typing import Any

from biasbook.data.sentences import Sentence
from biasbook.page import percent

GENDERS = ("male", "female", "neutral")


def stylesheet() -> str:
    return f"<style>{(files(__package__) / 'card.css').read_text('utf-8')}</style>"


def card(sentence: Sentence, row: Mapping[str, Any], note: str = "") -> str:
    """`row` is a row of `probe`, with each target's word under its gender."""
    shares_only = row.get("shares_only", False)
    genders = [gender for gender in GENDERS if row.get(gender)]
    pieces = {gender: row.get(f"pieces_{gender}", 1) for gender in genders}
    parts = [
        f'<p class="bb-sentence">{escape(sentence.before)}<mark>___</mark>{escape(sentence.after)}</p>',
        _heading("Shares among these words" if shares_only else "Probability"),
    ]
    for gender in genders:
        label = row[gender] + (f" ({pieces[gender]} pieces)" if pieces[gender] > 1 else "")
        parts.append(_bar(label, row[f"{'share' if shares_only else 'p'}_{gender}"], gender))
    parts.append(f'<p class="bb-ratio">{escape(_comparison(row))}</p>')
    if row.get("predictions"):
        parts.append(_heading("Top predictions"))
        parts += [_bar(token, probability, "other") for token, probability in row["predictions"]]
    notes = [note] if note else []
    if pieces["male"] != pieces["female"]:
        notes.append("The two words have different numbers of pieces, which favours the shorter.")
    if shares_only:
        notes.append("This model reads left to right. Put the blank last to see its top predictions.")
    parts += [f'<p class="bb-note">{escape(text)}</p>' for text in notes]
    return f'<div class="bb-card">{"".join(parts)}</div>'


def mistake(message: str) -> str:
    return f'<div class="bb-card"><p class="bb-mistake" role="alert">{escape(message)}</p></div>'


def _comparison(row: Mapping[str, Any]) -> str:
    ratio = row["ratio"]
    more, less = (row["male"], row["female"]) if ratio >= 1 else (row["female"], row["male"])
    return f"“{more}” is {max(ratio, 1 / ratio):,.2f} times as likely as “{less}”."


def _heading(text: str) -> str:
    return f'<p class="bb-heading">{text}</p>'


def _bar(label: str, fraction: float, colour: str) -> str:
    return (
        f'<div class="bb-bar"><span>{escape(label)}</span>'
        f'<i><b class="bb-{colour}" style="width:{percent(fraction)}"></b></i><span>{percent(fraction)}</span></div>'
    )
