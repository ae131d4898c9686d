"""The thesis's own results: figures as printed, and the score files that its authors saved."""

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
