"""docs/guides/radar-to-skeleton.md, on a simulated UART capture."""

from pathlib import Path

from guide import enter_new_folder, expect, follow

import nocam
from nocam.body.skeleton import joints
from nocam.body.synthetic import exercise
from nocam.pipeline.simulate import write_simulated_radar

enter_new_folder("radar-to-skeleton")
write_simulated_radar(exercise(1.75, lively=True), "capture.bin", rate=10, distance=2, radar_height=1)
Path("radar.cfg").write_text("% Only the frame period, 100 ms, is needed here.\nframeCfg 0 2 16 0 100 1 0\n")

follow("radar-to-skeleton")

print()
motion = nocam.load_motion("person.npz")
places = motion.positions[motion.present]
distance, reach = -places[:, 0, 2].mean(), (places[:, joints("wrist"), 1] - places[:, joints("shoulder"), 1]).max()
expect(motion.present.mean() > 0.8, f"the person is found in {motion.present.mean():.0%} of the frames.")
expect(abs(distance - 2) < 0.35, f"they stand {distance:.2f} m from the radar, and were simulated at 2 m.")
expect(reach > 0.1, f"they raise a hand {reach:.2f} m above the shoulder.")
