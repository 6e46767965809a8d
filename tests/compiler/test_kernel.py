"""A kernel as a JAX operation, what it refuses, and its code for a GPU."""

import gc
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jcmab import InputError, lanes
from jcmab.compiler import Kernel, Unsupported

ROW = np.zeros(9, np.float32)
RUNS = np.random.default_rng(0).random((4, 5, 9), np.float32)


def repeated(times, x):
    return lax.fori_loop(0, times, lambda _, y: y * x + 1, x)


def by_numpy(times, x):
    y = x
    for _ in range(times):
        y = y * x + 1  # NumPy rounds the product, as a kernel must.
    return y


@pytest.fixture(scope="module")
def kernel():
    return Kernel(repeated, 0, ROW)


@pytest.mark.parametrize("runs", [0, 1, 16, 17])
def test_any_number_of_runs_with_no_contraction(kernel, runs):
    x = RUNS.reshape(-1, 9)[:runs]
    np.testing.assert_array_equal(kernel(3, x), by_numpy(3, x))


def test_under_jit_and_vmap(kernel):
    times = np.arange(4)
    np.testing.assert_array_equal(
        jax.jit(jax.vmap(kernel, (None, 1), 1))(3, RUNS), by_numpy(3, RUNS)
    )
    np.testing.assert_array_equal(jax.vmap(kernel)(times, RUNS), list(map(by_numpy, times, RUNS)))
    expected = [by_numpy(n, RUNS[0]) for n in times]
    np.testing.assert_array_equal(jax.vmap(kernel, (0, None))(times, RUNS[0]), expected)


def test_threads_share_a_kernel(kernel):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: np.asarray(kernel(2000, x, lanes=4)), RUNS))
    np.testing.assert_array_equal(results, by_numpy(2000, RUNS))


def test_an_executable_outlives_its_kernel():
    executable = jax.jit(Kernel(lambda n, x: x - n, 0, ROW)).lower(1, RUNS[0]).compile()
    gc.collect()
    np.testing.assert_array_equal(executable(1, RUNS[0]), RUNS[0] - 1)


def test_on_several_devices_and_from_the_persistent_cache(tmp_path):
    code = """
import jax, numpy as np
from jcmab.compiler import Kernel
jax.config.update("jax_num_cpu_devices", 2)
x = np.arange(18).reshape(6, 3)
kernel = Kernel(lambda n, x: (x * n).sum(), 0, x[0])
mesh = jax.sharding.Mesh(jax.devices(), "runs")
for check in (True, False):
    specs = dict(in_specs=(jax.P(), jax.P("runs")), out_specs=jax.P("runs"))
    sharded = jax.shard_map(kernel, mesh=mesh, check_vma=check, **specs)
    assert jax.jit(sharded)(2, x).tolist() == (2 * x.sum(1)).tolist()
print(kernel.digest)
"""
    settings = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    settings["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"

    def run():
        root, environment = Path(__file__).parents[2], os.environ | settings
        digest = subprocess.check_output([sys.executable, "-c", code], cwd=root, env=environment)
        return digest, sorted(tmp_path.glob("*cache"))

    first = run()
    assert first[1] and run() == first


def test_the_digest_tells_constants_apart():
    digests = [
        Kernel(lambda _, x, n=n: x + np.arange(n, n + 9), None, ROW).digest for n in (1, 1, 2)
    ]
    assert digests[0] == digests[1] != digests[2]


def test_hints_for_xla_cost_nothing():
    def hinted(_, x):
        return lanes.store(lanes.settle(x + 1)), lanes.settle(x[0] > 0)

    plain = Kernel(lambda _, x: (x + 1, x[0] > 0), None, ROW)
    assert Kernel(hinted, None, ROW).digest == plain.digest


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: lax.cond(x[0] > 0, jnp.sin, jnp.abs, x), "no primitive 'sin'"),
        (lambda x: x.astype(jnp.float16), "no type float16"),
        (lambda x: jax.random.bits(jax.random.key(0, impl="rbg")), "no type key<rbg>"),
        (lambda x: jax.debug.print("{}", x), "no primitive 'debug"),
        (lambda x: x % 2, "remainder"),
        (lambda x: x.at[0].apply(jnp.abs), "scatter with a function"),
        (lambda x: jnp.zeros(10**7) + x[0], "too large"),
        (lambda x: jnp.sort(jnp.outer(x, jnp.arange(99.0)).ravel()), "too large"),
        (lambda x: jnp.full((400, 400), x[0]) @ jnp.full((400, 400), x[1]), "too large"),
    ],
)
def test_what_is_unsupported_says_why(function, reason):
    with pytest.raises(Unsupported, match=reason):
        Kernel(lambda _, x: function(x), None, ROW)


def test_a_traced_value_is_no_constant():
    with pytest.raises(Unsupported, match="closes over a traced value"):
        jax.jit(lambda y: Kernel(lambda _, x: x + y, None, ROW).size)(1.0)


@pytest.mark.parametrize(
    "arguments", [(1, ROW), (1, RUNS[0, :, :8]), (1.0, RUNS[0]), (1, (RUNS[0],)), (ROW, RUNS[0])]
)
def test_arguments_must_be_as_declared(kernel, arguments):
    with pytest.raises(InputError, match="kernel"):
        kernel(*arguments)


def test_ptx_rounds_every_product(kernel):
    assert "mul.rn.ftz.f32" in kernel.ptx() and "fma" not in kernel.ptx()
    lowered = jax.jit(kernel).trace(1, RUNS[0]).lower(lowering_platforms=("cuda",))
    assert "xla.gpu.ptx" in lowered.as_text()


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs NVIDIA's assembler")
def test_ptx_assembles_for_an_h100(tmp_path):
    def function(stops, key):
        def step(total, stop):
            x = jnp.exp(jax.random.normal(jax.random.fold_in(key, stop), (9,))) ** total
            return total.at[jnp.argsort(x)].add(jnp.round(x) / jnp.sqrt(x)), x > 1

        return lax.scan(step, ROW, stops)

    (tmp_path / "kernel.ptx").write_text(Kernel(function, np.arange(200), jax.random.key(0)).ptx())
    subprocess.run(["ptxas", "-arch=sm_90", "kernel.ptx"], cwd=tmp_path, check=True)
    assert (tmp_path / "elf.o").stat().st_size
