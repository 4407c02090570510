"""`map` over independent tasks, on this machine's threads or processes, or on a Dask cluster."""

import os
import pickle
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from multiprocessing import current_process
from typing import Any

from wordshapes.compute import resources
from wordshapes.compute.forks import check_not_forked

_MIN_TASKS_PER_PROCESS = 4
_IDLE_TIMEOUT_SECONDS = 10  # A worker exits after this, so that none outlives a killed parent.


def map_threads[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], thread_count: int | None = None
) -> Iterator[Result]:
    """Yield `function(task)` for each of `tasks` in order, computed on `thread_count` threads."""
    thread_count = thread_count or resources.get_thread_count()
    pool = ThreadPoolExecutor(thread_count)
    try:
        yield from _map_in_order(lambda t: pool.submit(function, t), tasks, lambda: thread_count)
    finally:
        pool.shutdown(cancel_futures=True)


def map_processes[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task]
) -> Iterator[Result]:
    """Like `map_threads`, for a `function` that holds the GIL. It must pickle.

    A few `tasks` run in this process, since they would take less time than starting others.
    """
    tasks = iter(tasks)
    first_tasks = list(islice(tasks, _MIN_TASKS_PER_PROCESS * resources.get_thread_count()))
    process_count = len(first_tasks) // _MIN_TASKS_PER_PROCESS
    tasks = chain(first_tasks, tasks)
    if process_count < 2 or current_process().daemon:  # A daemon cannot start processes.
        yield from map(function, tasks)
        return

    # Unlike multiprocessing's, loky's workers do not run the user's main script again.
    from loky import ProcessPoolExecutor

    with ProcessPoolExecutor(
        process_count,
        timeout=_IDLE_TIMEOUT_SECONDS,
        initializer=partial(signal.signal, signal.SIGINT, signal.SIG_IGN),
    ) as pool:
        yield from _map_in_order(partial(pool.submit, function), tasks, lambda: process_count)


def map_workers[Task, Result](
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    map_locally: Callable[..., Iterator[Any]] = map_threads,
) -> Iterator[Result]:
    """Map `function` over `tasks` on WORDSHAPES_CLUSTER if it is set, or else by `map_locally`."""
    check_not_forked()
    if not (address := os.environ.get("WORDSHAPES_CLUSTER")):
        yield from map_locally(function, tasks)
        return

    from wordshapes.compute.cluster import connect_to_cluster

    with connect_to_cluster(address, function) as (submit, get_thread_count):
        # Pickled here, since Dask would traverse a long list, and cannot serialize bfloat16.
        yield from map(
            pickle.loads, _map_in_order(submit, map(pickle.dumps, tasks), get_thread_count)
        )


def _map_in_order[Task, Result](
    submit: Callable[[Task], Future[Result]],
    tasks: Iterable[Task],
    get_thread_count: Callable[[], int],
) -> Iterator[Result]:
    """Submit at most two tasks for each thread ahead of the consumer, to bound memory use."""
    futures: deque[Future[Result]] = deque()
    for task in tasks:
        futures.append(submit(task))
        if len(futures) > 2 * get_thread_count():
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()
