"""Fixtures that give a test its machine. docs/testing.md describes them."""

import contextlib
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from guest import cross
from guest.common import BUILD, CHECKOUT, LabError, Unavailable, check_output, locked
from guest.debian import KERNELS
from guest.qemu import Qemu
from machines import Guest, Host

MACHINES = ("host", *KERNELS)
MACHINE_FIXTURES = ("machine", "pmu_machine", "guest", "numa_guest")
MISSED_FAULTS = re.compile(r"page_faults\S*: \d+ of \d+ periods .* repaired")

# A background job inherits an ignored SIGINT, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


def machine_of(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return next((parameters[name] for name in MACHINE_FIXTURES if name in parameters), "host")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Lets -m choose a machine."""
    for item in items:
        item.add_marker(machine_of(item))


def pytest_runtest_protocol(item, nextitem):
    """Runs a test once more if it failed on the host after cpctrace reported missed faults.

    Some hosts run no BPF program for some of their processes. Such a process's fault is credited
    to the next firing, which may be the workload's, and then the test has no known answer.
    """
    if machine_of(item) != "host":
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    if any(report.failed and MISSED_FAULTS.search(report.capstdout) for report in reports):
        item.warn(pytest.PytestWarning("run again, since the kernel skipped a fault's firing"))
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@contextlib.contextmanager
def preparing():
    """Skips what this host cannot provide. A failed build is reported once, and ends the run."""
    try:
        yield
    except LabError as error:
        # CI must not pass by skipping every guest.
        if isinstance(error, Unavailable) and not os.environ.get("CPCTRACE_REQUIRE_GUESTS"):
            pytest.skip(str(error))
        pytest.exit(str(error), returncode=1)


@pytest.fixture(scope="session")
def host_build():
    with preparing(), locked(BUILD):
        check_output("make", "-C", CHECKOUT)


@pytest.fixture(scope="session")
def emulators():
    """The running guests, by kernel and number of nodes."""
    with preparing():
        cross.cpctrace()
    started = {}
    yield started
    for qemu in started.values():
        qemu.close()


@pytest.fixture
def scratch():
    """An empty folder, at the same path on the host and in the guest."""
    (BUILD / "scratch").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=BUILD / "scratch"))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


@contextlib.contextmanager
def lend_guest(request, nodes=1):
    emulators = request.getfixturevalue("emulators")
    key = (request.param, nodes)
    if key not in emulators:
        with preparing():
            emulators[key] = Qemu(*key)
    guest = Guest(request.getfixturevalue("scratch"), emulators[key])
    yield guest
    if guest.changed:
        guest.qemu.power_off()


def lend_machine(request):
    if request.param == "host":
        return contextlib.nullcontext(request.getfixturevalue("host"))
    return lend_guest(request)


@pytest.fixture
def host(request, scratch, host_build):
    if not Host.is_root and not request.node.get_closest_marker("no_root"):
        pytest.skip("tracing on the host needs root")
    return Host(scratch)


@pytest.fixture(params=KERNELS)
def guest(request):
    with lend_guest(request) as lent:
        yield lent


@pytest.fixture(params=KERNELS)
def numa_guest(request):
    """Two nodes of one CPU each. Counts leak between the two, so they are not exact."""
    with lend_guest(request, nodes=2) as lent:
        yield lent


@pytest.fixture(params=MACHINES)
def machine(request):
    with lend_machine(request) as lent:
        yield lent


@pytest.fixture(params=MACHINES)
def pmu_machine(request):
    with lend_machine(request) as lent:
        if lent.is_guest:
            lent.use_overflow_workaround()
        if not lent.has_pmu:
            pytest.skip("the host has no hardware counters")
        yield lent
