import socket
from types import SimpleNamespace

import jax
import pytest

import jcmab as jc
from jcmab.runner.planning import Hardware
from tests.runner.experiments import assert_same_runs, start_python, sweep

on_cpu = pytest.mark.skipif(jax.default_backend() != "cpu", reason="compares runs on a CPU")


@on_cpu
def test_eight_devices_give_the_result_of_one(tmp_path):
    code = "jax.config.update('jax_num_cpu_devices', 8)\n"
    assert start_python(code + f"jc.save(sweep(), {str(tmp_path / 'r.nc')!r})").wait() == 0
    result = jc.load(tmp_path / "r.nc")
    assert result.attrs["device"].startswith("8 x")
    assert_same_runs(result, sweep())


@on_cpu
def test_two_processes_give_the_result_of_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    processes = [
        start_python(
            f"jax.distributed.initialize({address!r}, 2, {rank}, coordinator_bind_address="
            f"{address!r}, cluster_detection_method='deactivate')\n"
            f"jc.save(sweep(), {str(tmp_path / f'{rank}.nc')!r})\n"
            f"jc.save(sweep(runs=1), {str(tmp_path / f'one-{rank}.nc')!r})"
        )
        for rank in range(2)
    ]
    assert [process.wait() for process in processes] == [0, 0]
    for rank in range(2):
        assert_same_runs(jc.load(tmp_path / f"{rank}.nc"), sweep())
        assert_same_runs(jc.load(tmp_path / f"one-{rank}.nc"), sweep().isel(run=[0]))


def accelerators(count, free):
    statistics = {"bytes_limit": free + 10**9, "bytes_in_use": 10**9}
    return Hardware((SimpleNamespace(platform="gpu", memory_stats=lambda: statistics),) * count)


def test_an_accelerator_takes_wide_batches_within_its_free_memory():
    assert 100_000 <= accelerators(1, 70 * 10**9).batch_width(100_000, 4000) < 100_100
    assert 100 < accelerators(1, 10**9).batch_width(100_000, 10**6) <= 10**9 // 10**6 // 4
    assert accelerators(3, 10**9).batch_width(1000, 4000) % 3 == 0
    assert accelerators(1, 10**9).batch_width(1000, 10**9) == 1


def test_a_cpu_takes_small_batches_and_at_least_one_for_each_core():
    cpu = Hardware((SimpleNamespace(platform="cpu"),))
    assert 64 <= cpu.batch_width(10**6, 4000) <= 512
    assert cpu.batch_width(cpu.workers, 4000) == 1
    assert cpu.batch_width(10**6, 10**8) <= 2
