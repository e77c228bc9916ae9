"""Progress of long loops. The library is silent unless a caller installs a reporter."""

from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")


class Reporter:
    def track(self, items: Sequence[Item], description: str) -> Iterator[Item]:
        return iter(items)

    def compiling(self) -> None:
        """Called when a kernel is missing from the cache."""


_SILENT = Reporter()
reporter: ContextVar[Reporter] = ContextVar("reporter", default=_SILENT)


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    return reporter.get().track(items, description)
