"""A short run of each command and provider, with its known answer, for tests that get in its way.

Each writes its result to the file `out`.
"""

import json
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from typing import Callable

from experiments import column, flat_profile, write_experiment

IS_EXHAUSTIVE = bool(os.environ.get("CPCTRACE_EXHAUSTIVE"))
EARLIER = "earlier\n"


@dataclass
class Job:
    arguments: str
    is_right: Callable  # takes the machine and the text of `out`
    has_earlier_file: bool = True
    root: bool = True


def script(clauses, command, answer):
    text = shlex.quote(clauses + ' END { printa("answer=%@d\\n", @); }')
    return Job(f"-q -o out -c '{command}' -n {text}",
               lambda _, out: int(re.search(r"answer=(\d+)", out)[1]) in answer)


def table(arguments, is_right, **options):
    name, _, rest = arguments.partition(" ")
    return Job(f"{name} --format=json -o out {rest}",
               lambda _, out: is_right(json.loads(out)), **options)


def has_faults(machine, _):
    return column(machine, "page_faults.incl", name="out")["touch_pages"] == 20


def has_function(result):
    row = next(row for row in result["functions"] if row["function"] == "touch_pages")
    return (row["calls"], row["page-faults.excl"]) == (1, 20)


def has_rows(result):
    return any(rows for name, rows in result.items() if name != "notes")


TOUCH = "./touch_pages 20"
LOOP = "./getppid_loop calls 50"
OURS = "/pid == $target/"
EACH_FAULT = "cpc:::page_faults-user-1"
FUNCSTAT = "funcstat -e page-faults -f touch_pages --"
JOBS = {
    "syscall": script(f"syscall::getppid:entry {OURS} {{ @ = count(); }}", LOOP, [50]),
    "self": script(f"""syscall::getppid:entry {OURS} {{ self->in = 1; seen[tid] = 1; }}
        syscall::getppid:return /self->in && seen[tid]/ {{ @ = count(); self->in = 0; }}""",
                   LOOP, [50]),
    "cpc": Job(f"""-q -o out -c '{TOUCH}' -n '{EACH_FAULT} {OURS} {{ @[ufunc(arg1)] = count(); }}
        END {{ printa("%A=%@d\\n", @); }}'""", lambda _, out: "`touch_pages=20\n" in out),
    "ustack": Job(f"""-q -o out -c '{LOOP}' -n '
        syscall::getppid:entry {OURS} {{ @[ustack()] = count(); }}'""",
                  lambda _, out: re.search(r"`getppid\+.*`main\+.*`_start\+\S+\s+50\n", out, re.S)),
    "stack": Job(f"""-q -o out -c true -n 'proc:::exit {OURS} {{ stack(); }}'""",
                 lambda _, out: "`do_exit" in out),
    "profile": script("profile-997 { n++; } tick-5ms { @ = count(); exit(0); }", "sleep 60", [1]),
    "pid": script("pid$target::touch_pages:entry, pid$target::touch_pages:return { @ = count(); }",
                  TOUCH, [2]),
    "cpcread": script("""pid$target::touch_pages:entry { self->n = cpcread("page_faults-user"); }
        pid$target::touch_pages:return { @ = sum(cpcread("page_faults-user") - self->n); }""",
                      TOUCH, [20]),
    "usdt": script("shop$target:::twice { @ = sum(arg0); }", "./marked", [3]),
    "proc": script(f"proc:::exit, sched:::off-cpu {OURS} {{ @ = max(1); }}", "true", [1]),
    "sdt": script(f"sdt:::sched_process_exit {OURS} {{ @ = count(); }}", "true", [1]),
    "funcstat": table(f"{FUNCSTAT} {TOUCH}", has_function),
    "funcstat-probes": table(f"{FUNCSTAT} ./static 20", has_function),
    "collect": Job(f"collect -o out -p on -h page_faults,1 {TOUCH}", has_faults, False),
    "collect-user": Job(f"collect -o out -h page_faults,1 {TOUCH}", has_faults, False, False),
    "report": table("report given.er", lambda result: result["functions"][1]["name"] == "scan"),
    "export": Job("report --format=folded -o out given.er", lambda _, out: out == "scan 7\n"),
    "cpustat": table("cpustat -c page_faults 0.01 2", has_rows),
    "prometheus": Job("cpustat -c page_faults --format=prometheus -o out 0.01 2",
                      lambda _, out: "page_faults" in out),
    "cputrack": table(f"cputrack -c page_faults {TOUCH}", has_rows),
    "trapstat": table("trapstat 0.01 1", has_rows),
    "numatop": table(f"numatop {TOUCH}", has_rows),
    "events": table("events", has_rows),
    "doctor": table("doctor", has_rows),
}

# These need a PMU, or a kernel that is not locked down.
GUEST_JOBS = {
    "fbt": script(f"fbt::do_exit:entry {OURS} {{ @ = count(); }}", "true", [1]),
    "cpc-hardware": script("""cpc:::instructions-all-100003 { n++; }
        tick-5ms { @ = max(1); exit(0); }""", "sleep 60", [1]),
    "funcstat-hardware": table(f"funcstat -e instructions,cycles -f touch_pages -- {TOUCH}",
                               lambda result: result["functions"][0]["instructions.excl"] > 20),
    "cpustat-hardware": table("cpustat -c instructions,cycles 0.01 1", has_rows),
}


def equip(machine):
    """Puts what the jobs need in the scratch folder."""
    for name in ("touch_pages", "getppid_loop", "marked"):
        shutil.copy(machine.workload(name), machine.scratch)
    shutil.copy(machine.workload("touch_pages", "-static"), machine.scratch / "static")
    write_experiment(machine.scratch / "given.er", *flat_profile(1, {"scan": 7}))
