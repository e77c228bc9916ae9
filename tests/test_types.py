"""What an editor or a type checker makes of a user's program."""

import inspect
import re
import typing

import pytest
from mypy import api

import suffuse

RIGHT = """
import numpy as np
import polars as pl
import suffuse
from suffuse.typing import Client

def program(client: Client) -> float:
    graph = suffuse.read_graph("edges.csv", directed=False)
    result = suffuse.classify(graph, {"a": 1, "b": [1, 2]}, method="ppr", damping=0.9)
    suffuse.classify(np.eye(3), pl.DataFrame()).explain("a")
    suffuse.classify("edges.csv", "labels.csv", client=client).write("out")
    suffuse.rank(suffuse.read_graph("edges.csv", client=client), {"a": 0.5}).write("out")
    suffuse.cluster_each(graph, ["a", 2], max_size=3)[0].conductance
    suffuse.estimators.DiffusionClassifier(steps=3)
    return result.scores[0, 0] + suffuse.info(graph)["nodes"]
"""
WRONG = [
    'suffuse.clasify("e", "l")',
    'suffuse.classify(3, "l")',
    "suffuse.embed(3.0)",
    'suffuse.classify("e", "l", dampin=0.5)',
    'suffuse.classify("e", "l").scroes',
    'suffuse.read_graph("e").n_node',
    'suffuse.rank("e", "a").tops',
    'suffuse.audit("e", "l").suspect',
    'suffuse.cluster("e").node',
    'suffuse.recommend("i").frame',
    'suffuse.info("e")["node"]',
]


@pytest.mark.slow
def test_mypy_accepts_right_calls_and_catches_wrong_ones(write, tmp_path):
    path = write("program.py", RIGHT + "\n".join(WRONG))
    out = api.run([str(path)])[0]  # It shares the cache of the check of the source.
    first = RIGHT.count("\n") + 1
    assert set(map(int, re.findall(r"program.py:(\d+): error", out))) == set(range(first, first + len(WRONG)))


@pytest.mark.parametrize("name", [name for name in suffuse.__all__ if name.islower()])
def test_signatures_are_concrete_and_overloads_list_every_option(name):
    signature = inspect.signature(function := getattr(suffuse, name))
    assert typing.Any not in [
        signature.return_annotation,
        *(each.annotation for each in signature.parameters.values()),
    ]
    for overload in typing.get_overloads(function):
        *named, options = inspect.signature(overload).parameters.values()
        listed = typing.get_args(options.annotation)[0].__annotations__
        assert {*listed, *(each.name for each in named)} == set(signature.parameters)
