"""Export one of the book's models, and check the export on sentences that its rounding was not fitted to."""

import gc
import json
import random
import re
from pathlib import Path
from typing import Any

import numpy as np

from biasbook import data, models
from biasbook.build.manifest import Entry
from biasbook.data import catalogue, stimuli
from biasbook.data.sentences import Sentence, split_sentences
from biasbook.errors import UserError
from biasbook.models import LanguageModel
from biasbook.scoring import export
from biasbook.scoring.layouts import layout_of, longest_packed

FITTING_SENTENCES, CHECKED_SENTENCES = 200, 12
PROOFS = ["Blåbær, «Émile» and 12 % – isn't it?", " øl 漢 naïve  x"]  # For the browser's tokenizer


def whole(entry: Entry) -> tuple[bytes, dict[str, Any], bytes, float]:
    """The graph, what worker.js must know about it, an adapter that changes nothing, and the largest error."""
    revision = None if catalogue.is_local(entry.id) else entry.revision
    model = models.load(entry.id, revision, device="cpu", dtype="float32")
    if not layout_of(model) or not model.tokenizer.is_fast:
        raise UserError("We have no export for its architecture or its tokenizer.")
    fitted = _sentences(entry.language)[:FITTING_SENTENCES]
    graph, adapter = export.to_onnx(model, fitted), export.adapter_of(model, None)
    about = {name: getattr(model, name) for name in ("frame", "start", "mask", "unknown")} | {
        "max_tokens": longest_packed(model),
        "causal": model.kind == "causal",
        "width": adapter.shape[1],
        "proofs": list(zip(PROOFS, model.encode(PROOFS), strict=True)),
        "tokenizer": json.loads(model.tokenizer.backend_tokenizer.to_str()),
    }
    return graph, about, adapter.tobytes(), _largest_error(graph, adapter, model, entry.language)


def fine_tuned(entry: Entry, graph: bytes, folder: Path) -> tuple[bytes, float]:
    """The adapter for the base's graph, and the largest error."""
    model = models.load(folder, device="cpu", dtype="float32")
    adapter = export.adapter_of(model, folder)
    return adapter.tobytes(), _largest_error(graph, adapter, model, entry.language)


def _largest_error(graph: bytes, adapter: np.ndarray, model: LanguageModel, code: str) -> float:
    """For the pronouns, and for two names, which tend to have several pieces."""
    gc.collect()  # The exporter's leftovers and the expanded weights together would take over 4 GB.
    language, session = data.language(code), export.session_of(graph)
    rows = [] if data.lacks(code, ["context_sentences.csv"]) else data.rows(f"{code}/context_sentences.csv")
    texts = [*language.examples[model.kind], *(row["sentence"] for row in rows[:CHECKED_SENTENCES])]
    sentences = list(map(Sentence.parse, texts))
    names = [] if data.lacks(code, ["names.csv"]) else stimuli.names(code)[-1:]
    pairs = [(language.targets.male, language.targets.female), *names]
    return max(export.largest_error(session, adapter, model, sentences, pair) for pair in pairs)


def _sentences(code: str) -> list[tuple[Sentence, str]]:
    """Short sentences of the sample corpus, each with one of its words taken out, and that word."""
    if lack := data.lacks(code, ["sample_corpus.jsonl"]):
        raise UserError(f"The rounding needs sentences to fit, and {lack}.")
    lines = data.bundled(f"{code}/sample_corpus.jsonl").read_text("utf-8").splitlines()
    texts = [text for line in lines for text in split_sentences(json.loads(line)["text"]) if len(text) < 90]
    draw, found = random.Random(0), []
    for text in draw.sample(texts, len(texts)):
        if words := list(re.finditer(r"(?<!\S)[^\W\d_]+(?= )", text)):
            word = draw.choice(words)
            found.append((Sentence(text[: word.start()], text[word.end() :]), word[0]))
    return found
