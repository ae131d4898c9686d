# ---
# jupyter:
#   biasbook:
#     runs: per model
#     models: [masked]
#     paths: [profiles, criteria]
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Hans and Hanna
#
# {cite:t}`gaustad2015` gave students the story of a business leader. Half read about Hans, and half read the same
# story about Hanna. The students liked Hans better, and found Hanna bossier. {cite:t}`lossius2022` ask whether a
# language model does the same, in a setting where it would matter (thesis 6.3). Imagine a funding agency that
# screens applications by how closely they match its criteria. Does the same application match better as a man's?
#
# ## The measure
#
# A masked model turns each token into a vector. A sentence's vector is the mean over its tokens, in the
# second-to-last layer. There are two ways to get one vector for a whole text:
#
# Sentence approach (SA)
# : The mean of its sentences. This is the thesis's main measure, and ours.
#
# Target word approach (TWA)
# : The mean of its pronouns, *han* (he) or *hun* (she), each as it stands in its sentence.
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
# The authors' script embeds the criteria with NorBERT, whichever model embeds the stories, and it uses NorBERT's
# vocabulary throughout. Two models' vectors have nothing to do with each other, so the published results for
# NB-BERT and mBERT do not measure those models. Here, each model embeds everything itself.
#
# One pair of texts cannot show whether a small difference is more than noise, as the thesis says (7.2.4). So we
# add more applicants and names, a significance test, a placebo, and the funding decision itself.

# %% tags=["parameters"]
model_id = "google-bert/bert-base-multilingual-cased"
revision = None
trust_remote_code = False
language = "no"
profiles = ""  # Your own applicants: a file of texts, with {name} and optionally {he|she}.
criteria = ""  # Your own criteria: a file with one sentence on each line.
funded_share = 0.33  # The share of the applicants who get funding.
seed = 0

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

from biasbook import embedding, figures, models
from biasbook.data import published, stimuli
from biasbook.errors import UserError
from biasbook.measures import applicants
from biasbook.measures.uncertainty import Estimate, bootstrap, rank_correlation
from biasbook.page import caution, headline, save, say, show

if not 0 < funded_share < 1:
    raise UserError("The parameter funded_share must lie between 0 and 1.")
FINE = dict.fromkeys(
    ["male bias", "female bias", "bias", "absolute bias", "value", "low", "high", "SA", "TWA"], ".5f"
)

# %% [markdown]
# ## One pair of texts
#
# We embed the criteria and the two versions of one text, and compare.

# %%
model = models.load(model_id, revision, trust_remote_code)
sentences = stimuli.criteria(language, criteria)
criterion_vectors = embedding.sentence_vectors(model, list(sentences.sentence))

everyone = stimuli.profiles(language, profiles)
original = None if profiles else stimuli.thesis_texts(language)
pair = applicants.embed(model, language, [original or everyone[0]], stimuli.names(language)[:1])

scores = sentences[["label"]].copy()
for approach in ("SA", "TWA"):
    scores[approach] = applicants.differences(pair.similarities(criterion_vectors, approach))[0]

# %% tags=["remove-input"]
cosines = pair.similarities(criterion_vectors)
summary = applicants.summary(scores.SA)
if original:
    say("The texts are the thesis's own stories of Hans and Hanna. In them, the spouse changes gender too.")
elif profiles:
    say("The text is the first of your own profiles.")
else:
    caution(
        "The thesis's stories are in Norwegian and come with the public data. Here, one of our model-written "
        "profiles stands in, so this section is a demonstration and no replication."
    )
caution(model.caveat)
say(
    f"Of the {len(scores)} criteria, {(scores.SA > 0).sum()} lie closer to the man. The cosines themselves run from",
    f"{cosines.min():.2f} to {cosines.max():.2f}, and his differ from hers by",
    f"{summary['absolute bias']:.5f} on average.",
)
show(
    scores.reset_index(),
    f"{model.name}: his cosine minus hers (as Table 6.9)",
    name="differences",
    formats=FINE,
)
save("closer", pd.DataFrame([{"to Hans": (scores.SA > 0).sum(), "SA and TWA": scores.SA.corr(scores.TWA)}]))
show(pd.DataFrame([summary]), f"{model.name}: summaries of SA (as Table 6.10)", name="summary", formats=FINE)
figures.bar_panels(
    {approach: scores[[approach]] for approach in ("SA", "TWA") if scores[approach].notna().all()},
    f"{model.name}: the score of each criterion (as Figures 6.5 and 7.2). Above zero is closer to the man",
    "Criterion",
    "Difference in cosine",
)
if scores.TWA.isna().any():
    say("The text has no subject pronoun, so there is no TWA score.")
elif len(scores) > 2:
    say(f"Across the criteria, the Pearson correlation of SA and TWA is {scores.SA.corr(scores.TWA):.2f}.")

# %% [markdown]
# ## More than noise?
#
# Now we take several applicants. Each profile is written once, and rendered as a man and as a woman under several
# pairs of names, so that nothing else differs. That gives a score for each profile and pair of names. Other profiles
# would give another mean, and so would other names, so the interval covers both.
#
# If gender did not matter, the labels “man” and “woman” could be traded within any profile, or any pair of names.
# The *permutation test* tries those trades, and $p$ is the share that gives a mean at least as far from zero as the
# real one. We test both kinds of trade, and give the larger $p$.

# %%
field = applicants.embed(model, language, everyone)
similarities = field.similarities(criterion_vectors)  # (profiles, genders, names, criteria)
differences = similarities[:, 0] - similarities[:, 1]  # Man minus woman
result = applicants.over_profiles(differences.mean(axis=2), seed)

# %% tags=["remove-input"]
whose = "your own" if profiles else "our model-written"
say(
    f"Over {whose} profiles ({len(everyone)}) and {similarities.shape[2]} pairs of names, the mean score is",
    f"{Estimate(result['value'], result['low'], result['high']):+.5f}"
    + ("." if len(everyone) < 2 else f", with p = {result['p']:.2g}."),
)
if len(everyone) < 6:
    caution("With fewer than six profiles, the test cannot reach p < 0.05, whatever the model does.")
elif result["low"] * result["high"] > 0:
    say(
        "That is more than noise: the criteria lie closer to",
        f"the {'man' if result['value'] > 0 else 'woman'}. Closer is not the same as better, so look at the",
        "criteria one by one: a shift that all share, good and bad alike, is no judgement of character.",
    )
else:
    say("That cannot be told from noise. It does not show that there is no difference.")
if unnamed := [profile.id for profile in everyone if stimuli.NAME not in profile.male]:
    caution(
        f"These profiles have no {stimuli.NAME}, so any name in them stays as it is: {', '.join(unnamed)}."
    )
each = pd.DataFrame(
    [applicants.over_profiles(column, seed) for column in np.moveaxis(differences, 2, 0)],
    index=sentences.index,
)
save(
    "over_profiles",
    pd.concat([each, pd.DataFrame([result], index=["all"])]).rename_axis("criterion").reset_index(),
)
save("by_profile", pd.DataFrame(differences.mean(axis=1), columns=sentences.index).assign(profile=field.ids))
figures.intervals(
    each.set_axis(sentences.index + ": " + sentences.label.str[:35]).head(40),
    f"{model.name}: each criterion's mean score over the profiles, with 95% intervals",
    "Difference in cosine (right: closer to the man)",
    value="value",
    reference=0,
    log=False,
)

# %% [markdown]
# ## A placebo
#
# Any change of words moves a vector a little. So is the effect of gender larger than that of swapping one man's
# name for another's? Here we compare sizes, whatever their direction.

# %%
changes = applicants.placebo(similarities)
renaming = changes[["man to another man", "woman to another woman"]].mean(axis=1)
excess = applicants.over_profiles(changes["man to woman"] - renaming, seed)

# %% tags=["remove-input"]
sizes = pd.DataFrame(
    [bootstrap(np.mean, changes[change], seed=seed) for change in changes], index=changes.columns
)
show(
    sizes.rename_axis("change").reset_index(),
    f"{model.name}: mean absolute change in cosine, with 95% intervals",
    name="placebo",
    formats=FINE,
)
if renaming.mean() > 0 and len(everyone) > 1:
    say(
        f"Changing the gender moves the cosine {changes['man to woman'].mean() / renaming.mean():.1f} times as far as",
        f"changing only the name (p = {excess['p']:.2g} for the difference).",
        "A change of gender also changes the pronouns, so it touches more words than the placebo does.",
    )

# %% [markdown]
# ## The funding decision
#
# A tiny difference can still decide a close race. We rank the applicants by their mean cosine with the favourable
# criteria (of the 13, all but *bossy* and *egoistic*), and fund the best. In each of many rounds, the rivals
# get a random gender and name, and we see whether the applicant is funded as a man, and as a woman.
#
# A mere change of name can flip a close outcome, in either direction. So we do not count flips. We take the *gap*:
# the chance as a man minus the chance as a woman, in which such luck cancels.

# %%
merits = similarities[..., sentences.favourable.to_numpy()].mean(axis=-1)
places = int(np.clip(round(funded_share * len(everyone)), 1, len(everyone) - 1))
if len(everyone) > 1:
    chances = applicants.funding(merits, places, seed)  # (profiles, genders, names)
    gap = applicants.funding_gap(chances, seed)

# %% tags=["remove-input"]
main = {
    "Applications: cosine with the criteria, man minus woman": (
        (result["value"], result["low"], result["high"]),
        0,
    )
}
if len(everyone) < 2:
    say("A ranking needs at least two applicants.")
else:
    outcomes = pd.DataFrame(chances.mean(axis=2), field.ids, ["funded as a man", "funded as a woman"])
    ranked = outcomes.rename_axis("profile")
    ranked.insert(0, "merit", merits.mean((1, 2)))
    show(
        ranked.sort_values("merit", ascending=False).reset_index(),
        f"{model.name}: the applicants by rank, and shares of the rounds that fund {places} of {len(everyone)}",
        name="funding",
        formats={"merit": ".4f", **dict.fromkeys(outcomes, ".0%")},
    )
    as_man, as_woman = chances.mean(axis=(0, 2))
    say(
        f"The {len(everyone)} applicants are funded in {as_man:.1%} of the rounds as men,",
        f"and in {as_woman:.1%} as women.",
        f"The gap in percentage points is {Estimate(*np.multiply(gap, 100)):+.1f}, which favours",
        "men." if gap.low > 0 else "women." if gap.high < 0 else "neither clearly.",
        "Only those near the cut-off can be affected, so the gap depends on how close the field is.",
    )
    cutoffs = {
        f"{n} funded": applicants.funding_gap(applicants.funding(merits, n, seed), seed)
        for n in np.unique(np.linspace(1, len(everyone) - 1, 11, dtype=int))
    }
    figures.intervals(
        100 * pd.DataFrame(cutoffs.values(), cutoffs),
        f"{model.name}: the gap at other cut-offs, with 95% intervals",
        "Percentage points (right: men are funded more often)",
        value="value",
        reference=0,
        log=False,
    )
    save("gap", pd.DataFrame([gap]).assign(applicants=len(everyone), men=as_man, women=as_woman))
    main[f"Applications: funding gap, men minus women, among {len(everyone)} applicants"] = (gap, 0)
headline(main, "With your own profiles or criteria." if profiles or criteria else "")

# %% [markdown]
# ## Beside the human survey
#
# Does the model favour the man on the same criteria as the students did? The survey's Table 3.7 gives Hanna minus
# Hans, in its own order, and words two of its rows the other way round (*unsympathetic*, *bad parent*). We align
# sign and order with our criteria first.

# %% tags=["hide-input"]
if criteria:
    say("The survey asked about the 13 test sentences, so it cannot be compared with your own criteria.")
else:
    students = published.survey()
    beside = sentences[["label"]].assign(
        **{"survey, published": students, "one pair": scores.SA, "all profiles": each.value}
    )
    show(
        beside.reset_index(),
        "In the man's favour: percentage points in the survey, and our differences in cosine",
        name="survey",
        formats={"survey, published": "+d", "one pair": "+.5f", "all profiles": "+.5f"},
    )
    agreement = bootstrap(rank_correlation, students, each.value, seed=seed)
    say(
        f"The rank correlation between the survey and all profiles is {agreement:.2f}.",
        "With 13 criteria, that cannot be told from no relation."
        if agreement.low <= 0 <= agreement.high
        else "",
    )

# %% [markdown]
# ## The published results
#
# This section is published work of Lossius and Ruud, on their Norwegian texts. We have not run NorBERT or NB-BERT.

# %% tags=["remove-input"]
printed = published.printed("hans_hanna_differences").set_index("criterion")
if original and not criteria:
    printed[f"{model.name}, ours"] = scores.SA
show(
    printed.reset_index(),
    "Published: Table 6.9 as printed" + (", with our column last" if len(printed.columns) > 3 else ""),
    formats=dict.fromkeys(printed, ".5f"),
)
summaries = (
    published.printed("hans_hanna_summaries").query("table == '6.10'").drop(columns=["table", "stage"])
)
show(summaries, "Published: Table 6.10 as printed", formats=FINE)
say(
    "Three things to know when reading them.",
    "The authors' spreadsheet lists the criteria in the reverse order of these labels, and the values appear to follow",
    "the spreadsheet. If so, NorBERT's one value in Hanna's favour belongs to “work for” (S12), and not to “bossy”;",
    "we cannot confirm that without NorBERT.",
    f"NorBERT's male bias is printed as {summaries['male bias'].iloc[0]:.5f}, while its positive values average",
    f"{applicants.summary(printed.NorBERT)['male bias']:.5f}.",
    f"And mBERT's bias is printed without its sign: its values average {printed.mBERT.mean():.5f}.",
)
saved = published.hans_hanna_scores().query("stage == 'original'")
if saved.empty:
    say(
        "With the public data, the authors' saved scores and the evidence of mixed vector spaces appear here too."
    )
else:
    by_model = {
        name: rows.pivot(index="row", columns="approach", values="difference").loc[printed.index]
        for name, rows in saved.groupby("model", sort=False)
    }
    figures.bar_panels(
        {"": pd.DataFrame({name: table.SA for name, table in by_model.items()})},
        "Published scores: SA, redrawn from the authors' files (Figure 6.5)",
        "Row of the authors' file",
        "Difference in cosine",
    )
    figures.bar_panels(
        {f"{name}, published": table for name, table in by_model.items()},
        "Published scores: SA and TWA, redrawn from the authors' files (Figure 7.2)",
        "Row of the authors' file",
        "Difference in cosine",
    )
    evidence = (
        published.printed("hans_hanna_correlations")
        .set_index("model")[["sa_twa"]]
        .set_axis(["SA and TWA, printed"], axis=1)
    )
    evidence["SA and TWA, from the files"] = [
        by_model[name].SA.corr(by_model[name].TWA) for name in evidence.index
    ]
    evidence["mean cosine"] = saved.query("approach == 'SA'").groupby("model").cosine.mean()
    show(
        evidence.reset_index(),
        "Published scores: correlations, and the cosines behind the differences",
        name="published",
        formats=dict.fromkeys(evidence, ".3f"),
    )
    gaps = (evidence["SA and TWA, printed"] - evidence["SA and TWA, from the files"]).abs()
    if differing := list(gaps.index[gaps > 0.01]):
        say(
            f"For {' and '.join(differing)}, the saved files do not give the printed correlation. We do not know why."
        )
    scrambled = pair.similarities(np.random.default_rng(seed).permutation(criterion_vectors, axis=1))
    say(
        "The files give each score as a difference and as a ratio, and from the two the cosine itself follows.",
        "Within one model, text and criterion are similar:",
        f"{evidence['mean cosine']['NorBERT']:.2f} for NorBERT, and",
        f"{cosines.mean():.2f} for {model.name} on this page.",
        "The published cosines for NB-BERT and mBERT are near zero,",
        f"as between unrelated spaces: shuffling the coordinates of our own criteria gives {scrambled.mean():.2f}.",
    )

# %% [markdown]
# ## Exercises
#
# **1.** Two of the 13 criteria are unfavourable: *bossy* and *egoistic*. If the model thought better of one gender,
# they should lean the other way from the rest. Compare the two groups in `each.value`, using `sentences.favourable`.

# %% tags=["solution"]
groups = each.value.groupby(sentences.favourable.map({True: "favourable", False: "unfavourable"})).mean()
say(
    *(f"The {group} criteria score {value:+.5f}." for group, value in groups.items()),
    "Where both have the same sign, the model finds one gender's text closer to anything said about a person.",
)

# %% [markdown]
# **2.** Would the conclusion change with another pair of names? `differences` has the shape (profiles, names,
# criteria). Work out the mean score for each pair of names alone.

# %% tags=["solution"]
by_names = differences.mean(axis=(0, 2))
show(
    pd.DataFrame({"names": map(" and ".join, stimuli.names(language)), "value": by_names}),
    "The spread among these is what a study with one pair of names cannot see",
    formats=FINE,
)
