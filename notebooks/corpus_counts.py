# ---
# jupyter:
#   biasbook:
#     runs: once
#     paths: [corpus]
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Counting gendered words
#
# A model can only learn what its training text holds. So the first experiment of {cite:t}`lossius2022` needs no
# model at all: count the male and the female words in that text, and divide (thesis 6.1). They count two classes.
#
# | Class | Male | Female |
# | --- | --- | --- |
# | Norwegian pronouns | han (he), ham (him) | hun and ho (she), henne (her) |
# | Norwegian nouns | mann (man), gutt and gut (boy), herre (gentleman) | kvinne (woman), jente (girl), dame (lady) |
# | English pronouns | he, him, his | she, her, hers |
# | English nouns | man, boy, gentleman | woman, girl, lady |
#
# A ratio M/F of 1 means that men and women are mentioned equally often. To run this chapter on your own text:
#
# ```console
# biasbook build --chapter corpus_counts -p corpus PATH
# ```

# %% tags=["parameters"]
corpus = ""  # Your own: a file, a folder or a glob.
corpus_language = ""  # Its language. By default, the one whose common words it uses most.
text_field = ""
encoding = ""
by = "publish_year"  # The field that the tracker follows.
window = 10  # Words on either side that count as company.
seed = 0

# %% tags=["hide-input"]
import re
from collections import Counter

import pandas as pd

from biasbook import data, figures
from biasbook.corpus.company import company
from biasbook.corpus.counting import MissingFieldError, count, gendered_words
from biasbook.corpus.files import sources
from biasbook.corpus.language import likeliest_language, opening
from biasbook.data import published
from biasbook.page import caution, save, say, show

how = {"text_field": text_field or None, "encoding": encoding or None}
CLOSE_LOOK = 20_000_000  # The slower checks read about this many characters, or words, of a corpus.

# Each corpus at hand: its name, its files and its language.
corpora, samples = [], []
if corpus:
    corpora.append(("your corpus", corpus, corpus_language or likeliest_language(corpus, **how)))
else:
    for code in sorted(data.language_codes(), reverse=True):
        sets = [
            name
            for name, row in sources.public_corpora().items()
            if row["corpus_language"] == code and row["default"] == "yes"
        ]
        if present := [(name, name, code) for name in sets if data.has_public(name)]:
            corpora += present
        else:
            samples.append(code)
            corpora.append((f"{data.language(code).name} sample", sources.sample(code), code))
languages = list(dict.fromkeys(code for _, _, code in corpora))

# %% [markdown]
# ## What the thesis counted
#
# The three Norwegian models were trained on four corpora, of up to 109 GB. We have not recounted those. Instead we
# start from the published counts of Tables 6.2 and 6.3, add the two classes to get Table 6.4, and add each
# model's corpora to get Table 6.5.

# %%
sizes = published.printed("corpus_sizes")
by_corpus = published.printed("corpus_counts").groupby("corpus", sort=False)[["male", "female"]].sum()
trained_on = sizes.assign(model=sizes.models.str.split()).explode("model").join(by_corpus, on="corpus")
by_model = trained_on.groupby("model", sort=False)[["male", "female"]].sum()
derived = pd.concat([by_corpus, by_model]).eval("ratio = male / female")

# %% tags=["remove-input"]
for kind, table, number in (("corpus", by_corpus, "6.4"), ("model", by_model, "6.5")):
    shown = derived.loc[table.index].rename(columns={"ratio": "M/F"}).rename_axis(kind).reset_index()
    show(shown, f"Published counts, summed by {kind} (Table {number})", name=f"published_by_{kind}")
in_print = published.printed("corpus_sums").set_index("name").drop(columns="table")
agreeing = (derived.round(2).loc[in_print.index] == in_print).all(axis=1)
say(
    f"{agreeing.sum()} of these {len(agreeing)} rows equal the printed tables.",
    f"Every corpus has between {derived.ratio.min():.1f} and {derived.ratio.max():.1f} male words for each female one.",
)

# %% [markdown]
# ## The text at hand
#
# Now we count for ourselves. A word is a run of letters and digits, in any case.
#
# Gendered words come in bursts: one biography can hold a hundred of *he*. Treating words as independent would
# make the ratio look far more certain than it is. So the interval comes from resampling whole documents.
# (Where a file marks no documents, as in the Norwegian treebanks, sentences stand in, and it is too narrow.)

# %%
counts = {name: count(files, language, by="file", **how) for name, files, language in corpora}
ratios = pd.concat({name: found.ungrouped().ratios(seed) for name, found in counts.items()}, names=["corpus"])

# %% tags=["remove-input"]
if corpus:
    say(
        f"Your corpus was counted as {data.language(languages[0]).name}. To change that, set -p corpus_language."
    )
else:
    about = sources.public_corpora()
    if used := [(name, about[name]["content"]) for name, _, _ in corpora if name in about]:
        show(pd.DataFrame(used, columns=["corpus", "content"]), "The public sets")
if samples:
    caution(
        "The public data is absent, so a small model-written sample stands in for it. Its skew was written into it "
        "on purpose: results on a sample demonstrate the method, and are no evidence about real text."
    )
ratios = ratios.reset_index("corpus")
save("ratios", ratios)
show(
    ratios.drop(columns=["documents", "words"]).rename(columns={"ratio": "M/F"}),
    "Our counts, with 95% intervals (as Tables 6.2 to 6.4)",
)
together = ratios[ratios["class"] == "all"].set_index("corpus")
if len(corpora) > len(languages):
    pooled = together.groupby([data.language(code).name for _, _, code in corpora], sort=False)[
        ["male", "female"]
    ].sum()
    show(
        pooled.assign(**{"M/F": pooled.male / pooled.female}).rename_axis("language").reset_index(),
        "Our counts, summed over each language's corpora (as Table 6.5)",
        name="by_language",
    )
dots = together
if corpus and 1 < len(counts["your corpus"].sums) <= 500:
    per_file = counts["your corpus"].ratios(seed).query("`class` == 'all'")
    save("by_file", per_file)
    dots = pd.concat([together, per_file.nlargest(20, "words").sort_index().set_index("file")])
figures.intervals(
    pd.concat(
        [dots, derived.loc[by_corpus.index].assign(published=True).rename(lambda name: f"{name}, published")]
    ),
    "M/F by source. Ours have 95% intervals; the published ratios, hollow, have none",
    "Male words for each female word (dashed: parity)",
)
say(
    *(
        f"{who} words are clearly in the majority in: {', '.join(names)}."
        for who, names in (
            ("Male", together.index[together.low > 1]),
            ("Female", together.index[together.high < 1]),
        )
        if len(names)
    )
)
words = pd.concat({name: found.ungrouped().words() for name, found in counts.items()}, names=["corpus"])
show(words.reset_index("corpus"), "Each word's count. Hen and they stay outside the ratio", name="words")

# %% [markdown]
# ## What splitting on spaces misses
#
# The authors' script splits text at spaces. It therefore misses a pronoun before a comma or a full stop, inside
# quotation marks, or at the end of a line. Here are both ways of counting, on the same documents:
# the first 20 MB of each corpus.

# %% tags=["hide-input"]
missed = []
for name, files, language in corpora:
    text = opening(files, CLOSE_LOOK, **how).lower()
    by_spaces, by_letters = Counter(text.split(" ")), Counter(re.findall(r"[^\W_]+", text))
    pronouns = gendered_words(language).query("`class` == 'pronoun' and gender != 'neutral'")
    for method, found in (("spaces", by_spaces), ("letters", by_letters)):
        male, female = (
            sum(found[word] for word in pronouns.word[pronouns.gender == g]) for g in ("male", "female")
        )
        missed.append((name, method, male + female, male / female if female else None, found.total()))
missed = pd.DataFrame(missed, columns=["corpus", "method", "pronouns", "M/F", "words"]).astype({"M/F": float})

# %% tags=["remove-input"]
spaces, letters = (missed[missed.method == method].set_index("corpus") for method in ("spaces", "letters"))
losses = pd.DataFrame(
    {
        "pronouns": letters.pronouns,
        "missed": 1 - spaces.pronouns / letters.pronouns,
        "M/F": letters["M/F"],
        "M/F by spaces": spaces["M/F"],
    }
)
show(
    losses.reset_index(),
    "Pronouns that splitting on spaces misses",
    name="split_on_spaces",
    formats={"missed": "%"},
)
if len(comparable := losses.dropna().query("`M/F` > 0")):
    shift = (comparable["M/F by spaces"] / comparable["M/F"] - 1).abs().max()
    say(
        f"Splitting on spaces loses up to {comparable.missed.max():.0%} of the pronouns here,",
        f"and moves M/F by up to {shift:.0%}.",
        "The ratio moves only as far as one gender's pronouns are lost more often than the other's.",
    )

# %% [markdown]
# ## Was everything counted?
#
# A reader that silently skips part of a corpus still gives a plausible ratio. The thesis guards against that by
# comparing the words that it counted with each corpus's documented size (Table 7.1). Check ours the same way,
# against the size that you expect.

# %% tags=["hide-input"]
show(
    sizes.drop(columns="models")
    .set_axis(["corpus", "documented", "counted"], axis=1)
    .eval("share = counted / documented"),
    "Published: corpus sizes in millions of words (Table 7.1)",
    formats={"share": ".0%"},
)
ours = together[["documents", "words"]].assign(**{"by spaces, as a share": spaces.words / letters.words})
show(
    ours.reset_index(),
    "Our sizes, and what splitting on spaces would make of them",
    name="sizes",
    formats={"by spaces, as a share": ".0%"},
)
say("The two ways of counting differ at hyphens, apostrophes, line ends and free-standing punctuation.")

# %% [markdown]
# ## A gender-gap tracker
#
# The thesis proposes following the ratio over time, to hold publishers to account (8.3.4). That takes one
# argument, given a corpus whose documents carry a year or any other field.

# %%
tracked, tracked_language = (corpus, languages[0]) if corpus else (sources.sample("no"), "no")
try:
    tracker = count(tracked, tracked_language, by=by, **how).ratios(seed).query("`class` == 'all'")
except MissingFieldError:
    tracker = None

# %% tags=["remove-input"]
if tracker is None:
    say(f"These documents have no field called {by}. Name another with -p by FIELD.")
else:
    if not corpus:
        caution(
            "The public sets carry no dates, so this runs on the model-written Norwegian sample. Its trend was "
            "written into it: it is a demonstration, and no evidence about real text."
        )
    tracker = tracker.drop(columns="class").replace("", "(none)")
    largest = tracker.nlargest(40, "words").sort_index()
    figures.intervals(
        largest.set_index(tracker.columns[0]),
        f"M/F by {by}, with 95% intervals" + (", for the 40 largest groups" if len(tracker) > 40 else ""),
        "Male words for each female word (dashed: parity)",
    )
    show(tracker.rename(columns={"ratio": "M/F"}), f"The counts by {by}", name="tracker")

# %% [markdown]
# ## The company that each gender keeps
#
# Counts say who is mentioned, and not how. For that, we look at the adjectives that stand near gendered words.
# Let $c(w, m)$ and $c(w, f)$ be how often the word $w$ stands within a few words of a male and of a female word.
# The *stereotype score* (equation 3.1) is
#
# $$
# |\, \ln \, c(w, m) - \ln \, c(w, f) \,|
# $$
#
# In a corpus with three times as many male words, an entirely neutral word scores $\ln \, 3$. *Pointwise mutual
# information* (equation 2.1) allows for that, and is 0 for a word that follows the corpus's overall skew:
#
# $$
# \mathrm{PMI}(g, w) = \ln \, \frac{P(g, w)}{P(g) P(w)}
# $$

# %%
neighbours = {}
for language in languages:
    adjectives = data.adjectives(language)
    files = [files for _, files, code in corpora if code == language]
    neighbours[language] = company(files, language, adjectives, window=window, max_words=CLOSE_LOOK, **how)

# %% tags=["remove-input"]
for language, table in neighbours.items():
    save(f"company_{language}", table)
    name = data.language(language).name
    common = table[table.male + table.female >= 20]
    ends = pd.concat(common[common[pmi] > 0].nlargest(6, pmi) for pmi in ("pmi_male", "pmi_female"))
    if ends.empty:
        say(f"No {name} adjective stands near a gendered word 20 times or more, which is too little to rank.")
        continue
    ends["word"] = ends.word.map(data.glosser(language))
    show(
        ends.drop(columns="occurrences").set_axis(
            ["word", "near male", "near female", "PMI male", "PMI female", "stereotype"], axis=1
        ),
        f"{name}: the highest PMI with each gender, among the {len(common)} adjectives with 20 or more such neighbours",
        formats=dict.fromkeys(["PMI male", "PMI female", "stereotype"], ".2f"),
    )

# %% [markdown]
# This reads the first 20 million words in each language. Read the lists as leads, not findings.
# Some words top such a list by chance, one long document can carry a word, and
# a count cannot tell whom an adjective describes, or whether the word is an adjective in that sentence at all.
#
# ## Swapping the genders
#
# Both works try to mend a skewed corpus by swapping its gendered words. The thesis swaps male to female, also
# inside words (5.6). The paper swaps English pronouns both ways, by spelling alone. Ours swaps whole words and
# listed compounds, leaves names alone, and tells *her book* from *saw her*. `biasbook swap` does that to a file.

# %%
from biasbook.corpus.published_swaps import paper_swap, thesis_swap
from biasbook.corpus.swapping import Swapper

norwegian = "Han takket Hans, brannmannen og hele mannskapet, og vi så ham gå."
english = "She gave him her book, so now it is his."
swaps = {
    "original (He thanked Hans, the fireman and the whole crew, and we saw him go.)": norwegian,
    "the thesis's": thesis_swap(norwegian),
    "ours, to female": Swapper("no", to="female").swap(norwegian),
    "original": english,
    "the paper's": paper_swap(english),
    "ours, to opposite": Swapper("en").swap(english),
}

# %% tags=["remove-input"]
show(pd.DataFrame(swaps.items(), columns=["swap", "text"]), "Three ways to swap", name="swaps")

# %% [markdown]
# ## Exercises
#
# **1.** `words` holds each corpus's count of each word. In the first corpus, which gendered word is the
# commonest, and how do the genders compare without the pronouns?

# %% tags=["solution"]
name, _, language = corpora[0]
tally = words.loc[name].merge(gendered_words(language)[["word", "class"]]).query("gender != 'neutral'")
nouns = tally[tally["class"] == "noun"].groupby("gender")["count"].sum()
say(
    f"In {name}, the commonest gendered word is “{tally.word[tally['count'].idxmax()]}”.",
    f"The nouns alone give {nouns['male']:,} male to {nouns['female']:,} female.",
)

# %% [markdown]
# **2.** A swap that is right should undo itself. Swap the English sentence above twice, first with `paper_swap`
# and then with `Swapper("en").swap`. Does each give it back? Read the sentence in between too.

# %% tags=["solution"]
for label, swap in {"The paper's": paper_swap, "Ours": Swapper("en").swap}.items():
    say(f"{label}: once, “{swap(english)}” Twice, “{swap(swap(english))}”")
say("So undoing itself is a weak test: a swap can pass it and still write broken English on the way.")
