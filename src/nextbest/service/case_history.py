"""The logged events of a diagnosis case, and who may access it.

A case is logged under its name, which the caller may choose and others may guess. A client key
reaches it only if it is the key that opened it and also presents the case's token, since many
browsers may share one key. The token travels in the id, and the log holds only its digest.
"""

import secrets
from collections.abc import Sequence
from typing import Any, Self

from nextbest.core.errors import ConflictError, InputError, show
from nextbest.service import events, limits
from nextbest.service.decisions import is_late
from nextbest.service.events import Opened, Opener
from nextbest.service.keys import ADMIN_KEY_ID, digest
from nextbest.service.project import Turn
from nextbest.service.retries import find_changed_field
from nextbest.store import Event
from nextbest.wire import MAX_CASE_NAME_LENGTH, join_case_id, split_case_id


def get_history_keys(id: str | None) -> list[str]:
    """Return the log keys that a request for the case with this id reads."""
    return [split_case_id(id)[0]] if id else []


def _hash_token(id: str) -> str | None:
    _, token = split_case_id(id)
    return token and digest(token.encode()).hex()


def create_opener(id: str, key_id: str) -> tuple[str, Opener | None]:
    """Return the id with which a key reaches the case that it opens, and the record to log."""
    name, given_token = split_case_id(id)
    if len(name) > MAX_CASE_NAME_LENGTH or split_case_id(name)[1] is not None:
        raise InputError(
            f"id must be a name of at most {MAX_CASE_NAME_LENGTH} characters and at most one "
            f"token, not {show(id)}"
        )
    if key_id == ADMIN_KEY_ID:
        return name, None
    id = join_case_id(name, given_token or secrets.token_hex(16))
    return id, Opener(key_id, str(_hash_token(id)), is_token_generated=given_token is None)


class CaseHistory:
    """A case's opening request, its valid tokens, and its steps in order."""

    def __init__(self, turn: Turn, name: str, case_events: Sequence[Event]) -> None:
        self._turn, self._name = turn, name
        self.opened: Opened = events.decode("case", case_events[0].body)
        self.is_expired = is_late(turn, case_events[0])
        self.steps: list[tuple[str, Any]] = []
        self._token_digests = {self.opened.opener.token_digest} if self.opened.opener else set()
        for event in case_events[1:]:
            body = events.decode(event.kind, event.body)
            if event.kind == "token":
                self._token_digests.add(body)
            elif event.kind == "claim":
                self._token_digests &= {body}
            else:
                self.steps.append((event.kind, body))

    @classmethod
    def find(cls, turn: Turn, id: str) -> Self | None:
        """Return the history of a case, or None if the log has no case of that name."""
        name, _ = split_case_id(id)
        logged = turn.history.get(name, [])
        starts = [index for index, event in enumerate(logged) if event.kind == "case"]
        return cls(turn, name, logged[starts[-1] :]) if starts else None

    def is_accessible(self, id: str, key_id: str) -> bool:
        """Whether a request is from the admin, or has the opener's key and a valid token."""
        if key_id == ADMIN_KEY_ID:
            return True
        opener = self.opened.opener
        is_opener_key = opener is not None and opener.key_id == key_id
        return is_opener_key and _hash_token(id) in self._token_digests

    def reopen(self, id: str, key_id: str, request: Opened) -> str:
        """Accept a retry of the opening request, and return the id for its sender.

        A sender whose token was lost with the reply cannot be told from another holder of the
        key. It gets a new token only while the case has nothing to disclose.

        Raises:
            ConflictError: The sender may not reach the case, or the request is another.
        """
        needs_token = not self.is_accessible(id, key_id)
        if needs_token and not self._can_issue_token(id, key_id):
            raise ConflictError(
                f"the case id {show(self._name)} is in use: use a new id, or retry with the "
                "key and the token that opened it"
            )
        fields = ("answers", "target_confidence", "budget")
        if field := find_changed_field(self.opened, request, fields):
            raise ConflictError(
                f"case {show(self._name)} was opened with another value of {field}: a retry must "
                "repeat the request, and a new case needs a new id"
            )
        if needs_token:
            limits.CASE_EVENTS.check(len(self._token_digests) + 1)
        elif key_id != ADMIN_KEY_ID:
            return id
        id, opener = create_opener(id, key_id)
        if opener is not None:
            self._turn.record("token", self._name, opener.token_digest)
        return id

    def _can_issue_token(self, id: str, key_id: str) -> bool:
        opener = self.opened.opener
        return (
            opener is not None
            and opener.key_id == key_id
            and opener.is_token_generated
            and id == self._name
            and not (self.opened.answers or self.steps or self.is_expired)
        )

    def add_step(self, id: str, kind: str, body: Any) -> None:
        """Log a step. If retries have left several tokens, the first step revokes all others."""
        if len(self._token_digests) > 1:
            token_digest = _hash_token(id)
            self._turn.record("claim", self._name, token_digest)
            self._token_digests &= {token_digest}
        self._turn.record(kind, self._name, body)
        self.steps.append((kind, body))
