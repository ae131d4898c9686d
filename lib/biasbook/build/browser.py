"""`html/browser/`: the models that a reader's browser can run, and why it lacks the others.

Each model has a folder, whose `made.json` says what it was made from and how far its answers lie from the exact ones.
"""

import gzip
import hashlib
import json
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from biasbook import widgets
from biasbook.build.digests import Digests, digest
from biasbook.build.manifest import Entry, Manifest
from biasbook.data import catalogue, hub, runtime
from biasbook.errors import UserError, first_line
from biasbook.plumbing.folders import is_whole, publish, read_json, withdraw, write_json, written
from biasbook.plumbing.progress import tell
from biasbook.results import BuiltModel, Results

INDEX, MADE = "index.json", "made.json"
SHARING = ("public", "all", "none")
MAX_WEIGHT_BYTES = 1.2e9
MAX_SITE_BYTES = 1e9  # GitHub Pages allows no more.
PART_BYTES = 20_000_000
MAX_ERROR = 0.1  # In log ratio
Writer = Callable[[Path], dict[str, Any]]  # It fills a folder, and says what the index should list.


class LeftOut(Exception):
    """Why a model is not in the browser, as a sentence for the reader."""


class Exports:
    def __init__(self, out: Path, manifest: Manifest, sharing: str, digests: Digests, scratch: Path) -> None:
        self.home = out / "html" / "browser"
        self.sharing, self.digests, self.scratch = sharing, digests, scratch
        self.entries = {manifest.label(entry): entry for entry in manifest.models}
        self.models = Results.of(out).models()
        self.in_use: set[Path] = set()
        self.may_export = False

    def update(self, may_export: bool) -> None:
        """List the exports that are current, and remove the others. Only with `may_export` are any made."""
        self.may_export, self.in_use = may_export, set()
        index: dict[str, Any] = {"models": {}, "left_out": {}}
        if self.sharing == "none":
            index["reason"] = "This book was built without models for the browser."
        elif runtime.missing():
            index["reason"] = "This book was built without the runtime for the browser."
            if may_export:
                tell(
                    "No model will run in the page, since its runtime is absent. Run: biasbook download runtime"
                )
        else:
            self._add_models(index)
        self.home.mkdir(exist_ok=True)
        write_json(self.home / INDEX, index)
        for folder in set(self.home.iterdir()) - self.in_use:
            withdraw(folder)

    def _add_models(self, index: dict[str, Any]) -> None:
        worker = widgets.web("worker.js")
        made = self._folder(
            "runtime", [runtime.PACKAGES, worker], lambda draft: _write_runtime(draft, worker)
        )
        index |= {"runtime": made["runtime"], "worker": made["worker"]}
        for model in self.models:
            try:
                if not model.arm:
                    index["models"][model.label] = self._export(model, self.entries[model.label])
                elif base := index["models"].get(model.base):
                    index["models"][model.label] = base | self._adapter(model, self.entries[model.base], base)
            except LeftOut as reason:
                index["left_out"][model.label] = str(reason)
                if self.may_export:
                    tell(f"{model.label} will not run in the page. {reason}")

    def _export(self, model: BuiltModel, entry: Entry) -> dict[str, Any]:
        if self.sharing == "public" and not hub.is_public(entry.id):
            raise LeftOut("Its weights may be private, and -p share_weights all would publish them.")

        def write(draft: Path) -> dict[str, Any]:
            if entry.trust_remote_code or hub.weight_bytes(entry.id, entry.revision) > MAX_WEIGHT_BYTES:
                raise LeftOut("It is too large, or runs code of its own.")
            from biasbook.build import packaging

            tell(f"Exporting {model.label} for the browser")
            graph, about, adapter, error = packaging.whole(entry)
            parts = [_store(draft, graph[at : at + PART_BYTES]) for at in range(0, len(graph), PART_BYTES)]
            about_file = _store(draft, json.dumps(about).encode(), zlib.Z_DEFAULT_STRATEGY)
            return {"graph": parts, "about": about_file, "adapter": _store(draft, adapter), "error": error}

        return self._folder(entry.slug, [entry.revision, self.digests.of_export], write)

    def _adapter(self, model: BuiltModel, entry: Entry, base: dict[str, Any]) -> dict[str, Any]:
        if (
            self.sharing == "public"
            and catalogue.training_record(model.id).get("corpus") == catalogue.OWN_CORPUS
        ):
            raise LeftOut(
                "It learnt a corpus that may be private, and -p share_weights all would publish it."
            )

        def write(draft: Path) -> dict[str, Any]:
            if not hub.base_of(Path(model.id)):
                raise LeftOut("All its weights were trained, so it would be a download of its own.")
            from biasbook.build import packaging

            graph = b"".join(
                gzip.decompress((self.home / part["name"]).read_bytes()) for part in base["graph"]
            )
            adapter, error = packaging.fine_tuned(entry, graph, Path(model.id))
            return {"adapter": _store(draft, adapter), "error": error}

        inputs = [
            self.digests.of_path(Path(model.id, "adapter_model.safetensors")),
            base["graph"],
            self.digests.of_export,
        ]
        return self._folder(Path(model.id).name, inputs, write)

    def _folder(self, name: str, inputs: object, write: Writer) -> dict[str, Any]:
        """What the folder holds, which is made anew if its inputs have changed. A failed check is remembered too."""
        folder, stamp = self.home / name, digest(inputs)
        made = read_json(folder / MADE) if is_whole(folder, self.digests.of_path) else None
        if not made or made.pop("inputs") != stamp:
            if not self.may_export and name != "runtime":
                raise LeftOut("The build has not exported it yet.")
            (draft := Path(tempfile.mkdtemp(dir=self.scratch), name)).mkdir()
            made = _checked(write, draft)
            self._check_room(draft)
            write_json(draft / MADE, made | {"inputs": stamp})
            publish(draft, folder, seal=MADE)
        self.in_use.add(folder)
        if "reason" in made:
            raise LeftOut(made["reason"])
        return made

    def _check_room(self, draft: Path) -> None:
        pages = (self.home.parent / name for name in written(self.home.parent))
        files = [*pages, *(file for folder in (draft, *self.in_use) for file in folder.iterdir())]
        if sum(file.stat().st_size for file in files if file.is_file()) > MAX_SITE_BYTES:
            raise LeftOut("With it, the site would pass 1 GB.")


def _checked(write: Writer, draft: Path) -> dict[str, Any]:
    try:
        made = write(draft)
    except LeftOut, OSError:
        raise
    except Exception as error:  # The exporter has errors of its own for every architecture.
        if type(error) is UserError:
            return {"reason": str(error)}
        tell(f"      {first_line(error)[:200]}")
        raise LeftOut("Its export failed.") from error
    if made.get("error", 0) <= MAX_ERROR:
        return made
    for file in draft.iterdir():
        file.unlink()
    return {"reason": f"In 8 bits its log ratios are up to {made['error']:.2f} off, above {MAX_ERROR}."}


def _write_runtime(draft: Path, worker: str) -> dict[str, Any]:
    files = runtime.files() | {"worker.js": worker.encode()}
    binary = _store(draft, files.pop("onnxruntime.wasm"), zlib.Z_DEFAULT_STRATEGY)
    for name, content in files.items():
        (draft / name).write_bytes(content)
    return {"runtime": binary, "worker": f"{draft.name}/worker.js?{digest(worker)[:8]}"}


def _store(draft: Path, content: bytes, strategy: int = zlib.Z_HUFFMAN_ONLY) -> dict[str, Any]:
    """Gzipped, under a name that changes with the content. A server would unpack a file called .gz by itself."""
    # Weights have no repeats to look for.
    packer = zlib.compressobj(wbits=31, strategy=strategy)
    path = draft / f"{hashlib.sha256(content).hexdigest()[:16]}.bin"
    return {
        "name": f"{draft.name}/{path.name}",
        "bytes": path.write_bytes(packer.compress(content) + packer.flush()),
    }
