"""Where a model runs and in what precision, and what to do when memory runs out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch

from biasbook.errors import ModelError, UserError, first_line
from biasbook.plumbing.progress import notice

HEADROOM = 1.25  # For activations, beside the weights.
OUT_OF_MEMORY = re.compile("out of memory|not enough memory|can(no|')t allocate", re.IGNORECASE)
REMEDY = "Use --dtype bfloat16, a --device with more memory, or a smaller model."
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def name_of(dtype: torch.dtype | str) -> str:
    return str(dtype).removeprefix("torch.")


def choose_device(name: str) -> torch.device:
    if name == "auto":
        found = torch.accelerator.current_accelerator(check_available=True)
        name = "cpu" if found is None or found.type == "mps" else found.type  # We have not tested Apple's.
    try:
        probe = torch.ones(1, device=name)
        probe.item()
    except Exception as error:  # Each absent backend raises its own.
        raise UserError(
            f"Cannot use the device {name!r}: {first_line(error)[:80]}. Try --device auto, cpu or cuda."
        ) from error
    return probe.device


def choose_dtype(
    name: str, model: str, weights: int, stored: torch.dtype, device: torch.device
) -> torch.dtype:
    """For "auto", float32 where it fits, and else the checkpoint's own precision."""
    free, total = memory_of(device)
    if name != "auto":
        dtype = getattr(torch, name)
    elif stored.itemsize == 2 and HEADROOM * 4 * weights > free:
        dtype = stored
        notice(
            f"{model} does not fit in memory as float32, so it runs in its own {name_of(dtype)}, less exactly."
        )
    else:
        dtype = torch.float32
    if (size := weights * dtype.itemsize) > total:  # The system would kill us without a word.
        raise ModelError(
            f"Not enough memory: {model} takes {size / 1e9:.1f} GB in {name_of(dtype)}, and the device {device} "
            f"has {total / 1e9:.1f} GB. {REMEDY}"
        )
    return dtype


def memory_of(device: torch.device) -> tuple[float, float]:
    """The bytes that are free, and those in all."""
    return torch.cuda.mem_get_info(device) if device.type == "cuda" else memory_of_machine()


def memory_of_machine() -> tuple[float, float]:
    limit = float("inf")
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limit = int(Path(path).read_text())
    memory = psutil.virtual_memory()
    return min(memory.available, limit), min(memory.total, limit)


@contextmanager
def within_memory(model: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or OUT_OF_MEMORY.search(str(error)):
            raise ModelError(f"{model} ran out of memory. {REMEDY}") from error
        raise
