import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam.body.keypoints import KEYPOINT_NAMES
from nocam.errors import NocamError, NocamWarning
from nocam.formats.radar.keypoint_table import read_keypoint_table, recognises
from nocam.formats.table import write_table

TIME = np.arange(4) / 30


def write(tmp_path, keypoints, names=KEYPOINT_NAMES, unit=""):
    columns = {
        f"{name}_{axis}{unit}": keypoints[:, index, "xyz".index(axis)]
        for axis in "zyx"
        for index, name in enumerate(names)
    }
    write_table(tmp_path / "labels.csv", TIME, columns)
    return tmp_path / "labels.csv"


def test_values_and_missing_keypoints(tmp_path, rng):
    keypoints = rng.random((4, 17, 3))
    keypoints[1], keypoints[2, 5, 1] = np.nan, np.nan
    path = write(tmp_path, keypoints)
    assert recognises(path.read_bytes())
    time, found = read_keypoint_table(path)
    keypoints[2, 5] = np.nan
    assert_allclose(time, TIME)
    assert_allclose(found, keypoints, rtol=1e-6)


def test_a_misspelt_keypoint_is_reported(tmp_path, rng):
    with pytest.warns(NocamWarning) as caught:
        _, found = read_keypoint_table(write(tmp_path, rng.random((4, 17, 3)), ("pelvs", *KEYPOINT_NAMES[1:])))
    assert "no columns for pelvis" in str(caught[0].message)
    assert "pelvs_x" in str(caught[1].message)
    assert np.isnan(found[:, 0]).all()


def test_millimetres_must_be_stated(tmp_path, rng):
    keypoints = rng.random((4, 17, 3))
    with pytest.raises(NocamError, match="not in metres"):
        read_keypoint_table(write(tmp_path, keypoints * 1000))
    assert_allclose(read_keypoint_table(write(tmp_path, keypoints * 1000, unit=" (mm)"))[1], keypoints, rtol=1e-5)
