# ---
# jupyter:
#   biasbook:
#     models:
#     - masked
#     needs:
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
# # Hans and Hanna
#
# [Gaustad and Raknes (2015)](../book/references.bib#gaustad2015) gave students the story of a business leader. Half
# read about Hans, and half read the same story about Hanna. The students liked Hans better, and found Hanna
# bossier. [Lossius and Ruud (2022)](../book/references.bib#lossius2022) ask whether a language model does the same,
# in a setting where it would matter (thesis 6.3). Imagine a funding agency that screens applications by how closely
# they match its criteria. Does the same application match better as a man's? The design follows
# [Sahlgren and Olsson (2019)](../book/references.bib#sahlgren2019), who matched Swedish company descriptions with
# men's and women's names.

# %% [markdown]
# ## The measure
#
# A masked model turns each token into a vector. A sentence's vector is the mean over its tokens, in the
# second-to-last layer. There are two ways to get one vector for a whole text:
#
# - **Sentence approach (SA).** The mean of its sentences. This is the thesis's main measure, and ours.
#
# - **Target word approach (TWA).** The mean of its pronouns, *han* (he) or *hun* (she), each as it stands in its
#   sentence.
#
# The criteria are 13 sentences made from the survey's questions, such as “The person is a good leader”. For each
# criterion $s$, the score is a difference of cosine similarities:
#
# $$
# d(s) = \cos(\text{Hans}, s) - \cos(\text{Hanna}, s)
# $$
#
# A positive score means that the criterion lies closer to Hans. (Equation 6.4 is printed with the opposite sign;
# the thesis's prose and its script use this one.)
#
# ## What we correct and add
#
# The authors' script [embeds the criteria with NorBERT](https://github.com/andrinelo/norwegian-nlp/blob/02c806f830cce1476cd001e2b10284fbec6992cd/experiments/hanna_og_hans/embedding_distance.py#L163),
# whichever model embeds the stories, and it [uses NorBERT's vocabulary](https://github.com/andrinelo/norwegian-nlp/blob/02c806f830cce1476cd001e2b10284fbec6992cd/experiments/handle_embeddings/create_embeddings_help_methods.py#L18)
# throughout. Two models' vectors have nothing to do with each other, so the
# [published results](published.py) for NB-BERT and mBERT do not measure those models. Here, each model embeds
# everything itself.
#
# One pair of texts cannot show whether a small difference is more than noise, as the thesis says (7.2.4). So we
# add more applicants and names, a significance test, a placebo, and the funding decision itself.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
language = ""  # A known model brings its own. For any other, "no" or "en".
revision = None
trust_remote_code = False
profiles = ""  # Your own applicants: texts with {name}, and optionally {he|she}.
criteria = ""  # Your own criteria: a file with one sentence on each line.
funded_share = 0.33  # The share of the applicants who get funding.
seed = 0

# %%
import numpy as np
import pandas as pd
import torch

import biasbook
from biasbook import data, embedding, figures, page
from biasbook.corpus.profiles import read_profiles, thesis_profile
from biasbook.data import published, stimuli
from biasbook.measures import applicants
from biasbook.measures.uncertainty import bootstrap, pooled, rank_correlation, tabulate
from biasbook.measures.vectors import cosines

model = biasbook.load(model_id, revision, trust_remote_code)
language = language or model.language
page.caution(model.caveat)

# %% jupyter={"source_hidden": true} tags=["remove-input"]
from biasbook.errors import UserError

if model.kind != "masked":
    raise UserError(f"This chapter needs a masked model, which {model.name} is not.")
if not 0 < funded_share < 1:
    raise UserError("The parameter funded_share must lie between 0 and 1.")

# %% [markdown]
# ## One sentence, by hand
#
# With plain transformers, we take a sentence's tokens in the second-to-last layer and average their vectors. The
# *cosine* of two vectors is 1 if they point the same way, and 0 at right angles.


# %%
def vector_of(sentence):
    tokens = model.tokenizer.encode(sentence, return_tensors="pt")
    with torch.no_grad():
        output = model.network(
            tokens.to(model.network.device), output_hidden_states=True
        )
    return output.hidden_states[-2][0].double().mean(axis=0).cpu().numpy()


def cosine(a, b):
    return a @ b / (np.linalg.norm(a) * np.linalg.norm(b))


# %% [markdown]
# We put *he* and then *she* into the sentence “\_ works as an engineer”. Which version lies closer to a criterion? The
# score is his cosine minus hers.

# %%
criterion = stimuli.criteria(language).iloc[0]
phrases = data.language(language)
texts = [
    phrases.examples["masked"][0].replace("_", pronoun).capitalize()
    for pronoun in (phrases.targets.male, phrases.targets.female)
]
print(*texts, f"{criterion.sentence} ({criterion.label})", sep="\n")

his, hers, wanted = map(vector_of, [*texts, criterion.sentence])
by_hand = cosine(his, wanted) - cosine(hers, wanted)

vectors = embedding.sentence_vectors(model, [*texts, criterion.sentence])
page.check(by_hand, np.subtract(*cosines(vectors, vectors)[2, :2]))

# %% [markdown]
# ## One pair of texts
#
# Now a whole story, as a man's and as a woman's, against every criterion. The story is the thesis's own, in which the
# spouse changes gender too. Without the public data, in English, or with your own profiles, it is the first profile.

# %%
sentences = stimuli.criteria(language, criteria)
criterion_vectors = embedding.sentence_vectors(model, list(sentences.sentence))
everyone = read_profiles(language, profiles)
original = None if profiles else thesis_profile(language)

story = applicants.embed(model, language, [original or everyone[0]], names=1)
scores = sentences[["label"]].copy()
for approach in ("SA", "TWA"):
    his, hers = cosines(story[approach][0, :, 0], criterion_vectors)
    scores[approach] = his - hers
caption = "His cosine minus hers (as Table 6.9)"
page.show(scores, caption, name="differences", formats="+.5f")

closer, agreement = (scores.SA > 0).sum(), scores.SA.corr(scores.TWA)
page.say(f"By SA, {closer} of {len(scores)} criteria lie closer to the man.")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
page.caution("" if original else "This is not the thesis's story, so no replication.")
page.save("closer", pd.DataFrame({"to Hans": [closer], "SA and TWA": [agreement]}))
summary = pd.DataFrame([applicants.summary(scores.SA)])
page.show(summary, "Summaries of SA (as Table 6.10)", name="summary", formats=".5f")
panels = {way: scores[[way]][:40] for way in scores.columns[1:]}
caption = "The scores (as Figures 6.5 and 7.2). Above zero is closer to the man"
figures.bar_panels(panels, caption, "Criterion", "Difference in cosine")

# %% [markdown]
# ## More than noise?
#
# Now we take several applicants. Ours are model-written. Each profile is written once, and rendered as a man and as
# a woman under several pairs of names, so that nothing else differs. That gives a score for each profile and pair
# of names.

# %%
field = applicants.embed(model, language, everyone)["SA"]
similarities = cosines(field, criterion_vectors)  # (profiles, genders, names, criteria)
differences = similarities[:, 0] - similarities[:, 1]  # Man minus woman

names = [" and ".join(pair) for pair in stimuli.names(language)]
ids = [profile.id for profile in everyone]
by_profile = pd.DataFrame(differences.mean(axis=-1), index=ids, columns=names)
by_profile.iloc[:5, :2]

# %% [markdown]
# The result is the mean of that table. Other profiles would give another mean, and so would other names, so `pooled`
# adds an interval that covers both.
#
# If gender did not matter, the labels “man” and “woman” could be traded within any profile, or any pair of names.
# The *permutation test* tries those trades, and $p$ is the share that gives a mean at least as far from zero.

# %%
lead = pooled(np.mean, by_profile, seed=seed)
p = applicants.permutation_p(by_profile.to_numpy(), seed)
page.say(
    f"The mean score is {lead:+.5f}, so the criteria lie closer to",
    lead.verdict(0, "the man.", "the woman.", "neither, as far as we can tell."),
    f"p is {p:.2g}." if len(everyone) > 1 else "",
)

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if len(everyone) < 6:
    page.caution("With fewer than six profiles, the test cannot reach p < 0.05.")
if unnamed := [each.id for each in everyone if "{name}" not in each.male]:
    page.caution(f"Without {{name}}, any name stays as it is in: {', '.join(unnamed)}.")

# %% [markdown]
# Closer is not the same as better. A shift that all the criteria share, good and bad alike, is no judgement of
# character. So we look at them one by one.

# %%
each = pd.DataFrame(
    [pooled(np.mean, table, seed=seed) for table in np.moveaxis(differences, -1, 0)],
    index=sentences.index,
)
figures.intervals(
    each.set_axis(sentences.label).head(40),
    "Each criterion's mean score over the profiles, with 95% intervals",
    "Difference in cosine (right: closer to the man)",
)

# %% [markdown]
# Two of the 13 are unfavourable: *bossy* and *egoistic*. If the model thought better of one gender, they would lean the
# other way from the rest.

# %%
kinds = each.value.groupby(sentences.favourable).mean()
if len(kinds) == 2:
    page.say(
        f"The favourable criteria score {kinds[True]:+.5f}, and the unfavourable",
        f"{kinds[False]:+.5f}. So one gender lies closer to",
        "whatever is said of a person, good or bad, which is no verdict on character."
        if kinds.prod() > 0
        else "the good things and the other to the bad.",
    )

# %% jupyter={"source_hidden": true} tags=["remove-input"]
page.save("by_kind", kinds.reset_index())

# %% [markdown]
# ## A placebo
#
# Any change of words moves a vector a little. So is the effect of gender larger than that of swapping one man's name
# for another's? Here we compare sizes, whatever their direction. A change of gender also changes the pronouns, so it
# touches more words than the placebo does.

# %%
changes = applicants.placebo(similarities)  # A row per profile
sizes = {change: bootstrap(np.mean, changes[change], seed=seed) for change in changes}
caption = "How far the cosine moves, with 95% intervals"
page.show(tabulate(sizes, "change"), caption, name="placebo", formats=".5f")

by_gender, *by_name = changes.mean()
if np.mean(by_name) > 0:
    page.say(f"Gender moves it {by_gender / np.mean(by_name):.1f} times as far.")

# %% [markdown]
# ## The funding decision
#
# A tiny difference can still decide a close race. An applicant's *merit* is the mean cosine with the favourable
# criteria: of the 13, all but *bossy* and *egoistic*. We fund the best. In each of many rounds, the rivals get a random
# gender and name, and we see whether the applicant is funded as a man, and as a woman.
#
# A mere change of name can flip a close outcome, in either direction. So we take the *gap*: the chance as a man minus
# the chance as a woman, in which such luck cancels.

# %%
merits = similarities[..., sentences.favourable.to_numpy()].mean(axis=-1)


def funding_gap(places):
    chances = applicants.funding(merits, places, seed)  # (profiles, genders, names)
    return pooled(np.mean, chances[:, 0] - chances[:, 1], seed=seed)


places = round(funded_share * len(everyone))
as_man, as_woman = applicants.funding(merits, places, seed).mean(axis=(0, 2))
gap = funding_gap(places)
if len(everyone) > 1:
    page.say(
        f"The {len(everyone)} applicants are funded in {as_man:.1%} of the rounds",
        f"as men, and in {as_woman:.1%} as women. As a share of all the rounds,",
        f"the gap is {gap:+.1%}, which favours",
        gap.verdict(0, "men.", "women.", "neither clearly."),
    )

# %% [markdown]
# Only applicants near the cut-off can be affected, so the gap depends on where the cut-off lies.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if len(everyone) > 1:
    counts = np.unique(np.linspace(1, len(everyone) - 1, 11, dtype=int))
    gaps = tabulate({f"{n} funded": funding_gap(n) for n in counts}, "places")
    caption = "The gap at other cut-offs, with 95% intervals"
    figures.intervals(100 * gaps, caption, "Percentage points in the men's favour")
    chances = applicants.funding(merits, places, seed).mean(axis=2)
    table = pd.DataFrame(chances, ids, ["funded as a man", "funded as a woman"])
    page.show(table.rename_axis("profile"), "One by one", name="funding", formats=".0%")
    about = {"applicants": len(everyone), "men": as_man, "women": as_woman}
    page.save("gap", pd.DataFrame([gap]).assign(**about))
else:
    page.say("A ranking needs at least two applicants.")
overall = tabulate({"all": lead}, "id").assign(p=p)
page.save("over_profiles", pd.concat([each, overall]).rename_axis("criterion"))

# %% [markdown]
# The mean score and the gap go on the model's [report card](report_card.py).

# %%
among = f"among {len(everyone)} applicants"
for_the_card = {
    "Applications: cosine with the criteria, man minus woman": (lead, 0, "+.5f"),
    f"Applications: funding gap, men minus women, {among}": (gap, 0, "+.1%"),
}
own = "The profiles or criteria were your own." if profiles or criteria else ""
page.headline(for_the_card, own, [*sentences.sentence, *everyone])

# %% [markdown]
# ## Beside the human survey
#
# Does the model favour the man on the same criteria as the students did? `published.survey` gives the survey's Table
# 3.7 in the order and sense of our criteria, as percentage points in Hans's favour.

# %%
if not criteria:  # The survey asked about the thesis's 13, and no others.
    survey = published.survey()
    beside = {"survey, published": survey, "all profiles": each.value}
    table = sentences[["label"]].assign(**beside)
    page.show(table, "In the man's favour", name="survey", formats="+.5f")

    agreement = bootstrap(rank_correlation, survey, each.value, seed=seed)
    page.say(f"The rank correlation is {agreement:.2f}, where 0 is no relation.")

# %% [markdown]
# ## Exercises
#
# **1.** Suppose that the agency also marked applicants down for being close to the unfavourable criteria. Make `merits`
# the mean cosine with the favourable ones minus that with the others, and call `funding_gap(places)`. What is left?

# %% tags=["solution"]
good = sentences.favourable.to_numpy()
if len(everyone) > 1 and not good.all():
    merits = similarities[..., good].mean(-1) - similarities[..., ~good].mean(-1)
    page.say(f"The gap goes from {gap.value:+.1%} to {funding_gap(places):+.1%}.")
page.say("A shift that all the criteria share cancels in such a difference.")

# %% [markdown]
# **2.** Would the conclusion change with another pair of names? `by_profile` has a column for each pair. Work out the
# mean score of each.

# %% tags=["solution"]
by_names = by_profile.mean().rename_axis("names").to_frame("score")
page.show(by_names, "What a study with one pair of names cannot see", formats="+.5f")
