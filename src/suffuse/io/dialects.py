"""GraphML and GEXF as their specifications allow them, rewritten into the plain forms that NetworkX reads rightly."""

import re
from copy import deepcopy
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring
from xml.parsers import expat

from suffuse.errors import InputError, show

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
    graphs, nodes, edges, are_arcs = (
        list(root.iter(f"{_GRAPHML}graph")),
        list(root.iter(f"{_GRAPHML}node")),
        [],
        [],
    )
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
        lists += [attribute.get("title", "")] * kind.startswith("list")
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


def gexf_list(text: str) -> list[str]:
    """`[x, "y, z"]` in version 1.3; before it, `x|y`, with a pipe, a semicolon or a comma."""
    if (text := text.strip()).startswith("[") and text.endswith("]"):
        items = re.findall(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]+))""", text[1:-1])
        return ["".join(item).strip() for item in items if "".join(item).strip()]
    mark = next((mark for mark in "|;" if mark in text), ",")
    return [item.strip() for item in text.split(mark) if item.strip()]
