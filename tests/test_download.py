"""The downloader, against a server on the loopback address."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from biasbook import data
from biasbook.data import download, runtime

CONTENT = b"Han og hun.\n"
TABLES = {
    "public_sets.csv": [
        {"name": "toy", "default": "yes", "licence": "MIT", "repository": "o/r", "commit": "abc"}
    ],
    "public_files.csv": [
        {"path": "toy/sub/a.txt", "origin": "data/a.txt", "sha256": hashlib.sha256(CONTENT).hexdigest()}
    ],
}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def served(tmp_path, monkeypatch):
    (file := tmp_path / "server/o/r/abc/data/a.txt").parent.mkdir(parents=True)
    file.write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path / "server")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(download, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(data, "rows", TABLES.get)
        monkeypatch.setattr(runtime, "PACKAGES", {})
        yield file
        server.shutdown()


def test_a_set_is_downloaded_once_and_an_edited_file_is_not_replaced(served, command, tmp_path):
    copy = tmp_path / "data/toy/sub/a.txt"
    assert command("download", "--data", tmp_path / "data")[0] == 0
    assert copy.read_bytes() == CONTENT
    served.unlink()
    assert command("download", "toy", "--data", tmp_path / "data")[0] == 0
    copy.write_text("mine")
    status, _, messages = command("download", "--data", tmp_path / "data")
    assert status == 1 and "differs" in messages and copy.read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [(b"changed", "toy", "SHA-256"), (None, "toy", "HTTP 404"), (CONTENT, "toi", "Did you mean toy")],
)
def test_a_failure_is_one_line_and_leaves_no_file(served, command, tmp_path, content, name, message):
    served.write_bytes(content) if content else served.unlink()
    status, _, messages = command("download", name, "--data", tmp_path / "data")
    assert status == 1 and message in messages and len(messages.splitlines()) == 1
    assert not any(path.is_file() for path in (tmp_path / "data").rglob("*"))


def test_the_pinned_hashes_are_those_of_the_public_sets(public_set):
    for file in data.rows("public_files.csv"):
        path = public_set(file["path"].split("/")[0]).parent / file["path"]
        assert hashlib.sha256(path.read_bytes()).hexdigest() == file["sha256"]


def test_a_part_of_a_set_is_not_taken_for_the_set(command, tmp_path):
    (tmp_path / "wikitext2").mkdir()
    (tmp_path / "wikitext2/test.txt").write_text("he said")
    status, _, message = command("count", "wikitext2", "--language", "en", "--data", tmp_path)
    assert status == 1 and "biasbook download wikitext2" in message


@pytest.mark.parametrize(
    ("content", "message"), [(CONTENT, ""), (b"changed", "SHA-256"), (None, "could not get")]
)
def test_the_runtime_is_kept_only_as_pinned(command, tmp_path, monkeypatch, content, message):
    def npm(arguments, cwd, **_):
        assert arguments[1:3] == ["pack", "toy@1"]
        if content:
            Path(cwd, "toy-1.tgz").write_bytes(content)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(runtime, "PACKAGES", {"toy@1": hashlib.sha256(CONTENT).hexdigest()})
    monkeypatch.setattr(runtime.shutil, "which", lambda name: name)
    monkeypatch.setattr(runtime.subprocess, "run", npm)
    status, _, messages = command("download", "runtime")
    assert message in messages and status == len(runtime.missing()) == bool(message)
