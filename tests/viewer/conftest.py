from dataclasses import replace

import numpy as np
import pytest

from nocam.body.contacts import foot_contacts
from nocam.imu.sites import SITES, SIX_SITES


@pytest.fixture(scope="session")
def tracked(walk):
    """2 s of walking at 30 Hz with all that a viewer shows. The head's sensor drops out, then the person leaves."""
    part = walk.cut(slice(180, 301, 2))
    sensors, present = np.tile(np.isin(SITES, SIX_SITES), (len(part), 1)), np.ones(len(part), bool)
    sensors[10:20, SITES.index("head")] = present[40:50] = False
    return replace(
        part,
        sensors=sensors,
        present=present,
        contacts=foot_contacts(part.positions, 30).astype(np.float32),
        uncertainty=np.full((len(part), 24), 0.08, np.float32),
        points=np.pad(part.positions[:, 15] + [0, 0.3, 0], [(0, 0), (0, 2)]),
        point_frames=np.arange(len(part)),
        notes=("<script>window.hacked = 1</script> is only text.",),
    )
