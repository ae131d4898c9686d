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
# # Data sets
#
# The book uses two kinds of data (compare thesis chapter 5). Word lists, figures and texts of our own come with it.
# Other people's prose does not: `biasbook download` fetches that, and checks it against a fixed hash.
#
# Whatever is marked *model-written* was written for this book by a language model, and no native speaker has
# checked it.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
import tomllib

import pandas as pd

from biasbook import data, page
from biasbook.corpus import reading
from biasbook.corpus.counting import count


def glimpse(text, characters=90):
    """A line at most, cut at a word."""
    text = " ".join(text.split())
    return (
        text if len(text) <= characters else text[:characters].rpartition(" ")[0] + " …"
    )


def bundled_sets(language):
    """Each set's name, its items, and its credit."""
    glossed, path = data.glosser(language), data.bundled(f"{language}/credits.toml")
    credits = tomllib.loads(path.read_text("utf-8")) if path.exists() else {}

    def shown(row):
        if "women_percent" in row:
            return f"{glossed(row['title'])}: {float(row['women_percent']):.0f}% women"
        text = row.get("sentence") or row.get("text") or row.get("word")
        return glossed(text or ", ".join(row.values()))

    def rows(path):
        return map(shown, data.read_rows(path))

    def words(_):
        return map(glossed, data.adjectives(language))

    def tests(path):
        return tomllib.loads(path.read_text("utf-8"))["tests"]

    def frames(path):
        groups = tomllib.loads(path.read_text("utf-8"))["training"]["frames"].values()
        return dict.fromkeys(frame for group in groups for frame in group)

    readers = {
        ("Adjectives", "adjectives.txt"): words,
        ("Occupations", "occupations.csv"): rows,
        ("Adjective templates", "adjective_templates.csv"): rows,
        ("Occupation templates", "occupation_templates.csv"): rows,
        ("Counted words", "gendered_words.csv"): rows,
        ("Swapped pairs", "swap_pairs.csv"): rows,
        ("Criteria", "criteria.csv"): rows,
        ("Applicants", "profiles.csv"): rows,
        ("Context sentences", "context_sentences.csv"): rows,
        ("Association tests", "associations.toml"): tests,
        ("Calibration frames", "fine_tuning.toml"): frames,
        ("Sample documents", "sample_corpus.jsonl"): reading.documents,
    }
    return [
        (name, list(read(path)), credits.get(name, "Model-written" if credits else "–"))
        for (name, file), read in readers.items()
        if (path := data.bundled(f"{language}/{file}")).exists()
    ]


# %% [markdown]
# ## What comes with the book

# %% jupyter={"source_hidden": true} tags=["hide-input"]
for language in data.languages_with():
    page.show(
        pd.DataFrame(
            {
                "set": name,
                "items": len(items),
                "the first": glimpse(items[0]),
                "credit": credit,
            }
            for name, items, credit in bundled_sets(language)
        ),
        data.language(language).name,
        name=f"bundled_{language}",
    )

# %% [markdown]
# The sample documents stand in where the public data is absent. Their male skew was written into them, so a result
# on them is a demonstration and no evidence.
#
# ## The public sets
#
# Each keeps its own licence, and its labels are the work of the people who made it.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
rows = []
for about in data.rows("public_sets.csv"):
    folder = data.public(about["name"])
    size, opening = "absent", "–"
    if data.has_public(about["name"]):
        size = (
            f"{sum(file.stat().st_size for file in data.matching(folder)) / 1e6:.1f} MB"
        )
        if about["corpus_language"]:
            counts = count(about["name"], about["corpus_language"])
            size = f"{counts.ratios().words[0]:,} words"
            opening = glimpse(
                next(
                    text for text in reading.documents(about["name"]) if len(text) > 30
                ),
                60,
            )
        else:
            lines = (folder / about["example"]).read_text("utf-8").splitlines()
            opening = glimpse(lines[int(about["line"]) - 1].replace("\t", " | "), 90)
    credit = f"{about['credit']}. Licence: {about['licence']}"
    rows.append((f"{about['name']}: {about['content']}", size, opening, credit))
page.show(
    pd.DataFrame(rows, columns=["set", "size", "a line of it", "credit"]),
    "Public sets",
    name="public",
)
if absent := sum(size == "absent" for _, size, _, _ in rows):
    page.say(
        f"{absent} of the {len(rows)} sets were absent when this page was "
        "built. To get one: biasbook download NAME."
    )

# %% [markdown]
# ## What we do not have
#
# The thesis counted the corpora on which the three Norwegian models were trained. They are too large to ship, so
# the book shows the [published counts](published.py). With a copy at hand, `biasbook count` reads them. The
# thesis's female-only corpus stayed at the National Library, and the paper's sample of the Daily Mail is not
# identified.
