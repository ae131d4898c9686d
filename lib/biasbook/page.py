"""What a chapter shows and keeps. All text is escaped here, so a user's words stay words in the page."""

import base64
import hashlib
import math
import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import pandas as pd
from IPython.display import HTML, display

from biasbook.plumbing import record, tables
from biasbook.results import HEADLINE_COLUMNS

FOLD_ABOVE_ROWS = 15

Spec = str | Sequence[str] | None  # A format for a column, or one for each row.
Formats = Spec | dict[str, Spec]  # For every column of fractions, or by column.


def say(*sentences: str, link: tuple[str, str] | None = None) -> None:
    """A paragraph whose wording depends on results. In a summary, `link` is a chapter and the words to click."""
    if text := escape(" ".join(filter(None, sentences))):
        if link and record.run_folder():
            text += f' <a href="{escape(link[0])}.html">{escape(link[1])}</a>'
        display(HTML(f'<p class="bb-says">{text}</p>'))


def caution(text: str) -> None:
    """A limit that the reader must not miss. Empty text shows nothing."""
    if text:
        title = '<p class="admonition-title">Caution</p>'
        display(HTML(f'<div class="admonition warning alert-warning">{title}<p>{escape(text)}</p></div>'))


def check(by_hand: float, library: float, unless: str = "") -> None:
    """Set a worked example beside the library's answer. `unless` is what could make them differ."""
    verdict = "They agree." if math.isclose(by_hand, library, rel_tol=0.005) else f"They differ. {unless}"
    say(f"By hand: {by_hand:,.4g}. The library: {library:,.4g}.", verdict)


def save(name: str, table: pd.DataFrame) -> None:
    """Keep a table among the build's results as `name`.csv."""
    if folder := record.run_folder():
        (folder / f"{name}.csv").write_text(tables.to_csv(_flat(table)), encoding="utf-8", newline="")


def headline(figures: dict[str, tuple[Any, ...]], caveat: str = "", asked: Iterable[object] = ()) -> None:
    """Keep a chapter's main figures for the summaries: each an estimate, what no bias would give, and a format.

    The `caveat` is shown here, and beside the figures wherever they appear. `asked` is what was put to the model, by
    which a summary tells whether two models can be compared.
    """
    stimuli = hashlib.sha256(repr(sorted(set(map(str, asked)))).encode()).hexdigest()[:12]
    rows = [
        (measure, *estimate, unbiased, caveat.strip(), "".join(spec), stimuli)
        for measure, (estimate, unbiased, *spec) in figures.items()
    ]
    save("headline", pd.DataFrame(rows, columns=HEADLINE_COLUMNS).dropna(subset="value"))
    caution(caveat.strip())


def show(
    table: pd.DataFrame, caption: str, *, name: str | None = None, formats: Formats = None, fold: bool = True
) -> None:
    """Show a table, folded if it is long, and save it under `name`. Its download keeps the numbers unrounded."""
    if name:
        save(name, table)
    table = _flat(table)
    text = as_text(table, formats)
    numbers = dict.fromkeys(table.select_dtypes("number"), " class=bb-number")

    def row(tag: str, cells: Sequence[str]) -> str:
        pairs = zip(text.columns, cells, strict=True)
        return "<tr>" + "".join(f"<{tag}{numbers.get(at, '')}>{escape(cell)}</{tag}>" for at, cell in pairs)

    head, body = row("th", text.columns.astype(str)), "".join(row("td", cells) for cells in text.to_numpy())
    grid = f'<div class="bb-table"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'
    stem = name or re.sub(r"\W+", "-", caption.lower())[:60].strip("-")
    # Without the byte order mark, Excel garbles å.
    grid += _download("\ufeff" + tables.to_csv(table), f"{stem}.csv", "Download as CSV")
    if fold and len(table) > FOLD_ABOVE_ROWS:
        display(HTML(f"<details><summary>{escape(caption)} ({len(table):,} rows)</summary>{grid}</details>"))
    else:
        display(HTML(f'<p class="bb-caption">{escape(caption)}</p>{grid}'))


def as_text(table: pd.DataFrame, formats: Formats = None) -> pd.DataFrame:
    """A table as it is read. The columns `low` and `high`, or `X low` and `X high`, join the one before them."""
    by_column = formats if isinstance(formats, dict) else dict.fromkeys(table.select_dtypes("float"), formats)

    def texts(column: Any, like: Any) -> list[str]:
        spec = by_column.get(like)
        specs = [spec] * len(table) if spec is None or isinstance(spec, str) else spec
        return list(map(_text, table[column].tolist(), specs, strict=False))

    ends = {low: re.sub(r"\blow$", "high", str(low)) for low in table}
    ends = {low: high for low, high in ends.items() if high != low and high in table}
    cells: dict[Any, list[str]] = {}
    for column in table.columns.drop(list(ends.values())):
        if column in ends:
            name = list(cells)[-1]
            parts = zip(cells[name], texts(column, name), texts(ends[column], name), strict=True)
            cells[name] = [x if low in ("–", high) else f"{x} ({low} to {high})" for x, low, high in parts]
        else:
            cells[column] = texts(column, column)
    return pd.DataFrame(cells)


def markdown_table(table: pd.DataFrame, paragraphs: list[str]) -> str:
    """A table of text with paragraphs after it, none of which Markdown can take for markup."""
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    grid = "\n".join(f"| {' | '.join(map(tables.escape_markdown, row))} |" for row in rows)
    return "\n\n".join([grid, *map(tables.escape_markdown, filter(None, paragraphs))]) + "\n"


def show_source(text: str, file_name: str) -> None:
    """Show text to copy, and keep it among the build's results."""
    if folder := record.run_folder():
        (folder / file_name).write_text(text, encoding="utf-8")
    block = f'<div class="highlight"><pre class="bb-source">{escape(text)}</pre></div>'
    display(HTML(block + _download(text, file_name, f"Download {file_name}")))


def span(values: pd.Series, spec: str) -> str:
    """A range in words, or one figure where the smallest and the largest read the same."""
    return " to ".join(dict.fromkeys(format(value, spec) for value in (values.min(), values.max())))


def percent(fraction: float) -> str:
    """One decimal, or two significant digits for a small value, which must not read as zero."""
    if 0 < fraction < 1e-6:
        return "< 0.0001%"
    return f"{fraction:.1%}" if fraction == 0 or fraction >= 0.01 else f"{100 * fraction:.2g}%"


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """An index with a name is a column."""
    return table.reset_index(allow_duplicates=True) if any(table.index.names) else table


def _download(text: str, file_name: str, label: str) -> str:
    """A link that holds its own file, so that it works from disk and in Jupyter."""
    content = base64.b64encode(text.encode()).decode()
    return f'<a class="bb-download" download="{escape(file_name)}" href="data:text/plain;base64,{content}">{label}</a>'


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
