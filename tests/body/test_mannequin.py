import pytest
import trimesh

from nocam import Skeleton
from nocam.body.mannequin import Mannequin


@pytest.mark.parametrize("height", [1.1, 1.9])
def test_it_is_solid_as_tall_as_asked_and_stands_on_the_floor(height):
    skeleton = Skeleton.from_height(height)
    body = Mannequin.of(skeleton)
    parts = trimesh.Trimesh(body.vertices, body.faces, process=False).split(only_watertight=False, repair=False)
    assert all(part.is_volume for part in parts)
    heights = body.vertices[:, 1] - skeleton.lowest(body.joints)
    assert (heights.min(), heights.max()) == pytest.approx((0, height), abs=0.005)
    assert 19 < sum(part.volume for part in parts) * 1000 / height**3 * 1.75 < 30  # its BMI at 1.75 m, as water


def test_planted_soles_stay_on_the_floor(walk):
    body = Mannequin.of(walk.skeleton)
    for frame in range(0, len(walk), 40):
        vertices, _ = body.posed(walk.skeleton.to_world(walk.rotations[frame]), walk.positions[frame])
        assert vertices[:, 1].min() == pytest.approx(0, abs=0.03)
