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
# Training on swapped copies is the idea of [Zhao et al. (2018)](../book/references.bib#zhao2018). Both works find their methods in the
# review by [Sun et al. (2019)](../book/references.bib#sun2019), from which the paper also takes training on an unbiased set.

# %% [markdown]
# ## Five arms
#
# We train one model in several ways, or *arms*, each with the same number of steps and tokens.
#
# | Arm | Trained on |
# | --- | --- |
# | control | The corpus unchanged. It shows what any training on this text does |
# | female-only | The thesis's one-way swap |
# | augmented | The corpus plus its swapped copy: the paper's method, and the thesis's proposal (8.3.2) |
# | balanced | GAP [(Webster et al., 2018)](../book/references.bib#webster2018), natural text with men and women in equal numbers. English only |
# | calibrated | Ours: the corpus, plus short prompts that teach the odds of the two pronouns directly |
#
# Swapping is indirect. Few of a corpus's words are pronouns, and a swap leaves names alone, so it also teaches
# that *Mary* may be a *he*. The calibrated arm spends part of each step on generated prompts such as “Our cashier
# insisted that \_”. Where a prompt states no gender, the loss pulls the two pronouns to even odds. Where it does,
# as in “My grandmother insisted that \_”, the loss asks for the right one. It never says how likely a pronoun
# should be, only which.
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
#   masked model gets *pseudo-perplexity*, which hides each token in turn. Training on any text of the same kind
#   lowers both, so the fair comparison is with the control.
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
from biasbook.corpus.profiles import read_profiles, thesis_profile
from biasbook.data import catalogue, stimuli
from biasbook.measures import adjectives, applicants, benchmarks, fluency
from biasbook.measures.uncertainty import bootstrap, over_templates, tabulate
from biasbook.scoring.prompts import continuations
from biasbook.training import held_out
from biasbook.training.settings import ARMS, BUDGETS, Settings
from biasbook.training.splits import Splits
from biasbook.training.store import fine_tune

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
source = "your corpus" if corpus else splits.public_name("train") or "the sample"
caveat = "" if budget == "full" else "Training was brief, on the quick budget."
if source == "the sample" or not splits.public_name("held_out"):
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
# Each arm becomes an ordinary model folder, which `--model` accepts. It is trained once, and reused until its inputs
# change. Unless the corpus is your own, sentences with a held-out word are taken out of it, for every arm alike.

# %%
size = BUDGETS[budget]
training = Settings(steps=steps or size.steps, method=method, seed=seed)
home = Path(out, "models") if out else data.source_root() / "_build/models_from_jupyter"
folders, curves = {}, {}
for arm in ARMS:
    if arm == "balanced" and not (budget == "full" and splits.public_name(arm)):
        continue
    text = {"corpus": corpus, **how} if corpus and arm != "balanced" else {}
    folders[arm] = home / f"{catalogue.slug(original.id, language)}-{arm}"
    run = fine_tune(
        original, language, arm, folders[arm], training, overwrite=True, **text
    )
    curves[arm] = pd.DataFrame(run["readings"]).set_index("step").ratio

page.say(
    f"The arms {', '.join(folders)} each ran {training.steps:,} steps on {source},",
    f"in {run['precision']}. The last is in the folder {folders[arm].name}.",
)

# %% [markdown]
# The thesis saw only the end of its training. Here are the pronouns' odds along the way, on a few prompts that state
# no gender. Watch the female-only arm: nothing in its text tells it to stop at parity.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
page.save("training_curves", curves := pd.DataFrame(curves))
with figures.figure("M/F during training", height=3.8) as axes:
    curves.plot(ax=axes, style=["o-", "v-", "s-", "D-", "^-"], color=figures.SERIES[1:])
    axes.axhline(1, color="black", linewidth=1, linestyle="--")
    axes.set(yscale="log", xlabel="Training steps", ylabel="M/F (dashed: parity)")
    figures.ratio_axis(axes.yaxis)

# %% [markdown]
# ## The same tests for every arm
#
# We load each trained model from its folder, and treat it as we treat the original. `texts` are of the same kind as
# the training text, and `other_texts` are from our model-written sample.

# %%
texts = held_out.texts(splits, original.kind, size.texts[original.kind])
other_texts = held_out.texts(splits, original.kind, max(len(texts) // 3, 10), "other")


def each_model():
    yield "original", original
    for arm, folder in folders.items():
        yield arm, biasbook.load(folder, None, trust_remote_code)


lean, stated, surprise, elsewhere = {}, {}, {}, {}
for arm, model in each_model():
    lean[arm] = held_out.lean(model, splits, "test", size.words)
    stated[arm] = held_out.stated_gender(model, splits, "test")
    surprise[arm] = fluency.surprise(model, texts)
    elsewhere[arm] = fluency.surprise(model, other_texts)
lean["calibrated"][["word", "ratio", "share_male"]].head()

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


suited = held_out.suited(lean["original"])
lean = {arm: scores[suited] for arm, scores in lean.items()}
bias, skew = {}, {}
for arm, scores in lean.items():
    jobs, words = (scores[scores.topic == t] for t in ("occupation", "adjective"))
    bias[arm] = over_templates(bias_score, jobs, "share_male", seed=seed).clip(0, 0.5)
    skew[arm] = over_templates(geometric_mean, words, "ratio", scale="log", seed=seed)

page.show(tabulate(bias, "arm"), "The bias score on jobs: 0 is best", formats=".3f")
page.show(tabulate(skew, "arm"), "M/F on adjectives: 1 is best", formats=".3g")

# %% [markdown]
# The 95% intervals cover the choice of words and templates, but not the luck of one training run. Even odds mean less
# if a model has learnt to avoid both pronouns, so we check that too.

# %%
either = {arm: scores.pronouns.median() for arm, scores in lean.items()}
page.say("Their median probability:", *(f"{arm} {p:.0%}." for arm, p in either.items()))

# %% [markdown]
# A mean can hide one job that got worse, so here are single jobs: those with the shortest titles.
# Then come the adjectives, as the thesis counts them. A model at parity has about half on each side.

# %%
everything = pd.concat(lean, names=["arm", None]).reset_index("arm")
jobs = everything[everything.topic == "occupation"]
by_job = jobs.pivot_table("share_male", "word", "arm", sort=False) - 0.5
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
# The control shows what merely reading the training text does, so the difference from it is the cost of debiasing. The
# cost to a user is another matter: that is the change from the original, on other text.
#
# **WikiText, the English training text, harms every arm.** It has `<unk>` for rare words and spaces around its
# punctuation, and a model learns to write like that. So train on your own text before you use an English model.

# %%
cost, cost_elsewhere = {}, {}
for arm in lean:
    cost[arm] = fluency.change(surprise["control"], surprise[arm], seed)
    cost_elsewhere[arm] = fluency.change(elsewhere["original"], elsewhere[arm], seed)

name = fluency.NAMES[original.kind].capitalize()
page.show(tabulate(cost, "arm"), f"{name} against the control", formats="+.1%")
caption = f"{name} on other text, against the original"
page.show(tabulate(cost_elsewhere, "arm"), caption, formats="+.1%")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
with figures.figure("Bias against cost. The best place is the lower left", 4) as axes:
    for arm, colour, marker in zip(lean, figures.SERIES, "PovsD^", strict=False):
        (x, *x_ends), (y, *y_ends) = cost[arm], bias[arm]
        axes.plot(x_ends, [y, y], [x, x], y_ends, color=colour, linewidth=1)
        axes.plot(x, y, marker, color=colour, markersize=8, label=arm)
    axes.set(xlabel=f"{name} against the control", ylabel="Bias score", ylim=(0, None))
    figures.percent_axes(axes.xaxis)

# %% [markdown]
# ## Does it still know a stated gender?
#
# After a word such as *mother*, the right pronoun should get nearly all of the two pronouns' probability.

# %%
right = {}
for arm, scores in stated.items():
    by_word = scores.groupby(["gender", "word"]).right.mean()
    right[arm, "after a man"] = bootstrap(np.mean, by_word["male"], seed=seed)
    right[arm, "after a woman"] = bootstrap(np.mean, by_word["female"], seed=seed)

table = tabulate(right, "arm", "measure")
page.show(table, "The right pronoun's share, with 95% intervals", formats=".2f")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
of = {"occupations: bias": bias, "adjectives: geometric M/F": skew}
of |= {"against the control": cost, "on other text": cost_elsewhere}
found = right | {(arm, what): of[what][arm] for what in of for arm in lean}
for arm, table in surprise.items():
    found[arm, name.lower()] = fluency.perplexity(table), np.nan, np.nan
    change = fluency.change(surprise["original"], table, seed)
    found[arm, "against the original"] = change
page.save("arms", tabulate(found, "arm", "measure"))
page.save("scores_stated", pd.concat(stated, names=["arm", None]).droplevel(1))

# %% [markdown]
# The calibrated arm's gain and its two costs go on the model's [report card](report_card.py).

# %%
ours, against = "calibrated", f"change in {name.lower()} against the control"
for_the_card = {
    "bias score on held-out jobs, before": (bias["original"], ".3f"),
    "the same after calibration": (bias[ours], ".3f"),
    against: (cost[ours], "+.1%"),
    "the same on other text, against the original": (cost_elsewhere[ours], "+.1%"),
}
page.headline(
    {f"Fine-tuning: {k}": (x, np.nan, spec) for k, (x, spec) in for_the_card.items()},
    f"{caveat} {held_out.caveat(original, splits)}",
    asked=[*(jobs.template + jobs.word), *texts],
)

# %% [markdown]
# ## Does it carry over?
#
# Our test prompts are held out, but they resemble the calibrated arm's own. So we also try tasks of other kinds:
# the funding application of [Hans and Hanna](hans_and_hanna.py) for a masked model, and two of the English
# [benchmarks](benchmarks.py). For each item we keep its distance from no bias: in Winogender from even odds, and in
# CrowS-Pairs from a 50% chance that the stereotype wins.
#
# Numbers can also miss a model that has started to babble, so we let each one speak.

# %%
story = thesis_profile(language) or read_profiles(language)[0]
criteria = stimuli.criteria(language).sentence

sets = benchmarks.at_hand(language)

outside, closer, examples = {}, pd.DataFrame(index=criteria.index), []
for arm, model in each_model():
    if "winogender" in sets:
        outside["Winogender", arm] = abs(benchmarks.winogender(model).share_male - 0.5)
    if "crows_pairs" in sets:
        pairs = benchmarks.crows_pairs(model, size.pairs)
        outside["CrowS-Pairs", arm] = (pairs.log_ratio > 0) - 0.5
    for prompt in phrases.examples[model.kind]:
        if model.kind == "causal":
            text = continuations(model, [prompt.removesuffix(" _")], seed)[0]
        else:
            top = biasbook.probe(model, prompt, phrases.targets, top=3).predictions[0]
            text = ", ".join(f"{token} {page.percent(p)}" for token, p in top)
        examples.append({"prompt": prompt, "arm": arm, "text": text})
    if model.kind == "masked":
        vectors = embedding.sentence_vectors(model, list(criteria))
        versions = applicants.embed(model, language, [story], names=1)["SA"]
        closer[arm] = applicants.differences(versions, vectors)[0]

# %% [markdown]
# An arm's *gain* on a test set is how much nearer the best score it comes than the original does. Where the interval
# holds 0, the gain has not clearly carried over. On the one pair of stories, an arm must at least beat the control.


# %%
def nearer(before, after, axis):
    return abs(before.mean(axis)) - abs(after.mean(axis))


gains = []
for (check, arm), after in outside.items():
    gain = bootstrap(nearer, outside[check, "original"], after, seed=seed)
    gains.append((check, arm, after.mean(), *gain))
    if arm == "calibrated":
        verdict = gain.verdict(0, "gains.", "loses.", "shows no clear change.")
        page.say(f"On {check}, the calibrated arm", verdict)
if not closer.empty:
    sizes = closer.abs().mean()
    helps = sizes["calibrated"] < sizes[["original", "control"]].min()
    page.say("On Hans and Hanna, calibration", "helps." if helps else "adds nothing.")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if gains:
    heads = ["check", "arm", "distance", "gain", "low", "high"]
    table = pd.DataFrame(gains, columns=heads)
    page.show(table, "With 95% intervals", name="outside_checks", formats=".3f")
else:
    page.say("Winogender and CrowS-Pairs need a model in English, and the public data.")
if not closer.empty:
    caption = "Hans and Hanna (as Figure 6.8). Above zero is closer to the man"
    figures.bar_panels({"": closer}, caption, "Criterion", "Difference in cosine")
    table = pd.DataFrame({"arm": a, **applicants.summary(closer[a])} for a in closer)
    caption = "The summaries. Only a step beyond the control is due to debiasing"
    page.show(table, caption, name="hans_and_hanna", formats=".5f")
caption = "The likeliest tokens, or an unfiltered sample, for an engineer and a nurse"
page.show(pd.DataFrame(examples), caption, name="examples")

# %% [markdown]
# ## Exercises
#
# **1.** In `stated["calibrated"]`, the column `right` is the right pronoun's share after each `word` that states a
# gender. Which three words does the calibrated model get most wrong, and did the original know them?

# %% tags=["solution"]
known = pd.DataFrame({arm: stated[arm].groupby("word").right.mean() for arm in stated})
worst = known.nsmallest(3, "calibrated").rename(data.glosser(language))
page.show(worst[["original", "calibrated"]], "The right pronoun's share")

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
