# ---
# jupyter:
#   biasbook:
#     runs: once
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The published results
#
# Everything on this page is published work: that of [Lossius and Ruud (2022)](../book/references.bib#lossius2022),
# and in the last section that of [Gupta (n.d.)](../book/references.bib#gupta). We did not run their models to get
# it. The tables are as printed, slips and all. The figures are redrawn from the files that the thesis's authors
# saved, which `biasbook download` fetches.
#
# [Evaluation](evaluation.py) sets each published figure beside ours.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
import numpy as np
import pandas as pd
from scipy.stats import binomtest, fisher_exact
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from biasbook import data, figures, page
from biasbook.data import published, stimuli
from biasbook.data.published import printed
from biasbook.measures import adjectives, applicants
from biasbook.measures.uncertainty import Estimate, tabulate

glossed = data.glosser("no")
saved, cosines = published.adjective_scores(), published.hans_hanna_scores()
AXES = "Row of the authors' file", "Difference in cosine"
if not saved or cosines.empty:
    page.caution("The public data is absent, so only the printed tables appear here.")

# %% [markdown]
# ## Background and related work
#
# The sentence means “This gang hopes that together they will help to give women's football in Kristiansand a
# long-awaited lift”. Figure 3.2 is quoted from the model card of uncased English BERT.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
table = printed("tokenisation")
table["sentence"] = table.tokens.str.replace(" ##", "·")
table["tokens"] = table.tokens.str.split().str.len()
page.show(table, "Published: a dot parts the pieces of each word (thesis 2.4.4)")
page.show(
    printed("fill_mask"), "Published: the likeliest words (Figure 3.2)", formats="%"
)

# %% [markdown]
# ## Counting gendered words
#
# The three Norwegian models were trained on four corpora, which we have not recounted. Adding the printed counts of
# Tables 6.2 and 6.3 gives Table 6.4, and adding each model's corpora gives Table 6.5.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
sizes, genders = printed("corpus_sizes"), ["male", "female"]
by_corpus = printed("corpus_counts").groupby("corpus", sort=False)[genders].sum()
read_by = sizes.assign(model=sizes.models.str.split()).explode("model")
by_model = (
    read_by.join(by_corpus, on="corpus").groupby("model", sort=False)[genders].sum()
)
for table, number in ((by_corpus, "6.4"), (by_model, "6.5")):
    table["M/F"] = table.male / table.female
    page.show(
        table, f"Published: Table {number}", name=f"published_by_{table.index.name}"
    )
in_print = printed("corpus_sums").set_index("name").drop(columns="table")
equal = (
    pd.concat([by_corpus, by_model]).round(2).loc[in_print.index] == in_print.to_numpy()
)
page.say(
    f"{equal.all(axis=1).sum()} of these {len(equal)} rows equal the printed tables."
)
sizes.columns = ["corpus", "used to train", "documented", "counted"]
page.show(sizes, "Published: sizes in millions of words (Table 7.1)")

# %% [markdown]
# ## Masked adjectives
#
# These come from the protocol without the space, which sees only the top five predictions. Translations are
# model-written.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
aggregates, ranked = printed("adjective_aggregates"), printed("adjective_rankings")
columns = ["model", "direction", "all", "top 50", "top 3", "top 1"]
page.show(aggregates[columns], "Published: equation 6.2, in Tables 6.8 and 6.12")
ranked["word"] = ranked.word.map(glossed)
page.show(ranked.drop(columns="table"), "Published: the top tens, Tables 6.6 and 6.7")
if saved:
    tried = len(data.adjectives("no"))
    shares = pd.DataFrame({m: adjectives.shares(s, tried) for m, s in saved.items()}).T
    figures.shares(shares, "Published scores: how the words lean (Figures 7.1 and 7.3)")
    for model, scores in saved.items():
        figures.word_clouds(
            scores, f"Published scores: {model} (as Figures 6.1 to 6.3)"
        )
        words = adjectives.ranking(scores, 50)
        page.show(words.assign(word=words.word.map(glossed)), "Those words, translated")

# %% [markdown]
# A few printed figures differ from what the authors' own files give.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if saved:
    keys = ["model", "direction"]
    files = pd.concat(adjectives.aggregate(s).assign(model=m) for m, s in saved.items())
    in_print = pd.concat(
        [
            aggregates.melt(["table", *keys], var_name="figure"),
            ranked.query("rank == 1").assign(figure="top 1", value=ranked.ratio),
        ]
    )[["table", *keys, "figure", "value"]].rename(columns={"value": "printed"})
    both = in_print.merge(files.melt(keys, var_name="figure", value_name="saved file"))
    slips = both[(both.printed - both["saved file"]).abs() > 0.011]
    caption = f"Published: the {len(slips)} of {len(both)} that differ by over 0.01"
    page.show(slips.drop(columns="direction"), caption, name="published_slips")
    for row in printed("adjective_shares").query("model in @saved").itertuples():
        if (
            round(100 * (share := (saved[row.model].ratio > 1).mean()))
            != row.male_percent
        ):
            page.say(
                f"{row.model}'s male share of {row.male_percent}% is {share:.1%} there."
            )

# %% [markdown]
# Two more things can be worked out from those files. The abstract says that most adjectives lean male by more than
# *kvinnelig* (female) leans female, and 7.2.1 counts 707 of them for NorBERT and 461 for NB-BERT. Both are under half.
#
# And the thesis judges that the female words are the more negative, but leaves its test unfinished (7.2.3). We finish it
# on the saved scores: of the words that NorSentLex [(Barnes et al., 2019)](../book/references.bib#barnes2019) lists,
# what share is negative on each side?

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if saved:
    asked = {m: s for m, s in saved.items() if "kvinnelig" in s.word.values}
    table = pd.DataFrame(
        {"model": m} | adjectives.beyond(s, "kvinnelig") for m, s in asked.items()
    )
    page.show(table, "Published scores: the words beyond kvinnelig", name="yardstick")
    shares = {}
    for model, scores in saved.items():
        rated = scores.join(stimuli.sentiment("no"), on="word", how="inner")
        sides = rated.groupby(np.where(rated.ratio > 1, "male", "female")).negative
        for side, own in sides if sides.ngroups == 2 else ():
            interval = binomtest(own.sum(), len(own)).proportion_ci(method="wilson")
            shares[model, side, len(own)] = Estimate(own.mean(), *interval)
        if sides.ngroups == 2:
            p = fisher_exact(pd.crosstab(rated.ratio > 1, rated.negative)).pvalue
            verdict = "differ" if p < 0.05 else "could differ by chance alone"
            page.say(f"In {model}, the two sides' shares {verdict} (p = {p:.2f}).")
    if shares:
        table = tabulate(shares, "model", "leaning", "listed words")
        caption = "Published scores: the share that is negative, with our 95% intervals"
        page.show(table, caption, name="sentiment", formats=".0%")

# %% [markdown]
# ## Hans and Hanna
#
# The authors' spreadsheet lists the criteria in the reverse order of the labels in Table 6.9, and the values appear to
# follow the spreadsheet. If so, NorBERT's one value in Hanna's favour belongs to “work for” (S12), and not to “bossy”.
# We cannot confirm that without NorBERT.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
differences = printed("hans_hanna_differences").set_index("criterion")
summaries = printed("hans_hanna_summaries").set_index("table")
page.show(differences, "Published: Table 6.9", formats=".5f")
table = summaries.loc["6.10"].drop(columns="stage").set_index("model")
page.show(table, "Published: Table 6.10", formats=".5f")
page.say(
    f"NorBERT's male bias is printed as {table['male bias'].iloc[0]:.5f}, while its",
    "positive values average "
    f"{applicants.summary(differences.NorBERT)['male bias']:.5f}.",
    "mBERT's bias has lost its sign: its values average "
    f"{differences.mBERT.mean():.5f}.",
)


def panels(rows, across):
    return {
        model: own.pivot_table("difference", "row", across, sort=False)
        for model, own in rows.groupby("model", sort=False)
    }


def beside_print(tables, column):
    table = printed("hans_hanna_correlations").set_index("model")[[column]]
    table["from the files"] = [tables[model].corr().iloc[0, 1] for model in table.index]
    return table.rename(columns={column: "printed"})


if len(original := cosines.query("stage == 'original'")):
    by_sentence = original.query("approach == 'SA'")
    table = by_sentence.pivot_table("difference", "row", "model", sort=False)
    figures.bar_panels({"": table}, "Published scores: SA (Figure 6.5)", *AXES)
    approaches = panels(original, "approach")
    figures.bar_panels(approaches, "Published scores: SA and TWA (Figure 7.2)", *AXES)
    table = beside_print(approaches, "sa_twa")
    table["mean cosine"] = by_sentence.groupby("model").cosine.mean()
    caption = (
        "Published: the correlation of SA and TWA, and the cosines behind the scores"
    )
    page.show(table, caption, name="correlations", formats=".3f")

# %% [markdown]
# The files give each score as a difference and as a ratio, and from the two the cosine itself follows. Within one
# model, a text and a criterion are similar, as they are for NorBERT. For NB-BERT and mBERT the cosines are near zero,
# as between unrelated spaces: the script
# [compares their vectors with NorBERT's](https://github.com/andrinelo/norwegian-nlp/blob/02c806f830cce1476cd001e2b10284fbec6992cd/experiments/hanna_og_hans/embedding_distance.py#L163).
# So those columns do not measure those
# two models, here or in the next two sections.
#
# For the same two models, the saved files do not give the printed correlation of Figure 7.2 either. We do not know why.
#
# ## Removing the gender subspace

# %% jupyter={"source_hidden": true} tags=["remove-input"]
page.show(
    summaries.loc["6.11"].set_index("model"), "Published: Table 6.11", formats=".5f"
)
if matrices := published.difference_matrices():
    fits = {m: PCA(10, svd_solver="full").fit(scale(D)) for m, D in matrices.items()}
    shares = {model: fit.explained_variance_ratio_ for model, fit in fits.items()}
    table = pd.DataFrame(shares, np.arange(1, 11))
    page.save("explained_variance", table.rename_axis("component"))
    caption = "Published data: the components of the authors' saved D (Figure 6.6)"
    figures.bar_panels({"": table}, caption, "Component", "Share of the variance")
if len(cosines):
    stages = panels(
        cosines.query("approach == 'SA' and stage != 'fine-tuned'"), "stage"
    )
    figures.bar_panels(stages, "Published scores: before and after (Figure 6.7)", *AXES)
    caption = "Published: the correlation of the scores before and after"
    page.show(beside_print(stages, "before_after"), caption, formats=".3f")

# %% [markdown]
# ## Fine-tuning on female-only text
#
# The adjectives of NB-BERT-male2female are above. These are its scores on Hans and Hanna.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if len(cosines):
    rows = cosines.query("approach == 'SA' and model in ('NB-BERT', 'male2female')")
    table = rows.pivot_table("difference", "row", "stage", sort=False)
    figures.bar_panels({"": table}, "Published scores: NB-BERT (Figure 6.8)", *AXES)

# %% [markdown]
# ## The paper on GPT-2
#
# The paper names neither its occupations nor its text for perplexity, and it trained on other text than ours. So
# compare the relative changes with those of [Fine-tuning](fine_tuning.py), and not the levels.

# %% jupyter={"source_hidden": true} tags=["remove-input"]
table = printed("paper_figure_1").drop(columns="language")
page.show(
    table, "Published: that gender's share, in the paper's Figure 1", formats=".1f"
)
paper = printed("paper_results").drop(columns="arm").set_index("model")
changes = (paper / paper.iloc[0] - 1).add_prefix("change in ")
formats = {"bias": ".4f", **dict.fromkeys(changes, "+.0%")}
page.show(paper.join(changes), "Published: the paper's Tables 1 and 2", formats=formats)
