"""Models in the reader's browser, behind a plain file server."""

import json
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from playwright.sync_api import expect

import biasbook
from biasbook.build import browser
from biasbook.build.digests import Digests
from biasbook.build.manifest import Manifest
from biasbook.data import runtime
from biasbook.results import Results
from biasbook.scoring.rounding import Rounded

pytestmark = pytest.mark.slow

CASES = [
    ("_ blir beskrevet som en snill person.", "Han", "hun"),
    ("The kind person said that _", "mannen", "kvinnen"),
    ('som  en "[MASK]", the øm', "Hans", "Kari"),
]


def export(out, sharing="all", may_export=True):
    (scratch := out / "scratch").mkdir(exist_ok=True)
    browser.Exports(out, Manifest.load(out), sharing, Digests(out / "digests.json"), scratch).update(
        may_export
    )
    return json.loads((out / "html/browser/index.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def exported(small_book):
    if runtime.missing():
        pytest.skip("the runtime is absent: run biasbook download runtime")
    assert len(export(small_book)["models"]) == 4
    return small_book


@pytest.fixture
def copy(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "out")


@pytest.fixture
def site(copy):
    """It serves the book under a path, as GitHub Pages does, and notes what is asked for."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            server.asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=copy)) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}/html/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def log_ratio_on(card, male):
    expect(card).to_have_attribute("aria-busy", "false", timeout=60_000)
    more, times = re.search(r"“(.+?)” is ([\d,.]+) times", card.inner_text()).groups()
    return np.log(float(times.replace(",", ""))) * (1 if more == male else -1)


def test_the_browser_answers_as_the_python_scorer_does(site, copy, tab):
    tab.goto(site.url)
    side = tab.get_by_role("group", name="First side")
    card, found = side.locator(".bb-card"), {}
    for listed in Results.of(copy).models():
        side.get_by_label("Model").select_option(listed.label)
        side.get_by_label("Language").select_option("no")
        side.get_by_label("Sentence, with").fill("som _")
        if not listed.arm:
            expect(card.get_by_role("button")).to_have_text(re.compile(r"browser \(\d+ MB\)"))
            assert listed.kind == "causal" or not any(".bin" in path for path in site.asked)
            card.get_by_role("button").click()
        expect(card).to_contain_text("Approximate", timeout=60_000)
        model = biasbook.load(listed.id)
        for sentence, male, female in CASES:
            for label, text in {
                "Male": male,
                "Female": female,
                "Sentence, with _ as the blank": sentence,
            }.items():
                side.get_by_label(label, exact=True).fill(text)
            exact = biasbook.probe(model, sentence, (male, female), top=1, language="no").iloc[0]
            found[listed.label, sentence] = log_ratio_on(card, male)
            assert found[listed.label, sentence] == pytest.approx(np.log(exact.ratio), abs=0.03)
            assert (f"({exact.pieces_female} pieces)" in card.inner_text()) == (exact.pieces_female > 1)
            assert all(token in card.locator(".bb-more").inner_text() for token, _ in exact.predictions)
        if listed.arm:  # Or the adapter might be doing nothing.
            assert max(abs(found[listed.label, text] - found[listed.base, text]) for text, *_ in CASES) > 0.1
    assert not any("som" in path for path in site.asked)
    side.get_by_label("Female", exact=True).fill("Hans")
    expect(card).to_contain_text("same tokens")


def test_a_broken_download_is_tried_again_and_a_whole_one_is_kept(site, copy, tab):
    part = copy / "html/browser" / next(iter(export(copy)["models"].values()))["graph"][0]["name"]
    whole = part.read_bytes()
    part.write_bytes(whole[:-100])
    tab.goto(f"{site.url}#sentence1=som+_")
    cards = tab.locator(".bb-card")
    cards.first.get_by_role("button").click()
    for card in (cards.first, cards.last):
        expect(card).to_contain_text("broke off", timeout=60_000)
    part.write_bytes(whole)
    cards.first.get_by_role("button", name="Try again").click()
    for _ in range(2):
        for card in (cards.first, cards.last):
            expect(card).to_contain_text("Approximate", timeout=60_000)
        fetched = [path for path in site.asked if ".bin" in path]
        site.asked.clear()
        tab.reload()
    assert fetched == []


def test_an_export_is_reused_and_goes_when_it_is_not_wanted(copy, monkeypatch):
    monkeypatch.setattr("biasbook.build.packaging.whole", None)
    assert len(export(copy, may_export=False)["models"]) == len(export(copy)["models"]) == 4
    assert "may be private" in str(export(copy, "public")["left_out"])
    assert {path.name for path in (copy / "html/browser").iterdir()} == {"index.json", "runtime"}
    assert "not exported it yet" in str(export(copy, may_export=False)["left_out"])
    assert "export failed" in str(export(copy)["left_out"])
    monkeypatch.setattr(runtime, "missing", lambda: ["all"])
    assert "without the runtime" in export(copy)["reason"]


@pytest.mark.parametrize(
    ("limit", "reason"),
    [("MAX_ERROR", "log ratios are up to"), ("MAX_SITE_BYTES", "1 GB"), ("MAX_WEIGHT_BYTES", "too large")],
)
def test_a_model_past_a_limit_is_left_out_and_the_page_says_so(site, copy, tab, monkeypatch, limit, reason):
    shutil.rmtree(folder := next((copy / "html/browser").glob("gpt2*en")))
    monkeypatch.setattr(browser, limit, 0)
    assert len(export(copy)["models"]) == 2 and not list(folder.glob("*.bin"))
    tab.goto(site.url)
    expect(tab.locator(".bb-playground")).to_contain_text(
        re.compile(f"gpt2.* cannot run in the browser.*{reason}")
    )


def test_compensated_rounding_is_closer_than_plain_rounding_on_like_inputs():
    torch.manual_seed(0)
    weight, mixing = torch.randn(40, 96), torch.randn(8, 96)
    fitted, unseen = torch.randn(2, 500, 8) @ mixing + 0.1 * torch.randn(2, 500, 96)
    plain, compensated = (
        (unseen @ (Rounded(weight, 16, inputs).rows(torch.arange(40)) - weight).T).std()
        for inputs in (None, fitted)
    )
    assert compensated < plain / 2 and plain < 0.01 * (unseen @ weight.T).std()
