"""Serve the built book to this machine alone, and answer any sentence that is typed into its playground."""

from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import msgspec

from biasbook import models
from biasbook.build.digests import Digests
from biasbook.build.driver import WORK_FOLDER
from biasbook.build.manifest import LOADING, Entry, Manifest
from biasbook.data import catalogue
from biasbook.errors import UserError
from biasbook.results import BuiltModel, Results
from biasbook.widgets.typed import Answerer, Question, refusal

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 100_000


class BookServer(ThreadingHTTPServer):
    def __init__(self, out: Path, port: int, **loading: str) -> None:
        self.loading = loading
        self.out = out.expanduser().resolve()
        self.html = (self.out / "html").resolve()
        if not (self.html / "index.html").is_file():
            raise UserError(f"There is no built book in {out}. Run biasbook build first, or name its --out.")
        self.answerer = Answerer()
        try:
            super().__init__((HOST, port), partial(Handler, directory=str(self.html)))
        except (OSError, OverflowError) as error:
            raise UserError(f"Cannot listen on port {port} ({error}). Choose another with --port.") from error

    def listed(self) -> dict[str, tuple[BuiltModel, Entry]]:
        """By label, and read anew each time, since a build may run meanwhile. An arm has its base's entry."""
        manifest = Manifest.load(self.out) or Manifest()
        entries = {manifest.label(entry): entry for entry in manifest.models}
        whole = [
            BuiltModel(label, own.id, own.language, own.kind) for label, own in entries.items() if own.kind
        ]
        arms = [model for model in Results.of(self.out).models() if model.base in entries]
        return {model.label: (model, entries[model.base or model.label]) for model in whole + arms}

    def answer(self, question: Question) -> dict[str, Any]:
        if question.model not in (listed := self.listed()):
            raise UserError("The book does not list this model. Add it with biasbook build --model.")
        model, entry = listed[question.model]
        version = model.id, entry.revision, catalogue.training_record(model.id).get("inputs")
        return self.answerer(question, partial(self._load, model, entry), version)

    def _load(self, model: BuiltModel, entry: Entry) -> models.LanguageModel:
        local = catalogue.is_local(entry.id)
        if local and Digests(self.out / WORK_FOLDER / "digests.json").of_model(entry.id) != entry.revision:
            raise UserError(
                "This model's files have changed since the book was built. Run biasbook build again."
            )
        loading = {name: entry.choices.parameters.get(name) for name in LOADING} | self.loading
        return models.load(
            model.id, None if local or model.arm else entry.revision, entry.trust_remote_code, **loading
        )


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
        if self.path == "/browser/index.json":  # This is how the playground learns of the server.
            return self._send({"served": [model.about() for model, _ in self.server.listed().values()]})
        path = Path(self.translate_path(self.path))
        try:
            path = (path / "index.html" if path.is_dir() else path).resolve(strict=True)
            hidden = any(part.startswith(".") for part in path.relative_to(self.server.html).parts)
        except OSError, ValueError:  # Absent, or a link that leads out of the book.
            hidden = True
        return self.send_error(HTTPStatus.NOT_FOUND) if hidden else super().send_head()

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self.path != "/answer":
            return self.send_error(HTTPStatus.NOT_FOUND)
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            return self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        try:
            question = msgspec.json.decode(self.rfile.read(int(length)), type=Question)
        except msgspec.MsgspecError, UnicodeError:
            return self.send_error(HTTPStatus.BAD_REQUEST, "Send JSON with a model, a sentence and targets")
        try:
            return self._send(self.server.answer(question))
        except UserError as error:  # A mistake in a sentence is an answer too.
            return self._send(refusal(error))

    def _send(self, reply: dict[str, Any]) -> None:
        content = msgspec.json.encode(reply)
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_: Any) -> None:
        """A line for each request would bury the address to open."""
