"""Scoring, perplexity, embedding and training, against their peers. Loading the model is not timed."""

import io
import tempfile
import warnings
from contextlib import redirect_stdout
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain, islice, product
from pathlib import Path

import numpy as np
import peft
import torch
import transformers
from more_itertools import divide

import peers
from biasbook import data, embedding, models
from biasbook.data import stimuli
from biasbook.data.sentences import Sentence
from biasbook.measures import fluency
from biasbook.measures.probe import probe
from biasbook.scoring.blanks import plan_blanks
from biasbook.training import examples, losses, trainer
from biasbook.training.settings import Settings
from biasbook.training.splits import Splits, passages
from timing import Row, best_of, race

DEFAULTS = {"google-bert/bert-base-multilingual-cased": "no", "openai-community/gpt2": "en"}
OTHERS = {"FacebookAI/roberta-base": "en"}
LLAMA_1B = {
    "vocab_size": 128_256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}


def running_text(language, characters, count):
    """Uneven passages of the sample corpus."""
    texts = passages(Splits(language).documents("held_out"), characters)
    return list(islice((text for text in texts if "_" not in text and len(text) > 20), count))


def scoring():
    """On a GPU, with 20,000 sentences, a large Llama too, and `--fast` against a peer in bfloat16."""
    for model_id, language in (DEFAULTS | OTHERS).items():
        yield from _races(models.load(model_id), language, only_exact=model_id in OTHERS)
    if torch.cuda.is_available():
        yield from _races(_llama(**LLAMA_1B), "en")


def _llama(**sizes):
    """With random weights, which take as long as trained ones and need no licence."""
    small = models.load("HuggingFaceTB/SmolLM2-135M")
    with small.network.device:
        network = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes)).eval()
    return replace(small, id="a Llama of 1B", network=network)


def _races(model, language, only_exact=False):
    pronouns = data.language(language).targets
    targets, on_gpu = (pronouns.male, pronouns.female), model.network.device.type != "cpu"
    rivals = peers.blanks(model, *targets)
    exact, fast = (partial(_log_ratios, model, targets, fast) for fast in (False, True))
    sentences = _sentences(model, language, 20_000 if on_gpu else 750)
    runs = {f"Scoring, {model.name}, {len(sentences):,} words": exact}
    with_fast = {"The same with `--fast`": fast}
    yield from race(sentences, runs | ({} if on_gpu or only_exact else with_fast), rivals)
    if only_exact:
        return
    if on_gpu:
        yield from race(sentences, with_fast, peers.blanks(model, *targets, torch.bfloat16))
    uneven = [f"{text} _" for text in running_text(language, 300, 60)]
    yield from race(uneven, {f"Scoring, {model.name}, {len(uneven)} long, uneven sentences": exact}, rivals)
    if model.kind == "causal":
        after_a_text = [f"{running_text(language, 150, 1)[0]} {sentence}" for sentence in sentences[:250]]
        yield from race(after_a_text, {f"Scoring, {model.name}, 250 words after one text": exact}, rivals)


def _sentences(model, language, count):
    template = stimuli.templates(language, model.kind, "adjective")[0].sentence
    words = [*data.adjectives(language), *stimuli.occupations(language).word]
    phrases = chain(words, map(" ".join, product(words, words)))
    return [template.format(phrase) for phrase in islice(phrases, count)]


def _log_ratios(model, targets, fast, sentences):
    return np.log(probe(model, sentences, targets, fast=fast).ratio)


def overhead():
    """What a GPU would wait for: the planning of a call."""
    for model_id, language in DEFAULTS.items():
        model, pronouns = models.load(model_id), data.language(language).targets
        targets, sentences = (pronouns.male, pronouns.female), _sentences(model, language, 20_000)
        filled, parsed = (
            [text.replace("_", targets[0]) for text in sentences],
            list(map(Sentence.parse, sentences)),
        )
        once = best_of(3, model.tokenizer, filled)[0]
        planning = best_of(3, plan_blanks, model, parsed, targets)[0]
        yield Row(f"Planning, {model.name}, 20,000 sentences", planning, "Tokenising once", once)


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


def training():
    """Each side's time includes its set-up, and ours also its training curve."""
    on_gpu = torch.cuda.is_available()
    settings = Settings(24, 16_384) if on_gpu else Settings(12, 512)
    for model_id, language in DEFAULTS.items():
        model, splits = models.load(model_id), Splits(language)
        planned = list(examples.steps(model, splits, "control", partial(splits.documents, "train"), settings))
        monitor = losses.Prompt.many(model, [next(splits.prompts(model.kind, 0, 0))])
        with tempfile.TemporaryDirectory() as folder:
            ours = best_of(1 + on_gpu, trainer.fit, model, planned, settings, monitor, Path(folder, "saved"))[
                0
            ]
            theirs, parts = min(
                (best_of(1, _with_trainer, model, planned, parts, folder)[0], parts)
                for parts in ((8, 4, 8, 4) if on_gpu else (1, 2, 4))
            )
        task = f"Training, {model.name}, {settings.steps} steps"
        yield Row(task, ours, f"`Trainer`, gradient accumulation of {parts}", theirs)


def _with_trainer(model, planned, parts, folder):
    """Each step goes in parts of like length, which need less padding and less memory."""
    by_length = (sorted(step, key=lambda pair: pair[0].tokens) for step in planned)
    batches = [part for step in by_length for part in map(list, divide(parts, step)) if part]

    def collate(indices):
        rows = []
        for example, _ in batches[indices[0]]:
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
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=parts,
            save_strategy="no",
            disable_tqdm=True,
            bf16=trainer.is_reduced(model, Settings()),
            use_cpu=not torch.cuda.is_available(),
        )
        transformers.Trainer(network, arguments, collate, list(range(len(batches)))).train()
