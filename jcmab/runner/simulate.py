"""The host around the compiled loop: checks, batches, devices, checkpoints and labels."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax

from jcmab._version import __version__
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.programs import digest, entry_point
from jcmab.engine.backends import checked_backend
from jcmab.engine.curves import MAX_HORIZON, checkpoint_rounds
from jcmab.engine.instances import Instances
from jcmab.engine.loop import Loop
from jcmab.engine.recording import NAMED, Recorder, as_recorders
from jcmab.engine.rollout import prepared
from jcmab.engine.scoring import BASELINES
from jcmab.engine.streams import seed_words
from jcmab.problem import Problem, checked_problem
from jcmab.runner import hosts
from jcmab.runner.jobs import Groups, Job, Member
from jcmab.runner.planning import Hardware
from jcmab.runner.results import Results, check_labels
from jcmab.runner.sweeps import Setting, Sweep, policy_settings
from jcmab.runner.workers import Runner
from jcmab.storage.checkpoints import Journal, cache_folder
from jcmab.storage.descriptions import describe

if TYPE_CHECKING:
    import xarray as xr


@entry_point
@hosts.together()
def simulate(
    problem: Problem | Sweep,
    policies: Any,
    horizon: int,
    runs: int = 100,
    seed: Any = 0,
    *,
    checkpoints: Any = None,
    record: Any = (),
    baseline: str = "optimum",
    backend: str | None = None,
    resume: bool | str | os.PathLike[str] = True,
    shard: tuple[int, int] | None = None,
    progress: bool | None = None,
    devices: Any = None,
    tile: int | None = None,
    unroll: int = 1,
    compiler_options: dict[str, Any] | None = None,
) -> "xr.Dataset":
    """Run each policy `runs` times on each instance, on all cores or devices.

    Args:
        problem: A `Problem`, or a `sweep` of them.
        policies: A policy or a `sweep` of them, or a list or a dict by name of either.
        horizon: The number of rounds.
        runs: The number of independent runs on each instance.
        seed: An integer or a JAX key. With the instance, run and round, it fixes all randomness.
        checkpoints: The rounds to record, or how many; by default 200. The horizon is always one.
        record: More variables: "realised_reward", "pulls", "observations", "actions", "played",
            or a `Recorder`. With "actions" or "played", every round is recorded by default.
        baseline: What `regret` is measured against: the "optimum", or the answer of the "oracle"
            for the true means.
        backend: "kernel" compiles a run to one native function, and "xla" leaves it to XLA. By
            default a CPU takes a kernel wherever the program allows one.
        resume: Whether a long simulation saves its progress, so that the same call goes on after
            an interruption. Progress is kept in the user's cache folder until the call returns,
            or in the folder given here until you delete it.
        shard: (i, n) runs only the i-th of n shares of the runs, from 1. `merge` joins them.
        progress: Whether to show a bar; by default on long work in a terminal or notebook.
        devices: By default, all local ones.
        tile: The number of runs in one batch; by default it follows the device.
        unroll: The number of rounds in one pass of XLA's loop, for accelerators.
        compiler_options: Further options for XLA.

    Returns:
        A dataset with `regret`, `reward`, `approx_regret` and `positive_regret` over `policy`,
        `instance`, `run` and `round`, and with `optimum`, `optimum_is_exact` and `best_action`.
    """
    horizon, runs = checks.whole("horizon", horizon, high=MAX_HORIZON), checks.whole("runs", runs)
    words = seed_words(seed)
    _check_concrete(words)
    seed = int(words.high) << 32 | int(words.low)
    baseline = checks.choice("baseline", baseline, BASELINES)
    unroll = checks.whole("unroll", unroll, high=64)
    tile = None if tile is None else checks.whole("tile", tile)
    if not isinstance(resume, bool | str | os.PathLike):
        raise InputError(f"resume must be true, false or a folder, not {resume!r}.")
    options = {} if compiler_options is None else compiler_options
    checks.instance("compiler_options", options, dict, '{"xla_cpu_enable_fast_math": False}')
    problems, settings = Sweep.of(problem), policy_settings(policies)
    recorders = as_recorders(record)
    check_labels(problems, settings, recorders)
    rounds = checkpoint_rounds(horizon, checkpoints, recorders)
    hardware = Hardware.of(devices)
    backend = checked_backend(backend, hardware.platform)
    shard = _checked_shard(shard, runs)
    own_runs = _share(range(runs), shard[0] - 1, shard[1])
    by_process = [_share(own_runs, i, jax.process_count()) for i in range(jax.process_count())]
    local_runs = by_process[jax.process_index()]

    loops = loops_of(problems, settings, recorders, horizon, seed, baseline, unroll)
    jobs = [Job(*loop, local_runs, rounds, hardware, options, backend) for loop in loops]
    results = Results(jobs, len(settings), len(own_runs))
    for job in jobs:
        job.plan(tile)

    experiment = _experiment(problems, settings, recorders) | {
        "horizon": horizon,
        "runs": runs,
        "seed": seed,
        "checkpoints": describe(checkpoints),
        "baseline": baseline,
    }
    text = json.dumps(experiment)
    hosts.check_same_experiment(f"{text} {own_runs}")
    root = cache_folder() / "checkpoints" if isinstance(resume, bool) else Path(resume)
    journal = Journal(root, text, local_runs) if resume else None
    runner = Runner(jobs, results.collect, journal)
    with closing(journal) if journal else nullcontext():
        if journal and jax.process_index() == 0:
            journal.warn_of_other_shares(_first_shares(own_runs))
        runner.run(hardware.workers, progress)
        if journal and (resume is not True or len(by_process) > 1):
            journal.save_unless_brief()
    if len(by_process) > 1:
        results.gather(by_process)
    attributes = {
        "horizon": horizon,
        "runs": runs,
        "seed": str(seed),
        "baseline": baseline,
        "backend": ", ".join(sorted({str(job.backend) for job in jobs})),
        "experiment": text,
        "jcmab_version": __version__,
        "jax_version": jax.__version__,
        "device": hardware.name,
    } | ({"shard": f"{shard[0]}/{shard[1]}"} if shard[1] > 1 else {})
    if any(fingerprints := [job.fingerprint for job in jobs]):
        attributes["code"] = digest(fingerprints)
    dataset = results.dataset(problems, settings, own_runs, attributes)
    if journal and resume is True:
        journal.discard()
    return dataset


def loops_of(
    problems: Sweep,
    settings: list[Setting],
    recorders: tuple[Recorder, ...],
    horizon: int,
    seed: int = 0,
    baseline: str = "optimum",
    unroll: int = 1,
) -> Iterator[tuple[Loop, Instances, int, list[Member]]]:
    """The first fields of each `Job`: one for each problem and group of policies."""
    for place, one in enumerate(problems.parts):
        _check_concrete(checked_problem(one))
        if one.outcomes.num_instances != problems.parts[0].outcomes.num_instances:
            raise InputError("The problems of a sweep must all have the same number of instances.")
        instances = Instances(one, baseline, horizon)
        groups = Groups(instances)
        for number, setting in enumerate(settings):
            _check_concrete(ready := prepared(one, setting.policy, recorders, horizon))
            groups.add(number, setting.label, ready)
        for policy, members in groups.found.values():
            loop = Loop.of(instances, policy, seed_words(seed), recorders, unroll)
            yield loop, instances, place, members


def _checked_shard(shard: Any, runs: int) -> tuple[int, int]:
    if shard is None:
        return 1, 1
    if not isinstance(shard, tuple | list) or len(shard) != 2:
        raise InputError(f"shard must be (i, n), for the i-th of n shares, not {shard!r}.")
    count = checks.whole(f"The number of shards of {runs} runs", shard[1], high=runs)
    return checks.whole("The number of the shard", shard[0], high=count), count


def _share(runs: range, index: int, count: int) -> range:
    """One of `count` nearly equal parts of `runs`. Only the last ones can be empty."""
    return runs[-(-index * len(runs) // count) : -(-(index + 1) * len(runs) // count)]


def _first_shares(runs: range) -> set[range]:
    """The runs that process 0 may have had in an earlier call, with other processes."""
    return {_share(runs, 0, count) for count in range(1, min(len(runs), 1024) + 1)}


def _check_concrete(*values: Any) -> None:
    if checks.is_traced(values):
        raise InputError("simulate cannot run inside jit, vmap or grad. Use jc.rollout there.")


def _experiment(
    problems: Sweep, settings: list[Setting], recorders: tuple[Recorder, ...]
) -> dict[str, Any]:
    """The parts of the experiment as plain data, from which `rerun` builds them again."""
    names = {kind: name for name, kind in NAMED.items()}
    return {
        "problems": [
            {"point": point, "problem": describe(problem)}
            for point, problem in zip(problems.points, problems.parts, strict=True)
        ],
        "policies": [
            {"label": s.label, "family": s.family, "point": s.point, "policy": describe(s.policy)}
            for s in settings
        ],
        "record": [names.get(type(recorder)) or describe(recorder) for recorder in recorders],
    }
