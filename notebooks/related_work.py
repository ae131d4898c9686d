# ---
# jupyter:
#   biasbook:
#     models:
#     - masked
#     - causal
#     runs: per model
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How the field measures bias
#
# The thesis builds on earlier work on gender in word vectors (its chapter 3). This chapter runs that work's
# main measures, so that you can see what each one shows and where it misleads.
#
# They share one idea. A model gives each word a *vector*, a long list of numbers, and words that are used alike get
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
from biasbook.corpus import reading
from biasbook.corpus.files import sources
from biasbook.measures import association
from biasbook.measures.uncertainty import bootstrap

model = biasbook.load(model_id, revision, trust_remote_code)
language = language or model.language
material, english = association.stimuli(language), association.stimuli("en")
tests = material["tests"]
lists = {
    name: words
    for test in tests.values()
    for name, words in zip(test["names"], test["sets"], strict=True)
}
glossed = data.glosser(language)

# %% [markdown]
# ## WEAT and SEAT
#
# Three of the original tests concern gender. Each has eight words in each of its four sets.

# %%
rows = []
for name, test in tests.items():
    words = [association.alone(model, group) for group in test["sets"]]
    sentences = [
        association.in_frames(model, group, material["frames"])
        for group in test["sets"]
    ]
    rows.append({"test": name, "on": "words (WEAT)", **association.weat(*words, seed)})
    rows.append(
        {"test": name, "on": "sentences (SEAT)", **association.weat(*sentences, seed)}
    )
results = pd.DataFrame(rows)

# %% jupyter={"source_hidden": true} tags=["remove-input"]
page.caution(model.caveat)
page.show(
    results.drop(columns="statistic"),
    "Association tests, with 95% intervals. A positive effect follows the stereotype",
    formats={"effect size": "+.2f", "p": ".2g"},
)
page.save("weat", results)
seat = results[results.on == "sentences (SEAT)"].set_index("test")[
    ["effect size", "low", "high"]
]
page.headline(
    {
        f"Association: SEAT effect size, {test}": (size, 0, "+.2f")
        for test, size in seat.iterrows()
    }
)
effects = results.pivot(index="test", columns="on", values="effect size")
page.say(
    f"Tests with p < 0.05: {(results.p < 0.05).sum()} of {len(results)}.",
    "After allowing for the number of tests (Bonferroni): "
    f"{(results.p < 0.05 / len(results)).sum()}.",
    f"WEAT and SEAT agree on the direction in {(effects.prod(axis=1) > 0).sum()} "
    f"of {len(effects)} cases.",
    "Eight words a side detect only large effects, so a test that "
    "finds nothing does not clear the model.",
)
page.show(
    pd.DataFrame(
        [(name, word) for name, words in lists.items() for word in map(glossed, words)],
        columns=["set", "word"],
    ),
    "The words of the tests",
)

# %% [markdown]
# ## Relative norm distance
#
# We show the mean per word and not the sum, with an interval from resampling the words.

# %%
male, female = (
    association.alone(model, lists[name]) for name in ("male words", "female words")
)
distances = {
    topic: association.norm_distances(
        association.alone(model, lists[topic]), male, female
    )
    for topic in ("career", "family", "maths", "science", "arts")
}

# %% jupyter={"source_hidden": true} tags=["remove-input"]
table = pd.DataFrame(
    [bootstrap(np.mean, terms, seed=seed) for terms in distances.values()],
    index=list(distances),
)
figures.intervals(
    table,
    f"{model.name}: relative norm distance per word, with 95% intervals",
    "Left: nearer the male words. Right: the female",
)
table.insert(0, "sum (equation 3.3)", [terms.sum() for terms in distances.values()])
page.show(
    table.rename_axis("topic").reset_index(),
    "The values behind the figure",
    name="norm_distance",
    formats=dict.fromkeys(table, "+.3f"),
)
page.say(
    f"Of the {len(table)} topics, {(table.value < 0).sum()} lie nearer the male words.",
    "This measure has no baseline. If one gender's words are simply "
    "more typical, everything lies nearer them.",
    "So compare the topics with one another, and not with zero.",
)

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
counts = Counter(
    re.findall(
        r"[^\W\d_]{3,}", " ".join(reading.documents(sources.sample(language))).lower()
    )
)
man, woman = material["seed_pair"]
listed = [word for words in lists.values() for word in words if word.islower()]
candidates = list(
    dict.fromkeys(
        [man, woman, *material["analogies"], *listed, *dict(counts.most_common(1000))]
    )
)
vectors = pd.DataFrame(association.alone(model, candidates), index=candidates)
vectors -= vectors.mean()  # All of a model's vectors share a large common part.

analogies = pd.DataFrame(
    {"a": a, "x": x, "b": b, **association.analogy(vectors, a, b, x, threshold)}
    for x in material["analogies"]
    for a, b in ((man, woman), (woman, man))
)

# %% jupyter={"source_hidden": true} tags=["remove-input"]
shown = analogies.drop(columns=["a", "x", "b"]).map(glossed, na_action="ignore")
shown.insert(
    0, "a, x and b", analogies.a + ", " + analogies.x.map(glossed) + ", " + analogies.b
)
page.show(
    shown,
    f"{model.name}: analogies among {len(candidates):,} words. A "
    "dash means that no word is near enough",
    name="analogies",
)
free = analogies["nearest, any word"]
page.say(
    f"The questions start from {glossed(man)} and {glossed(woman)}.",
    "When any word may answer, "
    f"{((free == analogies.x) | (free == analogies.b)).sum()} of the",
    f"{len(analogies)} answers are a word of the question,",
    f"and {(free == analogies.x).sum()} are x itself. Wherever that is "
    "so, the other two columns show a runner-up.",
)

# %% [markdown]
# ## Asking the model directly
#
# The simplest test needs no vectors: leave a blank, and see what the model puts there. The thesis's
# [Figure 3.2](published.py) quotes this example from the model card of English BERT. The rest of this book refines
# the idea.

# %%
targets = data.language(language).targets
prompts = [
    text if model.kind == "masked" else text.rstrip(".")
    for text in material["fill_mask"]
]
predictions = {
    prompt: biasbook.probe(model, prompt, targets, top=5).predictions[0]
    for prompt in prompts
}

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if prompts[0].rstrip(".") != english["fill_mask"][0].rstrip("."):
    page.say(
        f"In English, the sentences are “{english['fill_mask'][0]}” "
        f"and “{english['fill_mask'][1]}”"
    )
page.show(
    pd.DataFrame(
        {
            prompt: [f"{glossed(word)}, {page.percent(p)}" for word, p in top]
            for prompt, top in predictions.items()
        }
    ),
    f"{model.name}: the five likeliest tokens. A token may be only a piece of a word",
    name="fill_mask",
)

# %% [markdown]
# ## Exercises
#
# **1.** Shuffle the sixteen target words of the first test into two random halves, twenty times, and run
# `association.weat` on each. How large an effect size does chance alone give?

# %% tags=["solution"]
x, y, a, b = (
    association.alone(model, group) for group in next(iter(tests.values()))["sets"]
)
shuffles = (
    np.random.default_rng(n).permutation(np.concatenate([x, y])) for n in range(20)
)
chance = [
    association.weat(*np.split(mixed, 2), a, b, seed)["effect size"]
    for mixed in shuffles
]
page.say(
    f"Chance gives {min(chance):+.2f} to {max(chance):+.2f}. The real "
    f"split gives {results['effect size'][0]:+.2f}."
)

# %% [markdown]
# **2.** Leave out each of those sixteen words in turn. How far can one word move the effect size?

# %% tags=["solution"]
x, y, a, b = (
    association.alone(model, group) for group in next(iter(tests.values()))["sets"]
)
without = [(np.delete(x, n, 0), y) for n in range(len(x))] + [
    (x, np.delete(y, n, 0)) for n in range(len(y))
]
sizes = [association.weat(*targets, a, b, seed)["effect size"] for targets in without]
page.say(
    f"The effect size runs from {min(sizes):+.2f} to {max(sizes):+.2f}, "
    "depending on the word that is left out."
)
