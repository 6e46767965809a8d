"""The table of JAX's primitives that a kernel has, and the walk through a jaxpr that uses it."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal, jaxprs_in_params
from jax.extend.random import threefry_prng_impl

from jcmab.compiler import arrays, axes, control, elementary, indexing, scalars
from jcmab.compiler.arrays import Value, elementwise, entries
from jcmab.compiler.graph import Graph, Node, Unsupported
from jcmab.compiler.operations import WORD

Rule = Callable[..., Any]
"""Takes a graph, an equation and its operands. Gives a value, or a list if the primitive does."""

_LARGEST_ARRAY = 2**19
_TYPES = {"bool", "float32", "float64", "key<fry>"}
_TYPES |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def is_key(array: Any) -> bool:
    """Whether an array, or the shape of one, holds random keys."""
    return jnp.issubdtype(array.dtype, jax.dtypes.prng_key)


def check(jaxpr: Any) -> None:
    """Refuse a jaxpr with a primitive, a type or a size that a kernel lacks, before any work."""
    waiting, seen = [getattr(jaxpr, "jaxpr", jaxpr)], set()
    avals: set[Any] = set()
    while waiting:
        jaxpr = waiting.pop()
        if id(jaxpr) in seen:
            continue
        seen.add(id(jaxpr))
        avals.update(var.aval for var in (*jaxpr.invars, *jaxpr.constvars, *jaxpr.outvars))
        for eqn in jaxpr.eqns:
            if eqn.primitive.name not in RULES:
                raise Unsupported(f"A kernel has no primitive {eqn.primitive.name!r}.")
            avals.update(var.aval for var in eqn.outvars)
            waiting.extend(jaxprs_in_params(eqn.params))
    if strange := {str(getattr(aval, "dtype", aval)) for aval in avals} - _TYPES:
        raise Unsupported(f"A kernel has no type {min(strange)}.")
    if (size := max(aval.size for aval in avals)) > _LARGEST_ARRAY:
        raise Unsupported(f"An array of {size:,} entries is too large for a kernel.")


def evaluate(graph: Graph, jaxpr: Any, *operands: Value) -> list[Value]:
    """The results of a jaxpr that has passed `check`."""
    constants, jaxpr = getattr(jaxpr, "consts", ()), getattr(jaxpr, "jaxpr", jaxpr)
    values = dict(zip(jaxpr.invars, operands, strict=True))
    for var, constant in zip(jaxpr.constvars, constants, strict=True):
        values[var] = _known(graph, constant, var.aval)

    def value(var: Any) -> Value:
        return _known(graph, var.val, var.aval) if isinstance(var, Literal) else values[var]

    for eqn in jaxpr.eqns:
        if any(var.aval.size for var in eqn.outvars):
            results = RULES[eqn.primitive.name](graph, eqn, *map(value, eqn.invars))
            results = results if eqn.primitive.multiple_results else [results]
        else:
            results = [np.empty(var.aval.shape, object) for var in eqn.outvars]
        values.update(zip(eqn.outvars, results, strict=True))
    return list(map(value, jaxpr.outvars))


def _known(graph: Graph, array: Any, aval: Any) -> Value:
    if not is_key(aval):
        return arrays.of_numbers(graph, array, aval.dtype)
    with jax.ensure_compile_time_eval():
        return join_keys(graph, arrays.of_numbers(graph, jax.random.key_data(array), WORD))


def join_keys(graph: Graph, words: Value) -> Value:
    """The keys whose two words lie along the last axis."""
    words = entries(words)
    return elementwise(graph, scalars.join_key, words[..., 0], words[..., 1])


def key_words(graph: Graph, keys: Value) -> Value:
    """The two words of each key, along a new last axis."""
    words = [elementwise(graph, partial(scalars.key_word, place=n), keys) for n in range(2)]
    return np.stack(list(map(entries, words)), -1)


def _each(function: Callable[..., Node], *names: str) -> Rule:
    """The rule that applies `function` to entries, followed by the parameters with `names`."""

    def rule(graph: Graph, eqn: Any, *operands: Value) -> Value:
        params = [eqn.params[name] for name in names]
        return elementwise(graph, lambda *nodes: function(*nodes, *params), *operands)

    return rule


def _unary(op: str) -> Rule:
    return _each(lambda x: x.apply(op))


def _moved(function: Callable[..., Any], *names: str) -> Rule:
    """The rule that moves entries as NumPy's `function(array, *parameters with names)` does."""
    return lambda graph, eqn, x: function(entries(x), *(eqn.params[name] for name in names))


def _joined(function: Callable[..., Any], axis: str) -> Rule:
    return lambda graph, eqn, *parts: function(list(map(entries, parts)), eqn.params[axis])


def _called(name: str) -> Rule:
    return lambda graph, eqn, *operands: evaluate(graph, eqn.params[name], *operands)


def _same(graph: Graph, eqn: Any, *operands: Value) -> Any:
    return list(operands) if eqn.primitive.multiple_results else operands[0]


def _reshape(graph: Graph, eqn: Any, x: Value) -> Value:
    order = eqn.params.get("dimensions") if eqn.primitive.name == "reshape" else None
    return (entries(x).transpose(order) if order else x).reshape(eqn.outvars[0].aval.shape)


def _broadcast(graph: Graph, eqn: Any, x: Value) -> Value:
    shape = eqn.params["shape"]
    if math.prod(shape) == x.size:
        return x.reshape(shape)
    lengths = dict(zip(eqn.params["broadcast_dimensions"], x.shape, strict=True))
    return np.broadcast_to(
        entries(x).reshape([lengths.get(n, 1) for n in range(len(shape))]), shape
    )


def _slice(x: Any, starts: Any, limits: Any, strides: Any) -> np.ndarray:
    return x[(*map(slice, starts, limits, strides or [1] * x.ndim), ...)]


def _unstack(x: np.ndarray, axis: int) -> list[np.ndarray]:
    return [part.squeeze(axis) for part in np.split(x, x.shape[axis], axis)]


def _pad(graph: Graph, eqn: Any, x: Value, fill: Value) -> Value:
    result = np.broadcast_to(entries(fill), eqn.outvars[0].aval.shape).copy()
    sources, targets = [], []
    for axis, (low, _, gap) in enumerate(eqn.params["padding_config"]):
        places = low + (gap + 1) * np.arange(x.shape[axis])
        sources.append(np.flatnonzero((places >= 0) & (places < result.shape[axis])))
        targets.append(places[sources[-1]])
    result[np.ix_(*targets)] = entries(x)[np.ix_(*sources)]
    return result


def _iota(graph: Graph, eqn: Any) -> Value:
    places = np.indices(eqn.params["shape"])[eqn.params["dimension"]]
    return arrays.of_numbers(graph, places, eqn.params["dtype"])


def _multiply(graph: Graph, eqn: Any, *operands: Value) -> Value:
    dtype = eqn.outvars[0].aval.dtype
    return elementwise(graph, lambda x, y: x.cast(dtype) * y.cast(dtype), *operands)


def _bitcast(x: Node, dtype: np.dtype) -> Node:
    if x.dtype.itemsize != dtype.itemsize:
        raise Unsupported(f"A kernel cannot view {x.dtype} as {dtype}, which has another size.")
    return x.view(dtype)


def _round(x: Node, method: lax.RoundingMethod) -> Node:
    to_even = method == lax.RoundingMethod.TO_NEAREST_EVEN
    return x.apply("rint") if to_even else scalars.round_half_away(x)


def _threefry(graph: Graph, eqn: Any, *operands: Value) -> list[Value]:
    words = (lambda *x: scalars.threefry(*x)[0]), (lambda *x: scalars.threefry(*x)[1])
    return [elementwise(graph, word, *operands) for word in words]


def _counters(graph: Graph, eqn: Any) -> list[Value]:
    low = np.arange(eqn.outvars[0].aval.size).reshape(eqn.params["shape"])
    return [arrays.of_numbers(graph, words, WORD) for words in (0 * low, low)]


def _generator(method: str, *names: str) -> Rule:
    """The rule that traces a method of JAX's own generator, which works on the words of one key."""

    def rule(graph: Graph, eqn: Any, *operands: Value) -> Value | list[Value]:
        def on_one(*args: Any) -> Any:
            return getattr(threefry_prng_impl, method)(*args, *(eqn.params[x] for x in names))

        if len(eqn.outvars) > 1:
            raise Unsupported("A kernel draws only one stream of random bits from a key.")
        avals = [var.aval for var in eqn.invars]
        batch = np.broadcast_shapes(*(aval.shape for aval in avals))
        values: list[Value] = [np.broadcast_to(entries(x), batch) for x in operands]
        shapes = [jax.ShapeDtypeStruct(batch, aval.dtype) for aval in avals]
        if is_key(avals[0]):
            values[0] = key_words(graph, values[0])
            shapes[0] = jax.ShapeDtypeStruct((*batch, 2), WORD)
        for _ in batch:
            on_one = jax.vmap(on_one)
        jaxpr = jax.make_jaxpr(on_one)(*shapes)
        check(jaxpr)
        [result] = evaluate(graph, jaxpr, *values)
        result = join_keys(graph, result) if is_key(eqn.outvars[0].aval) else result
        return [result] if eqn.primitive.multiple_results else result

    return rule


_COMBINE: dict[str, axes.Combine] = {"sum": scalars.add, "prod": Node.__mul__}
_COMBINE |= {"max": Node.max, "min": Node.min}
_BITWISE: dict[str, axes.Combine] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}

RULES: dict[str, Rule] = {
    # Arithmetic
    "add": _each(scalars.add),
    "add_any": _each(scalars.add),
    "sub": _each(Node.__sub__),
    "mul": _multiply,
    "div": _each(scalars.divide),
    "rem": _each(scalars.remainder),
    "max": _each(Node.max),
    "min": _each(Node.min),
    "clamp": _each(lambda low, x, high: x.max(low).min(high)),
    "abs": _each(scalars.absolute),
    "sign": _each(scalars.sign),
    "square": _each(lambda x: x * x),
    "integer_pow": _each(scalars.integer_power, "y"),
    "round": _each(_round, "rounding_method"),
    **{name: _unary(name) for name in ("neg", "floor", "ceil", "sqrt")},
    # Elementary functions
    "rsqrt": _each(lambda x: 1 / x.apply("sqrt")),
    "exp": _each(elementary.exp),
    "exp2": _each(lambda x: elementary.power(x.like(2), x)),
    "expm1": _each(elementary.expm1),
    "log": _each(elementary.log),
    "log1p": _each(elementary.log1p),
    "logistic": _each(lambda x: 1 / (1 + elementary.exp(-x))),
    "tanh": _each(elementary.tanh),
    "pow": _each(elementary.power),
    "erf": _each(elementary.erf),
    "erf_inv": _each(elementary.erf_inv),
    # Comparisons, bits and types
    "eq": _each(Node.equals),
    "ne": _each(Node.differs),
    **{name: _each(getattr(Node, f"__{name}__")) for name in ("lt", "le", "gt", "ge")},
    "lt_to": _each(lambda x, y: scalars.total_order(x) < scalars.total_order(y)),
    "le_to": _each(lambda x, y: scalars.total_order(x) <= scalars.total_order(y)),
    "is_finite": _each(lambda x: scalars.absolute(x) < np.inf),
    "select_n": _each(lambda index, *options: indexing.choose_among(index, options)),
    **{name: _each(combine) for name, combine in _BITWISE.items()},
    "not": _each(Node.__invert__),
    "shift_left": _each(partial(scalars.shift, "shl")),
    "shift_right_logical": _each(partial(scalars.shift, "lshr")),
    "shift_right_arithmetic": _each(partial(scalars.shift, "ashr")),
    "population_count": _unary("popcount"),
    "clz": _each(scalars.leading_zeros),
    "convert_element_type": _each(scalars.convert, "new_dtype"),
    "bitcast_convert_type": _each(_bitcast, "new_dtype"),
    # Shapes
    "reshape": _reshape,
    "squeeze": _reshape,
    "broadcast_in_dim": _broadcast,
    "slice": _moved(_slice, "start_indices", "limit_indices", "strides"),
    "transpose": _moved(np.transpose, "permutation"),
    "rev": _moved(np.flip, "dimensions"),
    "tile": _moved(np.tile, "reps"),
    "split": _moved(
        lambda x, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis), "sizes", "axis"
    ),
    "unstack": _moved(_unstack, "axis"),
    "concatenate": _joined(np.concatenate, "dimension"),
    "stack": _joined(np.stack, "axis"),
    "pad": _pad,
    "iota": _iota,
    # Indices
    "gather": indexing.gather,
    "scatter": partial(indexing.scatter, None),
    **{
        f"scatter-{op}": partial(indexing.scatter, op) for op in ("add", "sub", "mul", "min", "max")
    },
    "dynamic_slice": indexing.dynamic_slice,
    "dynamic_update_slice": indexing.dynamic_update_slice,
    # Along axes
    **{f"reduce_{name}": partial(axes.reduction, f) for name, f in (_COMBINE | _BITWISE).items()},
    **{f"cum{name}": partial(axes.cumulative, combine) for name, combine in _COMBINE.items()},
    "reduce": partial(axes.general_reduction, evaluate),
    "argmax": partial(axes.best_place, Node.__ge__),
    "argmin": partial(axes.best_place, Node.__le__),
    "dot_general": axes.dot_general,
    "sort": axes.sort,
    "top_k": axes.top_k,
    # Random numbers
    "random_wrap": lambda graph, eqn, words: join_keys(graph, words),
    "random_unwrap": lambda graph, eqn, keys: key_words(graph, keys),
    "random_seed": _generator("seed"),
    "random_split": _generator("split", "shape"),
    "random_fold_in": _generator("fold_in"),
    "random_bits": _generator("random_bits", "bit_width", "shape"),
    "threefry2x32": _threefry,
    "iota_2x32_shape": _counters,
    # Control
    "while": partial(control.while_loop, evaluate),
    "scan": partial(control.scan, evaluate),
    "cond": partial(control.cond, evaluate),
    "jit": _called("jaxpr"),
    "remat2": _called("jaxpr"),
    "closed_call": _called("call_jaxpr"),
    "custom_jvp_call": _called("call_jaxpr"),
    "custom_vjp_call": _called("call_jaxpr"),
    "custom_vmap_call": _called("call"),
    **dict.fromkeys(("copy", "stop_gradient", "optimization_barrier", "random_clone"), _same),
    "device_put": _same,
}
