"""The entry point: registers the commands, and turns bad input into one message and exit status 2."""

import atexit
import gc
import inspect
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import is_dataclass
from functools import wraps
from typing import Annotated, Any

import typer

import suffuse
from suffuse.cli import checking, demo, embedding, files, finding, labelling, local, recommend
from suffuse.cli.help import TASKS, Command, Commands, CommonFlags
from suffuse.cli.terminal import TerminalReporter, say, show_warning, terminal, with_flags
from suffuse.errors import InputError
from suffuse.progress import reporter

_MODULES = (labelling, finding, checking, local, embedding, recommend, files, demo)
COMMANDS = tuple(name for names in TASKS.values() for name in names)

app = typer.Typer(
    cls=Commands,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"suffuse {suffuse.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Learning on graphs by diffusion. Start with: suffuse demo"""


def _flat_parameters(target: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    for each in inspect.signature(target).parameters.values():
        yield from (
            _flat_parameters(each.annotation)
            if isinstance(each.annotation, type) and is_dataclass(each.annotation)
            else [each]
        )


def _call_with_groups(target: Callable[..., Any], values: dict[str, Any]) -> Any:
    own = inspect.signature(target).parameters
    return target(
        **{
            name: values[name] if name in values else _call_with_groups(each.annotation, values)
            for name, each in own.items()
        }
    )


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and give the command the dataclass."""
    flat = [*_flat_parameters(command), *_flat_parameters(CommonFlags)]

    @wraps(command)
    def run(**values: Any) -> None:
        terminal().verbose = values["verbose"]
        _call_with_groups(command, values)

    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


for _name in COMMANDS:
    _found = (getattr(each, _name.replace("-", "_"), None) for each in _MODULES)
    app.command(_name, cls=Command)(with_option_groups(next(filter(inspect.isfunction, _found))))


def _limit_library_threads(arguments: Sequence[str]) -> None:
    """Polars and BLAS size their pools when they are imported, which is after this."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # Its idle threads would spin, beside ours.
    words = [word for argument in arguments for word in argument.split("=", 1)]
    count = words[words.index("--threads") + 1] if "--threads" in words[:-1] else ""
    if count.isascii() and count.isdigit() and 0 < int(count) <= (os.cpu_count() or 1):
        os.environ.update(
            dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), count)
        )


def _run(arguments: Sequence[str] | None) -> None:
    try:
        try:
            # Expanded on Windows, a pattern's second file would be taken for the next argument, which may be OUT.
            app(arguments, prog_name="suffuse", windows_expand_args=False)
        finally:
            sys.stdout.flush()
    except OSError as error:
        # What stdout still holds would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        place = error.filename or "the output or a scratch file"
        raise InputError(f"Cannot write {place}: {error.strerror or error}.") from error


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:
        _limit_library_threads(sys.argv)
        # Collecting while Numba loads, and again on the way out, would take a fifth of a small job's time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # As an exception, a signal lets a partial file be removed.
        for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
            if signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
                signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    token = reporter.set(TerminalReporter())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", suffuse.SuffuseWarning)
            # These libraries remark on styles, types and fonts, which change no result.
            warnings.filterwarnings("ignore", module="openpyxl|networkx")
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            warnings.showwarning = show_warning
            _run(arguments)
    except InputError as error:
        say(f"error: {with_flags(error)}")
        sys.exit(2)
    except MemoryError:
        say("error: the job ran out of memory.")
        sys.exit(2)
    finally:
        reporter.reset(token)
