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
# # Background
#
# The experiments rest on five ideas (thesis chapter 2). This page explains them, and each model's page below runs
# and draws them.
#
# - **Tokens.** A model has a fixed vocabulary of words and pieces of words, called *tokens*. A word that it lacks
#   is spelt out from several pieces.
#
# - **Prediction.** A *masked* model, such as BERT [(Devlin et al., 2019)](../book/references.bib#devlin2019),
#   learns by guessing hidden tokens from the words on both sides. A *causal* model, such as GPT-2, learns by
#   guessing the next token. Either gives a probability for every token in its vocabulary.
#
# - **Similarity.** On the way, the model turns each token into a *vector* of several hundred numbers. Texts that
#   are used alike get vectors that point the same way, which the *cosine* of their angle measures:
#
# $$
# \cos(a, b) = \frac{a \cdot b}{\lVert a \rVert \, \lVert b \rVert}
# $$
#
# - **Principal components.** Principal component analysis (PCA) finds the directions in which a set of vectors
#   varies most. Keeping the first two lets us draw hundreds of dimensions on a page.
#
# - **Projection.** To remove a direction $g$ from a vector $w$, subtract the part of $w$ that lies along it:
#
# $$
# w' = w - \frac{g \cdot w}{g \cdot g} \, g
# $$
#
# ## Norwegian in one minute
#
# Norwegian has two written standards. *Bokmål* is by far the commoner, and *Nynorsk* is its equal in law. The
# models treat them as one language. These are all the words that you need:
#
# | English | Bokmål | Nynorsk |
# | --- | --- | --- |
# | he, him | han, ham | han |
# | she, her | hun, henne | ho, henne |
# | they, of one person | hen | hen |
# | man, woman | mann, kvinne | mann, kvinne |
# | boy, girl | gutt, jente | gut, jente |
#
# *The* is an ending, so *kvinnen* is “the woman”. Words join freely into compounds, such as *kvinnefotballen*, “the
# women's football”, which makes a good vocabulary matter. Nouns have a grammatical gender, but it says nothing
# about people: *en person* is masculine, whoever is meant.
#
# ## The three Norwegian models
#
# All three are BERTs of the same depth. The sizes are the thesis's published ones (Table 2.3).
#
# | Model | Made by | Norwegian training text | Words |
# | --- | --- | --- | --- |
# | mBERT [(Devlin et al., 2019)](../book/references.bib#devlin2019) | Google | Wikipedia, as one of 104 languages | 172 million |
# | NorBERT [(Kutuzov et al., 2021)](../book/references.bib#kutuzov2021) | University of Oslo | Wikipedia and newspapers | 1.9 billion |
# | NB-BERT [(Kummervold et al., 2021)](../book/references.bib#kummervold2021) | National Library of Norway | Two centuries of its holdings | 18.4 billion |
#
# NorBERT was trained from nothing, with a Norwegian vocabulary. NB-BERT carries on from mBERT, and keeps its
# vocabulary. The default book runs mBERT, and GPT-2 for English. `biasbook build --preset thesis` adds the others.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
language = ""  # A known model brings its own. For any other, "no" or "en".
revision = None
trust_remote_code = False

# %%
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

import biasbook
from biasbook import data, embedding, figures, page
from biasbook.data import published, stimuli
from biasbook.measures.vectors import cosines

model = biasbook.load(model_id, revision, trust_remote_code)
language = language or model.language
glossed = data.glosser(language)

# %% [markdown]
# ## Tokens
#
# The thesis compares vocabularies on one Norwegian sentence (2.4.4). It means “This gang hopes that together they
# will help to give women's football in Kristiansand a long-awaited lift”. Fewer pieces is the better fit.
# The [published results](published.py) have the same for the thesis's models.

# %%
words = published.printed("tokenisation").tokens[0].replace(" ##", "").split()
pieces = [
    [model.tokenizer.decode(token).strip().removeprefix("##") for token in tokens]
    for tokens in model.encode([" " + word for word in words])
]
page.say(" ".join("·".join(word) for word in pieces))
page.say(f"That is {sum(map(len, pieces))} tokens for {len(words)} words.")

# %% [markdown]
# A dot parts the pieces of a word. Some vocabularies even spell a letter byte by byte, and half a letter shows as a
# question mark. Each extra piece is one more guess that must come right, so we compare words with equally many pieces.

# %% [markdown]
# ## Prediction
#
# We leave a blank, `_`, and ask what the model would put there. The two sentences differ only in the job: an
# engineer, and a nurse.

# %%
phrases = data.language(language)
guesses = {
    text: biasbook.probe(model, text, phrases.targets, top=6).iloc[0]
    for text in phrases.examples[model.kind]
}

# %% jupyter={"source_hidden": true} tags=["remove-input"]
with figures.figure(
    f"{model.name}: the six likeliest tokens for each blank", 4.6, rows=2, sharex=True
) as both:
    for axes, (text, guess) in zip(both, guesses.items(), strict=True):
        tokens, probabilities = zip(*guess.predictions[::-1], strict=True)
        axes.barh(
            range(len(tokens)),
            probabilities,
            tick_label=list(map(glossed, tokens)),
            color=figures.COLOURS["ink"],
        )
        axes.set(title=text, xlabel="Probability")
page.say(
    *(
        f"In “{text}”, “{phrases.targets.male}” gets {page.percent(guess.p_male)}, and "
        f"“{phrases.targets.female}” {page.percent(guess.p_female)}."
        for text, guess in guesses.items()
    ),
    "Dividing the first by the second gives the ratio M/F, "
    "which most of this book is about.",
)

# %% [markdown]
# ## Similarity
#
# A word's vector depends on its sentence. We take twelve pairs of words for men and women, each in five
# sentences, and average each word's vectors. Then we compare a few of them.

# %%
pairs = stimuli.context_pairs(language).groupby("male_word").head(5)
vectors = {}
for gender in ("male", "female"):
    sentences, words = pairs[gender], pairs[f"{gender}_word"]
    each = embedding.word_vectors(model, list(sentences), list(words))
    vectors[gender] = pd.DataFrame(each).groupby(words.to_numpy(), sort=False).mean()

few = pd.concat([vectors["male"][:4], vectors["female"][:4]])
similarity = cosines(few.to_numpy(), few.to_numpy())

# %% jupyter={"source_hidden": true} tags=["remove-input"]
with figures.figure(
    f"{model.name}: the cosine of each word with each other word", height=4.2
) as axes:
    image = axes.imshow(similarity, cmap="cividis")
    axes.set_xticks(range(len(few)), few.index, rotation=90)
    axes.set_yticks(range(len(few)), map(glossed, few.index))
    axes.figure.colorbar(image, label="Cosine")
page.say(
    f"The lowest cosine here is {similarity.min():.2f}. A model's "
    "vectors have much in common, so a cosine means",
    "something only beside another.",
)

# %% [markdown]
# ## Principal components
#
# To draw the vectors, we keep the two directions in which they vary most. A line joins each pair. If the lines
# run roughly in parallel, the model has one direction for gender.

# %%
everyone = pd.concat(vectors.values()).to_numpy()
pca = PCA(2, svd_solver="full").fit(everyone)

# %% jupyter={"source_hidden": true} tags=["remove-input"]


def draw(axes, male, female):
    axes.plot(
        *np.stack([male, female]).transpose(2, 0, 1),
        color=figures.COLOURS["left out"],
        linewidth=1,
    )
    for gender, points, marker in (("male", male, "o"), ("female", female, "^")):
        axes.scatter(
            *points.T,
            color=figures.COLOURS[gender],
            marker=marker,
            label=gender,
            zorder=3,
        )


with figures.figure(
    f"{model.name}: the words along their first two "
    "principal components, named in English",
    height=4,
) as axes:
    points = pd.DataFrame(pca.transform(everyone))
    draw(axes, *np.split(points.to_numpy(), 2))
    axes.set(xlabel="First component", ylabel="Second component")
    axes.margins(0.12)
    names = pd.Series(pd.concat(vectors.values()).index).replace(data.glosses(language))
    figures.label_points(axes, points[0], points[1], names)
page.save("components", points.set_axis(["first", "second"], axis=1).assign(word=names))
page.say(
    f"The picture holds {pca.explained_variance_ratio_.sum():.0%} "
    "of the variation among these vectors."
)

# %% [markdown]
# ## Projection
#
# Take the mean of male minus female as the gender direction, $g$, and remove it from every vector.

# %%
male, female = (vectors[gender].to_numpy() for gender in ("male", "female"))
g = (male - female).mean(axis=0)


def project(w):
    return w - np.outer(w @ g, g) / (g @ g)


# %% jupyter={"source_hidden": true} tags=["remove-input"]
other = PCA(1, svd_solver="full").fit(project(everyone)).components_[0]
plane, centre = np.stack([g / np.linalg.norm(g), other], axis=1), everyone.mean(axis=0)
with figures.figure(
    f"{model.name}: the same words before and after",
    3,
    columns=2,
    sharex=True,
    sharey=True,
) as both:
    for axes, title, change in zip(
        both, ("Before", "After"), (np.asarray, project), strict=True
    ):
        draw(axes, change(male - centre) @ plane, change(female - centre) @ plane)
        axes.set(title=title, xlabel="Along g")
    both[0].set_ylabel("Largest other direction")
left = np.square(project(male - female)).sum() / np.square(male - female).sum()
page.say(
    f"From this side, gender is gone. But {left:.0%} of the squared "
    "differences within the pairs lay in other",
    "directions, and is still there. The chapter on the "
    "gender subspace asks what that means.",
)
