"""Start to exit of a script that counts the calls of many functions."""

import re
from statistics import median

from .programs import scratch
from .results import interleave, print_table, share, timed
from .tracers import Case, Failure, run

ROUNDS = 5
# bpftrace takes an eighth of a second for each, so it runs once, and only on this many.
COMPARED = 50
COUNTS = (COMPARED, 500, 5000)


def build(count: int) -> str:
    """A program that calls each of its functions once."""
    program = scratch() / f"functions{count}"
    source = program.with_suffix(".c")
    source.write_text("".join(f"int work{n}(int x) {{ return x + {n}; }}\n" for n in range(count))
                      + "int main(void) {" + "".join(f"work{n}(1);" for n in range(count)) + "}\n")
    run(["gcc", "-O0", "-o", str(program), str(source)])
    return str(program)


def seconds(command: list[str], count: int, rounds: int) -> float:
    samples = interleave(timed, [command], rounds)[0]
    for sample in samples:
        if re.findall(r"\d+", sample.output) != [str(count)]:
            raise Failure(f"{command[0]} did not count {count} calls: {sample.output}")
    return median(sample.seconds for sample in samples)


def report() -> None:
    rows = [["Entry probes", "cpctrace", "bpftrace", "Of bpftrace"]]
    for count in COUNTS:
        program = build(count)
        case = Case(f"{count:,} functions", "pid$target:a.out:work*:entry { @ = count(); }",
                    f"uprobe:{program}:work* {{ @ = count(); }}")
        our_command, their_command = case.commands([program])
        ours = seconds(our_command, count, ROUNDS)
        cells = ["not run", "-"]
        if count == COMPARED:
            theirs = seconds(their_command, count, 1)
            cells = [f"{theirs:.3f}", share(ours, theirs)]
        rows.append([case.name, f"{ours:.3f}", *cells])
    print_table(f"Start to exit, s (cpctrace: median of {ROUNDS}; bpftrace: one run)", rows)
