import os

import pytest

import nextbest as nb
from nextbest.core import decision_tracker
from tests.core.toy import Toy


def test_a_forgotten_id_is_refused_rather_than_counted_again(monkeypatch):
    monkeypatch.setattr(decision_tracker, "REMEMBERED_TELLS", 2)
    toy = Toy(0)
    for id in range(3):
        toy.tell(toy.ask(id=id), 1)
    toy.tell("1", 1)
    with pytest.raises(nb.UnknownIdError, match="'0'"):
        toy.tell(0, 1)
    assert toy.weights.sum() == 13


@pytest.mark.parametrize("id", ["", 1.5, True, "\ud800", "x" * 5_000, ["a"]], ids=range(6))
def test_bad_ids(id):
    with pytest.raises(nb.InputError, match="id"):
        Toy(0).ask(id=id)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_makes_other_ids():
    read, write = os.pipe()
    if (child := os.fork()) == 0:
        os.write(write, decision_tracker.new_id().encode())
        os._exit(0)
    os.waitpid(child, 0)
    assert os.read(read, 100).decode() != decision_tracker.new_id()
