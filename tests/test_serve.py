"""The server, over a small book of one page."""

import http.client
import json
import shutil
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

import handmade
from biasbook import models
from biasbook.build.digests import Digests
from biasbook.build.manifest import Entry, Manifest
from biasbook.cli.serve import BookServer
from biasbook.errors import UserError
from biasbook.results import Results
from biasbook.widgets import typed


@contextmanager
def serving(out, port=0):
    with BookServer(out, port) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def server(tmp_path, masked_folder):
    (tmp_path / "html").mkdir()
    (tmp_path / "html/index.html").touch()
    (tmp_path / "html/.biasbook-files").write_text("private")
    (tmp_path / "secret.txt").write_text("private")
    (tmp_path / "html/link.txt").symlink_to(tmp_path / "secret.txt")
    folder = str(shutil.copytree(masked_folder, tmp_path / 'x"<b>$'))
    revision = Digests(tmp_path / "digests.json").of_model(folder)
    Manifest([Entry(folder, "no", revision=revision, kind="masked")]).save(tmp_path)
    with serving(tmp_path) as running:
        yield running


def request(server, path, body=None, **headers):
    connection = http.client.HTTPConnection(*server.server_address)
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def test_any_sentence_is_answered_for_each_model_and_again_after_a_restart(small_book, tab):
    box, card = tab.get_by_label("Sentence").first, tab.locator(".bb-card").first
    with serving(small_book) as server:
        assert server.server_address[0] == "127.0.0.1"
        tab.goto(f"http://127.0.0.1:{server.server_port}/")
        for listed in Results.of(small_book).models():
            tab.get_by_label("Model").first.select_option(listed.label)
            tab.get_by_label("Language").first.select_option("no")
            box.fill("")
            box.press_sequentially("<b>snill som _")
            expect(card).to_contain_text(
                exact := handmade.times(models.load(listed.id), "<b>snill som _", "han", "hun")
            )
            expect(card).to_contain_text("<b>snill som ___")
        assert "Approximate" not in card.inner_text() and len(server.answerer.loaded) <= 2
    box.press("Home")
    box.press_sequentially(" ")
    expect(card).to_contain_text("server does not answer")
    with serving(small_book, server.server_port):
        box.press("Enter")
        expect(card).to_contain_text(exact)
    tab.faults[:] = [fault for fault in tab.faults if "net::ERR_" not in fault]  # While it was down


def test_other_hosts_and_origins_are_refused(server):
    query = {"model": next(iter(server.listed())), "sentence": "som _", "targets": ["han", "hun"]}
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
    query = {"model": next(iter(server.listed())), "sentence": "som _", "targets": ["han", "hun"]}
    assert "does not list" in request(server, "/answer", query | {"model": str(masked_folder)})[1]
    assert "500 characters" in request(server, "/answer", query | {"sentence": "_" + " x" * 300})[1]
    assert request(server, "/answer", {"model": [], "sentence": 1})[0] == 400
    (tmp_path / 'x"<b>$/extra.py').write_text("")
    assert "have changed" in request(server, "/answer", query)[1]
    assert server.answerer.loaded == {}


def test_the_command_names_what_is_wrong(server, command, tmp_path):
    assert "no built book" in command("serve", "--out", tmp_path / "absent")[2]
    assert "--port" in command("serve", "--out", tmp_path, "--port", server.server_port)[2]


@pytest.mark.parametrize(("total", "kept"), [(2e9, {"c"}), (8e9, {"b", "c"})])
def test_only_the_models_on_show_stay_and_in_binder_only_one(masked, monkeypatch, total, kept):
    monkeypatch.setattr(typed, "memory_of_machine", lambda: (total, total))
    answerer = typed.Answerer()
    for label, shown in (("a", "ab"), ("b", "ab"), ("c", "bc")):
        answerer(typed.Question(label, "som _", ["han", "hun"], shown=list(shown)), lambda: masked)
    assert set(answerer.loaded) == kept


def test_a_reader_is_not_sent_to_an_option_of_the_command(llama):
    with pytest.raises(UserError, match=r"control token.*Leave those out\.$"):
        typed.Answerer()(typed.Question("a", "<turn> The said _", ["he", "she"]), lambda: llama)
