"""Start to exit of a script that counts the calls of many functions."""

import re
import tempfile
import time
from pathlib import Path
from statistics import median

from .results import print_table, ratio
from .tracers import Case, Failure, run

ROUNDS = 5
# bpftrace takes a minute over this many, so it runs once, and not at all on the larger program.
COMPARED = 500
COUNTS = (COMPARED, 5000)


def build(folder: Path, count: int) -> str:
    """A program that calls each of its functions once."""
    program = folder / f"functions{count}"
    source = program.with_suffix(".c")
    source.write_text("".join(f"int work{n}(int x) {{ return x + {n}; }}\n" for n in range(count))
                      + "int main(void) {" + "".join(f"work{n}(1);" for n in range(count)) + "}\n")
    run(["gcc", "-O0", "-o", str(program), str(source)])
    return str(program)


def seconds(command: list[str], count: int) -> float:
    start = time.perf_counter()
    output = run(command)
    elapsed = time.perf_counter() - start
    if re.findall(r"\d+", output) != [str(count)]:
        raise Failure(f"{command[0]} did not count {count} calls: {output}")
    return elapsed


def report() -> None:
    rows = [["", "cpctrace", "bpftrace", "ratio"]]
    with tempfile.TemporaryDirectory() as folder:
        for count in COUNTS:
            program = build(Path(folder), count)
            case = Case(f"{count} functions", "pid$target:a.out:work*:entry { @ = count(); }",
                        f"uprobe:{program}:work* {{ @ = count(); }}")
            our_command, their_command = case.commands([program])
            ours = median(seconds(our_command, count) for _ in range(ROUNDS))
            cells = ["-", "-"]
            if count == COMPARED:
                theirs = seconds(their_command, count)
                cells = [f"{theirs:.3f}", ratio(theirs, ours)]
            rows.append([case.name, f"{ours:.3f}", *cells])
    print_table(f"Start to exit, s (cpctrace: median of {ROUNDS}; bpftrace: one run)", rows)
