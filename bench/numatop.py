"""numatop on a crowded machine: the time to its first screen, and its use of a CPU.

Intel's NUMAtop runs only on CPUs that it knows, so top, which reads less, stands beside it.
"""

import mmap
import os
import pty
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from .results import interleave, print_table, share
from .tracers import CPCTRACE, Failure, run

PROCESSES, WAKING = 2000, 20
GIB = 8
SECONDS = 30


def fork(life: Callable[[], object]) -> None:
    if not os.fork():
        life()
        os._exit(0)


def nap_and_work() -> None:
    while True:
        time.sleep(0.5)
        sum(range(100_000))


def hold_memory(ready: int) -> None:
    """In small pages, which are the slowest to survey."""
    memory = mmap.mmap(-1, GIB << 30, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    for page in range(0, len(memory), mmap.PAGESIZE):
        memory[page] = 1
    os.write(ready, b".")
    # It goes on faulting, or one reading of its pages would do for good.
    while True:
        time.sleep(0.5)
        memory.madvise(mmap.MADV_DONTNEED, 0, 1 << 22)
        memory[:1 << 22] = bytes(1 << 22)


def populate() -> None:
    for _ in range(PROCESSES - WAKING - 1):
        os.posix_spawnp("sleep", ["sleep", "infinity"], os.environ)
    for _ in range(WAKING):
        fork(nap_and_work)
    said, ready = os.pipe()
    fork(lambda: hold_memory(ready))
    os.close(ready)
    os.read(said, 1)


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def watch(command: list[str], seconds: float) -> tuple[float, float, float]:
    """Seconds to the first list; and the share of a CPU since the start, and since that list."""
    screen, terminal = pty.openpty()
    start, shown, first, cpu_at_first = time.monotonic(), b"", 0.0, 0.0
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, start_new_session=True,
                          env={**os.environ, "TERM": "xterm"}) as process:
        while not first or time.monotonic() < start + first + seconds:
            if process.poll() is not None:
                raise Failure(f"{command[0]} ended early")
            if select.select([screen], [], [], 0.1)[0]:
                shown += os.read(screen, 65536)
            if not first and b"python3" in shown:
                first, cpu_at_first = time.monotonic() - start, cpu_seconds(process.pid)
        cpu = cpu_seconds(process.pid)
        process.send_signal(signal.SIGTERM)
    os.close(screen)
    os.close(terminal)
    return first, cpu / (first + seconds), (cpu - cpu_at_first) / seconds if seconds else 0


def measure() -> None:
    populate()
    commands = [[CPCTRACE.program, "numatop"], ["top", "-d", "5"]]
    firsts = [median(first for first, _, _ in samples)
              for samples in interleave(lambda command: watch(command, 0), commands, 5)]
    (_, *ours), (_, *theirs) = (watch(command, SECONDS) for command in commands)
    title = f"numatop with {PROCESSES:,} processes, of which {WAKING} wake and one has {GIB} GiB"
    print_table(title, [
        ["", "cpctrace", "top", "Of top"],
        ["First screen", *(f"{first:.2f} s" for first in firsts), share(firsts[0], firsts[1])],
        *([name, f"{mine:.2%}", f"{other:.2%}", share(mine, other)] for name, mine, other in zip(
            (f"Use of a CPU in the first {SECONDS} s", "The same, from the first screen on"),
            ours, theirs))])


def report() -> None:
    """In a pid namespace, so that it sees only its own processes, and they end with it."""
    print(run(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", sys.executable, "-B",
               "-m", __name__]), end="")


if __name__ == "__main__":
    measure()
