import csv

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from jcmab import tables
from jcmab.core.errors import InputError
from tests.plot.synthetic import synthetic


def final(result, **labels):
    return result["regret"].sel(round=10_000, **labels).values.astype(float)


def test_summary_of_one_instance():
    result = synthetic()
    row = tables.summary(result, round=250, quantiles=(0.025, 0.5)).loc["Thompson"]
    values = result["regret"].sel(policy="Thompson", round=250).values.ravel()
    expected = [values.mean(), stats.sem(values), *np.quantile(values, [0.025, 0.5])]
    assert list(row[["mean", "standard_error", "q2.5", "q50"]]) == pytest.approx(expected, rel=1e-5)
    assert list(row[["round", "runs", "error_over"]]) == [250, 20, "runs"]


def test_swept_problems_get_rows_of_their_own():
    result = synthetic(ks=(2, 5), instances=3)
    frame = tables.summary(result.transpose("run", "k", ...))
    assert frame.index.names == ["policy", "k"]
    for (policy, k), row in frame.iterrows():
        means = final(result, policy=policy, k=k).mean(axis=1)
        assert [row["mean"], row["standard_error"]] == pytest.approx(
            [means.mean(), stats.sem(means)]
        )


@pytest.mark.parametrize("instances", [1, 5])
def test_differences_are_paired_t_intervals(instances):
    result = synthetic(instances=instances, ks=(2, 5))
    row = tables.differences(result, baseline="Thompson", level=0.9).loc["CUCB", 5]
    pair = [final(result, policy=policy, k=5) for policy in ("CUCB", "Thompson")]
    pair = [values[0] if instances == 1 else values.mean(axis=1) for values in pair]
    expected = stats.ttest_rel(*pair).confidence_interval(0.9)
    assert [row["low"], row["high"]] == pytest.approx(list(expected))


def test_intervals_cover_what_they_claim_to():
    rng = np.random.default_rng(0)
    instances = rng.normal(size=(2000, 4, 1))
    gaps = instances + rng.normal(size=(2000, 4, 10)) * [[0.2], [0.5], [1], [3]]
    result = xr.Dataset(
        {"regret": (("policy", "trial", "instance", "run"), np.stack([0 * gaps, gaps]))},
        {"policy": ["a", "b"], "round": 1},
    )

    def coverage(over, truth):
        frame = tables.differences(result, over=over)
        return ((frame["low"] < truth) & (truth < frame["high"])).mean()

    assert coverage(None, 0) == pytest.approx(0.95, abs=0.015)
    assert coverage("runs", instances.mean(axis=(1, 2))) == pytest.approx(0.95, abs=0.015)
    assert coverage("runs", 0) < 0.8


@pytest.mark.filterwarnings("error")
def test_one_run_has_no_standard_error():
    result = synthetic().isel(run=0, instance=0)
    assert tables.summary(result.sel(policy="CUCB"))["standard_error"].isna().all()
    assert tables.differences(result)["low"].isna().all()
    assert "nan" not in tables.to_latex(tables.differences(result))


def test_many_float32_runs_lose_no_digits():
    values = np.random.default_rng(0).normal(1e4, 1, (10**6, 2)).astype(np.float32)
    result = xr.Dataset({"regret": (("run", "round"), values)}, {"policy": "a", "round": [1, 2]})
    row = tables.summary(result).loc["a"]
    assert row["mean"] == pytest.approx(1e4, abs=4e-3)
    assert row["standard_error"] == pytest.approx(1e-3, rel=0.01)


def test_csv_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    names = ("=1+1", "@a", "-x", "+y", 'a,"b"', "ε 50%")
    frame = tables.summary(synthetic(names), "approx_regret")
    tables.to_csv(frame, tmp_path / "table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text("utf-8").splitlines()))
    assert [row["policy"] for row in rows] == ["'=1+1", "'@a", "'-x", "'+y", *names[4:]]
    assert [float(row["mean"]) for row in rows] == frame["mean"].tolist()


def test_latex(tmp_path):
    frame = pd.DataFrame(
        {
            "mean": [566.123, -12345.6, 1e-7, 20.0],
            "standard_error": [1.26, 345.0, np.nan, 0.0],
            "q05": [500.04, -13000.2, np.nan, 20.0],
            "runs": 100,
        },
        index=pd.Index(["$x_a", "50% & up", r"[\input{a}]", "ε--a\nb"], name="policy"),
    )
    assert tables.to_latex(frame, tmp_path / "table.tex").splitlines() == [
        "% runs: 100",
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"policy & mean & 5\% \\",
        r"\midrule",
        r"\$x\_a & $566.1 \pm 1.3$ & $500.0$ \\",
        r"50\% \& up & $-12346 \pm 345$ & $-13000$ \\",
        r"{[}\textbackslash{}input\{a\}] & $1 \times 10^{-7}$ & -- \\",
        r"$\epsilon$-{}-a b & $20 \pm 0$ & $20$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert (tmp_path / "table.tex").read_text("utf-8") == tables.to_latex(frame)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda result: tables.summary(result, round=9_999), "nearest recorded is 10000"),
        (lambda result: tables.summary(result, "regrets"), "Did you mean 'regret'"),
        (lambda result: tables.summary(result, "positive_regret"), "no guarantee"),
        (lambda result: tables.summary(result, "pulls"), "no round"),
        (lambda result: tables.summary(result, quantiles=[5, 95]), "from 0 to 1"),
        (lambda result: tables.summary(result, over="run"), "Did you mean 'runs'"),
        (lambda result: tables.summary(result.isel(run=[])), "empty"),
        (lambda result: tables.differences(result, "cucb"), "Did you mean 'CUCB'"),
        (lambda result: tables.differences(result.isel(policy=0)), "two policies"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make(synthetic().assign_attrs(omitted="the oracle gives no guarantee"))
