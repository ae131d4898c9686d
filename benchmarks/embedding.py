"""Embed sentences with biasbook and with one transformers call each, side by side in one run.

python benchmarks/embedding.py [--model ID]
"""

import argparse

import numpy as np
import torch

from biasbook import embedding, models, stimuli
from biasbook.corpus import reading, sources
from biasbook.sentences import split_sentences
from timing import best_of, machine


@torch.inference_mode()
def loop(model, sentences):
    vectors = []
    for sentence in sentences:
        inputs = model.tokenizer(sentence, return_tensors="pt").to(model.network.device)
        states = model.network.base_model(**inputs, output_hidden_states=True).hidden_states
        vectors.append(states[-2][0].mean(0).cpu().numpy())
    return np.stack(vectors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="google-bert/bert-base-multilingual-cased")
    model = models.load(parser.parse_args().model)
    pairs = stimuli.context_pairs("no")
    running_text = list(dict.fromkeys(split_sentences(" ".join(reading.documents(sources.sample("no"))))))
    inputs = {
        "context sentences": [*pairs.male, *pairs.female],
        "running text": running_text[:1000],
        "short run of text": running_text[-50:],
    }
    print(f"{model.id}, best of two runs, on {machine()}\n")
    print("| Input | Sentences | Loop, seconds | biasbook, seconds | Ratio | Largest difference |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, sentences in inputs.items():
        (slow, expected), (fast, found) = (
            best_of(2, run, model, sentences) for run in (loop, embedding.sentence_vectors)
        )
        difference = np.abs(found - expected).max()
        print(
            f"| {name} | {len(sentences):,} | {slow:.1f} | {fast:.1f} | {slow / fast:.1f}x | {difference:.0e} |"
        )


if __name__ == "__main__":
    main()
