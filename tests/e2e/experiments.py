"""Collects and reads experiments, and writes them as docs/profiling.md describes the format."""

import csv
import io
import shutil
import struct
import zlib

from machines import WORKLOADS

EACH_FAULT = ("-h", "page_faults,1")
NOBODY = 65534
NO_SERVERS = ("env", "DEBUGINFOD_URLS=")
(RUN, EVENT, MODULE, LOCATION, STACK, SAMPLES, OBJECT, ACCESSES, FUNCTION, SOURCE, DESCRIPTION,
 NOTE, PROGRESS) = range(1, 14)


def profiled(machine):
    """A fresh copy: a source that git has touched since the cached build would not be shown."""
    copy = machine.scratch / "profiled"
    if not copy.exists():
        shutil.copy(machine.workload("profiled", "-fomit-frame-pointer"), copy)
    return copy


def line_of(comment):
    lines = (WORKLOADS / "profiled.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {comment} */" in line)


def line_name(function, comment):
    return f'{function}, line {line_of(comment)} in "profiled.c"'


def collect(machine, *arguments, name="run.er", **options):
    return machine.run(machine.cpctrace, "collect", "-o", name, *arguments, **options).check()


def report(machine, *arguments, name="run.er", environment=NO_SERVERS):
    """As whoever collected it: the scratch folder is shared, so root would refuse a user's."""
    path = machine.scratch / name
    return machine.run(*environment, machine.cpctrace, "report", *arguments, name,
                       root=not (path.exists() and path.stat().st_uid == NOBODY))


def rows(machine, *arguments, **options):
    text = report(machine, "--format=csv", *arguments, **options).check().stdout
    return list(csv.DictReader(io.StringIO(text)))


def column(machine, title, *arguments, **options):
    return {row["name"]: int(row[title]) for row in rows(machine, *arguments, **options)}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def record(kind, *values):
    return field(kind, b"".join(field(i, value) for i, value in enumerate(values, 1)))


def write_experiment(path, *records, version=1):
    plain = b"".join(records) + record(PROGRESS, 10**9, 1)
    packed = zlib.compress(plain)
    header = b"cpctrace experiment\n" + struct.pack("<III", version, len(packed), len(plain))
    path.write_bytes(header + packed)


def header(period):
    return record(RUN, "app", "lab", "x86_64", "6.1.0-lab") + record(EVENT, "dtlbm", 0, period)


def flat_profile(period, samples):
    """The records of an experiment with that many samples in each function."""
    records = [header(period), record(MODULE, 0, "app")]
    for i, (name, count) in enumerate(samples.items(), 1):
        records += [record(LOCATION, 1, 16 * i), record(STACK, 0, i),
                    record(SAMPLES, 0, i, period, count), record(FUNCTION, name, "app"),
                    record(DESCRIPTION, i, 1, 0, varint(i) + bytes(2))]
    return records
