"""The skeleton in an OpenSim 4 model file of the Lai, LaiUhlrich and Rajagopal families."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np

from nocam.body import rotations as rot
from nocam.body.osim import functions
from nocam.body.osim.functions import Function
from nocam.body.osim.model import FREEDOMS, GROUND, Axis, Coordinate, Frame, Joint, OsimModel, sided
from nocam.body.skeleton import HEIGHT_RANGE
from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.opensim_xml import read_document

MOST_JOINTS = MOST_NUMBERS = 200
_MOST_LINKS = 8
_FAMILIES = "a Lai, LaiUhlrich or Rajagopal model"
_NEEDED_JOINTS = {"ground_pelvis": "pelvis", "back": "torso"} | dict(
    zip(
        sided("hip", "walker_knee", "ankle", "subtalar", "mtp", "acromial", "elbow", "radioulnar"),
        sided("femur", "tibia", "talus", "calcn", "toes", "humerus", "ulna", "radius"),
        strict=True,
    )
)
_OFTEN_WELDED = sided("subtalar_angle", "pro_sup")
_PLAIN_JOINTS = {"WeldJoint": (), "PinJoint": (rot.Z,), "UniversalJoint": (rot.X, rot.Y)}
_SAME = functions.polynomial(np.array([1.0, 0.0]))


def read_osim(path: PathLike) -> OsimModel:
    """The joints of a model file. Muscles, markers and geometry are not read."""
    root = read_document(path, f"an .osim file of {_FAMILIES}")
    if (model := root.find("Model")) is None:
        raise NocamError(f"{path} holds no OpenSim <Model>. Give the .osim file of {_FAMILIES}.")
    if (version := root.get("Version", "40000")).zfill(9) < "40000".zfill(9):
        raise NocamError(f"{path} is from before OpenSim 4 (version {version[:9]}). Open it in OpenSim 4 and save it.")
    elements = model.findall("JointSet/objects/*") + [part for part in model.findall("components/*") if _is_joint(part)]
    if len(elements) > MOST_JOINTS:
        raise NocamError(f"{path} has {len(elements)} joints, and the limit is {MOST_JOINTS}. Give {_FAMILIES}.")
    _need(path, "joint", [name for name in _NEEDED_JOINTS if name not in map(_name, elements)])
    reader = _Reader(str(path), model, elements)
    wanted = [name for name in FREEDOMS if name not in _OFTEN_WELDED]
    _need(path, "coordinate", [name for name in wanted if name not in reader.coordinates or name in reader.coupled])
    skeleton = OsimModel(str(path), reader.joints(), reader.coordinates, reader.coupled)
    if not HEIGHT_RANGE[0] <= skeleton.height <= HEIGHT_RANGE[1]:
        raise NocamError(f"{path} has the legs of a person {skeleton.height:.3g} m tall. Check its scaling and units.")
    return skeleton


def _need(path: PathLike, kind: str, missing: list[str]) -> None:
    if missing:
        raise NocamError(f"{path} lacks the {kind}{'s' * (len(missing) > 1)} {', '.join(missing)}. Give {_FAMILIES}.")


def _is_joint(element: Element) -> bool:
    return element.find("socket_child_frame") is not None


def _name(element: Element) -> str:
    return element.get("name", "")


def _text(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()


def _linked(element: Element, socket: str) -> str:
    return _text(element, socket).rpartition("/")[2]


class _Reader:
    def __init__(self, source: str, model: Element, joints: list[Element]) -> None:
        self.source, self.elements = source, joints
        self.bodies = {GROUND, *map(_name, model.iter("Body"))}
        self.frames = {_name(frame): frame for frame in model.iter("PhysicalOffsetFrame")}
        self.coordinates = {
            _name(element): self._coordinate(element) for joint in joints for element in joint.iter("Coordinate")
        }
        if len(couplers := list(model.iter("CoordinateCouplerConstraint"))) > MOST_JOINTS:
            raise NocamError(
                f"{source} has {len(couplers)} couplers, and the limit is {MOST_JOINTS}. Give {_FAMILIES}."
            )
        self.coupled: dict[str, tuple[str, Function]] = {}
        for coupler in couplers:
            leader, follower = (
                _text(coupler, "independent_coordinate_names"),
                _text(coupler, "dependent_coordinate_name"),
            )
            if _text(coupler, "isEnforced").lower() != "false" and {leader, follower} <= self.coordinates.keys():
                factor = self._numbers(coupler, "scale_factor", 1, "1")[0]
                self.coupled[follower] = leader, functions.scaled(self._function(coupler), factor)

    def joints(self) -> dict[str, Joint]:
        """Those on the way from the ground to the family's bodies. What else the user has added is passed over."""
        by_body = {self._frame(joint, "socket_child_frame")[0]: joint for joint in self.elements}
        _need(self.source, "segment", [body for body in _NEEDED_JOINTS.values() if body not in by_body])
        joints: dict[str, Joint] = {}
        for needed in [*_NEEDED_JOINTS.values(), *(body for body in sided("patella", "hand") if body in by_body)]:
            body, path = needed, {}
            while body != GROUND and body not in joints:
                if body not in by_body or body in path:
                    raise NocamError(f"{self.source}: no joints lead from the ground to {body}. Give {_FAMILIES}.")
                path[body] = self._joint(by_body[body])
                body = path[body].parent
            joints |= path
        return joints

    def _error(self, element: Element, problem: str) -> NocamError:
        return NocamError(f'{self.source}, {element.tag} "{_name(element)}": {problem}.')

    def _numbers(self, element: Element, tag: str, count: int | None = None, default: str = "") -> np.ndarray:
        text = _text(element, tag) or default
        try:
            numbers = np.array(text.split(maxsplit=MOST_NUMBERS), float)
        except ValueError:
            numbers = np.empty(0)
        if not len(numbers) or len(numbers) != (count or len(numbers)) or not (np.abs(numbers) < 1e9).all():
            expected = count or f"up to {MOST_NUMBERS}"
            raise self._error(element, f'{tag} is "{text[:40]}". Expected {expected} finite number(s)')
        return numbers

    def _coordinate(self, element: Element) -> Coordinate:
        low, high = -np.inf, np.inf
        if _text(element, "clamped").lower() == "true" and "inf" not in _text(element, "range").lower():
            low, high = sorted(self._numbers(element, "range", 2, "-1e8 1e8"))
        default = float(self._numbers(element, "default_value", 1, "0")[0])
        return Coordinate(default, (low, high), _text(element, "locked").lower() == "true")

    def _frame(self, joint: Element, socket: str) -> tuple[str, Frame]:
        """The body that a side of a joint is on, and where on it."""
        own = {_name(frame): frame for frame in joint.iter("PhysicalOffsetFrame")}
        name, wxyz, position, links = _linked(joint, socket), rot.IDENTITY, np.zeros(3), 0
        while name not in self.bodies:
            if (frame := own.get(name, self.frames.get(name))) is None or (links := links + 1) > _MOST_LINKS:
                raise self._error(joint, f'{socket} leads to "{name}", which is not a body of the model')
            turn = rot.from_euler("xyz", self._numbers(frame, "orientation", 3, "0 0 0"))
            position = self._numbers(frame, "translation", 3, "0 0 0") + rot.rotate(turn, position)
            name, wxyz = _linked(frame, "socket_parent"), rot.multiply(turn, wxyz)
        return name, Frame(wxyz.astype(np.float32), position)

    def _joint(self, element: Element) -> Joint:
        parent, in_parent = self._frame(element, "socket_parent_frame")
        body, in_body = self._frame(element, "socket_child_frame")
        names, directions = list(map(_name, element.iter("Coordinate"))), _PLAIN_JOINTS.get(element.tag)
        if directions is not None and len(directions) == len(names):
            turns, shifts = [self._axis(*pair, _SAME) for pair in zip(directions, names, strict=True)], []
        elif element.tag == "CustomJoint" and len(axes := element.findall("SpatialTransform/TransformAxis")) == 6:
            custom = [self._transform_axis(element, axis) for axis in axes]
            turns, shifts = ([axis for axis in part if _moves(axis)] for part in (custom[:3], custom[3:]))
        else:
            raise self._error(element, f"expected a whole CustomJoint or {', '.join(_PLAIN_JOINTS)}, as in {_FAMILIES}")
        return Joint(_name(element), parent, body, in_parent, in_body, tuple(turns), tuple(shifts))

    def _transform_axis(self, joint: Element, element: Element) -> Axis:
        name, direction = _text(element, "coordinates"), self._numbers(element, "axis", 3, "1 0 0")
        if (name and name not in self.coordinates) or not direction.any():
            raise self._error(joint, f'{_name(element)} needs a direction and one coordinate, and has "{name[:40]}"')
        return self._axis(rot.normalise(direction).astype(np.float32), name or None, self._function(element, joint))

    def _axis(self, direction: np.ndarray, coordinate: str | None, function: Function) -> Axis:
        if coordinate in self.coupled:
            coordinate, follow = self.coupled[coordinate]
            function = functions.composed(function, follow)
        return Axis(direction, coordinate, function)

    def _function(self, holder: Element, owner: Element | None = None) -> Function:
        """The function in an element, which may be wrapped in another."""
        owner = holder if owner is None else owner
        element = next((part for child in holder for part in child.iter() if part.tag[0].isupper()), None)
        if element is None:
            return functions.polynomial(np.zeros(1))
        if element.tag == "MultiplierFunction":
            return functions.scaled(self._function(element, owner), self._numbers(element, "scale", 1, "1")[0])
        if element.tag == "Constant":
            return functions.polynomial(self._numbers(element, "value", 1, "0"))
        if element.tag in ("LinearFunction", "PolynomialFunction"):
            return functions.polynomial(self._numbers(element, "coefficients"))
        if element.tag not in ("SimmSpline", "NaturalCubicSpline", "PiecewiseLinearFunction"):
            raise self._error(owner, f"has a {element.tag}, which is not used in {_FAMILIES}")
        x = self._numbers(element, "x")
        if len(x) < 2 or (np.diff(x) <= 0).any():
            raise self._error(owner, f"the x of its {element.tag} must be two or more ascending numbers")
        build = functions.piecewise_linear if element.tag == "PiecewiseLinearFunction" else functions.simm_spline
        return build(x, self._numbers(element, "y", len(x)))


def _moves(axis: Axis) -> bool:
    return axis.coordinate is not None or bool(axis.function(np.zeros(())))
