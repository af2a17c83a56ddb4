"""Whether the optional dependencies are there."""

from __future__ import annotations

from importlib.util import find_spec

from nocam.errors import NocamError, install

_MODULES = {"train": ("torch", "accelerate", "onnx", "tensorboard"), "plots": ("matplotlib",)}


def need(*extras: str) -> None:
    """Stop before any work is done, and without importing anything."""
    if missing := [name for extra in extras for name in _MODULES[extra] if not find_spec(name)]:
        raise NocamError(f"This needs {', '.join(missing)}. {install(*extras)}")
