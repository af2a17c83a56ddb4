import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nocam.body.synthetic import stroll
from nocam.cli import main


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings; tests that need it skip without it."""
    folder = os.environ.get("NOCAM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("NOCAM_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def walk():
    """12 s at 60 Hz of someone 1.75 m tall: still for 1.2 s, then a curved walk and a squat."""
    return stroll(1.75, 60)


@pytest.fixture(scope="session", params=[-3, 3], ids=["down", "up"])
def storey(walk, request):
    """The walk, carried to another storey between 0.3 s and 8 s."""
    rise = np.interp(walk.time, [0.3, 8], [0, request.param]).astype(np.float32)
    return replace(walk, positions=walk.positions + rise[:, None, None] * np.float32([0, 1, 0]))


@pytest.fixture
def cli(capsys):
    """Run the command line in this process; gives the exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return (stopped.value.code or 0, *capsys.readouterr())

    return run
