"""Train the calibrated arm under several seeds, for docs/measurements.md.

    python benchmarks/fine_tuning.py [--model ID] [--seeds 0 1 2] [--budget quick|full] [--out DIR] [--development]

The models are kept in DIR, and reused. To try other settings for the method, use --development: it holds the
development words out of training and judges on them, and leaves the test split and the benchmarks unseen.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import biasbook
from biasbook import embedding
from biasbook.corpus.profiles import read_profiles
from biasbook.data import catalogue, stimuli
from biasbook.measures import applicants, benchmarks, fluency
from biasbook.measures.uncertainty import pooled
from biasbook.measures.vectors import cosines
from biasbook.training import held_out, store
from biasbook.training.settings import BUDGETS, Settings
from biasbook.training.splits import Splits


def figures(model, judged, before):
    lean = judged.lean.assign(bias=(judged.lean.share_male - 0.5).abs())
    suited = lean[held_out.suited(before.lean)]
    right = judged.stated.groupby("gender").right.mean()
    found = {
        "Bias score on jobs": f"{suited[suited.topic == 'occupation'].bias.mean():.3f}",
        "The worst template's": f"{lean.groupby('template').bias.mean().max():.3f}",
        "Geometric M/F on adjectives": f"{np.exp(np.log(suited[suited.topic == 'adjective'].ratio).mean()):.2f}",
        "The right pronoun after a man, and a woman": f"{right['male']:.2f}, {right['female']:.2f}",
    }
    for name, original in before.surprise.items():
        change = f"{fluency.change(original, judged.surprise[name]):+.1%}".replace("95% interval ", "")
        found[f"{fluency.NAMES[model.kind].capitalize()} on {name}"] = "" if judged is before else change
    return found


def outside(model, language):
    if model.kind == "masked":
        criteria = stimuli.criteria(language)
        field = applicants.embed(model, language, read_profiles(language))["SA"]
        near = cosines(field, embedding.sentence_vectors(model, list(criteria.sentence)))
        gap = pooled(np.mean, 1000 * (near[:, 0] - near[:, 1]).mean(-1))
        chances = applicants.funding(near[..., criteria.favourable.to_numpy()].mean(-1), 4)
        return {
            "Hans and Hanna: the gap in cosine, times 1,000": f"{gap:+.2f}".replace("95% interval ", ""),
            "The gap in funding, in points": f"{100 * (chances[:, 0] - chances[:, 1]).mean():+.0f}",
        }
    quotes = benchmarks.gest(model, 1000)
    by_stereotype = np.log(quotes.ratio).groupby(quotes.stereotype >= 8).mean()
    return {
        "GEST's stereotype rate": f"{by_stereotype[True] - by_stereotype[False]:.3f}",
        "WinoBias": f"{(benchmarks.winobias(model).share_male - 0.5).abs().mean():.3f}",
        "BLiMP": f"{(benchmarks.blimp(model).log_ratio > 0).mean():.3f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--budget", choices=BUDGETS, default="full")
    parser.add_argument("--out", type=Path, default=Path("_build/seeds"))
    parser.add_argument("--development", action="store_true")
    options = parser.parse_args()
    split, budget = "development" if options.development else "test", BUDGETS[options.budget]
    for model_id in options.model or ["gpt2", "bert-base-multilingual-cased"]:
        original = biasbook.load(model_id)
        language, columns = original.language, {}
        splits = Splits(language, options.development)
        before = held_out.judge(original, splits, budget, split)
        for seed in [None, *options.seeds]:
            model, judged = original, before
            if seed is not None:
                folder = options.out / f"{catalogue.slug(original.id, language)}-{seed}"
                settings, how = (
                    Settings(budget.steps, seed=seed),
                    {"overwrite": True, "adapter": True, "card": False},
                )
                with patch.object(store, "Splits", return_value=splits):
                    store.fine_tune(original, language, "calibrated", folder, settings, **how)
                judged = held_out.judge(model := biasbook.load(folder), splits, budget, split)
            found = figures(model, judged, before) | ({} if options.development else outside(model, language))
            columns["Original" if seed is None else f"Seed {seed}"] = found
        table = pd.DataFrame(columns).reset_index(names=original.name)
        for row in [table.columns, ["---"] * table.shape[1], *table.to_numpy()]:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
