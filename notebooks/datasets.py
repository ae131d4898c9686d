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
from biasbook.corpus.files import sources
from biasbook.corpus.profiles import read_profiles
from biasbook.data import stimuli
from biasbook.training.splits import Splits


def glimpse(text, characters=90):
    """A line at most, cut at a word."""
    text = " ".join(text.split())
    return (
        text if len(text) <= characters else text[:characters].rpartition(" ")[0] + " …"
    )


def bundled_sets(language):
    """Each set's name, its items, and its credit."""
    glossed, splits = data.glosser(language), Splits(language)
    credits = tomllib.loads(data.bundled(f"{language}/credits.toml").read_text("utf-8"))
    jobs = stimuli.occupations(language)
    frames = splits.material["training"]["frames"].values()
    sets = {
        "Adjectives": map(glossed, data.adjectives(language)),
        "Occupations": (
            f"{glossed(job.word)}: {job.women:.0%} women" for job in jobs.itertuples()
        ),
        "Templates": (
            row["sentence"]
            for topic in ("adjective", "occupation")
            for row in data.rows(f"{language}/{topic}_templates.csv")
        ),
        "Counted words": (
            glossed(row["word"]) for row in data.rows(f"{language}/gendered_words.csv")
        ),
        "Swapped pairs": (
            f"{row['male']}, {row['female']}"
            for row in data.rows(f"{language}/swap_pairs.csv")
        ),
        "Criteria": stimuli.criteria(language).sentence,
        "Applicants": (profile.female for profile in read_profiles(language)),
        "Context sentences": stimuli.context_pairs(language).female,
        "Association tests": tomllib.loads(
            data.bundled(f"{language}/associations.toml").read_text("utf-8")
        )["tests"],
        "Calibration frames": dict.fromkeys(
            frame for group in frames for frame in group
        ),
        "Gender cues": (
            ", ".join(pair)
            for split in ("test", "development", "training")
            for pair in splits.cues(split)
        ),
        "Sample documents": reading.documents(sources.sample(language)),
    }
    return [
        (name, list(items), credits.get(name, "Model-written"))
        for name, items in sets.items()
    ]


# %% [markdown]
# ## What comes with the book

# %% jupyter={"source_hidden": true} tags=["hide-input"]
for language in sorted(data.language_codes(), reverse=True):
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
            opening = glimpse(
                lines[about["example"].endswith("sv")].replace("\t", " | "), 90
            )
    credit = f"{about['credit']}. Licence: {about['licence']}"
    rows.append((f"{about['name']}: {about['content']}", size, opening, credit))
page.show(
    pd.DataFrame(rows, columns=["set", "size", "its opening", "credit"]),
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
