"""A program as an LLVM function that plays a group of runs, one in each lane."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from jcmab.compiler.assembly import Assembly, Register, Type, number
from jcmab.compiler.control import Block
from jcmab.compiler.graph import Node, in_order, row_steps
from jcmab.compiler.operations import BOOL, INDEX, conversion
from jcmab.compiler.program import Program

SCALAR = True
_LONG = np.dtype(np.int64)


class Function(NamedTuple):
    """The text of `@play(scratch, first run, number of runs, *buffers)`.

    The buffers are the program's inputs and then its outputs.
    """

    text: str
    num_buffers: int
    scratch_bytes: int


def emit(program: Program, lanes: int, private: bool = False) -> Function:
    """The function for groups of `lanes` runs. With `private`, small tables are on the stack."""
    code = Assembly(private)
    _Emitter(program, lanes, code).play()
    count = len(program.inputs) + len(program.outputs)
    buffers = "".join(f", ptr %buffer{n}" for n in range(count))
    head = f"define internal void @play(ptr noalias %scratch, i64 %first, i64 %runs{buffers}) #0 {{"
    lines = [*code.globals, head, "entry:", *code.entry, *code.lines, "ret void", "}", ""]
    return Function("\n".join(lines), count, code.scratch_bytes)


class _Emitter:
    """Writes nodes depth first from the outputs. What all runs share stays a scalar."""

    def __init__(self, program: Program, lanes: int, code: Assembly):
        self.program, self.lanes, self.code = program, lanes, code
        self.done: dict[Node, Register] = {}
        self.kept: dict[Node, Register] = {}
        """The tables in which earlier loops over rows left steps of their formulas."""
        self.active = number(True, BOOL)
        """The lanes that take the present branch or trip of a loop."""
        # Lanes past the last run repeat it.
        first, runs = (Register(name, Type(_LONG)) for name in ("%first", "%runs"))
        run = code.operate("add", _LONG, first, code.lane_numbers(_LONG, lanes))
        last = code.operate("sub", _LONG, runs, number(1, _LONG))
        self.run = code.operate("min", _LONG, run, last)

    def play(self) -> None:
        self.compute(self.program.outputs)
        for place, table in enumerate(self.program.outputs, len(self.program.inputs)):
            buffer = Register(f"%buffer{place}", Type(table.dtype))
            with self.code.counting(table.size) as row:
                value = self.code.load(self.done[table], row)
                self.code.store(buffer, self.place_in_batch(table, row), value)

    def place_in_batch(self, table: Node, row: Register) -> Register:
        start = self.code.operate("mul", _LONG, self.run, number(table.size, _LONG))
        return self.code.operate("add", _LONG, start, self.code.change("zext", row, _LONG))

    def type(self, node: Node) -> Type:
        return Type(node.dtype, self.lanes if node in self.program.varying else 1)

    def allocate(self, table: Node) -> Register:
        return self.code.allocate(self.type(table), table.size)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forget afterwards what is computed within, as the code there may not have run."""
        sizes, active = (len(self.done), len(self.kept)), self.active
        yield
        for known, size in zip((self.done, self.kept), sizes, strict=True):
            while len(known) > size:
                known.popitem()
        self.active = active

    def compute(self, roots: Iterable[Node]) -> None:
        for node in in_order(roots, self.program.needs, self.done):
            self.done[node] = self.write(node)

    def write(self, node: Node) -> Register:
        return getattr(self, f"on_{node.op}", self.on_operation)(node)

    def on_operation(self, node: Node) -> Register:
        return self.code.operate(node.op, node.dtype, *(self.done[arg] for arg in node.args))

    def on_constant(self, node: Node) -> Register:
        return number(node.detail, node.dtype)

    def on_bitcast(self, node: Node) -> Register:
        return self.code.change("bitcast", self.done[node.args[0]], node.dtype)

    def on_convert(self, node: Node) -> Register:
        [x] = node.args
        return self.code.change(conversion(x.dtype, node.dtype), self.done[x], node.dtype)

    def on_load(self, node: Node) -> Register:
        return self.code.load(*(self.done[arg] for arg in node.args))

    def on_input(self, node: Node) -> Register:
        buffer = Register(f"%buffer{node.detail}", Type(node.dtype))
        if node.detail < self.program.num_shared:
            return buffer
        table = self.allocate(node)
        with self.code.counting(node.size) as row:
            self.code.store(table, row, self.code.load(buffer, self.place_in_batch(node, row)))
        return table

    def on_table(self, node: Node) -> Register:
        if all(arg.op == "constant" for arg in node.args):
            return self.code.constants(node.dtype, [arg.detail for arg in node.args])
        table = self.allocate(node)
        for row, arg in enumerate(node.args):
            self.code.store(table, number(row), self.done[arg])
        return table

    def on_map(self, node: Node) -> Register:
        """A loop over rows. It keeps the steps that other formulas have too."""
        [formula], code, kept = node.args, self.code, self.kept
        if formula in kept:
            return kept[formula]
        steps = row_steps(formula, kept)
        within, tables = {node, *steps}, {formula: self.allocate(node)}
        for step in steps[:-1]:
            is_plain = step.op == "row" or (step.op == "load" and step.args[1].op == "row")
            if not is_plain and not within.issuperset(self.program.users[step]):
                tables[step] = code.allocate(self.type(step), node.size)
        with self.scope(), code.counting(node.size) as row:
            for step in steps:
                for arg in step.args:
                    if arg in kept and arg not in self.done:
                        self.done[arg] = code.load(kept[arg], row)
                self.done[step] = row if step.op == "row" else self.write(step)
                if step in tables:
                    code.store(tables[step], row, self.done[step])
        kept.update(tables)
        return tables[formula]

    def on_update(self, node: Node) -> Register:
        table = self.allocate(node)
        self.copy(table, self.done[node.args[0]], node.size)
        self.update(table, node)
        return table

    def update(self, table: Register, node: Node) -> None:
        """Make the changes of an "update" in `table`."""
        code, (places, values) = self.code, (self.done[arg] for arg in node.args[1:])

        def change(table: Register, place: Register, value: Register) -> None:
            if node.detail:
                value = code.operate(node.detail, node.dtype, code.load(table, place), value)
            code.store(table, place, value)

        with code.counting(node.args[1].size) as row:
            if places.type.lanes == 1 or not SCALAR:
                change(table, code.load(places, row), code.load(values, row))
                return
            # Lane by lane is quicker than a vector gather and scatter.
            for lane in range(self.lanes):
                place, value = (code.load(*code.in_lane(x, row, lane)) for x in (places, values))
                change(*code.in_lane(table, place, lane), value)

    def copy(self, target: Register, source: Register, size: int) -> None:
        with self.code.counting(size) as row:
            self.code.store(target, row, self.code.load(source, row))

    def on_result(self, node: Node) -> Register:
        return self.done[node.detail]

    def on_branches(self, node: Node) -> Register:
        self.make_cells(node)
        for block in node.detail:
            end = self.code.fresh()
            self.enter(block, end, end)
        return self.active

    def on_loop(self, node: Node) -> Register:
        self.make_cells(node)
        start, trip = node.detail
        for cell, table in self.program.writes(start).items():
            self.copy(self.done[cell], self.done[table], cell.size)
        head = self.code.fresh()
        self.code.jump(head)
        self.code.label(head)
        self.enter(trip, head, self.code.fresh())
        return self.active

    def make_cells(self, node: Node) -> None:
        for cell in node.detail[-1].writes:
            if cell in self.program.live:
                self.done[cell] = self.allocate(cell)

    def enter(self, block: Block, following: str, end: str) -> None:
        """Run `block` and go to `following`, if any active lane wants it; else go to `end`."""
        code, writes = self.code, self.program.writes(block)
        with self.scope():
            self.compute([block.condition])
            condition = self.done[block.condition]
            is_masked = condition.type.lanes > 1
            if is_masked:
                condition = self.active = code.operate("and", BOOL, condition, self.active)
            code.go_on_if_any(condition, end)
            # A cell that is only updated need not be copied, unless the update is read too.
            in_place = {
                cell: table
                for cell, table in writes.items()
                if table.op == "update" and table.args[0] is cell and not is_masked
                if len(self.program.users[table]) == 1
                if not any(arg in block.writes for arg in table.args[1:])
            }
            copied = {cell: table for cell, table in writes.items() if cell not in in_place}
            self.compute([*copied.values(), *(x for t in in_place.values() for x in t.args)])
            for cell, table in in_place.items():
                self.update(self.done[cell], table)
            for cell, table in copied.items():
                with code.counting(cell.size) as row:
                    value = code.load(self.done[table], row)
                    if is_masked:
                        old = code.load(self.done[cell], row)
                        value = code.operate("select", cell.dtype, condition, value, old)
                    code.store(self.done[cell], row, value)
        code.jump(following)
        code.label(end)
