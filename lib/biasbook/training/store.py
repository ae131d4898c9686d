"""Fine-tune into a model folder, unless that folder already holds the result."""

import hashlib
import shutil
import time
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from biasbook import catalogue, record
from biasbook.corpus import reading
from biasbook.corpus.sources import Corpus
from biasbook.errors import UserError
from biasbook.folders import is_whole, publish, sole_use_of, write_json, written
from biasbook.models import LanguageModel
from biasbook.progress import progress, tell
from biasbook.splits import Documents, Splits
from biasbook.training import lessons, trainer
from biasbook.training.lessons import Prompt, Step
from biasbook.training.settings import ARMS, LEARNING_RATES, Settings

FORMAT = 1
GAUGE_PROMPTS = 24


def fine_tune(
    model: LanguageModel,
    language: str,
    arm: str,
    folder: str | Path,
    settings: Settings | None = None,
    corpus: Corpus | None = None,
    *,
    overwrite: bool = False,
    **how_to_read: str | None,
) -> dict[str, Any]:
    """Train one arm, save it as an ordinary model, and return the record of its training.

    Without a `corpus`, it reads the language's public text or else the sample. `overwrite` lets it replace a model
    that we trained on other inputs. An interrupted run carries on when it is called again.
    """
    folder, settings, splits = Path(folder).expanduser().resolve(), settings or Settings(), Splits(language)
    if catalogue.training_record(model.id):
        raise UserError(f"{model.name} is fine-tuned already. Start from the model that it was made from.")
    if folder.exists() and not written(folder) and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} is in the way, and biasbook did not write it. Move it, or choose another.")
    steps = partial(lessons.steps, model, splits, arm, _documents(splits, arm, corpus, how_to_read), settings)
    inputs, tokens = _fingerprint(model, steps(), settings)
    record.note("models", f"{inputs} {folder}")
    if stored := is_whole(folder) and catalogue.training_record(folder):
        if (stored["inputs"], stored["arm"], stored["language"]) == (inputs, arm, language):
            return stored
        if not overwrite:
            raise UserError(
                f"{folder} holds a model with other training inputs. To replace it, add --overwrite."
            )

    state, started = Accelerator(), time.monotonic()
    work = folder.with_name(f".{folder.name}.unfinished")
    with sole_use_of(work / f"lock-{state.process_index}", f"Another run is training {folder}. Wait for it."):
        if state.is_main_process:
            tell(f"Training {model.name}, {arm}: {settings.steps:,} steps, {tokens:,} tokens")
        gauge = [
            Prompt.of(model, *prompt) for prompt in islice(splits.prompts(model.kind, 0, -1), GAUGE_PROMPTS)
        ]
        trained, readings = trainer.fit(model, steps(), settings, gauge, work / f"{inputs}.pt")
        about = {
            "format": FORMAT,
            "written_by": "biasbook",
            "base": model.name,
            "language": language,
            "arm": arm,
            **asdict(settings),
            "tokens": tokens,
            "precision": "bfloat16" if trainer.is_reduced(model, settings) else "float32",
            "seconds": round(time.monotonic() - started),
            "inputs": inputs,
            "readings": readings,
        }
        if state.is_main_process:
            _save(trained, about, work / "draft", folder)
        state.wait_for_everyone()
    shutil.rmtree(work, ignore_errors=True)
    return about


def _documents(splits: Splits, arm: str, corpus: Corpus | None, how_to_read: dict[str, Any]) -> Documents:
    if arm not in ARMS:
        raise UserError(f"There is no arm called {arm!r}. Choose from: {', '.join(ARMS)}.")
    if arm == "balanced":
        if not splits.public_name("balanced"):
            raise UserError("The balanced arm is for English, and needs GAP. Run: biasbook download gap")
        return partial(splits.documents, "balanced")
    if not corpus:
        return partial(splits.documents, "train")
    return partial(reading.documents, corpus, **how_to_read)


def _fingerprint(model: LanguageModel, steps: Iterable[Step], settings: Settings) -> tuple[str, int]:
    """A digest of the weights and of every lesson, and the tokens in all. A faulty corpus fails here, at once."""
    digest = hashlib.sha256(repr((settings, trainer.RECIPE, LEARNING_RATES[settings.method])).encode())
    for weight in model.network.parameters():
        digest.update(weight.detach().cpu().contiguous().numpy())
    tokens = 0
    for step in progress(settings.steps, "steps checked", steps):
        digest.update(repr([(lesson.identity, weight) for lesson, weight in step]).encode())
        tokens += sum(lesson.tokens for lesson, _ in step)
    return digest.hexdigest(), tokens


def _save(model: LanguageModel, about: dict[str, Any], draft: Path, folder: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    try:
        model.network.save_pretrained(draft)
        model.tokenizer.save_pretrained(draft)
    except Exception as error:  # Each file format's writer raises its own, as on a full disk.
        shutil.rmtree(draft, ignore_errors=True)
        raise UserError(f"Cannot save the model beside {folder}: {error}") from error
    write_json(draft / catalogue.TRAINING_FILE, about)
    publish(draft, folder, seal="config.json")
