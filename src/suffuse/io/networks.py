"""GraphML, GEXF, GML and node-link JSON, through NetworkX."""

import io
import json
import re
from collections import Counter
from typing import IO, Any

from suffuse.engine.runtime.memory import require_memory
from suffuse.errors import InputError, show, show_some
from suffuse.io.dialects import OWN_LABEL, gexf_list, plain_gexf, plain_graphml
from suffuse.io.files import PathLike, content_of, open_text, origin_of, parsing
from suffuse.tables.layout import TextOptions

NAMES = {"graphml": "GraphML", "gexf": "GEXF", "gml": "GML", "json": "node-link JSON"}
_GROWTH = 30  # bytes of elements and dictionaries for each byte of a file


def _read_gml(text: str) -> Any:
    import networkx as nx

    # Real files repeat edges without declaring it, which NetworkX refuses.
    text = re.sub(
        r"(?m)(?:^|(?<=\s))graph\s*\[", "graph [ multigraph 1 ", text.removeprefix("\ufeff"), count=1
    )
    # It also reads igraph's 1e-05 as 1, for want of a decimal point.
    text = re.sub(
        r'("[^"]*"|#.*)|(?<![\w.])(\d+)(?=[eE][+-]?\d)', lambda found: found[1] or f"{found[2]}.0", text
    )
    network = nx.parse_gml(text, label=None)
    labels = dict(network.nodes(data="label"))
    if None in labels.values() or max(Counter(map(str, labels.values())).values(), default=0) > 1:
        return nx.relabel_nodes(network, str)
    return nx.relabel_nodes(network, {node: str(label) for node, label in labels.items()})


def _read_json(text: str, origin: str) -> Any:
    import networkx as nx

    data = json.loads(text.removeprefix("\ufeff"))
    key = next(
        (key for key in ("edges", "links") if isinstance(data, dict) and key in data and "nodes" in data),
        None,
    )
    if key is None:
        raise InputError(
            f"{origin} is JSON, but no node-link graph: it needs 'nodes', and 'edges' or 'links'."
        )
    network = nx.node_link_graph(data | {"multigraph": True, "graph": {}}, edges=key)
    if data["nodes"] and len(network) != len(data["nodes"]):
        raise InputError(
            f"{origin}: each node needs an 'id' of its own, and each edge must name two of those."
        )
    return nx.relabel_nodes(network, str)


def _read_xml(data: bytes, format: str, origin: str) -> Any:
    import networkx as nx

    if format == "graphml":
        return nx.read_graphml(io.BytesIO(plain_graphml(data, origin)))
    data, lists = plain_gexf(data, origin)
    network, titled_label = nx.read_gexf(io.BytesIO(data)), OWN_LABEL.encode() in data
    for attributes in network.nodes.values():
        attributes.update(network.graph.get("node_default", {}) | attributes)
        attributes.update({name: gexf_list(attributes[name]) for name in lists if name in attributes})
        if OWN_LABEL in attributes:
            attributes["label"] = attributes.pop(OWN_LABEL)
        elif titled_label:
            attributes.pop("label", None)
    return network


def _ids_in(network: Any, name: str) -> dict[Any, str] | None:
    """None, unless the attribute has a value of its own on each node."""
    values = {
        node: str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
        for node, value in network.nodes(data=name)
        if value is not None
    }
    return values if len(set(values.values()) - {""}) == len(network) else None


def attribute_names(network: Any) -> list[str]:
    return sorted({name for attributes in network.nodes.values() for name in attributes})


def id_attributes(network: Any) -> list[str]:
    """Those that could stand in for the nodes' ids, likeliest first."""
    found = [
        name
        for name in attribute_names(network)
        if (ids := _ids_in(network, name)) and any(node != each for node, each in ids.items())
    ]
    return sorted(found, key=lambda name: name.lower() not in ("name", "label", "id"))


def load_network(path: PathLike, format: str, options: TextOptions) -> Any:
    import networkx as nx

    origin = origin_of(path)
    with parsing(path, NAMES[format]):
        if format in ("gml", "json"):
            with open_text(path, options.encoding) as stream:
                text = stream.read()
            require_memory(_GROWTH * len(text), f"Reading {origin}")
            network = _read_gml(text) if format == "gml" else _read_json(text, origin)
        else:
            network = _read_xml(content_of(path, _GROWTH), format, origin)
    if options.id_attribute is None:
        return network
    if (ids := _ids_in(network, options.id_attribute)) is None:
        raise InputError(
            f"{origin}: for `id_attribute`, each node needs its own value of {show(options.id_attribute)}. "
            f"That holds for: {show_some(id_attributes(network), 20) or 'no attribute'}."
        )
    for attributes in network.nodes.values():
        del attributes[options.id_attribute]
    return nx.relabel_nodes(network, ids)


def dump_network(network: Any, format: str, stream: IO[bytes]) -> None:
    import networkx as nx

    if format == "gexf":
        writer = nx.readwrite.gexf.GEXFWriter(network)
        # The date of writing would make the same graph give other bytes.
        for meta in writer.xml.iter("meta"):
            meta.attrib.clear()
        writer.write(stream)
    else:
        (nx.write_gml if format == "gml" else nx.write_graphml_xml)(network, stream)
