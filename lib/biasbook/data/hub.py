"""A model's files, from a folder, the cache or the Hugging Face Hub. Nothing here needs torch."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from biasbook.data import catalogue
from biasbook.errors import ModelError, UserError, first_line

CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"
# In the order in which transformers and peft prefer them.
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
    "adapter_model.safetensors",
    "adapter_model.bin",
)


def folder_of(model_id: str, revision: str | None = None) -> Path:
    """Where the model's configuration lies. A Hub model's folder is named after its commit."""
    if catalogue.is_local(model_id):
        folder = Path(model_id)
        if any((folder / name).is_file() for name in (CONFIG, ADAPTER_CONFIG)):
            return folder
        cause = f"has no {CONFIG}" if folder.is_dir() else "is not a folder"
        raise ModelError(f"{model_id} {cause}. Give a Hub id, or a folder written by save_pretrained.")
    with online_if_possible(model_id):
        return _first_of((CONFIG, ADAPTER_CONFIG), model_id, revision).parent


def read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ModelError(f"{path} is damaged: {first_line(error)}") from error


def base_of(folder: Path) -> str | None:
    """The model that a folder's adapter goes onto, where the folder has no model of its own."""
    if not (folder / ADAPTER_CONFIG).is_file() or any((folder / name).is_file() for name in WEIGHTS[:4]):
        return None
    base = catalogue.canonical(read_config(folder / ADAPTER_CONFIG).get("base_model_name_or_path") or folder)
    try:
        if not (folder_of(base, base_revision(folder)) / ADAPTER_CONFIG).is_file():
            return base
        cause = "It names no whole model."
    except ModelError as error:
        cause = str(error)
    raise ModelError(
        f"The adapter in {folder} needs the base_model_name_or_path of its {ADAPTER_CONFIG}. {cause}"
    )


def base_revision(folder: Path) -> str | None:
    """The commit of its base that an adapter was trained on, if it says."""
    return read_config(folder / ADAPTER_CONFIG).get("revision")


def download_weights(model_id: str, revision: str) -> None:
    """With a progress bar, which transformers would hide or draw inside a notebook."""
    if catalogue.is_local(model_id):
        return
    with online_if_possible(model_id):
        bar = partial(tqdm, ncols=80, mininterval=1)
        if (path := _first_of(WEIGHTS, model_id, revision, tqdm_class=bar)).suffix == ".json":
            for shard in sorted(set(read_config(path)["weight_map"].values())):
                _first_of((shard,), model_id, revision, tqdm_class=bar)


def weight_bytes(model_id: str, revision: str | None) -> int:
    """Of the files that are on this machine, an adapter's base included."""
    folder = folder_of(model_id, None if catalogue.is_local(model_id) else revision)
    own = max(
        sum(path.stat().st_size for path in folder.glob(kind)) for kind in ("*.safetensors", "pytorch*.bin")
    )
    return own + (weight_bytes(base, base_revision(folder)) if (base := base_of(folder)) else 0)


def is_public(model_id: str) -> bool:
    """Whether the Hub gives the model to anyone. Our own list's models are known to be, also offline."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    if catalogue.is_local(model_id) or model_id in catalogue.known_models():
        return not catalogue.is_local(model_id)
    with suppress(Exception):
        return bool(get_hf_file_metadata(hf_hub_url(model_id, CONFIG), token=False))
    return False


def _first_of(names: tuple[str, ...], model_id: str, revision: str | None, **options: Any) -> Path:
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    for name in names:
        with suppress(LocalEntryNotFoundError if constants.HF_HUB_OFFLINE else RemoteEntryNotFoundError):
            return Path(hf_hub_download(model_id, name, revision=revision, **options))
    raise FileNotFoundError(f"it has no {names[0]}{' in the cache' if constants.HF_HUB_OFFLINE else ''}")


@contextmanager
def online_if_possible(model_id: str) -> Iterator[None]:
    """Use the cache alone unless the Hub answers one try, and name the cause of a failure.

    Left to itself, the Hub's client retries each file for half a minute, and sits out a rate limit in silence.
    """
    from huggingface_hub import constants, get_hf_file_metadata, get_session, hf_hub_url, hf_raise_for_status
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def refuse_to_wait(response: Any) -> None:
        if response.status_code == 429:
            response.read()
            hf_raise_for_status(response)

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    usual, trouble, hooks = constants.HF_HUB_OFFLINE, None, []
    try:
        if not catalogue.is_local(model_id):
            (hooks := get_session().event_hooks["response"]).append(refuse_to_wait)
            with suppress(RemoteEntryNotFoundError):
                get_hf_file_metadata(hf_hub_url(model_id, CONFIG))
    except Exception as error:  # Each kind of network failure has its own.
        constants.HF_HUB_OFFLINE, trouble = True, error
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # And so has each file format's parser.
        cause = _cause(trouble if trouble and isinstance(error, OSError) else error)
        raise ModelError(f"Cannot load the model {model_id}: {cause}") from error
    finally:
        constants.HF_HUB_OFFLINE = usual
        with suppress(ValueError):
            hooks.remove(refuse_to_wait)


def _cause(error: BaseException) -> str:
    from huggingface_hub.errors import GatedRepoError, HFValidationError, OfflineModeIsEnabled

    if isinstance(error, GatedRepoError):
        return "it is gated. Accept its terms on its page at the Hub, and then run: hf auth login"
    if isinstance(error, OfflineModeIsEnabled):
        return "it is not in the cache, and HF_HUB_OFFLINE is set. Unset that, or check the spelling."
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status == 429:
        return "the Hub's rate limit is reached. Wait five minutes, or raise the limit with: hf auth login"
    if status in (401, 403, 404) or isinstance(error, HFValidationError):
        return "it is neither a folder nor a Hub model that is open to you. Check its spelling, or run: hf auth login"
    if status or type(error).__module__.startswith("httpx"):
        return (
            f"the download from the Hub failed ({type(error).__name__}: {first_line(error)[:80]}). "
            "Check the connection and any proxy, and run this again."
        )
    return _cause(error.__cause__) if isinstance(error, OSError) and error.__cause__ else first_line(error)
