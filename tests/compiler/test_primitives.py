"""Each primitive against XLA, and the elementary functions against SciPy too."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from scipy import special

from tests.compiler.against_xla import RUNS, assert_as_xla, kernel_of, numbers, ulps

INTEGERS = ["int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"]


def arithmetic(x, y):
    names = "add sub mul div max min eq ne lt le gt ge"
    results = {name: getattr(lax, name)(x, y) for name in names.split()}
    results |= {name: x.astype(name) for name in [*INTEGERS, "bool", "float32", "float64"]}
    results |= {"neg": -x, "sign": lax.sign(x), "abs": abs(x), "square": lax.square(x)}
    results |= {"clamp": lax.clamp(y, x, y + 2), "cube": x**3, "at least": jnp.maximum(x, 1)}
    if x.dtype.kind == "f":
        names = "floor ceil round sqrt is_finite"
        results |= {name: getattr(lax, name)(x) for name in names.split()}
        return results | {"rint": jnp.round(x), "inverse": x**-2, "at most": jnp.minimum(x, 1)}
    names = "rem bitwise_and bitwise_or bitwise_xor shift_left shift_right_logical"
    results |= {name: getattr(lax, name)(x, y) for name in names.split()}
    results |= {"ashr": lax.shift_right_arithmetic(x, y), "not": ~x, "floor": x // y, "mod": x % y}
    return results | {"ones": lax.population_count(x), "clz": lax.clz(x)}


@pytest.mark.parametrize("dtype", ["uint8", "int32", "uint64", "float32"])
def test_arithmetic_is_exact_at_run_time_and_on_constants(dtype):
    x, y = numbers(0, dtype, 2, 1000)

    def function(_, own):
        known = lax.optimization_barrier((x[:24], y[:24]))
        return arithmetic(*own), arithmetic(*known)

    with jax.enable_x64():
        assert_as_xla(function, None, (x, y), lanes=(1, 4))


def test_booleans():
    def function(_, own):
        x, y = own
        logic = x & y, x | y, x ^ y, ~x, x == y, x < y, x >= y, lax.max(x, y), lax.min(x, y)
        along = x.any(), x.all(), x.sum(), x.argmax(), jnp.sort(x), x @ y, x[y.sum()]
        return logic, along, x.astype(jnp.float32), x.at[jnp.cumsum(y)].max(y)

    assert_as_xla(function, None, tuple(numbers(0, bool, 2, RUNS, 11)))


# The function, its reference, and the largest errors in ulps: from the truth, and from XLA.
ELEMENTARY = {
    "exp": (lax.exp, np.exp, 1.5, 4),
    "expm1": (lax.expm1, np.expm1, 2, 8),
    "log": (lax.log, np.log, 1, 2),
    "log1p": (lax.log1p, np.log1p, 2, 4),
    "tanh": (lax.tanh, np.tanh, 3, 8),
    "logistic": (lax.logistic, special.expit, 3, 4),
    "rsqrt": (lax.rsqrt, lambda x: 1 / np.sqrt(x), 1.5, 2),
    "erf": (lax.erf, special.erf, 0.51, 8),
    "erf_inv": (lax.erf_inv, special.erfinv, 70, 70),
    "exp2": (lax.exp2, np.exp2, 1, 70),
}


@pytest.mark.parametrize("name", ELEMENTARY)
def test_elementary_functions(name):
    function, reference, from_truth, from_xla = ELEMENTARY[name]
    rng = np.random.default_rng(0)
    spans = rng.uniform(-1, 1, 20_000), rng.uniform(-110, 110, 20_000)
    x = np.concatenate([numbers(0, "float32", 20_000), *spans, np.exp(0.78 * spans[1])], dtype="f4")
    with np.errstate(all="ignore"):
        truth = reference(x.astype(np.float64))
    got = kernel_of(lambda _, x: function(x), None, x)(None, x)
    assert ulps(np.asarray(got), truth) <= from_truth
    assert_as_xla(lambda _, x: function(x), None, x, within=from_xla, lanes=(1, 4, 8, 16))


def test_powers_and_double_precision():
    own = tuple(numbers(0, "float32", 2, 20_000))
    assert_as_xla(lambda _, own: lax.pow(*own), None, own, within=1)
    with jax.enable_x64():
        functions = lax.exp, lax.expm1, lax.log, lax.tanh
        x = numbers(1, "float64", 20_000)
        assert_as_xla(lambda _, x: [f(x) for f in functions], None, x, within=8)


def test_shapes():
    def function(_, x):
        return [
            x.transpose(2, 0, 1).reshape(6, 4),
            lax.reshape(x, (24,), (1, 2, 0)),
            x[::-1, 1:, ::2] + jnp.arange(2),
            lax.pad(x, x[0, 0, 0], [(1, 0, 1), (-1, 2, 0), (-2, -1, 2)]),
            jnp.concatenate([x, x + 1, x[:, :0]], 1),
            jnp.stack(jnp.unstack(x, axis=1), -1),
            jnp.split(x, [1, 3], 2),
            jnp.unstack(x[0, 0]),
            jnp.tile(x, (2, 1, 2)),
            lax.broadcast_in_dim(x[:, :1, 0], (2, 5, 3), (0, 2))
            * lax.broadcasted_iota("int32", (2, 5, 3), 1),
            lax.gather(
                x[0, 0], np.zeros((2, 0), int), lax.GatherDimensionNumbers((1,), (), ()), (3,)
            ),
            jax.device_put(x),
            lax.select_n(x % 3, x, x + 1, x * 2),
            lax.stop_gradient(jax.checkpoint(jnp.copy)(x)),
            lax.bitcast_convert_type(x, jnp.uint32),
            (x[:0], x[:0].sum(0), x[:0].prod(), x[0, :, :0] @ x[0, :0]),
        ]

    assert_as_xla(function, None, numbers(0, "int32", RUNS, 2, 3, 4))


@pytest.mark.parametrize("dtype", ["int32", "uint8", "float32"])
def test_orders(dtype):
    def function(_, own):
        x, y = own
        extremes = [
            f(x, axis) for f in (jnp.max, jnp.min, jnp.argmax, jnp.argmin) for axis in (0, 1)
        ]
        sorts = jnp.sort(x), jnp.argsort(x, 0), lax.sort((x[0], y[0], x[1]), num_keys=2)
        running = lax.cummax(x, 1), lax.cummin(x, 0, reverse=True)
        found = [jnp.searchsorted(jnp.sort(x[0]), y[0], side) for side in ("left", "right")]
        return extremes, sorts, running, found, lax.top_k(x, 4), jnp.sort(x[:, :1])

    assert_as_xla(function, None, tuple(numbers(1, dtype, 2, RUNS, 2, 11)))


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_sums_and_products(dtype):
    def function(matrix, x):
        sums = x.sum(), x.sum((0, 2)), x.prod(1), jnp.cumsum(x, 2), lax.cumprod(x, 1, reverse=True)
        products = x @ matrix, jnp.einsum("abc,dbc->bda", x, x), jnp.outer(x[0, 0], matrix[0])
        zero, one = np.zeros((), dtype), np.ones((), dtype)
        pairs = lax.reduce((x, x), (zero, one), lambda a, b: (a[0] + b[0], a[1] * b[1]), (1,))
        return sums, products, pairs, jnp.bitwise_xor.reduce((x > 1).astype(jnp.int32), 1)

    rng = np.random.default_rng(0)
    matrix, x = (rng.uniform(0.5, 9, shape).astype(dtype) for shape in [(7, 2), (RUNS, 2, 3, 7)])
    assert_as_xla(function, matrix, x, within=4)


@pytest.mark.parametrize(("rows", "dtype"), [(2, "int32"), (9, "int32"), (40, "uint8")])
def test_indices_out_of_range_are_clamped_or_dropped(rows, dtype):
    rng = np.random.default_rng(rows)
    wild = numbers(0, dtype, RUNS, 7)
    at = np.where(
        rng.random(wild.shape) < 0.3, wild, rng.integers(-2, rows + 2, wild.shape).astype(dtype)
    )
    known = rng.integers(0, 9, (rows, 3), np.int32)

    def function(shared, own):
        (table, at), results = own, []
        column, values = table[:, 0], jnp.arange(7) * table[0, 1]
        for mode in ("clip", "fill", "promise_in_bounds"):
            results += [x.at[at].get(mode=mode) for x in (table, jnp.asarray(known))]
            results += [table.at[at, at[::-1]].get(mode=mode), column.at[shared].get(mode=mode)]
            results += [column.at[i].add(values, mode=mode) for i in (at, shared)]
            results += [table.at[at[0]].set(-table[1], mode=mode)]
        results += [getattr(column.at[at], op)(values) for op in ("min", "max", "mul", "subtract")]
        results += [column.at[np.array([1, rows, 1])].add(1), table.at[at, 1:].add(table[0, :2])]
        results += [jnp.take_along_axis(table, at[:6].reshape(2, 3), 0)]
        results += [jax.vmap(lambda x, i: x.at[i].add(1), 1)(table, at[:6].reshape(2, 3))]
        results += [lax.dynamic_slice(table, at[:2], (2, 2)), table[shared[0]]]
        return [*results, lax.dynamic_update_slice(table, -table[:2, :2], at[2:4])]

    assert_as_xla(function, at[0], (numbers(2, "int32", RUNS, rows, 3), at))


@pytest.mark.parametrize("partitionable", [True, False])
def test_random_bits_are_those_of_jax(partitionable):
    random, known = jax.random, jax.random.key(5)

    def function(shared, own):
        key, number = own
        keys = random.split(random.fold_in(key, number), 9)
        return (
            keys[number % 12],
            jnp.take(keys, number % 12),
            jax.vmap(random.uniform)(keys),
            random.bits(random.key(number), (3,), "uint8"),
            random.randint(random.fold_in(shared, number), (2,), 0, 10),
            random.permutation(random.clone(random.fold_in(known, number)), 5),
        )

    with jax.threefry_partitionable(partitionable):
        own = random.split(random.key(0), RUNS), numbers(0, "int32", RUNS)
        assert_as_xla(function, random.key(1), own, lanes=(8,))


def test_random_numbers_are_close_to_those_of_jax():
    def function(_, key):
        return jax.random.normal(key, (7,)), jax.random.exponential(key, (2,))

    assert_as_xla(function, None, jax.random.split(jax.random.key(0), 500), within=70)
