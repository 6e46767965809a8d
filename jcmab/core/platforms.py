"""The kind of device that a step is traced for, so that what helps a CPU stays off the others."""

from typing import Any

import jax

# JAX keeps apart the traces that were made under different values. None is its default device.
_IS_CPU = jax.make_user_context(None)


def tracing_for(platform: str) -> Any:
    """A context in which steps are traced for "cpu", "gpu" or "tpu"."""
    return _IS_CPU(None if platform == jax.default_backend() else platform == "cpu")


def is_tracing_for_cpu() -> bool:
    """Whether the step will run on a CPU. Only its speed may depend on the answer."""
    return jax.default_backend() == "cpu" if _IS_CPU.value is None else _IS_CPU.value
