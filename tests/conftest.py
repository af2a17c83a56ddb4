import os
from pathlib import Path

import numpy as np
import pytest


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
