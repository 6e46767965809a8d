"""Results with the layout of `simulate`, made without running it."""

import numpy as np
import xarray as xr


def synthetic(names=("CUCB", "Thompson"), *, gammas=(), ks=(), instances=1, runs=20, arms=8):
    """Policies `names`, then a family "greedy" swept over `gammas`; `ks` is a problem sweep."""
    rng = np.random.default_rng(0)
    labels = [*names, *(f"greedy(gamma={gamma:g})" for gamma in gammas)]
    rounds = np.unique(np.r_[np.geomspace(1, 10_000, 40), np.linspace(250, 10_000, 40)].astype(int))
    shape = (len(labels), len(ks) or 1, instances, runs)
    scale = np.arange(1, len(labels) + 1)[:, None, None, None] * np.array(ks or [1])[:, None, None]
    scale = scale * rng.uniform(5, 15, (instances, 1)) * rng.lognormal(0, 0.2, shape[2:])
    regret = (scale * rng.lognormal(0, 0.1, shape))[..., None] * np.log1p(rounds / 30)
    dims = ("policy", "k", "instance", "run")
    result = xr.Dataset(
        {
            "regret": ((*dims, "round"), regret.astype(np.float32)),
            "approx_regret": ((*dims, "round"), (regret - 0.05 * rounds).astype(np.float32)),
            "pulls": ((*dims, "arm"), rng.poisson(rng.gamma(1, 900, arms), (*shape, arms))),
            "optimum_is_exact": (dims[1:3], np.ones(shape[1:3], dtype=bool)),
        },
        coords={
            "policy": labels,
            "family": ("policy", [*names, *["greedy"] * len(gammas)]),
            "position": ("policy", [*range(len(names)), *[len(names)] * len(gammas)]),
            "gamma": ("policy", np.array([*[np.nan] * len(names), *gammas])),
            "k": list(ks or [1]),
            "round": rounds,
            "arm": range(arms),
        },
        attrs={"horizon": 10_000, "seed": "0", "regret_is_estimate": 0},
    )
    return result if ks else result.isel(k=0, drop=True)
