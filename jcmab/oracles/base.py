"""The interface of an oracle."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jcmab.core.errors import InputError
from jcmab.core.parts import Part
from jcmab.structures.base import Action, Structure

OracleState: TypeAlias = PyTree[Array]


class Oracle(Part):
    """With probability `beta`, finds an action worth `alpha` times the best for given weights.

    `alpha` is None where it guarantees nothing. An oracle minimises where its structure does.
    """

    # A subclass gives these as fields, class attributes or properties, which mypy cannot express.
    if TYPE_CHECKING:

        @property
        def alpha(self) -> float | None: ...
        @property
        def beta(self) -> Any: ...

    else:
        alpha: eqx.AbstractVar[float | None]
        beta: eqx.AbstractVar[float]

    def for_structure(self, structure: Structure) -> Self:
        """This oracle, ready for `structure`. `Problem` calls it once, before compiling.

        Override it to refuse a structure, or to work out tables or a guarantee that depend on it.
        """
        return self

    def for_means(self, structure: Structure, means: Float[np.ndarray, "cases arms"]) -> Self:
        """This oracle, without safeguards that weights near `means` cannot need. It saves time."""
        return self

    def init(self, structure: Structure) -> OracleState:
        """The state of the first call. Later calls can start warm from what `solve` returns."""
        return ()

    @abstractmethod
    def solve(
        self,
        structure: Structure,
        state: OracleState,
        key: PRNGKeyArray,
        weights: Float[Array, " arms"],
    ) -> tuple[OracleState, Action]:
        """The next state, and an action for `weights` that `structure.clip` has passed."""

    def working_bytes(self, structure: Structure) -> int:
        """Roughly the memory that one call needs for one run. The engine sizes batches by it."""
        return 16 * structure.num_arms

    def require(self, structure: Structure, *kinds: type) -> None:
        """Refuse a structure that is of none of these kinds."""
        if not isinstance(structure, kinds):
            raise InputError(
                f"The {type(self).__name__} oracle solves "
                f"{' or '.join(kind.__name__ for kind in kinds)}, not {type(structure).__name__}. "
                "Leave the oracle out to get the structure's own."
            )


class ExactOracle(Oracle):
    """An oracle that always finds the best action."""

    alpha = 1.0
    beta = 1.0

    def solve_on_host(
        self, structure: Structure, weights: Float[np.ndarray, "rows arms"]
    ) -> Action | None:
        """The best action for each row, in NumPy and float64; None to compile `solve` instead.

        A subclass that defines `solve` does not inherit it.
        """
        return None
