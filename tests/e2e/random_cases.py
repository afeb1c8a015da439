"""What the property tests share. CPCTRACE_SEED is the first seed, and CPCTRACE_CASES how many."""

import os

import pytest


def seeded(on_host, in_guests):
    """Gives a test `machine` and `seed`, for so many cases by default. Its name shows the seed."""
    first = int(os.environ.get("CPCTRACE_SEED", 1))
    counts = {"host": on_host, "6.1": in_guests, "6.12": in_guests}
    cases = [(machine, first + number) for machine, count in counts.items()
             for number in range(int(os.environ.get("CPCTRACE_CASES", count)))]
    return pytest.mark.parametrize("machine, seed", cases, indirect=["machine"])


def run_case(machine, script, *arguments):
    """pytest shows the script if the test fails."""
    print(script)
    (machine.scratch / "case.d").write_text(script)
    return machine.run(machine.cpctrace, "-s", "case.d", *arguments).check()
