"""A user's own objective: the protocol, one built from scenarios, and a spot check."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name, Report
from nextbest.core.errors import InputError, show
from nextbest.core.streams import new_stream

Observed = Mapping[Name, Any]


class Objective(Protocol):
    """What to maximise. It keeps no state: all that is known comes in as arguments."""

    @property
    def items(self) -> Sequence[Name]:
        """The names of the things to pick from."""

    def value(self, observed: Observed) -> float:
        """What these outcomes, by item, are worth."""

    def gain(self, item: Name, observed: Observed, pending: Sequence[Name]) -> float:
        """The expected rise in value from `item`, on top of the unanswered items in `pending`."""


def plain_outcome(outcome: Any) -> Any:
    """An outcome in the form that survives a save: a plain value, or a tuple of them."""
    outcome = outcome.tolist() if isinstance(outcome, (np.ndarray, np.generic)) else outcome
    if isinstance(outcome, (set, frozenset)):
        return tuple(sorted(map(_plain_value, outcome), key=repr))
    if isinstance(outcome, (list, tuple)):
        return tuple(map(_plain_value, outcome))
    return _plain_value(outcome)


def _plain_value(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, float):
        return values.number("an outcome", value)
    if isinstance(value, (str, int)):
        return values.name("an outcome", value)
    raise InputError(f"an outcome must be text, a number or a flat list of them: {show(value)}")


class Scenarios:
    """An objective made of a value function and the ways that the world may be.

    Each scenario maps every item to its outcome. Gains are exact averages over the scenarios that
    agree with what was observed, so their outcomes may depend on each other in any way.
    """

    def __init__(
        self,
        value: Callable[[Observed], float],
        scenarios: Sequence[Observed],
        weights: Sequence[float] | None = None,
    ) -> None:
        if not scenarios or not all(isinstance(each, Mapping) for each in scenarios):
            raise InputError("scenarios must be a list of mappings from item to outcome")
        self.value, self.items = value, values.names("items", list(scenarios[0]))
        for at, scenario in enumerate(scenarios):
            if set(scenario) != set(self.items):
                raise InputError(f"scenario {at} does not have the items of scenario 0")
        weights = [1.0] * len(scenarios) if weights is None else weights
        if len(weights) != len(scenarios):
            raise InputError(f"there are {len(weights)} weights for {len(scenarios)} scenarios")
        self.weights = [values.number("each weight", each, 0, open=True) for each in weights]
        self.scenarios = [{k: plain_outcome(v) for k, v in each.items()} for each in scenarios]

    def gain(self, item: Name, observed: Observed, pending: Sequence[Name]) -> float:
        """The mean rise in value over the scenarios that remain, or 0 if none does."""
        rise = total = 0.0
        for scenario, weight in zip(self.scenarios, self.weights, strict=True):
            if observed.items() <= scenario.items():
                before = {**observed, **{each: scenario[each] for each in pending}}
                rise += weight * (self.value({**before, item: scenario[item]}) - self.value(before))
                total += weight
        return rise / total if total else 0.0

    def draw(self, generator: np.random.Generator) -> Observed:
        """One scenario, in proportion to its weight."""
        chances = np.divide(self.weights, sum(self.weights))
        return self.scenarios[generator.choice(len(chances), p=chances)]


class SpotCheck(Report, frozen=True, kw_only=True):
    """What `spot_check` found. A pass is evidence, not proof."""

    passed: bool
    trials: int
    counterexample: str | None

    def __str__(self) -> str:
        return self.counterexample or f"No gain was negative or grew in {self.trials:,} trials."


def spot_check(
    objective: Objective,
    draw: Callable[[np.random.Generator], Observed] | None = None,
    *,
    trials: int = 200,
    seed: int | None = 0,
) -> SpotCheck:
    """Look for a gain that is negative, or that grows with more outcomes or a longer batch.

    `draw` returns one possible outcome for every item. It defaults to the objective's own `draw`.
    """
    draw = draw or getattr(objective, "draw", None)
    if draw is None:
        raise InputError("pass draw: a function from a NumPy generator to an outcome for each item")
    items, trials = values.names("items", objective.items, 2), values.whole("trials", trials, 1)
    generator = np.random.default_rng(new_stream(seed))
    for trial in range(1, trials + 1):
        world = draw(generator)
        item, extra, *rest = (items[at] for at in generator.permutation(len(items)))
        # Sizes are log-uniform: most objectives have nothing left to gain once half is known.
        known, waiting = (int((len(rest) + 2) ** generator.random()) - 1 for _ in range(2))
        observed = {each: plain_outcome(world[each]) for each in rest[:known]}
        pending = rest[known : known + waiting]
        more = {**observed, extra: plain_outcome(world[extra])}
        for change, before, after in (
            (f"gave {show(more[extra])}", (observed, []), (more, [])),
            ("joined the batch", (observed, pending), (observed, [*pending, extra])),
        ):
            old, new = (
                values.number("a gain", objective.gain(item, *at)) for at in (before, after)
            )
            slack = 1e-9 * max(abs(old), abs(objective.value(observed)))
            if not -slack <= new <= old + slack:
                found = (
                    f"The gain of {show(item)} went from {old:.6g} to {new:.6g} once {show(extra)} "
                    f"{change}, with {show(observed)} observed and {show(before[1])} pending."
                )
                return SpotCheck(passed=False, trials=trial, counterexample=found)
    return SpotCheck(passed=True, trials=trials, counterexample=None)
