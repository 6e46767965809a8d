"""How wide a batch should be on the devices at hand, and whether a result fits in memory."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import jax

from jcmab.core.errors import InputError

_CACHE_BYTES = 2**21
_WIDEST_ON_CPU = 384
# Below this many lanes LLVM unrolls the lanes instead of vectorising them.
_NARROWEST_VECTORISED = 64
_CPU_TILE_BYTES = 2**28
_WIDEST_ON_ACCELERATOR = 2**18
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Hardware:
    """The devices of this process. Each batch is sharded evenly over all of them."""

    devices: tuple[Any, ...]

    @classmethod
    def of(cls, devices: Sequence[Any] | None) -> "Hardware":
        """The given devices, or by default all local ones."""
        devices = jax.local_devices() if devices is None else devices
        if not isinstance(devices, Sequence) or not devices:
            raise InputError("devices must be a list, such as jax.local_devices()[:1].")
        if not all(isinstance(device, jax.Device) for device in devices):
            raise InputError(f"devices must come from jax.local_devices(), unlike {devices!r:.60}.")
        return cls(tuple(devices))

    @property
    def platform(self) -> str:
        """The kind of device: "cpu", "gpu" or "tpu"."""
        return self.devices[0].platform

    @property
    def workers(self) -> int:
        """How many batches run at once. One CPU device gets a batch for each core."""
        return max(1, usable_cores() // len(self.devices)) if self.platform == "cpu" else 1

    @property
    def compilers(self) -> int:
        """How many programs compile at once. An accelerator leaves all cores free for that."""
        return self.workers if self.platform == "cpu" else usable_cores()

    @property
    def name(self) -> str:
        """The devices in words."""
        count = f"{len(self.devices)} x " if len(self.devices) > 1 else ""
        cores = f" ({usable_cores()} cores)" if self.platform == "cpu" else ""
        return f"{count}{self.devices[0].device_kind}{cores}"

    def batch_width(
        self, lanes: int, lane_bytes: int, wanted: int | None = None, is_kernel: bool = False
    ) -> int:
        """The width of the equal batches that `lanes` runs of `lane_bytes` each are split into."""
        devices, lanes = len(self.devices), max(lanes, 1)
        if wanted is not None:
            return _round_up(min(wanted, lanes), devices)
        if is_kernel and self.platform == "cpu":
            return self._kernel_width(-(-lanes // devices), lane_bytes) * devices
        batches = _round_up(-(-lanes // (self._widest(lane_bytes) * devices)), self.workers)
        width = -(-lanes // (batches * devices))
        if width > 8 and lane_bytes * _NARROWEST_VECTORISED <= _CPU_TILE_BYTES:
            width = _round_up(width, 32 if width > 32 else 8)
        return width * devices

    def _kernel_width(self, lanes: int, lane_bytes: int) -> int:
        """A kernel is as fast with one vector of runs as with many, so only padding is waste."""
        from jcmab.compiler import native_lanes

        vector, workers = native_lanes(), self.workers
        if lanes <= workers * vector:
            return -(-lanes // workers)
        vectors = -(-lanes // vector)
        most = max(1, min(_WIDEST_ON_CPU, _CPU_TILE_BYTES // lane_bytes) // vector)
        # Batches that do not divide among the cores take turns, so the least padding is best.
        sizes = range(min(most, vectors // workers), 0, -1)
        return vector * next(size for size in sizes if -vectors % size <= vectors // 50)

    def options_for(self, width: int) -> dict[str, Any]:
        """XLA's options that suit a batch of this width."""
        is_narrow = self.platform == "cpu" and width <= 32 * len(self.devices)
        # At its highest level LLVM unrolls so few lanes, and then no longer vectorises them.
        return {"xla_backend_optimization_level": 2} if is_narrow else {}

    def _widest(self, lane_bytes: int) -> int:
        if self.platform == "cpu":
            cached = min(max(_CACHE_BYTES // lane_bytes, _NARROWEST_VECTORISED), _WIDEST_ON_CPU)
            widest = min(cached - cached % 32, _CPU_TILE_BYTES // lane_bytes)
        else:
            # XLA's temporaries and the copy of the state in flight take a few times the estimate.
            widest = min(free_memory(self.devices[0]) // (6 * lane_bytes), _WIDEST_ON_ACCELERATOR)
        return max(widest, 1)


def free_memory(device: Any) -> int:
    """The bytes that an accelerator can still allocate."""
    statistics = device.memory_stats() or {}
    return statistics.get("bytes_limit", 2**33) - statistics.get("bytes_in_use", 0)


def usable_cores() -> int:
    """The cores that this process may run on, which a scheduler such as Slurm may restrict."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def host_memory() -> int:
    """The machine's memory in bytes, or a container's or Slurm job's limit if that is lower."""
    if not hasattr(os, "sysconf"):
        return 2**36
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([memory, *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """The memory limits of this process's control groups, and of every group above them."""
    for line in _text_or_nothing(_OWN_CGROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mount, name = _CGROUP_ROOT, "memory.max"  # Version 2.
        elif "memory" in controllers.split(","):
            mount, name = _CGROUP_ROOT / "memory", "memory.limit_in_bytes"  # Version 1.
        else:
            continue
        own = PurePosixPath(group.lstrip("/"))
        for level in (own, *own.parents):
            if (limit := _text_or_nothing(mount / level / name).strip()).isdigit():
                yield int(limit)


def _text_or_nothing(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""


def check_fits(what: str, size: int, remedy: str) -> None:
    """Refuse `size` bytes if they exceed 40% of memory, as saving needs a second copy."""
    allowed = 0.4 * host_memory()
    if size > allowed:
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB, and this machine allows "
            f"{allowed / 1e9:,.1f} GB. {remedy}"
        )


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
