"""`find`, and its result."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from suffuse.api.describing import Described, describe_nodes
from suffuse.api.examples import Examples, example_frame, match_examples
from suffuse.api.inputs import as_graph
from suffuse.engine.arrays import FLOAT32_BYTES, Floats, Ints
from suffuse.engine.runtime.memory import limit_of, require_memory, using_memory
from suffuse.engine.runtime.threads import run_tasks, using_threads
from suffuse.engine.search import hop_distances
from suffuse.engine.solvers.logistic import sigmoid
from suffuse.engine.walk.operator import RESULT_BYTES
from suffuse.errors import check_count, counted, show_some, warn
from suffuse.finding.huddles import lie_together
from suffuse.finding.ranking import Ranked, rank_sets
from suffuse.graph.graph import Graph
from suffuse.plots import charts
from suffuse.tables.columns import Column
from suffuse.typing import AttributesLike, ExamplesLike, GraphLike, OnlyLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Candidates:
    """The nodes that are not examples, ranked by their likeness to the examples; for each set, if there are sets.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> found = suffuse.find(graph, {"zeros": [0, 10, 20], "ones": [1, 11, 21]})
        >>> found.sets, found.scores.shape
        (['ones', 'zeros'], (1797, 2))
    """

    def __init__(self, described: Described, examples: Examples, rankings: list[Ranked]) -> None:
        self.graph: Graph = described.graph
        self._kinds, self._notes = described.kinds, described.notes
        self._examples, self._wanted = examples, described.wanted
        self._rankings = rankings

    @property
    def nodes(self) -> list[Any]:
        """The graph's nodes, in the order of the rows of `scores`."""
        return self.graph.nodes

    @property
    def sets(self) -> list[Any] | None:
        """The sets' names, or None for a plain list of examples."""
        return None if self._examples.names is None else self._examples.names.series.to_list()

    @property
    def scores(self) -> Floats:
        """For each node; nodes by sets, if there are sets. NaN marks an example, or a node that nothing speaks for."""
        scores = sigmoid(np.column_stack([each.logits for each in self._rankings]).astype(np.float64))
        return scores[:, 0] if self._examples.names is None else scores

    @property
    def attribute_kinds(self) -> dict[str, str]:
        """How each column of the attributes was read, or why it was left out."""
        return dict(self._kinds)

    def _with_sets(self, frame: pl.DataFrame, lengths: list[int]) -> pl.DataFrame:
        if self._examples.names is None:
            return frame
        return frame.insert_column(
            0, self._examples.names.take(np.repeat(np.arange(len(lengths)), lengths)).alias("set")
        )

    @property
    def evidence(self) -> pl.DataFrame:
        """source, weight: each source's share in the mix, largest first."""
        pairs = [sorted(each.influence.items(), key=lambda pair: -pair[1]) for each in self._rankings]
        frame = pl.DataFrame([pair for each in pairs for pair in each], ["source", "weight"], orient="row")
        return self._with_sets(frame, [len(each) for each in pairs])

    def recall(self, k: int = 100) -> pl.DataFrame:
        """examples, recall, degree_recall: the share of held-out examples that would be among the first `k` nodes,
        by this ranking and by degree alone. Both are null with fewer than five examples."""
        check_count("k", k)
        rows = [
            (
                len(examples),
                *(
                    np.mean(ranks <= k) if len(ranks) else None
                    for ranks in (each.held_out_ranks, each.degree_ranks)
                ),
            )
            for examples, each in zip(self._examples.linked, self._rankings, strict=True)
        ]
        schema = {"examples": pl.Int64, "recall": pl.Float64, "degree_recall": pl.Float64}
        return self._with_sets(pl.DataFrame(rows, schema, orient="row"), [1] * len(rows))

    def _order(self, position: int, top: int | None) -> Ints:
        logits, given = self._rankings[position].logits, self._examples.given[position]
        silent = np.isnan(logits)
        order = (
            pl.Series(np.where(silent, np.inf, -logits)).arg_sort().to_numpy()[: len(logits) - silent.sum()]
        )
        silent[given] = False
        if self._wanted is not None:
            silent &= np.isin(np.arange(len(silent)), self._wanted)
        last = np.flatnonzero(silent)
        if len(last) and (
            top is None or top > len(order)
        ):  # Those nearest an example still come first among them.
            adjacency = self.graph.adjacency
            hops = hop_distances(adjacency.indptr, adjacency.indices, given)[last]
            order = np.append(order, last[np.lexsort((hops, hops < 0))])
        return order[:top]

    def _table(self, top: int | None) -> pl.DataFrame:
        count = len(self._rankings) * min(self.graph.n_nodes, top or self.graph.n_nodes)
        require_memory(
            RESULT_BYTES * count, f"A table of {count:,} rows", "Take only the first of each set, with `top`."
        )
        orders = run_tasks(lambda position: self._order(position, top), range(len(self._rankings)))
        logits = np.concatenate(
            [each.logits[order] for each, order in zip(self._rankings, orders, strict=True)]
        )
        columns = {
            "node": self.graph.ids.take(np.concatenate(orders)),
            "rank": np.concatenate([np.arange(1, len(order) + 1) for order in orders]),
            "score": pl.Series(sigmoid(logits.astype(np.float64)), nan_to_null=True),
        }
        return self._with_sets(pl.DataFrame(columns), [len(order) for order in orders])

    def to_frame(self) -> pl.DataFrame:
        """node, rank, score: best first, after a column `set` if there are sets. Nodes that nothing speaks for come
        last, and have no score. A score orders nodes, and is no probability."""
        return self._table(None)

    def top(self, count: int) -> pl.DataFrame:
        """The first rows of `to_frame`, for each set."""
        check_count("count", count)
        return self._table(count)

    def plot(self) -> "Figure":
        """Held-out recall against the length of the list, over all sets, beside that of degree alone."""
        ours = np.concatenate([each.held_out_ranks for each in self._rankings])
        degree = np.concatenate([each.degree_ranks for each in self._rankings])
        return charts.page(
            lambda axes: charts.recall(axes, {"find": ours, "degree alone": degree}, self.graph.n_nodes)
        )

    def __repr__(self) -> str:
        examples = counted(sum(map(len, self._examples.linked)), "example")
        sets = "" if self._examples.names is None else f" in {counted(len(self._rankings), 'set')}"
        return f"Candidates({counted(self.graph.n_nodes, 'node')}, {examples}{sets})"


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
        rankings = rank_sets(described.unlabelled(seed), found.linked, quick=quick)
        _warn_of_huddles(described.graph, found, rankings)
        return Candidates(described, found, rankings)
