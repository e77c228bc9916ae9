"""Vectors of texts, kept between runs in the user's cache folder. A cache that fails is done without."""

import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

MOST_BYTES = 2**30  # Beyond them, the oldest vectors go.
_ROW_BYTES = 100  # beside its vector
_PATIENCE = 5  # seconds to wait for another run


def cache_file() -> Path | None:
    from platformdirs import user_cache_path

    folder = os.environ.get("SUFFUSE_CACHE") or user_cache_path("suffuse")
    return None if folder == "none" else Path(folder, "vectors-1.sqlite")


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(path, _PATIENCE)) as database, database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB, checksum INTEGER)"
            )
            yield database
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            path.unlink()
        raise


def recall(keys: Sequence[bytes]) -> dict[bytes, bytes]:
    """Give the vectors that the cache holds whole."""
    found: dict[bytes, bytes] = {}
    if keys and (path := cache_file()):
        with suppress(sqlite3.Error, OSError, TypeError), _opened(path) as database:
            for key in keys:
                row = database.execute("SELECT vector, checksum FROM vectors WHERE key = ?", [key]).fetchone()
                if row and zlib.crc32(key + row[0]) == row[1]:
                    found[key] = row[0]
    return found


def keep(vectors: Mapping[bytes, bytes]) -> None:
    if vectors and (path := cache_file()):
        rows = [(key, vector, zlib.crc32(key + vector)) for key, vector in vectors.items()]
        # A page holds whole rows, and so is up to a third empty.
        most = MOST_BYTES * 2 // 3 // (len(rows[0][1]) + _ROW_BYTES)
        with suppress(sqlite3.Error, OSError), _opened(path) as database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            database.execute(
                "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [most]
            )
