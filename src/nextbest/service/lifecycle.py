"""Creating and deleting projects, their model versions, and retention."""

from itertools import pairwise

from msgspec.structs import replace

from nextbest.core.errors import ConflictError, InputError, UnknownIdError, show
from nextbest.service import events
from nextbest.service.building import Made
from nextbest.service.project import Turn, read_spec
from nextbest.service.specs import DAY, BanditSpec, DiagnosisSpec, Spec
from nextbest.store import Head, Log

KEPT_VERSIONS = 10  # These can be rolled back to, whatever their age.


def lock(log: Log, name: str) -> Head:
    """Hold a project that must exist."""
    head = log.lock(name)
    if head is None:
        raise UnknownIdError(f"there is no project named {show(name)}")
    return head


def exists(log: Log, name: str, spec: Spec | None) -> bool:
    """Whether a project already has these settings. Its retention may have been changed since."""
    head = log.lock(name)
    if head is None:
        return False
    if spec is None or replace(read_spec(log, head.id), retention_days=spec.retention_days) != spec:
        raise ConflictError(f"project {show(name)} exists with other settings: delete it first")
    return True


def retain(log: Log, name: str, days: float | None) -> None:
    """Change how long a project's events are kept."""
    id = lock(log, name).id
    check_retention(spec := replace(read_spec(log, id), retention_days=days))
    log.set_spec(id, events.encode(spec))


def create(log: Log, name: str, made: Made) -> None:
    """Store a new project with its first model version."""
    log.create(name, events.encode(made.spec))
    head = lock(log, name)
    log.save_snapshot(head.id, 0, events.encode(made.history), made.engine)
    log.save_model(head.id, 1, head.now, "created", made.engine)


def check_retention(spec: Spec) -> None:
    """Outcomes are joined through the log, so it must outlast the window."""
    if spec.retention_days and spec.window is None:
        raise InputError("retention_days needs a window, after which no outcome is awaited")
    if spec.retention_days and spec.retention_days * DAY < (spec.window or 0):
        raise InputError(f"retention_days must cover the window of {spec.window:,.0f} seconds")


def publish(turn: Turn) -> None:
    """Store what the engine has learned as the next version."""
    if turn.figures.learned:
        _add_version(turn, "version", "learned", turn.job.learned())


def _add_version(turn: Turn, kind: str, origin: str, engine: bytes) -> None:
    version = turn.figures.version + 1
    turn.log.save_model(turn.project.id, version, turn.now, origin, engine)
    turn.record(kind, None, version)


def check_deployable(spec: Spec) -> None:
    """An experiment's guarantee, and an auction's accounts, rest on their whole history."""
    if not isinstance(spec, (BanditSpec, DiagnosisSpec)):
        raise InputError("only a bandit or a diagnosis takes another model")


def deploy(turn: Turn, engine: bytes, origin: str) -> None:
    """Serve another engine. The outgoing one is kept as the version before it."""
    incoming = turn.job.saved.from_bytes(engine)
    publish(turn)
    turn.job.engine = incoming
    _add_version(turn, "deploy", origin, engine)


def stored_version(turn: Turn, version: int) -> bytes:
    """The saved bytes of a version."""
    data = turn.log.model(turn.project.id, version)
    if data is None:
        raise UnknownIdError(f"there is no model version {version}")
    return data


def tidy(log: Log, head: Head) -> float:
    """Delete the versions that are not kept. Returns the time before which events are not."""
    spec = read_spec(log, head.id)
    before = head.now - spec.retention_days * DAY if spec.retention_days else 0.0
    for old, new in pairwise(log.models(head.id)[:-KEPT_VERSIONS]):
        # Logged asks need their version for as long as they are kept, and cases until they end.
        needed = head.now - spec.window if isinstance(spec, DiagnosisSpec) else before
        if new["at"] < needed:
            log.drop_model(head.id, old["version"])
    return before
