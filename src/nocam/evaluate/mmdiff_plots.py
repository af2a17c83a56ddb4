"""The pictures of the mmDiff appendix, for one recording. Bodies are drawn as the radar sees them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from nocam.body.keypoint_metrics import pelvis_aligned
from nocam.body.keypoint_shape import KEYPOINTS, limb_lengths, named
from nocam.body.keypoints import KEYPOINT_NAMES, KEYPOINT_PARENTS
from nocam.errors import NocamError
from nocam.evaluate.mmdiff import predict, read_test, reading_changed
from nocam.evaluate.pictures import save_picture
from nocam.formats.datasets.radar_dataset import read_radar_dataset
from nocam.learn.mmdiff.data import takes_of
from nocam.learn.mmdiff.restored import Inside, Watcher, load_with_recipe

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from nocam.files import PathLike

_LABELS = [name.replace("_", " ") for name in KEYPOINT_NAMES]
_COLOURS = {"truth": "black", "coarse": "goldenrod", "refined": "seagreen"}
_FRONT, _SIDE = [0, 1], [2, 1]
_SHOWN_JOINTS = named("right_shoulder", "left_wrist", "right_knee")
_SHOWN_FRAMES = 8


def _figure(title: str, rows: int, columns: int, size: tuple[float, float]) -> tuple[Figure, np.ndarray]:
    figure = Figure(size, layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False)


def _body(axes: Axes, pose: np.ndarray, colour: Any, view: list[int] = _FRONT, **style: Any) -> None:
    limbs = np.stack([pose[1:], pose[KEYPOINT_PARENTS[1:]]], 1)[..., view]
    axes.add_collection(LineCollection(list(limbs), colors=[colour], **style))
    axes.set(xlim=(-1, 1), ylim=(-1.15, 1.25), aspect="equal", xticks=[], yticks=[])


def _steps(inside: Inside, truth: np.ndarray) -> Figure:
    figure, ((front, side, curve),) = _figure("The pose through the denoising steps", 1, 3, (11, 4))
    colours = colormaps["summer_r"](np.linspace(0.15, 1, len(inside.poses)))
    for axes, view, name in (front, _FRONT, "From the radar"), (side, _SIDE, "From the side"):
        axes.scatter(*inside.points[:, view].T, s=4, c="lightgrey")
        _body(axes, truth, _COLOURS["truth"], view, linestyles="dotted", label="truth")
        for pose, colour in zip(inside.poses, colours, strict=True):
            _body(axes, pose, colour, view)
        axes.set_title(name)
    front.legend()
    errors = 1000 * pelvis_aligned(inside.poses, truth[None]).mean(1)
    curve.plot(errors, c="grey", zorder=0)
    curve.scatter(range(len(errors)), errors, c=colours, edgecolors="grey")
    curve.set(xlabel="Steps taken from the coarse pose", ylabel="Pelvis-aligned mm")
    curve.locator_params("x", integer=True)
    return figure


def _attention_on_points(inside: Inside) -> Figure:
    figure, grid = _figure("Each joint's attention over the points, in the last layer", 3, 6, (13, 8))
    weights = inside.attention[-1, :, KEYPOINTS:]
    weights = weights / weights.max(1, keepdims=True).clip(1e-12)
    reach = max(1, 1.05 * np.abs(inside.tokens[:, :2] / [1, 1.2]).max())
    for joint, axes in enumerate(grid.flat[:KEYPOINTS]):
        order = weights[joint].argsort()
        dots = axes.scatter(*inside.tokens[order, :2].T, s=14, c=weights[joint, order], cmap="YlOrRd", vmin=0, vmax=1)
        _body(axes, inside.poses[-1], "grey", linewidths=1)
        axes.scatter(*inside.poses[-1, joint, :2], s=70, facecolors="none", edgecolors="blue")
        axes.set(title=_LABELS[joint], xlim=(-reach, reach), ylim=(-1.2 * reach, 1.2 * reach))
    grid.flat[-1].axis("off")
    figure.colorbar(dots, cax=grid.flat[-1].inset_axes((0.3, 0, 0.1, 1)), label="Share of the joint's largest weight")
    return figure


def _attention_on_tokens(inside: Inside) -> Figure:
    layers = sorted({0, len(inside.attention) // 2, len(inside.attention) - 1})
    figure, grid = _figure("Each joint's attention over all tokens", len(layers), 2, (12, 1 + 3.2 * len(layers)))
    grid[0, 0].get_gridspec().set_width_ratios([1, 3])
    upward = inside.tokens[:, 1].argsort()
    for layer, (joints, points) in zip(layers, grid, strict=True):
        weights = inside.attention[layer]
        style = {"aspect": "auto", "vmin": 0, "vmax": np.quantile(weights, 0.995), "interpolation": "nearest"}
        joints.imshow(weights[:, :KEYPOINTS], **style)
        figure.colorbar(points.imshow(weights[:, KEYPOINTS:][:, upward], **style), label="Weight")
        joints.set_yticks(range(KEYPOINTS), _LABELS, fontsize=8)
        joints.set(xticks=[], xlabel="Joints, in the same order", title=f"Layer {layer + 1}")
        points.set(yticks=[], xlabel="Points, from the lowest to the highest")
    return figure


def _neighbourhoods(inside: Inside) -> Figure:
    steps = sorted({0, len(inside.neighbours) // 2, len(inside.neighbours) - 1})
    figure, (row,) = _figure("The points of three joints' local contexts", 1, len(steps), (1 + 3.6 * len(steps), 4.8))
    for step, axes in zip(steps, row, strict=True):
        axes.scatter(*inside.points[:, :2].T, s=4, c="lightgrey")
        _body(axes, inside.poses[step], "grey")
        for number, joint in enumerate(_SHOWN_JOINTS):
            axes.scatter(*inside.neighbours[step][joint][:, :2].T, s=10, c=f"C{number}", label=_LABELS[joint])
            axes.scatter(*inside.poses[step, joint, :2], s=90, c=f"C{number}", marker="X", edgecolors="black")
        axes.set_title(f"Step {step + 1} of {len(inside.neighbours)}")
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _continuity(series: Mapping[str, np.ndarray], frame: int) -> Figure:
    figure = Figure((13, 6.5), layout="constrained")
    figure.suptitle("Continuity over frames")
    grid, count = figure.add_gridspec(3, _SHOWN_FRAMES), len(series["truth"])
    first = max(min(frame - _SHOWN_FRAMES // 2, count - _SHOWN_FRAMES), 0)
    for column, at in enumerate(range(first, min(first + _SHOWN_FRAMES, count))):
        axes = figure.add_subplot(grid[0, column], title=f"Frame {at}")
        for name, poses in series.items():
            _body(axes, poses[at], _COLOURS[name], linewidths=1)
    joint = series["truth"][..., 1].std(0).argmax()
    height = figure.add_subplot(grid[1, :], ylabel=f"{_LABELS[joint].capitalize()} above pelvis, m")
    moved = figure.add_subplot(grid[2, :], xlabel="Frame", ylabel="Mean step of a joint, mm", sharex=height)
    for name, poses in series.items():
        height.plot(poses[:, joint, 1], c=_COLOURS[name], label=name, lw=1)
        moved.plot(range(1, count), 1000 * pelvis_aligned(poses[1:], poses[:-1]).mean(1), c=_COLOURS[name], lw=1)
    height.legend(ncols=3)
    return figure


def _limb_spread(series: Mapping[str, np.ndarray]) -> Figure:
    figure, ((spine, spread),) = _figure("Limb lengths over the recording", 1, 2, (12, 4.5))
    lengths = {name: 1000 * limb_lengths(poses) for name, poses in series.items()}
    spines = {name: each[:, named("spine", "thorax") - 1].sum(1) for name, each in lengths.items()}
    bins = np.histogram_bin_edges(np.concatenate(list(spines.values())), 40).tolist()
    for number, (name, each) in enumerate(lengths.items()):
        spine.hist(spines[name], bins, color=_COLOURS[name], alpha=0.5, label=name)
        spread.bar(np.arange(KEYPOINTS - 1) + (number - 1) * 0.28, each.std(0), 0.28, color=_COLOURS[name])
    spine.set(xlabel="From pelvis to thorax, mm", ylabel="Frames")
    spine.legend()
    spread.set(ylabel="Standard deviation, mm", xlabel="The limb that ends at")
    spread.set_xticks(range(KEYPOINTS - 1), _LABELS[1:], rotation=60, ha="right", rotation_mode="anchor")
    return figure


def plot_mmdiff(
    model: PathLike, data: PathLike, folder: PathLike, recording: int = 0, frame: int | None = None, frames: int = 300,
    settings: Mapping[str, Any] | None = None,
) -> list[Path]:  # fmt: skip
    """Draw the first `frames` of one test recording, and one frame in detail: by default the middle one."""
    loaded, recipe = load_with_recipe(model)
    recipe, watcher = reading_changed(recipe, settings), Watcher(loaded)
    if Path(data).suffix.lower() == ".npz" and not recipe.given.centred:
        takes = [take for labelled in read_radar_dataset(data) for take in takes_of(labelled)]
    else:
        takes = read_test(recipe, data).test
    if not 0 <= recording < len(takes):
        raise NocamError(f"The recording is {recording}. {data} has {len(takes)} to test on, counted from 0.")
    take = takes[recording]
    count = min(take.frames, frames)
    frame = count // 2 if frame is None else frame
    if not 0 <= frame < count:
        raise NocamError(f"The frame is {frame}. Expected 0 to {count - 1}.")
    refined, truth, scored = predict(watcher.run, loaded, recipe, take, count)
    series = {"truth": truth, "coarse": np.concatenate(watcher.coarse), "refined": refined}
    series = {name: poses - poses[:, :1] for name, poses in series.items()}
    if not scored[frame]:
        raise NocamError(f"Frame {frame} of {take.name} has no points. Choose another.")
    predict(watcher.run, loaded, recipe, take, frame + 1)
    inside = watcher.inside()
    figures = {
        "steps": _steps(inside, series["truth"][frame]),
        "attention-points": _attention_on_points(inside),
        "attention-tokens": _attention_on_tokens(inside),
        **({"neighbourhoods": _neighbourhoods(inside)} if inside.neighbours else {}),
        "continuity": _continuity(series, frame),
        "limb-lengths": _limb_spread(series),
    }
    paths = [Path(folder) / f"{name}.png" for name in figures]
    for path, figure in zip(paths, figures.values(), strict=True):
        save_picture(figure, path, dpi=100)
    return paths
