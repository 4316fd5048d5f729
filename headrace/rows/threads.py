"""Overlapping work, in bounded memory. No thread is started for a single item."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

REMOTE_WORKERS = 16
_AHEAD = 16
"""Enough batches to keep the reader busy while a Parquet row group is written."""
_AHEAD_BYTES = 40 * 1024 * 1024


def workers_for(remote: bool, *limits: int) -> int:
    """`limits` are the definition's own, where 0 means none."""
    return min(limit for limit in (REMOTE_WORKERS if remote else 1, *limits) if limit > 0)


def in_order[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Generator[Result]:
    """Results in the items' order. Closing it waits for the work that has begun."""
    if workers == 1 or len(items) <= 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(workers, thread_name_prefix="copy")
    try:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead[Item](items: Iterator[Item], size: Callable[[Item], int]) -> Generator[Item]:
    """The same items, produced by another thread while the caller works on earlier ones."""
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from first
        return
    failed = False

    def produce() -> list[Item]:
        nonlocal failed
        try:
            return [] if failed else list(islice(items, 1))
        except BaseException:
            failed = True
            raise

    pool = ThreadPoolExecutor(1, thread_name_prefix="read")
    try:
        pending: deque[Future[list[Item]]] = deque()
        ready = deque(first)
        del first
        while ready:
            wanted = min(_AHEAD, max(1, _AHEAD_BYTES // max(size(ready[0]), 1)))
            pending.extend(pool.submit(produce) for _ in range(wanted - len(pending)))
            yield ready.popleft()
            if not ready:
                ready.extend(pending.popleft().result())
    finally:
        pool.shutdown(cancel_futures=True)


def interleaved[Item](
    streams: Sequence[Iterator[Item]], interrupt: Callable[[], object]
) -> Generator[Item]:
    """Every stream's items, as they come. `interrupt` ends the waits that nobody needs now."""
    with ThreadPoolExecutor(len(streams), thread_name_prefix="read") as pool:
        pending = {pool.submit(next, stream, None): stream for stream in streams}
        try:
            while pending:
                for done in wait(pending, return_when=FIRST_COMPLETED).done:
                    stream = pending.pop(done)
                    if (item := done.result()) is not None:
                        pending[pool.submit(next, stream, None)] = stream
                        yield item
        finally:
            if pending:
                interrupt()
