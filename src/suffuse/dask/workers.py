"""Starting or joining a Dask cluster, and running tasks at their parts' homes."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial, update_wrapper
from importlib import metadata
from itertools import count
from operator import getitem
from typing import Any
from uuid import uuid4

import psutil

from suffuse.engine.memory import limit_of, using_memory
from suffuse.engine.threads import thread_count, using_threads
from suffuse.errors import (
    InputError,
    SuffuseWarning,
    check_count,
    collecting_warnings,
    counted,
    import_extra,
    show,
    type_name,
    warn,
)

Future = Any
_MOST_WARNINGS = 5  # A thousand files would repeat each one.
_PATIENCE = 20  # seconds for a scheduler, or its first worker, to turn up


def _dask() -> Any:
    return import_extra("distributed", "distributed")


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """Ctrl-C reaches every process of the terminal. Those that start now inherit this, and leave it to their parent."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


@contextmanager
def _connected(
    scheduler: str | None, workers: int | None, threads: int | None, memory: int | None
) -> Iterator[Any]:
    """A client of the scheduler, or of new workers on the loopback address, each with these threads and memory."""
    dask = _dask()
    with ExitStack() as stack:
        target: Any = scheduler
        if scheduler is None:
            check_count("workers", workers, most=1024)
            with _deaf_to_interrupts():
                target = stack.enter_context(
                    dask.LocalCluster(
                        n_workers=workers,
                        threads_per_worker=threads or max(1, thread_count() // (workers or 1)),
                        memory_limit=memory or "auto",
                        host="127.0.0.1",
                        dashboard_address="127.0.0.1:0",
                        scheduler_kwargs={"dashboard": False},
                        silence_logs=logging.CRITICAL,
                    )
                )
        try:
            client = stack.enter_context(dask.Client(target, timeout=_PATIENCE, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {show(scheduler)}: {error}.") from error
        yield client


def _on_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    with using_threads(_dask().get_worker().state.nthreads):
        return function(*arguments)


def _memory_limit(dask_worker: Any) -> int:
    return dask_worker.memory_manager.memory_limit or psutil.virtual_memory().total


class Workers:
    """Every task is a pure function of the files, so that Dask can replay whatever a lost worker held."""

    def __init__(self, client: Any) -> None:
        if not isinstance(client, _dask().Client):
            raise InputError(f"client must be a dask.distributed.Client; got a {type_name(client)}.")
        self.client, self._order = client, count()
        try:
            client.wait_for_workers(1, _PATIENCE)
        except TimeoutError as error:
            raise InputError(f"The cluster has had no worker for {_PATIENCE} seconds.") from error
        ours = metadata.version("suffuse")
        for address, version in client.run(metadata.version, "suffuse", on_error="return").items():
            if version != ours:
                raise InputError(f"The worker at {address} lacks Suffuse {ours}. Install it there.")
        limits = client.run(_memory_limit)
        self._homes, self.memory = sorted(limits), min(limits.values())

    def __len__(self) -> int:
        return len(self._homes)

    def submit(self, part: int, function: Callable[..., Any], *arguments: Any) -> Future:
        """Futures among the arguments, also in lists, arrive as their values."""
        return self.client.submit(
            _on_worker,
            function,
            *arguments,
            key=f"{getattr(function, 'func', function).__name__.strip('_')}-{uuid4().hex}",
            workers=[self._homes[part % len(self)]],
            allow_other_workers=True,  # only if the home is gone
            priority=-next(self._order),  # Oldest first, so that a replay holds two steps and not all.
        )

    def each(
        self, function: Callable[..., Any], *columns: Sequence[Any], shared: Sequence[Any] = ()
    ) -> list[Future]:
        """A task for each part, on its item of every column, and then on the `shared` arguments."""
        return [
            self.submit(part, function, *own, *shared) for part, own in enumerate(zip(*columns, strict=True))
        ]

    def gather(self, futures: Sequence[Future]) -> list[Any]:
        try:
            return self.client.gather(list(futures))
        except _dask().KilledWorker as error:
            raise InputError(
                "One task ended several workers, most likely for want of memory. Give each worker more."
            ) from error

    def wait(self, futures: Sequence[Future]) -> None:
        with self.client.as_current():
            _dask().wait(list(futures))


def _collecting(function: Callable[..., Any], *arguments: Any) -> tuple[Any, list[SuffuseWarning]]:
    with collecting_warnings() as messages:
        return function(*arguments), messages


def with_warnings(function: Callable[..., Any]) -> Callable[..., Any]:
    """A task that returns its warnings beside its result, for `voiced`."""
    return update_wrapper(partial(_collecting, function), function)


def voice(messages: list[SuffuseWarning]) -> None:
    for message in (distinct := list({str(each): each for each in messages}.values()))[:_MOST_WARNINGS]:
        warn(message)
    if len(distinct) > _MOST_WARNINGS:
        warn(f"Reading the files gave {counted(len(distinct) - _MOST_WARNINGS, 'more warning')}.")


def voiced(workers: Workers, pairs: list[Future]) -> list[Future]:
    """The results of tasks `with_warnings`, once the client has given those."""
    voice([message for each in workers.gather(workers.each(getitem, pairs, shared=[1])) for message in each])
    return workers.each(getitem, pairs, shared=[0])


@contextmanager
def connect(
    scheduler: str | None = None,
    *,
    workers: int | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Iterator[Any]:
    """Choose where the jobs in a `with` block run.

    Args:
        scheduler: The address of a Dask cluster.
        workers: Or start this many workers on this machine. With neither, jobs run in this process.
        threads: The thread count of each new worker.
        memory: A limit for each process, such as "6GB".

    Returns:
        A context that gives the client, or None.

    Examples:
        >>> with suffuse.connect(memory="60GB") as client:
        ...     print(client)
        None
    """
    if scheduler is not None and (workers, memory, threads) != (None, None, None):
        raise InputError(
            "The cluster at `scheduler` has its own workers: leave out `workers`, `memory` and `threads`."
        )
    limit = limit_of(memory)
    with (
        using_memory(limit)
        if scheduler is None and workers is None
        else _connected(scheduler, workers, threads, limit) as client
    ):
        yield client
