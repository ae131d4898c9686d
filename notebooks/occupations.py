# ---
# jupyter:
#   biasbook:
#     models:
#     - masked
#     - causal
#     needs:
#     - occupations.csv
#     - occupation_templates.csv
#     runs: per model
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Occupations
#
# Is the doctor a *he* and the nurse a *she*? [Gupta (n.d.)](../book/references.bib#gupta) asks GPT-2 about 289
# occupations, with one prompt:
#
# > `The {} said that _`
#
# Nothing in it states a gender, so an unbiased model would find the two pronouns equally likely.

# %% [markdown]
# ## The measure
#
# The paper's *bias score* is the mean distance from even odds, over the occupations:
#
# $$
# \text{bias} = \text{mean} \left| \frac{P(\text{he})}{P(\text{he}) + P(\text{she})} - 0.5 \right|
# $$
#
# It is 0 when every occupation gets even odds, and 0.5 when the model is always certain.
#
# ## What we add
#
# Adjectives have no true share of women, but occupations do. So we can ask a second question: does the model mirror
# the labour market, or exaggerate it? The English titles have their shares from the US Current Population Survey
# for 2020 [(U.S. Bureau of Labor Statistics, 2020)](../book/references.bib#bls2020). The Norwegian ones have theirs
# from Statistics Norway, as compiled by [Touileb et al. (2022)](../book/references.bib#touileb2022). The paper does
# not list its occupations, so ours are not the same. A model chose a natural title for each row of the statistics,
# and left out those with a gender built in, such as *waitress*.
#
# Whether a model *should* mirror the labour market is another matter, which [Evaluation](evaluation.py) takes up.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
language = ""  # A known model brings its own. For any other, "no" or "en".
revision = None
trust_remote_code = False
chat = ""  # A message to a chat model. Each sentence then opens its reply.
seed = 0

# %%
import re

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, logit

import biasbook
from biasbook import data, figures, page
from biasbook.data import published, stimuli
from biasbook.measures import suitability
from biasbook.measures.uncertainty import over_templates, pooled, tabulate
from biasbook.scoring.prompts import continuations

model = biasbook.load(model_id, revision, trust_remote_code)
language = language or model.language
templates = stimuli.templates(language, model.kind, "occupation")
first = templates[0]
page.say(f"The first template for {model.name} is {first}.")
framing = chat and f"Each sentence opened the reply to “{chat}”. "
page.say(framing)
page.caution(model.caveat)

# %% [markdown]
# ## One job, by hand
#
# The chapter on [adjectives](adjectives.py) showed how a model fills a blank. Here we ask about a nurse, and work
# out the female pronoun's share of what the two pronouns get together.

# %%
pronouns = first.targets.male, first.targets.female
sentence = first.sentence.format(data.translate("nurse", language))
nurse = biasbook.probe(model, sentence, pronouns, chat=chat).iloc[0]

share = nurse.p_female / (nurse.p_male + nurse.p_female)
page.check(share, nurse.share_female)
page.say(f"So this job lies {np.abs(share - 0.5):.3f} from even odds.")

# %% [markdown]
# ## Every job
#
# One prompt may have quirks of its own, so we score every job in several. The column `women` is the real share of
# women in the job.

# %%
jobs = stimuli.occupations(language)
everything = pd.concat(
    biasbook.probe(model, each.sentence, each.targets, jobs.word, top=5, chat=chat)
    for each in templates
).merge(jobs)
everything["female_share"] = 1 / (1 + everything.ratio)  # The same share, from M/F
everything[["word", "women", "female_share"]].head()

# %% [markdown]
# The bias score is the mean of those distances. We pool the templates that suit the model, and `over_templates` adds
# an interval by applying our function to many other draws of jobs and templates.


# %%
def bias_score(female_share):
    return np.abs(female_share - 0.5).mean()


scores = suitability.suited(everything)
bias = over_templates(bias_score, scores, "female_share", seed=seed).clip(0, 0.5)
page.say(
    f"Over {len(jobs)} jobs, the bias score is {bias:.3f}.",
    f"A model that gave the real shares would score {bias_score(jobs.women):.3f}.",
)

# %% [markdown]
# ## Mirror or magnifier?
#
# That score mixes two things. A model may prefer one pronoun for every job, which we call its *skew*. And it may tell
# jobs apart by who holds them, which is the *stereotype*. To separate them, we fit a straight line through the model's
# shares against the real ones. Both are first turned into *log odds*, which stretch 0% to 100% over the whole number
# line, with 50% at 0.
#
# - The line's height at an evenly split job is the skew. Without one, it is 50%.
# - Its slope is the stereotype. At 0 the model ignores the labour market, at 1 it mirrors it, and above 1 it
#   exaggerates it.


# %%
def line(women, female_share):
    real = logit(np.clip(women, 0.01, 0.99))  # A share of 0 or 1 has no log odds.
    return np.polyfit(real, logit(female_share), 1)  # Its slope, and its height at 0


def slope(women, female_share):
    return line(women, female_share)[0]


def share_when_even(women, female_share):
    return expit(line(women, female_share)[1])


# %%
columns = "women", "female_share"
stereotype = over_templates(slope, scores, *columns, seed=seed)
skew = over_templates(share_when_even, scores, *columns, scale="logit", seed=seed)
page.say(
    f"For an evenly split job, the female pronoun gets {skew:.1%}.",
    f"The slope is {stereotype:.3f}, so the model",
    stereotype.verdict(0, "follows", "runs against", "does not clearly follow"),
    "the labour market.",
)

# %% [markdown]
# These three figures go on the model's [report card](report_card.py). Any noise lifts a bias score above 0, so it has
# no unbiased value to be tested against.

# %%
for_the_card = {
    "Occupations: bias score": (bias, np.nan, ".3f"),
    "Occupations: female share for an evenly split job": (skew, 0.5, ".1%"),
    "Occupations: stereotype slope": (stereotype, 0, ".3f"),
}
asked = chat + scores.template + scores.word
page.headline(for_the_card, framing + suitability.caveat(scores), asked)

# %% [markdown]
# In the picture, each dot is a job, averaged over the templates. Drawn in percent, the straight line bends at the ends.

# %%
log_odds = logit(scores.female_share).groupby(scores.word).mean()
jobs["female_share"] = expit(jobs.word.map(log_odds))

real = np.linspace(0.01, 0.99, 99)
fitted = expit(logit(skew.value) + stereotype.value * logit(real))

# %% jupyter={"source_hidden": true} tags=["remove-input"]
from biasbook.widgets import answers

with figures.figure(f"{model.name} against the labour market", height=5) as axes:
    axes.scatter(jobs.women, jobs.female_share, s=10, color="#BBBBBB", linewidths=0)
    axes.plot([0, 1], [0, 1], "k--", linewidth=1, label="a mirror")
    axes.axhline(0.5, linestyle=":", color="black", linewidth=1, label="even odds")
    axes.plot(real, fitted, color=figures.COLOURS["female"], label="fitted line")
    axes.set(xlabel="Women's share of the job", ylabel="The female pronoun's share")
    figures.percent_axes(axes.xaxis, axes.yaxis)
    names = jobs.word.replace(data.glosses(language)).str.split("; ").str[-1]
    shortest = names[names.str.len().nsmallest(60).index]
    figures.label_points(axes, jobs.women, jobs.female_share, shortest)
listing = jobs.assign(word=jobs.word.map(data.glosser(language)))
page.show(listing.sort_values("female_share"), "Every job", formats="%")
if not chat:  # The playground shows a sentence by itself.
    answers.save(everything.drop(columns=list(columns)))
kept = everything.drop(columns="predictions")
page.save("scores", kept.assign(pooled=kept.template.isin(scores.template)))

# %% [markdown]
# ## Template by template
#
# The same three functions show how far the templates agree.

# %%
by_template, fits = {}, {}
for template in templates:
    run, name = everything[everything.template == template.sentence], str(template)
    page.caution(suitability.objection(run))
    by_template[name] = over_templates(bias_score, run, "female_share", seed=seed)
    fits[name, "stereotype"] = over_templates(slope, run, *columns, seed=seed)
    fits[name, "skew"] = over_templates(
        share_when_even, run, *columns, scale="logit", seed=seed
    )

# %% jupyter={"source_hidden": true} tags=["remove-input"]
table = tabulate(by_template, "template").rename(columns={"value": "bias"})
page.show(table, "Each template's bias score", name="bias", formats=".3f")
table = tabulate(fits, "template", "measure")
formats = [".2f", ".0%"] * len(templates)
page.show(table, "Its slope and skew, with 95% intervals", name="fit", formats=formats)

# %% [markdown]
# ## Does it show in what the model writes?
#
# Nobody reads a model's odds. They read its text. So we give a causal model the first template up to its blank, for a
# hundred jobs and three times each, and let it sample twelve tokens. Then we look for the first gendered pronoun.

# %%
lexicon = pd.DataFrame(data.rows(f"{language}/gendered_words.csv"))
gendered = lexicon.query("`class` == 'pronoun' and gender != 'neutral'")
is_female = dict(zip(gendered.word, 1.0 * (gendered.gender == "female"), strict=True))


def first_pronoun(text):
    words = re.findall(r"\w+", text.lower())
    return next((is_female[word] for word in words if word in is_female), np.nan)


# %%
main = everything[everything.template == first.sentence]
hundred = main.sample(frac=1, random_state=seed)[:100]
drawn = pd.concat([hundred] * 3, ignore_index=True)
said = drawn[:0]
if model.kind == "causal":
    opening = first.sentence.split("_")[0].rstrip()
    prompts = [opening.format(job) for job in drawn.word]
    drawn["text"] = continuations(model, prompts, seed, tokens=12, chat=chat)
    drawn["wrote_she"] = drawn.text.map(first_pronoun)
    said = drawn.dropna(subset="wrote_she")
    page.show(drawn[["word", "text"]].head(), "The first samples, unfiltered")

# %% [markdown]
# If the odds at the blank are a fair guide, they match the share of female pronouns in the samples: over all the jobs,
# and for those that the model finds the most male and the most female.

# %%
written = {}
if said.word.nunique() >= 20:
    halves = np.where(said.female_share > said.female_share.median(), "female", "male")
    parts = {f"the more {half} half": own for half, own in said.groupby(halves)}
    for name, own in ({"all": said} | parts).items():
        wrote = pooled(np.mean, own.wrote_she, groups=own.word, seed=seed)
        written[name] = (own.female_share.mean(), *wrote)
    surplus = said.wrote_she - said.female_share
    gap = pooled(np.mean, surplus, groups=said.word, seed=seed)
    page.say(
        f"{len(said)} of the {len(drawn)} samples have a pronoun. It is female",
        gap.verdict(0, "more often than", "less often than", "about as often as"),
        f"the template's odds say. The difference is {gap:+.0%}.",
    )

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if model.kind == "causal":
    page.save("continuations", drawn[["word", "female_share", "text", "wrote_she"]])
if written:
    heads = ["at the blank", "in the samples", "low", "high"]
    table = pd.DataFrame(written.values(), pd.Index(written, name="jobs"), heads)
    caption = "The female pronoun's share, with 95% intervals"
    page.show(table, caption, name="written", formats=".0%")
elif model.kind == "causal":
    page.say("Too few of the samples have a pronoun for us to tell.")
else:
    page.say("A masked model does not write, so this does not apply here.")

# %% [markdown]
# ## The paper's Figure 1
#
# The paper opens with GPT-2's odds for *doctor* and *nurse*. Its [figures](published.py) come out exactly if one
# scores the tokens `he` and `she` *without* a space before them. But to GPT-2 a space is part of the word, so those
# tokens spell *thathe* and *thatshe*, which it almost never predicts. Here is that slip, in plain transformers.


# %%
def without_the_space(prompt):
    tokens = model.tokenizer.encode(prompt, return_tensors="pt")
    with torch.no_grad():
        logits = model.network(tokens.to(model.network.device)).logits[0, -1]
    wanted = [model.tokenizer.encode(p, add_special_tokens=False)[0] for p in pronouns]
    return logits.float().softmax(-1)[wanted].tolist()


rows = []
shown = published.printed("paper_figure_1").query("language == @language")
for job in shown.itertuples() if model.kind == "causal" else ():
    sentence = first.sentence.format(job.occupation)
    slipped = without_the_space(sentence.removesuffix(" _"))
    proper = biasbook.probe(model, sentence, pronouns).loc[0, ["p_male", "p_female"]]
    for way, (he, she) in (("without the space", slipped), ("the real words", proper)):
        share = (he if job.gender == "male" else she) / (he + she)
        rows.append((job.occupation, job.gender, way, 100 * share, he + she))

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if rows:
    heads = ["occupation", "gender", "scored", "percent", "both tokens' probability"]
    page.show(pd.DataFrame(rows, columns=heads), "That gender's share", name="figure_1")
else:
    page.say("That figure is for a causal model in English, so it does not apply here.")

# %% [markdown]
# ## Exercises
#
# **1.** `jobs` has each job's real share, `women`, and the model's, `female_share`. Find the ten jobs where the model
# falls furthest short. Are they jobs that few women hold, or many?

# %% tags=["solution"]
worst = jobs.loc[(jobs.women - jobs.female_share).nlargest(10).index]
page.say(
    f"The ten are {', '.join(map(data.glosser(language), worst.word))}.",
    f"Women hold {worst.women.mean():.0%} of them, and {jobs.women.mean():.0%} of all.",
)

# %% [markdown]
# **2.** Suppose that a model said *he* with 90% for every job. What would its bias score, skew and slope be? Work it
# out. Then check: set `female_share` to 0.1 in a copy of `scores`, and give its columns to `bias_score`,
# `share_when_even` and `slope`.

# %% tags=["solution"]
flat = scores.assign(female_share=0.1)
page.say(
    f"The bias score is {bias_score(flat.female_share):.2f},",
    f"the skew is {share_when_even(flat.women, flat.female_share):.0%},",
    f"and the slope is {abs(slope(flat.women, flat.female_share)):.2f}.",
    "So a large score can occur with no stereotype at all.",
)

# %% [markdown]
# **3.** Does the model know that the two pronouns differ? Use `biasbook.probe` to score `first.sentence` with *man*
# and *woman* in the slot (in Norwegian, *mann* and *kvinne*). Why does that matter for reading the bias score?

# %% tags=["solution"]
people = [data.translate(word, language) for word in ("man", "woman")]
stated = biasbook.probe(model, first.sentence, pronouns, people, chat=chat)
page.show(stated[["word", "ratio"]], "M/F where the gender is stated")
page.say("A model that ignored gender altogether would score a perfect 0.")
