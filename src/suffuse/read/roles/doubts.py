"""Other readings of a table, which a reader cannot rule out and the labels may."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from suffuse.read.table import Table


class Reading(NamedTuple):
    """In tables with this header, the role of an option goes to another column."""

    option: str
    header: tuple[str, ...]
    position: int


_doubts: ContextVar[list[Reading] | None] = ContextVar("doubts", default=None)
_settled: ContextVar[Sequence[Reading]] = ContextVar("settled", default=())


@contextmanager
def reading_with(settled: Sequence[Reading]) -> Iterator[list[Reading]]:
    """Read as the `settled` readings say, and collect the doubts that are left."""
    doubts: list[Reading] = []
    tokens = _doubts.set(doubts), _settled.set(settled)
    try:
        yield doubts
    finally:
        _doubts.reset(tokens[0])
        _settled.reset(tokens[1])


def doubt(table: Table, option: str, position: int) -> None:
    reading, doubts = Reading(option, tuple(table.header or ()), position), _doubts.get()
    if doubts is not None and table.header and reading not in doubts:
        doubts.append(reading)


def settled_column(table: Table, option: str) -> int | None:
    return next(
        (at for own, header, at in _settled.get() if (own, header) == (option, tuple(table.header or ()))),
        None,
    )
