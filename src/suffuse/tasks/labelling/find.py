"""`find`, and its result."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl

from suffuse.assess.evidence import evidence_of
from suffuse.assess.explanation import ATTRIBUTES
from suffuse.assess.influence import Counterfactuals
from suffuse.assess.reasons import EXAMPLES, Reasoner, StackLogOdds
from suffuse.dataset.building import build_dataset
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.graphs import refuse_partitioned
from suffuse.dataset.inputs import Inputs
from suffuse.dataset.nodes import NO_EXAMPLES, Examples
from suffuse.dataset.positives import Positives
from suffuse.dataset.training import TrainingSet
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import FLOAT32_BYTES, Floats, Ints
from suffuse.engine.fitting.logistic import sigmoid
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import RESULT_BYTES
from suffuse.engine.search import hop_distances
from suffuse.engine.threads import run_tasks
from suffuse.errors import InputError, check_count, counted, show, show_some, warn
from suffuse.features.attributes import require_meaning
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, end_to_end
from suffuse.graph.spelling import find_rows
from suffuse.learn.folds import HeldOut
from suffuse.learn.methods.finder import Finder, apply_rankings, for_each_set
from suffuse.learn.model import Learnt
from suffuse.learn.relations import with_edge_feature
from suffuse.learn.settings import Settings
from suffuse.learn.stack.sources import Stack
from suffuse.read.columns import Column
from suffuse.read.files import PathLike, given
from suffuse.read.nodes.label_table import LabelChoices
from suffuse.tasks.joining import joined
from suffuse.tasks.labelling.results import Summarised, attributes_line, evidence_line
from suffuse.tasks.labelling.review import MOST_CARDS, Review, Surroundings
from suffuse.typing import AttributesLike, ExamplesLike, GraphLike, NodesLike, OnlyLike, TextModelLike
from suffuse.write import charts
from suffuse.write.files import check_output
from suffuse.write.pages import Block

_USUAL_K = 100  # a list that one person can look through
_MOST_SETS = 30  # on one page
_PARTS_NAMED = 12  # in the explanation of a node
_LEAST_EXAMPLES, _MOST_EXAMPLES = 8, 2000  # Fewer may be joined by chance, and more cover their set anyway.
_POOL, _DRAWS = 3, 10  # best candidates for each example, and draws from them
_JOINED, _BEYOND_CHANCE = 0.6, 0.35  # shares of the examples; see `bias.py find`


def _log_odds_of(_: int, data: Dataset, stack: Stack) -> StackLogOdds:
    return StackLogOdds(stack, data)


class Candidates(Summarised):
    """The nodes that are not examples, ranked by their likeness to the examples; for each set, if there are sets.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> found = suffuse.find(graph, {"zeros": [0, 10, 20], "ones": [1, 11, 21]})
        >>> found.sets, found.scores.shape
        (['ones', 'zeros'], (1797, 2))
    """

    def __init__(self, data: Dataset, model: Learnt, logits: list[Floats], warnings: list[str]) -> None:
        self._warnings = warnings
        assert data.examples is not None
        self.graph: Graph = data.graph
        self._data = data
        self._examples = data.examples
        self._model = model
        self._rankings = model.rankings
        self._logits = logits

    def save(self, path: PathLike) -> None:
        """Write what was learnt as an .npz file, from which `load_model` ranks the nodes of other graphs."""
        self._model.save(path)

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
        scores = sigmoid(np.column_stack(self._logits).astype(np.float64))
        return scores[:, 0] if self._examples.names is None else scores

    @property
    def attribute_kinds(self) -> dict[str, str]:
        """How each column of the attributes was read, or why it was left out."""
        return dict(self._data.kinds)

    def _with_sets(self, frame: pl.DataFrame, lengths: list[int]) -> pl.DataFrame:
        if self._examples.names is None:
            return frame
        return frame.insert_column(
            0, self._examples.names.take(np.repeat(np.arange(len(lengths)), lengths)).alias("set")
        )

    @property
    def evidence(self) -> pl.DataFrame:
        """source, weight: each source's share in the mix, largest first."""
        pairs = [sorted(each.stack.influence.items(), key=lambda pair: -pair[1]) for each in self._rankings]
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
        logits, given = self._logits[position], self._examples.given[position]
        silent = np.isnan(logits)
        order = (
            pl.Series(np.where(silent, np.inf, -logits)).arg_sort().to_numpy()[: len(logits) - silent.sum()]
        )
        silent[given] = False
        if self._data.wanted is not None:
            silent &= np.isin(np.arange(len(silent)), self._data.wanted)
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
        logits = np.concatenate([each[order] for each, order in zip(self._logits, orders, strict=True)])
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

    def _log_odds(self) -> Iterator[StackLogOdds]:
        for ranking, examples in zip(self._rankings, self._examples.linked, strict=True):
            stack = ranking.stack
            yield from for_each_set(
                partial(_log_odds_of, stack=stack), stack.features[0], self._data, [examples]
            )

    def _reviews(self, top: int) -> Iterator[Review]:
        check_count("top", top)
        for position, log_odds in enumerate(self._log_odds()):
            logits, examples = self._logits[position], self._examples.given[position]
            rows = (order := self._order(position, top))[~np.isnan(logits[order])]
            entries = Reasoner(self._data, log_odds, examples, EXAMPLES).entries(rows)
            chances = np.nan_to_num(sigmoid(logits.astype(np.float64)))
            chances[examples] = 1
            reasons = [each.reasons for each in entries]
            events = evidence_of(self.graph, rows, reasons, chances.take, self._model.edges)
            around = Surroundings(self.graph, rows, entries, examples, examples[:0])
            yield around.review("score", chances[rows], EXAMPLES, events)

    def review(self, top: int = 100) -> pl.DataFrame:
        """node, rank, score, reason_1 to reason_3, linked, evidence: the first nodes, as in `Classification.review`."""
        tables = [each.to_frame() for each in self._reviews(top)]
        return self._with_sets(end_to_end(tables), list(map(len, tables)))

    def write_review(self, path: PathLike, top: int | None = None, *, join: bool = False) -> None:
        """Write that list, by default of 100, as one self-contained HTML page. `join` adds the attributes."""
        check_output(path, "review")
        names, sections = self.sets or ["the examples"], dict[str, list[Block]]()
        shown = names[:_MOST_SETS]
        for name, review in zip(shown, self._reviews(top or _USUAL_K), strict=False):
            own = self.with_own_columns(review.listed)[:, 1:] if join else None
            sections[f"Most like {name}"] = review.blocks(own, MOST_CARDS // len(shown))
        if len(shown) < len(names):
            sections["Left out"] = [
                f"This page shows {len(shown)} of the {len(names):,} sets. The table has them all."
            ]
        query = self._model.method.parameters.get("query")
        title = f"Nodes most like {show(query) if query else 'the examples'}"
        self._page(title, sections, list(self._answer(top, None))).write(path)

    def explain(self, node: NodesLike) -> pl.DataFrame:
        """explained, source, detail, share: what each source adds to a node's log odds, beside a typical node's."""
        rows, tables = find_rows(self.graph.ids, node, "node"), []
        for log_odds in self._log_odds():
            parts: list[tuple[Any, ...]] = [
                (at, name, None, share)
                for name, shares in log_odds.by_source(rows).items()
                for at, share in enumerate(shares)
                if share
            ]
            if log_odds.attributes is not None:
                found = log_odds.of_attributes(rows, Counterfactuals(log_odds.attributes, self._data))
                parts += [
                    (at, ATTRIBUTES, words.text, each.size)
                    for at, effects in enumerate(found)
                    for each in effects
                    if (words := each.words())
                ]
            schema = {"at": pl.Int64, "source": pl.String, "detail": pl.String, "share": pl.Float64}
            table = pl.DataFrame(parts, schema, orient="row").sort(
                "at", -pl.col("share").abs(), maintain_order=True
            )
            table = table.group_by("at", maintain_order=True).head(_PARTS_NAMED)
            tables.append(
                table.drop("at").insert_column(0, self.graph.ids.take(rows[table["at"]]).alias("explained"))
            )
        return self._with_sets(end_to_end(tables), list(map(len, tables)))

    def join(self, frame: Any, *, node_column: Column | None = None) -> Any:
        """A table of your own, in its order, with `rank` and `score` as new columns; or a pair for each set."""
        columns = {"node": self.graph.ids.series}
        for position, ending in enumerate([f"_{name}" for name in self.sets or ()] or [""]):
            order = self._order(position, None)
            ranks = np.full(self.graph.n_nodes, np.nan)
            ranks[order] = np.arange(1, len(order) + 1)
            columns[f"rank{ending}"] = pl.Series(ranks, nan_to_null=True).cast(pl.Int64)
            columns[f"score{ending}"] = pl.Series(
                sigmoid(self._logits[position].astype(np.float64)), nan_to_null=True
            )
        return joined(frame, node_column, self._data, pl.DataFrame(columns), np.arange(self.graph.n_nodes))

    def _reading(self) -> Iterator[str]:
        sets = "" if self.sets is None else f" in {counted(len(self._rankings), 'set')}"
        query, count = self._model.method.parameters.get("query"), sum(map(len, self._examples.linked))
        taught = [counted(count, "example") + sets] if count else []
        yield f"Learnt from {' and '.join([*taught, *([f'the query {show(query)}'] if query else [])])}"
        yield from self._data.notes
        if self._data.kinds:
            yield attributes_line(self._data)

    def _answer(self, top: int | None, label: Hashable | None) -> Iterator[str]:
        recall = self.recall(k := top or max(1, min(_USUAL_K, self.graph.n_nodes // 5)))
        if (few := recall["recall"].null_count()) == len(recall):
            yield (
                "That is too few examples to learn a mix or to measure recall, so a fixed walk was used."
                if recall["examples"].sum()
                else "With no examples, there is no recall to measure."
            )
            return
        ours, degree = recall.select("recall", "degree_recall").mean().row(0)
        mean = ", mean over the sets" if self.sets else ""
        chance = min(1, k / max(1, self._data.n_wanted - recall["examples"].sum() / len(recall)))
        yield f"Held-out recall at {k:,}{mean}: {ours:.1%}; by degree alone: {degree:.1%}; by chance: {chance:.1%}"
        if few:
            yield f"A fixed walk was used for {counted(few, 'set')} with too few examples."

    def _details(self) -> Iterator[str]:
        weights = pl.col("weight").sum() / len(self._rankings)
        yield evidence_line(self.evidence.group_by("source", maintain_order=True).agg(weights))

    def plot(self) -> charts.Figure:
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


def _joined_shares(adjacency: Adjacency, rows: Ints) -> Floats:
    """In the largest piece that edges among these rows hold together; and round any one of them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    neighbours = [adjacency.indices[adjacency.indptr[row] : adjacency.indptr[row + 1]] for row in rows]
    sources = np.repeat(np.arange(len(rows)), list(map(len, neighbours)))
    targets = np.concatenate(neighbours)
    inside = np.isin(targets, rows)
    ends = sources[inside], np.searchsorted(rows, targets[inside])
    pieces = connected_components(coo_array((np.ones(inside.sum()), ends), shape=(len(rows),) * 2))[1]
    return np.array([np.bincount(pieces).max(), 1 + np.bincount(ends[0], minlength=1).max()]) / len(rows)


def examples_are_clustered(adjacency: Adjacency, examples: Ints, logits: Floats) -> bool:
    """Random members of a tight group are joined too; but then so are as many of the nodes that are most like them."""
    if (
        not _LEAST_EXAMPLES <= len(examples) <= _MOST_EXAMPLES
        or (own := _joined_shares(adjacency, examples))[0] < _JOINED
    ):
        return False
    count = min(_POOL * len(examples), len(logits) - len(examples))
    pool = np.union1d(examples, np.argpartition(np.nan_to_num(-logits, nan=np.inf), count)[:count])
    rng = np.random.default_rng(0)
    draws = (np.sort(rng.choice(pool, len(examples), replace=False)) for _ in range(_DRAWS))
    return bool(
        (own > np.mean([_joined_shares(adjacency, each) for each in draws], axis=0) + _BEYOND_CHANCE).any()
    )


def _warn_if_clustered(graph: Graph, examples: Examples, logits: list[Floats]) -> None:
    pairs = zip(examples.linked, logits, strict=True)
    if clustered := np.flatnonzero(
        [examples_are_clustered(graph.adjacency, rows, each) for rows, each in pairs]
    ).tolist():
        whose = "" if examples.names is None else f" of {show_some(examples.names.take(np.array(clustered)))}"
        warn(
            f"The examples{whose} lie together, as if they were gathered by following links. Members that lie "
            "elsewhere will be found far less often than the held-out recall says. Add examples from other places."
        )


def find(
    graph: GraphLike | None,
    examples: ExamplesLike | None = None,
    attributes: AttributesLike | None = None,
    *,
    query: str | None = None,
    set_column: Column | None = None,
    label_time: Literal[False] | None = None,
    only: OnlyLike | None = None,
    quick: bool = False,
    text_model: TextModelLike = None,
    seed: int = 0,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Candidates:
    """Rank all other nodes by their likeness to examples of one kind.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        examples: Ids, or a path to a list of them. For several sets: a mapping from set to ids, or a frame or file
            of nodes and sets.
        attributes: Tables or a matrix about the nodes, as `classify` takes them.
        query: A phrase that says what to find, in a column of text among the attributes. Examples are then optional.
        set_column: The column of `examples` that names the sets.
        label_time: False ignores the dates of the examples. Beside edges with times, they are otherwise refused.
        only: The nodes that matter, as ids, a path or a frame. The others are walked through, and not reported.
        quick: Use only short walks and the attributes: the least work that is still good.
        text_model: The sentence encoder, as in `classify`.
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
    inputs = Inputs(
        graph,
        None,
        attributes,
        LabelChoices(label_time=label_time),
        examples=examples,
        set_column=set_column,
        only=only,
        text_model=text_model,
        seed=seed,
        needs_labels=False,
    )
    refuse_partitioned(graph)
    if examples is None and query is None:
        raise InputError("Give at least one example; or, for texts, a `query`.")
    if query is not None and not (isinstance(query, str) and query.strip()):
        raise InputError(f"`query` must be some words; got {show(query)}.")
    settings = Settings(Finder, given({"quick": quick}), threads=threads, memory=memory)
    with settings.applied():
        data = build_dataset(inputs, settings)
        if query is not None:
            require_meaning(data, "query")
            data = replace(
                data, examples=data.examples or NO_EXAMPLES, choices=data.choices | {"reads_meaning": True}
            )
        assert data.examples is not None
        if query is not None and data.examples.names is not None:
            raise InputError("A `query` goes with one set of examples, and these are several.")
        sets, n_nodes = data.examples.linked, data.walk.n_nodes
        job = f"Ranking {counted(n_nodes, 'node')} for {counted(len(sets), 'set')}"
        require_memory((FLOAT32_BYTES * len(sets) + 3 * RESULT_BYTES) * n_nodes, job)
        data, edges = with_edge_feature(data)
        assert data.examples is not None
        finder = Finder(quick or None, data.examples.names is not None, query)
        rankings, logits = zip(*finder.fit_sets(data, sets), strict=True)
        _warn_if_clustered(data.graph, data.examples, list(logits))
        training = TrainingSet.of_examples(data, data.examples)
        none = HeldOut(Positives.at(sets[0][:0]), np.empty((0, 1)))
        return Candidates(
            data,
            Learnt(finder, None, None, edges, None, none, seed, training, rankings),
            list(logits),
            settings.warnings,
        )


def found_by(model: Learnt, data: Dataset, warnings: list[str]) -> Candidates:
    """Rank with a saved model, from the dataset's examples or else from the model's own."""
    names = model.training.classes
    if data.examples is None:
        given = [data.target.rows[members] for members in data.target.values.T]
        examples = Examples(Ids(names), given, [rows[data.walk.degrees_of(rows) > 0] for rows in given])
    else:
        examples = data.examples
    own = (
        examples.names.series.cast(pl.String).to_list() if examples.names else names.cast(pl.String).to_list()
    )
    saved = names.cast(pl.String).to_list()
    if len(own) != len(examples.given) or not set(own) <= set(saved):
        raise InputError(
            f"The model ranks for the sets {show_some(saved, 20)}. Give examples of those, or fit again."
        )
    kept = [at for at, rows in enumerate(examples.linked) if len(rows) or "query" in model.method.parameters]
    if not kept:
        raise InputError("None of the model's examples is in an edge of this graph. Give some of its own.")
    has_names = model.method.parameters["named_sets"] and examples.names
    examples = Examples(
        Ids(examples.names.take(np.array(kept))) if has_names and examples.names else None,
        [examples.given[at] for at in kept],
        [examples.linked[at] for at in kept],
    )
    rankings = tuple(model.rankings[saved.index(own[at])] for at in kept)
    data = replace(data, examples=examples)
    training = TrainingSet.of_examples(data, examples)
    logits = apply_rankings(data, examples.linked, rankings)
    return Candidates(data, replace(model, rankings=rankings, training=training), logits, warnings)
