"""A program as an LLVM function that plays a group of runs, one in each lane."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

from jcmab.compiler.assembly import Assembly, Register, Type, number
from jcmab.compiler.control import Block
from jcmab.compiler.graph import Node, in_order, row_steps
from jcmab.compiler.operations import BOOL, LONG, conversion
from jcmab.compiler.program import Program

_LONGEST_SHORT_FORMULA = 64
"""Half as many rows of a longer one are interleaved, as they would not fit the registers."""


class Function(NamedTuple):
    """The text of `@play(scratch, first run, number of runs, *buffers)`.

    The buffers are the program's inputs and then its outputs.
    """

    text: str
    num_buffers: int
    scratch_bytes: int


class Target(NamedTuple):
    """How a machine is best used."""

    lanes: int
    """How many runs a vector holds."""
    rows: int
    """How many rows of one run a vector holds. This or `lanes` is 1."""
    spans: int
    """How many vectors a loop over rows works on at a time, at most."""
    has_private_memory: bool = False


def emit(program: Program, target: Target) -> Function:
    """The function for groups of `target.lanes` runs."""
    code = Assembly(target.has_private_memory)
    _Emitter(program, target, code).play()
    count = len(program.inputs) + len(program.outputs)
    buffers = "".join(f", ptr %buffer{n}" for n in range(count))
    head = f"define internal void @play(ptr noalias %scratch, i64 %first, i64 %runs{buffers}) #0 {{"
    tail = "br label %exit\nexit:\nret void\n}\n"
    lines = [*code.globals, head, "entry:", *code.entry, *code.lines, tail]
    return Function("\n".join(lines), count, code.scratch_bytes)


def _is_plain(step: Node) -> bool:
    """Whether a step of a formula reads a table row by row."""
    return step.op == "load" and step.args[1].op == "row"


class _Emitter:
    """Writes nodes depth first from the outputs. What all runs share stays a scalar."""

    def __init__(self, program: Program, target: Target, code: Assembly):
        self.program, self.target, self.code = program, target, code
        self.done: dict[Node, Register] = {}
        self.kept: dict[Node, Register] = {}
        """The tables in which earlier loops over rows left steps of their formulas."""
        self.overwriting: set[Node] = set()
        """The updates of a cell that nothing else reads, which need no copy."""
        self.active = number(True, BOOL)
        """The lanes that take the present branch or trip of a loop."""
        # Lanes past the last run repeat it.
        first, runs = (Register(name, Type(LONG)) for name in ("%first", "%runs"))
        run = code.operate("add", LONG, first, code.lane_numbers(LONG, target.lanes))
        last = code.operate("sub", LONG, runs, number(1, LONG))
        self.run = code.operate("min", LONG, run, last)

    def play(self) -> None:
        self.compute(self.program.outputs)
        for place, table in enumerate(self.program.outputs, len(self.program.inputs)):
            buffer = Register(f"%buffer{place}", Type(table.dtype))
            with self.code.counting(table.size) as row:
                value = self.code.load(self.done[table], row)
                self.code.store(buffer, self.place_in_batch(table, row), value)

    def place_in_batch(self, table: Node, row: Register) -> Register:
        start = self.code.operate("mul", LONG, self.run, number(table.size, LONG))
        return self.code.operate("add", LONG, start, row)

    def type(self, node: Node) -> Type:
        return Type(node.dtype, self.target.lanes if node in self.program.varying else 1)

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
            self.code.end_long_block()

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
        steps = [step for step in row_steps(formula, kept) if step.op != "row"]
        within, tables = {node, *steps}, {formula: self.allocate(node)}
        for step in steps[:-1]:
            if not _is_plain(step) and not within.issuperset(self.program.users[step]):
                tables[step] = code.allocate(self.type(step), node.size)
        with self.scope(), self.sweep(node.size, len(steps)) as (rows, width):
            values: list[dict[Node, Register]] = [{} for _ in rows]
            for step, (row, own) in product(steps, zip(rows, values, strict=True)):
                if _is_plain(step):
                    own[step] = code.load(*code.rows_from(self.done[step.args[0]], row, width))
                else:
                    for arg in step.args:
                        if arg in kept and arg not in own:
                            own[arg] = code.load(*code.rows_from(kept[arg], row, width))
                    self.done.update({arg: own[arg] for arg in step.args if arg.per_row})
                    own[step] = self.write(step)
                if step in tables:
                    code.store(*code.rows_from(tables[step], row, width), own[step])
        kept.update(tables)
        return tables[formula]

    @contextmanager
    def sweep(self, size: int, steps: int = 1) -> Iterator[tuple[list[Register], int]]:
        """A loop whose every trip has some spans of rows: their starts, and their width.

        One row's steps wait for each other, so those of several are interleaved. Spans past the
        end move back, and repeat some rows.
        """
        code, width = self.code, min(self.target.rows, 1 << max(size.bit_length() - 1, 0))
        spans = -(-size // width)
        most = self.target.spans if steps <= _LONGEST_SHORT_FORMULA else -(-self.target.spans // 2)
        trips = -(-spans // most)
        together = -(-spans // max(trips, 1))
        with code.counting(trips) as trip:
            first = code.operate("mul", LONG, trip, number(together * width, LONG))
            starts = []
            for offset in range(0, together * width, width):
                start = code.operate("add", LONG, first, number(offset, LONG))
                if (trips - 1) * together * width + offset > size - width:
                    start = code.operate("min", LONG, start, number(size - width, LONG))
                starts.append(start)
            yield starts, width

    def on_update(self, node: Node) -> Register:
        table = self.done[node.args[0]]
        if node not in self.overwriting:
            table = self.allocate(node)
            self.copy(table, self.done[node.args[0]], node.size)
        self.update(table, node)
        return table

    def update(self, table: Register, node: Node) -> None:
        """Make the changes of an "update" in `table`."""
        code, (places, values) = self.code, (self.done[arg] for arg in node.args[1:])

        with code.counting(node.args[1].size) as row:
            place, value = code.load(places, row), code.load(values, row)
            if node.detail:
                value = code.operate(node.detail, node.dtype, code.load(table, place), value)
            code.store(table, place, value)

    def copy(
        self, target: Register, source: Register, size: int, mask: Register | None = None
    ) -> None:
        """Copy a table, in the lanes of `mask` if there is one."""
        code = self.code
        with self.sweep(size) as (rows, width):
            for row in rows:
                value = code.load(*code.rows_from(source, row, width))
                place = code.rows_from(target, row, width)
                if mask:
                    value = code.operate("select", value.type.dtype, mask, value, code.load(*place))
                code.store(*place, value)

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
            mask = None
            if condition.type.lanes > 1:
                condition = mask = self.active = code.operate("and", BOOL, condition, self.active)
            code.go_on_if_any(condition, end)
            updated = {
                cell: table
                for cell, table in writes.items()
                if table.op == "update" and table.args[0] is cell and not mask
                if not any(arg in block.writes for arg in table.args[1:])
            }
            # An update needs no copy if it comes before all reads of the cell, or after them all.
            users = self.program.users
            early = {
                cell: table for cell, table in updated.items() if self.is_overwritten(cell, block)
            }
            late = {c: t for c, t in updated.items() if c not in early and len(users[t]) == 1}
            copied = {c: t for c, t in writes.items() if c not in early and c not in late}
            self.overwriting.update(early.values())
            self.compute([*early.values(), *copied.values()])
            self.compute(x for table in late.values() for x in table.args)
            for cell, table in late.items():
                self.update(self.done[cell], table)
            for cell, table in copied.items():
                self.copy(self.done[cell], self.done[table], cell.size, mask)
        code.jump(following)
        code.label(end)

    def is_overwritten(self, cell: Node, block: Block) -> bool:
        """Whether only its own update reads `cell` in `block`, and the loop's test does not."""
        table = block.writes[cell]
        readers = {user for user in self.program.users[cell] if user.op != "result"}
        return readers == {table} and table not in self.done
