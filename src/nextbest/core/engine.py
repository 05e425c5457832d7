"""The base classes of the ask and tell loops."""

from abc import abstractmethod
from datetime import date
from typing import Any

from nextbest.core.choice import Choice, Result
from nextbest.core.decision_tracker import DecisionTracker, given_id
from nextbest.core.kernels import Stream
from nextbest.core.saving import Saveable
from nextbest.core.streams import new_stream

Time = float | date


class Engine(Saveable):
    """An ask and tell loop. It reads no clock, and any number of threads may share it.

    In a forked process it draws independently of its parent, unless it was given a seed.
    """

    __slots__ = ("_is_seeded", "_stream")

    _stream: Stream

    @abstractmethod
    def ask(self, *, id: str | int | None = None) -> Choice:
        """What to ask, try or show next. Asking again with the same `id` gives the same choice."""

    @abstractmethod
    def tell(self, choice: Any, outcome: Any, /) -> None:
        """What happened. An identical repeat does nothing, and a different one is an error."""

    @abstractmethod
    def result(self) -> Result:
        """The best guess so far, and whether it is settled."""

    def reseed(self, seed: int | None = None) -> None:
        """Start a new random stream, so that copies loaded from one file draw independently."""
        self._stream[:] = new_stream(seed)
        self._is_seeded = seed is not None

    def _initialize_rng(self, seed: int | None) -> None:
        """Create the random stream. `_restore` passes no seed, so a fork reseeds a loaded copy."""
        self._stream = new_stream(seed)
        self._is_seeded = seed is not None

    def _reset_after_fork(self) -> None:
        if not getattr(self, "_is_seeded", True):  # Unset if the constructor did not finish.
            self.reseed()


class TimedEngine(Engine):
    """An engine whose outcomes may arrive late or never.

    `at=` is optional in every call, even with a `window`. The window of an ask without `at` starts
    at the next timestamp that the engine receives, so it never closes early. An engine that
    receives no timestamp behaves as one without a window.
    """

    __slots__ = ()

    @abstractmethod
    def _get_tracker(self) -> DecisionTracker[Any, Any]:
        """Return the tracker of this engine's asks."""

    def knows(self, id: str | int) -> bool:
        """Whether an ask with this id is remembered, so that asking it again would be a retry."""
        return self._get_tracker().recall(given_id(id)) is not None

    @abstractmethod
    def advance(self, at: Time) -> None:
        """Advance the time to `at`, and expire the asks whose window has closed."""

    @abstractmethod
    def withdraw(self, choice: Choice | str | int, /) -> None:
        """Remove a pending ask that was never shown. Its id may be asked again."""

    @abstractmethod
    def overrule(self, choice: Any, /) -> None:
        """Replace the choice of the pending ask with this id by a logged choice."""
