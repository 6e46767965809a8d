"""Files whose lines could pass for edges give the right graph or a refusal, whatever it advises."""

import ast
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from jcmab.core.errors import InputError
from jcmab.graphs import read_graph
from jcmab.graphs.read import read_and_describe

LINKS = "LINK,A,B,a0,a1\n0,1,2,6,0\n1,1,3,4,0\n2,2,1,6,0\n3,2,3,5,0\n"
HASHTAGS = "source,target,p\n#jazz,bob,0.5\nbob,eve,0.1\n%folk,eve,0.2\n"


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "graph.txt").write_text(text)
        return tmp_path / "graph.txt"

    return file


def lines(rows, delimiter=" "):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def advised_readings(path, **options):
    """The graph, or else every graph to which the options in the refusals lead."""
    try:
        return [read_graph(path, **options)]
    except InputError as error:
        advice = re.findall(r"(\w+)=(True|False|\d+|'[^']*'|\(\d, \d\))", str(error))
    return [
        graph
        for name, value in advice
        if name not in options
        for graph in advised_readings(path, **options, **{name: ast.literal_eval(value)})
    ]


def other_forms(graph):
    """The same graph as libraries and other programs save it."""
    edges = list(graph.edges(data="weight"))
    pairs = pd.DataFrame([edge[:2] for edge in edges], columns=["p", "q"])
    for frame in (pairs, pairs.assign(r=[edge[2] for edge in edges])):
        yield from (frame.to_csv(index_label=label) for label in (None, "LINK", "id", False))
        yield from (frame.to_csv(header=False), frame.to_string())
        yield lines((f"L{row}", *values) for row, values in enumerate(frame.to_numpy(object)))
    for weight in (None, "weight"):
        matrix = nx.to_pandas_adjacency(graph, weight=weight)
        for table in (matrix, matrix.astype(int) if weight is None else matrix.where(matrix != 0)):
            yield from (table.to_csv(index=i, header=h) for i in (0, 1) for h in (False, True))
        yield from (matrix.to_csv(sep="\t"), matrix.to_string(), str(matrix.to_numpy()))
        yield f"{len(graph)}\n" + lines(matrix.to_numpy())
        yield lines(row[: place + 1] for place, row in enumerate(matrix.to_numpy()))
    for delimiter in " ,":
        yield "\n".join(nx.generate_adjlist(graph, delimiter))
        yield lines(([node, *graph[node]] for node in graph if graph[node]), delimiter)
    yield lines([f"{node}:", *graph[node]] for node in graph if graph[node])
    yield lines(((node, ",".join(map(str, graph[node]))) for node in graph), "\t")
    for name in ("edgelist", "multiline_adjlist", "gml", "pajek", "graphml", "gexf"):
        yield "\n".join(getattr(nx, f"generate_{name}")(graph))
    yield lines(("a", *edge) for edge in edges)
    yield lines(("e", *edge[:2]) for edge in edges)
    yield lines((tail, "->", head) for tail, head, _ in edges)
    yield lines((node, f"name{node}") for node in graph) + "#\n" + lines(pairs.to_numpy())


@pytest.mark.parametrize("size", [3, 4, 5, 12])
@pytest.mark.parametrize("kind", ["cycle", "directed", "named"])
def test_no_advice_leads_to_a_wrong_graph(file, size, kind):
    source = nx.gnm_random_graph(size, 2 * size, seed=size, directed=kind == "directed")
    source = nx.cycle_graph(size) if kind == "cycle" else source
    source = nx.relabel_nodes(
        source, lambda node: "klmnopqrstuv"[node] * 2 if kind == "named" else node
    )
    weights = np.random.default_rng(size).integers(1, 30, len(source.edges)).tolist()
    nx.set_edge_attributes(source, dict(zip(source.edges, weights, strict=True)), "weight")
    wanted = {frozenset(edge) for edge in source.edges}
    for text in other_forms(source):
        for graph in advised_readings(file(text), directed=source.is_directed()):
            assert set(map(frozenset, graph.edge_labels)) == wanted, text


@pytest.mark.parametrize(
    "top",
    [
        "% asym unweighted\n% 40 20 20\n",
        "# Directed graph\n# Nodes: 20 Edges: 40\n# FromNodeId\tToNodeId\n",
        "# 20 nodes, 40 edges\n",
        "20 40\n",
        "%%matrixmarket matrix coordinate pattern general\n20 20 40\n",
    ],
)
def test_a_file_is_read_only_whole(file, top):
    edges = [(u + 1, v + 1) for u, v in nx.gnm_random_graph(20, 40, seed=3, directed=True).edges]
    assert read_graph(file(top + lines(edges)), directed=True).edge_labels == edges
    for kept in (39, 30, 20, 7):
        path = file(top + lines(edges[:kept]))
        assert not advised_readings(path, directed=True)
        with pytest.raises(InputError, match="Get the whole file"):
            read_graph(path, directed=True, header=True)


@pytest.mark.parametrize("top", ["sep=,\n", "Report\n", "Details,,Values\n", "My,own,graph\n"])
def test_no_advice_makes_an_edge_of_a_header(file, top):
    path = file(top + "who,whom,ms\n1,2,4\n1,3,2\n2,3,9\n")
    readings = [graph.edge_labels for graph in advised_readings(path, directed=True)]
    assert readings == [[(1, 2), (1, 3), (2, 3)]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("c roads\np sp 3 2\na 1 2 17\na 2 3 10\n", "line 2 .*DIMACS"),
        ("*Vertices 3\n*Arcs\n1 2\n2 3\n", "Pajek.*read_pajek"),
        ("<NUMBER OF NODES> 2\n<END OF METADATA>\n~ init term ;\n1 2 ;\n", "TNTP"),
        ("digraph {\na -> b\n}\n", "DOT"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS"),
        ("4 4\n2 4\n1 3\n2 4\n1 3\n", "adjacency list"),
        ("0 5\n5 0\n", "adjacency matrix"),
        ("0 1 1\n1 0 0\n1 1 0\n0 0 1\n", "adjacency matrix"),
        ("node1,node2,node3\n0,4,0\n0,0,2\n7,0,0\n", "adjacency matrix"),
        (",source,sink\nsource,0,4\nsink,0,0\n", "adjacency matrix"),
        ("7 1 3 8\n2 9 5 7\n3 2 2 6\n1 1 4 5\n", "adjacency matrix"),
        ("% asym dynamic\n1 2 1 10\n2 3 1 11\n1 2 -1 12\n", "line 4 .*removes"),
        ("1 2 +1 10\n2 3 +1 11\n1 2 -1 12\n", "line 3 .*removes"),
        ("\n".join(nx.generate_edgelist(nx.grid_2d_graph(2, 3))), "brackets"),
        ("(1, 2)\n(2, 3)\n", "brackets"),
        ("1 2;\n2 3;\n", "';' after a node"),
        ("# tags\nann bob\n#jazz bob\nbob cy\n", "line 3 .*double quotes"),
    ],
)
@pytest.mark.parametrize("weights", [None, False])
def test_what_no_option_can_read_is_refused_without_one(file, text, cause, weights):
    with pytest.raises(InputError, match=cause) as refusal:
        read_graph(file(text), directed=True, weights=weights)
    assert not re.search(r"\w=", str(refusal.value))


@pytest.mark.parametrize(
    ("text", "options", "edges", "weights"),
    [
        (LINKS, {"columns": ("A", "B")}, [(1, 2), (1, 3), (2, 1), (2, 3)], None),
        ("0,5,6\n1,5,7\n2,6,7\n", {"columns": (1, 2)}, [(5, 6), (5, 7), (6, 7)], None),
        ("k,A,B\n0,5,6\n1,5,7\n2,6,7\n", {"columns": ("A", "B")}, [(5, 6), (5, 7), (6, 7)], None),
        ("# target source\n1 2\n", {"columns": (1, 0)}, [(2, 1)], None),
        ("p1,p2,start,end\n1,2,5,9\n", {"columns": ("p1", "p2")}, [(1, 2)], None),
        ("1 2 4 881250949\n", {"columns": (0, 1)}, [(1, 2)], [4]),
        ("1 2 881250949\n2 3 881250950\n", {"weights": False}, [(1, 2), (2, 3)], None),
        ("# src dst timestamp\n1 2 7\n", {"weights": False}, [(1, 2)], None),
        (lines((1, 2 + t % 2, t) for t in range(9)), {"weights": False}, [(1, 2), (1, 3)], None),
        ("1 2 {'weight': 3}\n2 3 {}\n", {"weights": False}, [(1, 2), (2, 3)], None),
        (
            HASHTAGS,
            {"comments": ""},
            [("#jazz", "bob"), ("bob", "eve"), ("%folk", "eve")],
            [0.5, 0.1, 0.2],
        ),
    ],
)
def test_the_option_that_a_refusal_names_decides(file, text, options, edges, weights):
    with pytest.raises(InputError, match=f"{next(iter(options))}="):
        read_graph(file(text), directed=True)
    graph = read_graph(file(text), directed=True, **options)
    assert graph.edge_labels == edges
    assert (None if graph.weights is None else graph.weights.tolist()) == weights


@pytest.mark.parametrize(
    ("text", "options", "weights"),
    [
        ("0 1 5\n1 2 6\n2 0 7\n", {}, [5, 6, 7]),
        ("u,v,w\n0,1,2\n1,2,3\n2,0,4\n", {}, [2, 3, 4]),
        ("source,target,w\n0,1,2\n1,2,0\n2,0,1\n", {}, [2, 0, 1]),
        ("id,parent,km\n0,1,0.5\n1,2,2\n2,0,1\n", {}, [0.5, 2, 1]),
        ("#old 9 9\n0 1 1e9\n1 2 2e9\n2 0 1e9\n", {}, [1e9, 2e9, 1e9]),
        ("0 1 1950\n1 2 2001\n2 0 1999\n", {"weights": 2}, [1950, 2001, 1999]),
        ("from,to,timestamp\n0,1,5\n1,2,6\n2,0,7\n", {}, None),
        ("% asym signed\n0 1 1 7\n1 2 -1 8\n2 0 1 9\n", {}, [1, -1, 1]),
        ("# Nodes: 3 Edges: 3\n0 1\n1 2\n2 0\n0 1\n", {}, None),
        ("p sp 3 3\na 0 1 4\na 1 2 4\na 2 0 4\n", {"comments": "p", "columns": (1, 2)}, None),
    ],
)
def test_edge_lists_that_resemble_other_files_are_read(file, text, options, weights):
    graph = read_graph(file(text), directed=True, **options)
    assert graph.edge_labels == [(0, 1), (1, 2), (2, 0)]
    assert (None if graph.weights is None else graph.weights.tolist()) == weights


@pytest.mark.parametrize(
    ("text", "options", "sentence"),
    [
        (
            LINKS,
            {"directed": False, "columns": ("A", "B"), "weights": "a0"},
            "3 nodes, 3 undirected edges from 4 lines; nodes from columns 'A' and 'B', weights "
            "from column 'a0'; columns not used: 'LINK', 'a1'",
        ),
        (
            "% bip unweighted\n1 1\n1 2\n",
            {},
            "1 + 2 nodes, 2 bipartite edges; nodes from columns 0 and 1, no weights",
        ),
        (
            "%%MatrixMarket matrix coordinate real symmetric\n3 3 1\n2 1 4\n",
            {"directed": True},
            "3 nodes, 2 directed edges from 1 line; nodes from the matrix's rows and columns, "
            "weights from its entries",
        ),
    ],
)
def test_the_reading_is_described(file, text, options, sentence):
    path = file(text)
    assert read_and_describe(path, **options)[1] == f"{path}: {sentence}"
