"""How Top Two shares visitors between its leader and its challenger."""

from nextbest.core import values
from nextbest.core.kernels import Floats
from nextbest.experiments.iid.layout import (
    CHANCE,
    FIRST,
    LEADERS,
    OPTIONS,
    SECOND,
    choose,
    lean_kernel,
)
from nextbest.experiments.settings import Settings

TARGET, TRACKING, SLACK = range(OPTIONS, OPTIONS + 3)
RANDOM, BY_PAIR, BY_LEADER = range(3)
IDS = -1.0


def options(target: object, tracking: object, slack: object, settings: Settings) -> list[float]:
    """The first three options of a Top Two kernel."""
    scale = settings.scale()
    unit, most = abs(scale.unit), scale.high - scale.low
    ways = {"random": RANDOM, "pair": BY_PAIR, "leader": BY_LEADER}
    return [
        values.pick("target", target, {"ids": IDS})
        if isinstance(target, str)
        else values.number("target", target, 0, 1, open=True),
        values.pick("tracking", tracking, ways),
        values.number("slack", settings.margin if slack is None else slack, 0, most) / unit,
    ]


@lean_kernel
def realise(memo: Floats, state: Floats, leader: int, challenger: int, share: float) -> None:
    """Give the leader its share: by a coin, or by tracking what the challenger is owed."""
    if state[TRACKING] == RANDOM:
        state[FIRST], state[SECOND], state[CHANCE] = leader, challenger, share
        return
    by_pair = state[TRACKING] == BY_PAIR
    row, column = (challenger, leader % LEADERS) if by_pair else (leader, 0)
    memo[row, column] += 1.0 - share
    owed = memo[row, column] >= 0.0 if by_pair else memo[row, column] > 1.0
    memo[row, column] -= owed
    choose(state, challenger if owed else leader)
