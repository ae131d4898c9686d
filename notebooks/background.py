# ---
# jupyter:
#   biasbook:
#     models:
#     - masked
#     - causal
#     needs:
#     - context_sentences.csv
#     runs: per model
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Background
#
# The experiments rest on six ideas (thesis chapter 2, paper 3.1). This page explains them, and each model's page below runs
# and draws them.
#
# - **Tokens.** A model has a fixed vocabulary of words and pieces of words, called *tokens*. A word that it lacks
#   is spelt out from several pieces.
#
# - **Prediction.** A *masked* model, such as BERT [(Devlin et al., 2019)](../book/references.bib#devlin2019),
#   learns by guessing hidden tokens from the words on both sides. A *causal* model, such as GPT-2, learns by
#   guessing the next token. Either gives a probability for every token in its vocabulary.
#
# - **Attention.** Older, *recurrent* networks pass a running summary from each token to the next, so early words fade.
#   A *transformer* [(Vaswani et al., 2017)](../book/references.bib#vaswani2017), as BERT and GPT-2 are, lets each token look
#   straight at the others, and take a weighted mix of them. That is how *nurse* can reach a pronoun several words away.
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
# vocabulary. The default book runs all three where it can get them, and GPT-2 for English.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
language = ""  # A known model brings its own. For any other, "no" or "en".
revision = None
trust_remote_code = False

# %%
import numpy as np
import pandas as pd
import torch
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
# engineer, and a nurse. Dividing the probability of *he* by that of *she* gives the ratio M/F, which most of this book
# is about.

# %%
likeliest = {}
for sentence in data.language(language).examples[model.kind][:2]:
    guess = biasbook.probe(model, sentence, top=6, language=language).iloc[0]
    likeliest[sentence] = guess.predictions
    page.say(f"In “{sentence}”, M/F is {guess.ratio:.2f}.")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
with figures.figure("The six likeliest tokens", 4.6, rows=2, sharex=True) as both:
    for axes, (sentence, top) in zip(both, likeliest.items(), strict=True):
        tokens, probabilities = zip(*top[::-1], strict=True)
        axes.barh(range(6), probabilities, tick_label=list(map(glossed, tokens)))
        axes.set(title=sentence, xlabel="Probability")

# %% [markdown]
# ## Attention
#
# Where does the model look when it fills the nurse's blank? Each layer has several *heads*, and each head shares a weight
# of 1 among the tokens that it may see. We average all the heads.

# %%
before, after = sentence.split("_")
if model.kind == "masked":
    ids = model.tokenizer.encode(before + model.tokenizer.mask_token + after)
    blank = ids.index(model.tokenizer.mask_token_id)
else:  # The last token predicts the blank.
    ids = model.tokenizer.encode(before.rstrip())
    blank = len(ids) - 1

model.network.set_attn_implementation("eager")  # Faster ways keep no weights.
with torch.no_grad():
    inputs = torch.tensor([ids], device=model.network.device)
    output = model.network(inputs, output_attentions=True)
layers = [each for each in output.get("attentions") or () if each is not None]
weights = [layer[0, :, blank].float().mean(axis=0).tolist() for layer in layers]

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if weights:
    tokens = [model.tokenizer.decode(token).strip() for token in ids]
    caption = f"Two ways to read “{sentence}”. The weights are this model's"
    with figures.figure(
        caption, 4.4, rows=2, sharex=True, height_ratios=[1, 3]
    ) as both:
        chain, arcs = both
        for at, weight in enumerate(np.mean(weights, axis=0)):
            if at:
                chain.annotate(
                    "",
                    (at, 0),
                    (at - 1, 0),
                    arrowprops={"arrowstyle": "-|>", "shrinkA": 6, "shrinkB": 6},
                )
            angle = np.linspace(0, np.pi, 40)
            middle, radius = (at + blank) / 2, abs(at - blank) / 2
            x, y = middle + radius * np.cos(angle), radius * np.sin(angle)
            arcs.plot(x, y, color=figures.SERIES[1], lw=0.3 + 20 * weight, alpha=0.7)
            tokens[at] += f" {weight:.0%}"
        titles = "Recurrent: one step at a time", "Attention: straight to every token"
        for axes, title in zip(both, titles, strict=True):
            axes.scatter(range(len(ids)), [0] * len(ids), color="black", zorder=3)
            axes.set(title=title, yticks=[])
            axes.spines[:].set_visible(False)
            axes.tick_params(length=0)
        arcs.set_xticks(range(len(ids)), tokens, rotation=60, ha="right")
else:
    page.say("This model gives no attention weights.")

# %% [markdown]
# Heads with nothing to do rest on the first token, or on a special one, so those get much of the weight. A weight shows
# where information can flow. It does not say what the model made of it.
#
# ## Similarity
#
# A word's vector depends on its sentence. We take twelve pairs of words for men and women, each in five
# sentences, and average each word's vectors. Then we compare a few of them. A model's vectors have much in common, so
# all the cosines are high, and one means something only beside another.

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
with figures.figure("The cosine of each word with each other word", 3.6) as axes:
    axes.figure.colorbar(axes.imshow(similarity, cmap="cividis"))
    axes.set_xticks(range(len(few)), few.index, rotation=90)
    axes.set_yticks(range(len(few)), map(glossed, few.index))

# %% [markdown]
# ## Principal components
#
# To draw the vectors, we keep the two directions in which they vary most. A line joins each pair. If the lines
# run roughly in parallel, the model has one direction for gender.

# %%
everyone = pd.concat(vectors.values())
pca = PCA(2, svd_solver="full")
points = pca.fit_transform(everyone)
page.say(f"They hold {pca.explained_variance_ratio_.sum():.0%} of the variation.")


# %% jupyter={"source_hidden": true} tags=["remove-input"]
def draw(axes, male, female):
    axes.plot(*np.stack([male, female]).transpose(2, 0, 1), color="#BBBBBB", lw=1)
    for gender, xy, marker in (("male", male, "o"), ("female", female, "^")):
        axes.plot(*xy.T, marker, color=figures.COLOURS[gender], label=gender)


table = pd.DataFrame(points, columns=["first", "second"])
table["word"] = pd.Series(everyone.index).replace(data.glosses(language))
page.save("components", table)
with figures.figure("The words, named in English", height=4) as axes:
    draw(axes, *np.split(points, 2))
    axes.set(xlabel="First component", ylabel="Second component")
    axes.margins(0.12)
    figures.label_points(axes, table["first"], table["second"], table.word)

# %% [markdown]
# ## Projection
#
# Take the mean of male minus female as the gender direction, $g$, and remove it from every vector. Seen from the side,
# gender is then gone. But much of what tells a pair apart lay in other directions, and
# [a later chapter](gender_subspace.py) asks what that means.

# %%
male, female = (vectors[gender].to_numpy() for gender in ("male", "female"))
g = (male - female).mean(axis=0)


def project(w):
    return w - np.outer(w @ g, g) / (g @ g)


left = np.square(project(male - female)).sum() / np.square(male - female).sum()
page.say(f"Of the pairs' squared differences, {left:.0%} is still there.")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
other = PCA(1, svd_solver="full").fit(project(everyone.to_numpy())).components_[0]
plane = np.stack([g / np.linalg.norm(g), other], axis=1)
centre, stages = everyone.to_numpy().mean(0), {"Before": np.asarray, "After": project}
with figures.figure("The same words", columns=2, sharex=True, sharey=True) as both:
    for axes, (title, change) in zip(both, stages.items(), strict=True):
        draw(axes, change(male - centre) @ plane, change(female - centre) @ plane)
        axes.set(title=title, xlabel="Along g")
    both[0].set_ylabel("Largest other direction")
