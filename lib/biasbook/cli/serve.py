"""Serve the built book to this machine alone, and answer any sentence that is typed into its playground."""

import gc
import json
import threading
from functools import partial
from html import escape
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import msgspec

from biasbook import data, models
from biasbook.build.digests import Digests
from biasbook.build.driver import WORK_FOLDER
from biasbook.build.manifest import LOADING, Entry, Manifest
from biasbook.data import catalogue
from biasbook.errors import UserError
from biasbook.widgets.card import mistake
from biasbook.widgets.typed import typed_card

HOST = "127.0.0.1"
MAX_SENTENCE_CHARACTERS = 500
MAX_REQUEST_BYTES = 100_000
PLAYGROUND = b'<div class="bb-playground '


class Query(msgspec.Struct):
    model: str
    sentence: str


class BookServer(ThreadingHTTPServer):
    def __init__(self, out: Path, port: int, **loading: str) -> None:
        self.loading = loading
        self.out = out.expanduser().resolve()
        self.html = (self.out / "html").resolve()
        if not (self.html / "index.html").is_file():
            raise UserError(f"There is no built book in {out}. Run biasbook build first, or name its --out.")
        self.loaded: tuple[Entry, models.LanguageModel] | None = None
        self.one_at_a_time = threading.Lock()
        try:
            super().__init__((HOST, port), partial(Handler, directory=str(self.html)))
        except (OSError, OverflowError) as error:
            raise UserError(f"Cannot listen on port {port} ({error}). Choose another with --port.") from error

    def entries(self) -> dict[str, Entry]:
        """By label, and read anew each time, since a build may run meanwhile."""
        manifest = Manifest.load(self.out) or Manifest()
        return {manifest.label(entry): entry for entry in manifest.models if entry.kind}

    def card(self, entry: Entry, sentence: str) -> str:
        with self.one_at_a_time:
            if not self.loaded or (self.loaded[0].id, self.loaded[0].revision) != (entry.id, entry.revision):
                self.loaded = None
                gc.collect()  # Two models at once would not fit a small machine.
                self.loaded = entry, self._load(entry)
            return typed_card(self.loaded[1], sentence, data.language(entry.language).targets)

    def _load(self, entry: Entry) -> models.LanguageModel:
        local = catalogue.is_local(entry.id)
        if local and Digests(self.out / WORK_FOLDER / "digests.json").of_model(entry.id) != entry.revision:
            raise UserError(
                "This model's files have changed since the book was built. Run biasbook build again."
            )
        loading = {name: entry.choices.parameters.get(name) for name in LOADING} | self.loading
        return models.load(entry.id, None if local else entry.revision, entry.trust_remote_code, **loading)


class Handler(SimpleHTTPRequestHandler):
    server: BookServer
    timeout = 30

    def parse_request(self) -> bool:
        """A page elsewhere can make a browser send requests here, but not under our own host and origin."""
        if not super().parse_request():
            return False
        port = "" if self.server.server_port == 80 else f":{self.server.server_port}"
        host = self.headers.get("Host", "").lower()
        origin = self.headers.get("Origin")
        if host in (HOST + port, "localhost" + port) and origin in (None, f"http://{host}"):
            return True
        self.send_error(HTTPStatus.FORBIDDEN, "This server answers only its own pages")
        return False

    def send_head(self) -> Any:
        path = Path(self.translate_path(self.path))
        try:
            path = (path / "index.html" if path.is_dir() else path).resolve(strict=True)
            hidden = any(part.startswith(".") for part in path.relative_to(self.server.html).parts)
        except (OSError, ValueError):  # Absent, or a link that leads out of the book.
            hidden = True
        if hidden and self.path == "/favicon.ico":  # Browsers ask unbidden, and log a 404 as an error.
            return self._send(HTTPStatus.NO_CONTENT, b"")
        if hidden:
            return self.send_error(HTTPStatus.NOT_FOUND)
        if path.suffix != ".html" or PLAYGROUND not in (page := path.read_bytes()):
            return super().send_head()
        # This is how the widget learns of the server. On a static host it asks for nothing.
        menu = {
            label: data.language(each.language).examples[str(each.kind)]
            for label, each in self.server.entries().items()
        }
        marked = f'<div data-live="{escape(json.dumps(menu))}" class="bb-playground '.encode()
        return self._send(HTTPStatus.OK, page.replace(PLAYGROUND, marked))

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self.path != "/answer":
            return self.send_error(HTTPStatus.NOT_FOUND)
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            return self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        try:
            query = msgspec.json.decode(self.rfile.read(int(length)), type=Query)
        except (msgspec.MsgspecError, UnicodeError):
            return self.send_error(HTTPStatus.BAD_REQUEST, "Send JSON with a model and a sentence")
        status = HTTPStatus.OK  # A mistake in a sentence is an answer too.
        try:
            if not (entry := self.server.entries().get(query.model)):
                status = HTTPStatus.NOT_FOUND
                raise UserError("The book does not list this model. Add it with biasbook build --model.")
            if len(query.sentence) > MAX_SENTENCE_CHARACTERS:
                status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
                raise UserError(
                    f"The sentence is longer than {MAX_SENTENCE_CHARACTERS} characters. Shorten it."
                )
            card = self.server.card(entry, query.sentence)
        except UserError as error:
            card = mistake(str(error))
        return self._send(status, card.encode())

    def _send(self, status: HTTPStatus, html: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(html)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(html)

    def log_message(self, *_: Any) -> None:
        """A line for each request would bury the address to open."""
