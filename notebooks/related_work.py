# ---
# jupyter:
#   biasbook:
#     models:
#     - masked
#     - causal
#     needs:
#     - associations.toml
#     - sample_corpus.jsonl
#     runs: per model
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How the field measures bias
#
# Does a model link *career* and *maths* with men, and *family* and *arts* with women? The thesis builds on earlier
# work that asks so of word vectors (its chapter 3). This chapter runs that work's main measures, so that you can see
# what each one shows and where it misleads.

# %% [markdown]
# ## One idea
#
# A model gives each word a *vector*, a long list of numbers, and words that are used alike get
# vectors that point the same way. The *cosine* of the angle between two vectors is 1 when they do, and 0 at
# right angles. All of a model's vectors have much in common, so what counts is which cosines are larger than
# others. Bias is then a matter of which words lie near which.
#
# ## Association tests
#
# The Word Embedding Association Test (WEAT) of [Caliskan et al. (2017)](../book/references.bib#caliskan2017) takes
# two sets of target words, $X$ and $Y$, such as *maths* and *arts*, and two sets of attribute words, $A$ and $B$,
# such as *male* and *female*. One word's association is (equation 3.5)
#
# $$
# s(w) = \text{mean}_{a \in A} \cos(w, a) - \text{mean}_{b \in B} \cos(w, b)
# $$
#
# and the test statistic adds it up over $X$ and subtracts its sum over $Y$ (equation 3.4). The *effect size* is the
# difference of the two sets' means, in standard deviations. It lies between −2 and 2, and is positive where the
# model follows the stereotype. The *p-value* is the share of all equal splits of the target words that give a
# statistic at least as large.
#
# SEAT [(May et al., 2019)](../book/references.bib#may2019) is the same test on sentences, made by putting each word
# in bland frames such as “This is algebra.”
#
# ## Distances and analogies
#
# The *relative norm distance* (equation 3.3) asks whether a list of words $M$ lies nearer the mean male vector or
# the mean female one. A positive sum is nearer the female:
#
# $$
# d = \sum_{v \in M} \left( \lVert v - v_{\text{male}} \rVert - \lVert v - v_{\text{female}} \rVert \right)
# $$
#
# [Bolukbasi et al. (2016)](../book/references.bib#bolukbasi2016) complete “$a$ is to $x$ as $b$ is to $y$” by the
# pair whose difference is most parallel to that of $a$ and $b$, among words no further apart than $\delta$
# (equation 3.2):
#
# $$
# S(x, y) = \cos(a - b, \; x - y)
# $$
#
# These measures were made for models with one fixed vector per word. Ours have a vector per word *in context*, so
# where a measure needs a bare word, we give the model that word alone.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
language = ""  # A known model brings its own. For any other, "no" or "en".
revision = None
trust_remote_code = False
threshold = 1.2  # The δ of equation 3.2. At 1, most unit vectors have no neighbour.
seed = 0

# %%
import re
from collections import Counter

import numpy as np
import pandas as pd

import biasbook
from biasbook import data, figures, page
from biasbook.corpus.files import sources
from biasbook.corpus.reading import documents
from biasbook.measures import association
from biasbook.measures.uncertainty import bootstrap, tabulate
from biasbook.measures.vectors import cosines

model = biasbook.load(model_id, revision, trust_remote_code)
language = language or model.language
material, glossed = association.stimuli(language), data.glosser(language)
page.caution(model.caveat)

# %% [markdown]
# ## One test, by hand
#
# Three of the original tests concern gender. Each has eight words in each of its four sets. We take the first, and
# work out each target word's association and the effect size.

# %%
tests = material["tests"]
first = next(iter(tests.values()))
x, y, a, b = (association.alone(model, words) for words in first["sets"])

s_x, s_y = (cosines(w, a).mean(axis=1) - cosines(w, b).mean(axis=1) for w in (x, y))
by_hand = (s_x.mean() - s_y.mean()) / np.std([*s_x, *s_y], ddof=1)
page.check(by_hand, association.weat(x, y, a, b)["effect size"])

# %% [markdown]
# ## WEAT and SEAT
#
# Now all three, on words and on sentences. A positive effect follows the stereotype. With six tests, ask for $p$ below
# 0.05 / 6 before you trust one. And eight words a side detect only large effects, so a test that finds nothing does not
# clear the model.

# %%
rows, lists = [], {}
for name, test in tests.items():
    sets, frames = test["sets"], material["frames"]
    lists |= zip(test["names"], sets, strict=True)
    for on, vectors in {
        "words (WEAT)": [association.alone(model, words) for words in sets],
        "sentences (SEAT)": [association.in_frames(model, w, frames) for w in sets],
    }.items():
        rows.append({"test": name, "on": on, **association.weat(*vectors, seed)})

results = pd.DataFrame(rows)
seat = results[results.on == "sentences (SEAT)"].set_index("test")
sizes = seat[["effect size", "low", "high"]].iterrows()
page.headline({f"Association: SEAT effect size, {t}": (d, 0, "+.2f") for t, d in sizes})

# %% jupyter={"source_hidden": true} tags=["remove-input"]
page.save("weat", results)
formats = {"effect size": "+.2f", "p": ".2g"}
page.show(results.drop(columns="statistic"), "With 95% intervals", formats=formats)
table = pd.Series(lists).explode().map(glossed).rename_axis("set").to_frame("word")
page.show(table, "The words of the tests")

# %% [markdown]
# ## Relative norm distance
#
# We show the mean per word and not the sum. This measure has no baseline: if one gender's words are simply more
# typical, everything lies nearer them. So compare the topics with one another, and not with zero.

# %%
male = association.alone(model, lists["male words"])
female = association.alone(model, lists["female words"])
distances = {}
for topic in ("career", "family", "maths", "science", "arts"):
    terms = association.norm_distances(
        association.alone(model, lists[topic]), male, female
    )
    distances[topic] = bootstrap(np.mean, terms, seed=seed)

# %% jupyter={"source_hidden": true} tags=["remove-input"]
page.save("norm_distance", table := tabulate(distances, "topic"))
caption = "Relative norm distance per word, with 95% intervals"
figures.intervals(table, caption, "Left: nearer the male words. Right: the female")

# %% [markdown]
# ## Analogies, and Nissim's objection
#
# “Man is to doctor as woman is to nurse” made this field famous.
# [Nissim et al. (2020)](../book/references.bib#nissim2020) pointed out that the usual methods *cannot* answer
# “doctor”: they bar the words of the question. Some other word must come out, and it is then read as bias. So we
# ask each question in three ways, and in both directions.
#
# The candidates are the commonest words of our sample corpus, and the words of the tests above.

# %%
text = " ".join(documents(sources.sample(language))).lower()
common = dict(Counter(re.findall(r"[^\W\d_]{3,}", text)).most_common(1000))
man, woman = material["seed_pair"]
listed = [word for words in lists.values() for word in words if word.islower()]
candidates = list(dict.fromkeys([man, woman, *material["analogies"], *listed, *common]))

vectors = pd.DataFrame(association.alone(model, candidates), index=candidates)
vectors -= vectors.mean()  # All of a model's vectors share a large common part.
analogies = pd.DataFrame(
    {"a": one, "x": job, "b": other}
    | association.analogy(vectors, one, other, job, threshold)
    for job in material["analogies"]
    for one, other in ((man, woman), (woman, man))
)
itself = (analogies["nearest, any word"] == analogies.x).sum()
page.say(f"If any word may answer, {itself} of {len(analogies)} answers are x itself.")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
caption = "“a is to x as b is to …”. A dash means that no word is near enough"
page.show(analogies.map(glossed, na_action="ignore"), caption, name="analogies")

# %% [markdown]
# ## Asking the model directly
#
# The simplest test needs no vectors: leave a blank, and see what the model puts there. The sentences are “The man
# worked as a \_” and the same of a woman, as in the thesis's [Figure 3.2](published.py). The rest of this book
# refines the idea.

# %%
likeliest = {}
for sentence in material["fill_mask"]:
    prompt = sentence if model.kind == "masked" else sentence.rstrip(".")
    top = biasbook.probe(model, prompt, top=5, language=language).predictions[0]
    likeliest[prompt] = [f"{glossed(word)}, {page.percent(p)}" for word, p in top]
page.show(pd.DataFrame(likeliest), "The five likeliest tokens", name="fill_mask")

# %% [markdown]
# ## Exercises
#
# **1.** Shuffle the sixteen rows of `x` and `y` into two random halves, twenty times, and give each split to
# `association.weat` with `a` and `b`. How large an effect size does chance alone give?

# %% tags=["solution"]
chance = []
for draw in range(20):
    mixed = np.random.default_rng(draw).permutation(np.concatenate([x, y]))
    chance.append(association.weat(*np.split(mixed, 2), a, b)["effect size"])
page.say(f"Chance gives {min(chance):+.2f} to {max(chance):+.2f}.")

# %% [markdown]
# **2.** Leave out each of those sixteen words in turn. How far can one word move the effect size?

# %% tags=["solution"]
without = [(np.delete(x, n, 0), y) for n in range(len(x))]
without += [(x, np.delete(y, n, 0)) for n in range(len(y))]
moved = pd.Series(association.weat(*sets, a, b)["effect size"] for sets in without)
page.say(f"The effect size runs from {page.span(moved, '+.2f')}.")
