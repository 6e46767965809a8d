"""The oracle for structures that bring their own exact algorithm."""

from typing import Self

import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jcmab.core.errors import InputError
from jcmab.core.subclasses import is_current
from jcmab.oracles.base import ExactOracle, OracleState
from jcmab.structures import Cascade, Structure, Subset
from jcmab.structures.base import Action, signed


class Exact(ExactOracle):
    """Runs the `maximise` method of a structure."""

    def for_structure(self, structure: Structure) -> Self:
        if not structure.has_maximise:
            raise InputError(
                f"{type(structure).__name__} has no exact algorithm of its own. Leave the oracle "
                "out to get its default, or use Exhaustive."
            )
        return self

    def solve(
        self,
        structure: Structure,
        state: OracleState,
        key: PRNGKeyArray,
        weights: Float[Array, " m"],
    ) -> tuple[OracleState, Action]:
        return state, structure.maximise(key, signed(structure, weights))

    def solve_on_host(
        self, structure: Structure, weights: Float[np.ndarray, "rows arms"]
    ) -> Action | None:
        if not is_current(structure, "maximise_on_host", "maximise"):
            return None
        return structure.maximise_on_host(signed(structure, weights))


class TopK(Exact):
    """The k best arms of a `Subset`, or of a `Cascade` in descending order. Ties fall at random."""

    def for_structure(self, structure: Structure) -> Self:
        self.require(structure, Subset, Cascade)
        return self
