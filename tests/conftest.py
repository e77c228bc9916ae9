import gc
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import suffuse
from suffuse.cli.main import main

# Each core already runs tests of its own, so idle pools of BLAS and Dask's profiler would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED", "False")
os.environ["SUFFUSE_TEXT_MODEL"] = "none"  # Only a test that asks for `meaning` needs the model.
gc.set_threshold(200_000)  # as in the command: Numba leaves many objects for the collector to visit

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        import csv
        import io

        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def run(capfd):
    """Run the command in this process."""

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        sys.stdout.flush()
        return Run(stop.value.code, *capfd.readouterr())

    return call


@pytest.fixture
def write(tmp_path):
    def call(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return call


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return folder


@pytest.fixture(scope="module")
def client():
    with suffuse.connect(workers=2, threads=1) as client:
        yield client


@pytest.fixture(scope="session")
def vector_cache(tmp_path_factory):
    from suffuse.features.text.model import DEFAULT_MODEL, TextModel

    try:
        TextModel.open(DEFAULT_MODEL)
    except suffuse.InputError as error:
        pytest.skip(f"the sentence encoder is not at hand: {error}")
    return tmp_path_factory.mktemp("vectors")


@pytest.fixture
def meaning(vector_cache, monkeypatch):
    """Let jobs use the default sentence encoder."""
    monkeypatch.delenv("SUFFUSE_TEXT_MODEL")
    monkeypatch.setenv("SUFFUSE_CACHE", str(vector_cache))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """A module's generator starts afresh, so that no draw depends on which tests a worker ran before."""
    if rng := getattr(getattr(item, "module", None), "RNG", None):
        rng.bit_generator.state = type(rng.bit_generator)(2).state


pytest_runtest_call = pytest_runtest_setup
