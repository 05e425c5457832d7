"""Compile on throwaway engines, since a kernel that compiled in a request would stop them all."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from nextbest.bandits import Bandit
from nextbest.bandits.feature_schema import FeatureSchema
from nextbest.bandits.packing import NOTHING
from nextbest.core.errors import InputError
from nextbest.diagnosis import Diagnosis, DiagnosisModel
from nextbest.experiments import Experiment
from nextbest.news import FrontPage
from nextbest.service.building import Made, build
from nextbest.service.jobs import JOBS
from nextbest.service.specs import BanditSpec, DiagnosisSpec, ExperimentSpec, FrontPageSpec, Spec

_ASKS = 60
_PERIOD = 1_000  # Visitors to each arm: enough for it to be counted in pieces.


def warm_up_new(made: Made) -> None:
    """`warm_up` for a project that has yet to be loaded."""
    warm_up(made.spec, JOBS[type(made.spec)].saved.from_bytes(made.engine))


def warm_up(spec: Spec, served: Any) -> None:
    """Do what requests to such a project do. `served` is left as it is."""
    # Some settings refuse some calls, here as they would in a request.
    with suppress(InputError):
        if isinstance(spec, DiagnosisSpec):
            _diagnosis(spec, served)
        elif isinstance(spec, FrontPageSpec):
            _front_page()
        elif isinstance(spec, BanditSpec):
            _bandit(spec)
        elif isinstance(spec, ExperimentSpec):
            _experiment(spec)
        else:
            _play(build(spec), (0, 1))


def _play(engine: Any, outcomes: tuple[float, float], *asked: Any, **told: Any) -> None:
    for step in range(_ASKS):
        engine.tell(engine.ask(*asked, at=float(step)), outcomes[step % 3 == 0], **told)
    engine.result()
    type(engine).from_bytes(engine.to_bytes())


def _play_without_defaults(bandit: Bandit, reward_range: tuple[float, float], *asked: Any) -> None:
    """Tell a few rewards at once and one late, so that asks are imputed, confirmed and revised."""
    reward = next(end for end in reward_range if end != bandit.default_reward)
    choices = []
    for step in range(_ASKS):
        choices.append(bandit.ask(*asked))
        if step % 3 == 2:
            bandit.tell(choices[-1], reward)
    for choice in choices[::3]:
        bandit.tell(choice, reward)


def _diagnosis(spec: DiagnosisSpec, served: DiagnosisModel) -> None:
    case = Diagnosis(served.copy(), spec.method)
    case.why(question := case.ask())
    case.tell(question, question.options[:1] if question.multiple else question.options[0])
    case.evidence()
    case.resolve(case.result().best)


def _front_page() -> None:
    front = FrontPage()
    front.add([{"title": f"{name} results", "section": name} for name in ("cup", "poll")])
    front.tell(front.ask({"a": 1.0}), [])
    pages = [front.ask({"a": 1.0}) for _ in range(2)]
    for article in pages[0].action:  # The second click revises what the first one taught.
        front.click(pages[0], [article])
    for _ in range(_ASKS):
        front.click(page := front.ask({"a": 1.0}), page.action[:1])
    front.add([{"title": "cup final"}])
    front.wanted()
    FrontPage.from_bytes(front.to_bytes())


def _bandit(spec: BanditSpec) -> None:
    asked: tuple[Any, Any]
    for asked in (({"a": 1.0}, {"x": {}, "y": {}, "z": {}}), (None, ["x", "y", "z"])):
        bandit: Bandit = build(spec)
        _play(bandit, spec.reward_range, *asked)
        _play_without_defaults(build(spec), spec.reward_range, *asked)
        bandit.probabilities(*asked)
        for ordered in (True, False):
            with suppress(InputError):
                slate = bandit.ask_slate(*asked, size=2, ordered=ordered)
                bandit.tell(slate, spec.reward_range)
    FeatureSchema({"a": "number"}, {}).convert_context(NOTHING)  # A deployed model may have one.


def _experiment(spec: ExperimentSpec) -> None:
    spec = replace(spec, burn_in=None, min_duration=None, split=None)  # They delay kernel calls.
    low, high = spec.outcome_range or (0, min(spec.cap or 1, 1))
    guard = (spec.guardrail.outcome_range or (0, 1))[0] if spec.guardrail else None
    with suppress(InputError):
        test: Experiment = build(spec)
        _play(test, (low, high), guardrail=guard)
        test.close_period()
        test.remaining()
        test.shares()
        _play_past_verdict(build(spec), (low, high), guard)
    test = build(spec)

    def each(mean: float) -> dict[Any, float]:
        return dict.fromkeys(test.arms, _PERIOD * mean)

    squares = None if spec.outcome_type == "binary" else each((low**2 + high**2) / 2)
    guards = None if guard is None else each(guard)
    test.tell_period(1, each(1), each((low + high) / 2), squares, guardrail_sums=guards)
    test.result()
    if spec.outcome_type == "binary":  # A verdict, and then a period that is checked against it.
        for period in (2, 3):
            sums = each(low) | {test.arms[0]: _PERIOD * high}
            test.tell_period(period, each(1), sums, guardrail_sums=guards)


def _play_past_verdict(test: Experiment, outcomes: tuple[float, float], guard: Any) -> None:
    """Tell outcomes in which the first arm wins, some of them after the verdict."""
    for choice in [test.ask() for _ in range(_PERIOD)]:
        test.tell(choice, outcomes[choice.action == test.arms[0]], guardrail=guard)
