"""Speed of the writers and the viewer on one core, in CPU time.

OMP_NUM_THREADS=1 python benchmarks/writers.py

The motion is the demo's walk, repeated, with six sensors that each lose 1% of their samples.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from nocam.body.contacts import foot_contacts
from nocam.body.synthetic import stroll
from nocam.imu.sites import SITES, SIX_SITES
from nocam.viewer.exports import view_writer_for
from nocam.viewer.player import Player
from nocam.viewer.server import local_server
from nocam.viewer.stage import Stage

FPS = 100
ENDINGS = (".npz", ".bvh", ".glb", ".gltf", ".smpl.npz", ".trc", ".c3d", ".csv")


def motion_of(seconds):
    walk, count = stroll(fps=FPS), seconds * FPS
    frames = np.arange(count) % len(walk)
    return replace(
        walk,
        time=np.arange(count) / FPS,
        rotations=walk.rotations[frames].astype(np.float32),
        positions=walk.positions[frames].astype(np.float32),
        contacts=foot_contacts(walk.positions, FPS)[frames].astype(np.float32),
        uncertainty=np.full((count, 24), 0.05, np.float32),
        sensors=np.isin(SITES, SIX_SITES) & (np.random.default_rng(0).random((count, len(SITES))) > 0.01),
    )


def timed(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def written(path, write, *arguments):
    seconds = timed(write, *arguments, path)
    megabytes = path.stat().st_size / 1e6
    path.unlink()
    return f"{seconds:6.2f} s {megabytes:6.1f} MB"


def main():
    short, hour = motion_of(10), motion_of(3600)
    with tempfile.TemporaryDirectory() as folder:
        print(f"{f'At {FPS} Hz':10} {'10 s':>18} {'an hour':>18}")
        for ending in ENDINGS:
            print(f"{ending:10}", *(written(Path(folder, f"out{ending}"), motion.save) for motion in (short, hour)))
        for ending, motions in ((".html", (short, hour)), (".gif", (short,)), (".mp4", (short,))):
            path = Path(folder, f"out{ending}")
            print(f"{ending:10}", *(written(path, view_writer_for(path), Stage(motion)) for motion in motions))
    for name, motion in (("10 s", short), ("an hour", hour)):
        with local_server() as server:
            start = time.process_time()
            player = Player(server, [Stage(motion)])
            opening = time.process_time() - start
            playing = np.mean([timed(player.advance, 1 / 30) for _ in range(200)])
            jumping = np.mean([timed(player.advance, 97.0) for _ in range(30)])
        print(
            f"Viewer, {name}: opens in {opening:.2f} s; {playing * 1e3:.1f} ms a frame, {jumping * 1e3:.1f} ms a jump"
        )


if __name__ == "__main__":
    main()
