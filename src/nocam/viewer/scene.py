"""A stage in viser's 3D scene."""

from __future__ import annotations

from typing import Any

import numpy as np
import viser

from nocam.body import rotations as rot
from nocam.body.mannequin import COLOUR, Mannequin
from nocam.viewer.stage import CONTACT, LOST, REFERENCE, SENSOR, UNCERTAIN_JOINTS, Figure, Stage

_DISTANCE, _AIM, _FIELD_OF_VIEW = 2.6, 0.5, np.radians(34)  # in body heights, body heights and radians
_SENSOR_SIZE, _CONTACT_SIZE = (0.03, 0.03, 0.03), (0.085, 0.004, 0.085)
_DOUBT = (150, 110, 230)


class Scene:
    """Replaces whatever the server showed. The world moves to follow the person, so the camera is the user's."""

    def __init__(self, server: viser.ViserServer, stage: Stage) -> None:
        self.stage, self.follow, scene, motion = stage, True, server.scene, stage.motion
        scene.reset()
        scene.set_up_direction("+y")
        scene.configure_environment_map(None)  # plain lights are quicker where there is no graphics card
        scene.add_light_hemisphere("/sky", ground_color=(150, 160, 180), intensity=2.4)
        aim = _AIM * motion.skeleton.height * rot.Y
        server.initial_camera.position = aim + rot.rotate(stage.view, _DISTANCE * motion.skeleton.height * rot.Z)
        server.initial_camera.look_at, server.initial_camera.fov = aim, float(_FIELD_OF_VIEW)
        self._world = scene.add_frame("/world", show_axes=False)
        self._floor = scene.add_grid(
            "/world/floor", 40, 40, plane="xz", cell_color=(214, 220, 230), section_color=(184, 193, 207),
            plane_color=(236, 240, 246), plane_opacity=1.0, fade_distance=16, shadow_opacity=0.2,
        )  # fmt: skip
        self.layers: dict[str, viser.FrameHandle] = {}
        """What the user can hide, by its label."""

        def layer(label: str) -> str:
            self.layers[label] = scene.add_frame(f"/world/{label}", show_axes=False)
            return f"/world/{label}/shapes"

        self._body = _skinned(scene, layer("Body"), stage.mannequin, color=COLOUR)
        if stage.reference is not None:
            self._reference = _skinned(
                scene, layer("Reference"), stage.reference_mannequin, color=REFERENCE, opacity=0.28, cast_shadow=False
            )
        if len(stage.worn):
            self._sensors = _balls(scene, layer("Sensors"), len(stage.worn), SENSOR)
        if motion.contacts is not None:
            self._contacts = _balls(scene, layer("Foot contacts"), 4, CONTACT)
        if motion.uncertainty is not None:
            self._doubts = _balls(scene, layer("Uncertainty"), len(UNCERTAIN_JOINTS), _DOUBT, opacity=0.14)
        if motion.points is not None:
            self._points = scene.add_point_cloud(
                layer("Radar points"),
                np.zeros((0, 3)),
                SENSOR,
                point_size=0.02,
                point_shape="circle",
                precision="float32",
            )

    def show(self, frame: int) -> None:
        stage, motion, shot = self.stage, self.stage.motion, self.stage.shot(frame)
        if self.follow:
            self._world.position = -shot.centre
        self._floor.position = np.where(rot.Y, shot.centre, np.rint(shot.centre))
        _pose(self._body, shot.body)
        if stage.reference is not None:
            _pose(self._reference, shot.reference)
        if len(stage.worn):
            _place(self._sensors, shot.sensors.positions, _SENSOR_SIZE)
            if len(shot.heard):
                self._sensors.batched_colors = _linear(np.where(shot.heard[:, None], SENSOR, LOST))
        if motion.contacts is not None:
            _place(self._contacts, shot.contacts, _CONTACT_SIZE)
        if motion.uncertainty is not None:
            shown = UNCERTAIN_JOINTS if shot.body else UNCERTAIN_JOINTS[:0]
            _place(self._doubts, motion.positions[frame, shown], motion.uncertainty[frame, shown, None])
        if motion.points is not None:
            self._points.points = shot.points.astype(np.float32)


def _skinned(scene: viser.SceneApi, name: str, mannequin: Mannequin, **look: Any) -> viser.MeshSkinnedHandle:
    return scene.add_mesh_skinned(
        name, mannequin.vertices, mannequin.faces, bone_wxyzs=np.tile(rot.IDENTITY, (len(mannequin.joints), 1)),
        bone_positions=mannequin.joints, skin_weights=mannequin.weights, receive_shadow=False, **look,
    )  # fmt: skip


def _pose(mesh: viser.MeshSkinnedHandle, figure: Figure | None) -> None:
    mesh.visible = figure is not None
    if figure is not None:
        for bone, wxyz, position in zip(mesh.bones, figure.world.tolist(), figure.positions.tolist(), strict=True):
            bone.wxyz, bone.position = tuple(wxyz), tuple(position)


def _balls(
    scene: viser.SceneApi, name: str, count: int, colour: tuple[int, int, int], opacity: float | None = None
) -> viser.BatchedMeshHandle:
    from trimesh.creation import icosphere  # viser's own dependency

    ball = icosphere(subdivisions=2)
    return scene.add_batched_meshes_simple(
        name, ball.vertices, ball.faces, np.tile(rot.IDENTITY, (count, 1)), np.zeros((count, 3)),
        batched_scales=np.zeros((count, 3)), batched_colors=_linear(np.tile(colour, (count, 1))),
        opacity=opacity, lod="off", cast_shadow=False, receive_shadow=False,
    )  # fmt: skip


def _linear(colours: np.ndarray) -> np.ndarray:
    """The colours of batched meshes are not sRGB."""
    return (255 * (colours / 255) ** 2.2).astype(np.uint8)


def _place(balls: viser.BatchedMeshHandle, positions: np.ndarray, radii: np.ndarray | tuple[float, ...]) -> None:
    """The balls that get no position shrink to nothing."""
    places, scales = np.zeros((2, *balls.batched_positions.shape), np.float32)
    places[: len(positions)], scales[: len(positions)] = positions, radii
    balls.batched_positions, balls.batched_scales = places, scales
