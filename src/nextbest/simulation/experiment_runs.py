"""One simulated run of an experiment, through the kernels that serve live calls."""

from functools import cache
from typing import Any, NamedTuple, cast

import numba
import numpy as np

from nextbest.core.choice import Name, Status
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Stream, kernel
from nextbest.experiments import Experiment
from nextbest.experiments.betting.allocation import allocate
from nextbest.experiments.betting.bets import COUNT
from nextbest.experiments.betting.book import WINNER, Book, Terms
from nextbest.experiments.betting.methods import DriftSafe, EvenSplit
from nextbest.experiments.betting.pieces import count_pieces
from nextbest.experiments.betting.review import judge_or_restart
from nextbest.experiments.betting.rule import BettingRule
from nextbest.experiments.betting.wealth import period_size, wager
from nextbest.experiments.iid import layout
from nextbest.experiments.iid.layout import lean_kernel
from nextbest.experiments.iid.rule import Sampler, Step
from nextbest.simulation.experiment_worlds import BINARY, World, draw, draw_period


class Run(NamedTuple):
    status: Status
    best: Name | None
    visitors: Floats
    """of each arm"""


@kernel
def _bet_to_the_end(
    book: Book, terms: Terms, world: World, even: bool, period: int, budget: int, stream: Stream
) -> None:
    arms, used, number, restart_count = len(book.tally), 0, 0, 0
    while used < budget and book.marks[WINNER] < 0:
        count = min(period or period_size(used, arms), budget - used)
        shares = np.full(arms, 1.0 / arms) if even else allocate(book, terms)
        totals = draw_period(world, number, count, shares, stream)
        # As `tell_period` counts a period if it has a size, and as `tell` does otherwise.
        has_pieces = period > 0 and world.kind == BINARY
        piece_count = count_pieces(totals, float(used)) if has_pieces else 1
        weights = totals[:, 0].copy() if period else shares * count
        wager(book, terms, weights, totals, piece_count)
        restart_count = judge_or_restart(book, terms, restart_count)
        used, number = used + count, number + 1


@lean_kernel
def _sample_to_the_end(
    plan: Step,
    judge: Step,
    arms: Floats,
    memo: Floats,
    state: Floats,
    world: World,
    budget: int,
    stream: Stream,
) -> None:
    for _ in range(budget):
        arm, _ = layout.take(arms, state, stream)
        layout.observe(arms, state, stream, arm, draw(world, arm, stream))
        plan(arms, memo, state, stream)
        judge(arms, memo, state, stream)
        if state[layout.STOPPED]:
            return


@cache
def _sampling_loop(*kinds: Any) -> Any:
    """The loop takes its kernels by address, so it is compiled once for all methods and cached."""
    step = numba.types.FunctionType(numba.none(*kinds[:3], kinds[-1]))
    return cast(Any, _sample_to_the_end).compile((step, step, *kinds))


def play(test: Experiment, world: World, period: int, budget: int, stream: Stream) -> Run:
    """Run a new experiment to its end. A `period` of 0 plays it visitor by visitor."""
    rule = test.rule
    if isinstance(rule, BettingRule) and isinstance(test.method, (DriftSafe, EvenSplit)):
        even, book = isinstance(test.method, EvenSplit), rule.book
        _bet_to_the_end(book, rule.terms, world, even, period, budget, stream)
        status: Status = "sure" if book.marks[WINNER] >= 0 else "unsure"
        return Run(status, test.arms[rule.favourite()], book.tally[:, COUNT])
    if isinstance(rule, Sampler) and not (period or rule.private):
        arguments = (rule.arms, rule.memo, rule.state, world, budget, stream)
        _sampling_loop(*map(numba.typeof, arguments))(rule.plan, rule.judge, *arguments)
        rule.note_status()
        best = rule.best()
        status = "sure" if rule.status == "sure" else "unsure"
        return Run(status, None if best is None else test.arms[best], rule.arms[:, layout.COUNT])
    return _play_live(test, world, period, budget, stream)


def _play_live(test: Experiment, world: World, period: int, budget: int, stream: Stream) -> Run:
    scale, arms = test.settings.scale(), test.arms
    if period and not scale.bounded:
        raise InputError("periods can be simulated for bounded outcomes only")
    index, visitors = {arm: at for at, arm in enumerate(arms)}, np.zeros(len(arms))
    number = 0
    while not test.done:
        if period:
            count, shares = min(period, budget - number * period), [*test.shares().values()]
            counts, sums, squares = draw_period(world, number, count, np.array(shares), stream).T
            sums, squares = scale.outward(counts, sums, squares)
            told = (dict(zip(arms, each.tolist(), strict=True)) for each in (counts, sums, squares))
            test.tell_period(number, *told)
            visitors, number = visitors + counts, number + 1
        else:
            choice = test.ask()
            arm = index[choice.action]
            outcome = draw(world, arm, stream) * scale.unit + scale.origin
            test.tell(choice, min(max(outcome, scale.low), scale.high))
            visitors[arm] += 1
    return Run(test.status, test.result().best, visitors)
