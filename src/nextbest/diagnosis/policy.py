"""Which test comes next, if any. Live cases, replays and exported trees all choose here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Ints, kernel
from nextbest.core.values import number
from nextbest.diagnosis.answers import Answer
from nextbest.diagnosis.arrays import numbers
from nextbest.diagnosis.belief import Belief
from nextbest.diagnosis.methods import METHODS, Method, read_method
from nextbest.diagnosis.methods.enumeration import NoiseFree
from nextbest.diagnosis.methods.hec import HEC
from nextbest.diagnosis.methods.information import Auto, InformationGain, OnlineVoI
from nextbest.diagnosis.methods.voi import ValueOfInformation
from nextbest.diagnosis.problem import Problem
from nextbest.diagnosis.sources.tabulated import Tabulated
from nextbest.greedy.lazy import GONE, new_queue, rescore, stale, top

Reason = Literal["confident", "budget", "no useful test", "no cause fits"]

_HOPELESS = 0.01  # Stop when all open tests together promise less than this share of the doubt.
_UNLOCKS = 1.5  # How much better the test after a detour must be than the best one now.
_QUIET = 0.1  # The share of that which the detour may score by itself.
_DETOURS = 4  # How many detours are tried before giving up.
_OPENINGS = 32
_LAZY_BATCH = 32
_SLACK = 1 + 1e-5  # Rounding may put a gain just above its bound.


def affordable(prices: Any, money: float) -> Any:
    """Whether each price is within the money, rounding aside."""
    return prices <= money * (1 + 1e-9) + 1e-12


class Offer(NamedTuple):
    """The tests as they stand after some answers."""

    answers: Mapping[int, Answer]
    prices: Floats
    burdens: Floats
    money: float
    """what is left of the budget"""


class Pick(NamedTuple):
    """The next test, or -1 for none."""

    test: int
    bounds: Floats | None = None
    """the logarithm of a bound on each test's gain from here on, for a lazy method"""
    worth: float = math.inf
    """about the `min_gain` at which "auto" would no longer ask it"""


@dataclass(frozen=True, eq=False)
class Policy:
    """A method and a stopping rule, on one version of a model."""

    problem: Problem
    method: Method
    target: float
    budget: float
    min_gain: float

    @classmethod
    def read(
        cls,
        problem: Problem,
        method: str | Method = "auto",
        target_confidence: float = 0.95,
        budget: float | None = None,
        min_gain: float | None = None,
    ) -> "Policy":
        """From a caller's settings."""
        chosen, source = read_method(method), problem.source
        target = number("target_confidence", target_confidence, 0, 1)
        money = math.inf if budget is None else number("budget", budget, 0)
        least = problem.min_gain if min_gain is None else number("min_gain", min_gain, 0)
        if not target:
            raise InputError("target_confidence must be above 0")
        if not isinstance(source, Tabulated):
            if isinstance(chosen, (OnlineVoI, NoiseFree)):
                raise InputError("this method needs a table of probabilities: use 'auto' or 'eced'")
            if source.several_faults and not isinstance(chosen, InformationGain):
                raise InputError("a network with several faults takes only the method 'auto'")
        elif type(chosen) is Auto and problem.regions.overlap and source.table.noise_free:
            chosen = METHODS["direct"]
        elif isinstance(chosen, HEC) and source.table.noise_free:
            chosen.check(problem.regions, len(source.likelihood))
        return cls(problem, chosen, target, money, least)

    def gains(self, belief: Belief) -> Floats:
        """The method's gain for every test."""
        method, tests = self.method, self.problem.tests
        if isinstance(method, InformationGain) and type(method).gains is InformationGain.gains:
            return tests.by_test(belief.source.information(belief)[int(method.about_cause)])
        views = belief.views(whole=isinstance(method, NoiseFree))
        pieces = [
            numbers("the method's gains", method.gains(view), (1,), length=len(view.tests))
            for view in views
        ]
        return tests.by_test(np.concatenate(pieces))

    def scores(self, belief: Belief, gains: Floats, offer: Offer) -> Floats:
        """Gain for the cost, and 0 for a test that cannot be asked now."""
        tests, scores = self.problem.tests, gains / offer.burdens
        for test in offer.answers:
            scores[test] = 0
        if offer.money < math.inf:
            scores[~affordable(offer.prices, offer.money)] = 0
        for test in tests.dependent:
            waiting = tests.waits_for(test, offer.answers)
            for earlier in waiting if waiting and scores[test] > 0 else ():
                if affordable(offer.prices[earlier] + offer.prices[test], offer.money):
                    # A question is worth asking for the sake of one that it may unlock.
                    chance = self._unlocks(belief, earlier, dict(tests[test].requires)[earlier])
                    extra = chance * offer.burdens[test]
                    both = (gains[earlier] + extra * scores[test]) / (
                        offer.burdens[earlier] + extra
                    )
                    scores[earlier] = max(scores[earlier], both)
            if waiting != []:
                scores[test] = 0
        return scores

    def _unlocks(self, belief: Belief, test: int, options: tuple[int, ...]) -> float:
        parts = self.problem.tests.parts(test)
        if self.problem.tests[test].multiple:
            return min(1.0, sum(belief.predicted(parts[option])[1] for option in options))
        return float(belief.predicted(parts[0])[list(options)].sum())

    def opening(self, offer: Offer) -> Pick:
        """The first pick, which every case with these settings shares."""
        start, known = self.problem.start, self.problem.openings
        if not any(self.method is each for each in METHODS.values()):
            return self.pick(start, offer)
        settings = (id(self.method), self.budget, self.min_gain)
        opening = known.get(settings)  # Cases in other threads share `known`, and may clear it.
        if opening is None:
            if len(known) >= _OPENINGS:
                known.clear()
            opening = known[settings] = self.pick(start, offer)
        return Pick(*opening)

    def pick(self, belief: Belief, offer: Offer, bounds: Floats | None = None) -> Pick:
        """The best test that is worth asking."""
        if isinstance(self.method, Auto):
            return self._auto(belief, offer)
        if self.min_gain and self._auto(belief, offer).test < 0:
            return Pick(-1)
        if self._lazy:
            return self._pick_lazily(belief, offer, bounds)
        scores = self.scores(belief, self.gains(belief), offer)
        if scores.max() > 0:
            return Pick(int(scores.argmax()))
        # No single answer can change the decision, but several may.
        myopic = isinstance(self.method, ValueOfInformation)
        return self._auto(belief, offer) if myopic else Pick(-1)

    def _auto(self, belief: Belief, offer: Offer) -> Pick:
        tests, information = self.problem.tests, belief.source.information(belief)
        gains = tests.by_test(information[0])
        scores = self.scores(belief, gains, offer)
        best = int(scores.argmax())
        worth = scores[best] > self.min_gain
        most = math.inf if belief.source.several_faults else math.log(len(belief.weights))
        if worth and gains[best] < _HOPELESS * most:
            unasked = gains.sum() - gains[list(offer.answers)].sum()
            worth = unasked >= _HOPELESS * belief.doubt()
        if belief.regions.grouped:
            # Only a test that tells much about the cause and little about the decision can be
            # the key to another.
            bar = max(_UNLOCKS * scores[best], 2 * self.min_gain)
            keys = self.scores(belief, tests.by_test(information[1]), offer)
            keys[(scores > _QUIET * bar) | (keys < bar / _UNLOCKS)] = 0
            for _ in range(1 if worth else _DETOURS):
                key = int(keys.argmax())
                if keys[key] <= 0:
                    break
                unlocked = self._after(belief, offer, key) * min(1, 1 / offer.burdens[key])
                if unlocked > bar:
                    return Pick(key, None, max(scores[best], unlocked / 2))
                keys[key] = 0
        return Pick(best, None, scores[best]) if worth else Pick(-1)

    def _after(self, belief: Belief, offer: Offer, test: int) -> float:
        """The mean score of the best test after this one, over its two likeliest answers."""
        tests, total = self.problem.tests, 0.0
        if tests[test].multiple:
            return total
        part = tests.parts(test)[0]
        chances = belief.predicted(part)
        likeliest = np.argsort(-chances)[:2]
        for outcome in likeliest.tolist():
            if then := belief.after(part, outcome):
                answers = {**offer.answers, test: (outcome,)}
                later = offer._replace(answers=answers, money=offer.money - offer.prices[test])
                gains = tests.by_test(then.source.information(then)[0])
                total += chances[outcome] * self.scores(then, gains, later).max()
        return float(total / chances[likeliest].sum())

    @property
    def _lazy(self) -> bool:
        source, tests = self.problem.source, self.problem.tests
        plain = tests.first_part is None and not tests.dependent
        exact = isinstance(source, Tabulated) and source.table.noise_free
        return isinstance(self.method, NoiseFree) and exact and plain

    def _pick_lazily(self, belief: Belief, offer: Offer, bounds: Floats | None) -> Pick:
        method, view = self.method, next(belief.views(whole=True))
        assert isinstance(method, NoiseFree)
        scale = method.log_scale(view, belief.log_mass)
        factors = self.scores(belief, np.ones(len(offer.prices)), offer)
        bounds = np.full(len(factors), np.inf) if bounds is None else bounds.copy()

        # No gain is much above 1, so a higher bound says nothing.
        limits = np.exp((bounds - scale).clip(max=0)) * factors * _SLACK
        limits[bounds >= scale], limits[factors == 0] = np.inf, GONE
        queue, waiting = new_queue(limits), factors > 0
        while stale(queue, limits):
            # One pass scores many tests at little more than the cost of one.
            size = max(_LAZY_BATCH, int(np.isposinf(limits).sum()), 2 * int((~waiting).sum()))
            tests = np.argsort(np.where(waiting, -limits, np.inf), kind="stable")[:size]
            tests = np.sort(tests[waiting[tests]])
            gains = method.exact_gains(replace(view, subset=tests, whole=view))
            bounds[tests], waiting[tests] = np.log(gains + 1e-11) + scale, False
            _rescore_all(queue, limits, tests, gains * factors[tests])
        return Pick(top(queue, limits), bounds)


@kernel
def _rescore_all(queue: Ints, limits: Floats, tests: Ints, scores: Floats) -> None:
    for at in range(len(tests)):
        rescore(queue, limits, tests[at], scores[at] if scores[at] > 0 else GONE)
