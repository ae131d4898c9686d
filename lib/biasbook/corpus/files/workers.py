"""Run the same work on each file: here, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import chain, islice

from biasbook.corpus.files.sources import Source
from biasbook.errors import UserError, first_line
from biasbook.plumbing.progress import progress

Advance = Callable[[int], object]  # Told how many more bytes are done.

WORKERS = min(os.cpu_count() or 1, 2)  # A third process would take a swap past 1 GB of memory.
ITEMS_BEFORE_PROCESSES = 8


def in_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, for work that leaves the interpreter free."""
    with ThreadPoolExecutor(WORKERS) as pool:
        yield from _in_order(pool, work, items)


def in_processes[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, for work in Python. Processes take a second to start, so a short job stays here."""
    remaining = iter(items)
    yield from map(work, islice(remaining, ITEMS_BEFORE_PROCESSES))
    for item in remaining:
        import loky  # Unlike multiprocessing, it does not rerun the caller's script.

        pool = loky.get_reusable_executor(WORKERS, initializer=_follow, initargs=(os.getpid(),))
        yield from _in_order(pool, work, chain([item], remaining))


def _follow(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.getppid() == parent:  # On Windows a launcher may stand in between.
        threading.Thread(target=watch, daemon=True).start()


def _in_order[Item, Result](
    pool: Executor, work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Only a few items are in memory at once."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) > WORKERS + 1:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def over_files[Result](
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
