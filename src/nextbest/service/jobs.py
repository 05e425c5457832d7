"""Each engine as the service drives it. A live request and a replay make the same calls."""

from contextlib import suppress
from typing import Any, ClassVar

import msgspec
from msgspec import to_builtins

from nextbest.auctions import Auction, Placement
from nextbest.bandits import Bandit, Slate
from nextbest.core import values
from nextbest.core.choice import Choice, Name
from nextbest.core.errors import InputError, UnknownIdError, show
from nextbest.core.saving import Saveable
from nextbest.diagnosis import Diagnosis, DiagnosisModel
from nextbest.experiments import Experiment
from nextbest.news import FrontPage, Page
from nextbest.news.visits import read_clicks
from nextbest.service import limits
from nextbest.service.bodies import candidates
from nextbest.service.events import Arms, Asked, Period, Resolved, Told
from nextbest.service.specs import (
    AuctionSpec,
    BanditSpec,
    DiagnosisSpec,
    ExperimentSpec,
    FrontPageSpec,
    Spec,
)
from nextbest.wire import Ask, Decision, Outcome

NO_ASK = "\0"  # An id that no request can hold. Telling it checks an outcome and changes nothing.
_ASK_FIELDS = ("context", "actions", "size", "user", "bids", "section")


def choice_of(asked: Asked) -> Choice:
    """A logged decision as the library's choice."""
    logged = asked.decision
    common: tuple[str, Any, float] = logged.id, logged.action, logged.probability
    if logged.probabilities is not None:
        return Slate(*common, logged.probabilities, asked.request.ordered)
    return Choice(*common) if logged.price is None else Placement(*common, logged.price)


class Job:
    """An engine, and the settings of its project."""

    saved: ClassVar[type[Saveable]]
    title: ClassVar[str]
    takes: ClassVar[tuple[str, ...]] = ()
    """the fields of an ask that mean something to it"""
    by_action = False
    """whether each action's share is followed over time"""
    private = False

    def __init__(self, spec: Any, engine: Any) -> None:
        self.spec, self.engine = spec, engine
        self.window: float | None = spec.window
        self._foreign = [field for field in _ASK_FIELDS if field not in self.takes]

    def ask(self, request: Ask, id: str, at: float, model: int) -> Decision:
        for field in self._foreign:
            if (candidates(request) if field == "actions" else getattr(request, field)) is not None:
                raise InputError(f"{field} means nothing to this kind of project")
        choice: Any = self._choose(request, id, at)
        decision = Decision(id, choice.action, choice.probability, model)
        if type(choice) is Slate:
            decision.probabilities = choice.probabilities
        elif type(choice) is Placement:
            decision.price = choice.price
        elif type(choice) is Page:
            decision.probabilities, decision.ad = choice.probabilities, to_builtins(choice.ad)
            decision.articles = to_builtins(choice.articles)
        return decision

    def knows(self, id: str) -> bool:
        return bool(self.engine.knows(id))

    def _choose(self, request: Ask, id: str, at: float) -> Choice:
        raise InputError("a diagnosis is asked one case at a time: open one under /cases")

    def repeat(self, asked: Asked, at: float) -> None:
        """Ask as the log did. The draw keeps the stream in step, but the logged choice stands."""
        logged = asked.decision
        if self.ask(asked.request, logged.id, at, logged.model) != logged:
            self._overrule(asked)

    def _overrule(self, asked: Asked) -> None:
        self.engine.overrule(choice_of(asked))

    def outcome(self, given: Outcome, shown: Decision | None) -> Outcome:
        """An outcome in the one form that is compared and logged. An unknown id shows nothing."""
        return values.number("outcome", given)

    def tell(self, id: str, told: Told) -> None:
        if told.guardrail is not None:
            raise InputError("only an experiment has a guardrail")
        self.engine.tell(id, told.outcome)

    def advance(self, at: float) -> None:
        self.engine.advance(at)

    def learned(self) -> bytes:
        """The engine as a version keeps it."""
        return bytes(self.engine.to_bytes())

    def noise(self) -> int:
        """A number that changes whenever the engine draws something that a replay could not."""
        return 0

    def replay(self, kind: str, key: Any, at: float, body: Any) -> None:
        """Apply a logged event, once time has been advanced to it."""
        if kind in ("ask", "deferred"):
            self.repeat(body, at)
        if kind in ("withdraw", "deferred"):
            self.withdraw(key)
        elif kind == "tell":
            with suppress(UnknownIdError):  # The ask was made by a model since replaced.
                self.tell(key, body)

    def withdraw(self, id: str) -> None:
        with suppress(UnknownIdError):
            self.engine.withdraw(id)


class BanditJob(Job):
    saved, title = Bandit, "a bandit"
    takes = ("context", "actions", "size")

    def _choose(self, request: Ask, id: str, at: float) -> Choice:
        bandit: Bandit = self.engine
        if (actions := candidates(request)) is not None:
            limits.CANDIDATES.check(len(actions))
        if request.size is None:
            return bandit.ask(request.context, actions, id=id, at=at)
        return bandit.ask_slate(
            request.context,
            actions,
            size=request.size,
            ordered=request.ordered,
            id=id,
            at=at,
        )

    def learned(self) -> bytes:
        """Without its asks, which a roll-back would not take up."""
        return bytes(self.engine.copy(seed=0).to_bytes())

    def outcome(self, given: Outcome, shown: Decision | None) -> Outcome:
        if shown is None:
            return given
        if not isinstance(slate := shown.action, tuple):
            return super().outcome(given, shown)
        if isinstance(given, dict) and given.keys() <= set(map(str, slate)):
            rewards: Any = [given.get(str(item), self.engine.default_reward) for item in slate]
            given = rewards
        if not isinstance(given, list) or len(given) != len(slate):
            raise InputError(f"outcome must give rewards for the slate {show(slate)}")
        return [values.number("each reward", each) for each in given]


class AuctionJob(Job):
    saved, title = Auction, "an auction"
    takes = ("bids",)

    def _choose(self, request: Ask, id: str, at: float) -> Choice:
        auction: Auction = self.engine
        return auction.ask(request.bids, id=id, at=at)


class ExperimentJob(Job):
    saved, title = Experiment, "an experiment"
    takes = ("user",)
    by_action = True

    def __init__(self, spec: ExperimentSpec, engine: Experiment) -> None:
        super().__init__(spec, engine)
        self.private = engine.rule.private

    def _choose(self, request: Ask, id: str, at: float) -> Choice:
        test: Experiment = self.engine
        return test.ask(request.user, id=id, at=at)

    def tell(self, id: str, told: Told) -> None:
        self.engine.tell(id, told.outcome, guardrail=told.guardrail)

    def noise(self) -> int:
        return int(self.engine.noise_draws)

    def replay(self, kind: str, key: Any, at: float, body: Any) -> None:
        super().replay(kind, key, at, body)
        if kind == "period":
            self.tell_period(body, at)
        elif kind == "arms":
            self.change_arms(body)
        elif kind == "shares":
            self.engine.shares()

    def tell_period(self, period: Period, at: float) -> bool:
        """Returns whether the period had not been told before."""
        arms: dict[str, Name] = {str(arm): arm for arm in self.engine.arms}  # JSON keys are text.
        figures = {
            field: {arms.get(arm, arm): value for arm, value in given.items()}
            for field in period.__struct_fields__[1:]
            if (given := getattr(period, field)) is not None
        }
        return bool(self.engine.tell_period(period.period, **figures, at=at))

    def change_arms(self, change: Arms) -> None:
        if (change.add is None) == (change.retire is None):
            raise InputError("give either add or retire")
        if change.add is None:
            self.engine.retire_arm(change.retire)
        elif change.add not in self.engine.arms:
            self.engine.add_arm(change.add)


class DiagnosisJob(Job):
    """The engine is the model as it learns. Cases are rebuilt from the log when they are used."""

    saved, title = DiagnosisModel, "a diagnosis"

    def __init__(self, spec: DiagnosisSpec, engine: DiagnosisModel) -> None:
        super().__init__(spec, engine)
        self.versions: dict[int, DiagnosisModel] = {}

    def tell(self, id: str, told: Told) -> None:
        raise InputError("a diagnosis is told one case at a time, under /cases")

    def knows(self, id: str) -> bool:
        return False

    def advance(self, at: float) -> None:
        """Nothing expires in a model."""

    def withdraw(self, id: str) -> None:
        raise InputError("a diagnosis has nothing to withdraw")

    def replay(self, kind: str, key: Any, at: float, body: Any) -> None:
        if kind == "resolve":
            self.learn(body)

    def learn(self, solved: Resolved) -> None:
        with suppress(InputError):  # The case may not fit a model deployed since.
            case = Diagnosis(self.engine)
            case.volunteer({hashable(test): answer for test, answer in solved.answers})
            case.resolve(solved.cause)


class FrontPageJob(Job):
    saved, title = FrontPage, "a front page"
    takes = ("context", "section")

    def _choose(self, request: Ask, id: str, at: float) -> Choice:
        front: FrontPage = self.engine
        return front.ask(request.context, section=request.section, id=id, at=at)

    def _overrule(self, asked: Asked) -> None:
        self.engine.overrule(msgspec.convert(asked.decision, Page, from_attributes=True))

    def outcome(self, given: Outcome, shown: Decision | None) -> Outcome:
        if shown is None:
            return given
        page = msgspec.convert(shown, Page, from_attributes=True)
        clicks = read_clicks(page, given)
        return {"articles": list(clicks.articles), "ad": clicks.ad}

    def replay(self, kind: str, key: Any, at: float, body: Any) -> None:
        super().replay(kind, key, at, body)
        with suppress(UnknownIdError):
            self.edit(kind, key, at, body)

    def edit(self, kind: str, key: Any, at: float, body: Any) -> Any:
        """Apply an event that only a front page has."""
        front: FrontPage = self.engine
        if kind == "articles":
            return front.add(body.articles, at=at)
        if kind == "click":
            front.click(key, body.outcome)
        elif kind == "label":
            front.label(body.article, body.section, check=body.check)
        elif kind == "remove":
            front.remove(body)
        elif kind == "rules":
            front.configure(**to_builtins(body))
        return None


def hashable(test: Any) -> Any:
    """A test's name from JSON, in which a pair of items is a list."""
    return tuple(test) if isinstance(test, list) else test


JOBS: dict[type[Spec], type[Job]] = {
    AuctionSpec: AuctionJob,
    BanditSpec: BanditJob,
    DiagnosisSpec: DiagnosisJob,
    ExperimentSpec: ExperimentJob,
    FrontPageSpec: FrontPageJob,
}
