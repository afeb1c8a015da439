"""The host and the guest behind one interface. An object serves one test."""

import contextlib
import functools
import os
import platform
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from guest import cross
from guest.common import BUILD, CHECKOUT, Result, Timeout, check_output, digest, locked, read_output

WORKLOADS = CHECKOUT / "tests/workloads"
WORKLOAD_FLAGS = ("-O2", "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread",
                  "-fno-omit-frame-pointer")
# By its path, because the guest's shell prefers busybox's, which cannot change the user.
AS_NOBODY = ("/usr/bin/setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
TIMEOUT_SECONDS = 120


class Machine:
    """Subclasses supply arch, is_guest, is_root, cpctrace, compiler() and execute()."""

    def __init__(self, scratch):
        self.scratch = scratch

    def shell(self, line, stdin="", timeout=TIMEOUT_SECONDS):
        """Runs POSIX shell text in the scratch folder, with cpctrace on PATH.

        What it leaves running is killed. Raises Timeout if it does not finish.
        """
        result = self.execute(line, stdin, timeout)
        # pytest shows this when the test fails.
        print(f"$ {line}\n{result.stdout}{result.stderr}[status {result.status}]")
        return result

    def run(self, *argv, root=True, **options):
        """Runs a program with arguments; with root=False, as an ordinary user."""
        if self.is_root and not root:
            argv = AS_NOBODY + argv
        return self.shell("exec " + shlex.join(map(str, argv)), **options)

    def trace(self, script, *arguments, **options):
        return self.run(self.cpctrace, "-n", script, *arguments, **options)

    def workload(self, name, *flags):
        """The path of tests/workloads/NAME.c or NAME.cc, built for this machine."""
        cxx = (WORKLOADS / f"{name}.cc").exists()
        source = WORKLOADS / (f"{name}.cc" if cxx else f"{name}.c")
        command = [*self.compiler(cxx), *WORKLOAD_FLAGS, str(source), *map(str, flags)]
        inputs = [path.read_text() for path in (source, *sorted(WORKLOADS.glob("*.h")))]
        program = BUILD / "workloads" / digest(command + inputs) / name
        with locked(program.parent):
            if not program.exists():
                check_output(*command, "-o", program)
        return program

    def go_workload(self, source):
        """Builds a file of tests/workloads into the scratch folder."""
        if not shutil.which("go"):
            pytest.skip("the Go compiler is not installed")
        program = self.scratch / Path(source).stem
        check_output("env", f"GOARCH={'arm64' if self.arch == 'aarch64' else 'amd64'}",
                     "go", "build", "-o", program, WORKLOADS / source)
        return program


class Host(Machine):
    arch = platform.machine()
    is_guest = False
    is_root = os.geteuid() == 0
    cpctrace = BUILD / "cpctrace"

    def compiler(self, cxx):
        return ["g++" if cxx else "gcc"]

    def execute(self, line, stdin, timeout):
        # Files, not pipes: a child that is left running would keep a pipe open.
        with tempfile.TemporaryDirectory() as folder:
            source, *sinks = (Path(folder, name) for name in ("stdin", "stdout", "stderr"))
            source.write_text(stdin)
            with open(source) as given, open(sinks[0], "w") as out, open(sinks[1], "w") as err:
                process = subprocess.Popen(
                    ["sh", "-c", line], cwd=self.scratch, stdin=given, stdout=out, stderr=err,
                    env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"},
                    start_new_session=True)
            try:
                status = process.wait(timeout)
            except subprocess.TimeoutExpired:
                raise Timeout(line, timeout, "".join(map(read_output, sinks))) from None
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            return Result(status if status >= 0 else 128 - status, *map(read_output, sinks))

    @functools.cached_property
    def has_pmu(self):
        return self.run(self.workload("has_pmu")).check().number("has_pmu") == 1


class Guest(Machine):
    arch = "aarch64"
    is_guest = True
    is_root = True
    has_pmu = True
    cpctrace = cross.FOLDER / "cpctrace"

    def __init__(self, scratch, qemu):
        super().__init__(scratch)
        self.qemu = qemu
        self.kernel = qemu.series
        self.changed = False

    def compiler(self, cxx):
        return cross.compiler(cxx)

    def execute(self, line, stdin, timeout):
        return self.qemu.run(line, self.scratch, stdin, timeout)

    def configure(self, line):
        """Runs shell text that changes the guest's settings. The next test gets a fresh boot."""
        self.changed = True
        self.shell(line).check()

    def use_overflow_workaround(self):
        """For tests that need every overflow of the instruction counter."""
        self.configure("overflow-workaround on")

    def use_default_settings(self):
        """Restores the kernel's own limits on sampling."""
        self.configure("overflow-workaround off")
