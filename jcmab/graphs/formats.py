"""Formats that a file declares in its own text."""

import re

from jcmab.core.errors import InputError

_TOP_CHARACTERS = 2**16
_MATRIX_MARKET = re.compile(r"^[ \t]*%%?[ \t]*MatrixMarket\s+(matrix\b.*)", re.I | re.M)

# A line that marks each format that is not read, and the NetworkX function that reads it.
_OTHER_FORMATS = {
    "a DIMACS file": (r"p[ \t]+[a-z]{2,}([ \t]+\d+){2,}[ \t]*$", None),
    "a Pajek file": (r"\*(vertices[ \t]+\d|(arcs|edges)(list)?[ \t]*$)", "read_pajek"),
    "a TNTP file": (r"<(number of (zones|nodes|links)|end of metadata)>", None),
    "a GML file": (r"graph\s*\[\s", "read_gml"),
    "a GraphML file": (r"(<\?xml[^>]*>\s*)?<graphml\b", "read_graphml"),
    "a GEXF file": (r"(<\?xml[^>]*>\s*)?<gexf\b", "read_gexf"),
    "XML or a web page": (r"<(\?xml|!doctype|html)\b", None),
    "a DOT file": (r'(strict\s+)?(di)?graph\b[ \t]*("[^"\n]*"|\w*)\s*\{(?![}\'])', None),
    "JSON or a printed list": (r'[\[{][ \t]*($|[\[{("])', None),
    "a LEDA file": (r"leda\.graph[ \t]*$", "read_leda"),
    "a UCINET file": (r"dl[\s,]+n[ \t]*=", None),
    "a GDF file": (r"(node|edge)def>", None),
    "a TSPLIB file": (r"(node_coord|edge_weight|edge_data)_section[ \t]*$", None),
    "a SteinLib file": (r"section[ \t]+graph[ \t]*$", None),
    "a Git LFS pointer": (r"version https://git-lfs", None),
}
_OTHER_FORMAT = re.compile(
    "^[ \t]*(?:{})".format(
        "|".join(f"(?P<f{i}>{line})" for i, (line, _) in enumerate(_OTHER_FORMATS.values()))
    ),
    re.I | re.M,
)


def matrix_market_banner(text: str) -> str | None:
    """The line that declares a Matrix Market file, in the standard's own spelling."""
    found = _MATRIX_MARKET.search(text[:_TOP_CHARACTERS])
    return found and f"%%MatrixMarket {' '.join(found[1].lower().split())}"


def refuse_trivial_graph_format(text: str) -> None:
    """Refuse a list of nodes with labels, which a line with # alone divides from their edges."""
    above, divider, below = text.partition("\n#\n")
    if not divider or not (edge := below.partition("\n")[0].split()[:2]):
        return
    rows = [line.split() for line in above.split("\n") if line.strip()]
    nodes, labels = {row[0] for row in rows}, {word for row in rows for word in row[1:]}
    if len(nodes) == len(rows) and nodes.issuperset(edge) and nodes.isdisjoint(labels):
        raise InputError(
            "it lists nodes above a line with # alone, like a TGF file. Keep only the edges below."
        )


def refuse_other_formats(text: str) -> None:
    """Refuse a format whose lines could pass for edges. `text` has its comments blanked."""
    if not (found := _OTHER_FORMAT.search(text[:_TOP_CHARACTERS])):
        return
    name, (_, function) = list(_OTHER_FORMATS.items())[int(str(found.lastgroup)[1:])]
    line = text.count("\n", 0, found.start()) + 1
    load = f"Load it with networkx.{function} and pass that graph, or save" if function else "Save"
    raise InputError(
        f"line {line} ({found[0].strip()[:80]!r}) marks {name}, which is not an edge list. "
        f"{load} the graph with one edge on each line, below the header source,target."
    )
