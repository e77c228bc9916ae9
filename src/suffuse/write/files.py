"""Replacing outputs only once they are whole."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from suffuse.errors import InputError, show
from suffuse.read.compression import compressing
from suffuse.read.files import PathLike, extension_of, is_compressed, last_extension


def _temporary_beside(target: Path) -> Path:
    return target.with_name(f".{secrets.token_hex(6)}.{target.name[-64:]}")


def _is_stream(target: Path) -> bool:
    return target.exists() and not target.is_file() and not target.is_dir()


def check_writable(path: PathLike) -> None:
    target = Path(path)
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if last_extension(path) == "zip":
        raise InputError(f"Cannot write {path}: to compress a file, end its name in .gz, .bz2, .xz or .zst.")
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
    """A stream, compressed by its extension, whose bytes take the place of `path` only if the block succeeds."""
    check_writable(path)
    direct = _is_stream(Path(path))
    target = Path(path) if direct else Path(path).resolve()
    temporary = target if direct else _temporary_beside(target)
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(open(temporary, "wb"))
            if is_compressed(path):
                stream = stack.enter_context(compressing(stream, last_extension(path)))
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


def check_parts_folder(path: PathLike) -> None:
    """Refuse now a folder that cannot be made, or that holds anything but the parts of an earlier table."""
    target = Path(path).resolve()
    if target.is_file() or (
        not target.exists() and extension_of(path) in ("csv", "tsv", "xlsx", "txt", "graphml", "gexf")
    ):
        raise InputError(
            f"Cannot write {path}: a cluster writes a folder of Parquet parts. Name one, as in -o out/"
        )
    try:
        others = [
            each.name for each in target.glob("*") if not re.fullmatch(r"part-[0-9]{5}\.parquet", each.name)
        ]
        (probe := _temporary_beside(target)).mkdir()
        probe.rmdir()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    if others:
        raise InputError(f"Cannot write {path}: the folder holds other files, such as {show(others[0])}.")


@contextmanager
def replacing_folder(path: PathLike) -> Iterator[Path]:
    """A new folder, which takes the place of `path` only if the block succeeds."""
    check_parts_folder(path)
    target = Path(path).resolve()
    new, old = _temporary_beside(target), _temporary_beside(target)
    try:
        new.mkdir()
        yield new
        if target.exists():
            target.rename(old)
        new.rename(target)
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(new, ignore_errors=True)
