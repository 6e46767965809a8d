"""The arrays that batches fill, and the labelled dataset made of them."""

import json
import math
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jcmab.core.errors import InputError
from jcmab.engine.curves import derived_curves
from jcmab.engine.instances import Instances
from jcmab.engine.recording import RESULT_NAMES
from jcmab.runner import hosts
from jcmab.runner.batch import Batch
from jcmab.runner.jobs import Job
from jcmab.runner.planning import check_fits
from jcmab.runner.sweeps import Setting, Sweep, policy_coordinates

if TYPE_CHECKING:
    import xarray as xr

_RUN_AXIS = 3
_DESCRIPTIONS = {
    "regret": "cumulative expected reward lost against the baseline",
    "reward": "cumulative expected reward, or cost, of the actions played",
    "approx_regret": "(alpha, beta)-regret: rounds * alpha * beta * optimum - reward",
    "positive_regret": "sum over rounds of max(0, alpha * optimum - reward)",
}


class Results:
    """One array for each variable, with axes (policy, problem, instance, run, ...)."""

    def __init__(self, jobs: list[Job], num_policies: int, runs_of_all_processes: int):
        self._problems = list(dict.fromkeys(job.instances for job in jobs))
        self._rounds = jobs[0].rounds
        self._dims: dict[str, tuple[str, ...]] = {}
        _, num_instances, runs = jobs[0].shape
        lead = (num_policies, len(self._problems), num_instances, runs)
        layouts = self._layouts(jobs)
        lanes = math.prod(lead[:_RUN_AXIS]) * runs_of_all_processes
        copies = hosts.processes_on_this_host()
        check_fits(
            "The result" if copies == 1 else f"The result, in each of {copies} processes here,",
            copies * lanes * sum(math.prod(s) * t.itemsize for s, t in layouts.values()),
            f"It holds {lanes:,} runs at {len(self._rounds):,} rounds. Record fewer "
            "checkpoints or variables, use fewer runs, or split the runs into shards.",
        )
        self._arrays = {
            name: np.empty((*lead, *shape), dtype) for name, (shape, dtype) in layouts.items()
        }
        if len(self._problems) > 1:
            # A swept problem may lack a variable, or have fewer arms or slots than another.
            for name, values in self._arrays.items():
                values.fill(
                    {"f": np.nan, "i": -("slot" in self._dims[name])}.get(values.dtype.kind, 0)
                )
        self._optimum_total = np.zeros(lead[1:3])

    def _layouts(self, jobs: list[Job]) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
        """The shape after the run axis and the type of each variable."""
        layouts: dict[str, tuple[tuple[int, ...], np.dtype]] = {}
        for job in jobs:
            _, readings, finals = job.shapes
            own = {name: dims for r in job.loop.recorders for name, dims in r.dims.items()}
            curves = list(_DESCRIPTIONS)[: 2 if job.instances.problem.no_guarantee else 4]
            for name in [*curves, *own]:
                like = (readings | finals).get(name, readings["regret"])
                timed = () if name in finals else (len(self._rounds),)
                self._dims[name] = ("round",) * len(timed) + own.get(name, ())
                shape = (*timed, *like.shape[1:])
                shape = tuple(map(max, shape, layouts.get(name, (shape,))[0]))
                layouts[name] = shape, np.dtype(float if like.dtype.kind == "f" else like.dtype)
        return layouts

    def collect(self, batch: Batch) -> None:
        """Store a finished batch."""
        job = batch.job
        policy, instance, run = job.places(batch.number)
        values = {name: x[: len(run)] for name, x in (batch.readings | batch.finals).items()}
        if "optimum" in values:
            optimum, lead = values.pop("optimum").astype(float), values.pop("lead").astype(float)
            optimum += job.instances.cancelled[instance, None] * job.rounds
            self._optimum_total[job.problem_place, instance] = optimum[:, -1]
        else:
            rounds, own = job.rounds.astype(float), instance if instance.any() else [0]
            optimum = job.instances.optimum[own, None] * rounds
            lead = job.instances.lead[own, None] * rounds
        values |= derived_curves(job.instances.problem, values["regret"], optimum, lead)
        place = (np.array([m.place for m in job.members])[policy], job.problem_place, instance, run)
        for name, x in values.items():
            self._arrays[name][(*place, *map(slice, x.shape[1:]))] = x

    def gather(self, runs_by_process: list[range]) -> None:
        """Join the runs of all processes of `jax.distributed`, in every one of them."""
        lengths = list(map(len, runs_by_process))
        for name, values in self._arrays.items():
            self._arrays[name] = hosts.concatenate(values, lengths, _RUN_AXIS)
        # Process 0 always has runs, and so has seen the optimum.
        totals = hosts.concatenate(self._optimum_total[None], [1] * len(lengths), 0)
        self._optimum_total = totals[0]

    def dataset(
        self, problems: Sweep, settings: list[Setting], runs: range, attributes: dict[str, Any]
    ) -> "xr.Dataset":
        """The result, as `simulate` returns it."""
        import xarray as xr

        grid, per_instance = tuple(map(len, problems.axes.values())), (*problems.axes, "instance")
        variables: dict[str, Any] = {
            name: (
                ("policy", *per_instance, "run", *self._dims[name]),
                values.reshape(len(values), *grid, *values.shape[2:]),
                {"description": _DESCRIPTIONS[name]} if name in _DESCRIPTIONS else {},
            )
            for name, values in self._arrays.items()
        }
        facts = [self._facts(place, instances) for place, instances in enumerate(self._problems)]
        for name in facts[0]:
            variables[name] = per_instance, np.array([f[name] for f in facts]).reshape(*grid, -1)
        coordinates: dict[str, Any] = {
            **{name: ("policy", values) for name, values in policy_coordinates(settings).items()},
            "instance": np.arange(self._optimum_total.shape[1]),
            "run": np.arange(runs.start, runs.stop),
            "round": self._rounds.astype(int),
        }
        if any("arm" in dims for dims in self._dims.values()):
            labels = [instances.problem.structure.arm_labels() for instances in self._problems]
            coordinates["arm"] = np.arange(max(p.structure.num_arms for p in problems.parts))
            if labels[0] and all(other == labels[0] for other in labels):
                coordinates["arm_label"] = "arm", labels[0]
        return xr.Dataset(variables, coordinates | problems.axes, attributes | _caveats(problems))

    def _facts(self, place: int, instances: Instances) -> dict[str, Any]:
        """What is known of each instance of one problem."""
        problem, best = instances.problem, instances.first.best
        moving_mean = self._optimum_total[place] / self._rounds[-1]
        optimum = instances.optimum if problem.outcomes.stationary else moving_mean
        actions = (jax.tree.map(lambda x, i=i: x[i], best) for i in range(len(optimum)))
        return {
            "optimum": optimum,
            "optimum_is_exact": np.full(len(optimum), problem.optimum_is_exact),
            "best_action": [
                json.dumps(problem.structure.describe(action), ensure_ascii=False, default=str)
                for action in actions
            ],
        }


def check_labels(problems: Sweep, settings: list[Setting], recorders: Any) -> None:
    """Refuse swept parameters whose names the result needs for something else."""
    taken = [name for name in RESULT_NAMES if name != "lead"]
    taken += [word for r in recorders for name, axes in r.dims.items() for word in (name, *axes)]
    for name in [*{name for setting in settings for name in setting.point}, *problems.axes]:
        if name in taken:
            raise InputError(f"The result would use the name {name!r} twice. Rename the parameter.")
        taken.append(name)


def _caveats(problems: Sweep) -> dict[str, Any]:
    reasons = dict.fromkeys(p.no_guarantee for p in problems.parts if p.no_guarantee)
    estimated = any(problem.structure.reward_is_estimate for problem in problems.parts)
    omitted = f"approx_regret and positive_regret: {'; '.join(reasons)}"
    return {"regret_is_estimate": int(estimated)} | ({"omitted": omitted} if reasons else {})
