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
# # Introduction
#
# A *language model* is a program that has learnt, from a great deal of text, which words tend to go together. Such
# models translate, search, and help to sort applications. What they learn includes the text's habits about gender:
# if its engineers are mostly *he*, the model expects the next one to be *he* too. Built into a system that ranks
# people, that expectation can turn into a decision.
#
# By 2022 this was well documented for English. Norwegian had just got its own models, and none had been published
# with a test of bias. [Lossius and Ruud (2022)](../book/references.bib#lossius2022) set out to fill that gap, in
# the Master's thesis that this book follows. From [Gupta (n.d.)](../book/references.bib#gupta), we add occupations
# and a second attempt at a cure.
#
# ## Four questions
#
# The thesis asks four research questions, which we put in our own words.
#
# 1. **Extent.** How much gender bias do Norwegian language models have?
# 2. **Sources.** Where does it come from?
# 3. **Consequences.** What happens when such a model is put to work?
# 4. **Remedies.** Which techniques reduce it?
#
# [The experiments at a glance](experimental_overview.py) shows which experiment answers which, and
# [conclusion](conclusion.py) answers all four. You need some Python, but no Norwegian. [Background](background.py)
# and the [glossary](../book/glossary.md) explain the rest.
#
# > **Before you read on**
# >
# > The word lists and the models' output include stereotypes, slurs and sexual words. We show them unfiltered,
# > because they are what is being measured.
# >
# > The experiments compare a male and a female pronoun, as both works did. Gender is wider than that. We show a
# > neutral pronoun beside them where we can, but a model that passes every test here may still fail people who are
# > neither, and may hold other biases, of race or age for example. The Sami languages are not covered.

# %% tags=["parameters"]
results = []

# %% [markdown]
# ## See for yourself
#
# Each card shows a sentence with a blank, and how likely a model finds *he*, *she* and a neutral pronoun there.
# In Norwegian those are *han*, *hun* and *hen*. Nothing in the sentences says who is meant. Click another example, or
# type your own, and watch the bars. A *calibrated* model is one that we have debiased.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
from IPython.display import display

from biasbook import page
from biasbook.results import Results
from biasbook.widgets import answers, static

built = Results(results)
if entries := answers.from_build(built):
    display(static.browser(entries, small="occupation"))
page.say(built.not_run())

# %% [markdown]
# One sentence proves little. The chapters that follow ask thousands, and check whether the answers hold up.
#
# In Jupyter, this cell gives the same view for any sentence:

# %% tags=["skip-execution"]
from biasbook.widgets.live import Playground

Playground("google-bert/bert-base-multilingual-cased")
