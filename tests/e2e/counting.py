"""Running the counting commands, and the tools that check them."""

import csv
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from guest.common import check_output, locked
from guest.debian import CACHE


def rows(result, event=None):
    """The rows of a successful run's CSV, or those whose `event` is that."""
    table = list(csv.DictReader(result.check().stdout.splitlines()))
    return [row for row in table if event is None or row["event"] == event]


def count(machine, command, *arguments, **options):
    return machine.run(machine.cpctrace, command, "--format=csv", *arguments, **options)


def perf_stat(machine, events, *arguments):
    """What `perf stat` counts for each event."""
    if not machine.is_guest and subprocess.run("perf --version", shell=True).returncode:
        pytest.skip("perf is not installed")
    errors = machine.run("perf", "stat", "-x,", "-e", ",".join(events), *arguments).check().stderr
    counts = [float(number) for number in re.findall(r"^([\d.]+),", errors, re.M)]
    assert len(counts) == len(events)
    return counts


def promtool():
    """Unpacked and not installed, because Debian 12's package would start a Prometheus server."""
    if installed := shutil.which("promtool"):
        return installed
    program = CACHE / "promtool" / "promtool"
    with locked(program.parent), tempfile.TemporaryDirectory(dir=program.parent) as folder:
        for package in ("promtool", "prometheus"):
            if not program.exists() and shutil.which("apt-get") and not subprocess.run(
                    ["apt-get", "-qq", "download", package], cwd=folder).returncode:
                check_output("dpkg-deb", "-x", *Path(folder).glob("*.deb"), folder)
                Path(folder, "usr/bin/promtool").rename(program)
    if not program.exists():
        pytest.skip("promtool is not installed, and apt cannot supply it")
    return program
