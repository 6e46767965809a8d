"""The oracle for structures that bring their own exact algorithm."""

from functools import partial
from typing import Self

from jaxtyping import Array, Float, PRNGKeyArray

from jcmab.core.errors import InputError
from jcmab.oracles.base import ExactOracle, Oracle, OracleState
from jcmab.oracles.defaults import default_oracle
from jcmab.oracles.exhaustive import Exhaustive
from jcmab.structures import Cascade, Linear, Structure, Subset
from jcmab.structures.base import REWARD_STEPS, Action, signed


class Exact(ExactOracle):
    """Runs the `maximise` method of a linear structure."""

    def for_structure(self, structure: Structure) -> Self:
        if not _can_maximise(structure):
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
        assert isinstance(structure, Linear | Cascade)
        return state, structure.maximise(key, signed(structure, weights))


class TopK(Exact):
    """The k best arms of a `Subset`, or of a `Cascade` in descending order. Ties fall at random."""

    def for_structure(self, structure: Structure) -> Self:
        self.require(structure, Subset, Cascade)
        return self


def _can_maximise(structure: Structure) -> bool:
    return isinstance(structure, Linear) and type(structure).maximise is not Linear.maximise


def _if_exact(oracle: type[Exact], structure: Structure) -> Oracle:
    """`oracle`, unless `maximise` is missing, or a subclass has since replaced the reward."""
    steps = {"maximise", *REWARD_STEPS}
    latest = next(kind for kind in type(structure).__mro__ if steps & vars(kind).keys())
    return oracle() if latest is not Linear and "maximise" in vars(latest) else Exhaustive()


default_oracle.register(Linear, partial(_if_exact, Exact))
default_oracle.register(Subset, partial(_if_exact, TopK))
default_oracle.register(Cascade, partial(_if_exact, TopK))
