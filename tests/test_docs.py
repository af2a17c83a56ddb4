"""The manual's links lead somewhere, and its commands have the options that it names."""

import re
from pathlib import Path

import pytest
import typer

from nocam.cli import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def links(page):
    """The file and the anchor of each link within the project."""
    targets = re.findall(r"\]\((?!https?:)([^)\s]*?)(?:#([^)\s]*))?\)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in targets]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_and_anchors_resolve(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_links_every_page():
    assert {page for page in PAGES if page.parent != ROOT} <= {path for path, _ in links(ROOT / "README.md")}


@each_page
def test_scripts_that_are_named_exist(page):
    names = re.findall(r"\b(?:benchmarks|examples|tests)/[\w/]+\.py", page.read_text("utf-8"))
    assert not [name for name in names if not (ROOT / name).exists()]


@each_page
def test_commands_and_their_options_exist(page):
    top = typer.main.get_command(app)
    # A command begins a code span, an indented line, or a line that has an option.
    for line in re.findall(r"(?:`|^ {4}|^(?=.* -))(nocam [a-z][^`\n]*)", page.read_text("utf-8"), re.M):
        command, words = top, line.split()[1:]
        while words and hasattr(command, "commands"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)} | {"--help"}
        assert {word for word in words if re.fullmatch(r"--?[a-z][a-z-]*", word)} <= known, line
