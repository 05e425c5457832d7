"""The service from Python, with the library's ask and tell."""

import hmac
import json
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator, KeysView, Mapping, Sequence, ValuesView
from contextlib import contextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from operator import itemgetter
from typing import Any, Self
from urllib.parse import quote

import httpx
import msgspec

from nextbest import wire
from nextbest.client_state import (
    MAX_PENDING_WITHDRAWALS,
    AskKey,
    ConnectionPool,
    ProcessState,
    WithdrawalQueue,
)
from nextbest.core import values
from nextbest.core.choice import Choice, Name, to_plain
from nextbest.core.errors import ConflictError, InputError, LimitError, UnknownIdError, show
from nextbest.core.files import PathLike, read_bytes, replacing

_ERRORS = {"not_found": UnknownIdError, "conflict": ConflictError, "too_large": LimitError}
_ADMIN_TIMEOUT = 300.0
_WITHDRAWALS_PER_ASK = 4


class ServiceError(Exception):
    """The service did not answer, or could not. The call is safe to retry with the same id."""


class _ClosedError(RuntimeError):
    """A request was made after `Client.close`."""


class Served(Choice, frozen=True, gc=False):
    """A choice from the service. It has the fields of `wire.Decision`."""

    model: int | None = None
    probabilities: tuple[float, ...] | None = None
    price: float | None = None
    articles: tuple[dict[str, Any], ...] | None = None
    ad: dict[str, Any] | None = None
    fallback: bool = False
    """whether the service gave no answer, so that this is left out of learning and analysis"""


class Question(Choice, frozen=True, gc=False):
    """A question of a case. `action` is the test's name."""

    text: str
    options: tuple[Any, ...]
    cost: float
    multiple: bool
    numeric: bool
    why: dict[str, Any]


def _segment(name: object) -> str:
    """One part of a path, whatever it holds."""
    if name is None or name == "":
        raise InputError(f"a name is needed, not {show(name)}")
    return quote(str(name), safe="").replace(".", "%2E")


def _error(problem: wire.Problem) -> InputError:
    if problem.id_expired:
        return wire.ExpiredIdError(problem.message)
    return _ERRORS.get(problem.code, InputError)(problem.message)


def _plain(value: Any) -> Any:
    """Like the library, take any mapping, a range, a mapping's view, and NumPy's values."""
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, (range, KeysView, ValuesView)) else to_plain(value)


def _encode(body: Any) -> bytes:
    """JSON, refusing NaN and infinity, which would otherwise travel as null."""
    try:
        # A Decimal is a number in the library, and would otherwise travel as text.
        plain = msgspec.to_builtins(body, builtin_types=[Decimal], enc_hook=_plain)
        return json.dumps(plain, allow_nan=False, default=float).encode()
    except (ValueError, TypeError, NotImplementedError, RecursionError) as error:
        raise InputError(f"the request cannot be sent as JSON: {error}") from None


class Client:
    """A connection to `nextbest serve`. `timeout` is the seconds that an ask or tell may wait.

    Threads may share a client, its projects and its cases. A forked process may go on using them,
    and opens its own connections.
    """

    def __init__(self, url: str, key: str, *, timeout: float = 2.0) -> None:
        timeout = values.number("timeout", timeout, 0, open=True)
        # With a fallback, these mistakes would pass for a service that is down.
        if not re.match(r"https?://[^/]", str(url), re.IGNORECASE):
            raise InputError("url must start with http:// or https://, and then name a host")
        if not isinstance(key, str) or not re.fullmatch(r"[!-~][ -~]*", key.strip()):
            raise InputError("key must be the admin key or a client key, as ASCII text")
        headers = {"authorization": f"Bearer {key.strip()}"}
        self._http_options = {"base_url": url, "headers": headers, "timeout": timeout}
        self._case_token_key = os.urandom(32)
        self._is_closed = False
        self._states = {os.getpid(): self._create_state(WithdrawalQueue())}

    def _create_state(self, withdrawals: WithdrawalQueue) -> ProcessState:
        return ProcessState(ConnectionPool(**self._http_options), withdrawals, threading.Lock())

    def _get_state(self) -> ProcessState:
        """Return this process's state. That of an ancestor stays referenced, so it is not closed.

        The process id also detects a fork made in C, which runs no `register_at_fork` hook.
        """
        if (process_id := os.getpid()) not in self._states:
            *_, parent = self._states.copy().values()
            state = self._create_state(parent.withdrawals.create_child_queue())
            self._states.setdefault(process_id, state)
        return self._states[process_id]

    def project(self, name: str, *, fallback: Any = None) -> "Project":
        """A project by name. Its `ask` gives any `fallback` when the service does not answer."""
        return Project(self, name, fallback)

    def create(self, name: str, kind: str, **settings: Any) -> "Project":
        """Create a project, or find it if it has these settings. This needs the admin key."""
        project = self.project(name)
        settings |= {k: v.total_seconds() for k, v in settings.items() if isinstance(v, timedelta)}
        self._call("PUT", project._path, {"kind": kind, **settings}, slow=True)
        return project

    def close(self) -> None:
        """Withdraw any asks that fell back, if the service can be reached, and disconnect."""
        if not self._is_closed:
            self._flush_withdrawals(MAX_PENDING_WITHDRAWALS)
            self._is_closed = True
            self._get_state().connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, method: str, path: str, content: bytes | None, slow: bool) -> bytes:
        timeout: Any = _ADMIN_TIMEOUT if slow else httpx.USE_CLIENT_DEFAULT
        if self._is_closed:
            raise _ClosedError("the client is closed: create another to send a request")
        try:
            with self._get_state().connections.acquire() as connection:
                reply = connection.request(method, path, content=content, timeout=timeout)
        except httpx.TransportError as error:
            raise ServiceError(f"the service did not answer: {error!r}") from error
        if reply.is_success:
            return reply.content
        if reply.is_client_error and reply.status_code != 429:
            with suppress(msgspec.DecodeError):
                raise _error(msgspec.json.decode(reply.content, type=wire.Failure).error)
        raise ServiceError(f"the service answered {reply.status_code}: {reply.text[:300]}")

    def _call(self, method: str, path: str, body: Any = None, *, slow: bool = False) -> Any:
        reply = self._send(method, path, None if body is None else _encode(body), slow)
        return msgspec.json.decode(reply) if reply else None

    def _flush_withdrawals(self, max_count: int) -> None:
        """An ask that timed out may have been committed, and must not count as unanswered."""
        with suppress(ServiceError, _ClosedError):
            self._get_state().withdrawals.flush(self._send_withdrawal, max_count)

    def _send_withdrawal(self, ask: AskKey) -> None:
        with suppress(InputError):
            self._call("POST", f"{ask.project_path}/withdraw", wire.Withdraw(ask.id))


class Project:
    """One project of the service."""

    def __init__(self, client: Client, name: str, fallback: Any) -> None:
        self._client, self._fallback = client, fallback
        self._path = f"/v1/projects/{_segment(name)}"

    def _post(self, route: str, body: Any) -> Any:
        return self._client._call("POST", f"{self._path}/{route}", body)

    def ask(
        self,
        context: Any = None,
        actions: Mapping[str, Any] | Sequence[Name] | None = None,
        *,
        id: str | int | None = None,
        user: Name | None = None,
        bids: Mapping[str, float] | None = None,
        size: int | None = None,
        ordered: bool = True,
        section: str | None = None,
    ) -> Served:
        """What to show. `wire.Ask` says which arguments each kind of project takes."""
        is_id_generated = id is None
        id = wire.new_id(time.time()) if id is None else str(id)
        request = {"id": id, "context": context, "actions": actions, "user": user, "bids": bids}
        request |= {"size": size, "ordered": ordered, "section": section}
        has_fallback = self._fallback is not None
        try:
            with self._track_asks([id], withdraw_on_failure=has_fallback or is_id_generated):
                return _served(self._post("ask", request))
        except (ServiceError, wire.ExpiredIdError):
            if not has_fallback:
                raise
            return Served(id, self._fallback, 1.0, fallback=True)

    @contextmanager
    def _track_asks(self, ids: Sequence[str], *, withdraw_on_failure: bool) -> Iterator[set[str]]:
        """Keep the withdrawals right around a request that asks with `ids`.

        A retry suspends the withdrawal of its id, which resumes unless the retry gets a decision.
        The body removes from the yielded set the ids that got none.
        """
        withdrawals = self._client._get_state().withdrawals
        asks = [AskKey(self._path, id) for id in ids]
        suspended = withdrawals.remove(asks)
        served_ids = set(ids)
        try:
            yield served_ids
        except BaseException as error:
            is_lost = withdraw_on_failure and isinstance(error, (ServiceError, wire.ExpiredIdError))
            withdrawals.add(asks if is_lost else suspended)
            raise
        withdrawals.add(ask for ask in suspended if ask.id not in served_ids)
        self._client._flush_withdrawals(_WITHDRAWALS_PER_ASK)

    def ask_slate(self, context: Any = None, actions: Any = None, **options: Any) -> Served:
        """`ask` with a `size`."""
        return self.ask(context, actions, **options)

    def _fell_back(self, choice: Choice | str | int) -> bool:
        if isinstance(choice, Served):
            return choice.fallback
        return AskKey(self._path, _id(choice)) in self._client._get_state().withdrawals

    def tell(self, choice: Choice | str | int, outcome: Any, *, guardrail: Any = None) -> str:
        """What happened. Returns "recorded", "duplicate", "late" or "withdrawn"."""
        return self._tell("tell", choice, outcome, guardrail)

    def click(self, page: Choice | str | int, clicks: Any) -> str:
        """Some of a front page's clicks. It stays open for more."""
        return self._tell("click", page, clicks)

    def _tell(self, route: str, choice: Choice | str | int, *outcomes: Any) -> str:
        if self._fell_back(choice):
            return "withdrawn"
        return str(self._post(route, wire.Tell(_id(choice), *outcomes))["status"])

    def ask_many(
        self, contexts: Any, actions: Any = None, *, ids: Sequence[str | int] | None = None
    ) -> list[Served | InputError]:
        """A choice for each of up to 1,000 contexts: a list, a matrix or a frame.

        A refused one has its error in its place. There is no fallback: give `ids` and retry.
        """
        if hasattr(contexts, "columns"):
            from nextbest.tables import read_table

            contexts = read_table(contexts).frame.to_dicts()
        contexts = list(contexts)
        keys = [wire.new_id(time.time()) for _ in contexts] if ids is None else list(map(str, ids))
        requests = [wire.Ask(id, each, actions) for id, each in _paired(keys, contexts)]
        with self._track_asks(keys, withdraw_on_failure=ids is None) as served_ids:
            choices = [_or_error(each, _served) for each in self._batch("ask-batch", requests)]
            served_ids &= {choice.id for choice in choices if isinstance(choice, Served)}
        return choices

    def tell_many(self, choices: Iterable[Any], outcomes: Iterable[Any]) -> list[str | InputError]:
        """Up to 1,000 outcomes. A refused one has its error in its place."""
        told = [(a, b, self._fell_back(a)) for a, b in _paired(list(choices), list(outcomes))]
        requests = [wire.Tell(_id(a), b) for a, b, left_out in told if not left_out]
        replies = iter(self._batch("tell-batch", requests))
        return [
            "withdrawn" if left_out else _or_error(next(replies), itemgetter("status"))
            for *_, left_out in told
        ]

    def _batch(self, route: str, requests: list[Any]) -> list[Any]:
        return list(self._post(route, {"requests": requests})["results"])

    def open_case(self, *, id: str | None = None, **settings: Any) -> "Case":
        """Open a diagnosis, with any of `answers`, `target_confidence` and `budget`.

        Repeating the call on this client with the same `id` returns the same case. To continue it
        from another client with the same key, pass `case.id`, which holds its secret token.
        """
        if id and wire.split_case_id(id := str(id))[1] is None:
            message = f"{self._path}/{id}".encode(errors="replace")
            token = hmac.digest(self._client._case_token_key, message, "sha256")[:16].hex()
            id = wire.join_case_id(id, token)
        return Case(self, self._post("cases", {"id": id, **settings}))

    def status(self) -> dict[str, Any]:
        """The counts and the result. This and the methods below need the admin key."""
        return dict(self._client._call("GET", self._path, slow=True))

    def add(self, articles: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Give a front page up to 1,000 articles. Returns what was added and skipped."""
        body = {"articles": articles}
        return dict(self._client._call("POST", f"{self._path}/articles", body, slow=True))

    def add_key(self, label: str = "", origins: Sequence[str] = ()) -> str:
        """A new client key."""
        terms = {"label": label, "origins": origins}
        return str(self._client._call("POST", f"{self._path}/keys", terms, slow=True)["key"])

    def deploy(self, path: PathLike) -> int:
        """Serve a saved model. Returns its version."""
        reply = self._client._send("PUT", f"{self._path}/model", read_bytes(path), True)
        return int(msgspec.json.decode(reply)["version"])

    def roll_back(self, version: int) -> int:
        """Serve an earlier version again. Returns its new number."""
        path = f"{self._path}/model?version={values.whole('version', version, 1)}"
        return int(self._client._call("PUT", path, slow=True)["version"])

    def download(self, path: PathLike) -> None:
        """Save the model as it stands, for `nextbest.load`."""
        self._save("model", path)

    def export(self, path: PathLike) -> None:
        """Save the log as Parquet."""
        self._save("export", path)

    def delete(self) -> None:
        """Delete the project, with its events, models and keys."""
        self._client._call("DELETE", self._path, slow=True)

    def _save(self, route: str, path: PathLike) -> None:
        data = self._client._send("GET", f"{self._path}/{route}", None, True)
        with replacing(path) as file:
            file.write(data)


class Case:
    """A diagnosis on the service."""

    def __init__(self, project: Project, state: dict[str, Any]) -> None:
        self._project, self._state = project, state
        self.id: str = state["case"]

    def _step(self, route: str, body: Any) -> Any:
        return self._project._post(f"cases/{_segment(self.id)}/{route}", body)

    def _update(self, route: str, body: Any) -> None:
        """Take a step, and keep the latest state even if threads receive replies out of order."""
        state = self._step(route, body)
        with self._project._client._get_state().case_lock:
            if state["step_count"] >= self._state["step_count"]:
                self._state = state

    @property
    def done(self) -> bool:
        """Whether there is nothing more to ask."""
        return bool(self._state["done"])

    def ask(self, *, id: str | None = None) -> Question:
        """The next question."""
        return msgspec.convert(self._step("ask", wire.Step(id)), Question)

    def tell(self, question: Question | str, answer: Any) -> None:
        """The answer. None is "don't know"."""
        self._update("tell", wire.Answer(_id(question), answer))

    def undo(self, *, id: str | None = None) -> None:
        """Take back the last answer."""
        self._update("undo", wire.Step(id))

    def resolve(self, cause: Any) -> None:
        """Give the true cause. This needs the admin key."""
        self._update("resolve", wire.Resolve(cause))

    def result(self) -> dict[str, Any]:
        """The fields of the library's result."""
        return dict(self._state["result"])


def _id(choice: Choice | str | int) -> str:
    return choice.id if isinstance(choice, Choice) else str(choice)


def _paired(ids: Sequence[Any], others: Sequence[Any]) -> Iterable[tuple[Any, Any]]:
    if len(ids) != len(others):
        raise InputError(f"there are {len(ids):,} choices or ids for {len(others):,} values")
    return zip(ids, others, strict=True)


def _served(reply: Any) -> Served:
    return Served(**msgspec.structs.asdict(msgspec.convert(reply, wire.Decision)))


def _or_error(reply: Any, read: Any) -> Any:
    return _error(wire.Problem(**reply["error"])) if "error" in reply else read(reply)
