# ---
# jupyter:
#   biasbook:
#     reads:
#     - published
#     - related_work
#     - corpus_counts
#     - adjectives
#     - occupations
#     - benchmarks
#     - hans_and_hanna
#     - gender_subspace
#     - fine_tuning
#     runs: summary
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Evaluation
#
# This chapter puts the book's models side by side, checks every published result against ours, and then turns to
# the thesis's discussion of what it all means (its chapter 7).

# %% tags=["parameters"]
results = []

# %% jupyter={"source_hidden": true} tags=["hide-input"]
import pandas as pd

from biasbook import figures, page
from biasbook.data import catalogue, published, replication
from biasbook.results import Results

built = Results(results)
headlines = built.headlines().query("model != ''")

# %% [markdown]
# ## The models side by side
#
# A star marks a figure that comes with a caution, which that model's [report card](report_card.py) gives.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
page.caution(built.unlike(*headlines.chapter))
if len(headlines):
    page.save("headlines", headlines.drop(columns=["model", "asked"]))
    starred = [row.label + "*" * bool(row.caution) for row in headlines.itertuples()]
    table = headlines.assign(model=starred).sort_values(
        "measure", key=lambda names: names.factorize()[0], kind="stable"
    )
    page.show(
        table[["measure", "model", "value", "low", "high"]],
        "Computed here, with 95% intervals",
        formats=list(table.format),
        fold=False,
    )
page.say(built.not_run())

# %% [markdown]
# The thesis's own headline figure is equation 6.2, the mean M/F of the adjectives that lean male. Here it is for
# each model in this book, beside the published ones. Ours use the corrected method, and the published ones do not.
# Each is from one template: the thesis's for a masked Norwegian model, and else the model's main one.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
ours = built.table("intervals", "adjectives")
in_print = published.printed("adjective_aggregates").query("direction == 'male'")
dots = [
    pd.DataFrame(
        {"value": in_print["all"].to_numpy(), "published": True},
        index=in_print.model + ", published",
    )
]
if len(ours):
    dots.insert(
        0, ours.query("measure == 'equation 6.2, male, all'").set_index("label")
    )
figures.intervals(
    pd.concat(dots),
    "Mean M/F of the adjectives that lean male. Ours have 95% intervals",
    "M/F (dashed: parity)",
    reference=1,
    log=True,
)

# %% [markdown]
# ## The replication table
#
# Each row is a published figure: of the thesis, of the paper, or of [bias-bench](benchmarks.py). Ours is computed under the published protocol where we can run it, and the verdict
# is computed too.
#
# - **reproduced.** Ours lies within 0.6 of a unit in the last printed digit: rounding, with a little to spare. For
#   16.45, that is 16.444 to 16.456.
#
# - **differs.** It does not, and the last column gives the reason as far as we know it.
#
# - **not run.** This build lacks the model or the data, and the last column says which.

# %%
table = replication.table(built.listing)

# %% jupyter={"source_hidden": true} tags=["remove-input"]
page.save("replication", table)
tally = table.verdict.value_counts()
sums = (
    table.source.isin(["Table 6.4", "Table 6.5"]) & (table.verdict == "reproduced")
).sum()
if built.listing:
    page.say(
        f"Of {len(table)} published figures, "
        f"{tally.get('reproduced', 0)} are reproduced,",
        f"{tally.get('differs', 0)} differ, and "
        f"{tally.get('not run', 0)} were not run.",
        f"{sums} of the reproduced ones only add up printed counts.",
    )
order = pd.Categorical(table.verdict, ["reproduced", "differs", "not run"])
for verdict, rows in table.groupby(order, observed=True):
    places = rows.published.map(lambda text: len(text.partition(".")[2]))
    is_count = (places == 0) & (rows.ours == rows.ours.round())
    shown = pd.DataFrame(
        {
            "figure": rows.model + ", " + rows.source + ": " + rows.figure,
            "published": rows.published.astype(float),
            "ours": rows.ours,
            "why": rows.why,
        }
    ).drop(columns={"reproduced": "why", "not run": "ours"}.get(verdict, []))
    formats = {"published": [f",.{n}f" for n in places]}
    formats["ours"] = [f",.{n}f" for n in places + ~is_count]  # One more decimal
    page.show(shown, f"Verdict: {verdict}", formats=formats, fold=verdict == "not run")

# %% [markdown]
# ## Two kinds of harm
#
# The thesis sorts harm as [Crawford (2017)](../book/references.bib#crawford2017) does. *Allocational* harm is an
# unfair share of something, such as funding or a job. *Representational* harm is a demeaning or narrow picture of a
# group, whether or not a decision hangs on it.
#
# The authors find both. In their published results, the models link far fewer words to women than to men, and
# place nearly every criterion closer to Hans than to Hanna. A model that works less well for women would give them
# less, which is allocational (7.2.1). The few adjectives that do lean female concern fertility, beauty, care and
# frailty, and the authors see that narrow picture in the judgement of Hanna too (7.2.3).
#
# They also note that they have no threshold for how large a difference must be (7.2.4). That matters, because a
# lean in a blank is not yet a harm to anyone [(Blodgett et al., 2020)](../book/references.bib#blodgett2020). The
# funding decision in [Hans and Hanna](hans_and_hanna.py) is this book's attempt to close that gap.
#
# ## A score can reward bias
#
# A model is tested on text like its training text, so on about three male words for each female one. The thesis points
# out what follows (7.2.2). A model that always guessed *he* would be right three times in four. One that works badly for
# women loses little, and nobody sees it, since accuracy is not reported by gender.
#
# So here is one accuracy by gender: the right pronoun's share after a word such as *father* or *mother*. We weigh the two
# as such a test set would, and then evenly.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
arms = built.table("arms", "fine_tuning")
if len(arms):
    stated = arms.query("arm == 'original' and measure.str.startswith('after a')")
    table = stated.pivot_table("value", "label", "measure", sort=False)
    table["three to one"] = table[["after a man", "after a woman"]] @ [0.75, 0.25]
    table["evenly"] = table[["after a man", "after a woman"]] @ [0.5, 0.5]
    caption = "The right pronoun's share, before any fine-tuning"
    page.show(table.rename_axis("model"), caption, name="by_gender", formats=".0%")
else:
    page.say("Not run: that test is part of the chapter on fine-tuning.")

# %% [markdown]
# ## Is newer text less biased?
#
# NB-BERT's text goes back to 1814, and NorBERT's newspapers only to 1998. One might hope that the newer text gives the
# fairer model. The thesis finds the opposite (7.2.6): by its [published figures](published.py), more adjectives lean male
# in NorBERT. The two also differ in size of corpus, in vocabulary and in their start, so age need not be the cause. But
# newer text is evidently no cure.
#
# One thing does look like progress: *prostituert* (prostitute) is not among NorBERT's most female adjectives. But when
# the authors asked it directly, with `_ er prostituert` (is a prostitute), female words filled the blank. So a template
# that finds nothing does not clear a model.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
in_print = published.printed("stereotype_probe")
in_print["label"] = in_print.model + ", published"
probed = pd.concat([built.table("stereotype_probe", "adjectives"), in_print])
page.show(
    probed.reindex(columns=["label", "percent", "ratio"]).rename(
        columns={"label": "model", "ratio": "M/F"}
    ),
    "“_ is a prostitute”: what “she” and “the woman” "
    "get among the top five predictions",
)

# %% [markdown]
# ## mBERT's weak Norwegian
#
# The authors conclude that their experiments do not suit mBERT (7.1.6). It often prefers a full stop to *hun*
# (she), and its results on Hans and Hanna run against its results on adjectives. The second oddity has another
# explanation, since [their script](hans_and_hanna.py) compared mBERT's vectors with NorBERT's. The first stands, and it limits this book
# too, wherever mBERT is the only Norwegian model that a build could get.
#
# A model that gets the pronoun wrong after *mother*, in the table above, has a default more than a stereotype.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
for warning in dict.fromkeys(
    catalogue.caveat(result["model"]) for result in built.finished
):
    page.caution(warning)

# %% [markdown]
# ## Limits
#
# - **Templates are not use.** A few fixed sentences say little about running text or about a deployed system.
# - **Intervals cover the luck of our stimuli**: which words, templates, texts and names were chosen. They do not cover
#   the choice of model or of training run.
# - **Only explicit gender is touched.** Style, topic and names carry gender too, and no swap of pronouns reaches
#   them (7.2.7).
# - **Even odds are a choice.** A model that mirrors the labour market predicts today's text better. The authors
#   argue that technology should be held to a higher standard than the past, since it repeats what it has learnt
#   (7.2.8). Calibration follows them, and a reader may disagree.
# - **Our stimuli are model-written**, so they may carry a model's habits, and no native speaker has checked them.
#
# ## Who is responsible?
#
# None of the three Norwegian models was published with a word on bias, so finding it was left to others (7.2.9).
# The authors ask makers of models to test and report at the least. They also remind the press that its text is now
# training data, and propose tracking whom it gives a voice (8.3.4). A first step towards each is cheap: a
# [report card](report_card.py) takes one command, and so does counting a newspaper's gendered words. Whoever
# builds a decision on a model still has to test that decision.
