"""One run's program as a graph of scalars and tables, which is simplified while it is built."""

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from jcmab.compiler.operations import BOOL, COMMUTATIVE, COMPARISONS, INDEX, OPERATIONS

_MOST_STEPS = 400_000


class Unsupported(Exception):
    """The program cannot become a kernel. The message says why."""


@dataclass(eq=False, slots=True)
class Region:
    """The whole program, the body of a loop, or a branch. It is open while it is being built."""

    graph: "Graph"
    depth: int
    is_open: bool = True


def _operator(op: str, swapped: bool = False) -> Callable[["Node", Any], "Node"]:
    def method(self: "Node", other: Any) -> "Node":
        other = self.like(other)
        return other.apply(op, self) if swapped else self.apply(op, other)

    return method


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """A scalar, a table of `size` scalars in memory, or a loop or choice of branches.

    The scalars are "constant", "row", "load", "convert", "bitcast" and the `OPERATIONS`.
    The tables are "input", "table" (its arguments), "map" (a formula at each row), "update" (a
    table with some entries changed), "cell" (what a loop or branch writes) and "result" (a cell
    afterwards). Python's operators on scalars make nodes, but for `==`.
    """

    op: str
    dtype: np.dtype
    args: tuple["Node", ...]
    region: Region
    detail: Any = None
    size: int = 0
    per_row: bool = False
    """Whether this is a formula in a "row" number, and so stands for a whole array."""

    __array_ufunc__ = None
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __lt__, __gt__ = _operator("lt"), _operator("lt", True)
    __le__, __ge__ = _operator("le"), _operator("le", True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    equals, differs = _operator("eq"), _operator("ne")
    max, min = _operator("max"), _operator("min")

    def __neg__(self) -> "Node":
        return self.apply("neg")

    def __invert__(self) -> "Node":
        return self ^ ~self.dtype.type(0)

    @property
    def graph(self) -> "Graph":
        """The graph that this node is part of."""
        return self.region.graph

    def like(self, value: Any) -> "Node":
        """`value` as a node; a number gets this node's type."""
        return value if isinstance(value, Node) else self.graph.constant(value, self.dtype)

    def apply(self, op: str, *others: "Node") -> "Node":
        """One of the `OPERATIONS` on this node and `others`."""
        return self.graph.scalar(op, BOOL if op in COMPARISONS else self.dtype, (self, *others))

    def choose(self, if_true: Any, if_false: Any) -> "Node":
        """One of two values, by this boolean. At least one must be a node."""
        model = if_true if isinstance(if_true, Node) else if_false
        args = self, model.like(if_true), model.like(if_false)
        return self.graph.scalar("select", model.dtype, args)

    def cast(self, dtype: Any) -> "Node":
        """This number in another type. A float must fit the integer type that it is cast to."""
        dtype = np.dtype(dtype)
        if dtype == BOOL != self.dtype:
            return self.differs(0)
        if {dtype.kind, self.dtype.kind} == {"i", "u"} and dtype.itemsize == self.dtype.itemsize:
            return self.view(dtype)
        return self.graph.scalar("convert", dtype, (self,))

    def view(self, dtype: Any) -> "Node":
        """These bits as another type of the same size."""
        return self.graph.scalar("bitcast", np.dtype(dtype), (self,))

    def at(self, index: "Node") -> "Node":
        """An entry of this table. `index` must lie within it."""
        return self.graph.scalar("load", self.dtype, (self, index))


class Graph:
    """Makes nodes. Equal ones are shared, and each lies in the outermost loop that it can."""

    def __init__(self) -> None:
        self.root = self.region = self.branch = Region(self, 0)
        self._known: dict[Any, Node] = {}
        self.steps = 0

    def spend(self, steps: int) -> None:
        """Count work, so that a program that is far too large is refused early."""
        self.steps += steps
        if self.steps > _MOST_STEPS:
            raise Unsupported("The program is too large for one kernel.")

    @contextmanager
    def inside(self, is_branch: bool) -> Iterator[None]:
        """Build in a new region. Nothing moves out of a branch, which may well be skipped."""
        outer = self.region, self.branch
        self.region = Region(self, self.region.depth + 1)
        self.branch = self.region if is_branch else self.branch
        yield
        self.region.is_open = False
        self.region, self.branch = outer

    def constant(self, value: Any, dtype: np.dtype) -> Node:
        """The node of a number."""
        value = dtype.type(value)
        key = dtype, value.tobytes()
        if key not in self._known:
            self._known[key] = Node("constant", dtype, (), self.root, value)
        return self._known[key]

    def row(self, size: int) -> Node:
        """The number of a row, in formulas for arrays of `size` entries."""
        fresh = Node("row", INDEX, (), self.root, per_row=True)
        return self._known.setdefault(("row", size), fresh)

    def node(
        self, op: str, dtype: np.dtype, args: tuple[Node, ...], detail: Any = None, size: int = 0
    ) -> Node:
        """The node with these fields, as they are."""
        key = op, dtype, args, detail, size
        found = self._known.get(key)
        if found is None or not found.region.is_open:
            region, per_row = self.branch, False
            for arg in args:
                region = arg.region if arg.region.depth > region.depth else region
                per_row |= arg.per_row
            found = Node(op, dtype, args, region, detail, size, per_row and op != "map")
            self._known[key] = found
        return found

    def scalar(self, op: str, dtype: np.dtype, args: tuple[Node, ...]) -> Node:
        """The simplest node for `op` on `args`."""
        self.spend(1)
        if args[0].op == "constant":
            if all(arg.op == "constant" for arg in args):
                return self.constant(_folded(op, dtype, [arg.detail for arg in args]), dtype)
            args = args[::-1] if op in COMMUTATIVE else args
        return _simplified(op, dtype, args) or self.node(op, dtype, args)


def _folded(op: str, dtype: np.dtype, values: list[Any]) -> Any:
    if op == "bitcast":
        return values[0].view(dtype)
    if op in ("select", "neg", "fabs"):
        return OPERATIONS[op].fold(*values)
    values = list(map(_flushed, values))
    return _flushed((values[0] if op == "convert" else OPERATIONS[op].fold(*values)).astype(dtype))


def _flushed(value: Any) -> Any:
    """XLA has the CPU take subnormal numbers for 0."""
    is_subnormal = value.dtype.kind == "f" and abs(value) < np.finfo(value.dtype).tiny
    return value * 0 if is_subnormal else value


def _simplified(op: str, dtype: np.dtype, args: tuple[Node, ...]) -> Node | None:
    """A simpler node with the same value, if there is one."""
    x, last = args[0], args[-1]
    if op in ("convert", "bitcast"):
        if x.dtype == dtype:
            return x
        return x.args[0].view(dtype) if op == x.op == "bitcast" else None
    if op == "select":
        if x.op == "constant":
            return args[1] if x.detail else last
        return last if args[1] is last else None
    if last.op != "constant":
        return None
    value = last.detail
    if op == "load":
        return x.args[value] if x.op == "table" else None
    if op in ("mul", "div") and value == 1:
        return x
    if x.dtype.kind == "f":
        if op in ("max", "min") and value == value:  # Only x can be NaN, which saves a test.
            return (x < last if op == "max" else x > last).choose(last, x)
        return None
    if value == 0 and op in ("add", "sub", "or", "xor", "shl", "lshr", "ashr", "and", "mul"):
        return last if op in ("and", "mul") else x
    if op in ("and", "or") and not ~value:
        return x if op == "and" else last
    if op == "and" and x.op == "or" and x.args[1] is last:  # (x | 1) & 1 hides a 1 from XLA.
        return last
    if op == "ne" and value == 0 and x.op == "convert" and x.args[0].dtype == BOOL:
        return x.args[0]
    return None


def in_order(
    roots: Iterable[Node], needs: Callable[[Node], Iterable[Node]], done: Container[Node] = ()
) -> list[Node]:
    """`roots` and all that they need, depth first and each after its needs, but for the `done`."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Any, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen and node not in done:
                seen.add(node)
                stack.append((node, iter(needs(node))))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def row_steps(formula: Node, done: Container[Node] = ()) -> list[Node]:
    """The parts of `formula` that differ from row to row, in order."""
    roots = [formula] if formula.per_row else []
    return in_order(roots, lambda node: [arg for arg in node.args if arg.per_row], done)
