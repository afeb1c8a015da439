"""Boots the guest and runs shell commands in it. The other end is the script `init`."""

import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from . import cross, debian
from .common import CHECKOUT, LabError, Result, Timeout, check_output, read_output

HERE = Path(__file__).resolve().parent
BOOT_SECONDS = 120
READY = re.compile(rb"@@ready (\d+)@@")


def build_initramfs(kernel, folder):
    root = folder / "initramfs"
    shutil.copytree(kernel / "modules", root / "modules")
    (root / "bin").mkdir()
    (root / "checkout-path").write_text(str(CHECKOUT))
    shutil.copy(HERE / "init", root)
    shutil.copy(HERE / "overflow-workaround", root / "bin")
    shutil.copy(debian.sysroot() / "bin/busybox", root / "bin")
    check_output(*cross.compiler(), HERE / "pacemaker.c", "-o", root / "bin/pacemaker")
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    archive = folder / "initramfs.cpio"
    check_output("cpio", "-o", "-Hnewc", "-R0:0", "-O", archive, input=names, cwd=root)
    return archive


def share(tag, path, extra=""):
    path = str(path).replace(",", ",,")
    return ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,multidevs=remap"
            + extra]


def node_options(nodes):
    """One CPU and 512 MB to each node."""
    if nodes == 1:
        return []
    options = ["-smp", str(nodes), "-m", f"{512 * nodes}M"]
    for node in range(nodes):
        options += ["-object", f"memory-backend-ram,id=m{node},size=512M",
                    "-numa", f"node,nodeid={node},cpus={node},memdev=m{node}"]
    return options


class Qemu:
    """One guest. It boots at the first command, and again after one that did not finish."""

    def __init__(self, series, nodes=1):
        self.series = series
        self.kernel = debian.kernel(series)
        self.nodes = nodes
        self.process = None
        self.folder = tempfile.TemporaryDirectory(prefix="cpctrace-guest-")
        self.jobs = Path(self.folder.name, "jobs")
        self.jobs.mkdir()
        self.job = None
        self.initramfs = build_initramfs(self.kernel, Path(self.folder.name))

    def run(self, command, cwd, stdin="", timeout=None):
        # New files each time: a process that is still dying keeps the guest's view of the old ones.
        self.job = Path(tempfile.mkdtemp(dir=self.jobs))
        try:
            if not self.process:
                self.boot()
            (self.job / "command").write_text(f"cd {shlex.quote(str(cwd))} || exit\n{command}\n")
            (self.job / "stdin").write_text(stdin)
            self.process.send_signal(signal.SIGCONT)
            self.process.stdin.write(f"{self.job.name}\n".encode())
            status = self.await_status(command, timeout)
            # An idle guest skips ahead to its next timer for ever, which takes a whole host CPU.
            self.process.send_signal(signal.SIGSTOP)
        except BaseException:
            self.power_off()
            raise
        return Result(status, *self.output())

    def close(self):
        self.power_off()
        self.folder.cleanup()

    def boot(self):
        self.process = subprocess.Popen([
            # A stopped QEMU would otherwise outlive a harness that is killed.
            "setpriv", "--pdeathsig", "KILL",
            "qemu-system-aarch64", "-accel", "tcg,thread=single", "-M", "virt,gic-version=3",
            "-cpu", "neoverse-n1", "-m", "1G", "-icount", "shift=0,sleep=off", "-nic", "none",
            "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", self.kernel / "vmlinuz", "-initrd", self.initramfs,
            "-append", "console=ttyAMA0 quiet panic=-1 cryptomgr.notests",
            *share("usr", debian.sysroot() / "usr", ",readonly=on"),
            *share("jobs", self.jobs), *share("checkout", CHECKOUT), *node_options(self.nodes),
        ], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0)
        self.await_status("booting the guest", BOOT_SECONDS)

    def power_off(self):
        if self.process:
            with self.process:
                self.process.kill()
            self.process = None

    def await_status(self, command, timeout):
        start = time.monotonic()
        console = b""
        while not (ready := READY.search(console)):
            left = None if timeout is None else start + timeout - time.monotonic()
            if (left is not None and left <= 0) or \
                    not select.select([self.process.stdout], [], [], left)[0]:
                raise Timeout(command, timeout, self.last_words(console))
            if not (more := os.read(self.process.stdout.fileno(), 65536)):
                raise LabError(f"the guest died: {command}\n{self.last_words(console)}")
            console += more
        return int(ready[1])

    def output(self):
        return [read_output(self.job / name) for name in ("stdout", "stderr")]

    def last_words(self, console):
        return "".join(self.output()) + console.decode(errors="replace")
