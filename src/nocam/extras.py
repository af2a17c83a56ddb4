"""The optional dependencies, and how to get them."""

from __future__ import annotations

from importlib.util import find_spec

from nocam.errors import NocamError

_MODULES = {"train": ("torch", "accelerate", "onnx", "tensorboard"), "plots": ("matplotlib",)}


def how_to_install(*extras: str) -> str:
    return f'In the folder of nocam\'s source, run: pip install ".[{",".join(extras)}]"'


def need(*extras: str) -> None:
    """Stop before any work is done, and without importing anything."""
    if missing := [name for extra in extras for name in _MODULES[extra] if not find_spec(name)]:
        raise NocamError(f"This needs {', '.join(missing)}. {how_to_install(*extras)}")
