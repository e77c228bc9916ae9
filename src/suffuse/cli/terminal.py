"""What the command says on stderr: summaries, warnings and progress bars, never read as markup."""

import re
import shlex
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from suffuse.errors import printable
from suffuse.progress import Item, Reporter, reporter

_PATIENCE = 0.5  # seconds before a loop earns a bar


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


# A quoted value is the user's text, in which a backtick is only a backtick.
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_OPTION = r"`(?P<name>[a-z][a-z0-9_]*)(?:=(?P<value>[^`]+))?`"


_TEXT = ("delimiter", "header", "encoding", "decimal", "sheet")
_FLAGS = {
    "seeds": "from",
    "sources": "from",
    "users": "user",
    "base_rates": "base_rate",
    "columns": "edge_column",
    "kinds": "attribute_kind",
}
# A second input has flags of its own. They go by the function that reads it.
_FLAGS_BY_READER: dict[str | None, dict[str, str]] = {
    "read_graph": {"time": "edge_time"},
    "read_edges": {"time": "edge_time"},
    "read_labels": {name: f"label_{name}" for name in (*_TEXT, "attribute")},
    "read_attributes": {name: f"attribute_{name}" for name in (*_TEXT, "node_column")}
    | {"columns": "attribute_column", "kinds": "attribute_kind"},
    "find": {name: f"example_{name}" for name in _TEXT},
}


def with_flags(message: Exception | str) -> str:
    """An error or a warning, with the command's flags in place of Python's arguments."""
    flags = _FLAGS | _FLAGS_BY_READER.get(getattr(message, "reader", None), {})

    def as_flag(found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        if not name:
            return found[0]
        flag = flags.get(name, name).replace("_", "-")
        if value in (None, "True"):
            return f"--{flag}"
        return f"--no-{flag}" if value == "False" else f"--{flag} " + shlex.quote(value.strip("'"))

    return re.sub(f"{_QUOTED}|{_OPTION}", as_flag, getattr(message, "template", str(message)))


def terminal() -> "TerminalReporter":
    found = reporter.get()
    assert isinstance(found, TerminalReporter)
    return found


def check_before_fit(check: Callable[[Any], object]) -> None:
    """It gets the job's dataset, and may refuse it."""
    terminal().checks.append(check)


def say_summary(result: Any, top: int | None = None, label: str | None = None) -> None:
    say(*result.summary(top, label=label, verbose=terminal().verbose))


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {with_flags(message)}")


class TerminalReporter(Reporter):
    def __init__(self) -> None:
        self.checks: list[Callable[[Any], object]] = []
        self.verbose = self._announced = False
        self._tracking = threading.Lock()

    def note(self, text: str) -> None:
        say(text)

    def before_fit(self, data: Any) -> None:
        for check in self.checks:
            check(data)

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
