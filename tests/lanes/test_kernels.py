import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jcmab import InputError, lanes

RNG = np.random.default_rng(0)
WEIGHTS, VALUES = RNG.random((2, 5), np.float32), RNG.random((2, 3, 4, 5), np.float32)


@lanes.runs_last
def weighted_squares(weights, values, offset, *, power=2):
    return lanes.fold(jnp.add, weights[:, None] * lanes.settle(values) ** power) + offset


def test_a_kernel_gives_the_same_under_any_nesting_of_vmap():
    wanted = (WEIGHTS[0] * VALUES**2).sum(-1) + 1
    function = lambda values: weighted_squares(WEIGHTS[0], values, 1.0)  # noqa: E731
    for depth in range(4):
        corner = (0,) * (3 - depth)
        np.testing.assert_allclose(jax.jit(function)(VALUES[corner]), wanted[corner], rtol=1e-6)
        function = jax.vmap(function)


def test_numpy_constants_can_be_mapped_inside_jit():
    totals = jax.jit(lambda: jax.vmap(lanes.total)(WEIGHTS))()
    np.testing.assert_allclose(totals, WEIGHTS.sum(1), rtol=1e-6)


def test_shared_arrays_may_be_batched_inside_or_outside_the_runs():
    wanted = np.einsum("si,ri->sr", WEIGHTS, VALUES[0, 0] ** 2)
    by_run, by_shared = (None, 0, None), (0, None, None)
    outside = jax.vmap(jax.vmap(weighted_squares, by_run), by_shared)
    inside = jax.vmap(jax.vmap(weighted_squares, by_shared), by_run)
    np.testing.assert_allclose(jax.jit(outside)(WEIGHTS, VALUES[0, 0], 0.0), wanted, rtol=1e-6)
    np.testing.assert_allclose(jax.jit(inside)(WEIGHTS, VALUES[0, 0], 0.0), wanted.T, rtol=1e-6)


def test_a_kernel_sees_all_runs_on_one_last_axis():
    shapes = []

    @lanes.runs_last
    def spy(_, values):
        shapes.append(values.shape)
        return values

    jax.eval_shape(jax.vmap(jax.vmap(lambda values: spy(None, values))), VALUES[0])
    assert shapes[-1] == (5, 12)


def test_kernels_have_first_and_second_derivatives_around_vmap():
    def summed(weights, values):
        return jax.vmap(weighted_squares, (None, 0, None))(weights, values, 0.0).sum()

    weights, values = WEIGHTS[0], VALUES[0, 0]
    by_weight, by_value = jax.jit(jax.grad(summed, (0, 1)))(weights, values)
    np.testing.assert_allclose(by_weight, (values**2).sum(0), rtol=1e-6)
    np.testing.assert_allclose(by_value, 2 * weights * values, rtol=1e-6)
    hessians = jax.jit(jax.vmap(jax.hessian(weighted_squares, 1), (None, 0, None)))
    np.testing.assert_allclose(hessians(weights, values, 0.0), [np.diag(2 * weights)] * 4)


@pytest.mark.parametrize(
    "values",
    [
        np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1e-42, -3.5], np.float32),
        np.array([0, -1, 2**31 - 1, -(2**31)], np.int32),
        np.array([0, 2**32 - 1], np.uint32),
        np.array([True, False]),
    ],
)
def test_settle_changes_no_bit(values):
    assert np.asarray(jax.jit(lanes.settle)(values)).tobytes() == values.tobytes()


def test_fold_takes_every_row_once():
    for rows in [*range(1, 200), 1000, 4097]:
        values = RNG.integers(0, 10**9, (rows, 2))
        np.testing.assert_array_equal(lanes.fold(np.add, values), values.sum(0))


def test_a_total_does_not_depend_on_the_width_of_the_batch():
    values = RNG.normal(size=(67, 301)).astype(np.float32)
    totals = jax.jit(jax.vmap(lanes.total))
    np.testing.assert_array_equal(totals(values)[:3], totals(values[:3]))


def test_rows_past_the_end_read_the_last_one():
    table = np.arange(6).reshape(3, 2)
    assert lanes.take(table, np.array([[0, 2], [3, 1]])).tolist() == [[0, 5], [4, 3]]
    assert lanes.take_shared(table, np.array([1, 3])).tolist() == [[2, 3], [4, 5]]
    assert lanes.pick(table[:, 0], np.array([3, 1])).tolist() == [4, 2]


def test_a_table_beyond_the_reach_of_its_addresses_is_refused():
    table = jax.ShapeDtypeStruct((2**20, 2**12), jnp.float32)
    with pytest.raises(InputError, match="fewer runs"):
        jax.eval_shape(lanes.take, table, jnp.zeros((1, 2**12), jnp.int32))


def test_pick_takes_one_axis_and_any_type_of_index():
    for rows in (jnp.array([2**32 - 1], jnp.uint32), jnp.array([127], jnp.int8)):
        assert lanes.pick(jnp.arange(200), rows) == min(int(rows[0]), 199)
    with pytest.raises(InputError, match="one axis"):
        lanes.pick(jnp.ones((4, 3)), jnp.array([1]))
