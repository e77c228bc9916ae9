"""What a job says while it runs. The library is silent unless a caller installs a reporter."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")


class Reporter:
    def track(self, items: Sequence[Item], description: str) -> Iterator[Item]:
        return iter(items)

    def compiling(self) -> None:
        """Called when a kernel is missing from the cache."""

    def note(self, text: str) -> None:
        """Called with a line on how a file was read or written."""

    def before_fit(self, data: Any) -> None:
        """Called with the `Dataset`, so that a caller can refuse a job before the long part of it."""


_SILENT = Reporter()
reporter: ContextVar[Reporter] = ContextVar("reporter", default=_SILENT)


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    return reporter.get().track(items, description)


def note(text: str) -> None:
    reporter.get().note(text)


@contextmanager
def silently() -> Iterator[None]:
    token = reporter.set(_SILENT)
    try:
        yield
    finally:
        reporter.reset(token)
