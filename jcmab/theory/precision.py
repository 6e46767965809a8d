"""Float64 whatever the global flag, with derivatives that pass through."""

from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.precision import float64

Tree = TypeVar("Tree")


def concrete(tree: Tree) -> Tree:
    """The values of `tree` in NumPy float64, without the derivatives that they may carry."""

    def value(leaf: Any) -> Any:
        leaf = jax.lax.stop_gradient(leaf) if checks.is_traced(leaf) else leaf
        if checks.is_traced(leaf):
            raise InputError(
                "jc.theory searches for gaps on the host, so it works under jax.grad but not under "
                "jit or vmap. Give several instances as rows of means, and several horizons as an "
                "array; or use the plain functions of jc.theory.formulas."
            )
        return _widened(leaf, np)

    return jax.tree.map(value, tree)


def in_float64(function: Callable[[Tree], Any], inputs: Tree) -> Any:
    """`function(inputs)`, worked out in float64.

    The result is NumPy float64 for concrete inputs. Under `jax.grad` it has JAX's own precision,
    so without x64 only the value and the finished gradient are rounded to float32.
    """
    if not checks.is_traced(inputs):
        with float64():
            return jax.tree.map(lambda x: np.array(x)[()], function(concrete(inputs)))
    traced, fixed = eqx.partition(inputs, checks.is_traced)

    def widely(traced: Tree) -> Any:
        widened = jax.tree.map(lambda leaf: _widened(leaf, jnp), traced)
        return function(eqx.combine(widened, concrete(fixed)))

    if jnp.result_type(float) == np.float64:
        return widely(traced)

    # JAX transposes outside any context that the forward pass was in, hence the custom rule.
    def forward(traced: Tree) -> tuple[Any, Any]:
        with float64():
            result, pull_back = jax.vjp(widely, jax.tree.map(jnp.asarray, traced))
            return jax.tree.map(lambda x: x.astype(jnp.float32), result), pull_back

    def backward(pull_back: Any, cotangent: Any) -> Any:
        with jax.enable_x64():
            return pull_back(jax.tree.map(lambda leaf: _widened(leaf, jnp), cotangent))

    narrow = jax.custom_vjp(lambda traced: forward(traced)[0])
    narrow.defvjp(forward, backward)
    return narrow(traced)


def _widened(leaf: Any, arrays: Any) -> Any:
    leaf = arrays.asarray(leaf)
    return leaf.astype(np.float64, copy=False) if leaf.dtype.kind == "f" else leaf
