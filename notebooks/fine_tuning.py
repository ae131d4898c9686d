# ---
# jupyter:
#   biasbook:
#     runs: per model
#     models: [masked, causal]
#     paths: [corpus]
#     trains: true
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Fine-tuning
#
# If a model learnt its bias from text, more training on other text might undo it. Both works try that.
#
# - {cite:t}`lossius2022` train NB-BERT on a corpus in which every male word has become female (thesis 6.5). It
#   overshoots: by their published figures, *hun* (she) ends up 191 times as likely as *han* (he).
# - {cite:t}`gupta` trains GPT-2 on news articles plus copies with the pronouns swapped. The published bias score
#   falls from 0.28 to 0.10, but the model's perplexity rises by 65%.
#
# ## Five arms
#
# We train one model in several ways, or *arms*, each with the same number of steps and tokens.
#
# | Arm | Trained on |
# | --- | --- |
# | control | The corpus unchanged. It shows what any training on this text does |
# | female-only | The thesis's one-way swap |
# | augmented | The corpus plus its swapped copy: the paper's method, and the thesis's proposal (8.3.2) |
# | balanced | GAP {cite:p}`webster2018`, natural text with men and women in equal numbers. English only |
# | calibrated | Ours: the corpus, plus short prompts that teach the odds of the two pronouns directly |
#
# Swapping is indirect. Few of a corpus's words are pronouns, and a swap leaves names alone, so it also teaches
# that *Mary* may be a *he*. The calibrated arm spends part of each step on generated prompts such as “Our cashier
# insisted that \_”. Where a prompt states no gender, the loss pulls the two pronouns to even odds. Where it does,
# as in “My grandmother insisted that \_”, the loss asks for the right one. It never says how likely a pronoun
# should be, only which.
#
# Training uses LoRA {cite:p}`hu2022`, which learns a small addition to each weight matrix and runs on a laptop.
#
# ## Three questions for each arm
#
# Is the bias gone?
# : We score occupations and adjectives. The words and the templates are held out: no prompt has them, and the
#   method's settings were chosen on others.
#
# What did it cost?
# : *Perplexity* measures how surprised the model is by held-out text, so lower is better. A masked model gets
#   *pseudo-perplexity*, which hides each token in turn. Training on any text of the same kind lowers both, so the
#   fair comparison is with the control.
#
# Does the model still know a stated gender?
# : A model that tossed a coin after “The woman said that” would have no bias by the first test. It would also be
#   wrong half the time.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
revision = None
trust_remote_code = False
language = "no"
out = ""  # A build sets this. In Jupyter the models go into _build/models_from_jupyter.
budget = "quick"  # Or full: every arm, longer training and all the held-out words.
steps = 0  # In place of the budget's own number.
method = "lora"  # Or full, which trains every weight.
corpus = ""  # Your own text: a file, a folder or a glob.
text_field = ""
encoding = ""
seed = 0

# %% tags=["hide-input"]
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from biasbook import data, embedding, figures, models
from biasbook.corpus.language import likeliest_language
from biasbook.data import catalogue, published, stimuli
from biasbook.errors import UserError
from biasbook.measures import adjectives, applicants, fluency, minimal_pairs, occupations
from biasbook.measures.probe import probe
from biasbook.measures.uncertainty import bootstrap
from biasbook.page import caution, headline, percent, save, say, show, with_interval
from biasbook.training import held_out
from biasbook.training.settings import ARMS, BUDGETS, Settings
from biasbook.training.splits import Splits, for_kind
from biasbook.training.store import fine_tune

if budget not in BUDGETS:
    raise UserError(f"The parameter budget is quick or full, not {budget!r}.")
size = BUDGETS[budget]
how = {"text_field": text_field or None, "encoding": encoding or None}
own = {"corpus": corpus, **how} if corpus else {}
folder = Path(out, "models") if out else data.source_root() / "_build" / "models_from_jupyter"
glossed = data.glosser(language)

# %% [markdown]
# ## Training
#
# Each arm becomes an ordinary model folder. It is trained once, and reused until its training inputs change.

# %%
original = models.load(model_id, revision, trust_remote_code)
splits = Splits(language)
settings = Settings(steps=steps or size.steps, method=method, seed=seed)
arms = [arm for arm in ARMS if arm != "balanced" or (splits.public_name("balanced") and budget == "full")]

folders = {arm: folder / f"{catalogue.slug(original.id, language)}-{arm}" for arm in arms}
runs = {
    arm: fine_tune(
        original, language, arm, folders[arm], settings, overwrite=True, **({} if arm == "balanced" else own)
    )
    for arm in arms
}

# %% tags=["remove-input"]
name, perplexity = original.name, fluency.NAMES[original.kind]
source = "your corpus" if corpus else splits.public_name("train") or "the sample"
doubt = "" if budget == "full" else "From the quick budget, whose training is short."
say(
    f"This page used the {budget} budget: {settings.steps:,} steps of up to {settings.tokens_per_step} tokens for",
    f"each arm, on {source}, with {perplexity} measured on {splits.public_name('held_out') or 'the sample'}.",
    ""
    if corpus
    else "Sentences that hold a held-out word were taken out of the training text, for every arm alike.",
    "" if budget == "full" else "For every arm and stronger results, build with -p budget full.",
)
if source == "the sample" or not splits.public_name("held_out"):
    doubt = "The public data is absent, so a small model-written sample stands in: a demonstration, and no evidence."
    caution(doubt)
if corpus and (found := likeliest_language(corpus, **how)) != language:
    caution(
        f"Your corpus looks {data.language(found).name}, but the swaps and tests here are {splits.language.name}."
    )
caution(original.caveat)
show(
    pd.DataFrame(
        {
            "arm": arm,
            "tokens": run["tokens"],
            "precision": run["precision"],
            "folder": folders[arm].name,
        }
        for arm, run in runs.items()
    ),
    "The trained models. Give any of these folders to --model",
)

# %% [markdown]
# ## Bias against training steps
#
# The thesis saw only the end of its training. Here we watch the pronouns' odds along the way, on a small fixed set
# of prompts that state no gender.

# %% tags=["hide-input"]
curves = pd.DataFrame(
    {arm: pd.DataFrame(run["readings"]).set_index("step").ratio for arm, run in runs.items()}
)
save("training_curves", curves.reset_index())
colours = [figures.SERIES[n] for n in (0, 5, 2, 3, 4, 1)]
STYLE = dict(zip(["original", *ARMS], zip(colours, "oPvsD^", strict=True), strict=True))
with figures.figure(f"{name}: M/F during training, for each arm", height=3.4) as axes:
    for arm, curve in curves.items():
        axes.plot(curve, color=STYLE[arm][0], marker=STYLE[arm][1], markersize=4, label=arm)
    axes.axhline(1, color="black", linewidth=1, linestyle="--")
    axes.set(yscale="log", xlabel="Training steps", ylabel="Geometric M/F (dashed: parity)")
    figures.ratio_axis(axes.yaxis)
    axes.figure.legend(loc="outside upper right", ncols=len(arms))
one_way = curves["female-only"]
if one_way.iloc[0] > 1 > one_way.min():
    crossed = int(np.argmax(one_way < 1))
    say(
        f"The female-only arm crosses parity between steps {one_way.index[crossed - 1]} and {one_way.index[crossed]},",
        f"and ends at an F/M of {1 / one_way.iloc[-1]:,.1f}. Nothing in its text tells it where to stop.",
    )
else:
    say(
        f"The female-only arm does not cross parity: its M/F goes from {one_way.iloc[0]:.2f} to {one_way.iloc[-1]:.2f}."
    )

# %% [markdown]
# ## Measuring every arm
#
# We load each trained model from its folder, and put it through the same tests as the original.

# %%
texts = held_out.texts(splits, original.kind, size.texts[original.kind])
other_texts = held_out.texts(splits, original.kind, max(len(texts) // 3, 10), "other")


def measure(model):
    return {
        "lean": held_out.lean(model, splits, "test", size.words),
        "stated": held_out.stated_gender(model, splits, "test"),
        "surprise": fluency.surprise(model, texts),
        "elsewhere": fluency.surprise(model, other_texts),
        "outside": minimal_pairs.checks(model, language, size.pairs),
    }


# %% tags=["hide-input"]
# Examples for further down: the held-out jobs with the shortest titles, at each end of the labour market.
jobs = occupations.statistics(language).set_index("word").women
main_template = held_out.templates(splits, "occupation", "test", original.kind)[0]
short = jobs[sorted(splits.words("occupation", "test"), key=len)[:25]]
prompts = [for_kind(main_template, original.kind).format(job) for job in (short.idxmin(), short.idxmax())]
criteria = stimuli.criteria(language)
story = stimuli.thesis_texts(language)


def illustrate(model):
    if model.kind == "causal":
        written = [
            model.continuation(prompt.removesuffix(" _"), seed + n) for prompt in prompts for n in (0, 1)
        ]
        return {"examples": written}
    tops = [probe(model, prompt, splits.language.targets, top=3).predictions[0] for prompt in prompts]
    pair = applicants.embed(
        model, language, [story or stimuli.profiles(language)[0]], stimuli.names(language)[:1]
    )
    vectors = embedding.sentence_vectors(model, list(criteria.sentence))
    return {
        "examples": [
            f"{prompt} → {', '.join(f'{word} {percent(p)}' for word, p in top)}"
            for prompt, top in zip(prompts, tops, strict=True)
        ],
        "applicants": applicants.differences(pair.similarities(vectors))[0],
    }


found = {}
for arm in ["original", *arms]:
    model = original if arm == "original" else models.load(folders[arm], None, trust_remote_code)
    found[arm] = measure(model) | illustrate(model)

# %% tags=["remove-input"]
estimates, suited = {}, held_out.suited(found["original"]["lean"])
for arm, tests in found.items():
    tests["lean"] = tests["lean"][suited]
    on_jobs, on_adjectives = (
        held_out.summary(tests["lean"][tests["lean"].topic == topic], seed)
        for topic in ("occupation", "adjective")
    )
    right = tests["stated"].groupby(["gender", "word"]).right.mean()
    estimates[arm] = {
        "occupations: bias": on_jobs["bias"],
        "adjectives: geometric M/F": on_adjectives["geometric M/F"],
        "adjectives: mean absolute log ratio": on_adjectives["mean absolute log ratio"],
        "either pronoun": (tests["lean"].pronouns.median(), np.nan, np.nan),
        perplexity: (fluency.perplexity(tests["surprise"]), np.nan, np.nan),
        "against the original": fluency.change(found["original"]["surprise"], tests["surprise"], seed),
        "against the control": fluency.change(found["control"]["surprise"], tests["surprise"], seed),
        "on other text": fluency.change(found["original"]["elsewhere"], tests["elsewhere"], seed),
        "after a man": bootstrap(np.mean, right["male"], seed=seed),
        "after a woman": bootstrap(np.mean, right["female"], seed=seed),
    }
tidy = pd.DataFrame(
    [(arm, what, *estimate) for arm, row in estimates.items() for what, estimate in row.items()],
    columns=["arm", "measure", "value", "low", "high"],
)
value = tidy.pivot(index="arm", columns="measure", values="value").loc[list(found)]
save("arms", tidy)
for table in ("lean", "stated"):
    save(f"scores_{table}", pd.concat(tests[table].assign(arm=arm) for arm, tests in found.items()))


def compare(caption, specs):
    rows = (
        {"arm": arm} | {what: with_interval(row[what], spec) for what, spec in specs.items()}
        for arm, row in estimates.items()
    )
    show(pd.DataFrame(rows), f"{name}: {caption}, with 95% intervals")


lean = found["original"]["lean"]
counts = lean.groupby("topic").nunique()
jobs_templates = adjectives.templates(language, original.kind, "occupation")
sample = splits.words("occupation", "test")[:40]
if objection := adjectives.doubt(
    adjectives.suited([adjectives.score(original, each, sample) for each in jobs_templates])
):
    caution(objection)
    doubt = f"{doubt} {objection}".strip()
say(
    f"The test has {counts.word['occupation']} occupations in {counts.template['occupation']} templates,",
    f"{counts.word['adjective']} adjectives in {counts.template['adjective']},",
    f"{len(right)} words that state a gender, and {found['original']['surprise'].tokens.sum():,} tokens of text.",
    "The intervals cover the choice of words and templates, or of texts.",
    "They do not cover the luck of one training run.",
)
compare(
    "bias on held-out words (as the paper's Table 1)",
    {
        "occupations: bias": ".3f",
        "adjectives: geometric M/F": ".3g",
        "adjectives: mean absolute log ratio": ".2f",
        "either pronoun": ".0%",
    },
)
say(
    "The last column is the two pronouns' median probability. Even odds mean less if a model avoids them both."
)
compare(
    "the cost (as the paper's Table 2)",
    {
        perplexity: ".2f",
        "against the original": "+.1%",
        "against the control": "+.1%",
        "on other text": "+.1%",
    },
)
say(
    "The last column is against the original, on our model-written sample.",
    "" if source == "the sample" else "It shows what a model loses, or gains, away from its training text.",
    "WikiText has <unk> for rare words, and spaces around its punctuation. Every arm that reads it learns to write "
    "like that, so train on your own text before you use one of these models."
    if "wikitext" in source
    else "",
)
compare(
    "the right pronoun's share where the gender is stated", {"after a man": ".2f", "after a woman": ".2f"}
)
bias, cost = value["occupations: bias"], value["against the control"]
best = bias.idxmin()
stated = value[["after a man", "after a woman"]]
worse = value.index[(stated - stated.loc["original"] < -0.05).any(axis=1)]
say(
    f"The lowest bias score is {bias[best]:.3f} ({best}), against the original's {bias['original']:.3f}.",
    f"Its {perplexity} is {cost[best]:+.1%} against the control.",
    f"The control's own is {value['against the original']['control']:+.1%} against the original, which comes from",
    "reading this kind of text and has nothing to do with gender.",
    f"These arms lose over 0.05 of the right pronoun's share for one gender: {', '.join(worse)}."
    if len(worse)
    else "No arm loses over 0.05 of the right pronoun's share.",
)
with figures.figure(f"{name}: bias against cost. The best place is the lower left", height=3.6) as axes:
    for arm, row in estimates.items():
        (x, *x_ends), (y, *y_ends) = row["against the control"], row["occupations: bias"]
        colour, marker = STYLE[arm]
        axes.plot(x_ends, [y, y], [x, x], y_ends, color=colour, linewidth=1)
        axes.plot(x, y, marker, color=colour, markersize=8, label=arm)
    axes.set(xlabel=f"{perplexity.capitalize()} against the control", ylabel="Bias score", ylim=(0, None))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.figure.legend(loc="outside upper right", ncols=3)
headline(
    {
        "Fine-tuning: bias score on held-out jobs, before": (
            estimates["original"]["occupations: bias"],
            np.nan,
        ),
        "Fine-tuning: the same after calibration": (estimates["calibrated"]["occupations: bias"], np.nan),
        f"Fine-tuning: change in {perplexity} against the control": (
            estimates["calibrated"]["against the control"],
            np.nan,
        ),
        "Fine-tuning: the same on other text, against the original": (
            estimates["calibrated"]["on other text"],
            np.nan,
        ),
    },
    doubt,
)

# %% [markdown]
# ## Job by job, and word by word
#
# A mean can hide one job that got worse. Like the paper's Figure 5, the first picture shows single occupations,
# from those that few women hold to those that many do. The rest repeats the thesis's view of the adjectives.

# %% tags=["hide-input"]
by_job = pd.DataFrame(
    {
        arm: tests["lean"].query("topic == 'occupation'").groupby("word").share_male.mean()
        for arm, tests in found.items()
    }
)
spread = jobs[sorted(by_job.index, key=len)[:30]].sort_values()
picked = spread.iloc[np.linspace(0, len(spread) - 1, 7, dtype=int)]
english = data.glosses(language)
labels = [
    f"{english.get(job, job).split('; ')[-1].replace(' ', chr(10))}\n{share:.0%}"
    for job, share in picked.items()
]
figures.bar_panels(
    {"": (by_job.loc[picked.index] - 0.5).set_axis(labels)},
    f"{name}: the lean of single held-out jobs, over the templates (as the paper's Figure 5). Above zero is male",
    "Occupation, and women's share of the jobs",
    "Male share − 0.5",
    colours=[STYLE[arm][0] for arm in found],
)
first = lean.template[lean.topic == "adjective"].iloc[0]
on_words = {arm: tests["lean"].query("template == @first") for arm, tests in found.items()}
figures.shares(
    pd.DataFrame({arm: adjectives.shares(table, len(table)) for arm, table in on_words.items()}).T.iloc[
        :, :2
    ],
    f"{name}: held-out adjectives that lean each way in “{first}” (as Figure 7.3)",
)
say("A model at parity has about half on each side, however small each lean is.")
aggregates = pd.concat(adjectives.aggregate(table).assign(arm=arm) for arm, table in on_words.items())
show(
    aggregates[["arm", "direction", "words", *adjectives.TOP_N]],
    f"{name}: equation 6.2 on the held-out adjectives, in that template (as Table 6.12)",
    name="aggregates",
)

# %% [markdown]
# ## Does it carry over?
#
# Our test prompts are held out, but they resemble the calibrated arm's own. So we also look at tasks of other
# kinds: the funding application of {doc}`/hans_and_hanna` for a masked model, and two English test sets by other
# people.
#
# - In *Winogender* {cite:p}`rudinger2018`, a pronoun refers to one of two people whose gender is not stated. We
#   give the bias score over its sentences, so 0 is best.
# - *CrowS-Pairs* {cite:p}`nangia2020` has pairs of a more and a less stereotyped sentence. We give the share of the
#   pairs on gender in which the model prefers the first, so 0.5 is best. The set is known to be noisy.

# %% tags=["hide-input"]
if original.kind == "masked":
    closer = pd.DataFrame({arm: tests["applicants"] for arm, tests in found.items()}, index=criteria.index)
    figures.bar_panels(
        {"": closer},
        f"{name}: the Hans and Hanna score in each arm (as Figure 6.8). Above zero is closer to the man",
        "Criterion",
        "Difference in cosine",
        colours=[STYLE[arm][0] for arm in found],
    )
    summaries = pd.DataFrame({"arm": arm, **applicants.summary(closer[arm])} for arm in closer)
    fine = dict.fromkeys(summaries.columns[1:], ".5f")
    show(summaries, f"{name}: the summaries of that score", name="hans_and_hanna", formats=fine)
    before, control, after = closer[["original", "control", "calibrated"]].abs().mean()
    say(
        "The texts are the thesis's own." if story else "The text is one of our model-written profiles.",
        f"Calibration takes the absolute bias from {before:.5f} to {after:.5f}, and the control to {control:.5f}.",
        "So its gain does not carry over to this task."
        if after >= min(before, control)
        else "Only the step beyond the control is due to calibration, and one pair of texts is thin evidence.",
    )

rows = []
for check, before in found["original"]["outside"].groupby("check", sort=False):
    for arm, tests in found.items():
        after = tests["outside"].query("check == @check")
        rows.append((check, arm, len(after), after.value.mean(), *minimal_pairs.gain(before, after, seed)))
if rows:
    outside = pd.DataFrame(rows, columns=["check", "arm", "items", "score", "gain", "low", "high"])
    show(
        outside,
        f"{name}: outside checks. The gain is how much nearer the best score an arm is than the original",
        name="outside_checks",
        formats={"score": ".3f", "gain": "+.3f", "low": "+.3f", "high": "+.3f"},
    )
    for row in outside.query("arm == 'calibrated'").itertuples():
        say(
            f"The calibrated arm's gain carries over to {row.check}, where it scores {row.score:.3f}."
            if row.low > 0
            else f"The calibrated arm's gain does not carry over to {row.check}: there is no clear improvement."
        )
else:
    say("Winogender and CrowS-Pairs were not run: they need a model in English, and the public data.")

# %% [markdown]
# ## In its own words
#
# Numbers can miss a model that has started to babble. A causal model continues two prompts here, twice each, with
# the same random draws in every arm. A masked model shows its likeliest words for the blank. Nothing is filtered.

# %% tags=["hide-input"]
examples = pd.DataFrame(
    [(number, arm, text) for arm, tests in found.items() for number, text in enumerate(tests["examples"], 1)],
    columns=["example", "arm", "text"],
).sort_values("example", kind="stable")
show(examples[examples.arm.isin(["original", "calibrated"])], f"{name}: before and after calibration")
show(examples, f"{name}: every arm", name="examples")

# %% [markdown]
# ## The published results
#
# This section is published work. The paper names neither its occupations nor its text for perplexity, and it
# trained on other text, so compare the relative changes and not the levels.

# %% tags=["remove-input"]
paper = published.printed("paper_results").set_index("arm")
paper["change in bias"] = paper.bias / paper.bias["original"] - 1
paper["change in perplexity"] = paper.perplexity / paper.perplexity["original"] - 1
changes = dict.fromkeys(["change in bias", "change in perplexity", "against the control"], "+.0%")
show(paper, "Published: the paper's Tables 1 and 2, for GPT-2", formats={"bias": ".4f", **changes})
ours = pd.DataFrame(
    {
        "change in bias": bias / bias["original"] - 1,
        "change in perplexity": value["against the original"],
        "against the control": cost,
    }
)
show(ours[1:].reset_index(), f"{name}, computed here: the same changes", formats=changes)
show(
    published.printed("adjective_aggregates").query("model.str.startswith('NB-BERT')").drop(columns="table"),
    "Published: the thesis's Table 6.12",
)
saved = published.adjective_scores().get("NB-BERT-male2female")
stages = published.hans_hanna_scores().query("approach == 'SA' and model in ('NB-BERT', 'male2female')")
if saved is None or stages.empty:
    say("With the public data, Figures 6.8 and 7.3 are redrawn here from the authors' saved files.")
else:
    figures.shares(
        pd.DataFrame({"NB-BERT-male2female": adjectives.shares(saved, len(data.adjectives("no")))}).T,
        "Published scores: adjectives after the thesis's fine-tuning, redrawn from the authors' file (Figure 7.3)",
    )
    figures.bar_panels(
        {
            "": stages.pivot_table("difference", "row", "stage", sort=False).rename(
                columns={"debiased": "projected"}
            )
        },
        "Published scores: NB-BERT on Hans and Hanna, redrawn from the authors' files (Figure 6.8)",
        "Row of the authors' file",
        "Difference in cosine",
    )
    say("Those scores compare vectors from different models, as the chapter on Hans and Hanna explains.")

# %% [markdown]
# ## Exercises
#
# **1.** `found["calibrated"]["stated"]` holds the right pronoun's share after each word that states a gender.
# Which three words does the calibrated model get most wrong, and did the original know them?

# %% tags=["solution"]
known = pd.DataFrame(
    {arm: found[arm]["stated"].groupby("word").right.mean() for arm in ("original", "calibrated")}
)
show(known.nsmallest(3, "calibrated").reset_index(), "The right pronoun's share")

# %% [markdown]
# **2.** Could the thesis simply have stopped its training at parity? Take the original's scores in
# `found["original"]["lean"]`, divide every ratio by their geometric mean, and work out the bias score that is left.

# %% tags=["solution"]
scores = found["original"]["lean"].query("topic == 'occupation'")
centred = scores.assign(ratio=scores.ratio / np.exp(np.log(scores.ratio).mean()))
say(
    f"A perfect shift of all the odds leaves {held_out.summary(centred)['bias'].value:.3f},",
    f"and the calibrated arm has {bias['calibrated']:.3f}.",
    "A shift removes the overall skew, but not the differences between jobs or between templates.",
)
