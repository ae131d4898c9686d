"""Names and languages of models: all that can be known without loading one."""

import hashlib
import re
from pathlib import Path
from typing import Any

from biasbook import data
from biasbook.errors import ModelError, UserError
from biasbook.plumbing import record
from biasbook.plumbing.folders import read_json

TRAINING_FILE = "training.json"
OWN_CORPUS = "text of the trainer's own"
DTYPES = ("auto", "float32", "bfloat16", "float16")


def known_models() -> dict[str, dict[str, str]]:
    return {row["id"]: row for row in data.read_rows(data.locate("bundled:models.csv"))}


def known(id_or_name: str) -> dict[str, str]:
    """One model's row, or nothing. A chapter that asks depends on that row alone."""
    record.note("data", f"model:{id_or_name}")
    return next((row for row in known_models().values() if id_or_name in (row["id"], row["name"])), {})


def preset(name: str) -> list[str]:
    return [model_id for model_id, row in known_models().items() if name in row["presets"].split()]


def is_local(model_id: str) -> bool:
    return Path(model_id).is_absolute()


def canonical(model_id: str | Path) -> str:
    """One spelling per model: a folder's absolute path, or the full Hub id (`gpt2` is `openai-community/gpt2`)."""
    text = str(model_id).strip()
    if not text:
        raise ModelError("The model's name is empty. Give a Hub id or a folder.")
    path = Path(text).expanduser()
    if path.exists() or path.is_absolute() or text.startswith("."):
        return str(path.resolve())
    for full in known_models():
        if text.lower() in (full.lower(), full.lower().rpartition("/")[2]):
            return full
    return text


def public_id(model_id: str) -> str:
    """The id as a page shows it. A page may be shared, so it leaves out where a folder lies."""
    return "/".join(Path(model_id).parts[1:][-2:]) if is_local(model_id) else model_id


def slug(model_id: str, language: str) -> str:
    """A folder and page name that no other model or language has. No Hub id holds a double hyphen."""
    name = model_id.replace("/", "--")
    if is_local(model_id):
        readable = re.sub(r"[^A-Za-z0-9]+", "-", Path(model_id).name).strip("-")[:50] or "folder"
        name = f"{readable}---{hashlib.sha256(model_id.encode()).hexdigest()[:10]}"
    return f"{name}--{language}"


def training_record(model_id: str | Path) -> dict[str, Any]:
    """How we fine-tuned the model in this folder. Empty for any other model."""
    stored = read_json(Path(model_id, TRAINING_FILE)) if is_local(str(model_id)) else None
    if not isinstance(stored, dict) or stored.get("written_by") != "biasbook":
        return {}
    return stored if {"base", "arm", "language"} <= stored.keys() else {}


def short_name(model_id: str) -> str:
    if trained := training_record(model_id):
        return f"{trained['base']}, {trained['arm']}"
    return known(model_id).get("name") or public_id(model_id)


def caveat(model_id: str) -> str:
    """What a reader must know about a model. One that we fine-tuned inherits it."""
    return known(training_record(model_id).get("base", model_id)).get("caveat", "")


def known_language(model_id: str) -> str | None:
    return (known(model_id) or training_record(model_id)).get("language")


def language_of(model_id: str) -> str:
    if language := known_language(model_id):
        return language
    choices = " or ".join(f"--language {code}" for code in data.language_codes())
    raise UserError(f"The language of {model_id} is not known. Add {choices}; in Python, set language.")
