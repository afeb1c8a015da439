"""collect and report on real programs at 1 kHz, beside perf with DWARF stacks, and gprofng."""

import dataclasses
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from .results import print_table
from .tracers import CPCTRACE, run

ROUNDS = 5
CXX_SOURCE = """#include <regex>
bool has(const std::string &text) { return std::regex_search(text, std::regex("a+b")); }
"""
PYTHON_SOURCE = """import ast, json, re, sys, typing
text = open(typing.__file__).read()
for _ in range(int(sys.argv[1])):
    json.loads(json.dumps(sorted(re.findall(r"\\w+", ast.dump(ast.parse(text))))))
"""
# Debian's python3 jumps from main to this.
MAIN = re.compile(r"(^|[;\s])(main|Py_BytesMain)[;\s]")
# The target times itself, since each profiler takes its own time to start and to finish.
TIMED = ("/bin/bash", "-c", 'TIMEFORMAT="took %3R %3U %3S"; { time "$@"; } 2>&1', "bash")


def our_share(data: str) -> float:
    lines = run([CPCTRACE.program, "report", "--format=folded", data]).splitlines()
    stacks = [(bool(MAIN.search(line)), int(line.rsplit(" ", 1)[1])) for line in lines]
    return sum(count for reaches, count in stacks if reaches) / sum(count for _, count in stacks)


def perf_share(data: str) -> float:
    text = run(["perf", "script", "-i", data, "--no-inline", "-F", "ip,sym"])
    stacks = [stack + "\n" for stack in text.split("\n\n") if stack.strip()]
    return sum(bool(MAIN.search(stack)) for stack in stacks) / len(stacks)


@dataclasses.dataclass(frozen=True)
class Profiler:
    name: str
    record: tuple[str, ...]  # the name of its data and the target follow
    report: tuple[str, ...]
    share_reaching_main: Callable[[str], float] | None


OURS = Profiler("cpctrace", (CPCTRACE.program, "collect", "-p", "1", "-o"),
                (CPCTRACE.program, "report"), our_share)
PROFILERS = (
    OURS,
    Profiler("perf", ("perf", "record", "-N", "-F", "1000", "--call-graph", "dwarf", "-o"),
             ("perf", "report", "--stdio", "--no-inline", "-g", "none", "-i"), perf_share),
    Profiler("gprofng", ("gprofng", "collect", "app", "-p", "1", "-o"),
             ("gprofng", "display", "text", "-functions"), None),
)


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    run(command)
    return time.perf_counter() - start


def target_seconds(prefix: list[str], target: list[str]) -> list[float]:
    """Elapsed time, and CPU time."""
    elapsed, user, system = map(float, run([*prefix, *TIMED, *target]).split("took")[1].split()[:3])
    return [elapsed, user + system]


def measure(profiler: Profiler, target: list[str], folder: Path) -> list[float]:
    """The target's times, the whole recording's, the report's, megabytes, and stacks to main."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    data = str(folder / "run.er")
    start = time.perf_counter()
    inside = target_seconds([*profiler.record, data], target)
    whole = time.perf_counter() - start
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    share = profiler.share_reaching_main
    return [*inside, whole, seconds([*profiler.report, data]), size / 1e6,
            100 * share(data) if share else float("nan")]


def row_of(name: str, samples: list[list[float]]) -> list[str]:
    return [name, *(f"{median(column):.3f}".replace("nan", "-") for column in zip(*samples))]


def report() -> None:
    titles = ["", "target s", "its CPU s", "record s", "report s", "MB", "% to main"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "search.cc").write_text(CXX_SOURCE)
        (folder / "parse.py").write_text(PYTHON_SOURCE)
        python = ["/usr/bin/python3", f"{folder}/parse.py"]
        targets = {"g++ -O2": ["g++", "-O2", "-c", f"{folder}/search.cc", "-o", "/dev/null"],
                   "CPython": [*python, "30"]}
        for title, target in targets.items():
            turns = [[target_seconds([], target),
                      *(measure(profiler, target, folder / "data") for profiler in PROFILERS)]
                     for _ in range(ROUNDS)]
            names = ["alone", *(profiler.name for profiler in PROFILERS)]
            print_table(f"{title} at 1 kHz (median of {ROUNDS})",
                        [titles, *((row_of(name, list(samples)) + ["-"] * 4)[:len(titles)]
                                   for name, samples in zip(names, zip(*turns)))])
        print_table("cpctrace on ten times the samples",
                    [titles, *(row_of(f"CPython, {count} rounds",
                                      [measure(OURS, [*python, count], folder / "data")])
                               for count in ("30", "300"))])
