import bz2
import gzip

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from jcmab.core.errors import InputError
from jcmab.graphs import read_graph

EDGES = [(1, 2), (2, 3), (3, 1), (3, 4), (4, 1), (2, 4)]
BODY = "".join(f"{tail} {head}\n" for tail, head in EDGES)
CSV = BODY.replace(" ", ",")
BANNER = "%%MatrixMarket matrix coordinate "


@pytest.fixture
def read(tmp_path):
    def read(text, name="graph.txt", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_graph(tmp_path / name, **({"directed": True} | options))

    return read


@pytest.mark.parametrize(
    "text",
    [
        *(BODY.replace(" ", gap) for gap in [" ", "\t", ";", ",", "|", ", ", "   ", "\t\t", " \t"]),
        *(BODY.replace("\n", end) for end in ["\r\n", "\r", "\n\n", " \n", "\n# x\n", " # x\n"]),
        *(top + BODY for top in ["\ufeff", "% a\n#b\n", "from to\n", "u v\n", "4 6\n", "4 4 6\n"]),
        *(top + CSV for top in ["Source,Target\n", "My graph\n\nsrc,dst\n", "sep=,\nfrom,to\n"]),
        "A small test graph\n" + BODY,
        " " + BODY.replace("\n", "\n  "),
        BODY.rstrip(),
        pytest.param("# " + "x" * 200_000 + "\n" + BODY, id="long comment"),
        pytest.param(BODY.replace(" ", "\t") * 200 + BODY, id="tabs, then spaces"),
        CSV.replace("\n", ",,\n") + ",,,\n",
        CSV.replace(",", ".0,"),
        "".join(f"{tail:.18e} {head:.18e}\n" for tail, head in EDGES),
        "".join(f'"{tail}","{head}"\n' for tail, head in EDGES),
        "target,source\n" + "".join(f"{head},{tail}\n" for tail, head in EDGES),
        ",u,v\n" + "".join(f"{row},{tail},{head}\n" for row, (tail, head) in enumerate(EDGES)),
    ],
)
def test_untidy_files_give_the_clean_graph(read, text):
    graph = read(text)
    assert graph.edge_labels == EDGES
    assert graph.weights is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("person,friend\nann,bob\nbob,cy\n", "line 1 .*header=True"),
        ("source target\nsource a\na target\n", "line 1 .*header=False"),
        ("# c\n3 2\n0 1\n1 2\n", "line 2 .*counts"),
        ("4 9\n" + BODY, "line 1 .*counts"),
        ("My graph\n4 6\n" + BODY, "line 2 .*skip_lines=2"),
        ("20 30\n" + "".join(f"{node} {node + 1}\n" for node in range(12)), "line 1 .*counts"),
        ("Table 1\n" + BODY, "line 1 .*header=True"),
        ("4\n" + BODY, "line 1 .*skip_lines=1"),
        ("My graph\nsource target\n" + BODY, "line 1 .*header=True"),
        ("from to\nu v\n" + BODY, "line 2 .*skip_lines=1"),
        ("from,to\n" + CSV + "from,to\n" + CSV, "line 8 .*repeats"),
        (BODY + "\n5\n", "line 8 .*lacks a node"),
        (CSV + "#REF!,2\n", "line 7 .*REF"),
        (BODY + "Total 6\n", "line 7 .*Total"),
        (BODY + "New York Boston\n", "line 7 .*3 fields"),
        pytest.param(BODY * 200 + "1 2 3 4 5\n", "line 1201 has 5 fields", id="late wide line"),
        (CSV + '"5,6\n7,8\n', "line 7 .*quote"),
        (CSV + '"5,6\n7",8\n', "line 7 .*quote"),
        (BODY + "\uff11 2\n", "line 7 .*numbered nodes"),
        ("a;b;7\nb;c;1.200\n", "line 2 .*thousands"),
        ('a,b,7\nb,c,"1,200"\n', "line 2 .*pass weights=False"),
        ("cost,who,whom\n4,1,2\n2,1,3\n", "'cost' is an unlikely name"),
        ("1 2 0.5\n2 3 nan\n", "line 2 .*finite"),
        ("1,2,0.5\n2,3,\n3,1,1\n", "line 2 .*finite"),
        ("a b NA\nc d 1\nd e 2\n", "line 1 "),
        ("a;b;0,5\nb;c;1\n", "line 1 .*decimal"),
        ("1 2 0.5\n2 3 1\n1 2 0.7\n", "line 1 and line 3 .*merge="),
        ("a #b\n#b c\nc a\n", "line 2 .*comments=''"),
        ("Room 1,Item 2\nRoom 3,Item 4\n", "delimiter="),
        ("0 1 7 0 1\n1 2 8 0 0\n", "columns="),
        ("source,target\n", "no edges"),
        ("# nothing\n", "no edges"),
        ("1\n2\n", "line 1 .*one field"),
        (b"caf\xe9 b\n", "encoding="),
        (BODY.encode("utf-16-le"), "not plain text"),
        (BANNER + "pattern general\n3 3 2\n1 2\n", "line 2 .*2 entries"),
        (BANNER + "pattern general\n3 3 1\n0 2\n", "line 3 .*from 1 to 3"),
        (BANNER + "real general\n3 3 1\n1 2 0,5\n", "line 3 .*decimal"),
        (BANNER + "complex general\n3 3 1\n1 2 1 1\n", "not complex"),
        (BANNER + "pattern general\n99999999999 3 1\n1 2\n", "line 2 .*nodes"),
    ],
)
def test_doubtful_files_are_refused_with_the_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "edges", "weights"),
    [
        ("007 7\n7 NA\n", {}, [("007", "7"), ("7", "NA")], None),
        ("1 4.000\n4 1\n", {}, [("1", "4.000"), ("4", "1")], None),
        ("\xe9 b\nc e\u0301\n", {}, [("\xe9", "b"), ("c", "\xe9")], None),
        ("My graph\nu v ms\n1 2 3\n", {"header": True}, [(1, 2)], [3]),
        ("s 1\n1 2\n2 t\n", {}, [("s", "1"), ("1", "2"), ("2", "t")], None),
        ("A,+x B,+y 4\nB,+y C,+z 1\n", {}, [("A,+x", "B,+y"), ("B,+y", "C,+z")], [4, 1]),
        ("Bay 1,Bay 2\nBay 2,Bay 3\n", {}, [("Bay 1", "Bay 2"), ("Bay 2", "Bay 3")], None),
        ('"a, b",c,2\nc,C#,3\n', {}, [("a, b", "c"), ("c", "C#")], [2, 3]),
        ("who,whom,ms\na,b,2\nc,d,3\n", {}, [("a", "b"), ("c", "d")], [2, 3]),
        ("Source,Target,Type,Id,Weight\n1,2,Directed,0,3\n", {}, [(1, 2)], [3]),
        ("x,p,y,q\n1,0.1,2,0.2\n", {"columns": ("y", "x"), "weights": "q"}, [(2, 1)], [0.2]),
        ("who,whom,ms,note\n1,2,4,ok\n2,3,5,no\n", {}, [(1, 2), (2, 3)], [4, 5]),
        ("a;b;7\nb;c;1.200\n", {"weights": 2}, [("a", "b"), ("b", "c")], [7, 1.2]),
        ("1 2 9 0.3\n", {"weights": 3}, [(1, 2)], [0.3]),
        ("1 2 {}\n", {"weights": False}, [(1, 2)], None),
        ("a;b;0,5\n", {"decimal": ","}, [("a", "b")], [0.5]),
        ("3 2\n0 1\n1 2\n", {"header": False}, [(3, 2), (0, 1), (1, 2)], None),
        ("3 2\n0 1\n1 2\n", {"header": True}, [(0, 1), (1, 2)], None),
        ("3 2\n0 1 5\n1 2 6\n", {}, [(0, 1), (1, 2)], [5, 6]),
        ("4\nx y z\n0 1\n", {"skip_lines": 2}, [(0, 1)], None),
        ("a #b\n#b c\n", {"comments": ""}, [("a", "#b"), ("#b", "c")], None),
        ("1 1 5\n1 2 6\n", {"loops": False}, [(1, 2)], [6]),
        ("% sym unweighted\n1 2\n2 1\n", {"directed": None}, [(1, 2)], None),
        ("% sym unweighted\n1 2\n", {}, [(1, 2), (2, 1)], None),
        ("% asym posweighted\n1 2 3 99\n2 1 4 99\n", {"directed": None}, [(1, 2), (2, 1)], [3, 4]),
        (BANNER + "real symmetric\n2 2 1\n2 1 3\n", {"bipartite": True}, [(2, 1), (1, 2)], [3, 3]),
    ],
)
def test_reading(read, text, options, edges, weights):
    graph = read(text, **options)
    assert graph.edge_labels == edges
    assert (None if graph.weights is None else graph.weights.tolist()) == weights


@pytest.mark.parametrize(
    ("merge", "weight"), [("first", 2), ("min", 1), ("max", 6), ("mean", 3), ("sum", 9)]
)
def test_merging(read, merge, weight):
    text = "b a 2\nb c 7\na b 1\nb a 6\n"
    graph = read(text, directed=False, merge=merge)
    assert graph.edge_labels == [("b", "a"), ("b", "c")]
    assert graph.weights.tolist() == [weight, 7]
    assert read(text, merge="keep").weights.tolist() == [2, 7, 1, 6]


def test_sides_are_numbered_separately(read):
    graph = read("1 x\n5 x\n1 1\n", directed=None, bipartite=True)
    assert graph.edges.tolist() == [[0, 1], [1, 1], [0, 0]]
    assert (graph.left_labels.tolist(), graph.right_labels.tolist()) == ([1, 5], ["1", "x"])


def test_compressed_files(read):
    assert read(gzip.compress(BODY.encode()), "g.txt.gz").edge_labels == EDGES
    assert read(bz2.compress(CSV.encode()), "g.csv.bz2").edge_labels == EDGES
    with pytest.raises(InputError, match="ended before"):
        read(gzip.compress(BODY.encode())[:-9], "g.gz")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"directed": None}, "directed=True"),
        ({"directed": "no"}, "True or False"),
        ({"merge": "maen"}, "Did you mean 'mean'"),
        ({"weights": "cots"}, "Did you mean 'cost'"),
        ({"weights": 3}, "count from 0"),
        ({"weights": 1}, "holds nodes"),
        ({"columns": (0, 0)}, "two different"),
        ({"delimiter": "ab"}, "one ASCII character"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(InputError, match=message):
        read("from,to,cost\n1,2,3\n", **options)


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.txt: No such file"):
        read_graph(tmp_path / "absent.txt", directed=True)


def test_a_first_edge_is_never_dropped_and_counts_never_become_one(read):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(200):
        pairs = rng.integers(0, rng.integers(3, 9), (rng.integers(2, 12), 2))
        edges = list(map(tuple, pairs.tolist()))
        body = "".join(f"{tail} {head}\n" for tail, head in edges)
        for top in ["", f"{len(np.unique(pairs))} {len(pairs)}\n"]:
            try:
                assert read(top + body, merge="keep").edge_labels == edges
            except InputError as error:
                assert "line 1" in str(error)
                refused += not top
    assert refused < 20


@pytest.mark.parametrize("directed", [False, True])
def test_agrees_with_networkx(tmp_path, directed):
    source = nx.gnm_random_graph(40, 150, seed=1, directed=directed)
    weights = dict(zip(source.edges, np.random.default_rng(1).normal(size=150), strict=True))
    nx.set_edge_attributes(source, weights, "weight")
    nx.write_weighted_edgelist(source, tmp_path / "graph.gz")
    graph = read_graph(tmp_path / "graph.gz", directed=directed)
    assert dict(zip(graph.edge_labels, graph.weights, strict=True)) == weights


@pytest.mark.parametrize("shape", [(9, 9), (5, 8)])
def test_matrix_market_agrees_with_scipy(tmp_path, shape):
    rng = np.random.default_rng(2)
    matrix = rng.integers(1, 9, shape) / 8 * (rng.random(shape) < 0.2)
    scipy.io.mmwrite(tmp_path / "graph.mtx", scipy.sparse.coo_array(matrix))
    graph = read_graph(tmp_path / "graph.mtx")
    found = np.zeros((len(graph.left_labels), len(graph.right_labels)))
    found[tuple(graph.edges.T)] = graph.weights
    np.testing.assert_array_equal(found, matrix)
    assert graph.directed == (shape == (9, 9)) != graph.bipartite
