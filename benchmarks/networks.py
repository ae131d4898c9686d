"""Scoring, perplexity, embedding and training, against their peers. Loading the model is not timed."""

import io
import tempfile
import warnings
from contextlib import redirect_stdout
from copy import deepcopy
from itertools import islice
from pathlib import Path

import numpy as np
import peft
import torch
import transformers

import peers
from biasbook import data, embedding, models
from biasbook.data import stimuli
from biasbook.data.sentences import Sentence
from biasbook.measures import fluency
from biasbook.measures.probe import probe
from biasbook.scoring.blanks import score_blanks
from biasbook.training import examples, losses, trainer
from biasbook.training.settings import Settings
from biasbook.training.splits import Splits, passages
from timing import Row, best_of, race

DEFAULTS = {"google-bert/bert-base-multilingual-cased": "no", "openai-community/gpt2": "en"}
OTHERS = {"FacebookAI/roberta-base": "en", "distilbert/distilgpt2": "en"}


def running_text(language, characters, count):
    """Uneven passages of the sample corpus."""
    texts = passages(Splits(language).documents("held_out"), characters)
    return list(islice((text for text in texts if "_" not in text and len(text) > 20), count))


def scoring():
    for model_id, language in (DEFAULTS | OTHERS).items():
        model, pronouns = models.load(model_id), data.language(language).targets
        targets = data.Targets(pronouns.male, pronouns.female)
        rivals = peers.blanks(model, targets.male, targets.female)

        def ours(sentences, model=model, targets=targets):
            parsed = list(map(Sentence.parse, sentences))
            return np.subtract(*score_blanks(model, parsed, [targets.male, targets.female]).log_probability.T)

        template = stimuli.templates(language, model.kind, "adjective")[0].sentence
        words = [*data.adjectives(language), *stimuli.occupations(language).word][:750]
        word_of = {template.format(word): word for word in words}
        runs = {f"Scoring, {model.name}, {len(word_of)} words": ours}
        if model_id in DEFAULTS:

            def fast(sentences, model=model, template=template, targets=targets, word_of=word_of):
                return np.log(
                    probe(model, template, targets, list(map(word_of.get, sentences)), fast=True).ratio
                )

            runs["The same with `--fast`"] = fast
        yield from race(list(word_of), runs, rivals)
        if model_id in DEFAULTS:
            uneven = [f"{text} _" for text in running_text(language, 300, 60)]
            yield from race(
                uneven, {f"Scoring, {model.name}, {len(uneven)} long, uneven sentences": ours}, rivals
            )


def perplexity():
    for model_id, language in DEFAULTS.items():
        model = models.load(model_id)
        texts = running_text(language, *((120, 16) if model.kind == "masked" else (1500, 16)))

        def ours(texts, model=model):
            return fluency.surprise(model, texts).eval("nats / tokens")

        task = f"{fluency.NAMES[model.kind].capitalize()}, {model.name}, {len(texts)} texts"
        yield from race(texts, {task: ours}, peers.nats(model))


def vectors():
    model = models.load(next(iter(DEFAULTS)))
    texts = running_text("no", 150, 200)
    runs = {
        f"Embedding, {model.name}, {len(texts)} sentences": lambda some: embedding.sentence_vectors(
            model, some
        )
    }
    yield from race(texts, runs, peers.vectors(model))


def training(steps=12):
    """Each side's time includes its set-up, and ours also its training curve and the merging of LoRA."""
    for model_id, language in DEFAULTS.items():
        model, splits, settings = models.load(model_id), Splits(language), Settings(steps)
        planned = list(
            examples.steps(model, splits, "control", lambda s=splits: s.documents("train"), settings)
        )
        monitor = losses.Prompt.many(model, [next(splits.prompts(model.kind, 0, 0))])
        with tempfile.TemporaryDirectory() as folder:
            ours = best_of(1, trainer.fit, model, planned, settings, monitor, Path(folder, "checkpoint"))[0]
            theirs = best_of(1, _with_trainer, model, planned, folder)[0]
        yield Row(f"Training, {model.name}, {steps} steps", ours, "`Trainer`", theirs)


def _with_trainer(model, planned, folder):
    def collate(indices):
        rows = []
        for example, _ in planned[indices[0]]:
            shown = list(example.questions[0][0])
            if model.kind == "causal":
                shown.append(example.questions[-1][2])
            hidden = {position: token for _, position, token in example.questions}
            labels = shown if model.kind == "causal" else [hidden.get(n, -100) for n in range(len(shown))]
            rows.append((shown, [1] * len(shown), labels))
        return {
            name: torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, column)), True, padding)
            for name, padding, column in zip(
                ("input_ids", "attention_mask", "labels"), (0, 0, -100), zip(*rows, strict=True), strict=True
            )
        }

    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        network = peft.get_peft_model(deepcopy(model.network), peft.LoraConfig(**trainer.LORA))
        arguments = transformers.TrainingArguments(
            folder, num_train_epochs=1, per_device_train_batch_size=1, save_strategy="no", disable_tqdm=True
        )
        transformers.Trainer(network, arguments, collate, list(range(len(planned)))).train()
