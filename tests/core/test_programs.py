"""The user's code is never stale, equal code compiles once, and old programs are let go."""

import importlib
import sys
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.core import programs
from jcmab.core.user_code import holds_user_code

TWO_ARMS = jc.Problem(jc.structures.Subset(2, 1), jc.outcomes.Bernoulli([0.25, 0.75]))
CHOICE = [0]


def playing(favourite):
    """A policy that always plays the arm that `favourite()` names."""

    class Own(jc.policies.IndexPolicy):
        def index(self, task, tally, key, t):
            return jnp.arange(2) == favourite()

    return Own()


def regret(policy, **options):
    return jc.simulate(TWO_ARMS, policy, 8, 2, **options)["regret"].values[0, 0, 0, -1]


@pytest.fixture
def compilations():
    events = []

    def listen(name, *_, **__):
        events.extend([name] * ("backend_compile" in name))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


def test_every_kind_of_edit_takes_effect(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source, data = tmp_path / "edited_helper.py", tmp_path / "arm.txt"
    source.write_text("def arm(): return 0")
    data.write_text("0")
    helper = importlib.import_module("edited_helper")
    config = types.SimpleNamespace(inner=types.SimpleNamespace(arms=[0]))

    def constant():
        return 0

    def reload():
        source.write_text("def arm(): return 1")
        importlib.reload(helper)

    policy = playing(
        lambda: (helper.arm() + int(data.read_text()) + config.inner.arms[0] + constant()) % 2
    )
    edits = [
        reload,
        lambda: data.write_text("1"),
        lambda: config.inner.arms.insert(0, 1),
        lambda: setattr(constant, "__code__", (lambda: 1).__code__),  # As %autoreload does.
    ]
    regrets = [regret(policy)]
    for edit in edits:
        edit()
        regrets.append(regret(policy))
    assert regrets == [4, 0, 4, 0, 4]


def test_an_edit_under_the_users_own_jit_or_branch_takes_effect():
    arms = [0, 0]
    jitted, branch = jax.jit(lambda: jnp.int32(arms[0])), lambda: jnp.int32(arms[1])
    policy = playing(lambda: jitted() ^ jax.lax.cond(jitted() >= 0, branch, branch))
    assert [regret(policy) for arms[:] in ([0, 0], [1, 0], [1, 1])] == [4, 0, 4]


def test_an_edit_inside_a_large_table_takes_effect():
    table = np.zeros(50_000, np.int32)

    class Own(jc.policies.IndexPolicy):
        def index(self, task, tally, key, t):
            return jnp.arange(2) == jnp.asarray(table)[25_000 + t]

    assert regret(Own()) == 4
    table[25_001:25_005] = 1
    assert regret(Own()) == 2


def test_equal_code_compiles_once_and_the_users_caches_stay(compilations):
    own = jax.jit(lambda x: x + 1)
    own(1.0)
    regret(playing(lambda: 0)), regret(playing(lambda: 1))
    compilations.clear()
    assert (regret(playing(lambda: 0)), regret(playing(lambda: 2 - 1)), own(1.0).item()) == (
        4,
        0,
        2,
    )
    assert compilations == []


@pytest.mark.parametrize(
    "optimum_of",
    [
        lambda problem: jc.simulate(problem, jc.policies.Uniform(), 2, 2)["optimum"].item(),
        lambda problem: jc.rollout(problem, jc.policies.Uniform(), 2)["optimum"],
        lambda problem: problem.best_action().reward,
        lambda problem: problem.score([1]),
        lambda problem: jc.theory.gaps(problem).optimum,
        lambda problem: jc.theory.bounds(problem, 1)["trivial"],
    ],
    ids=["simulate", "rollout", "best_action", "score", "gaps", "bounds"],
)
def test_every_entry_point_sees_an_edit(optimum_of):
    config = types.ModuleType("config")

    def reward(mask, means):
        return config.payout * jnp.where(mask, means, 0).sum()

    structure = jc.structures.Explicit([[0], [1]], reward=reward)
    problem = jc.Problem(structure, jc.outcomes.Bernoulli([0, 0.5]))
    for config.payout in (1.0, 4.0):
        assert optimum_of(problem) == config.payout / 2


def test_user_code_may_close_over_what_the_caller_traces():
    def final_regret(arm):
        return jc.rollout(TWO_ARMS, playing(lambda: arm), 8)["regret"][0, -1]

    assert jax.jit(jax.vmap(final_regret))(jnp.arange(2)).tolist() == [4, 0]


def test_shards_merge_only_if_their_code_is_the_same():
    policy = playing(lambda: CHOICE[0])

    def shard(number):
        return jc.simulate(TWO_ARMS, policy, 8, 5, shard=(number, 2), tile=number + 1)

    CHOICE[0] = 0
    first = shard(1)
    assert jc.merge([first, shard(2)]).sizes["run"] == 5
    CHOICE[0] = 1
    with pytest.raises(jc.InputError, match="differ in their code"):
        jc.merge([first, shard(2)])


def test_only_the_users_own_code_is_traced_afresh():
    ours = [TWO_ARMS, jc.policies.CUCB(start="arms"), jc.structures.Path([(0, 1)], 0, 1)]
    theirs = [
        playing(int),
        jc.policies.CUCB(schedule=jnp.log),
        jc.structures.Explicit([[0]], reward=lambda mask, means: means[0]),
        jc.structures.Explicit([[0]], smoothness=np.sqrt),
    ]
    assert not any(map(holds_user_code, ours))
    assert all(map(holds_user_code, theirs))


def test_the_least_recently_used_value_goes():
    recent = programs.Recent(2)
    for key in "abac":
        recent.get(key, key.upper)
    assert [recent.get(key, lambda: "new") for key in "cab"] == ["C", "A", "new"]


@pytest.mark.parametrize(
    ("step", "cause"),
    [(lambda x: x if x[0] > 0 else -x, "jnp.where"), (lambda x: x + jnp.ones(3), "shapes")],
)
@pytest.mark.parametrize("run", [jc.simulate, jc.rollout])
def test_an_error_in_tracing_names_the_users_line(step, cause, run):
    class Own(jc.policies.IndexPolicy):
        def index(self, task, tally, key, t):
            return step(tally.means)

    with pytest.raises(jc.InputError, match=cause) as error:
        run(TWO_ARMS, Own(), 8)
    assert f"{__file__}, line {step.__code__.co_firstlineno}" in str(error.value)
    assert "jc.testing" in str(error.value)


@pytest.mark.parametrize(
    "setting",
    [
        jax.disable_jit,
        lambda: jax.numpy_rank_promotion("raise"),
        lambda: jax.numpy_dtype_promotion("strict"),
    ],
    ids=["disable_jit", "rank", "dtype"],
)
def test_the_callers_settings_change_nothing(setting):
    def results():
        problem = jc.Problem(jc.structures.Subset(3, 2), jc.outcomes.Bernoulli([0.2, 0.5, 0.9]))
        policy = jc.policies.CUCB(schedule=lambda t: jnp.log(t))
        return (
            jc.simulate(problem, policy, 9, 2)["regret"].values,
            problem.best_action().reward,
            jc.theory.bounds(problem, 100)["gap_dependent"],
            jc.random.uniform(jax.random.key(0), 3),
        )

    with setting():
        found = results()
    np.testing.assert_equal(jax.device_get(found), jax.device_get(results()))
