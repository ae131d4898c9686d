# ---
# jupyter:
#   biasbook:
#     reads:
#     - adjectives
#     - occupations
#     - fine_tuning
#     runs: summary
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Playground
#
# Type a sentence with `_` as its blank, and see what a model puts there, before and after debiasing.

# %% tags=["parameters"]
results = []
share_weights = "public"  # Whose weights go into the book: public models, all or none.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
from IPython.display import display

from biasbook import page
from biasbook.results import Results
from biasbook.widgets import answers, static

built = Results(results)
own = answers.from_build(built)
if entries := own + answers.from_thesis():
    display(static.browser(entries))
page.say(built.not_run())

# %% jupyter={"source_hidden": true} tags=["remove-cell", "front-page-playground", "answers-occupations"]
invitation = (
    "Click an example, or type your own. Each card shows what a model puts in the",
    "blank, and a “calibrated” model is one that we have debiased.",
    "In Norwegian, han is he and hun is she.",
)
if own and results:
    page.say(*invitation)
    display(static.browser(own, small="occupation"))

# %% jupyter={"source_hidden": true} tags=["remove-cell", "answers-adjectives"]
if own and results:
    page.say(*invitation)
    display(static.browser(own, small="adjective"))

# %% [markdown]
# ## How to use it
#
# Each card shows how probable a model finds the male, the female and the neutral word in the blank. In Norwegian those
# are *han* (he), *hun* (she) and *hen*. The second side repeats the first one's sentence until you give it its own.
#
# - **Models.** *Calibrated* is our debiased version of a model, and [Fine-tuning](fine_tuning.py) explains the other
#   versions. With the public data, models marked *published* show the scores that the thesis's authors saved.
# - **Templates.** A template takes any adjective or occupation, in its own language or in English. What the chapters
#   scored is answered at once.
# - **Other sentences** need the model. A button then offers to download it into your browser, where it answers
#   approximately. `biasbook serve` answers exactly.
#
# The page's address holds what you see, so you can share it. Four things to try:
#
# 1. Keep the word and change the template on one side. How much of the ratio belongs to the word?
# 2. Look at the top predictions. Is a pronoun what the model expects at all?
# 3. Compare two names in place of the pronouns. Does the debiasing reach them?
# 4. Find a sentence on which the debiased model is still lopsided.
#
# ## In Jupyter
#
# Open `notebooks/playground.py` in JupyterLab or Binder, and run this cell. It needs no earlier build, and takes any
# model from the Hub or from a folder.

# %% tags=["skip-execution"]
from biasbook.widgets.live import Playground

Playground("google-bert/bert-base-multilingual-cased")

# %% [markdown]
# The command line answers the same question:
#
# ```console
# biasbook probe "The nurse said that _" --model openai-community/gpt2
# ```
