"""What tracing produced, kept on disk so that the next process need not trace again.

JAX's own cache is found by the traced program, and tracing takes seconds. This one is found by the
arguments and by jcmab's source. It cannot see a user's code, so only the command line, which runs
none, turns it on. Like JAX's cache, it holds machine code, and must be the user's own.
"""

import hashlib
import io
import os
import pickle
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import equinox
import jax
import jaxlib
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from jcmab.engine.files import write_atomically

Value = TypeVar("Value")

_FLAG_PREFIXES = ("JAX_", "XLA_", "LIBTPU_")
_KEPT_SECONDS = 30 * 24 * 3600
_folder: Path | None = None


@contextmanager
def remembering(root: Path) -> Iterator[None]:
    """Within this block, keep things under `root`, apart for each source and set-up of JAX."""
    global _folder
    source = [file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py"))]
    versions = [library.__version__ for library in (jax, jaxlib, equinox, np)]
    flags = sorted(item for item in os.environ.items() if item[0].startswith(_FLAG_PREFIXES))
    # Machine code suits one processor, and hosts may share a home folder.
    machine = platform.node(), jax.local_devices()[0].client.platform_version
    # If the user has turned JAX's cache on, it serves alone: what it loads cannot be saved again.
    if not jax.config.values["jax_compilation_cache_dir"]:
        _folder = root / _digest(
            (source, versions, flags, machine, jax.config.values["jax_enable_x64"])
        )
    _remove_old_entries(root)
    try:
        yield
    finally:
        _folder = None


def _remove_old_entries(root: Path) -> None:
    """Every release and experiment adds some, and nothing else would remove them."""
    with suppress(OSError):
        for entry in root.glob("*/*"):
            if time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
                entry.unlink()


def remembered(
    key: Any,
    compute: Callable[[], Value],
    pack: Callable[[Value], Any] = lambda value: value,
    unpack: Callable[[Any], Value] = lambda value: value,
) -> Value:
    """`compute()`, or what it gave before. `key` must hold all that it depends on."""
    if _folder is None:
        return compute()
    path = _folder / _digest(key)
    # This only saves time, so whatever goes wrong with an entry, the work is simply done.
    with suppress(Exception):
        return unpack(pickle.loads(path.read_bytes()))
    value = compute()
    with suppress(Exception):
        write_atomically(path, lambda draft: draft.write_bytes(pickle.dumps(pack(value))))
    return value


def remembered_executable(
    compile: Callable[[], Any], shapes: tuple[Any, ...], devices: Sequence[Any], options: Any
) -> Any:
    """Like `remembered`, for the loop compiled for arguments of these `shapes`."""
    leaves, inputs = jax.tree.flatten((shapes, {}))

    def pack(executable: Any) -> tuple[bytes, Any]:
        code, _, outputs = serialize(executable)
        # Equinox modules survive pickling, unlike their tree structures.
        return code, outputs.unflatten([0] * outputs.num_leaves)

    def unpack(packed: tuple[bytes, Any]) -> Any:
        outputs = jax.tree.structure(packed[1])
        return deserialize_and_load(packed[0], inputs, outputs, devices[0].client, devices)

    named = [(device.id, device.device_kind) for device in devices]
    return remembered((leaves, inputs, named, options), compile, pack, unpack)


def _digest(value: Any) -> str:
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream)
    # Without its memo, pickle writes equal values alike, whether or not they are one object.
    pickler.fast = True
    pickler.dump(value)
    return hashlib.sha256(stream.getbuffer()).hexdigest()[:32]
