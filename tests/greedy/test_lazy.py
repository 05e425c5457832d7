import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nextbest.greedy.lazy import GONE, new_queue, rescore, stale, take, top


def lazy_cover(sets):
    bounds, left = np.full(len(sets), np.inf), np.ones(sets.shape[1])
    queue, order, scored = new_queue(bounds), np.zeros(len(sets), np.int64), 0
    for step in range(len(sets)):
        while stale(queue, bounds):
            item = top(queue, bounds)
            rescore(queue, bounds, item, (sets[item] * left).sum())
            scored += 1
        order[step] = take(queue, bounds)
        left *= 1 - sets[order[step]]
    return order, scored, take(queue, bounds)


def eager_cover(sets):
    left, order = np.ones(sets.shape[1]), []
    for _ in sets:
        gains = sets @ left
        gains[order] = GONE
        order.append(int(gains.argmax()))
        left *= 1 - sets[order[-1]]
    return order


@given(st.integers(0, 40), st.integers(0, 1000))
def test_lazy_picks_what_eager_picks_ties_included(count, seed):
    sets = (np.random.default_rng(seed).random((count, 30)) < 0.2) * 1.0
    order, _, after = lazy_cover(sets)
    assert (order.tolist(), after) == (eager_cover(sets), -1)


def test_a_kernel_drives_the_same_loop_and_scores_few_items():
    sets = (np.random.default_rng(0).random((200, 2000)) < 0.02) * 1.0
    order, scored, _ = numba.njit(lazy_cover)(sets)
    assert order.tolist() == eager_cover(sets)
    assert scored < 200 * 201 / 2 / 5
