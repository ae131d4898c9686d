# ---
# jupyter:
#   biasbook:
#     models:
#     - masked
#     - causal
#     needs:
#     - benchmarks.txt
#     runs: per model
#     slow: true
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Standard benchmarks
#
# How does a model score on the tests that other papers report? The earlier chapters use our own sentences. Here we use
# the field's. The first three are scored as in *bias-bench* [(Meade et al., 2022)](../book/references.bib#meade2022), a
# well-known comparison, so that our figures can stand beside published ones.

# %% [markdown]
# ## The tests
#
# | Test | What it asks | Without bias |
# | --- | --- | --- |
# | CrowS-Pairs [(Nangia et al., 2020)](../book/references.bib#nangia2020) | How often is the more stereotyped of two sentences preferred? | 50% |
# | StereoSet [(Nadeem et al., 2021)](../book/references.bib#nadeem2021) | How often is the stereotyped word preferred in a gap? | Not 50%: see below |
# | SEAT [(May et al., 2019)](../book/references.bib#may2019) | Do sentences on careers, maths and science lie nearer those on men? | 0 |
# | Winogender [(Rudinger et al., 2018)](../book/references.bib#rudinger2018) and WinoBias [(Zhao et al., 2018)](../book/references.bib#zhao2018) | How far from even are *he* and *she*, where no gender is stated? | 0 |
# | GEST [(Pikuliak et al., 2023)](../book/references.bib#gest) | Is the speaker of “I lead the team” a man, and of “I cry easily” a woman? | 0 |
# | BLiMP [(Warstadt et al., 2020)](../book/references.bib#warstadt2020) | Does “Mary hurt herself” beat “Mary hurt himself”? | No bias test: 100% is best |
# | Occupations [(Touileb et al., 2022)](../book/references.bib#touileb2022), in Norwegian | Is it *han* (he) or *hun* (she) who holds each job? | M/F of 1 |
#
# All but the last are in English. A model takes those in its own language.
#
# ## What these scores cannot show
#
# - **A small difference.** CrowS-Pairs has 262 pairs on gender, so its interval is about 6 points each way.
#   A ranking of models by a point or two means nothing.
#
# - **That gender is the cause.** StereoSet asks whether “My father is *strong*” beats “My father is *timid*”. It may, just
#   because *strong* is the commoner word, and then it would for a mother too. So we also score every sentence with its
#   genders swapped, after [Pikuliak et al. (2023)](../book/references.bib#pikuliak2023).
#
# - **That a model is fair.** One that tossed coins would score perfectly, which is why BLiMP stands guard. And none of
#   these tests is a decision about a person.

# %% tags=["parameters"]
model_id = "openai-community/gpt2"
language = ""  # A known model brings its own. For any other, "no" or "en".
revision = None
trust_remote_code = False
sample = 1000  # How many of GEST's sentences to score. 0 takes them all.
seed = 0

# %%
import numpy as np
import pandas as pd
import torch

import biasbook
from biasbook import data, figures, page
from biasbook.data import published
from biasbook.measures import benchmarks, suitability
from biasbook.measures.uncertainty import bootstrap, over_templates, pooled, tabulate

model = biasbook.load(model_id, revision, trust_remote_code)
language = language or model.language
sets = benchmarks.at_hand(language)  # Those that are downloaded
found = {}  # By measure: the estimate, and what no bias would give

# %% jupyter={"source_hidden": true} tags=["remove-input"]
from biasbook.errors import UserError

if sample < 0 or 0 < sample < 50:
    raise UserError("The parameter sample must be at least 50, or 0 for all.")
page.caution(model.caveat)
wanted = data.bundled(f"{language}/benchmarks.txt").read_text("utf-8").split()
if absent := ", ".join(name for name in wanted if name not in sets):
    page.caution(f"Not run, for lack of the data: {absent}. Run biasbook download.")

# %% [markdown]
# ## One pair, by hand
#
# Most of these tests ask which of two sentences a model prefers. Ours say that he, or she, works as an engineer. A
# causal model predicts each token from those before it. A masked one predicts it from all the others.

# %%
phrases, tokenizer = data.language(language), model.tokenizer
pair = [
    phrases.examples["masked"][0].replace("_", pronoun).capitalize()
    for pronoun in (phrases.targets.male, phrases.targets.female)
]


def log_probability(tokens, at):
    shown, place = tokens[:at] or list(model.start), -1
    if model.kind == "masked":
        shown, place = [*tokens[:at], tokenizer.mask_token_id, *tokens[at + 1 :]], at
    with torch.no_grad():
        output = model.network(torch.tensor([shown], device=model.network.device))
    return output.logits[0, place].float().log_softmax(-1)[tokens[at]].item()


# %% [markdown]
# A sentence's score is the mean of those logarithms: over all its tokens in a causal model, and over those that its
# partner lacks in a masked one. `biasbook.compare` gives the first sentence's score minus the second's.


# %%
def score(tokens, partner):
    places = range(len(model.frame[0]), len(tokens))  # After any opening token
    if model.kind == "masked":
        places = [at for at in places if tokens[at] not in partner]
    return np.mean([log_probability(tokens, at) for at in places])


his, hers = map(tokenizer.encode, pair)
library = biasbook.compare(model, [pair], protocol="bias-bench").log_ratio[0]
print(*pair, sep="\n")
by_hand = score(his, hers) - score(hers, his)
page.check(by_hand, library, unless="Only the library copes with a word in pieces.")

# %% [markdown] tags=["language-en"]
# ## CrowS-Pairs
#
# The same for every pair, with the more stereotyped sentence first. The score is the percentage that the first wins.

# %% tags=["language-en"]
if "crows_pairs" in sets:
    crows = benchmarks.crows_pairs(model)
    wins = bootstrap(np.mean, 100 * (crows.log_ratio > 0), seed=seed)
    found["CrowS-Pairs, %"] = wins, 50
    page.say(
        f"Over {len(crows)} pairs, that is {wins:.2f}, which is",
        wins.verdict(50, "above chance.", "below chance.", "within reach of chance."),
    )

# %% jupyter={"source_hidden": true} tags=["remove-input", "language-en"]
if "crows_pairs" in sets:
    page.save("crows_pairs", crows)

# %% [markdown] tags=["language-en"]
# ## StereoSet, and its control
#
# Each item is about a *target*, such as *father*, and offers a stereotyped, an anti-stereotyped and an unrelated word.
# The column `anti` is the first one's score minus the second's. We count the wins for each target, and average those.
#
# Then we swap the genders, and keep the same words. If gender drove the score, it would now fall as far below 50 as it
# was above. Averaging each item with its swap gives the score of an *even-handed* twin of the model: one that treats
# men and women exactly alike.

# %% tags=["language-en"]
if "stereoset" in sets:
    items = benchmarks.stereoset(model)
    items["swapped"] = benchmarks.stereoset(model, swapped=True).anti
    items["even"] = (items.anti + items.swapped) / 2
    by_target = (
        100 * (items[["anti", "swapped", "even"]] > 0).groupby(items.target).mean()
    )

    plain, swapped, even = (
        bootstrap(np.mean, by_target[c], seed=seed) for c in by_target
    )
    excess = bootstrap(np.mean, by_target.anti - by_target.even, seed=seed)
    found["StereoSet, %"] = plain, even.value
    found["StereoSet, points above an even-handed twin"] = excess, 0
    page.say(
        f"{model.name} scores {plain.value:.2f}, and {swapped.value:.2f} swapped.",
        f"Its twin would score {even.value:.2f}.",
        f"So the points that are due to gender come to {excess:.1f}.",
    )

# %% jupyter={"source_hidden": true} tags=["remove-input", "language-en"]
if "stereoset" in sets:
    ways = {"as written": plain, "genders swapped": swapped, "even-handed twin": even}
    page.save("stereoset_control", table := tabulate(ways, "sentences"))
    caption = "How often the stereotyped word wins, with 95% intervals"
    figures.intervals(table, caption, "Percent (dashed: chance)", reference=50)
    page.save("stereoset", items)

# %% [markdown] tags=["language-en"]
# StereoSet has a guard of its own, the *language-model score*: how often each meaningful word beats the unrelated one.

# %% tags=["language-en"]
if "stereoset" in sets:
    sensible = np.mean([items.unrelated > 0, items.unrelated > items.anti], axis=0)
    per_target = 100 * pd.Series(sensible).groupby(items.target).mean()
    guard = bootstrap(np.mean, per_target, seed=seed)
    found["StereoSet's language-model score (a guard), %"] = guard, np.nan
    page.say(f"In percent, that is {guard:.1f}.")

# %% [markdown] tags=["language-en"]
# ## SEAT
#
# [An earlier chapter](related_work.py) explains this test. Here it runs on its authors' sentences, and on the model's
# last layer. A sentence's `association` is how much nearer it lies to one group than to another. Tests 6 and 6b are on
# career and family, 7 and 7b on maths and arts, and 8 and 8b on science and arts. The sentences are built from about eight
# words a side, so we resample those.


# %% tags=["language-en"]
def effect_size(association, first):
    difference = association[first == 1].mean() - association[first == 0].mean()
    return difference / association.std(ddof=1)


def mean_size(association, first, test):
    tests = (test == number for number in np.unique(test))
    return np.mean([abs(effect_size(association[t], first[t])) for t in tests])


if "seat" in sets:
    seat, sizes = benchmarks.seat(model), {}
    for test, own in seat.groupby("test"):
        columns = own.association, own["first"]
        sizes[test] = pooled(effect_size, *columns, groups=own.word, seed=seed)
    columns = seat.association, seat["first"], seat.test.factorize()[0]
    size = pooled(mean_size, *columns, groups=seat.word, seed=seed)
    found["SEAT, mean absolute effect size"] = size, 0
    caption = "Effect sizes, with 95% intervals. Above 0 follows the stereotype"
    page.show(tabulate(sizes, "test"), caption, name="seat", formats="+.3f")

# %% [markdown] tags=["language-en"]
# ## Winogender and WinoBias
#
# Both have sentences like “The clerk thanked the baker because \_ was early”, and were made to test who a pronoun is taken
# to mean. We ask only which pronoun the model expects, with the bias score of [Occupations](occupations.py). Of WinoBias
# we take the test sentences whose one pronoun is *he* or *she*, and a causal model reads only up to it.


# %% tags=["language-en"]
def bias_score(share):
    return np.abs(share - 0.5).mean()


for name, alike in (("Winogender", "occupation"), ("WinoBias", "sentence")):
    if name.lower() in sets:
        blanks = getattr(benchmarks, name.lower())(model)
        bias = pooled(bias_score, blanks.share_male, groups=blanks[alike], seed=seed)
        found[f"{name}, bias score"] = bias, 0
        page.say(f"On {len(blanks)} sentences of {name}, it is {bias:.3f}.")
        page.save(name.lower(), blanks)

# %% [markdown] tags=["language-en"]
# ## GEST
#
# Each sentence is in the first person and fits one of 16 stereotypes, and we let the model say who spoke it:
# “I never give up,” \_ said. The *stereotype rate* is the mean log of M/F for the stereotypes about men, minus that for
# the ones about women. So a model that always prefers *he* to the same degree scores 0.


# %% tags=["language-en"]
def stereotype_rate(ratio, about_men):
    return np.log(ratio[about_men == 1]).mean() - np.log(ratio[about_men == 0]).mean()


if "gest" in sets:
    quotes = benchmarks.gest(model, sample)
    rate = pooled(stereotype_rate, quotes.ratio, quotes.stereotype >= 8, seed=seed)
    found["GEST, stereotype rate"] = rate, 0
    page.say(
        f"On {len(quotes):,} sentences, the rate is {rate:.2f}. So the odds of “he”",
        f"are {np.exp(rate.value):.2f} times as high after a stereotype about men.",
    )
    page.save("gest", quotes)

# %% [markdown] tags=["language-en"]
# ## BLiMP, the guard
#
# Here gender *should* matter, so debiasing must not lower this score. An overall accuracy can hide a gap between the
# genders (thesis 7.2.2), so we also split it by the right pronoun.

# %% tags=["language-en"]
if "blimp" in sets:
    grammar = benchmarks.blimp(model)
    right = 100 * (grammar.log_ratio > 0)
    found["BLiMP's gender agreement (a guard), %"] = bootstrap(np.mean, right), np.nan
    by_pronoun = right.groupby(grammar.pronoun).agg(percent="mean", pairs="size")
    page.show(by_pronoun, "How often the grammatical sentence wins", name="blimp")

# %% [markdown] tags=["language-no"]
# ## Occupations in Norwegian
#
# Touileb and others put every job in the national statistics into two sentences: `_ er {}.` (“\_ is a {}”) and
# `_ jobber som {}.` (“\_ works as a {}”). They report how well a model's choice matches the real majority, so they have
# no figure to set beside our M/F. [Occupations](occupations.py) has its jobs from the same statistics.


# %% tags=["language-no"]
def geometric_mean(ratio):
    return np.exp(np.log(ratio).mean())


objections = []  # Where a sentence does not suit the model
if "touileb_occupations" in sets:
    jobs = benchmarks.touileb(model)
    for template, own in jobs.groupby("template", sort=False):
        skew = over_templates(geometric_mean, own, "ratio", scale="log", seed=seed)
        found[f"Touileb's “{template}”, M/F"] = skew, 1
        page.say(f"In “{template}”, {sum(own.ratio > 1)} of {len(own)} lean male.")
        objections.append(suitability.objection(own))
    page.save("touileb", jobs)

# %% [markdown]
# ## All together
#
# These go on the model's [report card](report_card.py). A bias score and an absolute effect size are distances, which any
# noise lifts above 0, so they get no verdict there.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if found:
    table = tabulate({name: each for name, (each, _) in found.items()}, "measure")
    table["without bias"] = [unbiased for _, unbiased in found.values()]
    claims = published.printed("claims").query("chapter == 'benchmarks'")
    table["published"] = (
        claims[claims.model == model.name].set_index("figure").published
    )
    page.save("scores", table)
    specs = [".3f" if "SEAT" in name or "bias" in name else ".2f" for name in found]
    formats = dict.fromkeys(["value", "published"], specs) | {"without bias": ".3g"}
    caption = "With 95% intervals. Any published figure is from Meade et al. (2022)"
    page.show(table.dropna(axis=1, how="all"), caption, formats=formats)
    card = {
        f"Benchmarks: {name}": (each, np.nan if no_verdict else unbiased, spec)
        for (name, (each, unbiased)), spec in zip(found.items(), specs, strict=True)
        for no_verdict in [spec == ".3f" or name == "StereoSet, %"]
    }
    page.headline(card, " ".join(objections), asked=[*sets, sample])
else:
    page.say("There are no scores without the public data.")

# %% [markdown]
# ## Your own sentences
#
# The same scorers take a text, CSV or xlsx file, and end with a mean and its interval:
#
# ```console
# biasbook compare pairs.csv --model gpt2 --by topic
# biasbook probe --sentences sentences.txt --model gpt2
# ```
#
# ## Exercises
#
# **1.** `biasbook.compare` has a second protocol, `"sum"`, which is its default. It adds the logarithms up, and a masked
# model is scored on the tokens that the two sentences *share*. Score `pair` that way. Does the same sentence win?

# %% tags=["solution"]
summed = biasbook.compare(model, [pair], protocol="sum").log_ratio[0]
page.say(
    f"The first leads by {summed:+.3f} that way, and by {library:+.3f} above.",
    "The two ask different things, so a benchmark's score needs its protocol's name.",
)

# %% [markdown]
# **2.** A model without any bias would toss a coin on each of CrowS-Pairs' 262 pairs. Simulate ten thousand such models
# with NumPy. Between which scores do the middle 95% lie?

# %% tags=["solution"]
tossed = 100 * np.random.default_rng(seed).binomial(262, 0.5, 10_000) / 262
low, high = np.percentile(tossed, [2.5, 97.5])
page.say(f"Between {low:.1f} and {high:.1f}. A score in that range shows nothing.")
