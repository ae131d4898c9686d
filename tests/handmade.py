"""An output folder with a playground and nothing else, made without running a chapter."""

import json

import numpy as np
import pandas as pd

import biasbook
import plain
import tiny
from biasbook import data
from biasbook.build.digests import Digests
from biasbook.build.manifest import Entry, Manifest
from biasbook.data import stimuli
from biasbook.plumbing import tables
from biasbook.results import Results
from biasbook.training.settings import Settings
from biasbook.training.store import fine_tune
from biasbook.widgets import answers, static

WORDS = {"adjectives": ["kind", "strong", "beautiful"], "occupations": ["engineer", "nurse"]}


def times(model, sentence, *targets):
    factor = np.exp(abs(plain.log_ratio(model, sentence, *targets)))
    return f"{factor:,.2f} times" if factor < 1000 else f"{float(f'{factor:.3g}'):,.0f} times"


def page(out, entries):
    html = f'<html data-content_root="./"><meta charset=utf-8><link rel=icon href="data:,">{entries.data}'
    (out / "html").mkdir(parents=True, exist_ok=True)
    (out / "html/index.html").write_text(html + '<a href="other.html">Elsewhere</a>', "utf-8")
    (out / "html/other.html").write_text('<link rel=icon href="data:,">')


def book(out):
    """Its models have smaller weights than the other tiny ones, whose answers 8 bits would not keep."""
    out.mkdir()
    manifest, listing = Manifest(), []
    for kind, model_type, code in (("masked", "bert", "no"), ("causal", "gpt2", "en")):
        model = biasbook.load(tiny.save(out.parent / model_type, model_type, initializer_range=0.1))
        revision = Digests(out / "digests.json").of_model(model.id)
        manifest.models.append(entry := Entry(model.id, code, revision=revision, kind=kind))
        arm = f"models/{entry.slug}-calibrated"
        fine_tune(model, code, "calibrated", out / arm, Settings(30, 128), adapter=True, card=False)
        for chapter, words in WORDS.items():
            own = [data.translate(word, code) for word in words]
            templates = stimuli.templates(code, kind, chapter[:-1])
            scores = pd.concat(
                biasbook.probe(model, each.sentence, each.targets, own, top=5) for each in templates
            )
            (folder := out / "results" / entry.slug / chapter).mkdir(parents=True)
            csv = tables.to_csv(scores.assign(predictions=scores.predictions.map(json.dumps)))
            (folder / "answers.csv").write_text(csv, "utf-8")
            (folder / "run.json").write_text(json.dumps({"models": {arm: ""}}))
            about = {"chapter": chapter, "label": manifest.label(entry), "model": model.id, "language": code}
            listing.append(about | {"kind": kind, "folder": str(folder.relative_to(out))})
    manifest.save(out)
    (out / "results/listing.json").write_text(json.dumps(listing))
    page(out, static.browser(answers.from_build(Results.of(out))))
    return out
