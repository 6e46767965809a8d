"""The scalar operations that a kernel is made of. Each has one result on every machine."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

BOOL, INDEX, LONG, WORD = map(np.dtype, ("bool", "int32", "int64", "uint32"))
KEY = np.dtype("uint64")
"""A random key is one 64-bit number, so that arrays of keys need no rules of their own."""


class Operation(NamedTuple):
    """How NumPy computes an operation on constants, and how LLVM writes it for each kind of type.

    In the code, {a}, {b} and {c} are the operands, {T} is the type of the last one, {B} is the
    boolean type, and {r} is the result. A name after @ is an intrinsic that takes every operand.
    """

    fold: Callable[..., Any]
    signed: str = ""
    unsigned: str = ""
    floating: str = ""

    def code(self, dtype: np.dtype) -> str:
        """The code for operands of `dtype`."""
        return {"i": "", "f": self.floating}.get(dtype.kind, self.unsigned) or self.signed


def _binary(fold: Callable[..., Any], *names: str) -> Operation:
    return Operation(fold, *(name and f"{{r}} = {name} {{T}} {{a}}, {{b}}" for name in names))


def _extreme(comparison: str) -> str:
    """The greater or the lesser of two floats, or NaN if either is."""
    return (
        f"{{r}}.wins = fcmp {comparison} {{T}} {{a}}, {{b}}\n"
        "{r}.best = select {B} {r}.wins, {T} {a}, {T} {b}\n"
        "{r}.nan = fcmp uno {T} {a}, {a}\n"
        "{r} = select {B} {r}.nan, {T} {a}, {T} {r}.best"
    )


def _divide(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _bits(a: Any, kind: str) -> Any:
    return a.view(f"{kind}{a.itemsize}")


OPERATIONS = {
    "add": _binary(np.add, "add", "", "fadd"),
    "sub": _binary(np.subtract, "sub", "", "fsub"),
    "mul": _binary(np.multiply, "mul", "", "fmul"),
    "div": _binary(_divide, "sdiv", "udiv", "fdiv"),
    "rem": _binary(np.fmod, "srem", "urem"),
    "and": _binary(np.bitwise_and, "and"),
    "or": _binary(np.bitwise_or, "or"),
    "xor": _binary(np.bitwise_xor, "xor"),
    "shl": _binary(np.left_shift, "shl"),
    "lshr": _binary(lambda a, b: _bits(a, "u") >> _bits(b, "u"), "lshr"),
    "ashr": _binary(lambda a, b: _bits(a, "i") >> _bits(b, "i"), "ashr"),
    "eq": _binary(np.equal, "icmp eq", "", "fcmp oeq"),
    "ne": _binary(np.not_equal, "icmp ne", "", "fcmp une"),
    "lt": _binary(np.less, "icmp slt", "icmp ult", "fcmp olt"),
    "le": _binary(np.less_equal, "icmp sle", "icmp ule", "fcmp ole"),
    "max": Operation(np.maximum, "@smax", "@umax", _extreme("ogt")),
    "min": Operation(np.minimum, "@smin", "@umin", _extreme("olt")),
    "select": Operation(np.where, "{r} = select {B} {a}, {T} {b}, {T} {c}"),
    "neg": Operation(np.negative, "{r} = sub {T} zeroinitializer, {a}", "", "{r} = fneg {T} {a}"),
    "fabs": Operation(np.abs, "@fabs"),
    "sqrt": Operation(np.sqrt, "@sqrt"),
    "floor": Operation(np.floor, "@floor"),
    "ceil": Operation(np.ceil, "@ceil"),
    "rint": Operation(np.rint, "@roundeven"),
    "popcount": Operation(lambda a: np.bitwise_count(_bits(a, "u")), "@ctpop"),
}
COMPARISONS = frozenset({"eq", "ne", "lt", "le"})
COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "eq", "ne", "max", "min"})


def conversion(source: np.dtype, target: np.dtype) -> str:
    """LLVM's instruction that changes a number's type."""
    sign = "s" if "i" in (source.kind, target.kind) else "u"
    if source.kind == target.kind == "f":
        return "fpext" if target.itemsize > source.itemsize else "fptrunc"
    if "f" in (source.kind, target.kind):
        return f"fpto{sign}i" if source.kind == "f" else f"{sign}itofp"
    if target.itemsize < source.itemsize:
        return "trunc"
    return "sext" if source.kind == "i" else "zext"
