"""Where one line of questioning stands. It never changes: an answer gives a new one."""

import math
from dataclasses import dataclass, field

from nextbest.core.choice import Status
from nextbest.core.kernels import Floats
from nextbest.diagnosis.answers import Answer
from nextbest.diagnosis.belief import Belief
from nextbest.diagnosis.policy import Offer, Policy, Reason

# No cause fits once the answers are this many times likelier without the model than with it.
# By Ville's inequality that befalls at most one case in so many that the model does describe.
MISFIT = 200.0
_LOG_MISFIT = math.log(2 * MISFIT)
_ROUNDING = 1e-12


@dataclass(eq=False, slots=True)
class Inquiry:
    """The answers so far, and what follows from them."""

    policy: Policy
    belief: Belief
    guide: Belief | None = None
    """the belief under a drawn model, which chooses the tests for as long as it is in doubt"""
    answers: dict[int, Answer] = field(default_factory=dict)
    paid: tuple[int, ...] = ()
    spent: float = 0.0
    log_rivals: tuple[float, float] = (0.0, 0.0)
    """the chance of the answers if each were drawn alone: at its usual rate, and at random"""
    impossible: bool = False
    bounds: Floats | None = None
    worth: float = math.inf
    """the least `Pick.worth` on the way here, and once it is chosen, of the next test"""
    _next: int | None = None

    def after(self, test: int, answer: Answer, paid: bool = True) -> "Inquiry":
        """The inquiry once a test has this answer."""
        problem, belief, guide = self.policy.problem, self.belief, self.guide
        (usual, random), impossible = self.log_rivals, self.impossible
        for part, outcome in problem.tests.outcomes(test, answer):
            if then := belief.after(part, outcome):
                belief, rates = then, problem.usual(part)
                usual += math.log(max(rates[outcome], 1e-300))
                random -= math.log(len(rates))
            impossible = impossible or then is None
            guide = guide and guide.after(part, outcome)
        if answer is None:
            belief = belief.without(problem.tests.parts(test))
        return Inquiry(
            self.policy,
            belief,
            guide,
            {**self.answers, test: answer},
            (*self.paid, test) if paid else self.paid,
            self.spent + (float(problem.tests.prices(self.paid)[test]) if paid else 0),
            (usual, random),
            impossible,
            self.bounds,
            self.worth,
        )

    def offer(self) -> Offer:
        """The tests as they stand."""
        problem = self.policy.problem
        prices = problem.tests.prices(self.paid)
        burdens = problem.burden(prices) if problem.tests.shared else problem.burdens
        return Offer(self.answers, prices, burdens, self.policy.budget - self.spent)

    def fit(self) -> float:
        """1 while the answers fit a known cause; otherwise the chance that there is one."""
        if self.impossible:
            return 0.0
        usual, random = self.log_rivals
        rivals = max(usual, random) + math.log1p(math.exp(-abs(usual - random)))
        excess = rivals - self.belief.log_mass - _LOG_MISFIT
        return 1.0 if excess < 0 else 1 / (1 + math.exp(min(excess, 700)))

    def confidence(self, decision: int) -> float:
        """The chance that a leading decision is right."""
        chance = min(1.0, self.belief.chances.item(decision))
        if curve := self.policy.problem.calibration:
            volunteered = 1 - len(self.paid) / len(self.answers) if self.answers else 0.0
            chance = curve(chance, self.belief.log_mass, volunteered)
        return chance * self.fit()

    def sure(self) -> bool:
        """Whether some decision has reached the target."""
        confidence = self.confidence(int(self.belief.chances.argmax()))
        return confidence >= self.policy.target - _ROUNDING and self.fit() == 1

    def best(self) -> int:
        """The likeliest decision; in doubt, and with utilities, the one worth most."""
        utility = self.belief.regions.utility
        if utility is None or self.sure():
            return int(self.belief.chances.argmax())
        return int((self.belief.weights @ utility).argmax())

    def chooser(self) -> Belief:
        """The belief on which tests are scored."""
        doubting = self.guide and self.guide.chances.max() < self.policy.target
        return self.guide if self.guide and doubting else self.belief

    def next(self) -> int:
        """The test to ask, or -1 when the case is over."""
        if self._next is None:
            policy, test = self.policy, -1
            if self.fit() == 1 and not (self.sure() and self.belief.finished(policy.target)):
                offer, belief = self.offer(), self.chooser()
                if belief is policy.problem.start and not self.answers:
                    test, self.bounds, worth = policy.opening(offer)
                else:
                    test, self.bounds, worth = policy.pick(belief, offer, self.bounds)
                self.worth = min(self.worth, worth)
                if test < 0 and belief is not self.belief:
                    test = policy.pick(self.belief, offer).test
            self._next = test
        return self._next

    def status(self) -> Status:
        """As in a result."""
        return "running" if self.next() >= 0 else "sure" if self.sure() else "unsure"

    def reason(self) -> Reason | None:
        """Why the case is over."""
        if self.next() >= 0:
            return None
        if self.sure() or self.fit() < 1:
            return "confident" if self.sure() else "no cause fits"
        richer = self.offer()._replace(money=math.inf)
        short = self.policy.budget < math.inf and self.policy.pick(self.belief, richer).test >= 0
        return "budget" if short else "no useful test"
