"""The battery of checks, for any experiment method."""

from typing import Any

from nextbest.core import checks
from nextbest.core.choice import Choice
from nextbest.experiments.experiment import Experiment
from nextbest.experiments.iid.linear import LinearTopTwo

_ARMS = ("a", "b", "c")
_DELAY, _WINDOW = 5, 10  # One ask is made each second.


def check(method: object, **settings: Any) -> None:
    """Raise `CheckError` if a method, given by name or as an object, breaks a promise of the loop.

    It is run on the arms "a", "b" and "c", with outcomes of 0 and 1 and any further `settings`.
    """

    def outcome(choice: Choice, step: int) -> int:
        return int(step * 7 % 11 < 5 + (choice.action == "b"))

    settings = {"budget": 100_000} | settings

    def counts_missing_outcomes(subject: checks.Subject) -> None:
        """Tell only the outcomes of 1, late, and compare each arm's count and mean."""
        windowed: dict[str, Any] = settings | {"window": _WINDOW}
        experiment = Experiment(_ARMS, method=method, seed=0, **windowed)
        choices: list[Choice] = []
        for step in range(subject.steps + _DELAY):
            if step < subject.steps:
                choices.append(experiment.ask(at=step))
            if step >= _DELAY and outcome(choice := choices[step - _DELAY], step - _DELAY):
                experiment.tell(choice, 1, at=step)
        experiment.advance(subject.steps + _WINDOW + 1)
        has_observed_means = not isinstance(experiment.method, LinearTopTwo)
        for arm in experiment.result().arms:
            told = [
                outcome(each, step) for step, each in enumerate(choices) if each.action == arm.arm
            ]
            expected_mean = sum(told) / len(told) if told and has_observed_means else arm.mean
            if arm.visitors != len(told) or abs((arm.mean or 0) - (expected_mean or 0)) > 1e-9:
                raise checks.CheckError(
                    f"arm {arm.arm!r} had {sum(told)} successes in {len(told)} visitors, but is "
                    f"reported with mean {arm.mean} in {arm.visitors}"
                )

    subject = checks.Subject(
        make=lambda seed: Experiment(_ARMS, method=method, seed=seed, **settings),
        outcome=outcome,
        rival_outcome=lambda choice, step: 1 - outcome(choice, step),
        bad_outcomes=(None, "1", float("nan"), 1e300),
        parts=lambda: {"method": method},
        steps=160,
        is_repeatable=not Experiment(_ARMS, method=method, **settings).rule.private,
    )
    if subject.is_repeatable:
        checks.run(subject, (*checks.CHECKS, counts_missing_outcomes))
        return
    # Privacy noise is never repeatable, so runs cannot be compared with each other.
    checks.run(
        subject,
        (
            checks.generated_ids_are_unique,
            checks.retries_change_nothing,
            checks.bad_tells_are_refused,
            checks.probabilities_are_true,
            checks.accepts_late_and_missing_outcomes,
            checks.is_thread_safe,
            checks.is_fork_safe,
        ),
    )
