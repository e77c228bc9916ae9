"""Full disks, signals, containers and caches. Most need a process of their own."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from samples import TRIANGLES_CSV, large_planted, path_graph

import suffuse
from suffuse.cli import main
from suffuse.engine import krylov, memory, push, threads

posix = pytest.mark.skipif(sys.platform != "linux", reason="it needs ulimit, signals and /dev/full")


def shell(line, folder, **environment):
    command = f'suffuse() {{ "{sys.executable}" -m suffuse "$@"; }}; {line}'
    return subprocess.run(
        ["bash", "-c", command], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )


@posix
@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "ulimit -f 4; PYTHONUNBUFFERED=1 suffuse rank g.csv --from 0 > ../stdout.csv",
        "suffuse rank g.csv --from 0 > /dev/full",
        "suffuse info g.csv > /dev/full",
        "ulimit -f 4; suffuse rank g.csv --from 0 -o out.parquet",
        "ulimit -f 4; suffuse rank g.csv --from 0 -o out.xlsx",
        "ulimit -f 4; suffuse convert g.csv out.npz",
    ],
)
def test_a_full_disk_is_one_message(tmp_path, line):
    (folder := tmp_path / "job").mkdir()
    suffuse.write_graph(large_planted(2000, 2)[0], folder / "g.csv")
    done = shell(line, folder)
    assert (done.returncode, done.stderr.splitlines()[-1][:19]) == (2, "error: Cannot write"), done.stderr
    assert "Traceback" not in done.stderr
    assert os.listdir(folder) == ["g.csv"]


@posix
@pytest.mark.slow
def test_sigterm_leaves_no_partial_file(write, tmp_path):
    code = (
        "import os, signal; from suffuse.cli.main import main; from suffuse.write import tables as writers;"
        "writers._write_text = lambda *_: os.kill(os.getpid(), signal.SIGTERM); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "convert", write("g.csv", TRIANGLES_CSV), tmp_path / "out.csv"]
    )
    assert (done.returncode, os.listdir(tmp_path)) == (128 + signal.SIGTERM, ["g.csv"])


@posix
@pytest.mark.slow
def test_a_damaged_cache_is_compiled_again(write, tmp_path):
    write(
        "doubling.py",
        "from suffuse.engine.compiling import kernel\n\n@kernel\ndef twice(x):\n    return 2 * x\n",
    )
    line = f'"{sys.executable}" -c "from doubling import twice; print(twice(2), len(twice.stats.cache_hits))"'
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert shell(line, tmp_path, **cache).stdout == "4 0\n"
    for pattern in ("*.nbi", "*.nbc"):
        (file,) = (tmp_path / "cache").rglob(pattern)
        file.write_bytes(file.read_bytes()[:40])
        assert [shell(line, tmp_path, **cache).stdout for _ in range(2)] == ["4 0\n", "4 1\n"]
    file.unlink()
    file.mkdir()
    assert shell(line, tmp_path, **cache).stdout == "4 0\n"


def test_patterns_reach_the_command_whole_on_windows(monkeypatch):
    calls = []
    monkeypatch.setattr(main, "app", lambda *_, **options: calls.append(options))
    main.main(["convert", "parts/*.csv", "out.csv"])
    assert calls[0]["windows_expand_args"] is False


@pytest.mark.parametrize("version", [0, 1])
def test_a_containers_memory_limit(write, monkeypatch, version):
    limits = [write("v2", "max\n"), write("v1", f"{2**63 - 4096}\n")]
    limits[version].write_text(f"{memory._resident_bytes() + 2**28}\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", limits)
    assert 0 < memory.free_bytes() < 2**28


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="The system has no affinity")
def test_threads_follow_the_cores_that_the_process_may_use():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from suffuse.engine.threads import thread_count; print(thread_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


def test_an_interrupt_stops_the_other_threads():
    started = threading.Event()

    def task(_):
        if threading.current_thread() is threading.main_thread():
            started.wait(60)
            raise KeyboardInterrupt
        started.set()
        while True:
            threads.stop_if_abandoned()

    with threads.using_threads(2), pytest.raises(KeyboardInterrupt):
        threads.run_tasks(task, range(2))


@pytest.mark.slow
def test_a_long_push_comes_up_for_air_and_stays_exact(monkeypatch):
    graph, calls = large_planted(5000, 2)[0], []
    monkeypatch.setattr(push, "stop_if_abandoned", lambda: calls.append(None))
    with push.workspace(graph.adjacency) as space:
        found = space.push(push.Sparse(np.array([0]), np.ones(1)), 0.99, 1e-13).scores.in_row_order()
    assert len(calls) > 1
    np.testing.assert_allclose(found.values, suffuse.rank(graph, 0, damping=0.99).scores, atol=1e-8)


def test_harmonic_on_a_long_path(monkeypatch):
    monkeypatch.setattr(krylov, "_WARNED_STEPS", 301)  # It must be done before then.
    scores = suffuse.classify(path_graph(20_001), {0: "X", 20_000: "Y"}, method="harmonic").scores
    np.testing.assert_allclose(scores[:, 1], np.linspace(0, 1, 20_001), atol=1e-7)


def test_an_export_too_large_for_the_limit_is_refused(tmp_path):
    graph = large_planted(40_000, 2)[0]
    with (
        memory.using_memory(memory._resident_bytes() + 2**27),
        pytest.raises(suffuse.InputError, match="Writing"),
    ):
        suffuse.write_graph(graph, tmp_path / "g.graphml")


def test_a_failed_save_never_revives_an_old_kernel(write, tmp_path):
    source = "from suffuse.engine.compiling import kernel\n\n@kernel\ndef scaled(x):\n    return {} * x\n"
    full_disk = "import numba.core.caching as c; c.IndexDataCacheFile._save_data = lambda *_: 1 / 0; "
    line = '"{}" -B -c "{}from scaling import scaled; print(scaled(2))"'
    printed = []
    for factor, before in ((2, ""), (30, full_disk), (None, "")):
        if factor:
            write("scaling.py", source.format(factor))
        printed.append(
            shell(
                line.format(sys.executable, before), tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")
            ).stdout
        )
    assert printed == ["4\n", "60\n", "60\n"]
