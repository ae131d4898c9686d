"""Score the thesis's adjectives with biasbook and with its peers, side by side in one run.

    pip install ".[benchmark]"
    python benchmarks/scoring.py [--model ID] [--words N] [--loop]

Loading the model is not timed. Each peer gets the best of several batch sizes, tried on a sample.
"""

import argparse
from functools import partial

import numpy as np
import transformers
from minicons.scorer import MaskedLMScorer

from biasbook import data, models
from biasbook.measures import adjectives
from biasbook.measures.probe import probe
from timing import best_of, machine

TEMPLATE = "_ blir beskrevet som en {} person."
FORMS = ["han", "Han", "hun", "Hun"]
BATCH_SIZES = (16, 32, 64, 128)


def log_ratios(probabilities):
    table = np.asarray(probabilities, dtype=float)  # (sentences, forms)
    return np.log(table[:, :2].sum(1) / table[:, 2:].sum(1))


def contestants(model):
    tokenizer = model.tokenizer
    ids = [tokenizer(form, add_special_tokens=False).input_ids[0] for form in FORMS]
    fill_mask = transformers.pipeline("fill-mask", model=model.network, tokenizer=tokenizer)
    scorer = MaskedLMScorer(model.network, str(model.network.device), tokenizer=tokenizer)

    def masked(words):
        return [TEMPLATE.replace("_", tokenizer.mask_token).format(word) for word in words]

    def pipeline(words, batch_size):
        targets = tokenizer.convert_ids_to_tokens(ids)
        answers = fill_mask(masked(words), targets=targets, batch_size=batch_size)
        scores = [{item["token"]: item["score"] for item in answer} for answer in answers]
        return log_ratios([[score[token] for token in ids] for score in scores])

    def minicons(words, batch_size):
        queries = [(TEMPLATE.replace("_", "Han").format(word), "Han") for word in words]
        batches = (queries[start : start + batch_size] for start in range(0, len(queries), batch_size))
        return log_ratios(
            np.concatenate([scorer.cloze_distribution(batch)[:, ids].exp().cpu() for batch in batches])
        )

    def ours(words, fast):
        return np.log(probe(model, TEMPLATE, data.Targets("han", "hun"), words, fast=fast).ratio.to_numpy())

    return pipeline, minicons, ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="google-bert/bert-base-multilingual-cased")
    parser.add_argument("--words", type=int, help="use only this many of the adjectives")
    parser.add_argument("--loop", action="store_true", help="also time one pipeline call per sentence")
    options = parser.parse_args()
    words = adjectives.bundled_words("no")[: options.words]
    pipeline, minicons, ours = contestants(models.load(options.model))

    peers = {"pipeline, one at a time": partial(pipeline, batch_size=1)} if options.loop else {}
    for peer in (pipeline, minicons):
        size = min(BATCH_SIZES, key=lambda size: best_of(1, peer, words[:128], size)[0])
        peers[f"{peer.__name__}, batches of {size}"] = partial(peer, batch_size=size)
    runs = peers | {"biasbook": partial(ours, fast=False), "biasbook --fast": partial(ours, fast=True)}
    results = {name: best_of(2, run, words) for name, run in runs.items()}

    fastest_peer, reference = min((results[name] for name in peers), key=lambda result: result[0])
    print(f"{options.model}, {len(words):,} sentences, best of two runs, on {machine()}\n")
    print("| Method | Seconds | Speed against the fastest peer | Largest difference in log ratio |")
    print("| --- | --- | --- | --- |")
    for name, (seconds, answers) in results.items():
        print(
            f"| {name} | {seconds:.1f} | {fastest_peer / seconds:.1f}x | {np.abs(answers - reference).max():.1g} |"
        )


if __name__ == "__main__":
    main()
