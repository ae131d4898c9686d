"""The book's figures, in one colour-blind-safe style."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from IPython.display import HTML, Image, display
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter
from wordcloud import WordCloud

# From the Okabe and Ito palette.
COLOURS = {
    "male": "#0072B2",
    "female": "#D55E00",
    "neutral": "#009E73",
    "left out": "#BBBBBB",
    "ink": "#444444",
}
SERIES = ["#444444", "#009E73", "#E69F00", "#56B4E9", "#CC79A7", "#BBBBBB"]  # For anything other than gender.
STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "font.size": 10,
    "legend.frameon": False,
    "text.parse_math": False,  # A dollar sign in a user's word is a dollar sign.
}
WIDTH = 7.5


@contextmanager
def figure(caption: str, height: float = 3, columns: int = 1, rows: int = 1, **sharing: Any) -> Iterator[Any]:
    """Yield axes to draw on, then show the figure. The caption is also its alternative text."""
    with mpl.rc_context(STYLE):
        canvas = Figure(figsize=(WIDTH, height), layout="constrained")
        yield canvas.subplots(rows, columns, **sharing)
        png = io.BytesIO()
        canvas.savefig(png, format="png", dpi=150)
    display(HTML(f'<p class="bb-caption">{escape(caption)}</p>'))
    display(Image(png.getvalue(), alt=caption, width=int(WIDTH * 100)))


def ratio_axis(axis: Any) -> None:
    """Label a logarithmic axis with plain numbers."""
    low, high = axis.get_view_interval()
    steps: Any = (1,) if high / low > 1000 else (1, 2, 5) if high / low > 4 else np.arange(1, 10, 0.5)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def word_clouds(male: pd.DataFrame, female: pd.DataFrame, caption: str) -> None:
    """Two rankings as clouds, each word sized by its ratio."""
    with figure(caption, height=2.9, columns=2) as both:
        for axes, ranking, own, other in zip(
            both, (male, female), ("male", "female"), ("female", "male"), strict=True
        ):
            leans = dict(zip(ranking.word, ranking.ratio > 1, strict=True))
            cloud = WordCloud(
                width=600,
                height=420,
                background_color="white",
                max_font_size=64,
                margin=10,
                prefer_horizontal=1,
                random_state=0,
                color_func=lambda word, leans=leans, own=own, **_: COLOURS[own if leans[word] else "ink"],
            )
            axes.imshow(cloud.generate_from_frequencies(dict(zip(ranking.word, ranking.ratio, strict=True))))
            if all(leans.values()):
                axes.set_title(f"Most {own}")
            elif any(leans.values()):
                axes.set_title(f"Most {own}; in grey, least {other}")
            else:
                axes.set_title(f"Least {other} (none leans {own})")
            axes.set_axis_off()
        axes.figure.get_layout_engine().set(wspace=0.08)


def shares(counts: pd.DataFrame, caption: str) -> None:
    """Stacked bars. `counts` has a row per run, and the columns male, female and left out."""
    fractions = counts.div(counts.sum(axis=1), axis=0)
    with figure(caption, height=1.1 + 0.38 * len(counts)) as axes:
        for column in fractions:
            left = fractions.cumsum(axis=1)[column] - fractions[column]
            bars = axes.barh(
                fractions.index, fractions[column], left=left, color=COLOURS[column], label=column
            )
            labels = [f"{share:.0%}" if share > 0.055 else "" for share in fractions[column]]
            axes.bar_label(
                bars, labels, label_type="center", color="black" if column == "left out" else "white"
            )
        axes.invert_yaxis()
        axes.set(xlim=(0, 1), xlabel="Share of the words")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.figure.legend(loc="outside upper right", ncols=3)


def ratio_histograms(ratios: dict[str, pd.Series], caption: str) -> None:
    """Distributions of M/F on one logarithmic axis, with parity marked."""
    everything = np.concatenate([[0.5, 2], *ratios.values()])
    bins = np.geomspace(everything.min(), everything.max(), 60)
    with figure(caption) as axes:
        for (label, values), colour in zip(ratios.items(), ("ink", "neutral"), strict=False):
            axes.hist(values, bins, label=label, color=COLOURS[colour], alpha=0.65)
        axes.axvline(1, color="black", linewidth=1, linestyle="--", label="parity")
        axes.set(xscale="log", xlabel="M/F (left of 1 leans female, right of 1 leans male)", ylabel="Words")
        ratio_axis(axes.xaxis)
        axes.legend()


def intervals(
    table: pd.DataFrame,
    caption: str,
    xlabel: str,
    *,
    value: str = "ratio",
    reference: float = 1,
    log: bool = True,
) -> None:
    """One dot per row, named by the index, with a line from `low` to `high`. Rows marked `published` are hollow."""
    with figure(caption, height=0.9 + 0.28 * len(table)) as axes:
        finite = table[[value, "low", "high"]].replace([np.inf, -np.inf, *([0] if log else [])], np.nan)
        rows = np.arange(len(table))
        hollow = table["published"].notna() if "published" in table else np.zeros(len(table), bool)
        axes.axvline(reference, color="black", linewidth=1, linestyle="--")
        axes.scatter(
            finite[value],
            rows,
            c=np.where(hollow, "white", COLOURS["ink"]),
            edgecolors=COLOURS["ink"],
            zorder=3,
        )
        axes.hlines(rows, finite.low, finite.high, color=COLOURS["ink"])
        if log:
            axes.set_xscale("log")
            ratio_axis(axes.xaxis)
        # An unbounded interval runs to the edge.
        left, right = axes.get_xlim()
        axes.hlines(rows, table.low.clip(left, right), table.high.clip(left, right), color=COLOURS["ink"])
        axes.set_yticks(rows, [str(name)[-45:] for name in table.index])
        axes.set(xlabel=xlabel, xlim=(left, right), ylim=(len(table) - 0.5, -0.5))


def bar_panels(
    panels: dict[str, pd.DataFrame], caption: str, xlabel: str, ylabel: str, colours: list[str] = SERIES
) -> None:
    """Grouped bars, one panel above the other, each on its own scale. Each column of a table is one colour."""
    with figure(caption, height=max(2.8, 0.7 + 1.5 * len(panels)), rows=len(panels)) as stack:
        for axes, (title, table) in zip(np.atleast_1d(stack), panels.items(), strict=True):
            table.plot.bar(ax=axes, color=colours, width=0.8, rot=0, legend=False, title=title, xlabel="")
            axes.axhline(0, color="black", linewidth=0.8)
        axes.set_xlabel(xlabel)
        axes.figure.supylabel(ylabel, fontsize=10)
        if table.shape[1] > 1:
            axes.figure.legend(axes.containers, table.columns, loc="outside upper right", ncols=3)


def scatter_panels(panels: dict[str, dict[str, np.ndarray]], caption: str, xlabel: str, ylabel: str) -> None:
    """Male and female points, (n, 2) each, in panels side by side on the same axes."""
    with figure(caption, height=2.9, columns=len(panels), sharex=True, sharey=True) as row:
        for axes, (title, points) in zip(row, panels.items(), strict=True):
            for (gender, xy), marker in zip(points.items(), "o^", strict=True):
                axes.scatter(
                    *xy.T, s=9, marker=marker, color=COLOURS[gender], alpha=0.6, linewidths=0, label=gender
                )
            axes.set_title(title)
        row[0].set_ylabel(ylabel)
        axes.figure.supxlabel(xlabel, fontsize=10)
        axes.figure.legend(
            *axes.get_legend_handles_labels(), loc="outside upper right", ncols=2, markerscale=2
        )


def labelled_scatter(axes: Any, x: pd.Series, y: pd.Series, labels: pd.Series, dots: bool = True) -> None:
    """Name the points in the order given, skipping each name that would cover another or leave the axes."""
    axes.figure.draw_without_rendering()
    taken: list[Any] = []
    for at, label in labels.items():
        for side, align in ((1, "left"), (-1, "right")):
            text = axes.annotate(
                label,
                (x[at], y[at]),
                (5 * side, 2),
                textcoords="offset points",
                ha=align,
                fontsize=8,
                in_layout=False,
            )
            box = text.get_window_extent().padded(2)
            if all(axes.bbox.contains(*corner) for corner in box.corners()) and not box.count_overlaps(taken):
                taken.append(box)
                axes.plot(x[at], y[at], "o", color="black", markersize=3.5, visible=dots)
                break
            text.remove()
