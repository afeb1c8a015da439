"""What numatop's tests share."""

import json
import shlex

from machines import WORKLOADS

SOURCE = (WORKLOADS / "numa_user.c").read_text().splitlines()


def line_of(comment):
    number = next(n for n, text in enumerate(SOURCE, 1) if f"/* {comment} */" in text)
    return f"numa_user.c:{number}"


def start(program, variable, *arguments):
    """Shell text that starts the workload, waits until it is ready, and keeps its pid."""
    command = shlex.join(map(str, (program, *arguments)))
    return (f"said=$(mktemp); {command} >$said & {variable}=$!\n"
            "until [ -s $said ]; do sleep 0.05; done; rm $said\n")


def read_report(machine, name="report.json"):
    return json.loads((machine.scratch / name).read_text())


def row(rows, **wanted):
    """The one row with these values."""
    found = [each for each in rows if wanted.items() <= each.items()]
    assert len(found) == 1, (wanted, rows)
    return found[0]
