"""Turns on JAX's persistent compilation cache, so that a later command need not compile again."""

import hashlib
import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from jcmab.storage.checkpoints import cache_folder
from jcmab.storage.locks import supports_locks

_MOST_BYTES = 2**28
_CPU_INFO = Path("/proc/cpuinfo")
_CPU_FIELDS = ("model name", "flags", "CPU implementer", "CPU part", "Features")
"""The lines that name a processor and its instructions, on x86 and on Arm."""


@contextmanager
def enabled() -> Iterator[None]:
    """Within this block JAX caches in the user's cache folder, unless the user has chosen."""
    settings = jax.config.values
    is_chosen = settings["jax_compilation_cache_dir"] is not None
    folder = None if is_chosen or not settings["jax_enable_compilation_cache"] else _usable_folder()
    if folder is None:
        yield
        return
    wanted: dict[str, Any] = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    if settings["jax_compilation_cache_max_size"] == -1:
        wanted["jax_compilation_cache_max_size"] = _MOST_BYTES
    former = {name: settings[name] for name in wanted}
    _configure(wanted)
    try:
        with _emptied_on_error(folder):
            yield
    finally:
        _configure(former)


def _usable_folder() -> Path | None:
    """The folder for this kind of processor, if JAX can write there and lock, as it must."""
    try:
        folder = (
            cache_folder() / "compiled" / hashlib.sha256(_processor().encode()).hexdigest()[:16]
        )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # Machine code is for its owner.
    except (OSError, RuntimeError):  # RuntimeError means that there is no home folder.
        return None
    return folder if supports_locks(folder) else None


def _processor() -> str:
    """What machine code depends on. Hosts with different processors may share a home folder."""
    lines = _CPU_INFO.read_text().splitlines() if _CPU_INFO.exists() else []
    facts = {line for line in lines if line.partition(":")[0].strip() in _CPU_FIELDS}
    return "\n".join(sorted(facts)) or platform.node()


def _configure(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    reset_cache()


@contextmanager
def _emptied_on_error(folder: Path) -> Iterator[None]:
    """Answer JAX's warnings about the cache by emptying it.

    JAX compiles what it cannot read, but never replaces an entry that a kill or a full disk cut
    short, and would warn of it in every later command.
    """
    show = warnings.showwarning

    def show_or_empty(message: Any, *details: Any, **keywords: Any) -> None:
        if "persistent compilation cache" not in str(message):
            show(message, *details, **keywords)
            return
        with suppress(OSError):
            for entry in folder.glob("[!.]*"):
                entry.unlink(missing_ok=True)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", ".*persistent compilation cache")
        warnings.showwarning = show_or_empty
        yield
