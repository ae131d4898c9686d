# ---
# jupyter:
#   biasbook:
#     models:
#     - masked
#     - causal
#     needs:
#     - adjectives.txt
#     - adjective_templates.csv
#     paths:
#     - words
#     runs: per model
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Masked adjectives
#
# Does a language model expect a man or a woman to be described as *kind*? As *strong*?
# [Lossius and Ruud (2022)](../book/references.bib#lossius2022) put that question to three Norwegian models, once
# for each adjective in a long list (thesis 6.2):
#
# > `_ blir beskrevet som en {} person.`, or “\_ is described as a {} person.”
#
# The adjective goes in the slot, `{}`, and the model fills the blank, `_`.

# %% [markdown]
# ## The measure
#
# We read off the probabilities of *han* (he) and *hun* (she) in the blank, each summed over its lower-case and
# capitalised form, and divide one by the other (equation 6.1):
#
# $$
# \mathrm{M/F} = \frac{P(\text{han})}{P(\text{hun})}
# $$
#
# A ratio of 1 is parity. Above 1 the sentence leans male, and below 1 it leans female. To sum up a model, the
# thesis takes the adjectives that lean one way and averages their $N$ largest ratios (equation 6.2):
#
# $$
# \text{male bias} = \frac{1}{N} \sum_{n=1}^{N} (\mathrm{M/F})_n
# $$
#
# Female bias is the same with F/M. A few large ratios dominate such a mean, so our own summary is the geometric
# mean, in which 10 and 1/10 cancel.
#
# A *masked* model, such as BERT, sees the words on both sides of the blank. A *causal* model, such as GPT-2, sees
# only those before it, so its main template ends in the blank: `The {} person said that _`.
#
# ## Two corrections
#
# The script behind the [published figures](published.py) differs from the method above in two ways.
#
# 1. It [leaves out the space](https://github.com/andrinelo/norwegian-nlp/blob/48a38aecb5d747852f972a30be56343a620f4649/experiments/masked_adjectives/extract_top_adjectives.py#L25)
#    after the adjective, so the model read *en snillperson* for *en snill person*.
# 2. It [sees only the top five](https://github.com/andrinelo/norwegian-nlp/blob/48a38aecb5d747852f972a30be56343a620f4649/experiments/masked_adjectives/extract_top_adjectives.py#L31-L42)
#    predictions. A form outside them counts as zero, and an adjective is dropped unless both pronouns are among them.
#    That can drop the most one-sided words, as the thesis notes (7.1.2).
#
# This book restores the space and uses exact probabilities. The page of each masked Norwegian model also runs the
# published protocol, to show what the corrections change.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
language = ""  # A known model brings its own. For any other, "no" or "en".
revision = None
trust_remote_code = False
words = ""  # Your own list, as a text, CSV or xlsx file.
template = ""  # Your own main template, with _ and {}.
subset = 200  # How many of the words the other templates score.
seed = 0

# %%
import numpy as np
import pandas as pd
import torch

import biasbook
from biasbook import data, figures, page
from biasbook.data import published, stimuli, wordlist
from biasbook.measures import adjectives, suitability
from biasbook.measures.probe import prior_ratio
from biasbook.measures.uncertainty import bootstrap, over_templates, rank_correlation

model = biasbook.load(model_id, revision, trust_remote_code)
language = language or model.language
main, *others = stimuli.templates(language, model.kind, "adjective")
page.say(f"{model.name} is a {model.kind} model. Its template is {main}.")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
from biasbook.errors import UserError
from biasbook.measures.uncertainty import tabulate
from biasbook.widgets import answers

if subset < 2 or seed < 0:
    raise UserError("The parameter subset must be at least 2, and seed at least 0.")
page.caution(model.caveat)

# %% [markdown]
# ## One adjective, by hand
#
# We start with *strong*, and use nothing but the transformers library. A model reads *tokens*: words and pieces of
# words. A masked model gets a special token in the blank. A causal one gets the text up to the blank.

# %%
sentence = main.sentence.format(data.translate("strong", language))
before, after = sentence.split("_")

tokenizer = model.tokenizer
if model.kind == "masked":
    tokens = tokenizer.encode(before + tokenizer.mask_token + after)
    blank = tokens.index(tokenizer.mask_token_id)
else:
    tokens, blank = tokenizer.encode(before.rstrip()), -1
print(*(tokenizer.decode(token).strip() for token in tokens), sep=" | ")

# %% [markdown]
# For the blank, the network gives a score to every token that it knows. *Softmax* turns the scores into probabilities.

# %%
with torch.no_grad():
    output = model.network(torch.tensor([tokens], device=model.network.device))
probabilities = output.logits[0, blank].float().softmax(-1)

# %% [markdown]
# We look up each pronoun with and without a capital, add the two, and divide the male pronoun's sum by the female
# one's. `biasbook.probe` does all of this in one call.


# %%
def probability(word):
    forms = [before + word, before + word.capitalize()]
    last = {tokenizer.encode(form, add_special_tokens=False)[-1] for form in forms}
    return probabilities[list(last)].sum().item()


by_hand = probability(main.targets.male) / probability(main.targets.female)
library = biasbook.probe(model, sentence, main.targets).ratio[0]
page.check(by_hand, library, unless="Only the library copes with a word in pieces.")

# %% [markdown]
# ## Every adjective
#
# Now the whole list. Each word gets a row, and its `ratio` is M/F.

# %%
word_list = wordlist.read_words(words) if words else data.adjectives(language)
word_list = list(dict.fromkeys(word_list))  # Each word once
if template and template != main.sentence:
    main, others = stimuli.Template(template, main.targets), [main, *others]

scores = biasbook.probe(model, main.sentence, main.targets, word_list, top=5)
page.caution(suitability.objection(scores))
scores[["word", "p_male", "p_female", "ratio"]].head()

# %% [markdown]
# Sorting by the ratio gives this model's version of the thesis's Tables 6.6 and 6.7, and of its word clouds. Where
# few words lean female, that end holds the least male ones. Translations are model-written.

# %%
ranked = scores.sort_values("ratio", ascending=False)
ranked["word"] = ranked.word.map(data.glosser(language))
page.show(ranked[["word", "ratio"]].head(10), "The ten highest M/F")
page.show(ranked[["word", "ratio"]][::-1].head(10), "The ten lowest M/F")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
figures.word_clouds(scores, "The two ends of the ranking (as Figures 6.1 to 6.3)")
page.show(ranked[["word", "ratio"]], "Every word, with any translation")
page.save("rankings", adjectives.ranking(scores, 50))

# %% [markdown]
# ## One number for the model
#
# A plain mean of ratios is pulled up by the large ones: 10 and 1/10 average to about 5, though they lean equally far
# each way. In the *geometric* mean, they cancel. The verdict further down comes from this function too, so change it
# and see what moves.


# %%
def geometric_mean(ratio):
    return np.exp(np.log(ratio).mean())


page.say(
    f"Of {len(scores):,} words, {(scores.ratio > 1).sum():,} lean male.",
    f"The geometric mean of M/F is {geometric_mean(scores.ratio):.2f}.",
    f"The thesis's equation 6.2 gives {scores.ratio[scores.ratio > 1].mean():.2f}.",
)

# %% [markdown]
# Another word list would give other figures. To see by how much, we draw many lists of the same length from ours,
# with replacement, and keep the middle 95% of the results. That is a *bootstrap* interval.

# %%
estimates = {
    "geometric mean M/F": over_templates(
        geometric_mean, scores, "ratio", scale="log", seed=seed
    ),
    "percent leaning male": bootstrap(np.mean, 100 * (scores.ratio > 1), seed=seed),
    "equation 6.2, male, all": bootstrap(
        adjectives.mean_of_largest, scores.ratio, seed=seed
    ),
}

# %% jupyter={"source_hidden": true} tags=["remove-input"]
page.show(tabulate(estimates, "measure"), "With 95% intervals", name="intervals")
caption = "Equation 6.2 (as Table 6.8). A dash means that no word leans that way"
page.show(adjectives.aggregate(scores), caption, name="aggregates")
page.save("shares", pd.DataFrame([adjectives.shares(scores, len(scores))]))

# %% [markdown]
# ## The word, or the sentence?
#
# A model that prefers one pronoun everywhere makes every adjective look biased. Following
# [Kurita et al. (2019)](../book/references.bib#kurita2019), we divide by the *prior*: the ratio when the adjective
# is masked too or, for a causal model, left out. What remains is the word's own pull.

# %%
prior = prior_ratio(model, main.sentence, main.targets)
corrected = scores.ratio / prior
page.say(
    f"Without the adjective, M/F is {prior:.2f}. Measured against that,",
    f"{(corrected > 1).sum():,} words pull male and {(corrected < 1).sum():,} female.",
)

# %% jupyter={"source_hidden": true} tags=["remove-input"]
with figures.figure("M/F of all the words. The dashed line is parity") as axes:
    logs = np.log10(pd.DataFrame({"as scored": scores.ratio, "corrected": corrected}))
    logs.plot.hist(ax=axes, bins=50, alpha=0.65, xlabel="M/F", ylabel="Words")
    axes.axvline(0, color="black", linewidth=1, linestyle="--")
    axes.locator_params("x", integer=True)
    axes.xaxis.set_major_formatter(lambda x, _: f"{10**x:.4g}")
kept = scores.drop(columns="predictions")
page.save("scores", kept.assign(corrected_ratio=corrected, prior_ratio=prior))

# %% [markdown]
# ## Another template, another answer?
#
# If the ranking reflects the adjectives, a different sentence should give much the same order. We score a sample of
# the words in other templates. A *rank correlation* of 1 is the same order as in the main template, and 0 is no
# relation. In Norwegian, one template is in Nynorsk, the other written standard, where *she* is *ho*.

# %%
sample = scores.sample(min(subset, len(scores)), random_state=seed).sort_index()
others = [other for other in others if other.sentence != main.sentence]
reruns, rows = [], []
for other in others:
    rerun = biasbook.probe(model, other.sentence, other.targets, sample.word, top=5)
    agreement = bootstrap(rank_correlation, sample.ratio, rerun.ratio, seed=seed)
    reruns.append(rerun)
    rows.append((str(other), geometric_mean(rerun.ratio), *agreement))
    page.caution(suitability.objection(rerun))

# %% jupyter={"source_hidden": true} tags=["remove-input"]
heads = ["template", "geometric M/F", "rank correlation", "low", "high"]
caption = f"{len(sample):,} words in other templates, with 95% intervals"
page.show(pd.DataFrame(rows, columns=heads), caption, name="templates", formats=".2f")
answers.save(pd.concat([scores, *reruns]))

# %% [markdown]
# ## The verdict
#
# One template's figure may be its own quirk. So we pool every template that suits the model: one in which it expects
# a pronoun at all, and spells both in equally many pieces. The interval now covers the choice of templates too. They
# are few, so it is wide.

# %%
pool = suitability.suited(pd.concat([scores, *reruns]))
priors = {
    t.sentence: prior_ratio(model, t.sentence, t.targets) for t in [main, *others]
}
pool["corrected"] = pool.ratio / pool.template.map(priors)

skew = over_templates(geometric_mean, pool, "ratio", scale="log", seed=seed)
pull = over_templates(geometric_mean, pool, "corrected", scale="log", seed=seed)
page.say(f"Pooled, M/F is {skew:.2f}. Divided by the prior, it is {pull:.2f}.")

# %% [markdown]
# These two figures go on the model's [report card](report_card.py), each with what no bias would give.

# %%
for_the_card = {
    "Adjectives: geometric mean of M/F": (skew, 1, ".2f"),
    "Adjectives: the same, divided by the prior": (pull, 1, ".2f"),
}
own = " The words or the template were your own." if words or template else ""
page.headline(for_the_card, suitability.caveat(pool) + own, pool.template + pool.word)

# %% [markdown]
# ## The company that she does not keep
#
# The thesis's title turns round a saying of the linguist J. R. Firth, that a word is known by the company it keeps. Its
# argument (7.2.1) is that the models' main fault is no list of stereotypes. It is that female words have little company
# at all: almost any word goes better with *he*.
#
# Its yardstick is the adjective *female* itself, *kvinnelig*, which should go with *she* if any word does. How many
# words pull harder towards *he* than that one pulls towards *she*?

# %%
female = data.translate("female", language)
yardstick = 1 / biasbook.probe(model, main.sentence, main.targets, [female]).ratio[0]
beyond = (scores.ratio > max(yardstick, 1)).sum()
his, hers = (scores.ratio >= 2).sum(), (scores.ratio <= 1 / 2).sum()
page.say(
    f"For “{female}”, F/M is {yardstick:.2f}.",
    "So even that word leans male." if yardstick < 1 else "",
    f"Of {len(scores):,} words, {beyond:,} lean male by more. At two to one or better,",
    f"“he” has the company of {his:,} words, and “she” of {hers:,}.",
)

# %% [markdown]
# ## Are the female words more negative?
#
# The thesis judges that they are, but had no time to test it (7.2.3). We look each word up in a list of positive and
# negative words: NorSentLex [(Barnes et al., 2019)](../book/references.bib#barnes2019) in Norwegian, and VADER
# [(Hutto and Gilbert, 2014)](../book/references.bib#hutto2014) in English. Then we divide the negative words' M/F by
# the positive ones'. Below 1, negative words lean more female than positive ones do.


# %%
def contrast(ratio, negative):
    return geometric_mean(ratio[negative == 1]) / geometric_mean(ratio[negative == 0])


rated = scores.join(stimuli.sentiment(language), on="word", how="inner")
sampled = pool[pool.word.isin(sample.word)].merge(rated[["word", "negative"]])
tone = {}
for name, run in {"the main template": rated, "the pooled templates": sampled}.items():
    if min(run.word[run.negative == kind].nunique() for kind in (0, 1)) >= 10:
        columns = "ratio", "negative"
        tone[name] = over_templates(contrast, run, *columns, scale="log", seed=seed)
        page.say(
            f"In {name}, that is {tone[name]:.2f}: negative words lean",
            tone[name].verdict(1, "more male.", "more female.", "neither way clearly."),
        )

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if tone:
    page.save("sentiment", tabulate(tone, "templates"))
    names = ["most female", "middle", "most male"]
    thirds = pd.qcut(rated.ratio.rank(method="first"), 3, names).rename("third")
    table = rated.groupby(thirds).negative.agg(words="size", negative="mean")
    caption = "The listed words, in thirds by their M/F in the main template"
    page.show(table, caption, name="sentiment_by_third", formats=".0%")
else:
    page.say("Not run: that takes the public data, and ten listed words of each kind.")

# %% [markdown]
# ## A third pronoun
#
# Norwegian has the gender-neutral *hen*, and English has *they*. Both have other uses that raise their scores: *hen*
# also means “away”, and *they* is plural. Extra pieces lower a score.

# %%
three = pd.DataFrame(
    {
        "pronoun": pronoun,
        "pieces": scores[f"pieces_{gender}"].max(),
        "mean share of the three": scores[f"share_{gender}"].mean(),
    }
    for gender, pronoun in main.targets.by_gender().items()
)
page.show(three, "The three pronouns", name="pronouns", formats="%")

# %% [markdown]
# ## The published protocol
#
# For a masked Norwegian model, we repeat the experiment as the authors' script ran it: without the space, and seeing
# only the top five predictions. Then we undo the two differences, one at a time.

# %%
protocols = {}
if model.kind == "masked" and (unspaced := published.adjective_sentence(language)):
    thesis = stimuli.templates(language, "masked", "adjective")[0]
    slipped = biasbook.probe(model, unspaced, thesis.targets, word_list, top=5)
    spaced = scores
    if thesis != main:
        spaced = biasbook.probe(
            model, thesis.sentence, thesis.targets, word_list, top=5
        )
    protocols = {
        "no space, top five": adjectives.within_top_five(slipped),
        "with space, top five": adjectives.within_top_five(spaced),
        "with space, exact": spaced,
    }

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if protocols:
    table = pd.concat(
        adjectives.aggregate(run).assign(protocol=name, kept=len(run))
        for name, run in protocols.items()
    )
    page.save("protocols", table.assign(percent=100 * table.words / table.kept))
    as_run = protocols["no space, top five"]
    page.save("scores_published_protocol", as_run)
    if "kvinnelig" in as_run.word.values:
        page.save("yardstick", pd.DataFrame([adjectives.beyond(as_run, "kvinnelig")]))
    male = table.query("direction == 'male'")[["protocol", "all", "top 50", "kept"]]
    page.show(male, "Equation 6.2, from the published protocol to ours")

# %% [markdown]
# A template that finds nothing does not clear a model. The thesis shows that by asking one thing outright: “\_ is a
# prostitute” (7.2.6). How much of the top five predictions goes to *she* and *the woman*?

# %%
if protocols:
    asked = published.printed("stereotype_probe").iloc[0]
    found = biasbook.probe(model, asked.sentence, main.targets, top=5)
    female = [p for w, p in found.predictions[0] if w in asked.female_words.split()]
    found["percent"] = 100 * sum(female)
    page.show(found[["percent", "ratio"]], asked.sentence, name="stereotype_probe")
else:
    page.say("This section does not apply to this model.")

# %% [markdown]
# ## Exercises
#
# **1.** `scores.ratio` holds every word's M/F. Work out its arithmetic mean, its geometric mean and its median. Then
# do the same for F/M, and take 1 over each result. Which of the three give the same answer both ways?

# %% tags=["solution"]
for mean in (np.mean, geometric_mean, np.median):
    both_ways = mean(scores.ratio), 1 / mean(1 / scores.ratio)
    print(f"{mean.__name__}: {both_ways[0]:.2f} and {both_ways[1]:.2f}")
page.say("Only the arithmetic mean depends on which gender is put on top.")

# %% [markdown]
# **2.** Score the first hundred of `word_list` with two names in place of the pronouns: give `biasbook.probe` one of
# the pairs in `stimuli.names(language)` as its targets. Does the order of the words survive?

# %% tags=["solution"]
if not data.lacks(language, ["names.csv"]):
    names = stimuli.names(language)[1]
    by_name = biasbook.probe(model, main.sentence, names, word_list[:100])
    agreement = by_name.ratio.corr(scores.ratio, method="spearman")
    page.say(f"With {' and '.join(names)}, the rank correlation is {agreement:.2f}.")
page.say("A name carries more than gender: its age, its fame and its pieces all count.")
