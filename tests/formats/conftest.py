import pytest


@pytest.fixture
def reader(tmp_path):
    """Makes a function that saves text under a name, checks that the format recognises it, and reads it."""

    def make(name, recognises, read_file):
        def read(text, rate=None):
            assert recognises(text.encode())
            (tmp_path / name).write_text(text)
            return read_file(tmp_path / name, rate)

        return read

    return make
