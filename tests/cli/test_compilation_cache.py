import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jcmab as jc
from jcmab.cli import compilation_cache

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def no_chosen_cache(monkeypatch, tmp_path):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    former = jax.config.jax_compilation_cache_dir
    compilation_cache._configure({"jax_compilation_cache_dir": None})
    yield
    compilation_cache._configure({"jax_compilation_cache_dir": former})


def compile_and_run(factor=2):
    with compilation_cache.enabled():
        assert float(jax.jit(lambda x: factor * x)(np.float32(3))) == 3 * factor


def entries(tmp_path):
    return sorted(tmp_path.glob("cache/jcmab/compiled/*/*-cache"))


def test_a_second_command_compiles_nothing_and_gives_the_same_bits(jcmab):
    code = """
import sys, jax
from jcmab.cli import figures, main
figures.draw = lambda *arguments: None
jax.monitoring.register_event_listener(lambda event, **details: print(event))
sys.exit(main(["run", "my.toml", "--out", sys.argv[1]]))
"""
    source = os.environ | {"PYTHONPATH": str(Path(jc.__file__).parents[1])}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", code, out],
            env=source,
            capture_output=True,
            text=True,
            check=True,
        )
        for out in ("first", "second")
    )
    assert second.stdout.count("cache_hits") >= first.stdout.count("cache_misses") > 0
    assert "cache_misses" not in second.stdout
    assert "cache" not in second.stderr
    assert Path("first/result.nc").read_bytes() == Path("second/result.nc").read_bytes()


def test_an_entry_that_was_cut_short_is_replaced_without_a_warning(tmp_path):
    compile_and_run()
    (entry,) = entries(tmp_path)
    entry.write_bytes(entry.read_bytes()[:50])
    compile_and_run()
    assert entry.stat().st_size > 50


def test_the_cache_is_bounded(tmp_path, monkeypatch):
    compile_and_run()
    monkeypatch.setattr(
        compilation_cache, "_MOST_BYTES", int(2.5 * entries(tmp_path)[0].stat().st_size)
    )
    for factor in range(3, 7):
        compile_and_run(factor)
    assert len(entries(tmp_path)) == 2


def test_each_kind_of_processor_has_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(compilation_cache, "_CPU_INFO", tmp_path / "cpuinfo")
    for speed, flags in enumerate(["avx2", "avx2", "avx2 avx512f"]):
        (tmp_path / "cpuinfo").write_text(f"cpu MHz\t: {speed}\nflags\t\t: {flags}\n")
        compile_and_run()
    assert len({entry.parent for entry in entries(tmp_path)}) == 2


def test_the_users_own_cache_is_kept(tmp_path):
    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "own"))
    with compilation_cache.enabled():
        assert jax.config.jax_compilation_cache_dir == str(tmp_path / "own")
    assert not (tmp_path / "cache").exists()


def test_an_unwritable_cache_folder_is_left_out(tmp_path):
    (tmp_path / "cache").write_text("a file stops even root")
    with compilation_cache.enabled():
        assert jax.config.jax_compilation_cache_dir is None
