"""The battery of checks that every method joins, built in or a user's own.

Each job wraps a method in a `Subject` and calls `run`; see `check` in the job's package.
"""

import math
import multiprocessing
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from nextbest.core.choice import Choice
from nextbest.core.engine import Engine
from nextbest.core.errors import ConflictError, InputError, UnknownIdError

# The chance that `probabilities_are_true` fails a correct method.
FALSE_ALARM = 1e-6
_DELIVERY_SIZE = 4
_THREAD_COUNT = 4
_FORK_TIMEOUT_SECONDS = 120


class CheckError(AssertionError):
    """A method broke a promise of the ask and tell loop."""


@dataclass(frozen=True)
class Subject:
    """How to drive one method. Every callable gives the same value for the same arguments."""

    make: Callable[[int | None], Engine]
    """seed -> a new engine"""
    outcome: Callable[[Any, int], Any]
    """(choice, step) -> a valid outcome"""
    rival_outcome: Callable[[Any, int], Any]
    """(choice, step) -> another valid outcome"""
    bad_outcomes: Sequence[Any]
    arguments: Callable[[int], Mapping[str, Any]] = lambda step: {}
    """step -> the keywords for `ask`"""
    parts: Callable[[], Mapping[str, Any]] = field(default=dict)
    """the user's own objects, as `load` takes them"""
    steps: int = 60
    """how many asks a run makes; the engine must be able to serve one more"""
    is_repeatable: bool = True
    """False if a seed cannot fix a run, as with privacy noise"""

    def ask(self, engine: Engine, step: int, id: str | None = None) -> Choice:
        return engine.ask(**self.arguments(step), id=id)

    def play(self, engine: Engine, start: int, stop: int) -> list[tuple[Any, float]]:
        trace = []
        for step in range(start, stop):
            choice = self.ask(engine, step, f"step-{step}")
            engine.tell(choice, self.outcome(choice, step))
            trace.append((choice.action, choice.probability))
        return trace

    def midway(self) -> tuple[Engine, int]:
        engine, step = self.make(0), self.steps // 2
        self.play(engine, 0, step)
        return engine, step

    def revive(self, like: Engine, data: bytes) -> Engine:
        return type(like).from_bytes(data, **self.parts())


def _expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise CheckError(otherwise)


def _expect_refusal(engine: Engine, kind: type[InputError], choice: Any, outcome: Any) -> None:
    before = engine.to_bytes()
    try:
        engine.tell(choice, outcome)
    except kind:
        _expect(engine.to_bytes() == before, f"refusing {outcome!r} changed the state")
    else:
        raise CheckError(f"telling {outcome!r} did not raise {kind.__name__}")


def a_seed_fixes_the_run(subject: Subject) -> None:
    first, second = (subject.play(subject.make(1), 0, subject.steps) for _ in range(2))
    _expect(first == second, "two runs with one seed differ")


def generated_ids_are_unique(subject: Subject) -> None:
    ids = {subject.ask(subject.make(1), 0).id for _ in range(2)}
    _expect(len(ids) == 2, "two engines with one seed made the same id")


def retries_change_nothing(subject: Subject) -> None:
    engine, step = subject.midway()
    choice, before = subject.ask(engine, step, "again"), engine.to_bytes()
    _expect(subject.ask(engine, step, "again") == choice, "a retried ask chose anew")
    _expect(engine.to_bytes() == before, "a retried ask changed the state")
    engine.tell(choice, subject.outcome(choice, step))
    before = engine.to_bytes()
    engine.tell(choice.id, subject.outcome(choice, step))
    _expect(subject.ask(engine, step, "again") == choice, "an ask retried late chose anew")
    _expect(engine.to_bytes() == before, "a repeated tell changed the state")


def bad_tells_are_refused(subject: Subject) -> None:
    engine, step = subject.midway()
    choice = subject.ask(engine, step)
    for outcome in subject.bad_outcomes:
        _expect_refusal(engine, InputError, choice, outcome)
    _expect_refusal(engine, UnknownIdError, "never-asked", subject.outcome(choice, step))
    engine.tell(choice, subject.outcome(choice, step))
    _expect_refusal(engine, ConflictError, choice, subject.rival_outcome(choice, step))


def reading_the_result_changes_nothing(subject: Subject) -> None:
    (watched, step), (unwatched, _) = subject.midway(), subject.midway()
    watched.result().to_dict()
    rests = [subject.play(engine, step, subject.steps) for engine in (watched, unwatched)]
    _expect(rests[0] == rests[1], "reading the result changed later choices")


def a_save_resumes_exactly(subject: Subject) -> None:
    engine, step = subject.midway()
    subject.ask(engine, step, f"step-{step}")
    copy = subject.revive(engine, engine.to_bytes())
    rests = [subject.play(each, step, subject.steps) for each in (engine, copy)]
    _expect(rests[0] == rests[1], "a loaded copy chose differently")
    _expect(engine.to_bytes() == copy.to_bytes(), "a loaded copy ended in another state")
    _expect(engine.result() == copy.result(), "a loaded copy gave another result")


def probabilities_are_true(subject: Subject) -> None:
    from scipy.special import bdtr, bdtrc

    engine, step = subject.midway()
    data = engine.to_bytes()

    def sample(draws: int, source: Callable[[int], Engine]) -> dict[Any, list[float]]:
        stated = defaultdict(list)
        for draw in range(draws):
            choice = subject.ask(source(draw), step)
            _expect(0 < choice.probability <= 1, f"{choice} has an impossible probability")
            stated[choice.action].append(choice.probability)
        return stated

    def fresh(seed: int) -> Engine:
        copy = subject.revive(engine, data)
        copy.reseed(seed)
        return copy

    draws = 5_000
    stated = sample(draws, lambda _: engine)
    steady = all(min(each) == max(each) for each in stated.values())
    if not steady or sum(each[0] for each in stated.values()) > 1 + 1e-9:
        draws = 500  # Asking moves this method on, so each draw needs a copy of its own.
        stated = sample(draws, fresh)
    for action, chances in stated.items():
        seen = len(chances)
        tail = min(bdtr(seen, draws, min(chances)), bdtrc(seen - 1, draws, max(chances)))
        _expect(
            tail > FALSE_ALARM / (2 * len(stated)),
            f"{action!r} was drawn {seen / draws:.3f} of the time, but stated {chances[0]:.3f}",
        )


def accepts_late_and_missing_outcomes(subject: Subject) -> None:
    """Tell in reverse order and omit every third outcome, with and without a save in between."""

    def play_late(is_reloaded: bool) -> tuple[list[Choice], bytes]:
        engine, choices = subject.make(2), []
        for step in range(subject.steps):
            choices.append(subject.ask(engine, step, f"step-{step}"))
            if is_reloaded and step == subject.steps * 3 // 4:
                engine = subject.revive(engine, engine.to_bytes())
            if step % _DELIVERY_SIZE == _DELIVERY_SIZE - 1:
                for earlier in range(step, step - _DELIVERY_SIZE, -1):
                    if earlier % 3:
                        engine.tell(choices[earlier], subject.outcome(choices[earlier], earlier))
        engine.result().to_dict()
        return choices, engine.to_bytes()

    try:
        original, reloaded = play_late(False), play_late(True)
    except InputError as error:
        raise CheckError(f"a call failed while outcomes were pending: {error}") from error
    _expect(
        original == reloaded or not subject.is_repeatable,
        "a copy saved with pending outcomes did not resume exactly",
    )


def is_thread_safe(subject: Subject) -> None:
    """Let several threads make the same calls, which must have the effect of one thread's."""
    engine, barrier = subject.make(3), threading.Barrier(_THREAD_COUNT)

    def play_and_save(_: int) -> list[tuple[Any, float]]:
        barrier.wait()
        trace = subject.play(engine, 0, subject.steps // 2)
        subject.revive(engine, engine.to_bytes())
        return trace + subject.play(engine, subject.steps // 2, subject.steps)

    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(_THREAD_COUNT) as pool:
            traces = list(pool.map(play_and_save, range(_THREAD_COUNT)))
    except Exception as error:
        raise CheckError(f"a call from one of {_THREAD_COUNT} threads raised {error!r}") from error
    finally:
        sys.setswitchinterval(switch_interval)
    _expect(all(trace == traces[0] for trace in traces), "threads got different choices for one id")
    if subject.is_repeatable:
        expected = subject.make(3)
        subject.play(expected, 0, subject.steps)
        _expect(
            engine.to_bytes() == expected.to_bytes(), "threads left another state than one thread"
        )


def call_in_fork(function: Callable[[], Any]) -> Any:
    """Return what `function` returns in a forked process."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(function()))
    with receiver:
        with sender:
            process.start()
        try:
            _expect(receiver.poll(_FORK_TIMEOUT_SECONDS), "a forked process did not finish")
            return receiver.recv()
        except EOFError:
            raise CheckError("a forked process failed: see its error output") from None
        finally:
            process.kill()
            process.join()


def is_fork_safe(subject: Subject) -> None:
    """After a fork, an unseeded engine draws independently and a seeded one repeats its parent."""
    if not hasattr(os, "fork"):
        return
    engines = subject.make(None), subject.make(4)

    def play_engines() -> list[list[tuple[Any, float]]]:
        return [subject.play(engine, 0, subject.steps) for engine in engines]

    child_traces = call_in_fork(play_engines)
    unseeded_trace, seeded_trace = play_engines()
    repeat_probability = math.prod(probability for _, probability in unseeded_trace)
    _expect(
        unseeded_trace != child_traces[0] or repeat_probability > FALSE_ALARM,
        "an unseeded engine repeated its parent's draws in a forked process",
    )
    _expect(
        seeded_trace == child_traces[1] or not subject.is_repeatable,
        "a seeded engine chose differently in a forked process",
    )


CHECKS = (
    a_seed_fixes_the_run,
    generated_ids_are_unique,
    retries_change_nothing,
    bad_tells_are_refused,
    reading_the_result_changes_nothing,
    a_save_resumes_exactly,
    probabilities_are_true,
    accepts_late_and_missing_outcomes,
    is_thread_safe,
    is_fork_safe,
)


def run(subject: Subject, checks: Sequence[Callable[[Subject], None]] = CHECKS) -> None:
    """Run the checks, and raise `CheckError` naming the first that fails."""
    for check in checks:
        try:
            check(subject)
        except CheckError as error:
            raise CheckError(f"{check.__name__}: {error}") from None
