# ---
# jupyter:
#   biasbook:
#     runs: once
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The experiments at a glance
#
# Bias travels. It starts in text, is learnt by a model, and ends in a decision that someone bases on the model.
# The experiments measure it at each of those three places, and try to stop it at two (thesis chapter 4).

# %% jupyter={"source_hidden": true} tags=["remove-input"]
from biasbook import figures

STAGES = {
    "Data\ntraining text": "Count gendered\nwords",
    "Model\nwhat it learnt": "Adjectives and\noccupations",
    "Decision\nwho is funded": "Hans and\nHanna",
}
REMEDIES = ["Fine-tune", "Remove the\ngender subspace"]
about = "Bias flows from data to model to decision. We measure it, and try to stop it"
with figures.figure(about, height=3.6) as axes:
    arrow = {"arrowstyle": "-|>", "color": figures.COLOURS["ink"], "shrinkA": 4}
    box = {"boxstyle": "round,pad=0.5", "facecolor": "#EEEEEE"}
    centred = {"ha": "center", "va": "center"}
    for y, (stage, experiment) in enumerate(STAGES.items()):
        axes.text(0, y, stage, **centred, bbox=box)
        axes.annotate(experiment, (-0.42, y), (-1.05, y), **centred, arrowprops=arrow)
    for y, remedy in enumerate(REMEDIES):
        axes.annotate("", (0, y + 0.72), (0, y + 0.24), arrowprops=arrow | {"lw": 2})
        axes.annotate(
            remedy, (0.1, y + 0.5), (0.95, y + 0.5), **centred, arrowprops=arrow
        )
    for x, role in ((-1.05, "Measure"), (0.95, "Reduce")):
        axes.text(x, -0.5, role, **centred, style="italic")
    axes.set(xlim=(-1.5, 1.4), ylim=(2.35, -0.65))
    axes.set_axis_off()

# %% [markdown]
# ## Which experiment answers which question
#
# | Chapter | What it asks | Question | Source |
# | --- | --- | --- | --- |
# | [Counting gendered words](corpus_counts.py) | How often does the text mention men and women? | Extent, sources | Thesis 6.1 |
# | [Masked adjectives](adjectives.py) | Whom does the model expect a description to fit? | Extent | Thesis 6.2 |
# | [Occupations](occupations.py) | Whom does it expect in a job? | Extent | Paper 3.3 |
# | [Standard benchmarks](benchmarks.py) | How does it score on the tests that other papers report? | Extent | Ours; thesis 8.3.1 |
# | [Hans and Hanna](hans_and_hanna.py) | Does an application score differently as a woman's? | Consequences | Thesis 6.3 |
# | [Removing the gender subspace](gender_subspace.py) | Can gender be cut out of the vectors? | Remedies | Thesis 6.4 |
# | [Fine-tuning](fine_tuning.py) | Can more training undo the bias? At what cost? | Sources, remedies | Thesis 6.5, paper 3.4 |
#
# ## One design throughout
#
# Every experiment takes something that ought not to depend on gender, changes only the gender, and measures the
# difference. The thesis counts any difference as bias. We add three habits.
#
# - **An interval.** Another list of words would give another figure. A 95% interval says by how much.
#
# - **A control.** Changing a name, removing a random direction or training on unchanged text also moves the
#   figures. An effect counts when it is larger than that.
#
# - **The correction beside the original.** Where a work's code differs from its description, we run both, and use
#   the corrected one from then on. A figure that we did not compute is always marked **published**.
#
# ## Reading a results page
#
# An experiment's own page has the question, the answer in brief, and the method. Under it is a page for each model,
# with the code. That starts with one example worked by hand, and the lines that you see give the results that you read.
# The code that draws and formats is hidden. A box at the foot says which model and data were used.
