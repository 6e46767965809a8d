"""The mean of each policy, and paired differences, as DataFrames."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jcmab.core.errors import InputError, unknown_name
from jcmab.tables.estimates import Estimate, estimate
from jcmab.tables.samples import at_round, caveats, select


def summary(
    result: xr.Dataset,
    variable: str = "regret",
    *,
    round: int | None = None,
    quantiles: Sequence[float] = (0.05, 0.5, 0.95),
    over: str | None = None,
) -> pd.DataFrame:
    """Mean, standard error and quantiles, in a row for each policy and swept problem setting.

    Args:
        result: What `simulate` returns, or a selection of it.
        variable: The variable to summarise.
        round: A recorded round; the last by default.
        quantiles: Taken over the runs of all instances; 0.05 gives the column `q05`.
        over: What the standard error is over. With "instances", the default if there are I > 1,
            it is std(instance means) / √I, and allows for drawing other instances. With "runs" it
            is √(Σ_i var_i / R) / I, for R runs on each of these very instances.
    """
    if not all(isinstance(q, Real) and 0 <= float(q) <= 1 for q in np.atleast_1d(quantiles)):
        raise InputError(f"`quantiles` must be numbers from 0 to 1, not {quantiles!r}.")
    samples = at_round(select(result, variable), round)
    found = estimate(samples.values, over)
    columns = {"mean": found.mean, "standard_error": found.standard_error}
    for q in np.atleast_1d(quantiles):
        columns[f"q{100 * q:02g}"] = np.quantile(samples.values, q, axis=(-2, -1))
    return _frame(result, samples, columns, found)


def differences(
    result: xr.Dataset,
    baseline: str | None = None,
    variable: str = "regret",
    *,
    round: int | None = None,
    level: float = 0.95,
    over: str | None = None,
) -> pd.DataFrame:
    """Each policy minus `baseline` (the first by default), paired by instance and run.

    The columns `low` and `high` are Student's t interval at `level`, not corrected for making
    several comparisons. The other arguments are those of `summary`.
    """
    samples = at_round(select(result, variable), round)
    labels = samples["policy"].values.tolist()
    baseline = labels[0] if baseline is None else baseline
    if baseline not in labels:
        raise unknown_name("baseline policy", baseline, labels)
    if len(labels) < 2:
        raise InputError("Differences need a result with at least two policies.")
    others = samples.drop_sel(policy=baseline)
    gaps = np.subtract(others.values, samples.sel(policy=baseline).values, dtype=np.float64)
    found = estimate(gaps, over)
    low, high = found.interval(level)
    columns = {"difference": found.mean, "standard_error": found.standard_error}
    columns |= {"low": low, "high": high}
    return _frame(result, others, columns, found).assign(baseline=baseline, level=level)


def _frame(
    result: xr.Dataset, samples: xr.DataArray, columns: dict[str, Any], found: Estimate
) -> pd.DataFrame:
    dims = samples.dims[:-2]
    index = pd.MultiIndex.from_product([samples[dim].values for dim in dims], names=dims)
    frame = pd.DataFrame(
        {name: np.ravel(values).astype(np.float64) for name, values in columns.items()},
        index=index if len(dims) > 1 else index.get_level_values(0),
    )
    frame = frame.assign(variable=samples.name, round=int(samples["round"]))
    frame = frame.assign(instances=samples.shape[-2], runs=samples.shape[-1], error_over=found.over)
    note = caveats(result, str(samples.name))
    return frame.assign(note=note) if note else frame
