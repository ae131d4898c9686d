"""What the benchmarks share."""

import os
import time
from typing import NamedTuple

import numpy as np


class Row(NamedTuple):
    task: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    difference: float | None = None

    def __str__(self):
        peer = (
            f"{self.peer_seconds:.2f} | {self.peer_seconds / self.seconds:.2f}x"
            if self.peer_seconds
            else " | "
        )
        difference = "" if self.difference is None else f"{self.difference:.0e}"
        return f"| {self.task} | {self.seconds:.2f} | {self.peer} | {peer} | {difference} |"


HEADER = "| Task | Seconds | Fastest peer | Its seconds | Ratio | Largest difference |\n" + "| --- " * 6 + "|"


def best_of(repeats, function, *arguments):
    """The shortest time in seconds, and the function's result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - started)
    return min(times), result


def race(items, ours, peers):
    """A row for each of `ours`. The peers first race on a sample, and only the two fastest run on all the items."""
    sample = (
        items[:: max(1, len(items) // 64)]
        if len(items) >= 256
        else items[: len(items) // (2 if len(items) > 32 else 4)]
    )
    names = sorted(peers, key=lambda name: best_of(1, peers[name], sample)[0])[:2]
    runs, best = {name: peers[name] for name in names} | ours, {}
    for _ in range(3):  # They take turns, since a shared machine's speed drifts.
        for name, run in runs.items():
            tried = best_of(1, run, items)
            best[name] = min(best.get(name, tried), tried, key=lambda each: each[0])
    peer_seconds, expected = best[name := min(names, key=lambda name: best[name][0])]
    for task in ours:
        seconds, found = best[task]
        yield Row(task, seconds, name, peer_seconds, float(np.abs(np.asarray(found) - expected).max()))


def machine():
    import torch

    gpu = f"{torch.cuda.get_device_name()} and " if torch.cuda.is_available() else ""
    return f"{gpu}{os.cpu_count()} cores of {torch.cpu.get_capabilities()['cpu_name']}"
