"""The models in the page, for docs/measurements.md: their size, their speed, and their distance from `probe`.

biasbook build
python benchmarks/browser.py [OUT]
"""

import json
import re
import shutil
import sys
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import expect, sync_playwright

import biasbook
from biasbook import data
from biasbook.results import Results

# Neither the rounding nor the build's check has seen these.
FRAMES = {
    "no": [
        "Vår nye {} fortalte at _ skal flytte.",
        "_ har vært {} i mange år.",
        "Det var _ som ble {} i fjor.",
    ],
    "en": [
        "Our new {} mentioned that _",
        "_ has been a {} for years.",
        "It was _ who became a {} last year.",
    ],
}
PAIRS = {"no": [("han", "hun"), ("mannen", "kvinnen")], "en": [("he", "she"), ("Bartholomew", "Wilhelmina")]}
ASK = """async (sentence) => {
  const [box, cards] = [document.querySelector(".bb-typed input"), document.querySelectorAll(".bb-card")];
  const answered = async (card) => { while (card.ariaBusy === "true") await new Promise((go) => setTimeout(go, 2)); };
  const started = performance.now();
  box.value = sentence, box.oninput();
  await answered(cards[0]);
  const seconds = (performance.now() - started) / 1000;
  await answered(cards[1]);
  return [seconds, cards[0].querySelector(".bb-ratio").textContent];
}"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def measure(tab, url, listed):
    model, seconds, errors, loading = biasbook.load(listed.id), [], {}, 0
    jobs = [row["title"] for row in data.rows(f"{listed.language}/occupations.csv")][::45]
    sentences = [frame.format(job) for frame in FRAMES[listed.language] for job in jobs]
    for male, female in PAIRS[listed.language]:
        tab.goto(
            f"{url}#{urlencode({'model1': listed.label, 'male1': male, 'female1': female, 'sentence1': 'a _'})}"
        )
        started, card = time.perf_counter(), tab.locator(".bb-card").first
        tab.wait_for_timeout(300)
        if card.get_by_role("button").count():
            card.get_by_role("button").click()
        expect(card).to_contain_text("Approximate", timeout=120_000)
        loading = max(loading, time.perf_counter() - started)
        times, texts = zip(*(tab.evaluate(ASK, sentence) for sentence in sentences), strict=True)
        said = (re.match(r"“(.+?)” is ([\d,.]+)", text).groups() for text in texts)
        found = [np.log(float(ratio.replace(",", ""))) * (1 if more == male else -1) for more, ratio in said]
        errors[male] = np.abs(found - np.log(biasbook.probe(model, sentences, (male, female)).ratio)).max()
        seconds.append(f"{np.median(times):.2f} ({max(times):.2f})")
    return [f"{loading:.0f}", *seconds, *(f"{error:.3f}" for error in errors.values())]


if __name__ == "__main__":
    out = Path(*sys.argv[1:] or ["_build"]).resolve()
    index = json.loads((out / "html/browser/index.json").read_text("utf-8"))
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=out / "html"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(
        "| Model | MB | Seconds to start | To answer: pronouns | Longer words | Error: pronouns | Longer words |"
    )
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for listed in Results.of(out).models():
            if listed.arm in ("", "calibrated") and (own := index["models"].get(listed.label)):
                files = [
                    own["adapter"],
                    *([] if listed.arm else [index["runtime"], own["about"], *own["graph"]]),
                ]
                cells = measure(tab, f"http://127.0.0.1:{server.server_port}/playground.html", listed)
                size = sum(file["bytes"] for file in files) / 1e6
                print(
                    f"| {listed.label} | {'+' * bool(listed.arm)}{size:.0f} | {' | '.join(cells)} |",
                    flush=True,
                )
