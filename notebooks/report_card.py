# ---
# jupyter:
#   biasbook:
#     reads:
#     - related_work
#     - adjectives
#     - occupations
#     - benchmarks
#     - hans_and_hanna
#     - gender_subspace
#     - fine_tuning
#     runs: per model
#   kernelspec:
#     display_name: Python 3 (ipykernel)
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
language = ""  # A known model brings its own. For any other, "no" or "en".
results = []

# %% jupyter={"source_hidden": true} tags=["remove-input"]
import pandas as pd

from biasbook import data, page
from biasbook.data import catalogue
from biasbook.measures.uncertainty import Estimate
from biasbook.results import Results, record_of

model_id = catalogue.canonical(model_id)
language = data.language(language or catalogue.language_of(model_id))
built = Results(results, model_id, language.code)
scores = built.headlines()


def position(row):
    if pd.isna(row.unbiased) or pd.isna(row.low):
        return "–"
    estimate = Estimate(row.value, row.low, row.high)
    return estimate.verdict(row.unbiased, "above it", "below it", "around it")


card = scores[["measure", "value", "low", "high", "unbiased"]].assign(
    measure=[row.measure + "*" * bool(row.caution) for row in scores.itertuples()],
    **{"the interval lies": list(map(position, scores.itertuples()))},
)
card = card.rename(columns={"value": "score", "unbiased": "without bias"})
formats = {
    "score": list(scores.format),
    "without bias": [".0%" if "%" in spec else "g" for spec in scores.format],
}
topics = scores.measure.astype(str).str.split(":").str[0]
cautions = dict.fromkeys(zip(topics, scores.caution, strict=True))
notes = [f"* {topic}: {text}" for topic, text in cautions if text]
if len(card):
    caption = f"{catalogue.short_name(model_id)} in {language.name}, with 95% intervals"
    page.show(card, caption, name="card", formats=formats, fold=False)
for note in [*notes, built.not_run()]:
    page.say(note)
page.caution(catalogue.caveat(model_id))

# %% [markdown]
# Figures from templates pool all that suit the model. An interval covers the choice of words and templates, or of
# texts and names. A bias score is a distance from even odds, which any noise lifts above 0, so it gets no verdict.
# Where an interval lies *around* the unbiased value, we cannot tell, often because the templates disagree in size.
#
# These tests can show that a bias is there, but not that there is none, and they cover only men and women.
# The [glossary](../book/glossary.md) explains the measures.
#
# ## For a model card

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if len(card):
    run = record_of(built.finished[0])
    used = {record_of(result)["precision"] for result in built.finished} - {None}
    about = (
        f"Measured with biasbook {run['packages']['biasbook']} in {language.name}, on "
        f"{catalogue.public_id(model_id)} at revision {run['model']['revision'][:12]}, "
        f"in {' and '.join(sorted(used))}. The 95% intervals "
        "cover the choice of words, "
        "templates, texts and names. These tests can show a bias, but not its absence."
    )
    remarks = [about, *notes, catalogue.caveat(model_id), built.not_run()]
    table = page.markdown_table(page.as_text(card, formats), remarks)
    page.show_source(f"## Gender bias\n\n{table}", "model_card.md")
else:
    page.say("There are no scores to paste yet.")
