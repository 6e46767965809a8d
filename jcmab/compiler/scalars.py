"""XLA's meaning of the operations whose corner cases LLVM leaves undefined, and random bits."""

import numpy as np

from jcmab.compiler.graph import Node, Unsupported
from jcmab.compiler.operations import BOOL, KEY, WORD


def integer_type(x: Node, kind: str = "i") -> np.dtype:
    """The signed ("i") or unsigned ("u") type of the size of `x`."""
    return np.dtype(f"{kind}{x.dtype.itemsize}")


def add(x: Node, y: Node) -> Node:
    """The sum; of booleans, whether either holds."""
    return x | y if x.dtype == BOOL else x + y


def convert(x: Node, dtype: np.dtype) -> Node:
    """`x` in another type. A float saturates in an integer type, where NaN is 0."""
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.cast(dtype)
    limits, inside = np.iinfo(dtype), x.cast(dtype)
    low = x.differs(x).choose(0, inside.like(limits.min))
    return (x >= float(limits.max + 1)).choose(limits.max, (x > limits.min).choose(inside, low))


def _safe_divisor(x: Node, y: Node) -> Node:
    traps = y.equals(0)
    if x.dtype.kind == "i":
        traps |= x.equals(np.iinfo(x.dtype).min) & y.equals(-1)
    return traps.choose(1, y)


def divide(x: Node, y: Node) -> Node:
    """The quotient. Integers round toward 0, and division by 0 sets every bit."""
    if x.dtype.kind == "f":
        return x / y
    return y.equals(0).choose(~x.like(0), x / _safe_divisor(x, y))


def remainder(x: Node, y: Node) -> Node:
    """What `divide` leaves of an integer."""
    if x.dtype.kind == "f":
        raise Unsupported("A kernel has no remainder of floats.")
    return y.equals(0).choose(x, x.apply("rem", _safe_divisor(x, y)))


def shift(op: str, x: Node, places: Node) -> Node:
    """`x` shifted by any number of places."""
    last = 8 * x.dtype.itemsize - 1
    fits = places.view(integer_type(x, "u")) <= last
    shifted = x.apply(op, fits.choose(places, last))
    return shifted if op == "ashr" else fits.choose(shifted, 0)


def leading_zeros(x: Node) -> Node:
    """How many zeros come before the highest set bit."""
    for power in range((8 * x.dtype.itemsize).bit_length() - 1):
        x |= x >> 2**power
    return (~x).apply("popcount")


def absolute(x: Node) -> Node:
    """The magnitude."""
    return x.apply("fabs") if x.dtype.kind == "f" else (x < 0).choose(-x, x)


def sign(x: Node) -> Node:
    """1 or -1, or else `x` itself: a zero or NaN."""
    return (x > 0).choose(1, (x < 0).choose(-x.like(1), x))


def with_sign_of(magnitude: Node, x: Node) -> Node:
    """A float that is not negative, given the sign of `x`."""
    return (x.view(integer_type(x)) < 0).choose(-magnitude, magnitude)


def round_half_away(x: Node) -> Node:
    """The nearest whole number, and of two the one that is further from 0."""
    whole = absolute(x).apply("floor")
    return with_sign_of((absolute(x) - whole >= 0.5).choose(whole + 1, whole), x)


def integer_power(x: Node, exponent: int) -> Node:
    """`x` to a known power, by repeated squaring."""
    result, left = x.like(1), abs(exponent)
    while left:
        result = result * x if left & 1 else result
        x, left = x * x, left >> 1
    return divide(x.like(1), result) if exponent < 0 else result


def total_order(x: Node) -> Node:
    """An integer that compares as `x` does in IEEE's total order, where -0 < 0 < inf < NaN."""
    if x.dtype.kind != "f":
        return x
    bits = x.view(integer_type(x))
    return (bits < 0).choose(bits ^ np.iinfo(bits.dtype).max, bits)


def sort_order(x: Node) -> Node:
    """Like `total_order`, but the zeros are equal, and so are all NaNs."""
    if x.dtype.kind != "f":
        return x
    return total_order(x.differs(x).choose(np.nan, x.equals(0).choose(0, x)))


def join_key(high: Node, low: Node) -> Node:
    """The key with these two words."""
    return high.cast(KEY) << 32 | low.cast(KEY)


def key_word(key: Node, place: int) -> Node:
    """The high (0) or the low (1) word of a key. One that was just joined is not taken apart."""
    if key.op == "or" and key.args[0].op == "shl" and key.args[1].op == "convert":
        return (key.args[0].args[0], key.args[1])[place].args[0]
    return (key if place else key >> 32).cast(WORD)


def threefry(high: Node, low: Node, left: Node, right: Node) -> tuple[Node, Node]:
    """Threefry-2x32 with 20 rounds (Salmon et al. 2011), for a key and a counter of two words."""
    schedule = high, low, high ^ low ^ 0x1BD11BDA
    left, right = left + high, right + low
    for stage in range(1, 6):
        for turn in (13, 15, 26, 6) if stage % 2 else (17, 29, 16, 24):
            left += right
            right = (right << turn | right >> 32 - turn) ^ left
        left, right = left + schedule[stage % 3], right + (schedule[(stage + 1) % 3] + stage)
    return left, right
