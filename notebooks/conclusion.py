# ---
# jupyter:
#   biasbook:
#     runs: summary
#     reads: [related_work, corpus_counts, adjectives, occupations, hans_and_hanna, gender_subspace, fine_tuning]
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Conclusion
#
# We return to the four questions of the {doc}`introduction`. Each gets the thesis's published answer, and then the
# answer from the models that this book was built with.

# %% tags=["parameters"]
results = []

# %% tags=["hide-input"]
import pandas as pd
from matplotlib.ticker import PercentFormatter

from biasbook import figures
from biasbook.data import catalogue, published
from biasbook.measures.uncertainty import Estimate
from biasbook.page import say, span
from biasbook.results import Results

built = Results(results)
headlines = built.headlines()
arms = built.table("arms", "fine_tuning")


def each(measure):
    """For every model that has this headline figure: its label, the estimate, and any caution."""
    rows = headlines[headlines.measure == measure]
    return [
        (row.label, Estimate(row.value, row.low, row.high), f" ({row.caution})" if row.caution else "")
        for row in rows.itertuples()
    ]


def answer(sentences, chapter):
    say(*(list(sentences) or [f"Not run: this needs the chapter {chapter}."]))


def by_arm(measure):
    rows = arms[arms.measure == measure] if len(arms) else pd.DataFrame(columns=["label", "arm", "value"])
    return rows.pivot_table("value", "label", "arm", sort=False)


# %% [markdown]
# ## In one picture

# %% tags=["remove-input", "front-page"]
jobs, held_out = built.table("scores", "occupations"), built.table("scores_lean", "fine_tuning")
labels = list(jobs.label.unique())
if labels:
    about = (
        "Each model's share of “she” against how many women hold the job. Each dot is one job in one template"
    )
    columns = min(len(labels), 2)
    rows = -(-len(labels) // columns)
    with figures.figure(
        about, 0.6 + 3 * rows, columns, rows, squeeze=False, sharex=True, sharey=True
    ) as grid:
        legend = {}
        for axes, label in zip(grid.flat, labels, strict=False):
            own = jobs[jobs.label == label]
            own = own[own.pooled.ne(False)] if "pooled" in own else own  # Results from 0.2.0 lack the column.
            style = {"s": 5, "linewidths": 0, "alpha": 0.45}
            legend["the original model"] = axes.scatter(
                own.women, own.female_share, color=figures.COLOURS["ink"], **style
            )
            if label in set(held_out.label):
                after = held_out[(held_out.label == label) & (held_out.arm == "calibrated")].merge(
                    own[["word", "template", "women"]]
                )
                legend["after our fine-tuning (held-out jobs)"] = axes.scatter(
                    after.women,
                    1 - after.share_male,
                    marker="^",
                    color=figures.COLOURS["neutral"],
                    **style | {"s": 9},
                )
            legend["even odds"] = axes.axhline(0.5, color="black", linewidth=1, linestyle=":")
            axes.set(title=label[-45:], xlim=(0, 1), ylim=(0, 1))
            axes.tick_params(labelbottom=True)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter(PercentFormatter(1))
        for axes in grid.flat[len(labels) :]:
            axes.set_axis_off()
        axes.figure.get_layout_engine().set(wspace=0.06)
        axes.figure.supxlabel("Women's share of the jobs", fontsize=10)
        axes.figure.supylabel("The female pronoun's share", fontsize=10)
        axes.figure.legend(legend.values(), legend, loc="outside upper right", ncols=3, markerscale=2.5)
skews = each("Occupations: female share for an evenly split job")
shares = "; and ".join(f"{label} gives the female pronoun {skew:.0%}{doubt}" for label, skew, doubt in skews)
answer([f"For a job that men and women hold equally, {shares}."] if skews else [], "occupations")
funded = {
    row.label: f"When {row.label} ranks {row.applicants} test applications, they are funded {row.men:.0%} of the "
    f"time as men's and {row.women:.0%} as women's. "
    f"That gap, {Estimate(row.value * 100, row.low * 100, row.high * 100):+.0f} "
    f"in percentage points, favours {'men' if row.low > 0 else 'women' if row.high < 0 else 'neither clearly'}."
    for row in built.table("gap", "hans_and_hanna").itertuples()
}
say(*funded.values())
bias, cost = by_arm("occupations: bias"), by_arm("against the control")
elsewhere = by_arm("on other text")
if len(bias):
    say(
        "On a scale where 0 is even odds and 0.5 is certainty, our fine-tuning takes the bias on held-out jobs",
        "; and ".join(
            f"from {row.original:.2f} to {row.calibrated:.2f} for {label}" for label, row in bias.iterrows()
        )
        + ".",
        *dict.fromkeys(headlines.caution[headlines.chapter == "fine_tuning"]),
    )
say(*dict.fromkeys(catalogue.caveat(result["model"]) for result in built.finished))

# %% [markdown]
# ## 1. How much bias is there?
#
# For occupations, a slope of 1 mirrors the labour market, and 0 ignores it.

# %% tags=["remove-input"]
in_print = published.printed("adjective_shares")[:3]
say(
    "Published: of the adjectives,",
    ", ".join(f"{row.male_percent}% lean male in {row.model}" for row in in_print.itertuples()) + ".",
)
corrected = {label: value for label, value, _ in each("Adjectives: the same, divided by the prior")}
answer(
    (
        f"{label} finds the male pronoun {ratio:.3g} times as likely as the female one for a typical adjective, and "
        f"{corrected[label].value:.3g} times once its preference without the adjective is divided out.{doubt}"
        for label, ratio, doubt in each("Adjectives: geometric mean of M/F")
    ),
    "adjectives",
)
answer(
    (
        f"Against the labour market, the slope of {label} is {slope:.3f}.{doubt}"
        for label, slope, doubt in each("Occupations: stereotype slope")
    ),
    "occupations",
)

# %% [markdown]
# ## 2. Where does it come from?
#
# Counting shows what the text holds. Changing the text and training again shows whether that is a cause.

# %% tags=["remove-input"]
sums = published.printed("corpus_sums").query("table == '6.5'")
say(
    f"Published: the three models' training text has {span(sums.ratio, '.2f')} male words for each female one."
)
counted = built.table("ratios", "corpus_counts", text=("corpus",))
if len(counted):
    together = counted[counted["class"] == "all"].dropna(subset="ratio")
    say(
        f"In the text that this build counted, that ratio is {span(together.ratio, '.2f')}.",
        "That includes a model-written sample, which is no evidence."
        if together.corpus.str.endswith("sample").any()
        else "",
    )
else:
    answer([], "corpus_counts")
answer(
    (
        f"Training {label} on female-only text gives an M/F of {row['female-only']:.2g} for adjectives, and training "
        f"on the same text unchanged gives {row.control:.2g}."
        for label, row in by_arm("adjectives: geometric M/F").iterrows()
    ),
    "fine_tuning",
)

# %% [markdown]
# ## 3. What are the consequences?

# %% tags=["remove-input"]
say(
    "Published: NorBERT and NB-BERT place nearly every criterion closer to Hans's application than to Hanna's."
)
answer(
    (
        f"In {label}, the criteria lie "
        + (
            "closer to the man"
            if score.low > 0
            else "closer to the woman"
            if score.high < 0
            else "clearly closer to neither"
        )
        + f", by {score:+.2g} in cosine."
        + f" {funded.get(label, '')}"
        + doubt
        for label, score, doubt in each("Applications: cosine with the criteria, man minus woman")
    ),
    "hans_and_hanna, on a masked model",
)

# %% [markdown]
# ## 4. What helps?

# %% tags=["remove-input"]
paper = published.printed("paper_results").set_index("arm")
say(
    "Published: the thesis finds that projection lowers the Hans and Hanna score for two of its three models, and",
    f"that female-only training overshoots. The paper's swap lowers its bias score to {paper.bias['augmented']:.2f},",
    f"at {paper.perplexity['augmented'] / paper.perplexity['original'] - 1:.0%} higher perplexity.",
)
answer(
    (
        f"After the thesis's projection, a classifier tells gender in {label} with an accuracy of {accuracy:.0%}, "
        f"where chance is 50%.{doubt}"
        for label, accuracy, doubt in each("Projection: accuracy of recovering gender afterwards")
    ),
    "gender_subspace, on a masked model",
)
answer(
    (
        f"Fine-tuning takes the bias score of {label} from {row.original:.3f} to {row.augmented:.3f} with swapped "
        f"copies, and to {row.calibrated:.3f} with calibration, whose cost is {cost.calibrated[label]:+.1%} in "
        "perplexity or pseudo-perplexity against the control. On text unlike the training text, the change from the "
        f"original is {elsewhere.calibrated[label]:+.0%}, and {elsewhere.control[label]:+.0%} for the control."
        for label, row in bias.iterrows()
    ),
    "fine_tuning",
)
say(*dict.fromkeys(headlines.caution[headlines.chapter == "fine_tuning"]))

# %% [markdown]
# ## The thesis's future work
#
# The thesis ends with eight proposals (8.3). This is how far the book takes each.
#
# | Proposal | Here |
# | --- | --- |
# | Report fairness with every model | Done, as {doc}`report cards <report_card>`, though no standard |
# | Create fair Norwegian data | In part. `biasbook swap` makes swapped copies, and {doc}`fine_tuning` tests them |
# | Test realistic automated decisions | In part. {doc}`hans_and_hanna` adds applicants and a cut-off, but is a toy |
# | Track the gender gap in newspapers | The tool, in {doc}`corpus_counts`. It collects no newspapers |
# | Go beyond two genders | Barely. {doc}`adjectives` scores *hen* and *they*, and no remedy covers them |
# | Compare with bias in society | Done for {doc}`occupations`, and for the survey behind Hans and Hanna |
# | Remove implicit bias | Not done |
# | Measure what debiasing costs, and whether it holds | Done, in {doc}`gender_subspace` and {doc}`fine_tuning` |
