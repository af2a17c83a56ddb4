"""A model file is an ONNX graph that carries its own description. Loading one runs no code."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.errors import NocamError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

    from nocam.files import PathLike

FORMAT_VERSION = 1
DESCRIPTION_KEY = "nocam"
PART_PREFIX = "nocam.part."
"""Under this and its name, the metadata hold each further graph, in Base64."""
MAX_BYTES = 1 << 30
SHIPPED = Path(__file__).parents[1] / "models"


@dataclass(frozen=True, eq=False)
class Model:
    path: Path
    description: dict[str, Any]
    """`format_version`, `kind`, `recipe`, `skeleton`, `credits` and `training`."""
    session: InferenceSession
    outputs: tuple[str, ...]
    _parts: dict[str, Model | None] = field(default_factory=dict, init=False)

    def run(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.outputs, self.session.run(self.outputs, inputs), strict=True))

    def initial(self, name: str = "state") -> np.ndarray:
        """Zeros in the shape of a carried input: a cold start."""
        return np.zeros(next(node.shape for node in self.session.get_inputs() if node.name == name), np.float32)

    def part(self, name: str) -> Model | None:
        """A further graph of the same file, if it has one of that name."""
        if name not in self._parts:
            stored = self.session.get_modelmeta().custom_metadata_map.get(PART_PREFIX + name)
            with _readable(self.path):
                session = None if stored is None else _session(base64.b64decode(stored))
            self._parts[name] = session and _model(self.path, self.description, session)
        return self._parts[name]


def model_path(model: PathLike | None, kind: str) -> Path:
    """A model file, the one in a training run's folder, or for None the shipped one of that kind."""
    path = SHIPPED / f"{kind}.onnx" if model is None else Path(model)
    path = path / "model.onnx" if path.is_dir() else path
    if not path.is_file():
        raise NocamError(f"{path}: no such model file. Give the model.onnx that `nocam train` wrote.")
    if path.stat().st_size > MAX_BYTES:
        raise NocamError(f"{path} is over {MAX_BYTES >> 30} GB, the limit for a model file.")
    return path


def load_model(model: Model | PathLike | None, kind: str, *other_kinds: str) -> Model:
    """The model to run, on one core. A kind names what goes in and comes out, such as "imu"."""
    if not isinstance(model, Model):
        path = model_path(model, kind)
        model = _load(path.resolve(), path.stat().st_mtime_ns)
    if (found := model.description.get("kind")) not in (kind, *other_kinds):
        raise NocamError(f'{model.path} is a model of the kind "{found}", and this input needs "{kind}".')
    return model


@lru_cache(maxsize=4)
def _load(path: Path, _modified: int) -> Model:
    with _readable(path):
        session = _session(path)
        description = json.loads(session.get_modelmeta().custom_metadata_map[DESCRIPTION_KEY])
        version = description["format_version"]
    if version != FORMAT_VERSION:
        raise NocamError(f"{path} has format version {version}; this nocam reads {FORMAT_VERSION}. Upgrade nocam.")
    return _model(path, description, session)


def _model(path: Path, description: dict[str, Any], session: InferenceSession) -> Model:
    return Model(path, description, session, tuple(node.name for node in session.get_outputs()))


def _session(graph: Path | bytes) -> InferenceSession:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise NocamError(f"{path} is not a nocam model file. Give the model.onnx that `nocam train` wrote.") from error
