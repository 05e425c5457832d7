"""What can be read and written within one transaction."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    Column,
    Connection,
    Double,
    bindparam,
    delete,
    func,
    insert,
    literal_column,
    select,
)

from nextbest.store.schema import events, keys, models, parts, projects, snapshots

_CLOCKS = {
    "sqlite": "(julianday('now') - 2440587.5) * 86400",
    "postgresql": "extract(epoch from clock_timestamp())::float8",
}
_PAGE = 2_000  # Rows read or deleted at once.


class Head(NamedTuple):
    """A project's row, and the database's clock."""

    id: int
    name: str
    seq: int
    now: float


class Event(NamedTuple):
    """`key` is the id of the ask or case that the event is about, if any."""

    project: int
    seq: int
    kind: str
    key: str | None
    at: float
    body: bytes


class Draft(NamedTuple):
    """A snapshot that is written in parts. It covers the events up to `seq`."""

    project: int
    id: str
    seq: int


# Statements on the hot path are built once.
_HEADS = {
    dialect: select(projects.c.id, projects.c.name, projects.c.seq, literal_column(clock, Double))
    for dialect, clock in _CLOCKS.items()
}
_LOCKS = {
    dialect: heads.where(projects.c.name == bindparam("name")).with_for_update()
    for dialect, heads in _HEADS.items()
}
_OF_PROJECT = select(events).where(events.c.project == bindparam("project"))
_ABOUT = _OF_PROJECT.where(events.c.key.in_(bindparam("keys", expanding=True)))
_AFTER = _OF_PROJECT.where(events.c.seq > bindparam("seq")).order_by(events.c.seq).limit(_PAGE)
_ADVANCE = projects.update().where(projects.c.id == bindparam("project"))


class Log:
    """Every project's events, snapshot, model versions and keys."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self._dialect = connection, connection.dialect.name
        self._run = connection.execute

    def heads(self) -> list[Head]:
        """Every project, by name."""
        return [Head(*row) for row in self._run(_HEADS[self._dialect].order_by(projects.c.name))]

    def lock(self, name: str) -> Head | None:
        """Hold a project until the transaction ends. Lock several in order of name."""
        row = self._run(_LOCKS[self._dialect], {"name": name}).first()
        return None if row is None else Head(*row)

    def create(self, name: str, spec: bytes) -> None:
        """Add a project with no events."""
        self._run(insert(projects).values(name=name, spec=spec, seq=0))

    def spec(self, project: int) -> bytes:
        """A project's settings."""
        found: bytes = self._run(select(projects.c.spec).where(projects.c.id == project)).one()[0]
        return found

    def set_spec(self, project: int, spec: bytes) -> None:
        """Change a project's settings."""
        self._run(projects.update().where(projects.c.id == project).values(spec=spec))

    def delete(self, project: int) -> None:
        """Remove a project and its keys. `sweep` removes the rest."""
        self._run(delete(keys).where(keys.c.project == project))
        self._run(delete(projects).where(projects.c.id == project))

    def sweep(self) -> bool:
        """Delete a little of what nothing can read any more. Returns whether there was any."""
        gone = select(snapshots.c.project).where(snapshots.c.project.not_in(select(projects.c.id)))
        if project := self._run(gone.limit(1).with_for_update()).scalar():
            if not (
                self._drop_first(events.c.seq, project, _PAGE)
                or self._drop_first(models.c.version, project, 1)
            ):
                self._run(delete(snapshots).where(snapshots.c.project == project))
            return True
        # A draft that covers no more than the snapshot can never replace it.
        wanted = (snapshots.c.draft == parts.c.draft) | (snapshots.c.seq < parts.c.seq)
        kept = select(1).where(snapshots.c.project == parts.c.project, wanted).exists()
        if part := self._run(select(*parts.primary_key).where(~kept).limit(1)).first():
            self._run(delete(parts).filter_by(**part._asdict()))
        return part is not None

    def _drop_first(self, number: Column[int], project: int, most: int, *only: Any) -> int:
        ours = number.table.c.project == project
        first = self._run(select(func.min(number)).where(ours)).scalar() or 0
        return self._run(delete(number.table).where(ours, number < first + most, *only)).rowcount

    def append(self, new: Sequence[Event]) -> None:
        """Add a locked project's next events."""
        # Plain tuples go to the driver at a third of the cost of SQLAlchemy's mappings.
        mark = "?" if self._dialect == "sqlite" else "%s"
        columns, marks = ", ".join(Event._fields), ", ".join([mark] * len(Event._fields))
        self.connection.exec_driver_sql(f"INSERT INTO events ({columns}) VALUES ({marks})", [*new])
        self._run(_ADVANCE, {"project": new[0].project, "seq": new[-1].seq})

    def after(self, project: int, seq: int) -> Iterator[Event]:
        """The events after a number, in order."""
        while page := self._run(_AFTER, {"project": project, "seq": seq}).all():
            yield from map(Event._make, page)
            seq = page[-1].seq
            if len(page) < _PAGE:
                return

    def first_after(self, project: int, seq: int) -> float | None:
        """The time of the event after a number, if there is one."""
        return self._run(select(events.c.at).filter_by(project=project, seq=seq + 1)).scalar()

    def last_before(self, project: int, at: float) -> int:
        """The number of the last event before a time, or 0."""
        found = select(events.c.seq).where(events.c.project == project, events.c.at < at)
        return self._run(found.order_by(events.c.seq.desc()).limit(1)).scalar() or 0

    def about(self, project: int, wanted: Collection[str]) -> dict[str, list[Event]]:
        """The events of each key, in order."""
        found: dict[str, list[Event]] = {key: [] for key in wanted}
        listed = list(found)
        for start in range(0, len(listed), _PAGE):
            page = {"project": project, "keys": listed[start : start + _PAGE]}
            for event in sorted(map(Event._make, self._run(_ABOUT, page).all())):
                found[event.key or ""].append(event)
        return found

    def snapshot(self, project: int) -> tuple[int, bytes, bytes]:
        """The number of the last event that the snapshot covers, its figures and its engine."""
        row = self._run(select(snapshots).where(snapshots.c.project == project)).one()
        own = select(parts.c.data).filter_by(project=project, draft=row.draft)
        pieces = self._run(own.order_by(parts.c.number)).scalars()
        return row.seq, row.figures, b"".join([row.engine, *pieces])

    def save_snapshot(
        self, project: int, seq: int, figures: bytes, engine: bytes, draft: str | None = None
    ) -> None:
        """Replace the snapshot."""
        self._run(delete(snapshots).where(snapshots.c.project == project))
        self._run(insert(snapshots).values((project, seq, figures, engine, draft)))

    def add_part(self, draft: Draft, number: int, data: bytes) -> None:
        """Store a piece of a draft's engine."""
        self._run(insert(parts).values((draft.project, draft.id, number, draft.seq, data)))

    def finish_snapshot(self, draft: Draft, figures: bytes) -> None:
        """Replace a locked project's snapshot with a draft, which must cover more than it does."""
        self.save_snapshot(draft.project, draft.seq, figures, b"", draft.id)

    def covered(self, project: int) -> int:
        """The number of the last event that the snapshot covers."""
        found = select(snapshots.c.seq).where(snapshots.c.project == project)
        return int(self._run(found).scalar_one())

    def trim(self, project: int, before: float, most: int = _PAGE) -> int:
        """Delete up to `most` of the oldest events that are old and that the snapshot covers."""
        covered = events.c.seq <= self.covered(project)
        return self._drop_first(events.c.seq, project, most, covered, events.c.at < before)

    def models(self, project: int) -> list[dict[str, Any]]:
        """The stored versions, oldest first."""
        size = func.length(models.c.engine).label("bytes")
        found = select(models.c.version, models.c.at, models.c.origin, size)
        rows = self._run(found.where(models.c.project == project).order_by(models.c.version))
        return [row._asdict() for row in rows]

    def model(self, project: int, version: int) -> bytes | None:
        """One version."""
        found = select(models.c.engine).filter_by(project=project, version=version)
        engine: bytes | None = self._run(found).scalar()
        return engine

    def save_model(self, project: int, version: int, at: float, origin: str, engine: bytes) -> None:
        """Store a version, or replace it."""
        self.drop_model(project, version)
        self._run(insert(models).values((project, version, at, origin, engine)))

    def drop_model(self, project: int, version: int) -> None:
        """Remove a version."""
        self._run(delete(models).filter_by(project=project, version=version))

    def key_rows(self) -> list[Any]:
        """Rows of id, digest, terms, at, and the project's name or None, oldest first."""
        named = keys.outerjoin(projects, projects.c.id == keys.c.project)
        found = select(keys.c.id, keys.c.digest, keys.c.terms, keys.c.at, projects.c.name)
        return list(self._run(found.select_from(named).order_by(keys.c.at, keys.c.id)))

    def add_key(self, id: str, project: int | None, digest: bytes, terms: bytes) -> None:
        """Store a key's digest."""
        now = literal_column(_CLOCKS[self._dialect], Double)
        self._run(insert(keys).values(id=id, project=project, digest=digest, terms=terms, at=now))

    def drop_key(self, id: str, project: int) -> bool:
        """Revoke a project's key. Returns whether it had one with this id."""
        return bool(self._run(delete(keys).filter_by(id=id, project=project)).rowcount)
