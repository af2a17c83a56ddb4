"""The speed of every command and Python entry point, as one Markdown table. docs/speed.md gives the method.

python -m benchmarks [WORD ...]
"""

import argparse
import contextlib
import sys
import tempfile

from benchmarks.speed import measure
from benchmarks.speed.rows import ROWS, Row

HEADER = """| Job | Small; large input | Small | MB | Large | MB | Baseline | Times as fast |
|---|---|--:|--:|--:|--:|---|--:|"""


def rounded(number: float) -> str:
    return f"{float(f'{number:.3g}' if number >= 10 else f'{number:.2g}'):,g}"


def duration(seconds: float) -> str:
    return f"{rounded(seconds)} s" if seconds >= 0.1 else f"{rounded(seconds * 1e3)} ms"


def cells(row: Row) -> list[str]:
    found, ratios, baseline = [], [], row.baseline()
    for size in row.sizes:
        taken = row.run(size)
        tail = f" ({rounded(taken.tail * 1e3)})" if taken.tail else ""
        found += [duration(taken.seconds) + tail, f"{taken.megabytes:.0f}"]
        ratios.append(rounded(baseline.seconds(size) / taken.seconds))
    return [*found, *[""] * (4 - len(found)), baseline.name, "; ".join(ratios)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", metavar="WORD", help="Only the jobs with any of these in their name.")
    parser.add_argument("--processor-time", action="store_true", help="For a busy machine, in place of the wall clock.")
    options = parser.parse_args()
    words = [word.lower() for word in options.words or [""]]
    if not (rows := [row for row in ROWS if any(word in row.job.lower().replace("`", "") for word in words)]):
        parser.error("No job has that in its name. Jobs:\n" + "\n".join(row.job for row in ROWS))
    failed = False
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        measure.set_up(options.processor_time)
        print(HEADER)
        for row in rows:
            try:
                found = cells(row)
            except measure.NotRunError as reason:
                failed |= isinstance(reason, measure.FailedError)
                found = [""] * 4 + [str(reason), ""]
            print("|", " | ".join([row.job, row.inputs, *found]), "|", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
