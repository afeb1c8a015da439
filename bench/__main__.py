import argparse
import os
import platform
import sys

from . import accuracy, counting, firing_cost, funcstat, functions, profiling, startup
from .tracers import BPFTRACE, CPCTRACE, Failure, run

BENCHMARKS = {"startup": startup.report, "cost": firing_cost.report, "accuracy": accuracy.report,
              "funcstat": funcstat.report,
              "functions": functions.report, "counting": counting.report,
              "profiling": profiling.report}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run")
    parser.add_argument("names", nargs="*", metavar="BENCHMARK", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    try:
        versions = [run([tracer.program, "-V"]).strip() for tracer in (CPCTRACE, BPFTRACE)]
        print(*versions, f"Linux {platform.release()}", platform.machine(),
              f"{os.cpu_count()} CPUs", sep=", ")
        for name in names:
            BENCHMARKS[name]()
    except Failure as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 1
    return 0


sys.exit(main())
