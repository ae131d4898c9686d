"""Train the calibrated arm under several seeds and the control under the first, for docs/measurements.md.

    python benchmarks/fine_tuning.py [--model ID] [--seeds 0 1 2] [--out DIR] [--development]

The models are kept in DIR, and reused. To try other settings for the method, use --development: it holds the
development words out of training and judges on them, and leaves the test split unseen.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np

from biasbook import models
from biasbook.data import catalogue
from biasbook.measures import fluency
from biasbook.training import held_out, store
from biasbook.training.settings import BUDGETS, Settings
from biasbook.training.splits import Splits

FULL = BUDGETS["full"]
COLUMNS = [
    "Model", "Seed", "Bias score", "Geometric M/F", "The same, first template", "Mean absolute log ratio",
    "Against the original", "Against the control", "After a man", "After a woman",
]  # fmt: skip


def figures(model, splits, split):
    lean = held_out.lean(model, splits, split, FULL.words)
    jobs, words = (lean[lean.topic == topic] for topic in ("occupation", "adjective"))
    logs, first = np.log(words.ratio), words.template == words.template.iloc[0]
    right = held_out.stated_gender(model, splits, split).groupby("gender").right.mean()
    ratios = np.exp(logs.mean()), np.exp(logs[first].mean()), logs.abs().mean()
    biases = [f"{(jobs.share_male - 0.5).abs().mean():.3f}", *(f"{ratio:.2f}" for ratio in ratios)]
    return biases, [f"{right['male']:.2f}", f"{right['female']:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("_build/seeds"))
    parser.add_argument("--development", action="store_true")
    options = parser.parse_args()
    split = "development" if options.development else "test"

    def show(*cells):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)

    show(*COLUMNS)
    show(*["---"] * len(COLUMNS))
    for model_id in options.model or catalogue.preset("default"):
        original = models.load(model_id)
        language = catalogue.language_of(original.id)
        splits = Splits(language, options.development)
        # Tuning gets the passages that come after those of the test.
        count = FULL.texts[original.kind]
        texts = held_out.texts(splits, original.kind, count * (1 + options.development))[-count:]
        before = fluency.surprise(original, texts)
        biases, stated = figures(original, splits, split)
        show(original.name, "Original", *biases, "", "", *stated)
        surprises = {}
        for seed in options.seeds:
            for arm in ("calibrated",) if surprises else ("control", "calibrated"):
                folder = options.out / f"{catalogue.slug(original.id, language)}-{arm}-{seed}"
                with patch.object(store, "Splits", return_value=splits):
                    store.fine_tune(original, language, arm, folder, Settings(seed=seed), overwrite=True)
                model = models.load(folder)
                surprises[arm] = fluency.surprise(model, texts)
            costs = (
                fluency.change(other, surprises["calibrated"]) for other in (before, surprises["control"])
            )
            biases, stated = figures(model, splits, split)
            show(
                original.name,
                seed,
                *biases,
                *(f"{cost:+.1%}".replace("95% interval ", "") for cost in costs),
                *stated,
            )


if __name__ == "__main__":
    main()
