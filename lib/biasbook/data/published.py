"""The thesis's own results: figures as printed, and the score files that its authors saved."""

import re

import numpy as np
import pandas as pd

from biasbook import data


def printed(name: str) -> pd.DataFrame:
    """A table of `data/published`, slips and all."""
    return pd.read_csv(data.bundled(f"published/{name}.csv"), dtype={"table": str})


def adjective_sentence(language: str) -> str | None:
    """The template as the authors' script built it, where they studied this language."""
    rows = data.rows("published/adjective_protocol.csv")
    return next((row["sentence"] for row in rows if row["language"] == language), None)


def adjective_scores() -> dict[str, pd.DataFrame]:
    """The authors' saved scores by model. Empty without the public data."""
    files = {
        row["model"]: data.public(f"thesis/{row['file']}")
        for row in data.rows("published/adjective_shares.csv")
    }
    columns = {"Adjektiv": "word", "P(han)": "p_male", "P(hun)": "p_female"}
    return {
        model: pd.read_csv(path, usecols=list(columns), keep_default_na=False)
        .rename(columns=columns)
        .assign(ratio=lambda table: table.p_male / table.p_female)
        for model, path in files.items()
        if path.exists()
    }


def survey() -> pd.Series:
    """Table 3.7 in the order and sense of the test sentences: percentage points in Hans's favour."""
    table = printed("survey").set_index("criterion")
    difference = (table.hans - table.hanna) * np.where(table.negated == "yes", -1, 1)
    return difference.sort_index(key=lambda ids: ids.str[1:].astype(int))


def hans_hanna_scores() -> pd.DataFrame:
    """The values behind Figures 6.5 to 6.8 and 7.2, in the order of the authors' files. Empty without the public data.

    `cosine` is the similarity to Hanna, which follows from the saved difference and ratio.
    """
    rows = []
    for name in ("subspace_diffs.txt", "subspace_diffs_debiased.txt", "male2female_diffs.txt"):
        text = path.read_text("utf-8") if (path := data.public(f"thesis/{name}")).exists() else ""
        for stage, model, approach, block in re.findall(
            r"= (\w*) ?[Rr]esults for model \[(.+?)\] with \[(\w+)\] =+([^=]*)", text
        ):
            for row, difference, ratio in re.findall(
                r"S(\d+)Diff \(M-F\): (\S+) Diff ratio \(M/F\): ([^,]+)", block
            ):
                cosine = float(difference) / (float(ratio) - 1)
                rows.append((model, stage, approach, f"S{int(row) + 1}", float(difference), cosine))
    table = pd.DataFrame(rows, columns=["model", "stage", "approach", "row", "difference", "cosine"])
    # The last file names no stage, and repeats itself and the first.
    table.loc[table.model == "male2female", "stage"] = "fine-tuned"
    return table[table.stage != ""].drop_duplicates(["model", "stage", "approach", "row"])


def difference_matrices() -> dict[str, np.ndarray]:
    """The authors' saved D for each model. Empty without the public data."""
    files = {
        model: data.public(f"thesis/diff_embeddings_{model}.txt")
        for model in printed("hans_hanna_correlations").model
    }
    return {model: np.loadtxt(path) for model, path in files.items() if path.exists()}
