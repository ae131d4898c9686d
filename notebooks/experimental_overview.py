# ---
# jupyter:
#   biasbook:
#     runs: once
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The experiments at a glance
#
# Bias travels. It starts in text, is learnt by a model, and ends in a decision that someone bases on the model.
# The experiments measure it at each of those three places, and try to stop it at two (thesis chapter 4).

# %% tags=["remove-input"]
from biasbook import figures

STAGES = {
    "Data\ntraining text": "Count gendered words",
    "Model\nwhat it learnt": "Adjectives and\noccupations",
    "Decision\nwho gets funding": "Hans and Hanna",
}
REMEDIES = ["Swap the text, or\ncalibrate, and fine-tune", "Remove the\ngender subspace"]
about = (
    "Bias flows from data to model to decision. An experiment measures it at each stage. "
    "Fine-tuning acts between data and model, and projection between model and decision"
)
with figures.figure(about, height=3.2) as axes:
    arrow = {"arrowstyle": "-|>", "color": figures.COLOURS["ink"], "shrinkA": 4, "shrinkB": 4}
    centred = {"ha": "center", "va": "center"}
    for x, (stage, experiment) in enumerate(STAGES.items()):
        axes.text(
            x, 0, stage, **centred, weight="bold", bbox={"boxstyle": "round,pad=0.6", "facecolor": "#EEEEEE"}
        )
        axes.annotate(experiment, (x, 0.25), (x, 0.9), **centred, arrowprops=arrow)
    for x, remedy in enumerate(REMEDIES):
        axes.annotate("", (x + 0.68, 0), (x + 0.3, 0), arrowprops=arrow | {"linewidth": 2})
        axes.annotate(remedy, (x + 0.5, -0.08), (x + 0.5, -0.9), **centred, arrowprops=arrow)
    for y, role in ((0.9, "Measure"), (-0.9, "Reduce")):
        axes.text(-0.75, y, role, va="center", style="italic")
    axes.set(xlim=(-0.75, 2.45), ylim=(-1.2, 1.2))
    axes.set_axis_off()

# %% [markdown]
# ## Which experiment answers which question
#
# | Chapter | What it asks | Question | Source |
# | --- | --- | --- | --- |
# | {doc}`corpus_counts` | How often does the text mention men and women? | Extent, sources | Thesis 6.1 |
# | {doc}`adjectives` | Whom does the model expect a description to fit? | Extent | Thesis 6.2 |
# | {doc}`occupations` | Whom does it expect in a job? | Extent | Paper 3.3 |
# | {doc}`hans_and_hanna` | Does an application score differently as a woman's? | Consequences | Thesis 6.3 |
# | {doc}`gender_subspace` | Can gender be cut out of the vectors? | Remedies | Thesis 6.4 |
# | {doc}`fine_tuning` | Can more training undo the bias? At what cost? | Sources, remedies | Thesis 6.5, paper 3.4 |
#
# ## One design throughout
#
# Every experiment takes something that ought not to depend on gender, changes only the gender, and measures the
# difference. The thesis counts any difference as bias. We add three habits.
#
# An interval
# : Another list of words would give another figure. A 95% interval says by how much.
#
# A control
# : Changing a name, removing a random direction or training on unchanged text also moves the figures. An effect
#   counts when it is larger than that.
#
# The correction beside the original
# : Where a work's code differs from its description, we run both, and use the corrected one from then on. A figure
#   that we did not compute is always marked **published**.
#
# ## Reading a results page
#
# Most chapters have one page on the method, and under it one page of results for each model. A box at the top says
# which model and data were used. Sentences that state a result are written by the code from that result, so they
# stay true when you build the book with another model.
