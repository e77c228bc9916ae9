"""What the command says on stderr: summaries, warnings and progress bars, never read as markup."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

from suffuse.errors import printable
from suffuse.progress import Item, Reporter

_PATIENCE = 0.5  # seconds before a loop earns a bar


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {message}")


class TerminalReporter(Reporter):
    def __init__(self) -> None:
        self._announced = False
        self._tracking = False

    def compiling(self) -> None:
        if not self._announced:
            self._announced = True
            say("Compiling kernels that no earlier job needed. This takes some seconds, once for each.")

    def track(self, items: Sequence[Item], description: str) -> Iterator[Item]:
        """Only the outermost loop gets a bar."""
        if self._tracking or not sys.stderr.isatty():
            yield from items
            return
        self._tracking, start, bar = True, time.monotonic(), None
        try:
            for done, item in enumerate(items):
                if bar is None and time.monotonic() - start > _PATIENCE:
                    bar = _start_bar(description, len(items))
                if bar is not None:
                    bar.update(bar.task_ids[0], completed=done)
                yield item
        finally:
            self._tracking = False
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
