import lzma

import pytest
from made_up_model import model_text


@pytest.fixture(scope="session")
def osim(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.osim"
    path.write_text(model_text())
    return path


@pytest.fixture(scope="session")
def model(osim):
    from nocam.formats.motion.osim import read_osim

    return read_osim(osim)


@pytest.fixture(scope="session")
def opensim():
    package = pytest.importorskip("opensim")
    package.Logger.removeFileSink()
    package.Logger.setLevelString("error")
    return package


@pytest.fixture
def unpacked(data, tmp_path):
    """A file of the real OpenSim data, which may be stored as .xz."""

    def unpack(name):
        if (path := data / "opensim" / name).exists():
            return path
        (tmp_path / path.name).write_bytes(lzma.decompress(path.with_name(f"{path.name}.xz").read_bytes()))
        return tmp_path / path.name

    return unpack
