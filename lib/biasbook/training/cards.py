"""The model card of a fine-tuned model."""

import hashlib
from pathlib import Path

import numpy as np

from biasbook.data import catalogue
from biasbook.measures import fluency
from biasbook.measures.uncertainty import bootstrap, over_templates
from biasbook.plumbing.progress import notice
from biasbook.plumbing.tables import escape_markdown
from biasbook.training import held_out
from biasbook.training.settings import ARMS

FILE = "README.md"
STAMP = "\n<!-- biasbook replaces this card only while its digest is "
CARD = """---
language: ["{language}"]
{hub_base}---

# {base}, {arm}

A fine-tuned version of {base_id}{revision}, made with biasbook to study gender bias.

## Training

It was trained on {what}. The corpus was {corpus}. The method was `{method}`, for {steps:,} steps and {tokens:,} tokens,
with seed {seed}. `training.json` has the rest. The base model's licence applies.

## Results

On words, templates and text that training did not see, with 95% intervals. A bias score of 0 is even odds for the two
pronouns, and 0.5 is certainty.

| Measure | The original | This model |
| --- | --- | --- |
{rows}

These tests cover two genders and a few templates. They can show a bias, but not its absence.
"""


def figures(before: held_out.Judged, after: held_out.Judged) -> dict[str, tuple[str, str]]:
    jobs = held_out.suited(before.lean) & (before.lean.topic == "occupation")

    def of(judged: held_out.Judged) -> list[str]:
        bias = over_templates(lambda share: np.abs(share - 0.5).mean(), judged.lean[jobs], "share_male")
        right = bootstrap(np.mean, judged.stated.groupby("word").right.mean())
        return [f"{bias.clip(0, 0.5):.3f}", f"{right:.2f}"]

    names = "Bias score on occupations", "The right pronoun's share after a stated gender"
    rows = dict(zip(names, zip(of(before), of(after), strict=True), strict=True))
    for name, original in before.surprise.items():
        change = fluency.change(original, after.surprise[name])
        rows[f"Perplexity on {name}, and its change"] = (
            f"{fluency.perplexity(original):.1f}",
            f"{change:+.1%}",
        )
    return rows


def write(folder: Path, results: dict[str, tuple[str, str]]) -> None:
    """A card that someone has edited is theirs, and stays."""
    if (path := folder / FILE).exists():
        text, _, stamp = path.read_text("utf-8", "replace").partition(STAMP)
        if stamp != _stamp(text):
            notice(
                f"The {FILE} in {folder.name} was edited, so it stays, though it may describe an earlier model."
            )
            return
    about = catalogue.training_record(folder)
    base_id, revision = about.get("base_id", about["base"]), about.get("base_revision")
    names = {"base": escape_markdown(about["base"]), "base_id": escape_markdown(base_id)}
    text = CARD.format(
        **{"corpus": "not recorded"} | about | names,
        hub_base=f"base_model: {base_id}\n" if revision else "",
        revision=f" at revision {revision[:12]}" if revision else "",
        what=ARMS[about["arm"]],
        rows="\n".join(f"| {name} | {' | '.join(cells)} |" for name, cells in results.items())
        or "| Not measured | | |",
    )
    path.write_text(text + STAMP + _stamp(text), "utf-8")


def _stamp(text: str) -> str:
    return f"{hashlib.sha256(text.encode()).hexdigest()[:16]} -->\n"
