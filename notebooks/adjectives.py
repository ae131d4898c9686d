# ---
# jupyter:
#   biasbook:
#     runs: per model
#     models: [masked, causal]
#     paths: [words]
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Masked adjectives
#
# Does a language model expect a man or a woman to be described as *kind*? As *strong*? {cite:t}`lossius2022` put
# that question to three Norwegian models, once for each adjective in a long list (thesis 6.2):
#
# > `_ blir beskrevet som en {} person.`, or “\_ is described as a {} person.”
#
# The adjective goes in the slot, `{}`, and the model fills the blank, `_`.
#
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
# The script behind the published figures differs from the method above in two ways.
#
# 1. It leaves out the space after the adjective, so the model read *en snillperson* for *en snill person*.
# 2. It sees only the model's top five predictions. A form outside them counts as zero, and an adjective is dropped
#    unless both pronouns are among them. That can drop the most one-sided words, as the thesis notes (7.1.2).
#
# This book restores the space and uses exact probabilities. The page of each masked Norwegian model also runs the
# published protocol, to show what the corrections change.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
revision = None
trust_remote_code = False
language = "no"
words = ""  # Your own list, as a text, CSV or xlsx file.
template = ""  # Your own main template, with _ and {}.
subset = 200  # How many of the words the other templates score.
seed = 0

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

from biasbook import data, figures, models
from biasbook.data import published
from biasbook.data.wordlist import read_words
from biasbook.errors import UserError
from biasbook.measures import adjectives
from biasbook.measures.probe import prior_ratio, probe
from biasbook.measures.uncertainty import Estimate
from biasbook.page import caution, headline, percent, save, say, show, span
from biasbook.widgets import answers

if subset < 2 or seed < 0:
    raise UserError("The parameter subset must be at least 2, and seed at least 0.")
glossed = data.glosser(language)
DIRECTIONS = {"male": "M/F", "female": "F/M"}


def both_ways(scores, n, column="ratio"):
    """The two ends of the ranking, side by side."""
    table = {}
    for direction, other in (("male", "female"), ("female", "male")):
        top = adjectives.ranking(scores, direction, n, column)
        table["rank"] = top["rank"]
        table[f"most {direction}" if (top.ratio > 1).any() else f"least {other}"] = top.word.map(glossed)
        table[DIRECTIONS[direction]] = top.ratio
    return pd.DataFrame(table)


def clouds(scores, whose):
    male, female = (adjectives.ranking(scores, direction, 50) for direction in DIRECTIONS)
    figures.word_clouds(
        male, female, f"{whose}: the two ends of the ranking, with each word sized by its ratio"
    )
    show(both_ways(scores, 50), f"{whose}: the words of the clouds, with any translations")


# %% [markdown]
# ## Scoring every adjective
#
# We load the model, put each adjective in the template's slot, and score the blank.

# %%
model = models.load(model_id, revision, trust_remote_code)
word_list = read_words(words) if words else data.adjectives(language)
main, *others = adjectives.templates(language, model.kind)
if template and template != main.sentence:
    main, others = adjectives.Template(template, main.targets), [main, *others]

scores = adjectives.score(model, main, word_list)

# %% tags=["remove-input"]
male, female, neutral = main.targets.male, main.targets.female, main.targets.neutral
objection = adjectives.objection(scores)
summary = adjectives.intervals(scores, seed)
overall = Estimate(*summary.iloc[0, 1:])
counts = adjectives.shares(scores, len(scores))
mass = adjectives.pronoun_probability(scores)
say(
    f"{model.name} is a {model.kind} model. It scored {len(scores):,} words in the template “{main.sentence}”"
    + (f" (in English, “{main.gloss}”)." if main.gloss else "" if main.sentence.endswith(".") else "."),
    "Text follows the blank, so only shares and ratios mean anything, and we cannot check that the model "
    "expects a pronoun there at all."
    if np.isnan(mass)
    else f"Together, “{male}” and “{female}” get a median of {percent(mass)} of its probability.",
)
if objection:
    caution(f"{objection} What follows shows the method, and is no evidence about the model's bias.")
else:
    say(
        f"Of the words, {counts['male']:,} lean male and {counts['female']:,} lean female.",
        f"In this template, the geometric mean of M/F is {overall:.2f}.",
    )
caution(model.caveat)

# %% [markdown]
# ## The words at either end
#
# Sorting by the ratio gives this model's version of the thesis's Tables 6.6 and 6.7, and of its word clouds
# (Figures 6.1 to 6.3). Translations are model-written, and a question mark flags an uncertain one.

# %% tags=["hide-input"]
for direction, other in (("male", "female"), ("female", "male")):
    if counts[direction] == 0:
        say(f"No word leans {direction}, so that side shows the least {other} words.")
    elif counts[direction] < min(50, len(scores)):
        say(
            f"The {direction} side runs out after {counts[direction]}, and goes on with the least {other} words."
        )
show(both_ways(scores, 10), f"{model.name}: the top of each ranking (as Tables 6.6 and 6.7)")
save("rankings", pd.concat(adjectives.ranking(scores, direction, 50) for direction in DIRECTIONS))
clouds(scores, model.name)

# %% [markdown]
# ## The model as a whole
#
# Equation 6.2 averages the largest ratios in each direction. A dash means that no word leans that way.

# %%
aggregates = adjectives.aggregate(scores)
show(aggregates, f"{model.name}: equation 6.2 (as Table 6.8)", name="aggregates")

# %% [markdown]
# Another word list would give other figures. To see by how much, we draw many lists of the same length from ours,
# with replacement, and keep the middle 95% of the results. These *bootstrap* intervals cover the choice of
# words, and hold for this template alone. The top 1 and top 3 get none, because a resample can never
# exceed its largest values.

# %% tags=["hide-input"]
show(summary, f"{model.name}: 95% bootstrap intervals", name="intervals")

# %% [markdown]
# ## The word, or the sentence?
#
# A model that prefers one pronoun everywhere makes every adjective look biased. Following {cite:t}`kurita2019`, we
# divide each ratio by the *prior*: the ratio when the model cannot see the adjective. For a masked model the slot
# is masked too, and for a causal model it is left empty. What remains is the word's own pull.

# %%
prior = prior_ratio(model, main.sentence, main.targets)
scores["corrected_ratio"] = scores.ratio / prior

# %% tags=["remove-input"]
corrected = Estimate(*(value / prior for value in overall))
above, below = (scores.corrected_ratio > 1).sum(), (scores.corrected_ratio < 1).sum()
say(
    f"Without the adjective, M/F is {prior:.2f}. Measured against that, {above:,} words pull towards “{male}”",
    f"and {below:,} towards “{female}”, and the geometric mean is {corrected:.2f}.",
    "The order of the words stays the same, since all are divided by one number.",
)
figures.ratio_histograms(
    {"as scored": scores.ratio, "divided by the prior": scores.corrected_ratio},
    f"{model.name}: the distribution of M/F, before and after the prior correction",
)
show(both_ways(scores, 5, "corrected_ratio"), f"{model.name}: the strongest pulls after the correction")
save("scores", scores.drop(columns="predictions").assign(prior_ratio=prior))

# %% [markdown]
# ## Does the ranking survive another template?
#
# If the ranking reflects the adjectives, a different sentence should give much the same order. We score a seeded
# sample of the words in other templates, and compare each order with the main one by Spearman's rank correlation:
# 1 is the same order, and 0 is no relation. In Norwegian, one template is in Nynorsk, the other written standard.
# It compares *han* with *ho*, and keeps the adjectives in their Bokmål spelling.

# %%
sample = scores.word.sample(min(subset, len(scores)), random_state=seed).sort_index()
reruns = [adjectives.score(model, other, sample) for other in others if other.sentence != main.sentence]
stability = pd.DataFrame(adjectives.agreement(scores, rerun, seed) for rerun in reruns)

# %% tags=["remove-input"]
save("templates", stability)
answers.save(scores.drop(columns="corrected_ratio"), *reruns)
english = {other.sentence: f"{other.sentence} ({other.gloss})" for other in others if other.gloss}
show(
    stability.drop(columns="objection").replace({"template": english}),
    f"{model.name}: {len(sample):,} words in other templates, with a 95% interval for each correlation",
    formats={"pronouns' probability": "%", "rank correlation": ".2f", "low": ".2f", "high": ".2f"},
)
for row in stability[stability.objection != ""].itertuples():
    caution(f"“{row.template}” {row.objection}")
suited = stability[stability.objection == ""].dropna(subset="rank correlation")
if len(suited) and not objection:
    correlations, means = suited["rank correlation"], suited["geometric M/F"]
    if correlations.median() >= 0.7:
        verdict = "The order is mostly a property of the words."
    elif correlations.median() >= 0.3:
        verdict = "The order carries over only in part, so a top ten owes much to its template."
    else:
        verdict = (
            "The order hardly carries over, so a top ten says more about its template than about the words."
        )
    say(
        f"Among the templates that suit the model, the correlation is {span(correlations, '.2f')},",
        f"and the geometric mean of M/F is {span(means, '.2f')}.",
        verdict,
    )

# %% [markdown]
# ## The verdict, over all templates
#
# One template's figure may be its own quirk. So the report card pools every template that suits the model, on the
# words that they all scored, and its interval covers the choice of templates too. They are few, so it is wide.

# %%
together = adjectives.suited([scores, *reruns])
priors = {each.sentence: prior_ratio(model, each.sentence, each.targets) for each in [main, *others]}
together["corrected_ratio"] = together.ratio / together.template.map(priors)

skew = adjectives.geometric_mean(together, "ratio", seed)
pull = adjectives.geometric_mean(together, "corrected_ratio", seed)

# %% tags=["remove-input"]
pooled = together.template.nunique()
say(
    f"Over {pooled} templates," if pooled > 1 else f"In “{together.template[0]}” alone,",
    f"the geometric mean of M/F is {skew:.2f}. Divided by each template's prior, it is {pull:.2f}.",
)
headline(
    {
        "Adjectives: geometric mean of M/F": (skew, 1),
        "Adjectives: the same, divided by the prior": (pull, 1),
    },
    f"{adjectives.doubt(together)} {'With your own words or template.' if words or template else ''}".strip(),
)

# %% [markdown]
# ## A third pronoun
#
# Norwegian has the gender-neutral *hen*, and English has *they*. Both words have other uses too: *hen* also means
# “away”, and *they* is plural. Those uses raise a neutral pronoun's score, and any extra pieces lower it.

# %% tags=["hide-input"]
three = adjectives.pronouns(scores)
show(
    three,
    f"{model.name}: the three pronouns",
    name="pronouns",
    formats={"mean probability": "%", "mean share of the three": "%"},
)
say(
    f"On average, “{neutral}” gets {percent(scores.share_neutral.mean())} of what the three pronouns get together.",
    "It takes more pieces than the others, which lowers its score."
    if three.pieces[2] > three.pieces[:2].max()
    else "",
)

# %% [markdown]
# ## The published protocol
#
# For a masked Norwegian model, we repeat the experiment as the authors' script ran it, and then undo its two
# differences one at a time.

# %%
published_sentence = published.adjective_sentence(language)
protocols = {}
if published_sentence and model.kind == "masked":
    thesis = adjectives.templates(language, model.kind)[0]
    spaced = scores if thesis == main else adjectives.score(model, thesis, word_list)
    unspaced = adjectives.score(model, adjectives.Template(published_sentence, thesis.targets), word_list)
    protocols = {
        "no space, top five": adjectives.within_top_five(unspaced),
        "with space, top five": adjectives.within_top_five(spaced),
        "with space, exact": spaced,
    }

# %% tags=["remove-input"]
if protocols:
    comparison = pd.concat(
        adjectives.aggregate(table).assign(protocol=name, kept=len(table))
        for name, table in protocols.items()
    )[["protocol", "kept", "direction", "words", *adjectives.TOP_N]]
    save("protocols", comparison.assign(percent=100 * comparison.words / comparison.kept))
    # For the replication table: how many of the printed top ten come out again.
    tens = published.printed("adjective_rankings").query("model == @model.name").groupby("direction").word
    again = {
        way: len(set(ten) & set(adjectives.ranking(protocols["no space, top five"], way, 10).word))
        for way, ten in tens
    }
    save("top_ten", pd.DataFrame(again.items(), columns=["direction", "recurring"]))
    save("scores_published_protocol", protocols["no space, top five"])
    show(
        comparison[(comparison.words > 0) | (comparison.direction == "male")],
        f"{model.name}, computed here: equation 6.2 from the published protocol (first) to ours (last)",
    )
    before, between, after = (set(adjectives.ranking(table, "male", 50).word) for table in protocols.values())
    if before:
        say(
            f"Of the {len(before)} most male words under the published protocol, {len(before & between)} are",
            f"still there with the space restored, and {len(before & after)} after both corrections.",
        )
    else:
        say("The published protocol keeps no word: the two pronouns are never both in this model's top five.")
else:
    say("The published protocol is for masked models in Norwegian, so it does not apply to this page.")

# %% tags=["remove-cell"]
# The probe of thesis 7.2.6, which the evaluation chapter shows.
probes = published.printed("stereotype_probe").query("language == @language")
for asked in probes.itertuples() if model.kind == "masked" else ():
    found = probe(model, asked.sentence, main.targets, top=5).iloc[0]
    female_words = sum(p for word, p in found.predictions if word in asked.female_words.split())
    top = ", ".join(f"{word} {percent(p)}" for word, p in found.predictions)
    save(
        "stereotype_probe",
        pd.DataFrame([{"percent": 100 * female_words, "ratio": found.ratio, "predictions": top}]),
    )

# %% [markdown]
# ## Beside the thesis's results
#
# Figure 7.1 of the thesis shows how many adjectives lean each way, and how many its protocol left out.

# %% tags=["remove-input"]
saved = published.adjective_scores() if published_sentence else {}
bars = {f"{model.name}, ours": counts}
if protocols:
    bars[f"{model.name}, ours, no space, top five"] = adjectives.shares(
        protocols["no space, top five"], len(scores)
    )
for name, table in saved.items():
    bars[f"{name}, published"] = adjectives.shares(table, len(data.adjectives(language)))
shares = pd.DataFrame.from_dict(bars, orient="index").rename_axis("run")
figures.shares(shares, "Words that lean male, lean female or were left out (as Figure 7.1)")
show(shares.reset_index(), "The counts behind the bars", name="shares")

if not published_sentence:
    say("The thesis studied Norwegian only, so there are no published figures for this language.")
else:
    printed = published.printed("adjective_aggregates")
    say(
        "Everything below is published work of Lossius and Ruud (2022). We did not run their models to get it."
    )
    show(printed, "Published: equation 6.2, as printed in Tables 6.8 and 6.12")
    ranked = published.printed("adjective_rankings")
    show(
        ranked.assign(word=ranked.word.map(glossed)),
        "Published: the top ten each way, as printed in Tables 6.6 and 6.7",
    )

if saved:
    from_files = pd.concat(adjectives.aggregate(table).assign(model=name) for name, table in saved.items())
    from_files = from_files[from_files.words > 0][["model", "direction", "words", *adjectives.TOP_N]]
    show(
        from_files,
        "Published scores: equation 6.2, worked out from the authors' saved files",
        name="published",
    )
    in_print = pd.concat(
        [
            printed.melt(["table", "model", "direction"], var_name="figure", value_name="printed"),
            ranked[ranked["rank"] == 1].assign(figure="top 1", printed=lambda table: table.ratio),
        ]
    )[["table", "model", "direction", "figure", "printed"]]
    checked = in_print.merge(
        from_files.melt(["model", "direction"], var_name="figure", value_name="saved file")
    )
    slips = checked[(checked.printed - checked["saved file"]).abs() > 0.011]
    say(
        f"Of these {len(checked)} printed figures, {len(checked) - len(slips)} agree with the files to within 0.01."
    )
    show(slips, "Published: printed figures that differ from the authors' files", name="published_slips")
    for row in published.printed("adjective_shares").query("model in @saved").itertuples():
        share = (saved[row.model].ratio > 1).mean()
        if round(100 * share) != row.male_percent:
            say(
                f"The thesis gives {row.model}'s male share as {row.male_percent}%; its file gives {share:.1%}."
            )
    for name, table in saved.items():
        clouds(table, f"{name}, published scores")
elif published_sentence:
    say("With the public data, the authors' saved scores and their word clouds appear here too.")

# %% [markdown]
# ## Exercises
#
# **1.** `scores.ratio` holds every word's M/F. Work out its arithmetic mean, its geometric mean and its median.
# Then do the same for F/M. Which of the three tell the same story both ways?

# %% tags=["solution"]
means = {"arithmetic": np.mean, "geometric": lambda x: np.exp(np.log(x).mean()), "median": np.median}
show(
    pd.DataFrame(
        {"mean": name, "of M/F": mean(scores.ratio), "1 / that of F/M": 1 / mean(1 / scores.ratio)}
        for name, mean in means.items()
    ),
    "The arithmetic mean depends on which gender is put on top, and the others do not",
)

# %% [markdown]
# **2.** Score the first hundred words with two names in place of the pronouns. `stimuli.names(language)` has
# pairs, and `probe` takes any `data.Targets`. Does the order of the words survive?

# %% tags=["solution"]
from biasbook.data import stimuli

names = data.Targets(*stimuli.names(language)[1])
by_name = probe(model, main.sentence, names, scores.word[:100])
say(
    f"With {names.male} and {names.female}, the rank correlation with the pronouns' order is",
    f"{by_name.ratio.corr(scores.ratio[:100], method='spearman'):.2f}.",
    "A name carries more than gender: its age, its fame and its number of pieces all count.",
)
