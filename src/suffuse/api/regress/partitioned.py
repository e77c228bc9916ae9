"""What `regress` returns on a cluster, where it stays until asked for."""

from functools import cached_property

from suffuse.api.partitioned import InParts
from suffuse.api.regress.result import Valued, value_frame
from suffuse.backends.dask.graph import PartitionedGraph
from suffuse.backends.dask.labelling import predict_parts
from suffuse.backends.dask.tables import PartitionedTable


class PartitionedRegression(Valued[PartitionedGraph], InParts):
    """As `Regression`. `nodes` and `to_frame` bring everything to the client; `write` does not.

    Examples:
        >>> from dask.distributed import Client
        >>> graph, _, table = suffuse.example()
        >>> suffuse.write_graph(graph, "edges.parquet")
        >>> known = table.select("node", "ink_3e")[::5]
        >>> with Client(processes=False, dashboard_address=None) as client:
        ...     result = suffuse.regress("edges.parquet", known, quick=True, client=client)
        ...     print(result.status_counts()["given"])
        360
    """

    @cached_property
    def _table(self) -> PartitionedTable:
        run = self._run
        made = predict_parts(run.data, run.known, run.fit.scores, run.predictor)
        return self._in_parts(made, value_frame, self._strays())
