"""What the benchmarks share."""

import os
import time


def best_of(repeats, function, *arguments):
    """The shortest time in seconds, and the function's result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - started)
    return min(times), result


def machine():
    import torch

    return f"{os.cpu_count()} cores of {torch.cpu.get_capabilities()['cpu_name']}"
