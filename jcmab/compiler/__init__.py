"""From the jaxpr of one run to one native kernel, with runs in SIMD lanes or in GPU threads.

`primitives` walks the jaxpr and builds a `graph` of scalars and tables, `program` finds what of
it is needed and what all runs share, `emit` writes it for LLVM, and `cpu` or `cuda` compile that.
"""

from jcmab.compiler.cpu import native_lanes
from jcmab.compiler.graph import Unsupported
from jcmab.compiler.kernel import Kernel

__all__ = ["Kernel", "Unsupported", "native_lanes"]
