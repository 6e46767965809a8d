"""XLA's options for the programs that jcmab compiles."""

from typing import Any

import jax

WIDE_VECTORS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}


def one_off_options(platform: str) -> dict[str, Any]:
    """XLA's options for a program that runs once, so that compiling is most of its cost."""
    if platform != "cpu":
        return {}
    # The older code generator takes half the time, and jax 0.11 no longer has it.
    older = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
    # Each value that is hoisted out of a loop is one more kernel to compile.
    return WIDE_VECTORS | older | {"xla_disable_hlo_passes": "while-loop-invariant-code-motion"}
