"""The text of one LLVM function, in which a value is a scalar or a vector of lanes."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from jcmab.compiler.operations import BOOL, INDEX, LONG, OPERATIONS

ALIGNMENT = 64
_LONGEST_BLOCK = 1500
_LARGEST_PRIVATE_TABLE = 1024


class Type(NamedTuple):
    """A scalar type, or with several lanes a vector of it."""

    dtype: np.dtype
    lanes: int = 1

    def __str__(self) -> str:
        bits = 1 if self.dtype == BOOL else 8 * self.dtype.itemsize
        name = {32: "float", 64: "double"}[bits] if self.dtype.kind == "f" else f"i{bits}"
        return name if self.lanes == 1 else f"<{self.lanes} x {name}>"

    @property
    def suffix(self) -> str:
        """How the name of an intrinsic spells this type."""
        name = f"f{8 * self.dtype.itemsize}" if self.dtype.kind == "f" else str(Type(self.dtype))
        return name if self.lanes == 1 else f"v{self.lanes}{name}"

    @property
    def stored(self) -> "Type":
        """The type in memory. Booleans take as much room as the numbers that they choose among."""
        return Type(INDEX, self.lanes) if self.dtype == BOOL else self

    def literal(self, value: Any) -> str:
        """The text of a constant in every lane."""
        is_float = self.dtype.kind == "f"
        text = f"0x{np.float64(value).view(np.uint64):016X}" if is_float else str(int(value))
        return text if self.lanes == 1 else f"splat ({Type(self.dtype)} {text})"


class Register(NamedTuple):
    """A value; or a pointer to the first row of a table of such values."""

    name: str
    type: Type

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def number(value: Any, dtype: np.dtype = INDEX, lanes: int = 1) -> Register:
    """A constant."""
    return Register(Type(dtype, lanes).literal(value), Type(dtype, lanes))


class Assembly:
    """Instructions so far. Tables lie in `%scratch`, but small ones may be `private` instead."""

    def __init__(self, private: bool):
        self.globals: dict[str, None] = {}
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.scratch_bytes = self._block_start = 0
        self._private, self._block, self._numbers = private, "%entry", count()

    def fresh(self) -> str:
        """A name that is not yet in use."""
        return f"%v{next(self._numbers)}"

    def assign(self, type: Type, code: str) -> Register:
        """The result of one instruction."""
        name = self.fresh()
        self.lines.append(f"{name} = {code}")
        return Register(name, type)

    def intrinsic(self, type: Type | str, name: str, *args: Any) -> str:
        """The code that calls an intrinsic, each of whose `args` is a type and a value."""
        types = ", ".join(str(arg[1] if isinstance(arg, Register) else arg[0]) for arg in args)
        self.globals[f"declare {type} @llvm.{name}({types})"] = None
        texts = (str(arg) if isinstance(arg, Register) else " ".join(arg) for arg in args)
        return f"call {type} @llvm.{name}({', '.join(texts)})"

    def operate(self, op: str, dtype: np.dtype, *args: Register) -> Register:
        """One of the `OPERATIONS`, whose result has `dtype`."""
        lanes = max(arg.type.lanes for arg in args)
        args = tuple(self.spread(arg, lanes) for arg in args)
        result, type = Type(dtype, lanes), args[-1].type
        code = OPERATIONS[op].code(type.dtype)
        if code.startswith("@"):
            return self.assign(result, self.intrinsic(type, f"{code[1:]}.{type.suffix}", *args))
        name, operands = self.fresh(), dict(zip("abc", (arg.name for arg in args), strict=False))
        self.lines.append(code.format(r=name, T=type, B=Type(BOOL, lanes), **operands))
        return Register(name, result)

    def change(self, instruction: str, value: Register, dtype: np.dtype) -> Register:
        """`value` in another type."""
        type = Type(dtype, value.type.lanes)
        if str(type) == str(value.type):
            return Register(value.name, type)
        return self.assign(type, f"{instruction} {value} to {type}")

    def spread(self, value: Register, lanes: int) -> Register:
        """`value` in each of `lanes`."""
        if value.type.lanes == lanes:
            return value
        type = Type(value.type.dtype, lanes)
        if not value.name.startswith("%"):
            return Register(f"splat ({value})", type)
        first = self.assign(type, f"insertelement {type} poison, {value}, i32 0")
        zeros = f"<{lanes} x i32> zeroinitializer"
        return self.assign(type, f"shufflevector {first}, {type} poison, {zeros}")

    def lane_numbers(self, dtype: np.dtype, lanes: int) -> Register:
        """0, 1, ... across the lanes."""
        numbers = ", ".join(str(number(lane, dtype)) for lane in range(lanes))
        return Register(f"<{numbers}>" if lanes > 1 else "0", Type(dtype, lanes))

    def allocate(self, type: Type, rows: int) -> Register:
        """A table, with one row to spare for the writes that are dropped."""
        name = self.fresh()
        if self._private and rows <= _LARGEST_PRIVATE_TABLE:
            self.entry.append(f"{name} = alloca [{rows + 1} x {type.stored}]")
        else:
            self.entry.append(f"{name} = getelementptr i8, ptr %scratch, i64 {self.scratch_bytes}")
            size = (rows + 1) * type.lanes * type.stored.dtype.itemsize
            self.scratch_bytes += size + -size % ALIGNMENT
        return Register(name, type)

    def constants(self, dtype: np.dtype, values: list[Any]) -> Register:
        """A table that is known."""
        type, name = Type(dtype).stored, f"@table{next(self._numbers)}"
        texts = ", ".join(str(number(value, type.dtype)) for value in values)
        self.globals[f"{name} = private constant [{len(values)} x {type}] [{texts}]"] = None
        return Register(name, Type(dtype))

    def _address(self, table: Register, row: Register) -> tuple[str, str]:
        """The type and name of the pointer to a row; or to each lane's entry in its own row."""
        lanes, unit = row.type.lanes, table.type.stored
        if lanes > 1 and unit.lanes > 1:
            unit, row = Type(unit.dtype), self.operate("mul", INDEX, row, number(lanes))
            row = self.operate("add", INDEX, row, self.lane_numbers(INDEX, lanes))
        pointer = self.assign(unit, f"getelementptr {unit}, ptr {table.name}, {row}")
        return "ptr" if lanes == 1 else f"<{lanes} x ptr>", pointer.name

    def rows_from(self, table: Register, row: Register, count: int) -> tuple[Register, Register]:
        """`count` rows of scalars as one row of a table of vectors: that table, and that row."""
        if count == 1:
            return table, row
        return Register(self._address(table, row)[1], Type(table.type.dtype, count)), number(0)

    def _scattered(self, type: Type) -> tuple[str, tuple[Register, Register]]:
        """The suffix of a gather or scatter, and its alignment and mask."""
        options = number(type.dtype.itemsize), number(True, BOOL, type.lanes)
        return f"{type.suffix}.v{type.lanes}p0", options

    def load(self, table: Register, row: Register) -> Register:
        """A row of a table. Each lane may name its own."""
        type = Type(table.type.stored.dtype, max(table.type.lanes, row.type.lanes))
        address = self._address(table, row)
        if row.type.lanes == 1:
            code = f"load {type}, ptr {address[1]}, align {type.dtype.itemsize}"
        else:
            suffix, options = self._scattered(type)
            unused = Register("poison", type)
            code = self.intrinsic(type, f"masked.gather.{suffix}", address, *options, unused)
        value = self.assign(type, code)
        return self.operate("ne", BOOL, value, number(0)) if table.type.dtype == BOOL else value

    def store(self, table: Register, row: Register, value: Register) -> None:
        """Put `value` in a row of a table. Each lane may name its own."""
        value = self.spread(value, max(table.type.lanes, row.type.lanes))
        value = self.change("sext", value, table.type.stored.dtype)
        address = self._address(table, row)
        if row.type.lanes == 1:
            code = f"store {value}, ptr {address[1]}, align {value.type.dtype.itemsize}"
        else:
            suffix, options = self._scattered(value.type)
            code = self.intrinsic("void", f"masked.scatter.{suffix}", value, address, *options)
        self.lines.append(code)
        self.end_long_block()

    def label(self, block: str) -> None:
        """Begin a block."""
        self.lines.append(f"{block[1:]}:")
        self._block, self._block_start = block, len(self.lines)

    def end_long_block(self) -> None:
        """LLVM's time grows with the square of a block's length, so cut one by a needless test."""
        if len(self.lines) - self._block_start > _LONGEST_BLOCK:
            has_runs = self.assign(Type(BOOL), "icmp slt i64 %first, %runs")
            self.go_on_if_any(has_runs, "%exit")

    def jump(self, block: str) -> None:
        """End a block by going to another."""
        self.lines.append(f"br label {block}")

    def go_on_if_any(self, condition: Register, otherwise: str) -> None:
        """Go to the block `otherwise` unless `condition` holds in some lane."""
        if (lanes := condition.type.lanes) > 1:
            bits = self.assign(Type(BOOL), f"bitcast {condition} to i{lanes}")
            condition = self.assign(Type(BOOL), f"icmp ne i{lanes} {bits.name}, 0")
        following = self.fresh()
        self.lines.append(f"br {condition}, label {following}, label {otherwise}")
        self.label(following)

    @contextmanager
    def counting(self, limit: int) -> Iterator[Register]:
        """Repeat the instructions within for 0, 1, ... below `limit`."""
        if limit == 1:
            yield number(0, LONG)
            return
        before, head, last, end, at = self._block, *(self.fresh() for _ in range(4))
        self.jump(head if limit else end)
        self.label(head)
        first = f"[0, {before}], " if limit else ""
        self.lines.append(f"{at} = phi i64 {first}[{at}.next, {last}]")
        yield Register(at, Type(LONG))
        self.jump(last)
        self.label(last)
        self.lines.append(f"{at}.next = add nuw nsw i64 {at}, 1")
        self.lines.append(f"{at}.more = icmp ult i64 {at}.next, {limit}")
        self.lines.append(f"br i1 {at}.more, label {head}, label {end}")
        self.label(end)
