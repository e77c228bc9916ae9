"""GraphML, GEXF and GML, through NetworkX."""

import io
import re
import warnings
from collections import Counter
from typing import IO, Any
from xml.etree import ElementTree
from xml.parsers import expat

from suffuse.errors import InputError
from suffuse.io.files import PathLike, open_bytes, open_text, origin_of, parsing

NAMES = {"graphml": "GraphML", "gexf": "GEXF", "gml": "GML"}


def _refuse_entities(data: bytes, origin: str) -> None:
    def refuse(*_: Any) -> None:
        raise InputError(
            f"{origin} declares an XML entity, which could expand without limit. Remove its DOCTYPE."
        )

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = refuse
    parser.Parse(data, True)


def _as_gexf_1_2(data: bytes) -> bytes:
    """The same nodes and edges in the one namespace that every NetworkX reads, without how they are drawn."""
    root = ElementTree.fromstring(data)
    for element in root.iter():
        element[:] = [child for child in element if "viz}" not in child.tag]
        element.tag = "{http://www.gexf.net/1.2draft}" + element.tag.rpartition("}")[2]
        if element.tag.endswith("}edge"):
            # NetworkX refuses mixed directions, and merges edges that share an id.
            element.attrib.pop("id", None)
            if element.get("type") != "mutual":
                element.attrib.pop("type", None)
    return ElementTree.tostring(root)


def _read_gml(text: str) -> Any:
    import networkx as nx

    # Real files repeat edges without declaring it, which NetworkX refuses.
    text = re.sub(
        r"(?m)(?:^|(?<=\s))graph\s*\[", "graph [ multigraph 1 ", text.removeprefix("\ufeff"), count=1
    )
    network = nx.parse_gml(text, label=None)
    labels = dict(network.nodes(data="label"))
    if None in labels.values() or max(Counter(map(str, labels.values())).values(), default=0) > 1:
        return nx.relabel_nodes(network, str)
    return nx.relabel_nodes(network, {node: str(label) for node, label in labels.items()})


def load_network(path: PathLike, format: str, encoding: str | None) -> Any:
    import networkx as nx

    if format == "gml":
        with open_text(path, encoding) as stream:
            text = stream.read()
        with parsing(path, "GML"):
            return _read_gml(text)
    with open_bytes(path) as binary:
        data = binary.read()
    with parsing(path, NAMES[format]), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _refuse_entities(data, origin_of(path))
        if format == "gexf":
            return nx.read_gexf(io.BytesIO(_as_gexf_1_2(data)))
        return nx.read_graphml(io.BytesIO(data))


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
