"""How much memory a job may take, and its refusal before it starts."""

from pathlib import Path

import psutil

from suffuse.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_bytes() -> int:
    free = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return max(free, 0)


def require_memory(needed: float, job: str, advice: str = "") -> None:
    if needed > 2**26 and needed > (free := free_bytes()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {advice}".strip()
        )
