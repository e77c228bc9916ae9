"""Finding and opening inputs."""

import glob
import io
import os
import re
import sys
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import is_dataclass
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, TypedDict, TypeGuard, TypeVar, Unpack
from urllib.parse import unquote

from suffuse.engine.memory import require_memory
from suffuse.errors import InputError, check_choice, show
from suffuse.read.columns import Column
from suffuse.read.compression import CODECS, check_expansion, decompressed, only_member
from suffuse.read.lookalikes import ANY_FILE, ANY_TEXT, TEXT_TABLE, check_layout

PathLike = str | os.PathLike[str]
TABLE_EXTENSIONS = ("csv", "tsv", "parquet", "xlsx")

STDIO = "-"
Reading = TypeVar("Reading")
_WILDCARD = re.compile(r"[*?[]")
_CHUNK = 2**25  # bytes read between checks of the memory


class FileOptions(TypedDict, total=False):
    """Those of every reader. A file's role decides which of them apply."""

    format: str | None
    delimiter: str | None
    header: bool | None
    encoding: str | None
    decimal: str | None
    sheet: str | int | None
    id_attribute: str | None
    source: Column | None
    target: Column | None
    weight: Column | None
    bipartite: bool | None
    directed: bool
    unweighted: bool
    duplicates: str | None
    edge_attributes: bool | None
    time: Column | None
    relation: Column | None
    date_order: str | None
    time_format: str | None
    as_of: Any
    node_column: Column | None
    label_column: Column | None
    attribute: str | None
    label_format: str | None
    label_split: str | None
    unlabelled: Any
    columns: Sequence[Column] | None
    kinds: Mapping[Any, str] | None


class File(os.PathLike[str]):
    r"""A path, with the options that it is to be read with. It goes wherever a path does.

    The job reads it as the command would: it says what it read, and labels are text.

    Args:
        path: A file, a folder or a pattern. Labels may have None, if another input of the job holds them.
        **options: Those of `read_graph`, `read_edges`, `read_labels` or `read_attributes`, by the file's role.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("edges.txt").write_text("a/b\nb/c\n")
        >>> suffuse.info(suffuse.File("edges.txt", delimiter="/"))["edges"]
        2
    """

    def __init__(self, path: PathLike | None, **options: Unpack[FileOptions]) -> None:
        for name in options:
            check_choice("An option of a File", name, FileOptions.__annotations__)
        self.path = "" if path is None else os.fspath(path)
        self.options = given(options)

    def __fspath__(self) -> str:
        return self.path

    __str__ = __fspath__


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that are at their defaults. For a few, False is a choice."""
    return {
        name: value
        for name, value in options.items()
        if value is not None and (value is not False or name in ("header", "edge_attributes", "bipartite"))
    }


def options_of(source: Any) -> dict[str, Any]:
    return source.options if isinstance(source, File) else {}


def overridden(reading: Reading, options: Mapping[str, Any]) -> Reading:
    """Copy a dataclass of options, and those nested in it, with the `options` of a `File` or a saved model put in."""
    changes = {
        name: overridden(value, options) if is_dataclass(value) else options.get(name, value)
        for name, value in vars(reading).items()
    }
    return type(reading)(**changes)


def is_path(value: Any) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)


class PartPath(str):
    """The path of a file under a folder, with the columns that folders such as label=x give it."""

    constants: dict[str, Any]

    @classmethod
    def under(cls, root: Path, file: Path) -> "PartPath":
        part = cls(file)
        pairs = (name.split("=", 1) for name in file.relative_to(root).parts[:-1] if "=" in name)
        part.constants = {unquote(name): _partition_value(unquote(text)) for name, text in pairs}
        return part


def _partition_value(text: str) -> Any:
    if re.fullmatch("0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    return None if text == "__HIVE_DEFAULT_PARTITION__" else text


def origin_of(path: PathLike) -> str:
    return "stdin" if str(path) == STDIO else os.fspath(path)


def _is_part(file: Path, root: Path) -> bool:
    """Spark and Hive mark what is not data, or not yet committed, by a first _ or dot."""
    names = file.relative_to(root).parts
    hidden = any(name[0] == "." or (name[0] == "_" and "=" not in name) for name in names)
    return not hidden and file.is_file() and file.stat().st_size > 0


def files_of(path: PathLike) -> list[PathLike]:
    """A file itself; or the files under a folder or of a pattern, but for empty ones and markers such as _SUCCESS."""
    if os.path.isdir(path):
        root = Path(path)
        pattern = os.path.join(glob.escape(os.fspath(path)), "**")
    elif not os.path.exists(path) and _WILDCARD.search(pattern := os.fspath(path)):
        root = Path(*takewhile(lambda name: not _WILDCARD.search(name), Path(path).parts))
    else:
        return [path]
    if (root / "_delta_log").is_dir():
        raise InputError(
            f"{root} is a Delta table, whose files may hold deleted rows. Export it as plain Parquet."
        )
    files = sorted(
        {
            PartPath.under(root, each)
            for each in map(Path, glob.glob(pattern, recursive=True))
            if _is_part(each, root)
        }
    )
    if not files:
        raise InputError(
            f"Cannot read {path}: {'the folder holds no' if os.path.isdir(path) else 'it matches no'} file."
        )
    return list(files)


def last_extension(path: PathLike) -> str:
    return Path(path).suffix.lower().lstrip(".")


def is_compressed(path: PathLike) -> bool:
    return last_extension(path) in CODECS


def extension_of(path: PathLike) -> str:
    """In lower case, without the dot and without that of any compression. A zip has its file's."""
    if last_extension(path) == "zip" and zipfile.is_zipfile(path):
        return last_extension(only_member(path, origin_of(path)))
    return last_extension(Path(path).stem if is_compressed(path) else path)


@contextmanager
def open_bytes(path: PathLike) -> Iterator[Any]:
    """A buffered stream of a file or stdin, decompressed. Failures to read it become `InputError`."""
    origin = origin_of(path)
    try:
        with ExitStack() as stack:
            stream: Any = sys.stdin.buffer if str(path) == STDIO else stack.enter_context(open(path, "rb"))
            stream = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
            check_layout(ANY_FILE, stream.peek(1), origin)
            yield decompressed(stream, last_extension(path), origin)
    except OSError as error:
        raise InputError(f"Cannot read {origin}: {error.strerror or error}.") from error


def read_whole(stream: IO[bytes], origin: str, growth: float = 1) -> bytes:
    """For a parser that takes `growth` times as much memory as its input. A zip counts as its contents."""
    chunks, size = [], 0
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        size += len(chunk)
        require_memory(growth * size, f"Reading {origin}")
    data = b"".join(chunks)
    if data.startswith(b"PK"):
        with parsing(origin, "zip"), zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_expansion(size, len(data), origin)
        require_memory(growth * size, f"Reading {origin}")
    return data


def content_of(path: PathLike, growth: float = 1) -> bytes:
    with open_bytes(path) as stream:
        return read_whole(stream, origin_of(path), growth)


@contextmanager
def open_text(path: PathLike, encoding: str | None, *, table: bool = False) -> Iterator[IO[str]]:
    """Text with its line ends as they are. For a `table`, a file in some other format is refused by name."""
    with open_bytes(path) as stream:
        check_layout(TEXT_TABLE if table else ANY_TEXT, stream.peek(1), origin_of(path))
        try:
            text = io.TextIOWrapper(stream, encoding or "utf-8", newline="")
        except LookupError as error:
            raise InputError(f"`encoding` {show(encoding)} is not a known text encoding.") from error
        try:
            yield text
        except UnicodeError as error:
            raise InputError(
                f"{origin_of(path)} is not {encoding or 'UTF-8'} text ({getattr(error, 'reason', error)}). "
                f"Name its encoding with `encoding`, such as cp1252 or utf-16."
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


def check_readable(path: PathLike) -> None:
    for each in files_of(path):
        if str(each) != STDIO and not os.access(each, os.R_OK):
            raise InputError(
                f"Cannot read {each}: {'Permission denied' if Path(each).exists() else 'No such file'}."
            )


def listed(value: Any) -> list[Any]:
    """For an option that takes one thing or several."""
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]
