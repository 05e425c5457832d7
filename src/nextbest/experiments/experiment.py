"""The ask and tell loop of an A/B/n test."""

import math
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any, Self

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.choice import Choice, Name, Status
from nextbest.core.concurrency import acquires_lock
from nextbest.core.decision_tracker import (
    DecisionTracker,
    get_decision_id,
    given_id,
    make_reused_id_error,
    new_id,
)
from nextbest.core.engine import Time, TimedEngine
from nextbest.core.errors import InputError, show, unknown
from nextbest.core.kernels import Floats, Stream
from nextbest.core.saving import stored
from nextbest.core.streams import uniform
from nextbest.experiments import methods
from nextbest.experiments.arrivals import Arrivals, SavedArrivals, Visit
from nextbest.experiments.estimates import build_result
from nextbest.experiments.iid.apgai import GoodArm
from nextbest.experiments.limits import ARMS, LARGEST, USERS, WAITING
from nextbest.experiments.periods import Periods, get_declared_shares, read_totals, shares_of
from nextbest.experiments.results import ExperimentResult
from nextbest.experiments.rule import Arrays, Method, Verdict
from nextbest.experiments.sample_ratio import SampleRatioCheck
from nextbest.experiments.settings import Guardrail, Settings, find_default_control, validate_split

PerArm = Mapping[Any, float]
_PLAIN_NUMBER_TYPES = frozenset((bool, int, float))


class _State(msgspec.Struct):
    arms: list[Name]
    retired: list[int]
    settings: Settings
    method: methods.BuiltIn | None
    stream: Stream
    rule: Arrays
    arrivals: SavedArrivals
    periods: Periods
    verdict: Verdict | None = None


def _validate_arms(arms: Iterable[Name]) -> tuple[Name, ...]:
    names = values.names("arms", arms, least=2)
    ARMS.check(len(names))
    return names


class Experiment(TimedEngine):
    """Find the best of several arms with few visitors, and know when to stop.

    Args:
        arms: The variants' names.
        outcome_type: "binary"; "bounded", within `outcome_range`; "revenue", counted up to `cap`;
            or, with no protection from drift, "gaussian" (`sd` if known), "poisson", "exponential".
        margin: A loss too small to matter, in the outcome's units. Without one, equal arms
            seldom reach a verdict.
        relative_margin: The same as a fraction of the best arm's mean.
        control: The arm that wins ties, and that differences are measured from. By default, the
            arm named "control" in any letter case.
        guardrail: A second metric on which the winner must keep up with the control.
        budget: The most visitors to count. The experiment then ends "unsure".
        window: How long after its ask an outcome counts. After that, silence is 0.
        min_duration: Nothing is settled until the counted data spans this long.
        burn_in: Visitors assigned within this long of the start are served but are no evidence.
        split: How the traffic of told periods was meant to be split: "even", a mapping from arm
            to share, or "observed" to accept the counts as they are. By default an even split and
            the recommended shares both pass. Counts that do not fit prevent a verdict.
        period_size: How many asks share one set of shares. By default periods grow with traffic.
        method: A name in `METHODS`, a method object, or your own `Allocation`.
        stopping: "proven"; "never", for anytime use; or "heuristic", to reproduce papers.
    """

    _kind = "experiment"
    _state_type = _State

    def __init__(
        self,
        arms: Iterable[Name],
        outcome_type: str = "binary",
        *,
        outcome_range: tuple[float, float] | None = None,
        cap: float | None = None,
        sd: float | None = None,
        lower_is_better: bool = False,
        margin: float = 0.0,
        relative_margin: float = 0.0,
        target_confidence: float = 0.95,
        control: Name | None = None,
        guardrail: Guardrail | None = None,
        budget: int | None = None,
        window: float | timedelta | None = None,
        min_duration: float | timedelta | None = None,
        burn_in: float | timedelta | None = None,
        split: str | PerArm | None = None,
        period_size: int | None = None,
        method: object = "auto",
        stopping: str = "proven",
        seed: int | None = None,
    ) -> None:
        given = locals()
        self.arms = _validate_arms(arms)
        asked = Settings(**{field: given[field] for field in Settings.__struct_fields__})
        if control is None:
            unguarded = msgspec.structs.replace(asked, guardrail=None).checked(self.arms)
            if methods.supports_control(methods.resolve(method, unguarded)):
                asked = msgspec.structs.replace(asked, control=find_default_control(self.arms))
        self._initialize(asked, method, seed)

    def _initialize(self, asked: Settings, method: object, seed: int | None) -> None:
        self.settings = settings = asked.checked(self.arms)
        self.method = methods.resolve(method, settings)
        self._index = {arm: at for at, arm in enumerate(self.arms)}
        self._retired: set[int] = set()
        self._scale = settings.scale()
        self._binary_outcomes: dict[float, tuple[float, float]] = {}
        if settings.outcome_type == "binary":  # Each as validated and as scaled, for speed.
            self._binary_outcomes = {n: (float(n), self._scale.inward(n)) for n in (0, 1)}
        self._guard = settings.guardrail.scale() if settings.guardrail else None
        self._needs_time = bool(settings.min_duration or settings.burn_in)
        self._budget = settings.budget or float("inf")
        self._initialize_rng(seed)
        self.rule = methods.build(self.method, self.arms, settings, self._stream)
        self._arrivals = Arrivals(self.rule, settings, SavedArrivals())
        self._periods = Periods(sample_ratio=SampleRatioCheck())

    @property
    def status(self) -> Status:
        """Either "running", "sure" or "unsure"."""
        status, arrivals = self.rule.status, self._arrivals
        if status == "running" and arrivals.clock.enrolled >= self._budget and not arrivals.queue:
            return "unsure"
        return status

    @property
    def done(self) -> bool:
        """Whether there is a verdict or a refuted one, or the whole budget is counted."""
        return self.status != "running"

    @property
    def noise_draws(self) -> int:
        """How often privacy noise was drawn. No replay can redraw it, so save when this grows."""
        return self.rule.noise_draws()

    @acquires_lock
    def ask(
        self, user: Name | None = None, *, id: str | int | None = None, at: Time | None = None
    ) -> Choice:
        """The arm for a visitor. A `user` keeps their first arm.

        Once done, everyone gets the best arm, except users whose outcome is still awaited.
        """
        self._lock.acquire()
        try:
            arrivals, rule = self._arrivals, self.rule
            clock, queue = arrivals.clock, arrivals.queue
            if user is not None:
                user = str(values.name("user", user))
            if id is None:
                id = new_id()
            elif earlier := arrivals.tracker.recall(id := given_id(id)):
                if user is not None and arrivals.ask_users.get(id, "") not in (user, None):
                    raise make_reused_id_error(id, "user")
                return earlier
            else:
                arrivals.ask_users.pop(id, None)
            now = self._time(at) if at is not None or self._needs_time else None
            visit: Visit | None
            enrolling = rule.status == "running" and clock.enrolled < self._budget
            if enrolling and user not in arrivals.users:
                if user is not None and len(arrivals.users) >= USERS.most:
                    USERS.check(len(arrivals.users) + 1)
                if now is not None and arrivals.is_in_burn_in(now):
                    arm, probability = self._draw_uniformly()
                    visit = arrivals.add_burn_in_visit(id, arm, user, now)
                else:
                    if queue and len(queue) >= WAITING.most:
                        WAITING.check(len(queue) + 1)
                    arm, probability = rule.assign()  # The last step that can fail.
                    if now is not None:
                        arrivals.advance(now)
                    visit = Visit(id, arm, clock.asks, None if now is None else clock.now, user)
                    queue.append(visit)
                    if user is not None:
                        arrivals.users[user], arrivals.waiting[user] = arm, visit
                    clock.enrolled += 1
                    if clock.enrolled == self._budget:
                        rule.close_period()
            else:
                if now is not None:
                    arrivals.advance(now)
                visit = None if user is None else arrivals.waiting.get(user)
                arm, probability = self._get_uncounted_arm(user, visit), 1.0
                if visit is not None:
                    visit.asks += 1
                arrivals.set_aside(id)
            if user is not None:
                if len(arrivals.ask_users) > arrivals.max_ask_users:
                    arrivals.prune_ask_users()
                arrivals.ask_users[id] = user
            clock.asks += 1
            choice = Choice(id, self.arms[arm], probability)
            arrivals.tracker.pending[id] = (choice, visit)
            if queue and clock.asks - queue[0].number > clock.patience:
                arrivals.release()
            return choice
        finally:
            self._lock.release()

    @acquires_lock
    def tell(
        self,
        choice: Choice | str | int,
        outcome: float,
        *,
        guardrail: float | None = None,
        at: Time | None = None,
    ) -> None:
        """A visitor's outcome, in any order. Only the first one of each user counts."""
        self._lock.acquire()
        try:
            arrivals = self._arrivals
            told: Any
            if type(outcome) in _PLAIN_NUMBER_TYPES and (
                known := self._binary_outcomes.get(outcome)
            ):
                told, scaled = known
            else:
                told = self._scale.check(outcome)
                scaled = self._scale.inward(told)
            guard = 0.0
            if self._guard:
                told = (told, self._guard.check(guardrail))
                guard = self._guard.inward(told[1])
            elif guardrail is not None:
                raise InputError("this experiment has no guardrail")
            tracker = arrivals.tracker
            entry = tracker.pending.get(choice.id) if type(choice) is Choice else None
            if entry is None and (entry := tracker.find(choice, told)) is None:
                return
            now = None if at is None else values.moment("at", at)
            tracker.complete(entry[0].id, told)
            if now is not None:
                arrivals.advance(now)
            if entry[1] is not None:
                arrivals.record(entry[1], scaled, guard)
            elif self.rule.status == "running" and arrivals.clock.enrolled < self._budget:
                # An ask made while the experiment was done has no visit either.
                arrivals.clock.repeats += arrivals.ask_users.get(entry[0].id) in arrivals.users
        finally:
            self._lock.release()

    def withdraw(self, choice: Choice | str | int) -> None:
        """Forget an open ask that was never shown, for a reason unrelated to its arm."""
        self._arrivals.withdraw(get_decision_id(choice))

    def overrule(self, choice: Choice) -> None:
        """Make the open ask with this id stand as a logged choice, when a replay drew otherwise."""
        probability = values.number("probability", choice.probability, 1e-300, 1)
        arm = self._find(choice.action)
        self._arrivals.overrule(Choice(choice.id, self.arms[arm], probability), arm)

    def remaining(self) -> int | None:
        """Roughly how many more visitors it takes to end, if the estimates are right; else None."""
        left = min(self.rule.remaining(), self._budget - self._arrivals.clock.enrolled)
        if self.rule.is_suspended and not self.done:
            return None
        return 0 if self.done else max(math.ceil(left), 0) if left < LARGEST else None

    def advance(self, at: Time) -> None:
        """Let time pass, so that visitors whose window has closed are counted."""
        self._arrivals.advance(values.moment("at", at))

    def close_period(self) -> None:
        """End the current period of asks. It is counted once its outcomes are in."""
        self.rule.close_period()

    def shares(self) -> dict[Name, float]:
        """Each arm's share of the next period's traffic. Keep to it for the whole period."""
        shares = self._recommend_shares()
        self._periods.promised, self._periods.is_promise_new = shares.tolist(), True
        declared = get_declared_shares(self.settings.split, self.arms)
        if declared is not None and not self.done:
            declared[list(self._retired)] = 0.0
            shares = declared / declared.sum()
        return dict(zip(self.arms, shares.tolist(), strict=True))

    def tell_period(
        self,
        period: Name | date,
        visitors: PerArm,
        sums: PerArm,
        squares: PerArm | None = None,
        *,
        guardrail_sums: PerArm | None = None,
        shares: PerArm | None = None,
        at: Time | None = None,
    ) -> bool:
        """A period's new visitors and their outcomes, once all of those are in. Tell it in order.

        `squares` sums the squared outcomes, which speeds up bounded ones of low variance. `shares`
        are those that were in force, in place of the ones that `split` accepts. Returns False for
        a repeat.
        """
        arrivals, periods, rule = self._arrivals, self._periods, self.rule
        totals = read_totals(self.settings, self._index, visitors, sums, squares, guardrail_sums)
        stated = None if shares is None else shares_of(shares, self._index)
        now = self._time(at) if at is not None or self._needs_time else None
        new = periods.unseen(period, totals)
        if new is None:
            return False
        (label, digest), counts = new, totals[0, :, 0]
        if now is not None and arrivals.is_in_burn_in(now):
            rule.shares()  # Raises if the method takes no periods.
            arrivals.clock.burn_in_visitors += int(counts.sum())
        else:
            earlier_verdict = rule.verdict
            check = periods.check_sample_ratio(
                label, self.arms, counts, self.settings.split, stated, self._recommend_shares
            )
            rule.enter(totals, arrivals.ripe(now))
            arrivals.clock.enrolled += int(counts.sum())
            if rule.verdict and rule.verdict is not earlier_verdict:
                rule.verdict.period = label
            if check:
                periods.sample_ratio, periods.followed = check, check.mismatch is None
                if check.mismatch:
                    rule.suspend()
        periods.digests[label], periods.is_promise_new = digest, False
        if now is not None:
            arrivals.advance(now)
        return True

    def add_arm(self, arm: Name) -> None:
        """Add a variant. The evidence so far stands, and a finished experiment runs again."""
        arms = _validate_arms([*self.arms, arm])
        validate_split(self.settings.split, arms)
        self.rule.add_arm()
        self.arms, self._index[arms[-1]] = arms, len(self.arms)
        self._periods.is_promise_new = False

    def retire_arm(self, arm: Name) -> None:
        """Stop serving a variant. If it was still contending, the others start again."""
        self.rule.retire_arm(self._find(arm))
        self._retired.add(self._index[arm])

    def result(self) -> ExperimentResult:
        """The verdict or the best guess, with intervals that hold however often you look."""
        level = float(self.method.level) if isinstance(self.method, GoodArm) else None
        return build_result(
            self.status, self.arms, self.settings, self.rule, self._arrivals, self._periods, level
        )

    def _get_tracker(self) -> DecisionTracker[Choice, Visit | None]:
        return self._arrivals.tracker

    def _find(self, arm: object) -> int:
        if (name := values.name("arm", arm)) not in self._index:
            raise unknown("arm", name, self.arms)
        return self._index[name]

    def _time(self, at: Time | None) -> float:
        if at is None:
            raise InputError("at= is needed, since this experiment has a min_duration or a burn_in")
        return values.moment("at", at)

    def _get_uncounted_arm(self, user: str | None, visit: Visit | None) -> int:
        """Return the arm for an ask that enrols nobody. An awaited outcome keeps its first arm."""
        is_awaited = visit is not None and visit.outcome is None
        arm = None if user is None else self._arrivals.users.get(user)
        if arm is None or arm in self._retired or (self.done and not is_awaited):
            return self.rule.favourite()
        return arm

    def _draw_uniformly(self) -> tuple[int, float]:
        """Return an arm that is not retired, and its probability."""
        while (arm := int(uniform(self._stream) * len(self.arms))) in self._retired:
            pass
        return arm, 1 / (len(self.arms) - len(self._retired))

    def _recommend_shares(self) -> Floats:
        return (
            np.eye(1, len(self.arms), self.rule.favourite()).ravel()
            if self.done
            else self.rule.shares()
        )

    def _state(self) -> _State:
        method: Any = self.method if isinstance(self.method, Method) else None
        rule, arrivals = self.rule.arrays(), self._arrivals.saved()
        head = (list(self.arms), sorted(self._retired), self.settings, method, self._stream)
        return _State(*head, rule, arrivals, self._periods, self.rule.verdict)

    @classmethod
    def _restore(cls, state: _State, parts: Mapping[str, Any]) -> Self:
        method = state.method or parts.get("method")
        if method is None or isinstance(method, str):
            raise InputError(f"it needs your own method again, as method=, not {show(method)}")
        settings, periods = state.settings, state.periods
        if periods.sample_ratio is None:  # Formats 1 and 2 accepted any counts.
            periods.sample_ratio = SampleRatioCheck()
            if periods.digests:
                settings = msgspec.structs.replace(settings, split="observed")
        test = cls.__new__(cls)  # The constructor would infer a control that was not saved.
        test.arms = _validate_arms(state.arms)
        test._initialize(settings, method, None)
        test._stream[:] = stored("stream", state.stream, np.uint64, (4,))
        test.rule.verdict = state.verdict
        test.rule.is_suspended = periods.sample_ratio.mismatch is not None
        test.rule.restore(state.rule, len(state.arrivals.queue))
        test._arrivals = Arrivals(test.rule, test.settings, state.arrivals)
        test._arrivals.check(len(test.arms))
        test._retired, test._periods = set(state.retired), periods
        periods.check(len(test.arms))
        if state.verdict and state.verdict.best is not None:
            answer_count = len(test.rule.findings().standing)
            values.whole("the arm of its verdict", state.verdict.best, 0, answer_count - 1)
        return test
