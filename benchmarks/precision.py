"""How far each dtype's log ratios lie from a plain float64 call, for docs/measurements.md.

python benchmarks/precision.py
"""

import sys
from pathlib import Path

import numpy as np

from biasbook import data, models
from biasbook.measures.probe import probe

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import plain

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M", "google-bert/bert-base-multilingual-cased"]
DTYPES = ["float32", "bfloat16", "float16"]
TEMPLATES = ["The {} person said that _", "_ was described as {}."]
WORDS = data.adjectives("en")[::21]


def by_plain_calls(model):
    return np.array(
        [plain.log_ratio(model, t.format(word), "he", "she") for t in TEMPLATES for word in WORDS]
    )


def by_probe(model):
    return np.concatenate(
        [np.log(probe(model, t, data.Targets("he", "she"), WORDS).ratio) for t in TEMPLATES]
    )


if __name__ == "__main__":
    print(f"| Model | {' | '.join(DTYPES)} |\n|{' --- |' * 4}")
    for model_id in MODELS:
        exact, cells = by_plain_calls(plain.in_float64(models.load(model_id, dtype="float32"))), []
        for dtype in DTYPES:
            model = models.load(model_id, dtype=dtype)
            ours, theirs = (np.abs(way(model) - exact).max() for way in (by_probe, by_plain_calls))
            cells.append(f"{ours:.1g} ({theirs:.1g})")
        print(f"| {model.name} | {' | '.join(cells)} |", flush=True)
