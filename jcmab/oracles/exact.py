"""The oracle for structures that bring their own exact algorithm."""

from typing import Self

from jaxtyping import Array, Float, PRNGKeyArray

from jcmab.errors import InputError
from jcmab.oracles.base import ExactOracle, Oracle, OracleState
from jcmab.oracles.defaults import default_oracle, serves
from jcmab.oracles.exhaustive import Exhaustive
from jcmab.structures import Cascade, Linear, Structure, Subset
from jcmab.structures.base import Action, signed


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


@default_oracle.register
def _for_linear(structure: Linear) -> Oracle:
    # An algorithm is exact for the reward of the class that defines it.
    author = next(kind for kind in type(structure).__mro__ if "maximise" in vars(kind))
    is_exact = _can_maximise(structure) and structure.has_reward_of(author)
    return Exact() if is_exact else Exhaustive()


serves(default_oracle, Subset, lambda structure: TopK())
serves(default_oracle, Cascade, lambda structure: TopK())
