"""Names, languages and revisions of models: all that can be known without loading one."""

import hashlib
import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from biasbook import data
from biasbook.errors import ModelError, UserError, first_line

TRAINING_FILE = "training.json"


def known_models() -> dict[str, dict[str, str]]:
    return {row["id"]: row for row in data.rows("models.csv")}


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
    for known in known_models():
        if text.lower() in (known.lower(), known.lower().split("/")[1]):
            return known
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
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(Path(model_id, TRAINING_FILE).read_bytes())
        if is_local(str(model_id)) and record["written_by"] == "biasbook":
            return record
    return {}


def short_name(model_id: str) -> str:
    if trained := training_record(model_id):
        return f"{trained['base']}, {trained['arm']}"
    return known_models().get(model_id, {}).get("name") or public_id(model_id)


def caveat(model_id: str) -> str:
    """What a reader must know about a model. One that we fine-tuned inherits it."""
    base = training_record(model_id).get("base")
    return next(
        (row["caveat"] for row in known_models().values() if row["id"] == model_id or row["name"] == base), ""
    )


def language_of(model_id: str) -> str:
    if known := known_models().get(model_id) or training_record(model_id):
        return known["language"]
    choices = " or ".join(f"--language {code}" for code in data.language_codes())
    raise UserError(f"The language of {model_id} is not known. Add {choices}.")


def config_file(model_id: str, revision: str | None = None) -> Path:
    """The model's config.json. A Hub model's lies in a folder that is named after its commit."""
    if is_local(model_id):
        if not (path := Path(model_id) / "config.json").is_file():
            cause = "has no config.json" if path.parent.is_dir() else "is not a folder"
            raise ModelError(f"{model_id} {cause}. Give a Hub id, or a folder written by save_pretrained.")
        return path
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(model_id, "config.json", revision=revision))
    except LocalEntryNotFoundError as error:
        raise ModelError(
            f"The model {model_id} is not in the cache, and the Hugging Face Hub did not serve it. "
            "Check its spelling and the connection."
        ) from error
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot get the model {model_id}: it is neither a folder nor a Hub model that is open to you "
            f"({first_line(error)[:40].split('.')[0]}). Check its spelling."
        ) from error


@contextmanager
def hub_or_cache(model_id: str) -> Iterator[None]:
    """Stay offline meanwhile unless the Hub answers one try. Its client would retry each file for half a minute."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    usual = constants.HF_HUB_OFFLINE
    try:
        if not is_local(model_id):
            get_hf_file_metadata(hf_hub_url(model_id, "config.json"))
    except Exception as error:  # Each kind of network failure has its own.
        constants.HF_HUB_OFFLINE = not isinstance(error, HfHubHTTPError)
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = usual


def download_weights(model_id: str, revision: str) -> None:
    """Fetch the weights ahead of a notebook, where no one would see the download's progress."""
    from huggingface_hub import hf_hub_download

    with hub_or_cache(model_id), suppress(OSError):  # Other layouts, and failures, are left to `models.load`.
        hf_hub_download(model_id, "model.safetensors", revision=revision)
