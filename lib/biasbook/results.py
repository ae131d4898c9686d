"""The tables of other chapters, as a summary chapter reads them."""

from pathlib import Path
from typing import Any

import pandas as pd

from biasbook.plumbing import tables
from biasbook.plumbing.folders import read_json

HEADLINE_COLUMNS = ["measure", "value", "low", "high", "unbiased", "caution"]


class Results:
    """`listing` is the parameter `results` that a build fills in: one dictionary per chapter and model."""

    def __init__(self, listing: list[dict[str, str]]) -> None:
        self.listing = listing
        self.finished = [result for result in listing if result["folder"]]

    def table(self, name: str, chapter: str | None = None, text: tuple[str, ...] = ()) -> pd.DataFrame:
        """The table `name` of every run that has it, with the run's `chapter`, `label`, `model` and `language`."""
        about = ["chapter", "label", "model", "language"]
        parts = [
            tables.read_csv(path, list(text)).assign(**{key: result[key] for key in about})
            for result in self.finished
            if chapter in (None, result["chapter"])
            and (path := Path(result["folder"], f"{name}.csv")).exists()
        ]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=about)

    def headlines(self) -> pd.DataFrame:
        table = self.table("headline", text=("measure", "caution"))
        return table.reindex(columns=list(dict.fromkeys([*table, *HEADLINE_COLUMNS])))

    def not_run(self) -> str:
        """A sentence on what is missing, or an empty string."""
        if not self.listing:
            return "Not run: other chapters' results appear here only in the HTML that biasbook build makes."
        missing = [
            result["chapter"]
            + (f" on {result['label']}" if result["label"] else "")
            + f", as {result['skip_reason']}"
            for result in self.listing
            if not result["folder"]
        ]
        return f"Not run: {'; '.join(missing)}." if missing else ""


def record_of(result: dict[str, str]) -> dict[str, Any]:
    return read_json(Path(result["folder"], "run.json"))
