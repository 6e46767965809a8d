from types import SimpleNamespace

import jax
import pytest

import jcmab as jc
from jcmab.runner import planning
from jcmab.runner.planning import Hardware
from tests.runner.experiments import assert_same_runs, start_python, sweep

on_cpu = pytest.mark.skipif(jax.default_backend() != "cpu", reason="compares runs on a CPU")


@on_cpu
def test_eight_devices_give_the_result_of_one(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("JCMAB_CHECKPOINT_SECONDS", "0")
    sweep(tile=3, resume=tmp_path)
    code = "jax.config.update('jax_num_cpu_devices', 8)\n"
    code += f"jc.save(sweep(resume={str(tmp_path)!r}), {str(tmp_path / 'r.nc')!r})"
    assert start_python(code).wait() == 0
    assert "is not used, because its batches have a width of 3 runs" in capfd.readouterr().err
    result = jc.load(tmp_path / "r.nc")
    assert result.attrs["device"].startswith("8 x")
    assert_same_runs(result, sweep())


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


@pytest.mark.parametrize(
    ("groups", "name", "unlimited"),
    [
        ("0::/slurm/job_7/step_0/task_0", "{}/memory.max", "max"),
        (
            "5:cpu:/elsewhere\n4:hugetlb,memory:/slurm/job_7/step_0/task_0\n0::/",
            "memory/{}/memory.limit_in_bytes",
            2**63 - 4096,
        ),
    ],
    ids=["version 2", "version 1"],
)
@pytest.mark.parametrize("limited", ["slurm/job_7/step_0/task_0", "slurm/job_7", "."])
def test_the_memory_guard_sees_a_nested_limit(
    tmp_path, monkeypatch, groups, name, unlimited, limited
):
    limits = {"slurm/job_7/step_0": unlimited, "slurm": 10**9, "slurm/job_8": 1, limited: 50_000}
    for group, limit in limits.items():
        file = tmp_path / name.format(group)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{limit}\n")
    (tmp_path / "own").write_text(groups + "\n")
    monkeypatch.setattr(planning, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(planning, "_CGROUP_ROOT", tmp_path)
    assert planning.host_memory() == 50_000
    with pytest.raises(jc.InputError, match="The result would take"):
        sweep()
