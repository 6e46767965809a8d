import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jcmab as jc
from jcmab import examples
from jcmab.experiment import read_experiment

ROOT = Path(jc.__file__).parents[1]


@pytest.fixture
def saved(jcmab):
    result = read_experiment("my.toml").run()
    jc.save(result, "out/result.nc")
    return result


def test_help_loads_no_heavy_library():
    code = "import sys, jcmab.cli; jcmab.cli.main(['--help']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert {"run", "merge", "plot", "bounds", "list", "example"} <= set(words)
    assert not {"jax", "numpy", "matplotlib"} & set(words)


def test_list_shows_what_a_file_can_name(jcmab):
    words = set(jcmab("list").out.split())
    assert {"Subset", "Bernoulli", "Greedy", "CUCB", "Zeta", "gamma", *examples.names()} <= words
    assert not {"Structure", "Linear", "IndexPolicy", "Custom"} & words


def test_a_printed_example_is_the_example(jcmab):
    assert jcmab("example coverage").out == examples.path("coverage").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("example covrage", "Did you mean 'coverage'"),
        ("run --example mathcing", "Did you mean 'matching'"),
        ("run", "Give one experiment"),
        ("run my.toml --example subset", "Give one experiment"),
        ("run subset", "use --example subset"),
        ("run absent.toml", "absent.toml: No such file"),
        ("run my.toml --horizon 0", "horizon must be"),
        ("run my.toml --shard 0/2", "I from 1 to N"),
        ("run my.toml --shard 1/8", "shards of 7 runs"),
        ("run my.toml --process 0", "together"),
        ("run my.toml --coordinator 127.0.0.1 --process 0 --processes 2", "HOST:PORT"),
        ("merge .", "holds no shards"),
        ("plot my.toml", "not a jcmab result"),
        ("plot out --kind finel", "Did you mean 'final'"),
        ("plot out --kind final --band none", "--band has no effect"),
        ("plot out --out figure.jpg", r"\.png, \.pdf or \.svg"),
        ("summary out --out table.xlsx", r"\.csv or \.tex"),
        ("runn", "No such command"),
    ],
)
def test_mistakes_get_a_message(jcmab, line, message):
    assert re.search(message, jcmab(line, 2).err)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("--variable reward --band quantile --logx", "Expected reward"),
        ("--kind final", "Regret at round 400"),
        ("--parameter gamma", "<!-- gamma -->"),
        ("--kind pulls", "ulls"),
    ],
)
def test_plot_redraws_a_saved_result(jcmab, saved, options, text):
    jcmab(f"plot out --out figures/one.svg {options}")
    assert text in Path("figures/one.svg").read_text(encoding="utf-8")


def test_plot_lays_bounds_over_a_saved_result(jcmab, saved):
    jcmab("plot out --kind bounds --out one.svg")
    assert "trivial" in Path("one.svg").read_text(encoding="utf-8").lower()


def test_plot_keeps_the_chosen_policies(jcmab, saved):
    jcmab("plot out/result.nc --out one.svg --policy greedy(gamma=20)")
    labels = re.findall(r"greedy\(gamma=\d+\)", Path("one.svg").read_text(encoding="utf-8"))
    assert labels == ["greedy(gamma=20)"]


def test_summary_gives_paired_differences_and_latex(jcmab, saved):
    jcmab("summary out --against greedy(gamma=2) --out gaps.csv")
    first, second = saved["regret"].values[:, 0, :, -1]
    np.testing.assert_allclose(pd.read_csv("gaps.csv")["difference"], (second - first).mean())
    assert "q50" in jcmab("summary out --out table.tex").out
    assert r"\begin{tabular}" in Path("table.tex").read_text(encoding="utf-8")


def test_bounds_are_those_of_the_theory(jcmab):
    Path("my.toml").write_text(Path("my.toml").read_text() + "[policies.CUCB]\n")
    printed = jcmab("bounds my.toml --horizon 1000 --out bounds.csv --why").out
    (problem,) = read_experiment("my.toml").problems.parts
    expected = jc.theory.bounds(problem, 1000)
    table = pd.read_csv("bounds.csv").query("policy == 'CUCB'").set_index("bound")["value"]
    assert table.to_dict() == pytest.approx(dict(expected))
    assert re.search(r"delta_min +0\.2\n", printed)
    assert f"{expected['gap_dependent']:.6g}" in printed
    assert expected.omitted["epsilon_greedy"] in printed


def test_the_manuals_experiment_can_be_read(tmp_path):
    page = (ROOT / "docs" / "experiments.md").read_text(encoding="utf-8")
    (text,) = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    (tmp_path / "my.toml").write_text(text, encoding="utf-8")
    assert list(read_experiment(tmp_path / "my.toml").policies) == ["CUCB", "CUCB, zeta"]
