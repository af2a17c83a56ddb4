"""Set up .venv in this checkout and run something in it. Needs nothing but Python.

python run.py demo       any nocam command
python run.py test       the tests; further arguments go to pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TESTED_TORCH = "torch==2.13.0"


def install(name: str, *requirements: str) -> None:
    """Install once for each state of pyproject.toml."""
    stamp = VENV / f"{name}-{hashlib.sha256((ROOT / 'pyproject.toml').read_bytes()).hexdigest()[:12]}"
    if stamp.exists():
        return
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    print(f"Installing into {VENV} ...", file=sys.stderr)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements]
    if subprocess.call(pip, cwd=ROOT):
        sys.exit("The installation failed; pip's message is above.")
    stamp.touch()


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        install("dev", TESTED_TORCH, "--editable", ".[dev]")
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # there is a process for each core already
        return subprocess.call([PYTHON, "-m", "pytest", "--numprocesses=auto", *arguments[1:]], cwd=ROOT)
    install("base", "--editable", ".")
    return subprocess.call([PYTHON, "-m", "nocam", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
