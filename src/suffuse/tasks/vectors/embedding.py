"""An embedding: its vectors and codes, search and partitions, new nodes, and its files."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.graphs import as_graph
from suffuse.engine.arrays import Array, Floats, inverse_lengths, unit_rows
from suffuse.engine.threads import multiply, serial_blas
from suffuse.errors import InputError, check_count, counted, show, warn
from suffuse.features.factors import place_rows
from suffuse.graph.ids import Ids, join_series
from suffuse.graph.numbering import encode
from suffuse.graph.spelling import find_rows
from suffuse.learn.metrics import conductances
from suffuse.read.files import PathLike, extension_of, parsing
from suffuse.tasks.vectors.maps import flatten, sample_rows
from suffuse.typing import GraphLike, Node
from suffuse.write import charts
from suffuse.write.archives import ids_as_array, ids_of_array, read_archive, write_archive
from suffuse.write.files import check_output
from suffuse.write.tables import write_table, write_word2vec

WORD = 64  # bits
_ROUNDS = 50  # as in Gong and Lazebnik
_FITTED_ROWS = 20_000  # plenty for a rotation of 64 columns


def fit_projection(vectors: Floats, bits: int, rng: np.random.Generator) -> Floats:
    """A matrix whose last row is an offset. Each word has a rotation of its own."""
    sample = unit_rows(vectors[np.sort(rng.permutation(len(vectors))[:_FITTED_ROWS])])
    centre, words = sample.mean(axis=0), []
    sample = sample - centre
    with serial_blas():
        axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, : max(WORD, bits)]
        sample = sample @ axes
        for _ in range(bits // WORD):
            pull = rng.standard_normal((axes.shape[1], WORD), np.float32)
            for _ in range(_ROUNDS):
                left, _, right = np.linalg.svd(pull, full_matrices=False)
                pull = sample.T @ np.sign(sample @ (left @ right))
            words.append(axes @ left @ right)
    return np.vstack([projection := np.hstack(words), -centre @ projection])


def encode_vectors(vectors: Floats, projection: Floats) -> Array:
    """Rows of uint64 words."""
    signs = multiply(unit_rows(vectors), projection[:-1]) > -projection[-1]
    return np.packbits(signs, axis=1, bitorder="little").view("<u8")


def agreement(codes: Array, row: int) -> Floats:
    """From 1 for the same code as `row` to -1 for the opposite one."""
    return 1 - 2 * np.bitwise_count(codes ^ codes[row]).sum(axis=1) / (WORD * codes.shape[1])


@dataclass(frozen=True, eq=False, repr=False)
class Embedding:
    """`vectors` has a row for each of `nodes`.

    `step_weights` are the learnt weights of the walk lengths: from 1 on for the "linear" `transform`, and from 0 on
    for "log". `codes` are the rows' bits in uint64 words, if bits were asked for. `eigenvalues` are those of the
    lazy walk for a diffusion map, and x'Lx for local eigenvectors, whose shifts are `gammas`.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> suffuse.embed(graph, dim=16).similar(42, top=3).height
        3
    """

    ids: Ids
    vectors: Floats
    method: str
    transform: str | None = None
    step_weights: Floats | None = None
    eigenvalues: Floats | None = None
    projection: Floats | None = None
    gammas: Floats | None = None

    @cached_property
    def nodes(self) -> list[Any]:
        """The ids, in the order of the rows of `vectors`."""
        return self.ids.series.to_list()

    @cached_property
    def codes(self) -> Array | None:
        """The rows' bits in uint64 words, or None."""
        return None if self.projection is None else encode_vectors(self.vectors, self.projection)

    @cached_property
    def _inverse_lengths(self) -> Floats:
        return inverse_lengths(self.vectors)

    def to_frame(self) -> pl.DataFrame:
        """node, x0, x1, ...; or, with codes, node and the code's words in hexadecimal."""
        if self.codes is None:
            values = pl.DataFrame({f"x{index}": column for index, column in enumerate(self.vectors.T)})
        else:
            values = pl.DataFrame({"code": [row.tobytes().hex() for row in self.codes.astype(">u8")]})
        return values.insert_column(0, self.ids.series.alias("node"))

    def similar(self, node: Node, *, top: int = 10) -> pl.DataFrame:
        """node, similarity: the `top` other nodes by cosine or, with codes, by agreeing bits scaled to -1 to 1."""
        check_count("top", top)
        row = int(find_rows(self.ids, [node], "node")[0])
        if self.codes is None:
            scores = (
                np.einsum("ij,j->i", self.vectors, self.vectors[row])
                * self._inverse_lengths
                * self._inverse_lengths[row]
            )
        else:
            scores = agreement(self.codes, row)
        scores[row], top = -np.inf, min(top, len(scores) - 1)
        near = np.flatnonzero(scores >= np.partition(scores, -top)[-top])
        near = near[np.argsort(-scores[near], kind="stable")[:top]]
        return pl.DataFrame(
            {"node": self.ids.take(near), "similarity": scores[near].astype(np.float64).round(6).clip(-1, 1)}
        )

    def partition(self, graph: GraphLike, clusters: int, *, seed: int = 0) -> pl.DataFrame:
        """node, cluster, conductance: k-means on the vectors, and each cluster's conductance in `graph`."""
        from sklearn.cluster import KMeans

        graph = as_graph(graph)
        check_count("clusters", clusters, most=graph.n_nodes)
        check_count("seed", seed, least=0, most=2**32 - 1)
        with serial_blas():
            found = KMeans(clusters, n_init=3, random_state=seed).fit_predict(
                self.vectors[find_rows(self.ids, graph.nodes, "node")]
            )
        _, firsts, groups = np.unique(found, return_index=True, return_inverse=True)
        groups = firsts.argsort().argsort()[groups]
        return pl.DataFrame(
            {
                "node": graph.ids.series,
                "cluster": groups,
                "conductance": conductances(graph.adjacency, groups)[groups],
            }
        )

    def extend(self, graph: GraphLike) -> "Embedding":
        """Add the nodes of `graph` that have no row yet, each at the weighted mean of its neighbours. No row moves."""
        graph = as_graph(graph)
        rows = self.ids.find(graph.ids.series)
        if not (known := rows >= 0).any():
            raise InputError(
                f"No node of this graph, such as {show(graph.ids.series[0])}, is in the embedding."
            )
        placed, stranded = place_rows(graph.adjacency, np.flatnonzero(known), self.vectors[rows[known]])
        if stranded:
            warn(
                f"Rows of zeros were given to {counted(stranded, 'new node')} with no path to an embedded one."
            )
        ids, positions = encode(join_series([self.ids.series, graph.ids.series.filter(~known)]))
        return replace(
            self, ids=ids, vectors=np.vstack([self.vectors, placed[~known]])[np.argsort(positions)]
        )

    def save(self, path: PathLike) -> None:
        """As `.npz` for `load_embedding`, as word2vec text for `.vec`, or as a table."""
        check_output(path, "embedding")
        if extension_of(path) == "npz":
            arrays = {
                name: getattr(self, name)
                for name in ("vectors", "step_weights", "eigenvalues", "gammas", "projection", "codes")
            }
            description = {"method": self.method, "transform": self.transform}
            write_archive(path, "embedding", description, {"ids": ids_as_array(self.ids, path)} | arrays)
        elif extension_of(path) == "vec":
            write_word2vec(replace(self, projection=None).to_frame(), path)
        else:
            write_table(self.to_frame(), path)

    def plot(self) -> charts.Figure:
        """The first two coordinates of a diffusion map or of local vectors; otherwise t-SNE on a sample."""
        if self.method in ("diffusion-map", "local"):
            points = flatten(self.vectors[:, :2])
            title = "The first two coordinates"
        else:
            points = flatten(self.vectors[sample_rows(len(self.vectors), 0)])
            title = f"Map of {counted(len(points), 'node')}"
        return charts.page(lambda axes: charts.scatter(axes, points, title), size=(6, 5))

    def __repr__(self) -> str:
        method = self.method + (f", {self.transform} transform" if self.transform else "")
        return f"Embedding({counted(len(self.ids), 'node')}, {counted(self.vectors.shape[1], 'dimension')}, {method})"


def load_embedding(path: PathLike) -> Embedding:
    """Open an embedding that `Embedding.save` or `suffuse embed` wrote as `.npz`.

    Args:
        path: The file.

    Returns:
        The embedding.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> suffuse.embed(graph, dim=8).save("vectors.npz")
        >>> suffuse.load_embedding("vectors.npz").vectors.shape
        (1797, 8)
    """
    description, arrays = read_archive(path, "embedding")
    with parsing(path, "Suffuse embedding"):
        arrays.pop("codes", None)
        embedding = Embedding(ids_of_array(arrays.pop("ids")), **description, **arrays)
        if embedding.vectors.ndim != 2 or len(embedding.vectors) != len(embedding.ids):
            raise ValueError("its vectors do not match its ids")
    return embedding
