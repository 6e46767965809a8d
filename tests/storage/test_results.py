from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import jcmab as jc
from jcmab.storage import results as storage
from tests.runner.experiments import MEANS, sweep, top_two, zeta


@pytest.fixture(scope="module")
def shards():
    return [sweep(shard=(number, 3)) for number in (1, 2, 3)]


def test_a_result_comes_back_whole(tmp_path, monkeypatch):
    problems = jc.sweep(lambda größe, Δ: top_two(), größe=[2**40, 2**53], Δ=[0.5])
    policies = {"ε-$x$ 日本": jc.sweep(lambda ζ: zeta(2), ζ=["é", "NA"]), " ": zeta(3)}
    result = jc.simulate(problems, policies, 20, 2, seed=2**64 - 1, record=["played", "pulls"])
    for largest in (storage._LARGEST_VARIABLE, 1000):
        monkeypatch.setattr(storage, "_LARGEST_VARIABLE", largest)
        jc.save(result, tmp_path / "new" / "result.nc")
        loaded = jc.load(tmp_path / "new" / "result.nc")
        xr.testing.assert_identical(loaded, result)
        assert all(loaded[name].dtype == result[name].dtype for name in result.data_vars)


def test_a_result_of_format_1_opens():
    result = jc.load(Path(__file__).with_name("format_1") / "result.nc")
    assert dict(result.sizes) == {"policy": 3, "instance": 3, "run": 2, "round": 10, "arm": 6}
    assert result["policy"].values.tolist() == ["CUCB(c=1.5)", "CUCB(c=3)", "Thompson"]
    earned = np.einsum("pira,ia->pir", result["pulls"], MEANS)
    np.testing.assert_allclose(result["reward"][..., -1], earned, rtol=1e-7)
    assert jc.rerun(result).sizes == result.sizes


def test_other_files_are_refused(tmp_path, shards):
    jc.save(shards[0], tmp_path / "whole.nc")
    (tmp_path / "short.nc").write_bytes((tmp_path / "whole.nc").read_bytes()[:-100])
    (tmp_path / "text.nc").write_text("regret")
    (tmp_path / "empty.nc").touch()
    xr.Dataset().to_netcdf(tmp_path / "foreign.nc", engine="scipy")
    xr.Dataset(attrs={"format_version": 99}).to_netcdf(tmp_path / "newer.nc", engine="scipy")
    messages = {"short": "cut short", "text": "not a jcmab", "empty": "not a jcmab"}
    messages |= {"foreign": "not written by", "newer": "Upgrade", "absent": "No such file"}
    for name, message in messages.items():
        with pytest.raises(jc.InputError, match=message):
            jc.load(tmp_path / f"{name}.nc")


def test_a_failed_save_leaves_the_old_file(tmp_path, shards, monkeypatch):
    def fill_the_disk(self, path, **options):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    jc.save(shards[0], tmp_path / "result.nc")
    monkeypatch.setattr(xr.Dataset, "to_netcdf", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        jc.save(shards[1], tmp_path / "result.nc")
    assert [path.name for path in tmp_path.iterdir()] == ["result.nc"]
    xr.testing.assert_identical(jc.load(tmp_path / "result.nc"), shards[0])


def test_merged_shards_are_the_whole_result(tmp_path, shards):
    jc.save(shards[1], tmp_path / "second.nc")
    xr.testing.assert_identical(jc.merge([shards[2], tmp_path / "second.nc", shards[0]]), sweep())


def test_a_lone_shard_is_the_whole_result():
    xr.testing.assert_identical(jc.merge([sweep(shard=(1, 1))]), sweep())


def test_saving_onto_a_folder_is_refused(shards, tmp_path):
    with pytest.raises(jc.InputError, match="is a folder"):
        jc.save(shards[0], tmp_path)


def test_missing_doubled_and_mismatched_shards_are_refused(shards):
    wrong = {
        "missing: 2/3": shards[::2],
        "1/3 is given twice": [*shards, shards[0]],
        "differ in their runs": [*shards[:2], sweep(runs=10, shard=(3, 3))],
        "number of shards": [shards[0], sweep(shard=(2, 2))],
        "a list of all": "results",
        "Only shards": [sweep(), shards[0]],
        "every run": [shard.isel(run=[0]) for shard in shards],
    }
    for message, results in wrong.items():
        with pytest.raises(jc.InputError, match=message):
            jc.merge(results)
