"""A kernel beside XLA on the same runs."""

import jax
import numpy as np

from jcmab.compiler import Kernel

RUNS = 37
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, 2.0, -3.0, np.inf, -np.inf, np.nan, 3e38, -3e38]
EDGES += [2.0**31, -(2.0**31), 2.0**32, 1e-37, 255.0, 256.0, 0.49999997]


def numbers(seed, dtype, *shape):
    """Random numbers of which half are small or extreme, so that ties and corners are common."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind == "f":
        edges, plain = np.array(EDGES), rng.normal(size=shape) * 10 ** rng.uniform(-3, 3, shape)
    else:
        info = np.iinfo(dtype)
        edges = [info.min, info.max, -1, 0, 1, 2, 3, info.bits - 1, info.bits]
        edges = np.array([x for x in edges if x >= info.min], dtype)
        plain = rng.integers(info.min, info.max, shape, dtype, endpoint=True)
    return np.where(rng.random(shape) < 0.5, rng.choice(edges, shape), plain).astype(dtype)


def kernel_of(function, shared, own):
    return Kernel(function, shared, jax.tree.map(lambda x: x[0], own))


def ulps(got, expected):
    """The largest error in steps of `got`'s type. NaNs and infinities must be where expected."""
    with np.errstate(all="ignore"):
        rounded = expected.astype(got.dtype)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(got[~finite], rounded[~finite])
        tiny = np.finfo(got.dtype).tiny
        step = np.where(abs(rounded) < tiny, tiny, np.spacing(abs(rounded)))
        return (abs(got - expected.astype(np.float64)) / step)[finite].max(initial=0)


def assert_as_xla(function, shared, own, within=0, lanes=(1, 8)):
    """Integers equal XLA's, floats are `within` so many ulps, and lanes change no bit."""
    kernel = kernel_of(function, shared, own)
    run_by_run = jax.jit(lambda shared, own: jax.lax.map(lambda x: function(shared, x), own))
    expected = run_by_run(shared, own)
    first, *others = (kernel(shared, own, lanes=width) for width in lanes)
    assert jax.tree.structure(first) == jax.tree.structure(expected)
    leaves = zip(
        jax.tree.leaves_with_path(expected), *map(jax.tree.leaves, (first, *others)), strict=True
    )
    for (path, want), got, *rest in leaves:
        assert (got.shape, got.dtype) == (want.shape, want.dtype), path
        want, got = _plain(want), _plain(got)
        if within and got.dtype.kind == "f":
            assert (error := ulps(got, want)) <= within, (path, error)
        else:
            np.testing.assert_array_equal(got, want, err_msg=str(path))
        assert all(_bits(other) == _bits(got) for other in rest), path


def _plain(array):
    is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(array) if is_key else array)


def _bits(array):
    array = _plain(array)
    return (
        np.where(np.isnan(array), np.nan, array) if array.dtype.kind == "f" else array
    ).tobytes()
