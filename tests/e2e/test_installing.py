"""Installed, the program does its main job with no checkout in sight."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from guest.common import BUILD, CHECKOUT, check_output
from scripts import rows

SCRIPT = "share/cpctrace/scripts/faults-by-line.d"


@pytest.fixture
def outside():
    with tempfile.TemporaryDirectory(prefix="cpctrace install ", dir="/var/tmp") as folder:
        yield Path(folder)


def assert_found_the_faults(output):
    count, function, line = rows(output)[-1]
    assert (count, function) == ("3000", "touch_pages`touch_pages") and "touch_pages.c:" in line


def names_in(dependencies):
    """The first choice of each."""
    return re.findall(r"(?:^|,)\s*([\w.+-]+)", dependencies)


def files_needed_by(dependencies):
    """Those of the host's packages that satisfy the dependencies, and theirs in turn."""
    listing = check_output("dpkg-query", "-Wf", "${Package} ${Depends},${Pre-Depends}\n")
    needs = dict(line.split(" ", 1) for line in listing.splitlines())
    packages, waiting = set(), list(dependencies)
    while waiting:
        if (name := waiting.pop()) in needs and name not in packages:
            packages.add(name)
            waiting += names_in(needs[name])
    architecture = check_output("dpkg", "--print-architecture").strip()
    paths = check_output("dpkg-query", "-L", *(
        name + f":{architecture}" * Path(f"/var/lib/dpkg/info/{name}:{architecture}.list").exists()
        for name in packages)).splitlines()
    return [path for path in map(Path, paths) if path.is_absolute() and os.path.lexists(path)
            and not path.is_dir() and not path.is_relative_to("/usr/share")]


def test_the_package_runs_with_only_its_dependencies(host, outside):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("building a .deb needs dpkg-dev")
    host.run(CHECKOUT / "packaging/make-deb").check()
    package = max(BUILD.glob("cpctrace_*.deb"), key=os.path.getmtime)
    for name in ("bin", "lib", "lib64", "sbin"):
        (outside / "usr" / name).mkdir(parents=True)
        (outside / name).symlink_to(f"usr/{name}")
    for name in ("dev", "proc", "sys", "tmp"):
        (outside / name).mkdir()
    # Any system has env, which starts the scripts.
    depends = names_in(check_output("dpkg-deb", "--field", package, "Depends"))
    for path in [*files_needed_by(depends), Path("/usr/bin/env")]:
        copy = outside / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(copy):
            shutil.copy(path, copy, follow_symlinks=False)
    check_output("dpkg-deb", "--extract", package, outside)
    shutil.copy(host.workload("touch_pages"), outside)

    def run(*argv):
        return host.run("unshare", "--mount", "sh", "-c", """
            for name in dev proc sys; do mount --rbind /$name "$0/$name" || exit; done
            exec env PATH=/usr/bin "$(PATH=/usr/sbin:$PATH command -v chroot)" "$0" "$@"
            """, outside, *argv).check().stdout

    assert_found_the_faults(run(f"/usr/{SCRIPT}", "-c", "/touch_pages 3000"))
    assert run("cpctrace", "-CDN=42", "-qn", "BEGIN { trace(N); exit(0); }").strip() == "42"
    run("cpctrace", "collect", "-h", "page_faults,11", "/touch_pages", 3000)
    assert re.search(r"\bretq?\b", run("cpctrace", "report", "-disasm", "touch_pages", "test.1.er"))
    # The project's own tables lack these two events.
    model, event = ("skylake", "baclears") if host.arch == "x86_64" else ("neoverse-n1", "exc_irq")
    assert event in run("cpctrace", "events", "--cpu", model, event)


def test_installing_from_a_clone(host, outside):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this copy of the sources is no git repository")
    # Root may be testing a user's checkout. Options on the command line do not reach upload-pack.
    (outside / "gitconfig").write_text("[safe]\ndirectory = *\n")
    clone = outside / "clone"
    host.run("env", f"GIT_CONFIG_GLOBAL={outside}/gitconfig",
             "git", "clone", "-q", "--depth=1", CHECKOUT.as_uri(), clone).check()
    # Unoptimised, which takes a fifth of the time.
    host.run("env", "CMAKE_BUILD_TYPE=None", "make", "-C", clone, "install",
             f"DESTDIR={outside}/stage", "PREFIX=/opt/tools", timeout=900).check()
    scripts = sorted(os.listdir(clone / "scripts"))
    pages = sorted(os.listdir(clone / "build/man/man1"))
    shutil.rmtree(clone)

    prefix = outside / "stage/opt/tools"
    assert os.listdir(outside / "stage") == ["opt"]
    assert sorted(os.listdir(prefix / "share/cpctrace/scripts")) == scripts
    assert sorted(os.listdir(prefix / "share/man/man1")) == pages and "cpctrace.1" in pages
    assert (prefix / "share/bash-completion/completions/cpctrace").exists()
    shutil.copy(host.workload("touch_pages"), outside)
    assert_found_the_faults(host.run("env", "-C", outside, f"PATH={prefix}/bin", prefix / SCRIPT,
                                     "-c", "./touch_pages 3000").check().stdout)
