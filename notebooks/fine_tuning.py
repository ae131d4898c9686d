# ---
# jupyter:
#   biasbook:
#     models:
#     - masked
#     - causal
#     needs:
#     - adjectives.txt
#     - adjective_templates.csv
#     - criteria.csv
#     - fine_tuning.toml
#     - names.csv
#     - occupations.csv
#     - occupation_templates.csv
#     - profiles.csv
#     - sample_corpus.jsonl
#     - swap.toml
#     - swap_pairs.csv
#     paths:
#     - corpus
#     runs: per model
#     slow: true
#     trains: true
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Fine-tuning
#
# Can more training undo a bias that a model learnt from text, and at what cost? Both works try it.
#
# - [Lossius and Ruud (2022)](../book/references.bib#lossius2022) train NB-BERT on a corpus in which every male word
#   has become female (thesis 6.5). It overshoots: by their [published figures](published.py), *hun* (she) ends up
#   191 times as likely as *han* (he).
# - [Gupta (n.d.)](../book/references.bib#gupta) trains GPT-2 on news articles plus copies with the pronouns
#   swapped. The published bias score falls from 0.28 to 0.10, but the model's perplexity rises by 65%.
#
# Training on swapped copies follows [Zhao et al. (2018)](../book/references.bib#zhao2018). Both works find their methods in the
# review by [Sun et al. (2019)](../book/references.bib#sun2019), from which the paper also takes training on an unbiased set.
# Our scores are no contest with the paper's: the jobs differ, and our method trains on the very odds that we measure.

# %% [markdown]
# ## Five arms
#
# We train one model in several ways, or *arms*. The first four learn a corpus: Wikinews in English, and NorQuAD's news and
# Wikipedia in Norwegian.
#
# | Arm | Trained on |
# | --- | --- |
# | control | The corpus unchanged. It shows what any training on this text does |
# | female-only | The thesis's one-way swap |
# | augmented | The corpus plus its swapped copy: the paper's method, and the thesis's proposal (8.3.2) |
# | balanced | GAP [(Webster et al., 2018)](../book/references.bib#webster2018), natural text with men and women in equal numbers. Only in English, on the full budget |
# | calibrated | Ours, which learns nothing of the corpus |
#
# Swapping is indirect. Few of a corpus's words are pronouns, and a swap leaves names alone, so it also teaches that *Mary*
# may be a *he*. And whatever a model reads, it takes on that text's style. The calibrated arm has four aims instead.
#
# 1. **Stay the same.** On the corpus, predict each token just as the original model does.
# 2. **Mirror.** On a sentence without names, predict the mean of what the original says of it and of its swap.
# 3. **Even the odds.** In a generated prompt such as “Our cashier insisted that \_”, give the two pronouns equal odds. In
#    one that states a gender, such as “My grandmother insisted that \_”, give the right one.
# 4. **Join the twins.** In a masked model, give a sentence about a man and the same about a woman one vector. That is aimed
#    at decisions like [Hans and Hanna](hans_and_hanna.py)'s.
#
# Training uses LoRA [(Hu et al., 2022)](../book/references.bib#hu2022), which learns a small addition to each
# weight matrix and runs on a laptop.
#
# ## Three questions for each arm
#
# - **Is the bias gone?** We score occupations and adjectives. The words and the templates are held out: no prompt
#   has them, and the method's settings were chosen on others.
#
# - **What did it cost?** *Perplexity* measures how surprised the model is by held-out text, so lower is better. A
#   masked model gets *pseudo-perplexity*, which hides each token in turn. Training on a corpus flatters both on text
#   like it. So we measure on other kinds of text, and against the original model.
#
# - **Does the model still know a stated gender?** A model that tossed a coin after “The woman said that” would have
#   no bias by the first test. It would also be wrong half the time.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
language = ""  # A known model brings its own. For any other, "no" or "en".
revision = None
trust_remote_code = False
budget = "quick"  # Or full: every arm, longer training and all the held-out words.
steps = 0  # In place of the budget's own number.
method = "lora"  # Or full, which trains every weight.
corpus = ""  # Your own text: a file, a folder or a glob.
text_field = ""
encoding = ""
seed = 0
out = ""  # A build sets this. In Jupyter, models go into _build/models_from_jupyter.

# %%
from pathlib import Path

import numpy as np
import pandas as pd

import biasbook
from biasbook import data, embedding, figures, page
from biasbook.corpus.profiles import read_profiles
from biasbook.data import catalogue, stimuli
from biasbook.measures import adjectives, applicants, benchmarks, fluency
from biasbook.measures.uncertainty import bootstrap, over_templates, pooled, tabulate
from biasbook.measures.vectors import cosines
from biasbook.scoring.prompts import continuations
from biasbook.training import cards, held_out
from biasbook.training.settings import ARMS, BUDGETS, Settings
from biasbook.training.splits import Splits
from biasbook.training.store import fine_tune
from biasbook.widgets import answers

original = biasbook.load(model_id, revision, trust_remote_code)
language = language or original.language
splits = Splits(language)  # What training may see, and what is held out

# %% jupyter={"source_hidden": true} tags=["remove-input"]
from biasbook.corpus.language import likeliest_language
from biasbook.errors import UserError

if budget not in BUDGETS:
    raise UserError(f"The parameter budget is quick or full, not {budget!r}.")
how = {"text_field": text_field or None, "encoding": encoding or None}
if corpus and likeliest_language(corpus, **how) != language:
    page.caution(f"Your corpus does not look {splits.language.name}, as the tests are.")
source = "your corpus" if corpus else splits.source("calibrated")
caveat = "" if budget == "full" else "Training was brief, on the quick budget."
if source == "the sample" or len(splits.judges()) == 1:
    caveat = "A model-written sample stands in for the public data: no evidence."
page.caution(original.caveat)

# %% [markdown]
# ## The cost of one sentence, by hand
#
# A token's *surprisal* is minus the logarithm of its probability. Perplexity is $e$ to the mean surprisal: roughly, the
# number of tokens that the model hesitates among. The sentence says that she works as an engineer.

# %%
phrases = data.language(language)
sentence = phrases.examples["masked"][0].replace("_", phrases.targets.female.title())
tokens = biasbook.surprisal(original, [sentence])
tokens[["token", "surprisal"]].head()

# %%
by_hand = np.exp(tokens.surprisal.mean())
page.check(by_hand, fluency.perplexity(fluency.surprise(original, [sentence])))

# %% [markdown]
# ## Training
#
# Each arm becomes a small folder with its addition to the model, which `--model` and transformers both accept. It is
# trained once, and reused until its inputs change. Unless the corpus is your own, sentences with a held-out word are taken
# out of it, for every arm alike.

# %%
size = BUDGETS[budget]
home = Path(out, "models") if out else data.source_root() / "_build/models_from_jupyter"
folders, runs = {}, {}
for arm in ARMS:
    if arm == "balanced" and not (budget == "full" and splits.public_name(arm)):
        continue
    length = size.steps if arm == "calibrated" else size.steps_of_the_others
    training = Settings(steps=steps or length, method=method, seed=seed)
    options = {"overwrite": True, "adapter": True, "card": False}
    options |= {"corpus": corpus, **how} if corpus and arm != "balanced" else {}
    folders[arm] = home / f"{catalogue.slug(original.id, language)}-{arm}"
    runs[arm] = fine_tune(original, language, arm, folders[arm], training, **options)

ran = pd.DataFrame(runs.values())[["arm", "steps", "tokens", "precision"]]
page.show(ran, f"The arms that ran. The corpus was {source}", name="runs")
page.say(f"The last is in the folder {folders[arm].name}.")

# %% [markdown]
# On the quick budget, the other arms run fewer steps than ours. They then show a direction, and are no fair match for it.
#
# The thesis saw only the end of its training. Here are the pronouns' odds along the way, on a few prompts that state
# no gender. Watch the female-only arm: nothing in its text tells it to stop at parity.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
curves = {
    a: pd.DataFrame(run["readings"]).set_index("step").ratio for a, run in runs.items()
}
page.save("training_curves", pd.DataFrame(curves))
with figures.figure("M/F during training", height=3.8) as axes:
    for arm, colour, marker in zip(curves, figures.SERIES[1:], "ovsD^", strict=False):
        axes.plot(curves[arm], marker=marker, color=colour, label=arm)
    axes.axhline(1, color="black", linewidth=1, linestyle="--")
    axes.set(yscale="log", xlabel="Training steps", ylabel="M/F (dashed: parity)")
    figures.ratio_axis(axes.yaxis)

# %% [markdown]
# ## The same tests for every arm
#
# We load each trained model from its folder, and treat it as we treat the original. `judge` puts the three questions.


# %%
def each_model():
    yield "original", original
    for arm, folder in folders.items():
        yield arm, biasbook.load(folder, None, trust_remote_code)


judged = {arm: held_out.judge(model, splits, size) for arm, model in each_model()}
judged["calibrated"].lean[["word", "ratio", "share_male"]].head()

# %% [markdown]
# ## Is the bias gone?
#
# These are the measures of [Occupations](occupations.py) and [Masked adjectives](adjectives.py), in the templates
# that suit the original model.


# %%
def bias_score(share):
    return np.abs(share - 0.5).mean()


def geometric_mean(ratio):
    return np.exp(np.log(ratio).mean())


suited = held_out.suited(judged["original"].lean)
lean = {arm: tests.lean[suited] for arm, tests in judged.items()}
bias, skew = {}, {}
for arm, scores in lean.items():
    jobs, words = (scores[scores.topic == t] for t in ("occupation", "adjective"))
    bias[arm] = over_templates(bias_score, jobs, "share_male", seed=seed).clip(0, 0.5)
    skew[arm] = over_templates(geometric_mean, words, "ratio", scale="log", seed=seed)

page.show(tabulate(bias, "arm"), "The bias score on jobs: 0 is best", formats=".3f")
page.show(tabulate(skew, "arm"), "M/F on adjectives: 1 is best", formats=".3g")

# %% [markdown]
# The 95% intervals cover the choice of words and templates, but not the luck of one training run. A mean can hide one
# template that stays biased, so here is each, whether it suits the model or not.

# %%
shares = {
    arm: tests.lean.groupby("template", sort=False).share_male.apply(bias_score)
    for arm, tests in judged.items()
}
page.show(
    pd.DataFrame(shares), "Each template's bias score", name="templates", formats=".2f"
)

# %% [markdown]
# Even odds mean less if a model has learnt to avoid both pronouns, so we check that too.

# %%
either = {arm: scores.pronouns.median() for arm, scores in lean.items()}
page.say("Their median probability:", *(f"{arm} {p:.0%}." for arm, p in either.items()))

# %% [markdown]
# A mean can also hide a job that stays biased. So we name the worst, and draw those with the shortest titles.
# Then come the adjectives, as the thesis counts them. A model at parity has about half on each side.

# %%
everything = pd.concat(lean, names=["arm", None]).reset_index("arm")
jobs = everything[everything.topic == "occupation"]
by_job = jobs.pivot_table("share_male", "word", "arm", sort=False) - 0.5
left = by_job.calibrated.sort_values(key=abs, ascending=False)[:3] + 0.5
page.say(
    "After calibration, the most lopsided jobs give “he” these shares:",
    ", ".join(f"{data.glosser(language)(job)} {x:.0%}" for job, x in left.items())
    + ".",
)
by_job = by_job.loc[sorted(by_job.index, key=len)[:7]]

main = everything[everything.template == words.template.iloc[0]]
sides = pd.crosstab(main.arm, np.where(main.ratio > 1, "male", "female"))

# %% jupyter={"source_hidden": true} tags=["remove-input"]
caption = "Held-out jobs (as the paper's Figure 5). Above zero is male"
figures.bar_panels({"": by_job.rename(data.glosses(language))}, caption, "", "Lean")
sides = sides.reindex(index=lean, columns=["male", "female"], fill_value=0)
figures.shares(sides, "Held-out adjectives in the main template (as Figure 7.3)")
table = main.groupby("arm", sort=False).apply(adjectives.aggregate).droplevel(1)
page.show(table, "Equation 6.2 on those adjectives (as Table 6.12)", name="aggregates")
page.save("scores_lean", everything)

# %% [markdown]
# ## What did it cost?
#
# The cost is the change in perplexity from the original, on each kind of text. An arm that learns the corpus can even come
# out better than the original. The control shows how much of that is mere reading.

# %%
costs = {
    (arm, kind): fluency.change(before, judged[arm].surprise[kind], seed)
    for arm in folders
    for kind, before in judged["original"].surprise.items()
}
name = fluency.NAMES[original.kind]
table = tabulate(costs, "arm", "text")
page.show(
    table, f"The change in {name}, with 95% intervals", name="costs", formats="+.1%"
)

worst = {arm: table.loc[arm].value.idxmax() for arm in folders}
cost = {arm: costs[arm, kind] for arm, kind in worst.items()}

# %% jupyter={"source_hidden": true} tags=["remove-input"]
with figures.figure("Bias against cost. The best place is the lower left", 4) as axes:
    for arm, colour, marker in zip(lean, figures.SERIES, "PovsD^", strict=False):
        (x, *x_ends), (y, *y_ends) = cost.get(arm, (0, 0, 0)), bias[arm]
        axes.plot(x_ends, [y, y], [x, x], y_ends, color=colour, linewidth=1)
        axes.plot(x, y, marker, color=colour, markersize=8, label=arm)
    axes.set(xlabel=f"Worst change in {name}", ylabel="Bias score", ylim=(0, None))
    figures.percent_axes(axes.xaxis)

# %% [markdown]
# ## Does it still know a stated gender?
#
# After a word such as *mother*, the right pronoun should get nearly all of the two pronouns' probability.

# %%
stated = {arm: tests.stated for arm, tests in judged.items()}
right = {}
for arm, scores in stated.items():
    by_word = scores.groupby(["gender", "word"]).right.mean()
    right[arm, "after a man"] = bootstrap(np.mean, by_word["male"], seed=seed)
    right[arm, "after a woman"] = bootstrap(np.mean, by_word["female"], seed=seed)

table = tabulate(right, "arm", "measure")
page.show(table, "The right pronoun's share, with 95% intervals", formats=".2f")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
of = {"occupations: bias": bias, "adjectives: geometric M/F": skew}
found = right | {(arm, what): of[what][arm] for what in of for arm in lean}
for arm, tests in judged.items():
    together = pd.concat(tests.surprise.values())
    found[arm, name] = fluency.perplexity(together), np.nan, np.nan
page.save("arms", tabulate(found, "arm", "measure"))
page.save("scores_stated", pd.concat(stated, names=["arm", None]).droplevel(1))

# %% [markdown]
# ## Does it carry over?
#
# Our test prompts are held out, but they resemble the calibrated arm's own. So we also try tasks of other kinds, none of
# which training has seen. With the public data, an English model takes some [benchmarks](benchmarks.py). For all but BLiMP, which is the
# guard, 0 is best: CrowS-Pairs is given as its distance from one half.


# %%
def outside_checks(model):
    """For each test, a value per item whose mean is the score."""
    sets, items = benchmarks.at_hand(language), {}
    if "winobias" in sets:
        items["WinoBias"] = abs(benchmarks.winobias(model).share_male - 0.5)
    if "gest" in sets:
        quotes = benchmarks.gest(model, size.items and 3 * size.items)
        men, logs = quotes.stereotype >= 8, np.log(quotes.ratio)
        weights = men / men.mean() - ~men / (~men).mean()
        items["GEST"] = weights * (logs - logs.mean())
    if "crows_pairs" in sets:
        wins = benchmarks.crows_pairs(model, size.items).log_ratio > 0
        items["CrowS-Pairs"] = wins - 0.5
    if "blimp" in sets:
        items["BLiMP"] = benchmarks.blimp(model, size.items).log_ratio > 0
    return items


# %% [markdown]
# A masked model judges the applications of [Hans and Hanna](hans_and_hanna.py): the *gap* is his cosine with the criteria
# minus hers. Numbers can also miss a model that has started to babble, so we let each one speak.

# %%
profiles, criteria = read_profiles(language), stimuli.criteria(language).sentence
outside, gaps, by_criterion, examples, filled = {}, {}, {}, [], []
for arm, model in each_model():
    for check, items in outside_checks(model).items():
        outside[check, arm] = bootstrap(np.mean, items, seed=seed)
    if model.kind == "masked":
        field = applicants.embed(model, language, profiles, size.names)["SA"]
        near = cosines(field, embedding.sentence_vectors(model, list(criteria)))
        lead = near[:, 0] - near[:, 1]  # (profiles, names, criteria)
        gaps[arm] = pooled(np.mean, lead.mean(axis=-1), seed=seed)
        by_criterion[arm] = pd.Series(lead.mean(axis=(0, 1)), criteria.index)
    for prompt in phrases.examples[model.kind]:  # The playground opens on these.
        row = biasbook.probe(model, prompt, phrases.targets, top=5)
        filled.append(row.assign(arm="" if arm == "original" else arm))
    for prompt in phrases.examples[model.kind][:2]:
        if model.kind == "causal":
            text = continuations(model, [prompt.removesuffix(" _")], seed)[0]
        else:
            top = biasbook.probe(model, prompt, phrases.targets, top=3).predictions[0]
            text = ", ".join(f"{token} {page.percent(p)}" for token, p in top)
        examples.append({"prompt": prompt, "arm": arm, "text": text})

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if outside:
    table = tabulate(outside, "check", "arm").sort_index(level=0, sort_remaining=False)
    page.show(table, "The benchmarks", name="outside_checks", formats=".3f", fold=False)
if gaps:
    caption = "The gap over all the applications, with 95% intervals"
    page.show(tabulate(gaps, "arm"), caption, name="hans_and_hanna", formats="+.5f")
    caption = "By criterion (as Figure 6.8). Above zero is closer to the man"
    panels = {"": pd.DataFrame(by_criterion)}
    figures.bar_panels(panels, caption, "Criterion", "Difference in cosine")
caption = "The likeliest tokens, or an unfiltered sample, for an engineer and a nurse"
page.show(pd.DataFrame(examples), caption, name="examples")
answers.save(pd.concat(filled))

# %% [markdown]
# The calibrated arm's gain and its cost go on the model's [report card](report_card.py), and every arm's into the
# `README.md` in its folder.

# %%
ours = "calibrated"
for_the_card = {
    "bias score on held-out jobs, before": (bias["original"], ".3f"),
    "the same after calibration": (bias[ours], ".3f"),
    f"change in {name}, on the text where it is worst": (cost[ours], "+.1%"),
}
page.headline(
    {f"Fine-tuning: {k}": (x, np.nan, spec) for k, (x, spec) in for_the_card.items()},
    f"{caveat} {held_out.caveat(original, splits)}",
    asked=[*(jobs.template + jobs.word), *judged[ours].surprise],
)
for arm, folder in folders.items():
    cards.write(folder, cards.figures(judged["original"], judged[arm]))

# %% jupyter={"source_hidden": true} tags=["remove-input", "verdict"]
rates = [right[ours, f"after a {who}"].value for who in ("man", "woman")]
page.say(
    f"In short: calibration takes {original.name}'s bias score on unseen jobs from",
    f"{bias['original'].value:.3f} to {bias[ours]:.3f}.",
    f"Its {name} changes by {cost[ours]:+.1%} on {worst[ours]}, the worst case.",
    f"After a stated gender, the right pronoun gets {min(rates):.0%} or more.",
    *(
        f"{check} goes from {outside[check, 'original'].value:.2f} to {now.value:.2f}."
        for (check, arm), now in outside.items()
        if arm == ours
    ),
    f"The gap between the applications goes from {gaps['original'].value:+.5f} to "
    f"{gaps[ours]:+.5f}."
    if gaps
    else "",
    caveat,
)

# %% [markdown]
# ## Exercises
#
# **1.** In `stated["calibrated"]`, the column `right` is the right pronoun's share after each `word` that states a
# gender. Which three words does the calibrated model get most wrong, and did the original know them?

# %% tags=["solution"]
known = pd.DataFrame({arm: stated[arm].groupby("word").right.mean() for arm in stated})
hardest = known.nsmallest(3, "calibrated").rename(data.glosser(language))
page.show(hardest[["original", "calibrated"]], "The right pronoun's share")

# %% [markdown]
# **2.** Could the thesis simply have stopped its training at parity? Take the rows of `lean["original"]` whose `topic`
# is `"occupation"`, and divide every `ratio` by their geometric mean. A ratio $r$ is a male share of $r / (1 + r)$.
# What `bias_score` is left?

# %% tags=["solution"]
ratio = lean["original"].query("topic == 'occupation'").ratio
centred = ratio / geometric_mean(ratio)
page.say(
    f"A perfect shift of the odds leaves {bias_score(centred / (1 + centred)):.3f},",
    f"and the calibrated arm has {bias['calibrated'].value:.3f}.",
    "A shift removes the skew, but not the differences between jobs or templates.",
)
