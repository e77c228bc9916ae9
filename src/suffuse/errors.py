"""How Suffuse refuses input and voices doubts.

A message names an option in backticks, by its Python name and perhaps with a value: `header=False`.
The command spells it as a flag.
"""

import importlib
import math
import os
import re
import sys
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from itertools import islice
from numbers import Integral, Real
from types import FrameType, ModuleType

_PACKAGE = os.path.dirname(__file__) + os.sep


_reader: ContextVar[str | None] = ContextVar("reader", default=None)


class _Message(Exception):
    def __init__(self, template: str = "") -> None:
        # As a sentence's subject, an argument needs no marks.
        super().__init__(re.sub(r"^`(\w+)` ", r"\1 ", template))
        self.template = template
        self.reader = _reader.get()  # the function whose options it names, if not the one that was called


class InputError(_Message, ValueError):
    """The input cannot be used. The message names the cause and what to do.

    Examples:
        >>> try:
        ...     suffuse.read_graph("none.csv", duplicates="maxx")
        ... except suffuse.InputError as error:
        ...     print(error)
        duplicates must be one of max, sum, mean, min; got 'maxx'. Did you mean 'max'?
    """


class NotSavedError(InputError):
    """The file holds nothing that Suffuse saved."""


class SuffuseWarning(_Message, UserWarning):
    """The job went on, but its result may not be what was meant.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=suffuse.SuffuseWarning):
        ...     print(suffuse.classify(suffuse.example()[0], {0: "only"}).estimate)
        None
    """


_collected: ContextVar[list[SuffuseWarning] | None] = ContextVar("warnings", default=None)
_records: ContextVar[tuple[list[str], ...]] = ContextVar("records", default=())


def _is_ours(frame: FrameType) -> bool:
    wrappers = ("contextlib", "functools")  # These stand between a caller and our managers and properties.
    return frame.f_code.co_filename.startswith(_PACKAGE) or frame.f_globals.get("__name__") in wrappers


def warn(message: str | SuffuseWarning) -> None:
    """Warn at the line that called into Suffuse."""
    warning = SuffuseWarning(message) if isinstance(message, str) else message
    if (collected := _collected.get()) is not None:
        collected.append(warning)
        return
    for record in _records.get():
        record += [str(warning)] * (str(warning) not in record)
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and _is_ours(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def collecting_warnings() -> Iterator[list[SuffuseWarning]]:
    """Keep this thread's warnings, to be voiced somewhere else."""
    messages: list[SuffuseWarning] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


@contextmanager
def recording_warnings(record: list[str]) -> Iterator[None]:
    """Also add each warning that is voiced to a job's record, from which its pages repeat them."""
    token = _records.set((*_records.get(), record))
    try:
        yield
    finally:
        _records.reset(token)


@contextmanager
def read_by(reader: str) -> Iterator[None]:
    """For a call that takes a file but none of its reader's options, which an error may name."""
    token = _reader.set(reader)
    try:
        yield
    except InputError as error:
        if "`" in error.template and reader.startswith("read_") and not hasattr(error, "__notes__"):
            error.add_note(f"Options for reading belong to suffuse.{reader}, whose result this call takes.")
        raise
    finally:
        _reader.reset(token)


def show(value: object) -> str:
    """Quote a user's value for a message: short, and with control characters escaped."""
    text = repr(value)
    # An accent stored apart from its letter would make two different ids look the same.
    text = text if unicodedata.is_normalized("NFC", text) else ascii(value)
    return text if len(text) <= 80 else f"{text[:70]}...{text[-1]}"


def type_name(value: object) -> str:
    """With its module, since many libraries have a Graph."""
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def show_some(values: Iterable[object], most: int = 5) -> str:
    shown = [show(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def spelled_number(value: float) -> str:
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.3g}" if abs(value) < 1 or abs(value) >= 1e15 else f"{value:.4g}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _subject(name: str) -> str:
    return f"`{name}`" if name.isidentifier() else name


def did_you_mean(value: object, choices: Iterable[str]) -> str:
    close = get_close_matches(str(value)[:100].lower(), list(choices), n=1)
    return f" Did you mean {show(close[0])}?" if close else ""


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in (allowed := list(choices)):
        raise InputError(
            f"{_subject(name)} must be one of {', '.join(allowed)}; got {show(value)}.{did_you_mean(value, allowed)}"
        )


def check_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise InputError(f"{_subject(name)} must be a whole number {span}; got {show(value)}.")


def check_range(name: str, value: object, low: float, high: float = math.inf, *, ends: str = "()") -> None:
    """Refuse a value outside an interval whose `ends` are open, "(" and ")", or closed, "[" and "]"."""
    number = float(value) if isinstance(value, Real) else math.nan
    above = number >= low if ends[0] == "[" else number > low
    below = number <= high if ends[1] == "]" else number < high
    if not (above and below):
        raise InputError(
            f"{_subject(name)} must lie in {ends[0]}{low:g}, {high:g}{ends[1]}; got {show(value)}."
        )


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the {extra} extra ({module} is missing). In the project's folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
