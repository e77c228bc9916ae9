"""Learning on graphs by diffusion. Names load on first use, so that importing costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from suffuse.errors import InputError, SuffuseWarning

if TYPE_CHECKING:
    from suffuse.api.auditing import Audit, audit
    from suffuse.api.classifications import Classification
    from suffuse.api.classifying import classify
    from suffuse.api.clustering import Cluster, cluster, cluster_each, conductance, refine
    from suffuse.api.describing import info
    from suffuse.api.embedding import eigenpairs, embed, local_eigenvectors
    from suffuse.api.embeddings import Embedding, load_embedding
    from suffuse.api.evaluating import evaluate, signature, walk_length_bound
    from suffuse.api.files import read_graph, read_labels, write_graph
    from suffuse.api.interactions import read_interactions
    from suffuse.api.linking import evaluate_links, links
    from suffuse.api.partitioned import PartitionedClassification, PartitionedRanking
    from suffuse.api.points import NeighbourGraph, densify, knn_graph, read_points
    from suffuse.api.profiling import Profile, profile
    from suffuse.api.pushing import CutGraph, LocalPageRank, cut_graph, local_pagerank
    from suffuse.api.ranking import Ranking, rank
    from suffuse.api.recommending import (
        Recommendations,
        Recommender,
        evaluate_recommender,
        fit_recommender,
        load_recommender,
        recommend,
    )
    from suffuse.distributed.graph import PartitionedGraph
    from suffuse.graph.graph import Graph
    from suffuse.io.interactions import Interactions
    from suffuse.io.points import Points

__version__ = "0.1.0"
__all__ = [
    "Audit",
    "Classification",
    "Cluster",
    "CutGraph",
    "Embedding",
    "Graph",
    "InputError",
    "Interactions",
    "LocalPageRank",
    "NeighbourGraph",
    "PartitionedClassification",
    "PartitionedGraph",
    "PartitionedRanking",
    "Points",
    "Profile",
    "Ranking",
    "Recommendations",
    "Recommender",
    "SuffuseWarning",
    "audit",
    "classify",
    "cluster",
    "cluster_each",
    "conductance",
    "cut_graph",
    "densify",
    "eigenpairs",
    "embed",
    "evaluate",
    "evaluate_links",
    "evaluate_recommender",
    "fit_recommender",
    "info",
    "knn_graph",
    "links",
    "load_embedding",
    "load_recommender",
    "local_eigenvectors",
    "local_pagerank",
    "profile",
    "rank",
    "read_graph",
    "read_interactions",
    "read_labels",
    "read_points",
    "recommend",
    "refine",
    "signature",
    "walk_length_bound",
    "write_graph",
]
_MODULES = {
    "api.auditing": ["Audit", "audit"],
    "api.classifications": ["Classification"],
    "api.classifying": ["classify"],
    "api.clustering": ["Cluster", "cluster", "cluster_each", "conductance", "refine"],
    "api.describing": ["info"],
    "api.embedding": ["eigenpairs", "embed", "local_eigenvectors"],
    "api.embeddings": ["Embedding", "load_embedding"],
    "api.evaluating": ["evaluate", "signature", "walk_length_bound"],
    "api.files": ["read_graph", "read_labels", "write_graph"],
    "api.interactions": ["read_interactions"],
    "api.linking": ["evaluate_links", "links"],
    "api.partitioned": ["PartitionedClassification", "PartitionedRanking"],
    "api.points": ["NeighbourGraph", "densify", "knn_graph", "read_points"],
    "api.profiling": ["Profile", "profile"],
    "api.pushing": ["CutGraph", "LocalPageRank", "cut_graph", "local_pagerank"],
    "api.ranking": ["Ranking", "rank"],
    "api.recommending": [
        "Recommendations",
        "Recommender",
        "evaluate_recommender",
        "fit_recommender",
        "load_recommender",
        "recommend",
    ],
    "distributed.graph": ["PartitionedGraph"],
    "graph.graph": ["Graph"],
    "io.interactions": ["Interactions"],
    "io.points": ["Points"],
}


def __getattr__(name: str) -> Any:
    if name == "estimators":
        return import_module("suffuse.estimators")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"suffuse.{module}"), name)
    raise AttributeError(f"module 'suffuse' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
