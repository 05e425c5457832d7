import io
import json
import os
import zipfile

import numpy as np
import pytest

import nextbest as nb
from nextbest.core.files import replacing
from nextbest.core.saving import stored
from tests.core.toy import Toy


def rewritten(member, content, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(Toy(0).to_bytes())) as old:
        members = {name: old.read(name) for name in old.namelist()} | {member: content}
    with zipfile.ZipFile(buffer, "w", compression) as new:
        for name, data in members.items():
            new.writestr(name, data)
    return buffer.getvalue()


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def header(**changes):
    return json.dumps({"format": "nextbest", "version": 1, "kind": "toy"} | changes)


def test_a_file_cut_anywhere_is_refused():
    data = Toy(0).to_bytes()
    for size in range(len(data)):
        with pytest.raises(nb.InputError, match="cut off"):
            Toy.from_bytes(data[:size])


def test_a_changed_byte_is_refused_or_harmless():
    data, refused = Toy(0).to_bytes(), 0
    for at in range(len(data)):
        try:
            toy = Toy.from_bytes(data[:at] + bytes([data[at] ^ 0x11]) + data[at + 1 :])
        except nb.InputError:
            refused += 1
        else:
            assert toy.to_bytes() == data
    assert refused > len(data) / 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a,b\n1,2\n", "not a file that nextbest saved"),
        (rewritten("header.json", header(), zipfile.ZIP_DEFLATED), "not a file that nextbest"),
        (rewritten("header.json", header(version=99)), "version 99.*upgrade"),
        (rewritten("header.json", header(kind="bandit")), "holds a 'bandit', not a 'toy'"),
        (rewritten("state.json", "[" * 100_000), "damaged"),
        (rewritten("arrays/1.npy", npy(np.array([print, 1], object))), "damaged"),
        (rewritten("arrays/1.npy", npy(np.ones(3))), "weights array is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_files(data, message):
    with pytest.raises(nb.InputError, match=message):
        Toy.from_bytes(data)


def test_a_file_cannot_name_code_to_load(tmp_path):
    (tmp_path / "a").write_bytes(rewritten("header.json", header(kind="os:system")))
    with pytest.raises(nb.InputError, match="cannot open"):
        nb.load(tmp_path / "a")


@pytest.mark.parametrize("array", [[0, 5], [-1, 0], [0.0, 1.0], [[0, 1]], [0]])
def test_stored_arrays_are_checked(array):
    assert stored("index", np.array([0, 4]), np.int64, (2,), 0, 4).tolist() == [0, 4]
    with pytest.raises(nb.InputError, match="index"):
        stored("index", np.array(array), np.int64, (2,), 0, 4)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    Toy(0).save(tmp_path / "a")
    with pytest.raises(nb.InputError, match="No space"), replacing(tmp_path / "a") as file:
        file.write(b"half")
        raise OSError(28, os.strerror(28))
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [Toy(0).to_bytes()]


def test_saving_keeps_links_and_permissions(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    Toy(0).save(tmp_path / "link")
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert Toy.load(tmp_path / "real").to_bytes() == Toy(0).to_bytes()


def test_missing_places_are_named(tmp_path):
    with pytest.raises(nb.InputError, match=r"cannot write .*absent"):
        Toy(0).save(tmp_path / "absent" / "a")
    with pytest.raises(nb.InputError, match=r"cannot read .*absent"):
        nb.load(tmp_path / "absent")
