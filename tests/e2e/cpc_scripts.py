"""Runs several cpc probes on one target, and reads what they counted."""

import re


def count_of(probe):
    return int(probe.rsplit("-", 1)[1])


def total_events(machine, probes, command, *options, beside=""):
    """Each probe's events in the target, as its weighted firings times COUNT, and the result."""
    clauses = "".join(f"cpc:::{probe} /pid == $target/ {{ @p{i} = count(); }}\n"
                      for i, probe in enumerate(probes))
    prints = "".join(f'printa("p{i}=%@d\\n", @p{i}); ' for i in range(len(probes)))
    result = machine.trace(f"{clauses}{beside}\nEND {{ {prints}}}", "-q", *options,
                           "-c", command).check()
    periods = dict(re.findall(r"^p(\d+)=(\d+)$", result.stdout, re.MULTILINE))
    return [int(periods.get(str(i), 0)) * count_of(probe) for i, probe in enumerate(probes)], result


def statistics(result, probe):
    """The probe's row of -x cpcstats, by column."""
    rows = [line.split() for line in (result.stdout + result.stderr).splitlines()]
    header = next(row for row in rows if row[:1] == ["PROBE"])
    row = next(row for row in rows if len(row) == len(header) and row[0].endswith(probe))
    return {name: float(value) for name, value in zip(header[1:], row[1:])}


def notice(result, probe):
    """The probe's one line on standard error, or an empty string."""
    lines = [line for line in result.stderr.splitlines() if f"{probe}: " in line]
    assert len(lines) <= 1
    return "".join(lines)
