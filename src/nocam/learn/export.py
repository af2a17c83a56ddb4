"""From a network to a model file, and back."""

from __future__ import annotations

import base64
import io
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from nocam.body.skeleton import JOINT_NAMES, PARENTS, PROPORTIONS
from nocam.errors import NocamError
from nocam.files import atomic_write
from nocam.learn.recipe import Graph, Network, Recipe
from nocam.runtime.model import DESCRIPTION_KEY, FORMAT_VERSION, PART_PREFIX, Model

if TYPE_CHECKING:
    from nocam.files import PathLike

_PREFIX, _HALF = "network.", ".half"
_HALVE_ABOVE = 4096


class _Inference(nn.Module):
    def __init__(self, network: Network, method: str) -> None:
        super().__init__()
        self.network, self.method = network, method

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return getattr(self.network, self.method)(*inputs)


@contextmanager
def _plain_attention() -> Iterator[None]:
    """PyTorch's fused transformer layers have no ONNX form."""
    fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fused)


def export(network: Network, recipe: Recipe, path: PathLike, credits: list[str], training: dict[str, Any]) -> None:
    """Write the model file. Weights keep their PyTorch names, so the file can also start another training run."""
    graph = network.graph()
    model = _traced(network, "infer", graph)
    parts = {
        PART_PREFIX + name: base64.b64encode(_traced(network, name, part).SerializeToString()).decode()
        for name, part in graph.parts.items()
    }
    description = {
        "format_version": FORMAT_VERSION,
        "kind": recipe.kind,
        "recipe": {"name": recipe.name, "settings": asdict(recipe)},
        "skeleton": {"joint_names": JOINT_NAMES, "parents": PARENTS.tolist(), "proportions": PROPORTIONS.tolist()},
        "credits": credits,
        "training": training,
    }
    onnx.helper.set_model_props(model, {DESCRIPTION_KEY: json.dumps(description), **parts})
    with atomic_write(path) as file:
        file.write(model.SerializeToString())


def _traced(network: Network, method: str, graph: Graph) -> onnx.ModelProto:
    buffer = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad(), _plain_attention():
        # The tracing exporter is deprecated, but it alone keeps a recurrent layer as one operator of any length.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _Inference(network, method).eval(),
            tuple(graph.inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(graph.inputs),
            output_names=list(graph.outputs),
            dynamic_axes=graph.free_axes,
            opset_version=20,
            do_constant_folding=False,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    _store_as_half(model.graph)
    return model


def _store_as_half(graph: onnx.GraphProto) -> None:
    """Halve the file. ONNX Runtime turns the weights back into 32-bit numbers as it loads them."""
    for weights in graph.initializer:
        name = weights.name
        if weights.data_type == onnx.TensorProto.FLOAT and np.prod(weights.dims) > _HALVE_ABOVE:
            half = onnx.numpy_helper.to_array(weights).astype(np.float16)
            weights.CopyFrom(onnx.numpy_helper.from_array(half, name + _HALF))
            graph.node.insert(0, onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))


def load_weights(network: Network, model: Model) -> None:
    """Give `network` the weights in a model file. Parts that the file lacks stay as they are."""
    main = onnx.load(model.path, load_external_data=False)
    parts = [base64.b64decode(entry.value) for entry in main.metadata_props if entry.key.startswith(PART_PREFIX)]
    stored: dict[str, np.ndarray] = {}
    for graph in (each.graph for each in (main, *map(onnx.load_from_string, parts))):
        stored |= {each.name.removesuffix(_HALF): onnx.numpy_helper.to_array(each) for each in graph.initializer}
        # The exporter stores equal tensors once, and gives the others their names through an Identity.
        copies = [node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored]
        stored |= {node.output[0]: stored[node.input[0]] for node in copies}
    weights = {name.removeprefix(_PREFIX): torch.tensor(array) for name, array in stored.items()}
    try:
        lacking, spare = network.load_state_dict(weights, strict=False)
    except RuntimeError as error:
        raise NocamError(f"{model.path} holds a network of another size. Leave its size settings alone.") from error
    if lacking and any(name.endswith(".weight") for name in spare):
        raise NocamError(f"{model.path} holds a network of another design: it has no {lacking[0]}. Leave out --from.")
