"""The values of one variable of a result, laid out for tables and plots."""

from numbers import Real

import numpy as np
import xarray as xr

from jcmab.core.errors import InputError, unknown_name


def select(result: xr.Dataset, variable: str, axis: str = "round") -> xr.DataArray:
    """`variable` with the dimensions (policy, *swept, `axis`, instance, run), without a copy."""
    if not isinstance(result, xr.Dataset):
        raise InputError(
            f"Expected the Dataset that simulate returns, or a selection of it such as "
            f"result.sel(policy=...), not a {type(result).__name__}."
        )
    if variable not in result.data_vars:
        if variable in ("approx_regret", "positive_regret") and result.attrs.get("omitted"):
            raise InputError(f"The result has no {variable}: {result.attrs['omitted']}")
        raise unknown_name("variable", variable, map(str, result.data_vars))
    samples = result[variable]
    if lacking := [
        name for name in ("policy", axis) if name not in {*samples.coords, *samples.dims}
    ]:
        raise InputError(f"{variable!r} has no {lacking[0]} coordinate; do not drop or average it.")
    if samples.size == 0:
        raise InputError(f"The selection is empty: its sizes are {dict(samples.sizes)}.")
    missing = [dim for dim in ("policy", axis, "instance", "run") if dim not in samples.dims]
    return samples.expand_dims(missing).transpose("policy", ..., axis, "instance", "run")


def at_round(samples: xr.DataArray, round: int | None) -> xr.DataArray:
    rounds = samples["round"].values
    if round is not None and round not in rounds:
        nearest = rounds[np.abs(rounds - round).argmin()] if isinstance(round, Real) else rounds[-1]
        raise InputError(f"Round {round!r} was not recorded. The nearest recorded is {nearest}.")
    return samples.sel(round=rounds.max() if round is None else round)


def caveats(result: xr.Dataset, variable: str) -> str:
    """What a reader must be told about `variable`, if anything."""
    notes = []
    if result.attrs.get("regret_is_estimate") and variable != "realised_reward":
        notes.append("estimated")
    if "regret" in variable and not np.all(result.get("optimum_is_exact", True)):
        notes.append("against best known")
    return ", ".join(notes)
