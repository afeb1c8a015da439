import argparse
import os
import platform
import sys
import time

from . import (accuracy, counting, firing_cost, funcstat, functions, memory, numatop, profiling,
               real_programs, records, startup)
from .tracers import BPFTRACE, CPCTRACE, Failure, run

# In the order of docs/performance.md.
BENCHMARKS = {
    "cost": firing_cost.report,
    "providers": firing_cost.report_providers,
    "records": records.report,
    "accuracy": accuracy.report,
    "programs": real_programs.report,
    "memory": memory.report,
    "startup": startup.report,
    "functions": functions.report,
    "questions": startup.report_questions,
    "funcstat": funcstat.report,
    "profiling": profiling.report,
    "counting": counting.report,
    "numatop": numatop.report,
}
ON_REQUEST = {"memory-10m": memory.report_ten_minutes}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run")
    known = BENCHMARKS | ON_REQUEST
    parser.add_argument("names", nargs="*", metavar="BENCHMARK", help=", ".join(known))
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - set(known):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    try:
        versions = [run([tracer.program, "-V"]).strip() for tracer in (CPCTRACE, BPFTRACE)]
        print(*versions, f"Linux {platform.release()}", platform.machine(),
              f"{os.cpu_count()} CPUs", sep=", ")
        for name in names:
            start = time.monotonic()
            known[name]()
            print(f"\n({name}: {time.monotonic() - start:.0f} s)", flush=True)
    except Failure as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 1
    return 0


sys.exit(main())
