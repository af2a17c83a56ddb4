"""docs/guides/fine-tuning.md, on simulated data and cut to a few small steps. It needs the train extra."""

import json
import re
from pathlib import Path

from guide import enter_new_folder, expect, follow

from nocam.body.editing import chain
from nocam.body.synthetic import exercise
from nocam.imu.sites import SIX_SITES
from nocam.pipeline.simulate import write_simulated_imu, write_simulated_radar

enter_new_folder("fine-tuning")
for name, height in ("mocap/ann", 1.62), ("mocap/ben", 1.85), ("held-out/cy", 1.75):
    exercise(height, lively=True).save(f"{name}.bvh")
workout = chain([exercise(1.75, lively=True)] * 2)
workout.save("labels.bvh")
write_simulated_radar(workout, "capture.bin")
write_simulated_radar(workout, "next.bin", seed=1)
write_simulated_imu(workout, "next.csv", SIX_SITES)
Path("radar.cfg").write_text("frameCfg 0 2 16 0 100 1 0\n")

said = []
changes = {
    "--steps 1000": "--steps 12 --set batch_ticks=600",
    "--steps 500": "--steps 20 --set batch_frames=128 --set window_lengths=16",
}
follow("fine-tuning", changes, said.append)

print()
reports = [json.loads(Path(f"{name}.json").read_text()) for name in ("before", "after")]
before, after = (next(iter(report["tables"]["Accuracy"].values()))["GA °"] for report in reports)
expect(after < before, f"IMUs: the angle error on the held-out person went from {before:.1f}° to {after:.1f}°.")
before, after = map(int, re.findall(r"withheld frames: (\d+) mm", "".join(said)))
expect(after < before, f"radar: the error on the withheld frames went from {before} mm to {after} mm.")
