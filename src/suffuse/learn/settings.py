"""The methods by name, and how the user asked for a model to be fitted."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats
from suffuse.engine.memory import limit_of, require_memory, using_memory
from suffuse.engine.operator import RESULT_BYTES
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, check_choice, check_range, counted, recording_warnings, show, type_name
from suffuse.learn.methods.adadif import AdaDif, Robust
from suffuse.learn.methods.auto import Auto
from suffuse.learn.methods.cuts import AndersenLang, Harmonic, Joachims, Zhou
from suffuse.learn.methods.fixed import HeatKernel, Ppr
from suffuse.learn.methods.method import Method

_KINDS: list[type[Method]] = [Auto, AdaDif, Robust, Ppr, HeatKernel, Harmonic, Zhou, AndersenLang, Joachims]
METHODS = {kind.name: kind for kind in _KINDS}


def method_named(name: str) -> type[Method]:
    check_choice("method", name, METHODS)
    return METHODS[name]


def _names_of(wanted: Callable[[type[Method]], bool]) -> str:
    return ", ".join(name for name, kind in METHODS.items() if wanted(kind))


def _check_base_rates(base_rates: Any, balanced: bool) -> None:
    if not hasattr(base_rates, "items"):
        raise InputError(f"`base_rates` must map classes to their shares; got a {type_name(base_rates)}.")
    if balanced:
        raise InputError(
            "`balanced` treats the classes as equally common, so it cannot go with `base_rates`."
        )
    for label, share in base_rates.items():
        check_range(f"The base rate of {show(label)}", share, 0, 1)


@dataclass(frozen=True)
class Settings:
    """`given` holds only the parameters that the user set: the others' defaults depend on the labels."""

    kind: type[Method] = Auto
    given: Mapping[str, Any] = field(default_factory=dict)
    tune: bool = False
    drop_suspects: bool = False

    base_rates: Mapping[Any, float] | None = None
    coverage: float = 0.9
    min_confidence: float = 0.0
    precision: float | None = None
    threads: int | None = None
    memory: int | str | None = None
    warnings: list[str] = field(default_factory=list, compare=False)  # that the job has given so far

    def __post_init__(self) -> None:
        for name in self.given:
            if name not in self.kind.parameter_names():
                users = ", ".join(each for each, kind in METHODS.items() if name in kind.parameter_names())
                raise InputError(f"`{name}` does not apply to method {self.kind.name}, only to: {users}.")
        self.method()
        limit_of(self.memory)
        check_range("coverage", self.coverage, 0, 1)
        check_range("min_confidence", self.min_confidence, 0, 1, ends="[]")
        if self.precision is not None:
            check_range("precision", self.precision, 0, 1)
        if self.base_rates is not None:
            _check_base_rates(self.base_rates, "balanced" in self.given)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """A result works its confidences out later, under the limits of its call."""
        with (
            using_threads(self.threads),
            using_memory(limit_of(self.memory)),
            recording_warnings(self.warnings),
        ):
            yield

    @property
    def method_name(self) -> str:
        return self.kind.name

    @property
    def is_quick(self) -> bool:
        return bool(self.given.get("quick"))

    @property
    def reads_attributes(self) -> bool:
        return self.kind.reads_attributes

    def check_for_cluster(self) -> None:
        if not self.kind.on_cluster:
            able = _names_of(lambda kind: kind.on_cluster)
            raise InputError(f"Method {self.kind.name} does not run on a cluster. These do: {able}.")
        if self.drop_suspects:
            raise InputError(
                "`drop_suspects` does not run on a cluster. Leave it out, or run on one machine."
            )

    def rate_factors(self, data: Dataset) -> Floats | None:
        if self.base_rates is None or not len(self.base_rates):
            return None
        return data.labelled.rate_factors(
            {data.labels.code_of(label): share for label, share in self.base_rates.items()}
        )

    def method(self, target: Target | None = None) -> Method:
        return self.kind.for_target(target, self.given)

    def check_for_attributes(self) -> None:
        if not self.kind.reads_attributes:
            able = _names_of(lambda kind: kind.reads_attributes)
            raise InputError(
                f"Method {self.kind.name} cannot use `attributes`. Leave them out, or choose: {able}."
            )

    def check_size(self, n_nodes: int, n_labelled: int, n_classes: int) -> None:
        """`n_nodes` counts the nodes whose scores this process holds."""
        tiled = self.kind.tiled
        advice = "" if tiled else f"These methods take less: {_names_of(lambda kind: kind.tiled)}."
        if 2 * n_classes > n_labelled > 0:
            # Tiles would get through such a job, but only after hours, and it is surely a mistake.
            tiled = False
            advice = "Does the label column hold ids? Choose it with `label_column`."
        blocks = 0 if tiled else n_nodes * n_classes * self.kind.cell_bytes
        needed = self.method().learning_bytes(n_labelled, n_classes) + blocks + RESULT_BYTES * n_nodes
        job = f"Spreading {counted(n_labelled, 'label')} of {counted(n_classes, 'class', 'classes')}"
        require_memory(needed, f"{job} over {counted(n_nodes, 'node')}" if n_nodes else job, advice)
