"""The devices and the other processes of a run."""

import re

import jax

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.runner.planning import Hardware


def description() -> str:
    """The devices that will compute, in words."""
    try:
        name = Hardware.of(None).name
    except RuntimeError as error:
        raise InputError(f"JAX cannot start: {error}") from None
    if jax.process_count() > 1 and not jax.distributed.is_initialized():
        raise InputError("These devices span several hosts, as in a TPU pod. Add --distributed.")
    return name if jax.process_count() == 1 else f"{name}, in {jax.process_count()} processes"


def join_cluster(coordinator: str | None, process: int | None, processes: int | None) -> None:
    """Start `jax.distributed`, from the options or else from what Slurm, MPI or a TPU pod sets."""
    # Otherwise JAX swallows SIGTERM, and a cancelled job runs on until it is killed.
    jax.config.update("jax_enable_preemption_service", False)
    if (coordinator, process, processes) == (None, None, None):
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise InputError(
                f"--distributed found no cluster job ({error}) Start it with srun or mpirun, or "
                "give --coordinator, --process and --processes."
            ) from None
        return
    if coordinator is None or process is None or processes is None:
        raise InputError("Give --coordinator, --process and --processes together.")
    if not (address := re.fullmatch(r"(.+):([0-9]{1,5})", coordinator)):
        raise InputError(f"--coordinator must be HOST:PORT, not {coordinator!r}.")
    checks.whole("The port of --coordinator", int(address[2]), high=65535)
    checks.whole("--process", process, 0, checks.whole("--processes", processes) - 1)
    # JAX would listen on every interface, even for processes that share one machine.
    is_local = address[1] in ("127.0.0.1", "localhost", "[::1]")
    jax.distributed.initialize(
        coordinator,
        processes,
        process,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator if is_local else None,
    )
