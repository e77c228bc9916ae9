"""Options for jobs that strain one machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from suffuse.cli.terminal import say
from suffuse.errors import InputError

Memory = Annotated[
    str | None, Option(metavar="SIZE", help="The most memory that a process may take, such as 6GB.")
]


@dataclass(frozen=True)
class ScaleOptions:
    memory: Memory = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster; -o then names a folder.")
    ] = None
    workers: Annotated[
        int | None, Option(min=1, help="Run on this many new local Dask workers; -o then names a folder.")
    ] = None

    @property
    def on_cluster(self) -> bool:
        return self.scheduler is not None or self.workers is not None

    @contextmanager
    def client(self, threads: int | None) -> Iterator[Any]:
        """A Dask client; or None, with the memory limit in force."""
        from suffuse.dask.workers import connected
        from suffuse.engine.memory import limit_of, using_memory

        if self.scheduler is not None and (self.workers, self.memory, threads) != (None, None, None):
            raise InputError(
                "The cluster at --scheduler has its own workers: leave out --workers, --memory and --threads."
            )
        limit = limit_of(self.memory)
        with (
            connected(self.scheduler, self.workers, threads, limit)
            if self.on_cluster
            else using_memory(limit) as client
        ):
            yield client


def check_job(method: str, job: Any, **options: Any) -> None:
    """Before a cluster is started."""
    from suffuse.learn.settings import check_for_cluster

    check_for_cluster(method, job.attributes, points=job.source_options.points, **options)


def prepare_folder(path: str | None, *inputs: str | None) -> None:
    from suffuse.write.files import check_parts_folder
    from suffuse.write.tables import check_not_input

    if path is None or path == "-":
        raise InputError("A cluster writes a folder of Parquet parts. Name one, as in -o out/")
    check_not_input(path, [each for each in inputs if each])
    check_parts_folder(path)


def write_folder(result: Any, path: str | None) -> None:
    result.write(path)
    say(f"Wrote Parquet parts to {path}")
