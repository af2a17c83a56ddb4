"""Following a page of docs/guides to the letter, so that the commands that you read there are the ones that run."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

GUIDES = Path(__file__).resolve().parents[1] / "docs" / "guides"


def enter_new_folder(name):
    """The one named on the command line, or else `nocam-examples/<name>`."""
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path("nocam-examples", name)
    if folder.exists():
        sys.exit(f"{folder} exists. Delete it, or name a new folder: python {sys.argv[0]} FOLDER")
    folder.mkdir(parents=True)
    os.chdir(folder)
    print(f"Working in {Path.cwd()}")


def follow(name, changes=None, listener=None):
    """Run each `sh` block of the guide, and save each `toml` block under the name in its first line.

    `changes` maps words of the commands to what stands in for them here. `listener` gets each line of the output.
    """
    blocks = re.findall(r"^```(sh|toml)\n(.*?)^```", (GUIDES / f"{name}.md").read_text("utf-8"), re.M | re.S)
    for old, new in (changes or {}).items():
        if not any(old in text for _, text in blocks):
            sys.exit(f'The guide no longer says "{old}".')
        blocks = [(kind, text.replace(old, new)) for kind, text in blocks]
    for kind, text in blocks:
        if kind == "toml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text, "utf-8")
        else:
            for command in text.splitlines():
                run(shlex.split(command, comments=True), listener)


def run(words, listener):
    print(f"\n$ {shlex.join(words)}", flush=True)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-X", "utf8", "-m", *words], encoding="utf-8", **streams) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            if listener:
                listener(line)
    if process.returncode:
        sys.exit(f"That failed, with status {process.returncode}.")


def expect(holds, finding):
    print(f"{'OK' if holds else 'WRONG'}: {finding}")
    if not holds:
        sys.exit(1)
