"""The one error and the one warning that users see."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class NocamError(ValueError):
    """Bad input. The message names the file, the place and the fix."""


class NocamWarning(UserWarning):
    """The result is usable, but the user should know something about it."""


def unknown(kind: str, name: str, valid: Iterable[str], guess: str | None = None) -> NocamError:
    """The error for a wrong name: the likeliest right one, then all of them."""
    names = list(valid)
    guess = guess or next(iter(difflib.get_close_matches(name, names, n=1)), None)
    hint = f' Did you mean "{guess}"?' if guess else ""
    return NocamError(f'Unknown {kind} "{name}".{hint} {kind.capitalize()}s: {", ".join(names)}.')


def install(*extras: str) -> str:
    """The sentence that tells how to get these extras."""
    return f'In the folder of nocam\'s source, run: pip install ".[{",".join(extras)}]"'
