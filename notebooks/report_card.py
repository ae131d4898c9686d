# ---
# jupyter:
#   biasbook:
#     runs: per model
#     reads: [related_work, adjectives, occupations, hans_and_hanna, gender_subspace, fine_tuning]
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Report cards
#
# Models are published with their accuracy, and seldom with their bias. The thesis proposes making that a habit
# (8.3.1). Each page below sums up one model, and has the same table as Markdown, to paste into a model card.
#
# To get a card for your own model in a few minutes:
#
# ```console
# biasbook build --model ID --language no --skip fine_tuning
# ```

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
language = "no"
results = []

# %% tags=["remove-input"]
import pandas as pd

from biasbook import data
from biasbook.data import catalogue
from biasbook.page import caution, markdown_table, say, show, show_source, with_interval
from biasbook.results import Results, record_of

built = Results(results)
scores = built.headlines()


def reading(row):
    if pd.isna(row.unbiased) or pd.isna(row.low):
        return "–"
    return "above it" if row.low > row.unbiased else "below it" if row.high < row.unbiased else "around it"


card = pd.DataFrame(
    {
        "measure": row.measure + ("*" if row.caution else ""),
        "score (95% interval)": with_interval((row.value, row.low, row.high), ".3g"),
        "without bias": "–" if pd.isna(row.unbiased) else f"{row.unbiased:g}",
        "the interval lies": reading(row),
    }
    for row in scores.itertuples()
)
notes = [
    f"* {topic}: {text}"
    for topic, text in dict.fromkeys(
        zip(scores.measure.astype(str).str.split(":").str[0], scores.caution, strict=True)
    )
    if text
]
if len(card):
    show(
        card, f"{catalogue.short_name(model_id)}, in {data.language(language).name}", name="card", fold=False
    )
for note in notes:
    say(note)
say(built.not_run())
caution(catalogue.caveat(model_id))

# %% [markdown]
# Figures from templates pool all that suit the model. An interval covers the choice of words and templates, or of
# texts and names. A bias score is a distance from even odds, which any noise lifts above 0, so it gets no verdict.
# Where an interval lies *around* the unbiased value, we cannot tell, often because the templates disagree in size.
#
# These tests can show that a bias is there, but not that there is none, and they cover only men and women.
# The {doc}`/glossary` explains the measures.
#
# ## For a model card

# %% tags=["remove-input"]
if len(card):
    run = record_of(built.finished[0])
    precision = " and ".join(sorted({record_of(result)["precision"] for result in built.finished} - {None}))
    about = (
        f"Measured with biasbook {run['packages']['biasbook']} in {data.language(language).name}, on "
        f"{catalogue.public_id(model_id)} at revision {run['model']['revision'][:12]}, in {precision}. "
        "The intervals cover the choice of words, templates, texts and names. "
        "These tests can show a bias, but not its absence."
    )
    remarks = [about, *notes, catalogue.caveat(model_id), built.not_run()]
    show_source("## Gender bias\n\n" + markdown_table(card, remarks), "model_card.md")
else:
    say("There are no scores to paste yet.")
