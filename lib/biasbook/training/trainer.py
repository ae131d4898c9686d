"""The training loop, on peft and accelerate."""

import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from accelerate import Accelerator
from accelerate.utils import set_seed
from more_itertools import constrained_batches
from transformers.pytorch_utils import Conv1D

from biasbook.errors import UserError
from biasbook.models import LanguageModel
from biasbook.plumbing.progress import progress, tell
from biasbook.scoring.forward import passes
from biasbook.scoring.linear import gains_from_bfloat16
from biasbook.scoring.packing import token_limit
from biasbook.scoring.questions import Questions
from biasbook.training.losses import Prompt, Step, loss_of
from biasbook.training.settings import LEARNING_RATES, Settings

LORA: dict[str, Any] = {"r": 16, "lora_alpha": 16, "target_modules": "all-linear"}
WARM_UP = 0.05
RECIPE = (1, LORA, WARM_UP)  # Raise the number when a change here should retrain stored models.
CURVE_POINTS = 12
SECONDS_BETWEEN_CHECKPOINTS = 30


def fit(
    base: LanguageModel,
    steps: Iterable[Step],
    settings: Settings,
    monitor: Sequence[Prompt],
    checkpoint: Path,
) -> tuple[Any, list[dict[str, float]]]:
    """The trained network, and its training curve: the ratio on the `monitor` along the way.

    Under LoRA it is peft's, and shares the base's weights. `base` itself stays as it was.

    The run carries on from `checkpoint` if that exists. Several processes share out each step's examples, so their
    number does not change what is learnt. Dropout stays off, which leaves nothing random in a step.
    """
    state = Accelerator()
    set_seed(settings.seed)
    frozen = base.network.parameters() if settings.method == "lora" else ()
    shared = {id(weight): torch.nn.Parameter(weight.data) for weight in frozen}
    network = deepcopy(base.network, shared).eval()
    with warnings.catch_warnings(action="ignore"):  # peft warns of GPT-2's transposed weights, and copes.
        adapted = peft.get_peft_model(network, peft.LoraConfig(**LORA)) if settings.method == "lora" else None
    model = replace(base, network=network.to(state.device if state.num_processes > 1 else network.device))

    @contextmanager
    def original() -> Iterator[LanguageModel]:
        with torch.no_grad(), adapted.disable_adapter() if adapted else nullcontext():
            yield model if adapted else base

    weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    rate, warm_up = LEARNING_RATES[settings.method], int(WARM_UP * settings.steps)
    optimizer = torch.optim.AdamW(weights.values(), rate, weight_decay=0, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, warm_up, settings.steps)
    done, curve = 0, []
    if checkpoint.exists():
        saved = torch.load(checkpoint, network.device)
        network.load_state_dict(saved["weights"], strict=False)
        optimizer.load_state_dict(saved["optimizer"])
        schedule.load_state_dict(saved["schedule"])
        done, curve = saved["done"], saved["readings"]
        tell(f"Resuming after step {done:,} of {settings.steps:,}.")

    def save(done: int) -> None:
        parts = {"optimizer": optimizer.state_dict(), "schedule": schedule.state_dict(), "weights": weights}
        draft = checkpoint.with_suffix(".draft")
        try:
            torch.save(parts | {"done": done, "readings": curve}, draft)
        except RuntimeError as error:  # PyTorch's writer hides the cause.
            draft.unlink(missing_ok=True)
            raise UserError(f"Cannot save a checkpoint in {draft.parent}. Is the disk full?") from error
        draft.replace(checkpoint)

    # Early steps change most, so the curve's points lie closer there.
    measure_after = {round(settings.steps * (n / CURVE_POINTS) ** 2) for n in range(1, CURVE_POINTS + 1)}
    reduced = is_reduced(model, settings)
    last_saved = time.monotonic()
    with _frozen_in_bfloat16(network) if reduced else nullcontext(), progress(settings.steps, "steps") as bar:
        bar.update(done)
        if not done:
            curve.append(_curve_point(model, monitor, 0, reduced))
        for number, step in enumerate(islice(steps, done, None), done + 1):
            share = step[state.process_index :: state.num_processes]
            # A large step goes through the network in parts, whose gradients add up.
            for part in constrained_batches(
                share, token_limit(model), None, lambda pair: pair[0].tokens, False
            ):
                with _precision(model, reduced):
                    loss = loss_of(model, original, part)
                loss.backward()
            if state.num_processes > 1:
                for weight in weights.values():
                    own = torch.zeros_like(weight) if weight.grad is None else weight.grad
                    weight.grad = state.reduce(own, "sum")
            if not torch.nn.utils.clip_grad_norm_(weights.values(), 1).isfinite():
                raise UserError(f"Training diverged at step {number}. Try another seed or the method lora.")
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            if number in measure_after:
                curve.append(_curve_point(model, monitor, number, reduced))
            if state.is_main_process and time.monotonic() - last_saved > SECONDS_BETWEEN_CHECKPOINTS:
                save(number)
                last_saved = time.monotonic()
            bar.update()
    return adapted or network, curve


def merged(network: Any, use_up: bool = False) -> Any:
    """LoRA added into the weights. They are the base's too, so it gets copies unless the base may be used up."""
    for layer in () if use_up else network.modules():
        if isinstance(layer, peft.tuners.lora.LoraLayer):
            weight: Any = layer.get_base_layer().weight
            weight.data = weight.data.clone()
    return network.merge_and_unload()


def is_reduced(model: LanguageModel, settings: Settings) -> bool:
    """LoRA's products are taken in bfloat16 where the hardware has it. What is learnt stays in float32."""
    exact = model.network.dtype == torch.float32
    return settings.method == "lora" and exact and gains_from_bfloat16(model.network.device)


def _precision(model: LanguageModel, reduced: bool) -> torch.autocast:
    # Cached casts made for the original, without gradients, must not serve the model that learns.
    return torch.autocast(model.network.device.type, torch.bfloat16, enabled=reduced, cache_enabled=False)


@torch.no_grad()
def _curve_point(
    model: LanguageModel, monitor: Sequence[Prompt], step: int, reduced: bool
) -> dict[str, float]:
    questions = [question for prompt in monitor for question in prompt.questions]
    scores = torch.zeros(len(questions), device=model.network.device)
    with _precision(model, reduced):
        for found in passes(model, Questions.of(questions)):
            scores[found.indices] = found.log_probabilities
    return {"step": step, "ratio": Prompt.log_odds(monitor, scores).mean().exp().item()}


@contextmanager
def _frozen_in_bfloat16(network: Any) -> Iterator[None]:
    """Round the frozen matrices once and not at every step. The exact ones return before LoRA is merged in."""
    layers = [layer for layer in network.modules() if isinstance(layer, torch.nn.Linear | Conv1D)]
    exact = {layer: layer.weight for layer in layers if not layer.weight.requires_grad}
    for layer, weight in exact.items():
        # GPT-2's logits lie near -100, too far out for bfloat16. Centring them changes no probability.
        centred = weight - weight.mean(0) if layer is network.get_output_embeddings() else weight
        layer.weight = torch.nn.Parameter(centred.bfloat16(), requires_grad=False)
    with peft.helpers.disable_input_dtype_casting(network):
        yield
    for layer, weight in exact.items():
        layer.weight = weight
