"""The check of a structure."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jcmab import lanes
from jcmab.core.programs import entry_point
from jcmab.structures import Feedback
from jcmab.structures.base import Action, Structure
from jcmab.testing.harness import (
    listed_actions,
    require,
    require_feasible,
    require_kind,
    require_layout,
    run_purely,
    within_range,
)

_RUNS = 128
_TOLERANCE = 1e-5
# The actions of one run. The last two are there only if the structure can target arms.
_FOR_ARM, _FOR_CLUSTER = 1, 2


@entry_point
def check_structure(structure: Structure, *, seed: int = 0) -> None:
    """Try random actions, and raise `CheckFailed` unless the structure keeps its promises.

    Its steps must compile and be pure. Its actions must be feasible, hold the arm or cluster that
    was asked for, and be the union of their clusters. Feedback must give the true outcomes of
    played arms, and nothing about the others. An exact reward must depend only on the played arms,
    grow with their means, and keep to `smoothness`, `is_additive` and `equal_totals`.

    Args:
        structure: The structure.
        seed: The seed of the actions, means and outcomes.
    """
    require_kind(structure, Structure)
    rng, clusters = np.random.default_rng(seed), structure.clusters()
    require(len(clusters) == structure.num_clusters, structure, "miscounts its clusters.")
    arm = np.resize(rng.permutation(structure.playable_arms), _RUNS)
    cluster = np.resize(rng.permutation(len(clusters)), _RUNS)
    shares, steps = rng.random((2, _RUNS, structure.num_arms))
    # Small means, and equal steps on all arms, are where smoothness is tight.
    shares[::2], steps[::2] = shares[::2] ** 8, 1
    raised = np.minimum(shares + steps * rng.uniform(0.01, 0.5, (_RUNS, 1)), 1)
    means = within_range(structure, np.stack([shares, raised], axis=1))
    draws: Any = rng.random((_RUNS, 2, structure.num_arms), np.float32)
    draws = draws < 0.5 if structure.needs_binary_outcomes else draws

    shared = structure, listed_actions(structure)
    actions, seen = run_purely(structure, _try, shared, _RUNS, seed, arm, cluster, means, draws)
    require_feasible(structure, structure, actions, batch_axes=2)
    _check_arms(structure, seen, arm, cluster)
    require(seen["allowed"], structure, "gave an action that its own `allows` refuses.")
    _check_feedback(structure, seen, draws[:, :1])
    if not structure.reward_is_estimate:
        _check_rewards(structure, seen, np.ptp(means, axis=1).max(axis=-1))


def _try(
    shared: tuple[Structure, Action],
    key: PRNGKeyArray,
    arm: Int[Array, ""],
    cluster: Int[Array, ""],
    means: Float[Array, "2 arms"],
    draws: Float[Array, "2 arms"],
) -> Any:
    """A few actions, and what each plays, reveals and earns."""
    structure, listed = shared
    actions = [structure.random_action(key)]
    if structure.can_target_arms:
        actions += [structure.action_with(key, arm), structure.action_with_cluster(key, cluster)]
    for action in actions[1:] + ([] if listed is None else [jax.tree.map(lambda x: x[0], listed)]):
        require_layout(structure, action, actions[0], "has an action unlike its random one")
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *actions)
    seen = jax.vmap(partial(_inspect, structure, key, means, draws))(stacked)
    if not structure.reward_is_estimate:
        seen["rewards_of"] = structure.rewards_of(stacked, means[0])
    return stacked, seen


def _inspect(
    structure: Structure, key: PRNGKeyArray, means: Array, draws: Array, action: Action
) -> dict[str, Any]:
    mask = structure.arm_mask(action)
    every_arm = jnp.ones(structure.num_arms, bool)
    require_layout(structure, mask, every_arm, "has a malformed arm_mask")
    feedback = structure.feedback(action, partial(lanes.pick, draws[0]))
    require_layout(structure, feedback, Feedback(every_arm, draws[0]), "has malformed feedback")
    disguised = jnp.where(feedback.observed, draws[0], draws[1])

    low, high = means
    cases = jnp.stack([low, high, (low + high) / 2, jnp.where(mask, low, high)])
    rewards = jax.vmap(partial(structure.estimate_reward, key, action))(cases)
    require_layout(structure, rewards[0], low[0], "has a malformed reward")
    seen = {
        "mask": mask,
        "allowed": structure.allows(action),
        "clusters": structure.cluster_mask(action),
        "feedback": feedback,
        "disguised": structure.feedback(action, partial(lanes.pick, disguised)),
        "rewards": rewards,
    }
    if not structure.reward_is_estimate:
        seen["parts"] = sum(structure.reward_in_parts(action, low, rewards[0]))
        seen["total"] = structure.expected_reward(action, jnp.ones_like(low))
    return seen


def _check_arms(structure: Structure, seen: dict, arm: np.ndarray, cluster: np.ndarray) -> None:
    masks, runs = seen["mask"], np.arange(_RUNS)
    require(~masks[..., structure.idle_arms], structure, "plays an arm outside playable_arms.")
    require(np.isfinite(seen["rewards"]), structure, "has a reward that is not finite.")
    unions: Bool[np.ndarray, "runs actions arms"] = np.zeros_like(masks)
    for number, arms in enumerate(structure.clusters()):
        unions[..., arms] |= seen["clusters"][..., number, None]
    require(unions == masks, structure, "has an action that is not the union of its cluster_mask.")
    if not structure.can_target_arms:
        return
    revealed = seen["feedback"].observed[runs, _FOR_ARM, arm]
    problem = f"does not reveal arm {arm[revealed.argmin()]} with action_with for that arm."
    require(revealed, structure, problem)
    held = seen["clusters"][runs, _FOR_CLUSTER, cluster]
    problem = f"leaves cluster {cluster[held.argmin()]} out of its action_with_cluster."
    require(held, structure, problem)


def _check_feedback(structure: Structure, seen: dict, outcomes: np.ndarray) -> None:
    masks, (observed, values) = seen["mask"], seen["feedback"]
    require(masks | ~observed, structure, "reveals an arm that arm_mask leaves out.")
    require(
        not structure.reveals_played_arms or observed == masks,
        structure,
        "hides a played arm. If that is meant, set `reveals_played_arms = False` in the class.",
    )
    require(
        values == observed * outcomes,
        structure,
        "has feedback that is not the outcome on observed arms and 0 on the others. Build it with "
        "Feedback.of_mask.",
    )
    require(
        observed == seen["disguised"].observed,
        structure,
        "gives away unobserved outcomes: which arms it reveals depends on them.",
    )


def _check_rewards(structure: Structure, seen: dict, moved: Float[np.ndarray, " runs"]) -> None:
    low, high, halfway, others_raised = np.moveaxis(seen["rewards"], -1, 0)
    slack = _TOLERANCE * np.abs(seen["rewards"]).max()
    require(
        np.abs(others_raised - low) <= slack,
        structure,
        "has a reward that depends on the mean of an arm that arm_mask leaves out.",
    )
    require(
        high >= low - slack,
        structure,
        "has a reward that falls when means rise, so optimism would not work. For a cost, return "
        "the cost itself and set `minimize = True`.",
    )
    for name, key in (("rewards_of", "rewards_of"), ("reward_in_parts", "parts")):
        problem = f"has a {name} that disagrees with expected_reward."
        require(np.abs(seen[key] - low) <= slack, structure, problem)
    require(
        not structure.is_additive or np.abs((low + high) / 2 - halfway) <= slack,
        structure,
        "says is_additive, but its reward is not linear in the means.",
    )
    require(
        not structure.equal_totals
        or (structure.is_additive and np.ptp(seen["total"]) <= _TOLERANCE * seen["total"].max()),
        structure,
        "says equal_totals, but a common offset of the means changes its gaps.",
    )
    if structure.smoothness is not None:
        change, bound = (high - low).max(axis=1), np.asarray(structure.smoothness(moved))
        worst = (change - bound).argmax()
        require(
            change <= bound + slack,
            structure,
            f"breaks its smoothness: means that moved by {moved[worst]:.3g} moved a reward by "
            f"{change[worst]:.3g}, but f gives {bound[worst]:.3g}.",
        )
