"""Run the same work on each file: here, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from biasbook.corpus.sources import Source
from biasbook.errors import UserError, first_line
from biasbook.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")
Advance = Callable[[int], object]  # Told how many more bytes are done.

THREADS = min(os.cpu_count() or 1, 4)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, in order, with only a few items in memory at once."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def over_files(
    work: Callable[[list[Source], Advance], Result], sources: list[Source], scheduler: str | None
) -> Iterator[Result]:
    """Here, `work` gets all the files in one call. On a cluster it gets one each, and may be repeated."""
    with progress(sum(source.size for source in sources), "B") as bar:
        if scheduler is None:
            yield work(sources, bar.update)
            return
        try:
            import distributed
        except ImportError as error:
            raise UserError(
                '--scheduler needs Dask. In the project\'s folder, run: pip install ".[cluster]"'
            ) from error
        try:
            client = distributed.Client(scheduler, timeout=10)
        except (OSError, ValueError) as error:
            raise UserError(f"No Dask scheduler answers at {scheduler}: {first_line(error)}") from error
        with client:
            # `int` stands in for the progress bar, which stays on this machine.
            tasks = {client.submit(work, [source], int, pure=False): source for source in sources}
            for task in distributed.as_completed(tasks):
                source = tasks.pop(task)
                try:
                    yield task.result()
                except distributed.KilledWorker as error:
                    raise UserError(
                        f"Every worker that tried {source} died. Give them more memory."
                    ) from error
                bar.update(source.size)
