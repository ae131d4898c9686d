"""The same answers from ONNX Runtime, batched transformers and minicons."""

import logging
import tempfile
import warnings
from copy import deepcopy
from functools import partial

import numpy as np
import onnxruntime
import torch

BATCH_SIZES = (512,) if torch.cuda.is_available() else (8, 64)


def _batched(function, size):
    """Run on batches of texts of like length, and return the answers in the order given."""

    @torch.inference_mode()
    def run(texts):
        order = np.argsort([len(text) for text in texts], kind="stable")
        batches = ([texts[n] for n in order[start : start + size]] for start in range(0, len(order), size))
        return np.concatenate([np.asarray(function(batch)) for batch in batches])[np.argsort(order)]

    return run


def _in_sizes(functions, sizes=BATCH_SIZES):
    return {
        f"{name}, batches of {size}": _batched(each, size)
        for name, each in functions.items()
        for size in sizes
    }


def _minicons(model):
    from minicons.scorer import IncrementalLMScorer, MaskedLMScorer

    model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
    model.tokenizer.batch_encode_plus = model.tokenizer.__call__  # minicons still uses this older name.
    scorer = MaskedLMScorer if model.kind == "masked" else IncrementalLMScorer
    return scorer(model.network, str(model.network.device), tokenizer=model.tokenizer)


def _encode(model, texts, **options):
    return model.tokenizer(texts, padding=True, return_tensors="pt", **options).to(model.network.device)


class _AtOnePlace(torch.nn.Module):
    """A network whose head runs at one position of each sequence."""

    def __init__(self, network):
        super().__init__()
        self.body, self.head = network.base_model, getattr(network, "cls", None) or network.lm_head

    def forward(self, input_ids, attention_mask, places):
        states = self.body(input_ids=input_ids, attention_mask=attention_mask, use_cache=False)[0]
        return self.head(states[torch.arange(states.shape[0], device=states.device), places])


def _onnx_session(network):
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    example = torch.ones(3, 5).long(), torch.ones(3, 5).long(), torch.ones(3).long()
    free = torch.export.Dim.DYNAMIC
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        shapes = {0: free, 1: free}, {0: free, 1: free}, {0: free}
        path = f"{folder}/model.onnx"
        torch.onnx.export(_AtOnePlace(network).eval(), example, path, dynamic_shapes=shapes, verbose=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Or it slows whoever runs next.
        return onnxruntime.InferenceSession(path, options)


def blanks(model, male, female, dtype=torch.float32):
    """From sentences with `_` to log ratios. Every peer computes its head only where it must."""
    tokenizer = model.tokenizer
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    forms = [f" {form}" for word in (male, female) for form in (word, word.capitalize())]
    ids = [tokenizer(form, add_special_tokens=False).input_ids[0] for form in forms]
    network = model.network if dtype == torch.float32 else deepcopy(model.network).to(dtype)
    runners = {"transformers": _AtOnePlace(network)}
    if network.device.type == "cpu":
        session = _onnx_session(network)
        names = [given.name for given in session.get_inputs()]
        runners["ONNX Runtime"] = lambda *inputs: torch.from_numpy(
            session.run(None, {name: given.numpy() for name, given in zip(names, inputs, strict=True)})[0]
        )

    def score(run, batch):
        """A causal model's blank comes last."""
        blank = tokenizer.mask_token if model.kind == "masked" else ""
        inputs = _encode(model, [text.replace("_", blank).rstrip() for text in batch], padding_side="right")
        places = (
            (inputs.input_ids == tokenizer.mask_token_id).int().argmax(1)
            if blank
            else inputs.attention_mask.sum(1) - 1
        )
        table = run(inputs.input_ids, inputs.attention_mask, places).float().log_softmax(-1)
        return (table[:, ids[:2]].logsumexp(1) - table[:, ids[2:]].logsumexp(1)).cpu()

    return _in_sizes({name: partial(score, run) for name, run in runners.items()})


def nats(model):
    """From texts to the mean negative log probability of each one's tokens."""
    scorer = _minicons(model)

    def causal(batch):
        inputs = _encode(model, [model.tokenizer.bos_token + text for text in batch], padding_side="right")
        logits = model.network(**inputs, use_cache=False).logits[:, :-1]
        losses = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), inputs.input_ids[:, 1:].flatten(), reduction="none"
        )
        real = inputs.attention_mask[:, 1:]
        return ((losses.view_as(real) * real).sum(1) / real.sum(1)).cpu()

    def masked(batch):
        ids = _encode(model, batch).input_ids[0]
        places = torch.arange(1, len(ids) - 1)
        copies = ids.repeat(len(places), 1)
        copies[places - 1, places] = model.tokenizer.mask_token_id
        return [
            torch.nn.functional.cross_entropy(
                model.network(copies).logits[places - 1, places], ids[places]
            ).item()
        ]

    minicons = partial(scorer.sequence_score, reduction=lambda scores: -scores.mean().item())
    if model.kind == "masked":
        return {"transformers, a text at a time": _batched(masked, 1)} | _in_sizes(
            {"minicons": minicons}, (2,)
        )
    return _in_sizes({"transformers": causal, "minicons": partial(minicons, bos_token=True)}, (1, 4))


def vectors(model):
    def mean_states(batch):
        inputs = _encode(model, batch)
        states = model.network.base_model(**inputs, output_hidden_states=True).hidden_states[-2]
        real = inputs.attention_mask[..., None]
        return ((states * real).sum(1) / real.sum(1)).cpu()

    return _in_sizes({"transformers": mean_states})
