"""What a chapter shows and keeps. All text is escaped here, so a user's words stay words in the page."""

import base64
import re
from collections.abc import Sequence
from html import escape
from typing import Any

import pandas as pd
from IPython.display import HTML, display

from biasbook.plumbing import record, tables
from biasbook.results import HEADLINE_COLUMNS

FOLD_ABOVE_ROWS = 15


def say(*sentences: str) -> None:
    """A paragraph whose wording depends on results."""
    if text := " ".join(filter(None, sentences)):
        display(HTML(f'<p class="bb-says">{escape(text)}</p>'))


def caution(text: str) -> None:
    """A limit that the reader must not miss. Empty text shows nothing."""
    if text:
        title = '<p class="admonition-title">Caution</p>'
        display(HTML(f'<div class="admonition warning alert-warning">{title}<p>{escape(text)}</p></div>'))


def save(name: str, table: pd.DataFrame) -> None:
    """Keep a table among the build's results as `name`.csv."""
    if folder := record.run_folder():
        (folder / f"{name}.csv").write_text(tables.to_csv(table), encoding="utf-8", newline="")


def headline(figures: dict[str, tuple[Sequence[float], float]], caution: str = "") -> None:
    """Keep a chapter's main figures for the summaries: each with its interval, and what no bias would give."""
    rows = [(measure, *estimate, unbiased, caution) for measure, (estimate, unbiased) in figures.items()]
    save("headline", pd.DataFrame(rows, columns=HEADLINE_COLUMNS))


def _download(text: str, file_name: str, label: str) -> str:
    """A link that holds its own file, so that it works from disk and in Jupyter."""
    content = base64.b64encode(text.encode()).decode()
    return f'<a class="bb-download" download="{escape(file_name)}" href="data:text/plain;base64,{content}">{label}</a>'


def show(
    table: pd.DataFrame,
    caption: str,
    *,
    name: str | None = None,
    formats: dict[str, str] | None = None,
    fold: bool = True,
) -> None:
    """Show a table, folded if it is long, and save it under `name`. `formats` maps columns to format specs."""
    if name:
        save(name, table)
    specs = formats or {}
    numeric = set(table.select_dtypes("number"))

    def cell(tag: str, column: str, text: str) -> str:
        return f"<{tag}{' class=bb-number' if column in numeric else ''}>{escape(text)}</{tag}>"

    head = "".join(cell("th", column, str(column)) for column in table)
    body = "".join(
        "<tr>"
        + "".join(cell("td", column, _text(value, specs.get(column))) for column, value in row.items())
        + "</tr>"
        for row in table.to_dict("records")
    )
    grid = f'<div class="bb-table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
    stem = name or re.sub(r"\W+", "-", caption.lower())[:60].strip("-")
    grid += _download(tables.to_csv(table), f"{stem}.csv", "Download as CSV")
    if fold and len(table) > FOLD_ABOVE_ROWS:
        display(HTML(f"<details><summary>{escape(caption)} ({len(table):,} rows)</summary>{grid}</details>"))
    else:
        display(HTML(f'<p class="bb-caption">{escape(caption)}</p>{grid}'))


def markdown_table(table: pd.DataFrame, paragraphs: list[str]) -> str:
    """A table of text with paragraphs after it, none of which Markdown can take for markup."""

    def literal(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|$&]", r"\\\g<0>", " ".join(text.split()))

    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    grid = "\n".join(f"| {' | '.join(map(literal, row))} |" for row in rows)
    return "\n\n".join([grid, *map(literal, filter(None, paragraphs))]) + "\n"


def show_source(text: str, file_name: str) -> None:
    """Show text to copy, and keep it among the build's results."""
    if folder := record.run_folder():
        (folder / file_name).write_text(text, encoding="utf-8")
    block = f'<div class="highlight"><pre class="bb-source">{escape(text)}</pre></div>'
    display(HTML(block + _download(text, file_name, f"Download {file_name}")))


def _text(value: Any, spec: str | None) -> str:
    if pd.isna(value):
        return "–"
    if spec == "%":
        return percent(value)
    if spec:
        return format(value, spec)
    if isinstance(value, float):
        return f"{value:,.2f}" if value == 0 or abs(value) >= 0.1 else f"{value:.2g}"
    return f"{value:,}" if isinstance(value, int) and not isinstance(value, bool) else str(value)


def with_interval(estimate: Sequence[float], spec: str) -> str:
    """A value and its interval, short enough for a table's cell."""
    value, low, high = ("–" if pd.isna(number) else format(number, spec) for number in estimate)
    return value if low == "–" or estimate[1] == estimate[2] else f"{value} ({low} to {high})"


def span(values: pd.Series, spec: str) -> str:
    """A range in words, or one figure where the smallest and the largest read the same."""
    return " to ".join(dict.fromkeys(format(value, spec) for value in (values.min(), values.max())))


def percent(fraction: float) -> str:
    """One decimal, or two significant digits for a small value, which must not read as zero."""
    return f"{fraction:.1%}" if fraction == 0 or fraction >= 0.01 else f"{100 * fraction:.2g}%"
