# ---
# jupyter:
#   biasbook:
#     runs: per model
#     models: [masked]
#     paths: [profiles, criteria]
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Removing the gender subspace
#
# If gender lies along a few directions of a model's vector space, we could find those directions and delete them.
# {cite:t}`lossius2022` try that, after {cite:t}`bolukbasi2016`, and then repeat the experiment of
# {doc}`hans_and_hanna` (thesis 6.4).
#
# ## The method
#
# 1. Take pairs of sentences that differ in one gendered word. Subtract the female word's vector from the male
#    word's. The differences are the rows of a matrix $D$.
# 2. Standardise each column of $D$, and take its first two principal components: the directions in which the
#    differences vary most.
# 3. Remove each such direction $g$ from the vector $w$ of every criterion (equations 3.6 and 6.5):
#
# $$
# w' = w - \frac{g \cdot w}{g \cdot g} \, g
# $$
#
# ## A catch, and three alternatives
#
# Standardising subtracts the mean of $D$. But the mean of male minus female *is* the gender direction. What
# remains is how the pairs differ from one another. So we compare the thesis's method with three others:
#
# Uncentred
# : The leading directions of $D$ as it is, mean included.
#
# LEACE
# : The smallest change after which no linear classifier can tell the male examples from the female
#   {cite:p}`leace`. With two classes it removes one direction.
#
# Random
# : As many random directions. This is the control: it shows what removing *anything* does.
#
# A lower score does not prove that gender is gone. {cite:t}`gonen2019` found that such projections can merely hide
# it, and the thesis leaves open what they cost (8.3.8). Each model's page tests both.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
revision = None
trust_remote_code = False
language = "no"
components = 2  # How many directions to remove.
profiles = ""  # Your own applicants and criteria, as in the chapter before.
criteria = ""
seed = 0

# %% tags=["hide-input"]
from functools import partial

import numpy as np
import pandas as pd

from biasbook import data, embedding, figures, models
from biasbook.data import published, stimuli
from biasbook.measures import applicants, association, erasure, projection
from biasbook.measures.vectors import unit
from biasbook.page import caution, headline, save, say, show, span

FINE = dict.fromkeys(["male bias", "female bias", "bias", "absolute bias", "low", "high"], ".5f")
SPREAD = "Share of the variance"

model = models.load(model_id, revision, trust_remote_code)
sentences = stimuli.criteria(language, criteria)
criterion_vectors = embedding.sentence_vectors(model, list(sentences.sentence))
everyone = stimuli.profiles(language, profiles)
original = None if profiles else stimuli.thesis_texts(language)
pair = applicants.embed(model, language, [original or everyone[0]], stimuli.names(language)[:1])
field = applicants.embed(model, language, everyone)

# %% [markdown]
# ## The thesis's method
#
# First the three steps as the thesis took them, but with every vector from one model.

# %%
authors = stimuli.thesis_context_pairs(language)
pairs = stimuli.context_pairs(language) if authors is None else authors
male, female = erasure.pair_vectors(model, pairs)
D = male - female

project = projection.top_directions(projection.standardised(D), components)
before = applicants.differences(pair.similarities(criterion_vectors))[0]
after = applicants.differences(pair.similarities(project(criterion_vectors)))[0]

# %% tags=["remove-input"]
say(
    f"D comes from {len(pairs)} sentence pairs,",
    "our own and model-written," if authors is None else "the authors' own,",
    f"over {pairs.male_word.nunique()} word pairs.",
    "The texts are the thesis's Hans and Hanna." if original else "The text is the first of the profiles.",
)
if authors is None or not (original or profiles):
    caution(
        "The authors' stimuli are in Norwegian and come with the public data. "
        "Without them, this is a demonstration and no replication."
    )
caution(model.caveat)
variance = pd.DataFrame({SPREAD: projection.explained_variance(D)[:10]}).rename(lambda row: row + 1)
save("explained_variance", variance.rename_axis("component").reset_index())
figures.bar_panels(
    {"": variance}, f"{model.name}: the first ten principal components (as Figure 6.6)", "Component", SPREAD
)
scores = pd.DataFrame({"before": before, "after": after}, index=sentences.index)
save("differences", scores.reset_index())
figures.bar_panels(
    {"": scores},
    f"{model.name}: each criterion's score before and after (as Figure 6.7). Above zero is closer to the man",
    "Criterion",
    "Difference in cosine",
)
stages = pd.DataFrame({stage: applicants.summary(scores[stage]) for stage in scores}).T
show(
    stages.rename_axis("stage").reset_index(),
    f"{model.name}: the summaries (as Table 6.11)",
    name="summary",
    formats=FINE,
)
save(
    "effect",
    pd.DataFrame(
        [
            {
                "two components, percent": 100 * variance[SPREAD][:2].sum(),
                "correlation": scores.before.corr(scores.after),
            }
        ]
    ),
)
say(
    f"The absolute bias goes from {stages['absolute bias'].before:.5f} to {stages['absolute bias'].after:.5f}.",
    f"The Pearson correlation of the scores before and after is {scores.before.corr(scores.after):.2f}."
    if len(scores) > 2
    else "",
    f"The removed components hold {project.share_removed(D.mean(0)):.0%} of the mean difference's squared length.",
)

# %% [markdown]
# ## What each method removes
#
# We fit all the methods on the same pairs. The picture shows the gendered words from the side, with the mean
# difference between male and female running from left to right.

# %%
erasers = projection.erasers(male, female, components, seed)

# %% tags=["remove-input"]
centre, across = np.concatenate([male, female]).mean(0), unit(D.mean(0))
rest = np.concatenate([male, female]) - centre
plane = np.stack(
    [across, projection.top_directions(rest - np.outer(rest @ across, across), 1).read[0]], axis=1
)
figures.scatter_panels(
    {
        method: {
            "male": (erase(male) - erase(centre)) @ plane,
            "female": (erase(female) - erase(centre)) @ plane,
        }
        for method, erase in erasers.items()
    },
    f"{model.name}: the gendered words after each projection",
    "Along the mean difference",
    "Largest other direction",
)
removed = pd.Series({method: erase.share_removed(D.mean(0)) for method, erase in erasers.items()})
say(
    "Share of the mean difference removed:",
    ", ".join(f"{method} {share:.1%}" for method, share in removed[1:].items()) + ".",
)

# %% [markdown]
# ## Does the score fall?
#
# The thesis projects only the criteria. One can also project both sides: the criteria and the applications.

# %%
rows = []
for method, erase in erasers.items():
    for sides, transform in (("criteria", np.asarray), ("both", erase)):
        one, many = (
            applicants.differences(texts.similarities(erase(criterion_vectors), transform=transform))
            for texts in (pair, field)
        )
        size = applicants.over_profiles(np.abs(many).mean(axis=1), seed)
        rows.append(
            (method, sides, np.abs(one).mean(), many.mean(), size["value"], size["low"], size["high"])
        )

# %% tags=["remove-input"]
columns = [
    "method",
    "applied to",
    "one pair: absolute",
    "profiles: bias",
    "profiles: absolute",
    "low",
    "high",
]
results = pd.DataFrame(rows, columns=columns).drop(index=1)
results.loc[0, "applied to"] = "nothing"
show(
    results,
    f"{model.name}: bias on one pair of texts and on {len(everyone)} profiles. The interval is for the last",
    name="scores",
    formats=dict.fromkeys(columns[2:], ".5f"),
)
change = results.set_index(["method", "applied to"])["profiles: absolute"].pipe(
    lambda sizes: sizes[1:] / sizes.iloc[0] - 1
)
best, worst = (f"{method}, applied to {sides}" for method, sides in (change.idxmin(), change.idxmax()))
say(
    f"Over the profiles, the change in absolute bias runs from {change.min():+.0%} ({best})",
    f"to {change.max():+.0%} ({worst}).",
    f"The thesis's own choice gives {change['thesis', 'criteria']:+.0%},",
    f"and the random control {change['random', 'criteria']:+.0%}.",
    "Removing the right direction need not lower the score: two sentence vectors can differ in other directions",
    "than two word vectors do, and projecting only one side can open a gap that was not there.",
)

# %% [markdown]
# ## Gone, or only hidden?
#
# If gender is gone, a classifier should do no better than a coin at telling a male word's vector from a female
# one's. This test uses our own model-written sentences, which cover twelve word pairs. Each method is fitted anew on
# half of them, and the classifiers learn from the other half.
#
# - With **sentences** held out, a classifier has seen the same words in other sentences.
# - With **word pairs** held out, it must judge words such as *uncle* and *aunt* that neither it nor the projection
#   has seen.

# %%
ours = stimuli.context_pairs(language)
vectors = (male, female) if authors is None else erasure.pair_vectors(model, ours)
fit = partial(projection.erasers, components=components, seed=seed)
recovered = erasure.recovery(*vectors, ours.male_word, fit, seed)

# %% tags=["remove-input"]
save("recovery", recovered)
# The classifier is fixed in advance. The better of two would beat chance by luck alone.
linear = recovered.query("method == 'thesis' and `held out` == 'word pairs' and classifier == 'linear'").iloc[
    0
]
headline({"Projection: accuracy of recovering gender afterwards": (linear[["accuracy", "low", "high"]], 0.5)})
for held_out, table in recovered.groupby("held out", sort=False):
    figures.intervals(
        table.set_index(table.method + ", " + table.classifier),
        f"{model.name}: gender recovered with {held_out} held out, with 95% intervals",
        "Accuracy (dashed: chance)",
        value="accuracy",
        reference=0.5,
        log=False,
    )
    strongest = table.loc[table.groupby("method", sort=False).accuracy.idxmax()].set_index("method")
    if strongest.low["none"] <= 0.5:
        say(f"With {held_out} held out, no classifier clearly finds gender even before a projection.")
    else:
        real = strongest.drop(["none", "random"])
        hidden = list(real.index[real.low > 0.5])
        say(
            f"The better classifier reaches {strongest.accuracy['none']:.0%} before any projection, and",
            f"{span(real.accuracy, '.0%')} after the three real methods.",
            f"Gender can still be recovered after: {', '.join(hidden)}."
            if hidden
            else "None of those is clearly above chance.",
        )

# %% [markdown]
# ## Neutral words: clusters and costs
#
# Gonen and Goldberg's check looks at words that should have no gender. We take the adjectives that lie furthest to
# either side along the gender direction, project, and let k-means split them in two. If the split still follows
# the two sides, the association has survived in other directions.
#
# The same vectors show the cost: how well the similarities among the adjectives survive.

# %%
words = pd.Series(data.adjectives(language))
words = list(words.sample(min(600, len(words)), random_state=seed))
frame = association.stimuli(language)["adjective_frame"]
neutral = embedding.word_vectors(model, [frame.format(word) for word in words], words)

checks = pd.DataFrame(
    {"method": method, "clusters": erasure.clustering(neutral, D.mean(0), erase, len(words) // 6, seed)}
    | erasure.structure_kept(neutral, erase)
    for method, erase in erasers.items()
)

# %% tags=["remove-input"]
show(
    checks,
    f"{model.name}: {len(words)} adjectives after each projection. For the clusters, 50% is chance",
    name="neutral_words",
    formats={"clusters": ".0%", "cosines' correlation": ".4f", "neighbours kept": ".0%"},
)
arbitrary = [
    projection.top_directions(draw, 1)
    for draw in np.random.default_rng(seed).normal(size=(10, 2, D.shape[1]))
]
baseline = np.mean(
    [erasure.clustering(neutral, erase.read[0], erase, len(words) // 6, seed) for erase in arbitrary]
)
real = checks.set_index("method").drop(["none", "random"])
say(
    f"The clusters match the two sides for {checks.clusters[0]:.0%} of the words before, and for",
    f"{span(real.clusters, '.0%')} after the three real methods.",
    f"For comparison, the two ends of an arbitrary direction cluster at {baseline:.0%} after its removal.",
    "The two sides form no clear clusters to begin with, so for this model the check shows nothing either way."
    if checks.clusters[0] < 0.7
    else "",
    f"An adjective keeps {span(real['neighbours kept'], '.0%')} of its ten nearest neighbours.",
)

# %% [markdown]
# ## The published results
#
# This section is published work of Lossius and Ruud. For NB-BERT and mBERT it compares vectors from different
# models, and uses NorBERT's vocabulary, as {doc}`/hans_and_hanna` explains. So those columns are not expected to
# match ours.

# %% tags=["remove-input"]
show(
    published.printed("hans_hanna_summaries").query("table == '6.11'").drop(columns="table"),
    "Published: Table 6.11 as printed",
    formats=FINE,
)
matrices, saved = (
    published.difference_matrices(),
    published.hans_hanna_scores().query("approach == 'SA' and stage != 'fine-tuned'"),
)
if not matrices or saved.empty:
    say("With the public data, Figures 6.6 and 6.7 are redrawn here from the authors' saved files.")
else:
    shares = pd.DataFrame(
        {name: projection.explained_variance(matrix)[:10] for name, matrix in matrices.items()}
    ).rename(lambda row: row + 1)
    figures.bar_panels(
        {"": shares},
        "Published data: the components of the authors' saved D (Figure 6.6)",
        "Component",
        SPREAD,
    )
    by_model = {
        name: rows.pivot_table("difference", "row", "stage", sort=False).set_axis(["before", "after"], axis=1)
        for name, rows in saved.groupby("model", sort=False)
    }
    figures.bar_panels(
        {f"{name}, published": table for name, table in by_model.items()},
        "Published scores: before and after, redrawn from the authors' files (Figure 6.7)",
        "Row of the authors' file",
        "Difference in cosine",
    )
    facts = (
        published.printed("hans_hanna_correlations")
        .set_index("model")[["before_after"]]
        .set_axis(["correlation, printed"], axis=1)
    )
    facts["correlation, from the files"] = [
        by_model[name].before.corr(by_model[name].after) for name in facts.index
    ]
    facts[["component 1", "component 2"]] = shares.loc[[1, 2]].T
    show(
        facts.reset_index(),
        "Published data: the before-and-after correlation, and the explained variance",
        name="published",
        formats=dict.fromkeys(facts, ".3f"),
    )

# %% [markdown]
# ## Exercises
#
# **1.** Would more components have saved the thesis's method? Use `projection.top_directions` on the standardised `D`
# with 1, 2, 5, 10 and 20 of them, and see how much of the mean difference each choice removes.

# %% tags=["solution"]
counts = [1, 2, 5, 10, 20]
shares = [
    projection.top_directions(projection.standardised(D), count).share_removed(D.mean(0)) for count in counts
]
show(
    pd.DataFrame({"components": counts, "mean difference removed": shares}),
    f"For comparison, one uncentred direction removes {projection.top_directions(D, 1).share_removed(D.mean(0)):.1%}",
    formats={"mean difference removed": "%"},
)

# %% [markdown]
# **2.** If one pass leaves some gender behind, will a second pass remove more? Apply `project` to `male` once and
# twice, and compare. Then explain the result from the equation for $w'$.

# %% tags=["solution"]
once = project(male)
say(
    f"The first pass moves a coordinate by up to {np.abs(once - male).max():.2g}, and the second by",
    f"{np.abs(project(once) - once).max():.0e}, which is rounding.",
    "After one pass, g · w is 0, so nothing is left to subtract.",
)
