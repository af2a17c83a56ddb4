import pytest

from nocam import NocamError
from nocam.files import atomic_write, create


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.bvh"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NocamError, match="cannot be written"), atomic_write(tmp_path / "file" / "out.bvh"):
        pass


def test_new_files_are_numbered_before_the_whole_suffix(tmp_path):
    for _ in range(3):
        create(tmp_path / "v1.2.SMPL.npz")[1].close()
    assert {path.name for path in tmp_path.iterdir()} == {f"v1.2{mark}.SMPL.npz" for mark in ("", "-001", "-002")}
