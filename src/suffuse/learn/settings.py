"""The methods by name, and how the user asked for a model to be fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from suffuse.dataset.target import Target
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import RESULT_BYTES
from suffuse.errors import InputError, check_choice, counted
from suffuse.learn.adadif import AdaDif, Robust
from suffuse.learn.auto import Auto
from suffuse.learn.cuts import AndersenLang, Harmonic, Joachims, Zhou
from suffuse.learn.fixed import HeatKernel, Ppr
from suffuse.learn.method import Method
from suffuse.read.attributes import is_matrix, listed

_KINDS: list[type[Method]] = [Auto, AdaDif, Robust, Ppr, HeatKernel, Harmonic, Zhou, AndersenLang, Joachims]
METHODS = {kind.name: kind for kind in _KINDS}
_ONE_MACHINE = "Leave it out, or run on one machine."
_OPTIONS = {
    "label_time": _ONE_MACHINE,
    "drop_suspects": _ONE_MACHINE,
    "points": "Make the graph with suffuse knn first.",
    "report": _ONE_MACHINE,
    "probabilities": _ONE_MACHINE,
    "join": _ONE_MACHINE,
    "further_labels": _ONE_MACHINE,
}


def method_named(name: str) -> type[Method]:
    check_choice("method", name, METHODS)
    return METHODS[name]


def _names_of(wanted: Callable[[type[Method]], bool]) -> str:
    return ", ".join(name for name, kind in METHODS.items() if wanted(kind))


@dataclass(frozen=True)
class Settings:
    """`given` holds only the parameters that the user set: the others' defaults depend on the labels."""

    kind: type[Method]
    given: Mapping[str, Any] = field(default_factory=dict)
    tune: bool = False
    drop_suspects: bool = False

    def __post_init__(self) -> None:
        if stray := next((name for name in self.given if name not in self.kind.parameter_names()), None):
            users = _names_of(lambda kind: stray in kind.parameter_names())
            raise InputError(f"`{stray}` does not apply to method {self.kind.name}, only to: {users}.")
        self.method()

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
        if 2 * n_classes > n_labelled:
            # Tiles would get through such a job, but only after hours, and it is surely a mistake.
            tiled = False
            advice = "Does the label column hold ids? Choose it with `label_column`."
        blocks = 0 if tiled else n_nodes * n_classes * self.kind.cell_bytes
        needed = self.method().learning_bytes(n_labelled, n_classes) + blocks + RESULT_BYTES * n_nodes
        job = f"Spreading {counted(n_labelled, 'label')} of {counted(n_classes, 'class', 'classes')}"
        require_memory(needed, f"{job} over {counted(n_nodes, 'node')}" if n_nodes else job, advice)


def check_for_cluster(method: str, attributes: Any = None, **options: Any) -> None:
    """An option is in use unless it is None or False."""
    if not METHODS[method].on_cluster:
        able = ", ".join(name for name, kind in METHODS.items() if kind.on_cluster)
        raise InputError(f"Method {method} does not run on a cluster. These do: {able}.")
    if any(map(is_matrix, listed(attributes))):
        raise InputError("On a cluster, `attributes` must be tables with a column of ids, and no matrix.")
    for name, value in options.items():
        if value is not None and value is not False:
            raise InputError(f"`{name}` does not run on a cluster. {_OPTIONS[name]}")


def task_refusal() -> InputError:
    return InputError("Only classify, regress and rank run on a cluster. Read the graph without a client.")
