"""One suite for both back ends."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from nextbest import InputError
from nextbest.store import Database, Draft, Event, UnavailableError, schema


@pytest.fixture
def database(place):
    database = Database(place)
    with database.open(write=True) as log:
        for name in ("a", "b"):
            log.create(name, b"{}")
            log.save_snapshot(log.lock(name).id, 0, b"", b"")
    yield database
    database.close()


def append(log, name, keys, at=0.0):
    head = log.lock(name)
    log.append([Event(head.id, head.seq + n, "ask", k, at, b"\0") for n, k in enumerate(keys, 1)])
    return head.id


def numbers(database, project):
    with database.open() as log:
        return [event.seq for event in log.after(project, 0)]


def swept(log):
    assert any(not log.sweep() for _ in range(20))


def parts(log):
    return sorted(row.data for row in log.connection.execute(schema.parts.select()))


def test_the_migrations_build_the_schema(database):
    with database.open() as log:
        assert compare_metadata(MigrationContext.configure(log.connection), schema.metadata) == []


def test_events_come_back_in_order_and_by_key(database):
    keys = [f"'%s?é{n % 2_500}" for n in range(4_500)]
    with database.open(write=True) as log:
        project = append(log, "a", keys)
        append(log, "b", keys[:1])
    assert numbers(database, project) == [*range(1, 4_501)]
    with database.open() as log:
        found = log.about(project, [*keys, "absent"])
        assert [each.seq for each in log.heads()] == [4_500, 1]
        assert log.heads()[0].now == pytest.approx(time.time(), abs=60)
    assert [(each.seq, each.body) for each in found[keys[0]]] == [(1, b"\0"), (2_501, b"\0")]
    assert (len(found[keys[2_499]]), found["absent"]) == (1, [])


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), database.open(write=True) as log:
        project = append(log, "a", ["x"])
        _ = 1 / 0
    assert numbers(database, project) == []


def test_numbers_have_no_gaps_under_rival_writers(database, place):
    def write(own):
        for _ in range(25):
            with own.open(write=True) as log:
                project = append(log, "a", ["x", "y"])
        own.close()
        return project

    with ThreadPoolExecutor() as pool:
        [project] = set(pool.map(write, [Database(place) for _ in range(4)]))
    assert numbers(database, project) == [*range(1, 201)]


def test_retention_spares_what_is_new_or_not_in_a_snapshot(database):
    with database.open(write=True) as log:
        project = append(log, "a", "abcd", at=1.0)
        append(log, "a", "ef", at=9.0)
        assert log.trim(project, before=5.0, most=10) == 0
        log.save_snapshot(project, 3, b"f", b"e")
        assert [log.trim(project, 5.0, most=2) for _ in range(3)] == [2, 1, 0]
        log.save_snapshot(project, 6, b"f", b"e")
        log.trim(project, 5.0, most=10)
        assert log.snapshot(project) == (6, b"f", b"e")
    assert numbers(database, project) == [5, 6]


def test_a_draft_counts_only_when_finished_and_is_swept_only_when_it_cannot(database):
    with database.open(write=True) as log:
        project = append(log, "a", "abc")
        won, rival, later = Draft(project, "w", 2), Draft(project, "r", 2), Draft(project, "l", 3)
        for draft, number in ((won, 1), (rival, 0), (won, 0), (later, 0)):
            log.add_part(draft, number, f"{draft.id}{number}".encode())
        assert not log.sweep() and log.snapshot(project) == (0, b"", b"")
        log.finish_snapshot(won, b"f")
        swept(log)
        assert (log.snapshot(project), parts(log)) == ((2, b"f", b"w0w1"), [b"l0", b"w0", b"w1"])
        log.save_snapshot(project, 3, b"f", b"whole")
        swept(log)
        assert (log.snapshot(project), parts(log)) == ((3, b"f", b"whole"), [])


def test_deleting_a_project_takes_all_of_it_and_frees_only_its_name(database):
    with database.open(write=True) as log:
        project = append(log, "b", "x")
        log.save_model(project, 1, 0.0, "created", b"model")
        log.add_key("k", project, b"digest", b"{}")
        assert [key.name for key in log.key_rows()] == ["b"]
        assert not log.drop_key("k", log.lock("a").id)
        log.add_part(Draft(project, "d", 1), 0, b"part")
        append(log, "b", ["y"] * 4_500)
        other = append(log, "a", "x")
        log.delete(project)
        swept(log)
        assert parts(log) == [] and len(list(log.after(other, 0))) == 1
        assert log.connection.execute(schema.snapshots.select()).one().project == other
        log.create("b", b"{}")
        assert log.lock("b").id != project
        assert (log.key_rows(), log.models(project), list(log.after(project, 0))) == ([], [], [])


def test_a_database_from_a_later_release_is_refused(database, place):
    with database.open(write=True) as log:
        log.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(InputError, match="later release"):
        Database(place)


def test_bad_places(tmp_path):
    with pytest.raises(InputError, match="postgresql://") as caught:
        Database("mysql://user:secret@127.0.0.1/x")
    assert "secret" not in str(caught.value)
    (tmp_path / "text").write_text("not a database, " * 100)
    with pytest.raises(UnavailableError, match="not a database"):
        Database(tmp_path / "text")
