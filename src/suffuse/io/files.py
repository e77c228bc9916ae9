"""Opening inputs, and replacing outputs only once they are whole."""

import gzip
import io
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from suffuse.errors import InputError, show

PathLike = str | os.PathLike[str]
STDIO = "-"


def origin_of(path: PathLike) -> str:
    return "stdin" if str(path) == STDIO else os.fspath(path)


def extension_of(path: PathLike) -> str:
    """The extension in lower case, without the dot and without any `.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix.lstrip(".")


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """A file or stdin, decompressed if it is gzipped. Failures to read it become `InputError`."""
    try:
        with ExitStack() as stack:
            stream: Any = sys.stdin.buffer if str(path) == STDIO else stack.enter_context(open(path, "rb"))
            stream = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
            if stream.peek(2)[:2] == b"\x1f\x8b":
                stream = stack.enter_context(gzip.open(stream))
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {origin_of(path)}: {getattr(error, 'strerror', None) or error}."
        ) from error


@contextmanager
def open_text(path: PathLike, encoding: str | None, *, flag: str = "--encoding") -> Iterator[IO[str]]:
    """Text with its line ends as they are."""
    with open_bytes(path) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding or "utf-8", newline="")
        except LookupError as error:
            raise InputError(f"{flag} {show(encoding)} is not a known text encoding.") from error
        try:
            yield text
        except UnicodeError as error:
            raise InputError(
                f"{origin_of(path)} is not {encoding or 'UTF-8'} text ({getattr(error, 'reason', error)}). "
                f"Name its encoding with {flag}, such as cp1252 or utf-16."
            ) from error
        finally:
            text.detach()


@contextmanager
def parsing(path: PathLike, format_name: str) -> Iterator[None]:
    """Report whatever another library's parser raises as a fault of the file."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A Rust panic is no Exception.
        detail = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise InputError(f"{origin_of(path)} is not a readable {format_name} file: {detail}") from error


def _temporary_beside(target: Path) -> Path:
    return target.with_name(f".{secrets.token_hex(6)}.{target.name[-64:]}")


def _is_stream(target: Path) -> bool:
    return target.exists() and not target.is_file() and not target.is_dir()


def check_readable(path: PathLike) -> None:
    if str(path) != STDIO and not os.access(path, os.R_OK):
        raise InputError(
            f"Cannot read {path}: {'Permission denied' if Path(path).exists() else 'No such file'}."
        )


def check_writable(path: PathLike) -> None:
    target = Path(path)
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    if not _is_stream(target):
        try:
            (probe := _temporary_beside(target.resolve())).touch()
            probe.unlink()
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A stream, gzipped for `.gz`, whose bytes take the place of `path` only if the block succeeds."""
    direct = _is_stream(Path(path))
    target = Path(path) if direct else Path(path).resolve()
    temporary = target if direct else _temporary_beside(target)
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(open(temporary, "wb"))
            if str(path).lower().endswith(".gz"):
                stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
            yield stream
        if not direct:
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if not direct:
            temporary.unlink(missing_ok=True)
