"""OpenSim's XML documents, within limits of size and depth, and without entities."""

from __future__ import annotations

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.archive import read_small

MOST_MEGABYTES, MOST_LEVELS = 32, 64


def read_document(path: PathLike, expected: str) -> Element:
    """The root element. `expected` says what the file should be, for messages."""
    builder, depth = TreeBuilder(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > MOST_LEVELS:
            raise NocamError(f"{path} is nested more than {MOST_LEVELS} levels deep. Expected {expected}.")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def doctype(*_: object) -> None:
        raise NocamError(f"{path} has a DOCTYPE, which OpenSim's files never have. Expected {expected}.")

    # ElementTree's own parser knows namespaces, and so rejects OpenSim's tags such as <HuntCrossleyForce::Set>.
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, doctype
    try:
        parser.Parse(read_small(path, MOST_MEGABYTES, expected), True)
    except NocamError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise NocamError(f"{path} is not whole XML ({error}). Expected {expected}.") from error
    return builder.close()
