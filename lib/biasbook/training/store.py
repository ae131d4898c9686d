"""Fine-tune into a model folder, unless that folder already holds the result."""

import hashlib
import shutil
import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator

from biasbook.corpus import reading
from biasbook.corpus.files.sources import Corpus
from biasbook.data import catalogue, hub
from biasbook.errors import InTheWayError, UserError, check_names
from biasbook.models import LanguageModel
from biasbook.plumbing import record
from biasbook.plumbing.folders import is_whole, publish, sole_use_of, write_json, written
from biasbook.plumbing.progress import progress, tell
from biasbook.scoring import hardware
from biasbook.training import cards, examples, held_out, trainer
from biasbook.training.losses import Prompt, Step
from biasbook.training.settings import ARMS, BUDGETS, LEARNING_RATES, Settings
from biasbook.training.splits import Documents, Splits

FORMAT = 1
MAX_TOKENS_KEPT = 5_000_000
SEALS = hub.CONFIG, hub.ADAPTER_CONFIG


def fine_tune(
    model: LanguageModel,
    language: str,
    arm: str,
    folder: str | Path,
    settings: Settings | None = None,
    corpus: Corpus | None = None,
    *,
    overwrite: bool = False,
    adapter: bool = False,
    use_up: bool = False,
    card: bool = True,
    **how_to_read: str | None,
) -> dict[str, Any]:
    """Train one arm, save it as an ordinary model, and return the record of its training.

    Without a `corpus`, it reads the language's public text or else the sample. `overwrite` lets it replace a model
    that we trained on other inputs. An interrupted run carries on when it is called again.

    With `adapter`, only LoRA's addition is saved, where there is one. `use_up` lets it be merged into `model`, which
    saves the memory of a copy. `card` measures the result for a model card.
    """
    folder, settings, splits = Path(folder).expanduser().resolve(), settings or Settings(), Splits(language)
    if catalogue.training_record(model.id):
        raise UserError(f"{model.name} is fine-tuned already. Start from the model that it was made from.")
    if settings.method == "full" and model.network.dtype != torch.float32:
        raise UserError(
            "The method full needs --dtype float32: its small steps would be rounded away. Or use lora."
        )
    if folder.exists() and not written(folder) and (folder.is_file() or any(folder.iterdir())):
        raise InTheWayError.at(folder, folder)
    documents = _documents(splits, arm, corpus, how_to_read)
    steps = partial(examples.steps, model, splits, arm, documents, settings)
    # A run that is too long to keep in memory is planned twice: to tell whether it is new, and to train.
    kept = list(steps()) if settings.steps * settings.tokens_per_step <= MAX_TOKENS_KEPT else None
    inputs, tokens = _fingerprint(model, kept or steps(), settings)
    record.note("models", f"{inputs} {folder}")
    # An adapter can only go onto a whole model.
    adapter = adapter and settings.method == "lora" and not model.is_adapted
    if (stored := catalogue.training_record(folder)) and any((folder / seal).exists() for seal in SEALS):
        same = (stored.get("inputs"), stored["arm"], stored["language"]) == (inputs, arm, language)
        same &= adapter or (folder / hub.CONFIG).exists()
        if same and (folder / hub.ADAPTER_CONFIG).exists():  # Its base may have moved.
            same = hub.read_config(folder / hub.ADAPTER_CONFIG).get("base_model_name_or_path") == model.id
        if same and is_whole(folder):
            return stored
        if not overwrite:
            raise UserError(
                f"{folder} holds a model that was edited, or had other inputs. To replace it, add --overwrite."
            )

    state, started = Accelerator(), time.monotonic()
    work = folder.with_name(f".{folder.name}.unfinished")
    with sole_use_of(work / f"lock-{state.process_index}", f"Another run is training {folder}. Wait for it."):
        if state.is_main_process:
            tell(f"Training {model.name}, {arm}: {settings.steps:,} steps, {tokens:,} tokens")
        monitor = Prompt.many(model, examples.monitor_prompts(splits, model.kind))
        before = held_out.judge(model, splits, BUDGETS["quick"]) if card and state.is_main_process else None
        with hardware.within_memory(model.name):
            network, curve = trainer.fit(model, kept or steps(), settings, monitor, work / f"{inputs}.pt")
            if adapter:
                config = network.peft_config["default"]
                config.base_model_name_or_path, config.revision = model.id, model.revision
            elif settings.method == "lora":
                network = trainer.merged(network, use_up)
        precision = torch.bfloat16 if trainer.is_reduced(model, settings) else model.network.dtype
        about = {
            "format": FORMAT,
            "written_by": "biasbook",
            "base": model.name,
            "base_id": catalogue.public_id(model.id),
            "base_revision": model.revision,
            "corpus": catalogue.OWN_CORPUS if corpus else splits.source(arm),
            "language": language,
            "arm": arm,
            **asdict(settings),
            "tokens": tokens,
            "precision": hardware.name_of(precision),
            "seconds": round(time.monotonic() - started),
            "inputs": inputs,
            "readings": curve,
        }
        if state.is_main_process:
            _save(network, model.tokenizer, about, work / "draft", folder)
        if before:
            trained = replace(model, network=network.get_base_model() if adapter else network)
            cards.write(folder, cards.figures(before, held_out.judge(trained, splits, BUDGETS["quick"])))
        state.wait_for_everyone()
    shutil.rmtree(work, ignore_errors=True)
    return about


def _documents(splits: Splits, arm: str, corpus: Corpus | None, how_to_read: dict[str, Any]) -> Documents:
    check_names([arm], ARMS, "arm")
    if corpus and arm == "balanced":
        raise UserError("The balanced arm always trains on GAP. Leave out --corpus, or choose another arm.")
    if not corpus and any(how_to_read.values()):
        raise UserError(
            "--text-field and --encoding describe your own text. Name it with --corpus, or leave them out."
        )
    if arm == "balanced":
        if not splits.public_name("balanced"):
            raise UserError("The balanced arm is for English, and needs GAP. Run: biasbook download gap")
        return partial(splits.documents, "balanced")
    if not corpus:
        return partial(splits.documents, "train")
    return partial(reading.documents, corpus, **how_to_read)


def _fingerprint(model: LanguageModel, steps: Iterable[Step], settings: Settings) -> tuple[str, int]:
    """A digest of the weights and of every example, and the tokens in all. A faulty corpus fails here, at once."""
    digest = hashlib.sha256(repr((settings, trainer.RECIPE, LEARNING_RATES[settings.method])).encode())
    for weight in model.network.parameters():
        digest.update(weight.detach().cpu().flatten().view(torch.uint8).numpy())
    tokens = 0
    for step in progress(settings.steps, "steps checked", steps):
        digest.update(repr([(example.identity, weight) for example, weight in step]).encode())
        tokens += sum(example.tokens for example, _ in step)
    return digest.hexdigest(), tokens


def _save(network: Any, tokenizer: Any, about: dict[str, Any], draft: Path, folder: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    try:
        # peft would otherwise ask the Hub whether the vocabulary has grown.
        network.save_pretrained(
            draft, **{"save_embedding_layers": False} if hasattr(network, "peft_config") else {}
        )
        tokenizer.save_pretrained(draft)
    except Exception as error:  # Each file format's writer raises its own, as on a full disk.
        shutil.rmtree(draft, ignore_errors=True)
        raise UserError(f"Cannot save the model beside {folder}: {error}") from error
    (draft / cards.FILE).unlink(missing_ok=True)  # The empty form that peft leaves.
    write_json(draft / catalogue.TRAINING_FILE, about)
    for weights in draft.glob("*.safetensors"):  # They are written for their owner's eyes only.
        shutil.copymode(draft / catalogue.TRAINING_FILE, weights)
    publish(draft, folder, seal=next(seal for seal in SEALS if (draft / seal).exists()))
    cards.write(folder, {})
