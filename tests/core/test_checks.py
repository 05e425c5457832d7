"""The battery passes a sound engine, and each check catches the fault it is there for."""

import random
import time
from contextlib import suppress

import pytest

from nextbest import Choice, ConflictError, InputError
from nextbest.core import checks
from nextbest.core.concurrency import acquires_lock
from nextbest.core.streams import uniform
from tests.core.toy import Toy


def subject(engine):
    return checks.Subject(
        make=engine,
        outcome=lambda choice, step: 0.5,
        rival_outcome=lambda choice, step: 1.0,
        bad_outcomes=[float("nan"), 2, "yes"],
    )


class IgnoresItsSeed(Toy):
    def __init__(self, seed):
        super().__init__(random.getrandbits(64))


class CountsItsIds(Toy):
    def ask(self, *, id=None):
        return super().ask(id=id or len(self.tracker.pending))


class DrawsOnRetry(Toy):
    def ask(self, *, id=None):
        uniform(self._stream)
        return super().ask(id=id)


class AllowsConflicts(Toy):
    def tell(self, choice, outcome):
        with suppress(ConflictError):
            super().tell(choice, outcome)


class DrawsForItsResult(Toy):
    def result(self):
        uniform(self._stream)
        return super().result()


class ForgetsItsWeights(Toy):
    @classmethod
    def _restore(cls, state, parts):
        state.weights[:] = 1
        return super()._restore(state, parts)


class Overstates(Toy):
    def draw(self):
        action, chance = super().draw()
        return action, min(1.0, 1.3 * chance)


class Understates(Toy):
    def draw(self):
        action, chance = super().draw()
        return action, 0.9 * chance


class TakesTurns(Toy):
    def draw(self):
        return len(self.tracker.pending) % 2, 1.0


class AnswersInOrder(Toy):
    def tell(self, choice, outcome):
        if choice in list(map(self.tracker.recall, self.tracker.pending))[1:]:
            raise InputError("outcomes must come in ask order")
        super().tell(choice, outcome)


class SkipsItsLock(Toy):
    @acquires_lock
    def ask(self, *, id=None):
        if id is None or self.tracker.recall(id):
            return super().ask(id=id)
        time.sleep(1e-4)
        choice = Choice(id, *self.draw())
        self.tracker.pending[id] = (choice, None)
        return choice


class KeepsItsStreamInAFork(Toy):
    def _reset_after_fork(self):
        pass


class ReseedsDespiteItsSeed(Toy):
    def _reset_after_fork(self):
        self.reseed()


@pytest.mark.parametrize("engine", [Toy, TakesTurns])
def test_sound_engines_pass(engine):
    assert checks.run(subject(engine)) is None


@pytest.mark.parametrize(
    ("engine", "check"),
    [
        (IgnoresItsSeed, "a_seed_fixes_the_run"),
        (CountsItsIds, "generated_ids_are_unique"),
        (DrawsOnRetry, "retries_change_nothing"),
        (AllowsConflicts, "bad_tells_are_refused"),
        (DrawsForItsResult, "reading_the_result_changes_nothing"),
        (ForgetsItsWeights, "a_save_resumes_exactly"),
        (Overstates, "probabilities_are_true"),
        (Understates, "probabilities_are_true"),
        (AnswersInOrder, "accepts_late_and_missing_outcomes"),
        (SkipsItsLock, "is_thread_safe"),
        (KeepsItsStreamInAFork, "is_fork_safe"),
        (ReseedsDespiteItsSeed, "is_fork_safe"),
    ],
)
def test_each_fault_is_caught(engine, check):
    with pytest.raises(checks.CheckError, match=check):
        checks.run(subject(engine))
