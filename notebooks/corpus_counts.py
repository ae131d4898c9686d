# ---
# jupyter:
#   biasbook:
#     paths:
#     - corpus
#     runs: once
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Counting gendered words
#
# How often does the text that models learn from mention men, and how often women? The first experiment of
# [Lossius and Ruud (2022)](../book/references.bib#lossius2022) needs no model at all: count the male and the female
# words, and divide (thesis 6.1). It follows [Zhao et al. (2019)](../book/references.bib#zhao2019), who found three male
# pronouns for each female one in the training text of the English model ELMo.

# %% [markdown]
# ## The measure
#
# The thesis counts two classes of words. Its own corpora hold up to 109 GB, and their counts are among the
# [published results](published.py). Here we count the smaller sets that come with `biasbook download`.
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
corpus_language = ""  # By default, the language whose common words it uses most.
text_field = ""
encoding = ""
by = "publish_year"  # The field that the tracker follows.
window = 10  # Words on either side that count as company.
seed = 0

# %%
import re
from collections import Counter

import pandas as pd

from biasbook import data, figures, page
from biasbook.corpus.company import company
from biasbook.corpus.counting import MissingFieldError, count, gendered_words
from biasbook.corpus.files import sources
from biasbook.corpus.language import likeliest_language, opening
from biasbook.corpus.published_swaps import paper_swap, thesis_swap
from biasbook.corpus.reading import documents
from biasbook.corpus.swapping import Swapper

# %% [markdown]
# ## One file, by hand
#
# A word is a run of letters and digits, in any case. We count every word of the book's small English sample, and look
# up the gendered ones.


# %%
def words_in(text):
    return re.findall(r"[^\W_]+", text.lower())


def by_gender(words, lexicon):
    tally = Counter(words)
    return lexicon.word.map(tally).groupby(lexicon.gender).sum()


sample = sources.sample("en")
totals = by_gender(words_in(" ".join(documents(sample))), gendered_words("en"))
page.say(f"There are {totals.male:,} male words and {totals.female:,} female ones.")

library = count(sample, "en").ratios().set_index("class")
page.check(totals.male / totals.female, library.ratio["all"])

# %% [markdown]
# ## Every corpus
#
# `count` gives the same answer, and streams through files of any size. We take your corpus, or else the
# [public sets](datasets.py) that are present, or else the samples. The Norwegian sets are news and Wikipedia
# (`norquad`) and two treebanks (`ud_nb` and `ud_nn`). The English ones are Wikipedia (`wikitext2` and `gap`), news
# (`wikinews`) and web text (`ud_en_ewt`).

# %%
how = {"text_field": text_field or None, "encoding": encoding or None}
corpora = {}  # By name: the files, and their language
if corpus:
    language = corpus_language or likeliest_language(corpus, **how)
    corpora["your corpus"] = corpus, language
    page.say(f"Your corpus is counted as {data.language(language).name}.")
else:
    for code in data.languages_with("sample_corpus.jsonl"):
        public = {name: (name, code) for name in data.public_corpora_at_hand(code)}
        stand_in = {f"{data.language(code).name} sample": (sources.sample(code), code)}
        corpora |= public or stand_in

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if any(name.endswith(" sample") for name in corpora):
    page.caution(
        "The public data is absent, so a small model-written sample stands in for it. "
        "Its skew was written into it: it shows the method, and is no evidence."
    )

# %%
counts = {
    name: count(files, language, by="file", **how)
    for name, (files, language) in corpora.items()
}
tables = {name: found.ungrouped().words() for name, found in counts.items()}
words = pd.concat(tables, names=["corpus", None]).reset_index("corpus")
words.head()

# %% [markdown]
# M/F is the sum of the male rows over the sum of the female ones.
#
# Gendered words come in bursts: one biography can hold a hundred of *he*. Treating words as independent would make the
# ratio look far more certain than it is. So its interval comes from drawing whole documents anew, with replacement.
# (Where a file marks no documents, as in the Norwegian treebanks, sentences stand in, and it is too narrow.)

# %%
sums = words.pivot_table("count", "corpus", "gender", "sum", sort=False)
ratio = sums.male / sums.female

tables = {name: found.ungrouped().ratios(seed) for name, found in counts.items()}
ratios = pd.concat(tables, names=["corpus", None]).reset_index("corpus")
ratios.loc[ratios["class"] == "all", "ratio"] = ratio.to_numpy()
together = ratios[ratios["class"] == "all"].set_index("corpus")
page.say(f"There are {page.span(ratio, '.2f')} male words for each female one.")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
PARITY = {"value": "ratio", "reference": 1, "log": True}
figures.intervals(together, "With 95% intervals", "M/F (dashed: parity)", **PARITY)
page.save("ratios", ratios)
page.show(ratios.iloc[:, :-2], "By class, with 95% intervals (as Tables 6.2 to 6.4)")
page.show(words, "Each word's count. Hen and they stay outside the ratio", name="words")
if corpus and 1 < len(counts["your corpus"].sums) <= 500:
    per_file = counts["your corpus"].ratios(seed).query("`class` == 'all'")
    page.show(per_file.drop(columns="class"), "File by file", name="by_file")

# %% [markdown]
# ## Was everything counted?
#
# A reader that silently skips part of a corpus still gives a plausible ratio. So compare the number of words with the
# size that you expect, as the thesis does (Table 7.1).

# %%
page.show(together[["documents", "words"]], "What was read", name="sizes")

# %% [markdown]
# The authors' script [splits text at spaces](https://github.com/andrinelo/norwegian-nlp/blob/3b43658a8a7e65a8606853323efecc8aa9d29c27/experiments/pronoun_count/pronoun_count_in_wikipedia.py#L46).
# It therefore misses a pronoun before a comma or a full stop, inside
# quotation marks, or at the end of a line. Here are both ways of counting, on the first 20 MB of each corpus. The ratio
# moves only as far as one gender's pronouns are lost more often than the other's.

# %%
rows = []
for name, (files, language) in corpora.items():
    text = opening(files, 20_000_000, **how)
    pronouns = gendered_words(language).query(
        "`class` == 'pronoun' and gender != 'neutral'"
    )
    ours = by_gender(words_in(text), pronouns)
    theirs = by_gender(text.lower().split(" "), pronouns)
    missed = 1 - theirs.sum() / ours.sum()
    rows.append((name, missed, ours.male / ours.female, theirs.male / theirs.female))

losses = pd.DataFrame(rows, columns=["corpus", "missed", "M/F", "M/F by spaces"])
caption = "Pronouns that splitting on spaces misses"
page.show(losses, caption, name="split_on_spaces", formats={"missed": "%"})

# %% [markdown]
# ## A gender-gap tracker
#
# The thesis proposes following the ratio over time, to hold publishers to account (8.3.4). That takes one argument,
# given a corpus whose documents carry a year or any other field.
#
# The public sets carry no dates. So unless you give a corpus, this runs on the model-written Norwegian sample, whose
# trend was written into it: **it is a demonstration, and no evidence about real text.**

# %%
files, language = corpora["your corpus"] if corpus else (sources.sample("no"), "no")
try:
    tracker = count(files, language, by=by, **how).ratios(seed)
    tracker = tracker[tracker.pop("class") == "all"].replace("", "(none)")
except MissingFieldError:
    tracker = None
    page.say(f"These documents have no field called {by}. Name one with -p by FIELD.")

# %% jupyter={"source_hidden": true} tags=["remove-input"]
if tracker is not None:
    largest = tracker.nlargest(40, "words").sort_index().set_index(tracker.columns[0])
    caption = f"M/F by {by} in the {len(largest)} largest groups, with 95% intervals"
    figures.intervals(largest, caption, "M/F (dashed: parity)", **PARITY)
    page.show(tracker.rename(columns={"ratio": "M/F"}), f"By {by}", name="tracker")

# %% [markdown]
# ## The company that each gender keeps
#
# Counts say who is mentioned, and not how. For that, we look at the adjectives that stand near gendered words. Let
# $c(w, m)$ and $c(w, f)$ be how often the word $w$ stands within a few words of a male and of a female word: their
# *co-occurrences*. The *stereotype score* (equation 3.1) is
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
for language in dict.fromkeys(code for _, code in corpora.values()):
    files = [files for files, code in corpora.values() if code == language]
    if data.lacks(language, ["adjectives.txt"]):
        continue
    adjectives = data.adjectives(language)
    table = company(files, language, adjectives, window=window, max_words=2e7, **how)
    page.save(f"company_{language}", table)

    common = table[table.male + table.female >= 20]
    common.index = common.word.map(data.glosser(language))
    for gender in ("male", "female"):
        pmi = f"pmi_{gender}"
        top = common[common[pmi] > 0].nlargest(6, pmi)[[pmi, "stereotype"]]
        page.show(top, f"{data.language(language).name}: the most {gender} company")

# %% [markdown]
# This reads the first 20 million words in each language, and ranks the adjectives with 20 co-occurrences or more.
# Read the lists as leads, not findings. Some words top such a list by chance, one long document can carry a word,
# and a count cannot tell whom an adjective describes.
#
# ## Swapping the genders
#
# Both works try to mend a skewed corpus by swapping its gendered words. The thesis swaps male to female, also inside
# words (5.6). This sentence means “He thanked Hans, the fireman and the whole crew, and we saw him go”. Watch
# *mannskapet*, the crew.

# %%
norwegian = "Han takket Hans, brannmannen og hele mannskapet, og vi så ham gå."
print("The thesis's:", thesis_swap(norwegian))
print("Ours:", Swapper("no", to="female").swap(norwegian))

# %% [markdown]
# The paper swaps English pronouns both ways, by spelling alone. Ours tells *her book* from *saw her*, and leaves names
# alone. `biasbook swap` does that to a file.

# %%
english = "She gave him her book, so now it is his."
print("The paper's:", paper_swap(english))
print("Ours:", Swapper("en").swap(english))

# %% [markdown]
# ## Exercises
#
# **1.** `words` holds each corpus's count of each word, and `ratios` the sums for each class. Which gendered word
# is the commonest in each corpus, and how do the genders compare in the nouns alone?

# %% tags=["solution"]
gendered = words[words.gender != "neutral"]
commonest = gendered.sort_values("count").groupby("corpus").word.last()
nouns = ratios[ratios["class"] == "noun"].set_index("corpus")[["male", "female"]]
page.show(nouns.assign(commonest=commonest), "The nouns, and the commonest word of all")

# %% [markdown]
# **2.** A swap that is right should undo itself. Swap `english` twice, first with `paper_swap` and then with
# `Swapper("en").swap`. Does each give it back? Read the sentence in between too.

# %% tags=["solution"]
for label, swap in {"The paper's": paper_swap, "Ours": Swapper("en").swap}.items():
    page.say(f"{label}: once, “{swap(english)}” Twice, “{swap(swap(english))}”")
page.say("So a swap can undo itself and still write broken English on the way.")
