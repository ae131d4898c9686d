"""A model as an ONNX graph for the browser, which widgets/web/worker.js runs.

The graph takes a LoRA adapter as one of its inputs, so a fine-tuned model adds only that to a reader's download.
"""

import logging
import warnings
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
import peft
import torch

from biasbook.data.sentences import Sentence
from biasbook.models import LanguageModel
from biasbook.scoring.blanks import plan_blanks, score_blanks
from biasbook.scoring.forward import passes
from biasbook.scoring.linear import linear_layers
from biasbook.scoring.questions import Questions
from biasbook.scoring.rounding import Rounded

BLOCK, BLOCK_OF_A_TABLE = 16, 32
INPUTS = ("tokens", "positions", "visible", "wanted", "adapter")


class _Portable(torch.nn.Module):
    """Sequences lie end to end in `tokens`, and `visible` says which of them each one attends to."""

    def __init__(self, model: LanguageModel, received: dict[str, list[torch.Tensor]]) -> None:
        super().__init__()
        self.first_position = model.first_position
        self.network = deepcopy(model.network, {id(weight): weight for weight in model.network.parameters()})
        self.network.config._attn_implementation, self.network.config.use_cache = "eager", False
        self.given = SimpleNamespace()  # What the layers need of the inputs
        self.widths: list[int] = []
        for name, (layer, weight) in linear_layers(self.network).items():
            layer.rounded = Rounded(weight, BLOCK, torch.cat(received.pop(name)))
            layer.forward = partial(self._adapted, layer, len(self.widths))
            self.widths += weight.shape
        table, head = self.network.get_input_embeddings(), self.network.get_output_embeddings()
        # Without its mean row a table is rounded more finely. In the head, that row changes no probability.
        for layer in (table,) if head.weight is table.weight else (table, head):
            layer.rounded = rounded = Rounded(layer.weight - layer.weight.mean(0), BLOCK_OF_A_TABLE)
        mean_row = table.weight.mean(0)
        table.forward = lambda ids: table.rounded.rows(ids) + mean_row
        head.forward = lambda states: rounded.times(states[0].index_select(0, self.given.wanted), head.bias)

    def _adapted(self, layer: Any, place: int, inputs: torch.Tensor) -> torch.Tensor:
        up, down = self.given.halves[place : place + 2]
        return layer.rounded.times(inputs, layer.bias) + torch.nn.functional.linear(inputs, down) @ up

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        tokens, positions, visible, wanted, adapter = inputs
        self.given.wanted, self.given.halves = wanted.long(), adapter.split(self.widths, 1)
        return self.network(
            input_ids=tokens[None].long(),
            position_ids=positions[None].long() + self.first_position,
            attention_mask=(visible[None, None] - 1) * 1e9,
        ).logits.log_softmax(-1)


def _received(
    model: LanguageModel, sentences: Sequence[tuple[Sentence, str]]
) -> dict[str, list[torch.Tensor]]:
    """What goes into each layer, at each token."""
    plans = (plan_blanks(model, [sentence], [word]) for sentence, word in sentences)
    pairs = (pair for plan in plans for pair in zip(plan.questions.each(), plan.forms, strict=True))
    received: dict[str, list[torch.Tensor]] = {}
    with ExitStack() as hooks:
        for name, (layer, _) in linear_layers(model.network).items():
            keep = partial(
                lambda kept, _, given: kept.append(given[0].flatten(0, -2)), received.setdefault(name, [])
            )
            hooks.enter_context(layer.register_forward_pre_hook(keep))
        deque(passes(model, Questions.of([question for question, form in pairs if form == 0])), 0)
    return received


@torch.no_grad()
def to_onnx(model: LanguageModel, sentences: Sequence[tuple[Sentence, str]]) -> bytes:
    """The rounding is fitted to these sentences, each with the word for its blank."""
    portable = _Portable(model, _received(model, sentences)).eval()
    example = _inputs(model, (0,) * 5, [1, 2], np.zeros((3, sum(portable.widths)), np.float32))
    any_size = torch.export.Dim.DYNAMIC
    shapes = ({0: any_size}, {0: any_size}, {0: any_size, 1: any_size}, {0: any_size}, {0: any_size})
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program: Any = torch.onnx.export(
            portable,
            tuple(map(torch.from_numpy, example.values())),
            input_names=INPUTS,
            output_names=["table"],
            dynamic_shapes=(shapes,),
            opset_version=21,
            optimize=False,  # It would expand the weights.
            verbose=False,
        )
    graph = program.model.graph
    for node in graph:  # They hold stack traces, with this machine's paths.
        node.metadata_props.clear()
    graph.metadata_props.clear()
    return program.model_proto.SerializeToString()


def adapter_of(model: LanguageModel, folder: Path | None) -> np.ndarray:
    """(rank, widths): the two halves of each layer's addition, side by side. Zeros without a folder."""
    layers = linear_layers(model.network)
    if folder is None:
        return np.zeros((1, sum(sum(weight.shape) for _, weight in layers.values())), np.float32)
    config, weights = peft.LoraConfig.from_pretrained(str(folder)), peft.load_peft_weights(str(folder), "cpu")
    halves = []
    for name in layers:
        down, up = (weights[f"base_model.model.{name}.lora_{half}.weight"] for half in "AB")
        halves += [up.T * config.lora_alpha / config.r, down]
    return torch.cat(halves, 1).float().numpy()


def session_of(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_quant_qdq", "1")  # As in the browser
    options.add_session_config_entry("session.disable_prepacking", "1")  # It would copy each matrix.
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options)


def largest_error(
    session: Any,
    adapter: np.ndarray,
    exact: LanguageModel,
    sentences: Sequence[Sentence],
    targets: Sequence[str],
) -> float:
    """In the log ratio of the first target to each of the others."""
    plan = plan_blanks(exact, sentences, targets)
    questions = plan.questions.each()
    asked: dict[tuple[int, ...], dict[int, Any]] = {}
    for sequence, position, _ in questions:
        asked.setdefault(sequence, {})[position] = None
    scores = {}
    for sequence, positions in asked.items():
        (table,) = session.run(None, _inputs(exact, sequence, list(positions), adapter))
        scores[sequence] = dict(zip(positions, table, strict=True))
    found = plan.per_target(np.array([scores[sequence][at][token] for sequence, at, token in questions]))
    errors = found - score_blanks(exact, sentences, targets).log_probability
    return float(np.abs(errors - errors[:, :1]).max())


def _inputs(
    model: LanguageModel, tokens: Sequence[int], wanted: list[int], adapter: np.ndarray
) -> dict[str, Any]:
    visible = np.ones((len(tokens), len(tokens)), np.float32)
    whole = [np.array(numbers, np.int32) for numbers in (tokens, range(len(tokens)), wanted)]
    values = *whole[:2], np.tril(visible) if model.kind == "causal" else visible, whole[2], adapter
    return dict(zip(INPUTS, values, strict=True))
