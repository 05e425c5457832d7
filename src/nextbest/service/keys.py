"""Who may call. A key is 256 random bits, and only its SHA-256 digest is stored."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec import Meta

from nextbest.core.errors import UnknownIdError, show
from nextbest.service import limits
from nextbest.service.hub import Hub
from nextbest.service.lifecycle import lock
from nextbest.store import Log, UnavailableError
from nextbest.wire import Request

_FRESH = 1.0  # Seconds within which another server's new or revoked key takes effect.
ADMIN_KEY_ID = "admin"

Origin = Annotated[str, Meta(pattern=r"^https?://[a-z0-9.\[\]:-]+$", max_length=300)]


class Terms(Request, omit_defaults=False):
    """Pages at `origins` may use the key from a browser. `rate` is in asks and tells a second."""

    label: Annotated[str, Meta(max_length=200)] = ""
    origins: Annotated[tuple[Origin, ...], Meta(max_length=100)] = ()
    rate: Annotated[float, Meta(ge=1, le=1e9)] = limits.RATE


class KeyInfo(Terms, kw_only=True):
    """`key` is given once, when it is made."""

    id: str
    created: float
    key: str | None = None


@dataclass(slots=True)
class Caller:
    """A key's holder: the admin, if it has no project."""

    key_id: str
    project: str | None
    terms: Terms
    credit: float = 0.0
    counted: float = 0.0

    def admit(self) -> bool:
        """Take one request from a bucket that holds a second's worth."""
        now, rate = time.monotonic(), self.terms.rate
        self.credit, self.counted = min(rate, self.credit + (now - self.counted) * rate), now
        admitted = self.credit >= 1
        self.credit -= admitted
        return admitted

    def owe(self, amount: int) -> None:
        """Count the rest of a batch, which later requests then wait for."""
        self.credit -= max(amount, 0)


def digest(key: bytes) -> bytes:
    """Keys are too long to guess, so a fast hash is enough."""
    return hashlib.sha256(key).digest()


def new_key(prefix: str) -> str:
    """A key, with a prefix that says what it is."""
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def has_admin(log: Log) -> bool:
    """Whether a first start has made an admin key."""
    return any(row.id == ADMIN_KEY_ID for row in log.key_rows())


def store_admin(log: Log, key: str) -> None:
    """Keep the digest of the admin key that a first start made."""
    log.add_key(ADMIN_KEY_ID, None, digest(key.encode()), b"{}")


class Keyring:
    """The database's keys, reread every second. A given admin key replaces the stored one."""

    def __init__(self, hub: Hub, admin: str | None) -> None:
        self._hub, self._admin = hub, admin
        self._callers: dict[bytes, Caller] = {}
        self._stale_at = 0.0

    def _current(self) -> dict[bytes, Caller]:
        if time.monotonic() >= self._stale_at:
            with self._hub.open() as log:
                rows = [
                    r
                    for r in log.key_rows()
                    if r.name or (r.id == ADMIN_KEY_ID and not self._admin)
                ]
            old = self._callers
            self._callers = {
                row.digest: old.get(row.digest)
                or Caller(row.id, row.name, msgspec.json.decode(row.terms, type=Terms))
                for row in rows
            }
            if self._admin:
                self._callers[digest(self._admin.encode())] = Caller(ADMIN_KEY_ID, None, Terms())
            self._stale_at = time.monotonic() + _FRESH
        return self._callers

    def find(self, key: bytes) -> Caller | None:
        """The holder of a key. While the database is lost, the keys last read go on working."""
        try:
            return self._current().get(digest(key))
        except UnavailableError:
            if caller := self._callers.get(digest(key)):
                return caller
            raise

    def allows(self, origin: str) -> bool:
        """Whether any key may be used from an origin. A browser asks this without its key."""
        return any(origin in caller.terms.origins for caller in self._current().values())

    def forget(self) -> None:
        """Make a change take effect on this server at once."""
        self._stale_at, self._callers = 0.0, {}

    def add(self, project: str, terms: Terms) -> KeyInfo:
        """Make a client key."""
        id, key = secrets.token_hex(6), new_key("nbc")
        with self._hub.open(write=True) as log:
            head = lock(log, project)
            limits.KEYS.check(len(log.key_rows()) + 1)
            log.add_key(id, head.id, digest(key.encode()), msgspec.json.encode(terms))
        self.forget()
        return KeyInfo(**msgspec.structs.asdict(terms), id=id, created=head.now, key=key)

    def of(self, project: str) -> list[KeyInfo]:
        """A project's keys."""
        with self._hub.open(write=True) as log:
            lock(log, project)
            rows = [row for row in log.key_rows() if row.name == project]
        return [KeyInfo(**msgspec.json.decode(r.terms), id=r.id, created=r.at) for r in rows]

    def revoke(self, project: str, id: str) -> None:
        """Remove a client key."""
        with self._hub.open(write=True) as log:
            if not log.drop_key(id, lock(log, project).id):
                raise UnknownIdError(f"the project has no key with the id {show(id)}")
        self.forget()
