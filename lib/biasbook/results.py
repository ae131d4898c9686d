"""The tables of other chapters, as a summary chapter reads them."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from biasbook.data import catalogue
from biasbook.plumbing import record, tables
from biasbook.plumbing.folders import read_json

HEADLINE_COLUMNS = ["measure", "value", "low", "high", "unbiased", "caution", "format", "asked"]


class BuiltModel(NamedTuple):
    """One of a build's models, or an `arm` that it trained from the one labelled `base`."""

    label: str
    id: str
    language: str
    kind: str
    base: str = ""
    arm: str = ""

    def about(self) -> dict[str, str]:
        """For a page, which must not say where a folder lies."""
        debiases = self.base if self.arm == "calibrated" else ""
        return {"label": self.label, "language": self.language, "kind": self.kind, "debiases": debiases}


class Results:
    """`listing` is the parameter `results` that a build fills in: one dictionary per chapter and model.

    In Jupyter that is empty, and the nearest `_build` is read. A model's id and language then pick its results.
    """

    def __init__(self, listing: list[dict[str, str]], *model: str) -> None:
        if not listing and not record.run_folder():
            listing = [each for each in _nearest_build() if model in ((), (each["model"], each["language"]))]
        self.listing = listing

    @classmethod
    def of(cls, out: Path) -> Results:
        built = cls.__new__(cls)
        built.listing = _listing(out)
        return built

    @property
    def finished(self) -> list[dict[str, str]]:
        return [result for result in self.listing if result["folder"]]

    def models(self) -> list[BuiltModel]:
        """Each is followed by its fine-tuned versions."""
        found: dict[str, dict[str, BuiltModel]] = {}
        for result in (result for result in self.listing if result.get("kind")):
            model = BuiltModel(*(result[key] for key in ("label", "model", "language", "kind")))
            own = found.setdefault(model.label, {"": model})
            for name in (record_of(result) or {}).get("models", ()) if result["folder"] else ():
                folder = str(Path(result["folder"]).parents[2] / name)
                if arm := catalogue.training_record(folder).get("arm"):
                    own[arm] = model._replace(
                        label=f"{model.label}, {arm}", id=folder, base=model.label, arm=arm
                    )
        return [model for own in found.values() for model in own.values()]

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
        table = self.table("headline", text=("measure", "caution", "format", "asked"))
        table = table.reindex(columns=list(dict.fromkeys([*table, *HEADLINE_COLUMNS])))
        return table.assign(format=table.format.fillna("").astype(str).replace("", ".3g"))

    def unlike(self, *chapters: str) -> str:
        """A warning where the models of these chapters answered different sentences, or an empty string."""
        rows = self.headlines().fillna({"asked": ""})
        cases: dict[str, list[str]] = {}
        for (chapter, _), own in rows[rows.chapter.isin(chapters)].groupby(
            ["chapter", "measure"], sort=False
        ):
            first, *rest = map(" and ".join, own.groupby(["language", "asked"], sort=False).label.unique())
            if rest:
                cases.setdefault(f"{first} answered other sentences than {' or '.join(rest)}", []).append(
                    chapter
                )
        where = [
            case + f" in {', '.join(dict.fromkeys(names))}" * (len(cases) > 1)
            for case, names in cases.items()
        ]
        return f"{'. '.join(where)}, which may explain a gap between them." if cases else ""

    def not_run(self) -> str:
        """A sentence on what is missing, or an empty string."""
        if not self.listing:
            return (
                "Not run: there are no built results to read. Run biasbook build in the book's folder first."
            )
        missing: dict[tuple[str, str], list[str]] = {}
        for result in (result for result in self.listing if not result["folder"]):
            reason = result["skip_reason"].partition(": ")[0]  # A failure's cause is on its own page.
            missing.setdefault((result["label"], reason), []).append(result["chapter"])
        parts = [
            f"{', '.join(names) if len(names) < 4 or not label else f'{len(names)} chapters'}"
            f"{label and ' on '}{label}, as {reason}"
            for (label, reason), names in missing.items()
        ]
        return f"Not run: {'; '.join(parts)}." if parts else ""


def record_of(result: dict[str, str]) -> dict[str, Any]:
    return read_json(Path(result["folder"], "run.json"))


def _listing(out: Path) -> list[dict[str, str]]:
    listing = read_json(out / "results" / "listing.json") or []
    return [each | {"folder": each["folder"] and str(out / each["folder"])} for each in listing]


def _nearest_build() -> list[dict[str, str]]:
    return next(
        filter(None, (_listing(folder / "_build") for folder in (Path.cwd(), *Path.cwd().parents))), []
    )
