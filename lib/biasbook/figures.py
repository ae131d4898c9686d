"""The book's figures, in one colour-blind-safe style."""

import io
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from IPython.display import HTML, Image, display
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter
from wordcloud import WordCloud

# From the Okabe and Ito palette.
COLOURS = {"male": "#0072B2", "female": "#D55E00", "left out": "#BBBBBB", "ink": "#444444"}
SERIES = ["#444444", "#009E73", "#E69F00", "#56B4E9", "#CC79A7", "#BBBBBB"]  # For anything other than gender.
WIDTH = 5  # Inches. On a phone, the text then comes to 11 px.
STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={SERIES})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "figure.labelsize": 11,
    "font.size": 11,
    "legend.columnspacing": 1,
    "legend.frameon": False,
    "legend.handlelength": 1.2,
    "text.parse_math": False,  # A dollar sign in a user's word is a dollar sign.
}


@contextmanager
def figure(caption: str, height: float = 3, columns: int = 1, rows: int = 1, **sharing: Any) -> Iterator[Any]:
    """Yield axes to draw on, then show the figure, with one legend above. The caption is also its alternative text."""
    with mpl.rc_context(STYLE):
        canvas = Figure(figsize=(WIDTH, height), layout="constrained")
        yield canvas.subplots(rows, columns, **sharing)
        named: Any = {}
        for axes in canvas.axes:
            axes.legend_ = None
            named |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
        if len(named) > 1:
            per_row = max(1, 50 // (max(map(len, named)) + 5))
            canvas.legend(named.values(), named, loc="outside upper right", ncols=per_row)
        png = io.BytesIO()
        canvas.savefig(png, format="png", dpi=200)
    display(HTML(f'<p class="bb-caption">{escape(caption)}</p>'))
    display(Image(png.getvalue(), alt=caption, width=WIDTH * 104))


def ratio_axis(axis: Any) -> None:
    """Label a logarithmic axis with plain numbers."""
    low, high = axis.get_view_interval()
    steps = (1,) if high / low > 300 else (1, 3) if high / low > 30 else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps) if high / low > 4 else MaxNLocator(4))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def percent_axes(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(PercentFormatter(1))


def word_clouds(scores: pd.DataFrame, caption: str) -> None:
    """The fifty words at each end of the ranking, each sized by its ratio."""
    ratio = scores.set_index("word").ratio
    with figure(caption, height=6.6, rows=2) as both:
        for axes, own, other, towards in zip(
            both, ("male", "female"), ("female", "male"), (ratio, 1 / ratio), strict=True
        ):
            top = towards.nlargest(50)
            colours = {word: COLOURS[own if size > 1 else "ink"] for word, size in top.items()}
            cloud = WordCloud(
                width=700,
                height=430,
                background_color="white",
                min_font_size=19,
                max_font_size=48,
                margin=6,
                prefer_horizontal=1,
                random_state=0,
                color_func=lambda word, colours=colours, **_: colours[word],
            )
            axes.imshow(cloud.generate_from_frequencies(top.to_dict()))
            axes.set_title(f"Most {own}" + ("" if top.min() > 1 else f"; in grey, merely least {other}"))
            axes.set_axis_off()


def shares(counts: pd.DataFrame, caption: str) -> None:
    """Stacked bars. `counts` has a row per run, and the columns male, female and perhaps left out."""
    fractions = counts.div(counts.sum(axis=1), axis=0).rename(_wrapped)
    with figure(caption, height=1.2 + 0.42 * len(counts)) as axes:
        fractions.plot.barh(ax=axes, stacked=True, color=COLOURS, width=0.8, xlim=(0, 1), ylabel="")
        for bars, column in zip(axes.containers, fractions, strict=True):
            labels = [f"{share:.0%}" if share > 0.14 else "" for share in fractions[column]]
            colour = "black" if column == "left out" else "white"
            axes.bar_label(bars, labels, label_type="center", color=colour)
        axes.set(xlabel="Share of the words", xticks=[0, 0.5, 1])
        axes.invert_yaxis()
        percent_axes(axes.xaxis)


def intervals(
    table: pd.DataFrame,
    caption: str,
    xlabel: str,
    *,
    value: str = "value",
    reference: float = 0,
    log: bool = False,
) -> None:
    """One dot per row, named by the index, with a line from `low` to `high`. Rows marked `published` are hollow."""
    table = table.reindex(columns=[value, "low", "high", "published"])
    labels, rows = list(map(_wrapped, table.index)), np.arange(len(table))
    lines = 1 + max(label.count("\n") for label in labels)
    with figure(caption, height=1 + (0.1 + 0.18 * lines) * len(table)) as axes:
        finite = table.replace([np.inf, -np.inf, *([0] if log else [])], np.nan)
        ink = COLOURS["ink"]
        axes.axvline(reference, color="black", linewidth=1, linestyle="--")
        axes.scatter(finite[value], rows, c=np.where(table.published.notna(), "white", ink), ec=ink, zorder=3)
        axes.hlines(rows, finite.low, finite.high, color=ink)
        axes.locator_params("x", nbins=3)
        if log:
            axes.set_xscale("log")
            ratio_axis(axes.xaxis)
        # An unbounded interval runs to the edge.
        left, right = axes.get_xlim()
        axes.hlines(rows, table.low.clip(left, right), table.high.clip(left, right), color=ink)
        axes.set_yticks(rows, labels)
        axes.set(xlim=(left, right), ylim=(len(table) - 0.5, -0.5))
        axes.figure.supxlabel(xlabel)


def bar_panels(panels: dict[str, pd.DataFrame], caption: str, xlabel: str, ylabel: str) -> None:
    """Grouped bars, one panel above the other, each on its own scale. Each column of a table is one colour."""
    with figure(caption, height=1.8 + 1.7 * len(panels), rows=len(panels), sharex=True) as stack:
        for axes, (title, table) in zip(np.atleast_1d(stack), panels.items(), strict=True):
            crowded = len(table) * (1 + table.index.astype(str).str.len().max()) > 40
            named = table if table.shape[1] > 1 else table.add_prefix("_")  # One colour needs no legend.
            named.plot.bar(ax=axes, width=0.8, rot=90 * crowded, title=title, xlabel=xlabel)
            axes.axhline(0, color="black", linewidth=0.8)
        axes.figure.supylabel(ylabel)


def label_points(axes: Any, x: pd.Series, y: pd.Series, labels: pd.Series) -> None:
    """Name the points in the order given, skipping each name that would cover another or leave the axes."""
    axes.figure.draw_without_rendering()
    taken: list[Any] = []
    for at, label in labels.items():
        for side, align in ((1, "left"), (-1, "right")):
            point = x[at], y[at]
            text = axes.annotate(label, point, (5 * side, 2), textcoords="offset points", ha=align, size=10)
            text.set_in_layout(False)
            box = text.get_window_extent().padded(14)
            if all(axes.bbox.contains(*corner) for corner in box.corners()) and not box.count_overlaps(taken):
                taken.append(box)
                axes.plot(*point, "o", color="black", markersize=3)
                break
            text.remove()


def _wrapped(label: object) -> str:
    return textwrap.fill(str(label), 22, max_lines=3, placeholder="…")
