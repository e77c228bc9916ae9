"""All that a cluster cannot do, refused by name before any work."""

from typing import Any

from suffuse.errors import InputError
from suffuse.io.attributes import is_matrix, listed
from suffuse.learn.methods import METHODS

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
