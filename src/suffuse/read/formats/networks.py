"""GraphML, GEXF, GML and node-link JSON, through NetworkX. The XML formats are first rewritten into plain forms."""

import io
import json
import re
from collections import Counter
from copy import deepcopy
from typing import IO, Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring
from xml.parsers import expat

from suffuse.engine.memory import require_memory
from suffuse.errors import InputError, show, show_some
from suffuse.read.files import PathLike, content_of, open_text, origin_of, parsing
from suffuse.read.formats.layout import TextOptions
from suffuse.read.values.cells import list_in

_GRAPHML = "{http://graphml.graphdrawing.org/xmlns}"
_GEXF = "{http://www.gexf.net/1.2draft}"  # the one that every NetworkX reads
OWN_LABEL = "attribute titled label"  # NetworkX would overwrite it with the name that a node is shown by.
_GEXF_TIMES = (
    "start",
    "end",
    "startopen",
    "endopen",
    "timestamp",
    "timestamps",
    "intervals",
    "timeformat",
    "mode",
)
_GEXF_TYPES = {
    **{kind: kind for kind in ("integer", "long", "float", "double", "boolean")},
    **{"byte": "long", "short": "long", "biginteger": "long", "int": "long", "bigdecimal": "double"},
}
NAMES = {"graphml": "GraphML", "gexf": "GEXF", "gml": "GML", "json": "node-link JSON"}
_GROWTH = 30  # bytes of elements and dictionaries for each byte of a file


def _parsed(data: bytes, origin: str) -> Element:
    def refuse(*_: Any) -> None:
        raise InputError(
            f"{origin} declares an XML entity, which could expand without limit. Remove its DOCTYPE."
        )

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = refuse
    parser.Parse(data, True)
    return fromstring(data)


def _in_one_direction(edges: list[Element], are_arcs: list[bool]) -> tuple[list[Element], str]:
    """NetworkX refuses mixed directions, so among arcs an edge becomes two. It also merges edges that share an id."""
    for edge in edges:
        for name in ("id", "type", "directed"):
            edge.attrib.pop(name, None)
    if not any(are_arcs):
        return edges, "undirected"
    back = [
        deepcopy(edge)
        for edge, is_arc in zip(edges, are_arcs, strict=True)
        if not is_arc and edge.get("source") != edge.get("target")
    ]
    for edge in back:
        edge.attrib.update(source=edge.attrib["target"], target=edge.attrib["source"])
    return edges + back, "directed"


def _fill_defaults(root: Element, elements: list[Element]) -> None:
    for key in root.findall(f"{_GRAPHML}key"):
        if (default := key.findtext(f"{_GRAPHML}default", "").strip()) and key.get("attr.name"):
            for element in elements:
                applies = key.get("for", "all") in ("all", element.tag.removeprefix(_GRAPHML))
                if applies and all(child.get("key") != key.get("id") for child in element):
                    SubElement(element, f"{_GRAPHML}data", key=key.attrib["id"]).text = default


def plain_graphml(data: bytes, origin: str) -> bytes:
    """One flat graph, with all the nested and further ones in it, and with its defaults filled in."""
    root = _parsed(data, origin)
    for element in root.iter():
        element.tag = element.tag if element.tag.startswith("{") else _GRAPHML + element.tag
    tops, seen = root.findall(f"{_GRAPHML}graph"), set[str | None]()
    for top in tops:
        if shared := seen & (own := {node.get("id") for node in top.iter(f"{_GRAPHML}node")}):
            raise InputError(
                f"{origin} holds several graphs with a node {show(min(map(str, shared)))}. Give each its own file."
            )
        seen |= own
    graphs = list(root.iter(f"{_GRAPHML}graph"))
    nodes = list(root.iter(f"{_GRAPHML}node"))
    edges = []
    are_arcs = []
    if not tops or any(True for _ in root.iter(f"{_GRAPHML}hyperedge")):
        raise InputError(
            f"{origin} holds {'hyperedges, which Suffuse does not read' if tops else 'no graph'}."
        )
    for graph in graphs:
        for edge in graph.findall(f"{_GRAPHML}edge"):
            edges.append(edge)
            are_arcs.append(
                edge.get("directed", str(graph.get("edgedefault") == "directed")).lower() in ("true", "1")
            )
    for element in (*nodes, *edges):
        element[:] = element.findall(f"{_GRAPHML}data")
        element.attrib.pop("yfiles.foldertype", None)
    for key in (each for each in root.findall(f"{_GRAPHML}key") if "yfiles.type" not in each.attrib):
        name = key.get("attr.name", key.get("id", ""))
        # NetworkX would merge parallel edges that share a key.
        key.set("attr.name", "edge key" if name == "key" and key.get("for") != "node" else name)
        key.attrib.setdefault("attr.type", "string")
    _fill_defaults(root, nodes + edges)
    edges, direction = _in_one_direction(edges, are_arcs)
    root[:] = root.findall(f"{_GRAPHML}key")
    SubElement(root, f"{_GRAPHML}graph", edgedefault=direction).extend(nodes + edges)
    return tostring(root)


def plain_gexf(data: bytes, origin: str) -> tuple[bytes, list[str]]:
    """Without its times and its drawing, and with simple types. Also the node attributes that hold lists, as text."""
    root, lists = _parsed(data, origin), []
    for element in root.iter():
        element[:] = [
            child
            for child in element
            if "viz}" not in child.tag and not child.tag.endswith(("spells", "slices"))
        ]
        element.attrib = {name: value for name, value in element.items() if name not in _GEXF_TIMES}
        element.tag = _GEXF + element.tag.rpartition("}")[2]
    for attribute in root.iter(f"{_GEXF}attribute"):
        kind = attribute.get("type", "string").lower()
        if attribute.get("title") == "label":
            attribute.set("title", OWN_LABEL)
        lists += [attribute.get("title", "")] if kind.startswith("list") else []
        attribute.set("type", _GEXF_TYPES.get(kind, "string"))
    if len(graphs := root.findall(f"{_GEXF}graph")) != 1:
        raise InputError(f"{origin} must hold one graph; it holds {len(graphs)}.")
    graph, edges = graphs[0], list(root.iter(f"{_GEXF}edge"))  # A node may hold edges of its own.
    are_arcs = [edge.get("type", graph.get("defaultedgetype")) == "directed" for edge in edges]
    edges, direction = _in_one_direction(edges, are_arcs)
    graph.set("defaultedgetype", direction)
    graph[:] = [child for child in graph if child.tag != f"{_GEXF}edges"]
    SubElement(graph, f"{_GEXF}edges").extend(edges)
    return tostring(root), lists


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
    names = [each.get("id", each.get("name", at)) for at, each in enumerate(data["nodes"])]
    ends = {edge[end] for edge in data[key] for end in ("source", "target")}
    if not ends <= set(names) and ends <= set(range(len(names))):  # As in D3, the links give positions.
        data[key] = [edge | {end: names[edge[end]] for end in ("source", "target")} for edge in data[key]]
    data["nodes"] = [each | {"id": name} for each, name in zip(data["nodes"], names, strict=True)]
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
    network = nx.read_gexf(io.BytesIO(data))
    titled_label = OWN_LABEL.encode() in data
    for attributes in network.nodes.values():
        attributes.update(network.graph.get("node_default", {}) | attributes)
        attributes.update({name: list_in(attributes[name]) for name in lists if name in attributes})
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
