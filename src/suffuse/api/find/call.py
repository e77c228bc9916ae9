"""`find`."""

import numpy as np

from suffuse.api.describing import describe_nodes
from suffuse.api.examples import Examples, example_frame, match_examples
from suffuse.api.find.result import Candidates
from suffuse.api.inputs import as_graph
from suffuse.engine.arrays import FLOAT32_BYTES
from suffuse.engine.runtime.memory import limit_of, require_memory, using_memory
from suffuse.engine.runtime.threads import using_threads
from suffuse.engine.walk.operator import RESULT_BYTES
from suffuse.errors import check_count, counted, show_some, warn
from suffuse.finding.huddles import lie_together
from suffuse.finding.ranking import Ranked, rank_sets
from suffuse.graph.graph import Graph
from suffuse.tables.columns import Column
from suffuse.typing import AttributesLike, ExamplesLike, GraphLike, OnlyLike


def _warn_of_huddles(graph: Graph, examples: Examples, rankings: list[Ranked]) -> None:
    pairs = zip(examples.linked, rankings, strict=True)
    if huddled := np.flatnonzero(
        [lie_together(graph.adjacency, rows, each.logits) for rows, each in pairs]
    ).tolist():
        whose = "" if examples.names is None else f" of {show_some(examples.names.take(np.array(huddled)))}"
        warn(
            f"The examples{whose} lie together, as if they were gathered by following links. Members that lie "
            "elsewhere will be found far less often than the held-out recall says. Add examples from other places."
        )


def find(
    graph: GraphLike,
    examples: ExamplesLike,
    attributes: AttributesLike | None = None,
    *,
    set_column: Column | None = None,
    only: OnlyLike | None = None,
    quick: bool = False,
    seed: int = 0,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Candidates:
    """Rank all other nodes by their likeness to examples of one kind.

    Args:
        graph: A `Graph`, a path, a frame or an array of edges, a matrix, or a NetworkX, igraph or PyTorch Geometric
            graph.
        examples: Ids, or a path to a list of them. For several sets: a mapping from set to ids, or a frame or file
            of nodes and sets.
        attributes: A path or a frame with a column of ids, the result of `read_attributes`, a NetworkX graph, or a
            matrix with rows in the order of `graph.nodes`.
        set_column: The column of `examples` that names the sets.
        only: The nodes that matter, as ids, a path or a frame. The others are walked through, and not reported.
        quick: Use only short walks and the attributes: the least work that is still good.
        seed: The random seed.
        threads: The thread count; by default, all cores.
        memory: A limit for the whole process, such as "6GB".

    Returns:
        The other nodes, best first.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> found = suffuse.find(graph, [7, 17, 27, 43, 44, 52])
        >>> found.top(3).columns
        ['node', 'rank', 'score']
    """
    check_count("seed", seed, least=0)
    with using_threads(threads), using_memory(limit_of(memory)):
        graph = as_graph(graph)
        frame = example_frame(examples, graph.ids, set_column)
        described = describe_nodes(
            graph, attributes, [set_column] if isinstance(set_column, str) else [], keep_blanks=False
        ).limited_to(only)
        walk = described.graph.operator
        found = match_examples(frame, described.graph.ids, walk.degrees)
        job = f"Ranking {counted(walk.n_nodes, 'node')} for {counted(len(found.linked), 'set')}"
        require_memory((FLOAT32_BYTES * len(found.linked) + 3 * RESULT_BYTES) * walk.n_nodes, job)
        described = described.trusted_for(found.linked, seed)
        rankings = rank_sets(data := described.unlabelled(seed), found.linked, quick=quick)
        _warn_of_huddles(described.graph, found, rankings)
        return Candidates(described, found, rankings, data, quick)
