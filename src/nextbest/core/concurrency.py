"""Per-object locks, and the handlers that keep engines consistent across a fork."""

import _thread
import functools
import os
import threading
import time
import weakref
from collections.abc import Callable
from types import FunctionType
from typing import Any, NoReturn, Self, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

# A fork waits this long for calls in other threads to return. It exceeds any kernel compilation.
FORK_TIMEOUT_SECONDS = 60.0
_ACQUIRE_TIMEOUT_SECONDS = 0.25

_instances: set["weakref.ref[Synchronized]"] = set()
_unregister = _instances.discard


class _ReentrantLock(_thread.RLock):  # type: ignore[misc]
    """A reentrant lock whose pickled or deep copy is a new, released lock."""

    __slots__ = ()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _ReentrantLock, ()


class _AbandonedLock:
    """Replaces, in a forked process, a lock whose owner thread was not copied."""

    def acquire(self) -> NoReturn:
        raise RuntimeError(
            "another thread was inside a call on this object when the process forked, so its "
            "state may be inconsistent: load or construct it again in this process"
        )

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        """Complete the context manager protocol."""


def acquires_lock(method: F) -> F:
    """Mark a hot public method that acquires `self._lock` itself, to avoid the wrapper's cost.

    Calling `acquire` and `release` takes half the time of a `with` statement.
    """
    method.__dict__["acquires_lock"] = True
    return method


def synchronize(method: F) -> F:
    """Wrap a method of a `Synchronized` class so that it runs under the instance's lock."""

    @functools.wraps(method)
    def call_with_lock(self: "Synchronized", /, *arguments: Any, **keywords: Any) -> Any:
        self._lock.acquire()
        try:
            return method(self, *arguments, **keywords)
        finally:
            self._lock.release()

    return acquires_lock(cast(F, call_with_lock))


class Synchronized:
    """Base class whose subclasses run every public method and property under one lock.

    The lock is reentrant and belongs to the instance. A fork waits for calls in progress, so the
    child process receives a consistent copy.
    """

    __slots__ = ("__weakref__", "_lock")

    _lock: Any

    def __new__(cls, *_: Any, **__: Any) -> Self:
        instance = super().__new__(cls)
        instance._lock = _ReentrantLock()
        _instances.add(weakref.ref(instance, _unregister))
        return instance

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name, member in list(vars(cls).items()):
            if name.startswith("_"):
                continue
            if isinstance(member, FunctionType) and not hasattr(member, "acquires_lock"):
                setattr(cls, name, synchronize(member))
            elif isinstance(member, property) and member.fget is not None:
                setattr(cls, name, member.getter(synchronize(member.fget)))

    def _reset_after_fork(self) -> None:
        """Replace, in a forked process, whatever must differ from the parent's copy."""


class _ForkState(threading.local):
    held_locks: tuple[Any, ...] = ()
    is_exact_copy = False


_fork_state = _ForkState()


def _get_live_instances() -> list[Synchronized]:
    instances = (reference() for reference in _instances.copy())
    return [each for each in instances if each is not None and type(each._lock) is _ReentrantLock]


def _acquire_all_locks() -> None:
    """Acquire every instance's lock. Engines nest, so back off from a possible deadlock."""
    locks = [instance._lock for instance in _get_live_instances()]
    deadline = time.monotonic() + FORK_TIMEOUT_SECONDS
    held_count = 0
    while held_count < len(locks):
        if locks[held_count].acquire(timeout=_ACQUIRE_TIMEOUT_SECONDS):
            held_count += 1
        elif time.monotonic() > deadline:
            del locks[held_count]
        else:
            for lock in locks[:held_count]:
                lock.release()
            locks.insert(0, locks.pop(held_count))
            held_count = 0
    _fork_state.held_locks = tuple(locks)


def _release_all_locks() -> None:
    for lock in _fork_state.held_locks:
        lock.release()
    _fork_state.held_locks = ()


def _initialize_child() -> None:
    _release_all_locks()
    for instance in _get_live_instances():
        if instance._lock.acquire(blocking=False):
            instance._lock.release()
        else:
            instance._lock = _AbandonedLock()
    if not _fork_state.is_exact_copy:
        for instance in _get_live_instances():
            instance._reset_after_fork()


def fork_exact_copy() -> int:
    """Call `os.fork` without reseeding the child's engines, so that it can save a snapshot."""
    _fork_state.is_exact_copy = True
    try:
        return os.fork()
    finally:
        _fork_state.is_exact_copy = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_acquire_all_locks,
        after_in_parent=_release_all_locks,
        after_in_child=_initialize_child,
    )
