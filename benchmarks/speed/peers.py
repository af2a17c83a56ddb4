"""What other programs take for the same work, in the manner of `calls`."""

import lzma
import math
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.calls import adc_frame, each, repeated


def opensense_frame(expected: str) -> list[float]:
    """Inverse kinematics of OpenSense's own example of 8 sensors, with its set-up time taken out."""
    import opensim

    opensim.Logger.setLevelString("error")
    for packed, name in (("*calibrated.osim.xz", "placed.osim"), ("*orientations.sto.xz", "orientations.sto")):
        Path(name).write_bytes(lzma.decompress(next(Path(expected).glob(packed)).read_bytes()))

    def solve(frames: int) -> None:
        tool = opensim.IMUInverseKinematicsTool()
        tool.set_model_file("placed.osim")
        tool.set_orientations_file("orientations.sto")
        tool.set_sensor_to_opensim_rotations(opensim.Vec3(-math.pi / 2, 0, 0))
        tool.set_time_range(0, 7.25)
        tool.set_time_range(1, 7.25 + frames / 100)
        tool.set_results_directory("opensense")
        tool.run(False)

    _, few, many = each(partial(solve, frames) for frames in (5, 25, 775))
    return [(many - few) / 750]


def openradar_detections(loops: int) -> list[float]:
    """The steps of its demo, up to detections: no grouping, no angles."""
    from mmwave import dsp

    frame, hann = adc_frame(loops), dsp.utils.Window.HANNING

    def detect() -> np.ndarray:
        cube = dsp.range_processing(frame, hann)
        level, _ = dsp.doppler_processing(cube, clutter_removal_enabled=True, interleaved=False, window_type_2d=hann)
        along_range, along_doppler = (
            np.apply_along_axis(dsp.ca, axis, level, guard_len=4, noise_len=16, l_bound=bound)
            for axis, bound in ((0, 13.3), (1, 8))  # 10 and 6 dB, as sums of eight antennas' log2
        )
        return np.argwhere(along_range & along_doppler)

    return repeated(detect)


def plain_read(path: str) -> list[float]:
    return repeated(Path(path).read_bytes)
