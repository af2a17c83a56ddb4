"""A made-up OpenSim model with the Lai family's joints. It stands in for a subject's own, here and in the tests."""

import numpy as np

X, Y, Z = "1 0 0", "0 1 0", "0 0 1"
SAME = "<LinearFunction><coefficients>1 0</coefficients></LinearFunction>"
ZERO = "<Constant><value>0</value></Constant>"


def spline(*y, scale=1):
    knots = " ".join(map(str, np.linspace(0, 1.4, len(y)) ** 1.5))
    return (
        f"<MultiplierFunction><function><SimmSpline><x>{knots}</x><y>{' '.join(map(str, y))}</y></SimmSpline>"
        f"</function><scale>{scale}</scale></MultiplierFunction>"
    )


def joint(kind, name, parent, child, place, ranges, axes=(), turned=(0, 0, 0)):
    def frame(side, body, place):
        return (
            f'<PhysicalOffsetFrame name="{side}"><socket_parent>{"/" if body == "ground" else "/bodyset/"}{body}'
            f"</socket_parent><translation>{' '.join(map(str, place))}</translation>"
            f"<orientation>{' '.join(map(str, turned))}</orientation></PhysicalOffsetFrame>"
        )

    coordinates = "".join(
        f'<Coordinate name="{name}"><range>{low} {high}</range><clamped>true</clamped>'
        "<locked>false</locked></Coordinate>"
        for name, (low, high) in ranges.items()
    )
    axes = [*axes, *[("", direction, ZERO) for direction in (Z, X, Y, X, Y, Z)[len(axes) :]]]
    transform = "".join(
        f'<TransformAxis name="{"translation" if index > 2 else "rotation"}{index % 3 + 1}">'
        f"<coordinates>{coordinate}</coordinates><axis>{direction}</axis>{function}</TransformAxis>"
        for index, (coordinate, direction, function) in enumerate(axes)
    )
    return (
        f'<{kind}Joint name="{name}"><socket_parent_frame>near</socket_parent_frame>'
        f"<socket_child_frame>far</socket_child_frame><coordinates>{coordinates}</coordinates>"
        f"<frames>{frame('near', parent, place)}{frame('far', child, (0, 0, 0))}</frames>"
        f"{f'<SpatialTransform>{transform}</SpatialTransform>' * (kind == 'Custom')}</{kind}Joint>\n"
    )


def ball(name, parent, child, place, ranges, side=1):
    directions = Z, f"{side} 0 0", f"0 {side} 0", X, Y, Z
    axes = [(name, direction, SAME) for name, direction in zip(ranges, directions, strict=False)]
    return joint("Custom", name, parent, child, place, ranges, axes)


def limbs(s, side):
    def pin(name, parent, child, place, coordinate, limits, turned):
        place, turned = np.multiply(place, [1, 1, side]), np.multiply(turned, [side, side, 1])
        return joint("Pin", name + s, parent + s, child + s, place, {coordinate + s: limits}, turned=turned)

    knee, beta = f"knee_angle{s}", f"knee_angle{s}_beta"
    twist = f"<PolynomialFunction><coefficients>{-0.05 * side} {0.2 * side} 0</coefficients></PolynomialFunction>"
    knee_axes = [
        (knee, "0 0 -1", SAME), (knee, X, spline(0, 0.02, 0.03, 0.01, 0, scale=side)), (knee, Y, twist),
        (knee, X, spline(0, 0.004, 0.005, 0.012, 0.006, 0.002, scale=1.1)), (knee, Y, spline(0, -0.003, -0.002)),
    ]  # fmt: skip
    hip = {f"hip_flexion{s}": (-0.6, 2.1), f"hip_adduction{s}": (-0.9, 0.5), f"hip_rotation{s}": (-0.7, 0.7)}
    shoulder = {f"arm_flex{s}": (-1.6, 3.1), f"arm_add{s}": (-2.6, 1.5), f"arm_rot{s}": (-1.6, 1.6)}
    return "".join([
        ball(f"hip{s}", "pelvis", f"femur{s}", (-0.05, -0.08, 0.09 * side), hip, side),
        joint("Custom", f"walker_knee{s}", f"femur{s}", f"tibia{s}", (0, -0.42, 0), {knee: (0, 2.2)}, knee_axes),
        joint("Custom", f"patellofemoral{s}", f"femur{s}", f"patella{s}", (0.05, -0.42, 0), {beta: (-9, 9)},
              [(beta, Z, spline(0, -0.3, -0.7, -1.2)), ("", X, ZERO), ("", Y, ZERO), (beta, X, spline(0, -0.05))]),
        pin("ankle", "tibia", "talus", (0, -0.425, 0), "ankle_angle", (-0.9, 0.9), (0.15, -0.1, 0)),
        pin("subtalar", "talus", "calcn", (-0.05, -0.045, 0), "subtalar_angle", (-0.6, 0.6), (-1.7, 0.9, 1.8)),
        pin("mtp", "calcn", "toes", (0.18, 0, 0), "mtp_angle", (-0.5, 0.5), (0, 0.5, 0)),
        ball(f"acromial{s}", "torso", f"humerus{s}", (0, 0.38, 0.18 * side), shoulder, side),
        pin("elbow", "humerus", "ulna", (0, -0.29, 0), "elbow_flex", (0, 2.6), (0, 0.1, 0)),
        joint("Pin", f"radioulnar{s}", f"ulna{s}", f"radius{s}", (0, -0.01, 0.02 * side), {f"pro_sup{s}": (0, 2.1)},
              turned=(-1.55 * side, 0.05, 0)),
        joint("Weld", f"radius_hand{s}", f"radius{s}", f"hand{s}", (0, -0.25, 0), {}),
    ])  # fmt: skip


def model_text():
    root = dict.fromkeys(("pelvis_tilt", "pelvis_list", "pelvis_rotation"), (-1.57, 1.57))
    root |= {"pelvis_tx": (-5, 5), "pelvis_ty": (-1, 2), "pelvis_tz": (-3, 3)}
    back = dict.fromkeys(("lumbar_extension", "lumbar_bending", "lumbar_rotation"), (-1.5, 1.5))
    parts = ["femur", "tibia", "patella", "talus", "calcn", "toes", "humerus", "ulna", "radius", "hand"]
    bodies = "".join(
        f'<Body name="{name}"><mass>1</mass><inertia>1 1 1 0 0 0</inertia></Body>'
        for name in ["pelvis", "torso", *(f"{part}_{s}" for s in "rl" for part in parts)]
    )
    couplers = "".join(
        f'<CoordinateCouplerConstraint name="{s}"><coupled_coordinates_function>{SAME}</coupled_coordinates_function>'
        f"<independent_coordinate_names>knee_angle_{s}</independent_coordinate_names>"
        f"<dependent_coordinate_name>knee_angle_{s}_beta</dependent_coordinate_name></CoordinateCouplerConstraint>"
        for s in "rl"
    )
    points = "".join(
        f'<PathPoint name="{body}"><socket_parent_frame>/bodyset/{body}</socket_parent_frame>'
        "<location>0 0 0</location></PathPoint>"
        for body in ("pelvis", "patella_r", "calcn_r")
    )
    return f"""<?xml version="1.0" encoding="UTF-8" ?>
<OpenSimDocument Version="40000"><Model name="made_up">
<BodySet name="bodyset"><objects>{bodies}</objects></BodySet>
<JointSet name="jointset"><objects>
{ball("ground_pelvis", "ground", "pelvis", (0, 0, 0), root)}{ball("back", "pelvis", "torso", (-0.1, 0.08, 0), back)}
{limbs("_r", 1)}{limbs("_l", -1)}</objects></JointSet>
<ConstraintSet name="constraintset"><objects>{couplers}</objects></ConstraintSet>
<ForceSet name="forceset"><objects><Thelen2003Muscle name="cord"><GeometryPath><PathPointSet><objects>{points}
</objects></PathPointSet></GeometryPath></Thelen2003Muscle></objects></ForceSet>
</Model></OpenSimDocument>"""
