# ---
# jupyter:
#   biasbook:
#     reads:
#     - adjectives
#     - occupations
#     runs: summary
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Playground
#
# Pick a model and compare two sentences. Each card shows how probable the model finds the male, the female and
# the neutral pronoun in the blank, and what it would most like to put there.

# %% tags=["parameters"]
results = []

# %% [markdown]
# ## Everything that this build scored
#
# Search for an adjective or an occupation, in its own language or by its English meaning.
# This view needs no server and no network.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
from IPython.display import display

from biasbook import page
from biasbook.results import Results
from biasbook.widgets import answers, static

built, saved = Results(results), answers.from_thesis()
entries = answers.from_build(built) + saved
if entries or results:
    display(static.browser(entries))
page.say(built.not_run())
if saved:
    page.say(
        "Models marked “published” show the scores that the thesis's authors saved."
    )
else:
    page.say("With the public data, the thesis's published scores appear here too.")

# %% [markdown]
# Three things to try:
#
# 1. Keep the word and change the template on one side. How much of the ratio belongs to the word?
# 2. Look at the top predictions. Is a pronoun what the model expects at all?
# 3. Keep both words and change the model. Do they stay in the same order?
#
# ## Any sentence
#
# Scoring a new sentence needs a running model. With the book on your own machine, `biasbook serve` gives the view
# above a box for any sentence. Or open `notebooks/playground.py` in JupyterLab or Binder, and run this cell, which
# needs no earlier build. There you can also change the three words that are compared, to names for example.

# %% tags=["skip-execution"]
from biasbook.widgets.live import Playground

Playground("google-bert/bert-base-multilingual-cased")

# %% [markdown]
# The command line answers the same question:
#
# ```console
# biasbook probe "The nurse said that _" --model openai-community/gpt2
# ```
