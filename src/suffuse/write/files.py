"""Checking outputs before the work, and replacing them only once they are whole."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from suffuse.errors import InputError, import_extra, show
from suffuse.read.compression import compressing
from suffuse.read.files import (
    STDIO,
    TABLE_EXTENSIONS,
    PathLike,
    extension_of,
    files_of,
    is_compressed,
    last_extension,
)

XLSX_ROWS, XLSX_COLUMNS, XLSX_CHARACTERS = 1_048_575, 16_384, 32_767  # Excel's limits, less a header
ANNOTATED_EXTENSIONS = ("graphml", "gexf")
_GRAPH_EXTENSIONS = (
    "suffuse",
    *ANNOTATED_EXTENSIONS,
    "gml",
    "net",
    "graph",
    "metis",
    "sif",
    "mtx",
    "npz",
    "mat",
)
_EXTENSIONS = {
    "table": TABLE_EXTENSIONS,
    "joined": TABLE_EXTENSIONS,
    "classification": (*TABLE_EXTENSIONS, *ANNOTATED_EXTENSIONS),
    "graph": (*TABLE_EXTENSIONS, *_GRAPH_EXTENSIONS),
    "neighbour graph": (*TABLE_EXTENSIONS, "suffuse"),
    "embedding": (*TABLE_EXTENSIONS, "npz", "vec"),
    "model": ("npz",),
    "plot": ("png", "svg", "pdf"),
    "report": ("html", "htm"),
    "review": ("html", "htm"),
}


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
def replacing(path: PathLike, companion: Callable[[], None] = lambda: None) -> Iterator[IO[bytes]]:
    """A stream, compressed by its extension, whose bytes take the place of `path` only if the block succeeds.

    A `companion` replaces a file that belongs with it. That runs once these bytes are safe, so both change or neither.
    """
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
        companion()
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


def _is_among(path: PathLike, inputs: Iterable[PathLike | None]) -> bool:
    """Go by the file itself, since a link or a redirected stdin has another name."""

    def is_same(other: PathLike | None) -> bool:
        with suppress(OSError):
            return os.path.isfile(path) and os.path.samestat(
                os.stat(path), os.stat(0 if str(other) == STDIO else str(other))
            )
        return False

    return any(is_same(each) or Path(str(each)).resolve() == Path(path).resolve() for each in inputs)


def check_output(
    path: PathLike | None, kind: str = "table", inputs: Iterable[PathLike | None] = (), rows: int = 0
) -> None:
    """Find out now, and not after the work, that an output cannot be written.

    Args:
        path: The file. None and "-" stand for stdout.
        kind: "table", "joined", "classification", "graph", "neighbour graph", "embedding", "model", "plot", "report" or
            "review"; or "parts", for the folder that a cluster writes.
        inputs: Files that it must not take the place of.
        rows: How many rows it will have, if that is known.

    Examples:
        >>> suffuse.check_output("out.csv", inputs=["edges.csv"])
    """
    if kind == "parts" and (path is None or str(path) == STDIO):
        raise InputError("A cluster writes a folder of Parquet parts. Name one, as in -o out/")
    allowed = _EXTENSIONS.get(kind, ())
    if path is None or (str(path) == STDIO and "csv" in allowed):
        return
    inputs = [file for each in inputs if each for file in files_of(each)]
    files = [Path(each).resolve() for each in inputs if each]
    if any(Path(path).resolve() in file.parents for file in files) or _is_among(path, inputs):
        verb = "holds" if os.path.isdir(path) else "is"
        raise InputError(f"Cannot write {path}: it {verb} an input of this job. Choose another name.")
    if kind == "parts":
        return check_parts_folder(path)
    extension = extension_of(path)
    if (
        last_extension(path) == "h5ad"
        and kind in ("classification", "joined")
        and any(extension_of(each) == "h5ad" for each in files)
    ):
        allowed = (extension,)
    if extension not in allowed and not ("csv" in allowed and extension in ("", "txt")):
        raise InputError(f"Cannot write {path}: its extension must be one of .{', .'.join(allowed)}.")
    if kind in ("plot", "report"):
        import_extra("matplotlib", "plot")
    if extension == "xlsx":
        import_extra("xlsxwriter", "excel")
        if rows > XLSX_ROWS:
            raise InputError(
                f"Cannot write {path}: a sheet holds {XLSX_ROWS:,} rows at most, and this table has {rows:,}. "
                "Write .csv or .parquet."
            )
    check_writable(path)
