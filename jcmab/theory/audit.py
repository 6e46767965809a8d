"""The counters of the proof of Theorems 1 and 3, kept beside a run of CUCB."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jcmab.core.compensated import RunningSum
from jcmab.core.errors import InputError
from jcmab.engine.recording import Recorder
from jcmab.engine.round import Round
from jcmab.oracles.unreliable import UnreliableState
from jcmab.policies import CUCB, Policy, Task
from jcmab.policies.tally import Tally
from jcmab.problem import Problem
from jcmab.schedules import level_at
from jcmab.theory.deciding_actions import why_no_gaps
from jcmab.theory.thresholds import Smoothness, as_smoothness, sampling_threshold, stretched

PARTS = ("arm", "cluster")


class Account(NamedTuple):
    """The counters of the arms, or of the clusters, and the bad rounds as they sort them."""

    counters: Int[Array, " parts"]
    under_sampled_regret: RunningSum
    under_sampled_rounds: Int[Array, ""]
    sufficient_regret: RunningSum
    sufficient_rounds: Int[Array, ""]
    initial_regret: RunningSum
    unexplained_rounds: Int[Array, ""]

    @classmethod
    def empty(cls, parts: int) -> "Account":
        """The account before round 1."""
        zero, nothing = jnp.zeros((), jnp.int32), RunningSum.zeros()
        counters = jnp.zeros(parts, jnp.int32)
        return cls(counters, RunningSum.zeros(parts), zero, nothing, zero, nothing, zero)


class AuditState(NamedTuple):
    """All that an audit carries. Its tally is its own, so that it trusts no policy."""

    tally: Tally
    bad_rounds: Int[Array, ""]
    unnice_rounds: Int[Array, ""]
    oracle_failures: Int[Array, ""]
    accounts: dict[str, Account]


class Audit(Recorder):
    """Records the proof's view of a run of CUCB: pass it to `simulate` as `record`.

    In each bad round after the initial ones, the action's least counter N is compared with
    ℓ(gap) at the horizon and then goes up by one. The round is sufficiently sampled if N was
    greater, and else under-sampled. The optimistic start has counters from 0, and a round that
    lifts one to 1 counts as initial.

    Every checkpoint gets `samples` (T_i), `bad_rounds`, `unnice_rounds` and `oracle_failures`,
    the last three from after the initial rounds. With the prefixes `arm_` and `cluster_` it gets
    `counters` and `under_sampled_regret` for each arm or cluster, `under_sampled_rounds`,
    `sufficient_rounds`, `sufficient_regret`, `initial_regret`, and `unexplained_rounds`: the
    sufficiently sampled ones that were nice and had a successful oracle, which the proof rules out.

    Args:
        smoothness: An f to use in place of the structure's.
    """

    smoothness: Smoothness | None

    dims: ClassVar = {
        "samples": ("arm",),
        **dict.fromkeys(AuditState._fields[1:4], ()),
        **{
            f"{part}_{name}": (part,) if name in Account._fields[:2] else ()
            for part in PARTS
            for name in Account._fields
        },
    }

    def __init__(self, smoothness: Smoothness | None = None):
        self.smoothness = as_smoothness(smoothness)

    def check(self, problem: Problem, policy: Policy) -> None:
        structure, reason = problem.structure, problem.no_guarantee or why_no_gaps(problem, 1)
        if not isinstance(policy, CUCB):
            reason = f"it is about CUCB, not {type(policy).__name__}"
        elif not structure.reveals_played_arms:
            reason = "it needs every played arm to be observed, unlike in cascade feedback"
        elif structure.reward_is_estimate:
            reason = "bad rounds are known only with exact rewards, and these are estimated"
        elif self.smoothness is None and structure.smoothness is None:
            reason = "the reward's smoothness is unknown; give Audit one"
        elif isinstance(beta := problem.reliable_oracle.beta, float) and beta < 1:
            reason = "this oracle can fail without saying when, unlike Unreliable"
        if reason:
            raise InputError(f"The proof cannot be audited: {reason}. Leave Audit out of this run.")

    def init(self, task: Task) -> AuditState:
        sizes, zero = (task.num_arms, task.structure.num_clusters), jnp.zeros((), jnp.int32)
        accounts = dict(zip(PARTS, map(Account.empty, sizes), strict=True))
        return AuditState(Tally.empty(task), zero, zero, zero, accounts)

    def step(self, task: Task, state: AuditState, played: Round) -> AuditState:
        structure, policy, tally, gap = task.structure, played.policy, state.tally, played.shortfall
        assert isinstance(policy, CUCB)
        rounds = policy.initial_rounds(structure)
        counted = played.t > rounds
        now, level = (level_at(policy.schedule, jnp.float32(t)) for t in (played.t, task.horizon))
        # The proof's radius, whatever the policy has made of it.
        radius = jnp.where(tally.seen, jnp.sqrt(now / 2 / tally.sizes), jnp.inf)
        is_nice = (jnp.abs(tally.means - task.to_unit(played.means)) < radius).all()
        failed = _failed(played.selected.oracle)

        f: Any = self.smoothness or as_smoothness(structure.smoothness)
        f = f if task.span is None else stretched(f, task.span[1])
        threshold = sampling_threshold(gap, level, f)

        def following(account: Account, held: Bool[Array, " parts"], used: Any) -> Account:
            charged = self.charged(account.counters, held) & counted & (gap > 0)
            counter = jnp.where(charged, account.counters, 0).max()
            is_sufficient = (counter > 0) & (counter > threshold)
            is_under = (counter > 0) & ~is_sufficient
            return Account(
                account.counters + charged + ((played.t == rounds) & used),
                account.under_sampled_regret.add(jnp.where(charged & is_under, gap, 0)),
                account.under_sampled_rounds + is_under,
                account.sufficient_regret.add(jnp.where(is_sufficient, gap, 0)),
                account.sufficient_rounds + is_sufficient,
                account.initial_regret.add(jnp.where(counter == 0, gap, 0)),
                account.unexplained_rounds + (is_sufficient & is_nice & ~failed),
            )

        playable = np.isin(np.arange(task.num_arms), structure.playable_arms)
        arms, clusters = structure.arm_mask(played.action), structure.cluster_mask(played.action)
        return AuditState(
            tally.add(task.scaled(played.feedback)),
            state.bad_rounds + (counted & (gap > 0)),
            state.unnice_rounds + (counted & ~is_nice),
            state.oracle_failures + (counted & failed),
            {
                "arm": following(state.accounts["arm"], arms, playable),
                "cluster": following(state.accounts["cluster"], clusters, True),
            },
        )

    def charged(self, counters: Int[Array, " parts"], held: Bool[Array, " parts"]) -> Array:
        """The one arm or cluster, among those `held`, that a bad round is charged to."""
        least = jnp.where(held, counters, np.iinfo(np.int32).max).argmin()
        return held & (jnp.arange(len(held)) == least)

    def read(self, state: AuditState) -> dict[str, Array]:
        readings = {name: getattr(state, name) for name in AuditState._fields[1:4]}
        for part, account in state.accounts.items():
            for name, entry in account._asdict().items():
                readings[f"{part}_{name}"] = entry.value if isinstance(entry, RunningSum) else entry
        return readings | {"samples": state.tally.counts}


def _failed(state: Any) -> Bool[Array, ""]:
    if isinstance(state, UnreliableState):
        return state.failed | _failed(state.inner)
    return jnp.asarray(False)
