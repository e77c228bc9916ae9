"""What the command says on stderr: summaries, warnings and progress bars, never read as markup."""

import re
import shlex
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from suffuse.errors import InputError, printable
from suffuse.progress import Item, Reporter

_PATIENCE = 0.5  # seconds before a loop earns a bar


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def summarise(result: Any, **options: Any) -> None:
    for line in result._summary(**options):
        say(line)


# A quoted value is the user's text, in which a backtick is only a backtick.
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_OPTION = r"`(?P<name>[a-z][a-z0-9_]*)(?:=(?P<value>[^`]+))?`"
_FLAG_NAMES = {"seeds": "from", "sources": "from", "users": "user", "base_rates": "base_rate"}
_renamed: ContextVar[Mapping[str, str]] = ContextVar("renamed", default=_FLAG_NAMES)


def _as_flag(found: re.Match[str]) -> str:
    if not (name := found["name"]):
        return found[0]
    flag, value = _renamed.get().get(name, name).replace("_", "-"), found["value"]
    if value in (None, "True"):
        return f"--{flag}"
    return f"--no-{flag}" if value == "False" else f"--{flag} " + shlex.quote(value.strip("'"))


def with_flags(message: Exception | str) -> str:
    """An error or a warning, with the command's flags in place of Python's arguments."""
    return re.sub(f"{_QUOTED}|{_OPTION}", _as_flag, getattr(message, "template", str(message)))


@contextmanager
def flags_named(**names: str) -> Iterator[None]:
    """For a second input, whose options have flags of their own."""
    token = _renamed.set({**_renamed.get(), **names})
    try:
        yield
    except InputError as error:
        raise type(error)(with_flags(error)) from error
    finally:
        _renamed.reset(token)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {with_flags(message)}")


class TerminalReporter(Reporter):
    def __init__(self) -> None:
        self._announced = False
        self._tracking = threading.Lock()

    def compiling(self) -> None:
        if not self._announced:
            self._announced = True
            say("Compiling kernels that no earlier job needed. This takes some seconds, once for each.")

    def track(self, items: Sequence[Item], description: str) -> Iterator[Item]:
        """Only the outermost loop gets a bar."""
        if not sys.stderr.isatty() or not self._tracking.acquire(blocking=False):
            yield from items
            return
        start, bar = time.monotonic(), None
        try:
            for done, item in enumerate(items):
                if bar is None and time.monotonic() - start > _PATIENCE:
                    bar = _start_bar(description, len(items))
                if bar is not None:
                    bar.update(bar.task_ids[0], completed=done)
                yield item
        finally:
            self._tracking.release()
            if bar is not None:
                bar.stop()


def _start_bar(description: str, total: int) -> Any:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False)
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    bar.add_task(description, total=total)
    bar.start()
    return bar
