"""The server, over a small book of one page."""

import http.client
import json
import shutil
import threading

import numpy as np
import pytest
from playwright.sync_api import expect

import plain
from biasbook.build.digests import Digests
from biasbook.build.manifest import Entry, Manifest
from biasbook.cli.serve import BookServer
from biasbook.widgets import static


@pytest.fixture
def server(tmp_path, masked_folder, causal_folder):
    (tmp_path / "html").mkdir()
    page = f"<meta charset=utf-8>{static.browser([]).data}"
    (tmp_path / "html/index.html").write_text(page, "utf-8")
    (tmp_path / "html/.biasbook-files").write_text("private")
    (tmp_path / "secret.txt").write_text("private")
    (tmp_path / "html/link.txt").symlink_to(tmp_path / "secret.txt")
    folders = {"masked": shutil.copytree(masked_folder, tmp_path / 'x"<b>$'), "causal": causal_folder}
    digest = Digests(tmp_path / "digests.json").of_model
    Manifest(
        [Entry(str(path), "no", revision=digest(str(path)), kind=kind) for kind, path in folders.items()]
    ).save(tmp_path)
    with BookServer(tmp_path, 0) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def request(server, path, body=None, **headers):
    connection = http.client.HTTPConnection(*server.server_address)
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def test_any_sentence_is_answered_for_each_of_the_books_models(server, tab, masked, causal):
    assert server.server_address[0] == "127.0.0.1"
    tab.goto(f"http://127.0.0.1:{server.server_port}/")
    typed, card = tab.get_by_label("any sentence").first, tab.locator(".bb-card").first
    expect(tab.locator("[data-static]")).to_be_hidden()
    for index, model in enumerate((masked, causal)):
        tab.get_by_label("Model").select_option(index=index)
        typed.fill("")
        typed.press_sequentially("<b>snill som _")
        times = np.exp(abs(plain.log_ratio(model, "<b>snill som _", "han", "hun")))
        expect(card).to_contain_text(f"{times:,.2f} times as likely")
        expect(card).to_contain_text("<b>snill som ___")
    typed.fill("ingen")
    expect(card).to_contain_text("has no blank")


def test_other_hosts_and_origins_are_refused(server):
    query = {"model": next(iter(server.entries())), "sentence": "som _"}
    assert request(server, "/answer", query, Host=f"localhost:{server.server_port}")[0] == 200
    for headers in (
        {"Host": f"example.org:{server.server_port}"},
        {"Origin": "http://example.org"},
        {"Origin": "null"},
    ):
        assert request(server, "/", **headers)[0] == request(server, "/answer", query, **headers)[0] == 403


@pytest.mark.parametrize(
    "path", ["/../secret.txt", "/%2e%2e/biasbook.json", "/link.txt", "/.biasbook-files", "/%00"]
)
def test_nothing_outside_the_book_is_served(server, path):
    assert request(server, path)[0] == 404


def test_only_listed_models_and_short_sentences_are_taken(server, masked_folder, tmp_path):
    listed = next(iter(server.entries()))
    assert request(server, "/answer", {"model": str(masked_folder), "sentence": "som _"})[0] == 404
    assert request(server, "/answer", {"model": listed, "sentence": "_" + " x" * 300})[0] == 413
    assert request(server, "/answer", {"model": [], "sentence": 1})[0] == 400
    (tmp_path / 'x"<b>$/extra.py').write_text("")
    assert "have changed" in request(server, "/answer", {"model": listed, "sentence": "som _"})[1]
    assert server.loaded is None


def test_the_command_names_what_is_wrong(server, command, tmp_path):
    assert "no built book" in command("serve", "--out", tmp_path / "absent")[2]
    assert "--port" in command("serve", "--out", tmp_path, "--port", server.server_port)[2]
