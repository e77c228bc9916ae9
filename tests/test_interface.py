"""What users' programs rely on. A change to `interface.txt` is deliberate: run this file to write it again."""

import dataclasses
import inspect
from pathlib import Path

import numpy as np
import typer

import suffuse
import suffuse.estimators
from suffuse.cli.main import app

PINNED, FIXTURES = Path(__file__).with_name("interface.txt"), Path(__file__).with_name("fixtures")
INTERNAL = {"adjacency", "ids", "operator", "place", "rows_of", "item_rows", "user_rows"}
OPAQUE = {"AttributeTable"}  # Users only pass these on.


def parameters(name, function):
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        position = f" at {place}" if each.kind == each.POSITIONAL_OR_KEYWORD else ""
        default = "" if each.default is each.empty else f" = {each.default!r}"
        if each.name != "self":
            yield f"{name}({'**' * (each.kind == each.VAR_KEYWORD)}{each.name}{position}{default})"


def members(name, kind):
    yield name
    own = [base for base in kind.__mro__ if base.__module__.startswith("suffuse")]
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    fields = [] if kind is suffuse.Model else fields  # They belong to the layers below.
    for member in {*fields, *(member for base in own for member in vars(base))} - INTERNAL:
        if not member.startswith("_") and not member.endswith("_request"):
            value = getattr(kind, member, None)
            yield from parameters(f"{name}.{member}", value) if callable(value) else [f"{name}.{member}"]


def interface():
    yield from OPAQUE
    for name in set(suffuse.__all__) - OPAQUE:
        yield from (members if inspect.isclass(value := getattr(suffuse, name)) else parameters)(name, value)
    for name in suffuse.estimators.__all__:
        for describe in (members, parameters):
            yield from describe(f"estimators.{name}", getattr(suffuse.estimators, name))
    root = typer.main.get_command(app)
    for name, command in {"": root, **root.commands}.items():
        for place, each in enumerate(command.params):
            for flag in each.opts + each.secondary_opts:
                yield f"suffuse {name} {flag}" + ("" if flag.startswith("-") else f" at {place}")


def test_the_interface_is_as_pinned():
    assert set(interface()) == set(PINNED.read_text().splitlines())


def test_results_keep_their_plain_attributes():
    graph = suffuse.read_graph(FIXTURES / "triangles-v1.suffuse")
    expected = [
        (graph, {"directed", "notes"}),
        (suffuse.knn_graph(np.eye(3)), {"recall"}),
        (suffuse.rank(graph, graph.nodes[0]), {"graph", "scores"}),
        (suffuse.local_pagerank(graph, graph.nodes[0]), {"graph", "scores", "rows", "work"}),
    ]
    for result, names in expected:
        assert names <= vars(result).keys()


def test_a_recommender_of_version_1_opens():
    model = suffuse.load_recommender(FIXTURES / "recommender-v1.npz")
    assert model.items == ["007", "jam", "tea"]
    assert model.parameters == {
        "item_model": "regression",
        "mode": "shared",
        "steps": 2,
        "neighbours": 100,
        "l1": 0,
        "l2": 1,
    }
    np.testing.assert_allclose(model.item_weights().toarray()[1], [0.5, 0, 0.5], atol=1e-3)
    assert model.recommend(top=1).to_frame().select("user", "item").rows() == [
        ("ann", "007"),
        ("cy", "tea"),
        ("di", "jam"),
    ]


if __name__ == "__main__":
    PINNED.write_text("\n".join(sorted(set(interface()))) + "\n")
