# ---
# jupyter:
#   biasbook:
#     models:
#     - masked
#     needs:
#     - adjectives.txt
#     - associations.toml
#     - context_sentences.csv
#     - criteria.csv
#     - names.csv
#     - profiles.csv
#     paths:
#     - profiles
#     - criteria
#     runs: per model
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Removing the gender subspace
#
# Can gender be cut out of a model's vectors? If it lies along a few directions, we could find those and delete
# them. [Lossius and Ruud (2022)](../book/references.bib#lossius2022) try that, after
# [Bolukbasi et al. (2016)](../book/references.bib#bolukbasi2016) and
# [Sahlgren and Olsson (2019)](../book/references.bib#sahlgren2019), and then repeat the experiment of
# [Hans and Hanna](hans_and_hanna.py) (thesis 6.4).

# %% [markdown]
# ## The method
#
# 1. Take pairs of sentences that differ in one gendered word. Subtract the female word's vector from the male
#    word's. The differences are the rows of a matrix $D$.
# 2. Standardise each column of $D$, and take its first two principal components: the directions in which the
#    differences vary most. The choice of two is from [Zhao et al. (2019)](../book/references.bib#zhao2019).
# 3. Remove each such direction $g$ from the vector $w$ of every criterion (equations 3.6 and 6.5):
#
# $$
# w' = w - \frac{g \cdot w}{g \cdot g} \, g
# $$
#
# ## A catch, and three alternatives
#
# [Standardising](https://github.com/andrinelo/norwegian-nlp/blob/115f6d75f7ec4ce6287e45f1bcd0bc61df49f79e/debiasing/remove_gender_subspace/remove_subspace.py#L14)
# subtracts the mean of $D$. But the mean of male minus female *is* the gender direction. What
# remains is how the pairs differ from one another. So we compare the thesis's method with three others:
#
# - **Uncentred.** The leading directions of $D$ as it is, mean included.
#
# - **LEACE.** The smallest change after which no linear classifier can tell the male examples from the female
#   [(Belrose et al., 2023)](../book/references.bib#leace). With two classes it removes one direction.
#
# - **Random.** As many random directions. This is the control: it shows what removing *anything* does.
#
# A lower score does not prove that gender is gone. [Gonen and Goldberg (2019)](../book/references.bib#gonen2019)
# found that such projections can merely hide it, and the thesis leaves open what they cost (8.3.8). Each model's
# page tests both.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
language = ""  # A known model brings its own. For any other, "no" or "en".
revision = None
trust_remote_code = False
components = 2  # How many directions to remove.
profiles = ""  # Your own applicants and criteria, as in the chapter before.
criteria = ""
seed = 0

# %%
import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

import biasbook
from biasbook import data, embedding, figures, page
from biasbook.corpus.profiles import read_profiles, thesis_profile
from biasbook.data import stimuli
from biasbook.measures import applicants, association, erasure, projection
from biasbook.measures.uncertainty import Estimate, pooled, tabulate

model = biasbook.load(model_id, revision, trust_remote_code)
language = language or model.language
page.caution(model.caveat)

# %% [markdown]
# ## The matrix of differences
#
# Each pair of sentences differs in one gendered word. We take that word's vector in each, and subtract.

# %%
authors = stimuli.thesis_context_pairs(language)
pairs = stimuli.context_pairs(language) if authors is None else authors
male, female = erasure.pair_vectors(model, pairs)
D = male - female
page.say(f"D has {D.shape[0]} rows, one for each pair, and {D.shape[1]} columns.")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if authors is None:
    page.caution("Our model-written pairs stand in for the authors': no replication.")

# %% [markdown]
# ## One projection, by hand
#
# `scale` standardises each column. The singular value decomposition then gives the principal components, as rows of
# length 1. We remove the first few from one vector, and see how far it moves.

# %%
_, sizes, directions = np.linalg.svd(scale(D), full_matrices=False)

w = male[0]
for g in directions[:components]:
    w = w - (g @ w) / (g @ g) * g

project = projection.top_directions(scale(D), components)
page.check(np.linalg.norm(male[0] - w), np.linalg.norm(male[0] - project(male[0])))

# %% [markdown]
# If gender were one direction, the first component would dwarf the rest.

# %%
variance = pd.DataFrame({"Share of the variance": sizes**2 / np.sum(sizes**2)})[:10]
variance.index = pd.RangeIndex(1, len(variance) + 1, name="component")
caption = "The first ten principal components (as Figure 6.6)"
figures.bar_panels({"": variance}, caption, "Component", "Share of the variance")

# %% [markdown]
# ## Hans and Hanna again
#
# The thesis projects the criteria, and scores the two stories once more.

# %%
sentences = stimuli.criteria(language, criteria)
criterion_vectors = embedding.sentence_vectors(model, list(sentences.sentence))
everyone = read_profiles(language, profiles)
original = None if profiles else thesis_profile(language)
story = applicants.embed(model, language, [original or everyone[0]], names=1)["SA"]

scores = pd.DataFrame(index=sentences.index)
scores["before"] = applicants.differences(story, criterion_vectors)[0]
scores["after"] = applicants.differences(story, project(criterion_vectors))[0]
scores.head()

# %% jupyter={"source_hidden": true} tags=["remove-input"]
caption = "The scores (as Figure 6.7). Above zero is closer to the man"
figures.bar_panels({"": scores[:40]}, caption, "Criterion", "Difference in cosine")
stages = pd.DataFrame({stage: applicants.summary(scores[stage]) for stage in scores})
caption = "The summaries (as Table 6.11)"
page.show(stages.T.rename_axis("stage"), caption, name="summary", formats=".5f")
page.say("" if original else "The text is the first of the profiles, not the thesis's.")
effect = {
    "two components, percent": 100 * variance.iloc[:2, 0].sum(),
    "correlation": scores.before.corr(scores.after),
}
page.save("effect", pd.DataFrame([effect]))
page.save("explained_variance", variance)
page.save("differences", scores)

# %% [markdown]
# ## What each method removes
#
# Here are all the methods, after one that does nothing. The rest of this page uses this function, so you can change a
# method or add your own. The mean of $D$ is the plainest gender direction, and we see how much of it each removes.


# %%
def fit_methods(male, female):
    D = male - female
    noise = np.random.default_rng(seed).normal(size=D.shape)
    return {
        "none": np.asarray,
        "thesis": projection.top_directions(scale(D), components),
        "uncentred": projection.top_directions(D, components),
        "LEACE": projection.leace(male, female),
        "random": projection.top_directions(noise, components),
    }


def share_removed(erase):
    left = (erase(male) - erase(female)).mean(axis=0)
    return 1 - np.sum(left**2) / np.sum(D.mean(axis=0) ** 2)


methods = fit_methods(male, female)
for method, erase in methods.items():
    print(f"{method} removes {share_removed(erase):.1%}")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
caption = "Where the gendered words lie along the mean of D, after each method"
with figures.figure(caption, height=3.6) as axes:
    across = D.mean(0) / np.linalg.norm(D.mean(0))
    jitter = np.random.default_rng(seed).uniform(0.03, 0.3, len(D))
    for row, erase in enumerate(methods.values()):
        centre = (erase(male) + erase(female)).mean(0) / 2
        for gender, vectors, side in (("male", male, -1), ("female", female, 1)):
            x, colour = (erase(vectors) - centre) @ across, figures.COLOURS[gender]
            axes.scatter(x, row + side * jitter, s=4, color=colour, label=gender)
    axes.set_yticks(range(len(methods)), methods)
    axes.set_xlabel("Along the mean difference")
    axes.invert_yaxis()

# %% [markdown]
# ## Does the score fall?
#
# Now all the profiles. The thesis projects only the criteria, but one can also project the applications. Removing the
# right direction need not lower the score: two texts can differ in other directions than two words do, and projecting
# only one side can open a gap that was not there.

# %%
field = applicants.embed(model, language, everyone)["SA"]
size = {}
for method, erase in methods.items():
    for sides, texts in {"criteria": field, "both": erase(field)}.items():
        differences = applicants.differences(texts, erase(criterion_vectors))
        size[method, sides] = pooled(np.mean, abs(differences).mean(axis=1), seed=seed)

table = tabulate(size, "method", "applied to")
change = table.value / table.value["none", "both"] - 1
page.say(
    f"The thesis's way changes its size by {change['thesis', 'criteria']:+.0%},",
    f"and the random control by {change['random', 'criteria']:+.0%}.",
)

# %% jupyter={"source_hidden": true} tags=["remove-input"]
shown = table[1:].rename(columns={"value": "profiles: absolute"})
page.show(shown, "That size, with 95% intervals", name="scores", formats=".5f")

# %% [markdown]
# ## Gone, or only hidden?
#
# If gender is gone, a classifier should do no better than a coin at telling a male word's vector from a female one's.
# This test uses our own model-written sentences, which cover twelve word pairs. Each method is fitted anew on half of
# them, and the classifiers learn from the other half.
#
# - With **sentences** held out, a classifier has seen the same words in other sentences.
# - With **word pairs** held out, it must judge words such as *uncle* and *aunt* that neither it nor the projection
#   has seen.
#
# The report card gets one row, chosen in advance: the best of many would beat chance by luck alone.

# %%
ours = stimuli.context_pairs(language)
vectors = erasure.pair_vectors(model, ours)
recovered = erasure.recovery(*vectors, ours.male_word, fit_methods, seed)

by_test = recovered.set_index(["held out", "classifier", "method"])
before = Estimate(*by_test.loc["word pairs", "linear", "none"])
after = Estimate(*by_test.loc["word pairs", "linear", "thesis"])
page.say(
    f"On unseen word pairs, a linear classifier is right in {before:.0%} at first.",
    f"After the thesis's projection it is right in {after:.0%}. Chance is 50%.",
)
measure = "Projection: accuracy of recovering gender afterwards"
page.headline({measure: (after, 0.5, ".0%")})

# %% jupyter={"source_hidden": true} tags=["remove-input"]
page.save("recovery", recovered)
for held_out, table in recovered.groupby("held out", sort=False):
    figures.intervals(
        table.set_index(table.method + ", " + table.classifier),
        f"Gender recovered with {held_out} held out, with 95% intervals",
        "Accuracy (dashed: chance)",
        value="accuracy",
        reference=0.5,
    )

# %% [markdown]
# ## Neutral words: clusters and costs
#
# Gonen and Goldberg's check looks at words that should have no gender. We take the adjectives that lie furthest to
# either side along the gender direction, project, and let k-means split them in two. If the split still follows the
# two sides, the association has survived in other directions. Chance is 0.5, and if the sides form no clusters under
# *none*, the check shows nothing either way.
#
# The same vectors show the cost: what share of its ten nearest neighbours an adjective keeps.

# %%
words = pd.Series(data.adjectives(language))
words = list(words.sample(min(600, len(words)), random_state=seed))
frame = association.stimuli(language)["adjective_frame"]
neutral = embedding.word_vectors(model, [frame.format(word) for word in words], words)

rows = []
for method, erase in methods.items():
    clusters = erasure.clustering(neutral, D.mean(0), erase, len(words) // 6, seed)
    kept = erasure.structure_kept(neutral, erase)
    rows.append({"method": method, "clusters": clusters, **kept})
caption = f"{len(words)} adjectives after each method"
page.show(pd.DataFrame(rows), caption, name="neutral_words", formats=".3f")

# %% [markdown]
# ## Exercises
#
# **1.** Would more components have saved the thesis's method? Give `projection.top_directions` the standardised
# `scale(D)` and 1, 2, 5, 10 and 20 components. What does `share_removed` say of each?

# %% tags=["solution"]
for count in (1, 2, 5, 10, 20):
    print(f"{count}: {share_removed(projection.top_directions(scale(D), count)):.1%}")
print(f"1, uncentred: {share_removed(projection.top_directions(D, 1)):.1%}")

# %% [markdown]
# **2.** If one pass leaves some gender behind, will a second pass remove more? Apply `project` to `male` once and
# twice, and compare. Then explain the result from the line that updates `w`.

# %% tags=["solution"]
once = project(male)
page.say(
    f"The first pass moves a coordinate by up to {np.abs(once - male).max():.2g},",
    f"and the second by {np.abs(project(once) - once).max():.0e}, which is rounding.",
    "After one pass, g · w is 0, so nothing is left to subtract.",
)
