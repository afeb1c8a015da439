"""Fetches arm64 kernels and a sysroot with a private apt state, into a cache that checkouts share.

A cache entry is built under a lock and then renamed into place, so one that exists is complete.
"""

import functools
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .common import CHECKOUT, Unavailable, check_output, digest, locked

KERNELS = ("6.1", "6.12")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cpctrace"
# What mounting over 9p takes, in the order of loading. Each kernel has some as modules.
MODULES = ("virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci", "netfs", "fscache",
           "9pnet", "9pnet_virtio", "9p")
KERNEL_PACKAGE = re.compile(r"linux-image-[\d.]+(-\d+|\+deb\d+)-arm64")
ADVICE = "set CPCTRACE_GUEST_SOURCES to an apt sources file for Debian 12 (see docs/testing.md)"


class Apt:
    """apt for arm64 with nothing installed. It reads the host's set-up and changes none of it."""

    def __init__(self, state):
        self.archives = state / "archives"
        for folder in (state / "lists", self.archives):
            (folder / "partial").mkdir(parents=True)
        (state / "status").touch()
        settings = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "Acquire::Retries": 3,
            "Debug::NoLocking": "true",
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
        }
        if sources := os.environ.get("CPCTRACE_GUEST_SOURCES"):
            settings["Dir::Etc::SourceList"] = Path(sources).resolve()
            settings["Dir::Etc::SourceParts"] = "/dev/null"
        # The host's hooks would act on the host's own package cache.
        hooks = state / "no-hooks.conf"
        hooks.write_text("".join(f"#clear APT::Update::{hook};\n"
                                 for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")))
        self.options = ["-c", hooks, *(f"-o{key}={value}" for key, value in settings.items())]
        if not shutil.which("apt-get"):
            raise Unavailable("the guest is fetched with apt, which this host lacks")
        # Sources that lack arm64 may fail. What counts is whether Debian's is among the rest.
        update = subprocess.run(["apt-get", *self.options, "update"], capture_output=True,
                                text=True)
        names = check_output("apt-cache", *self.options, "pkgnames", "linux-image-").split()
        self.kernels = [name for name in names if KERNEL_PACKAGE.fullmatch(name)]
        if not self.kernels:
            raise Unavailable(f"apt has no Debian arm64 packages; {ADVICE}\n{update.stderr}")

    def newest_kernel(self, series):
        names = [name for name in self.kernels if name.startswith(f"linux-image-{series}.")]
        if not names:
            raise Unavailable(f"apt has no Debian arm64 kernel {series}; {ADVICE}")
        return max(names, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])

    def download(self, package):
        check_output("apt-get", *self.options, "download", package, cwd=self.archives)
        return next(self.archives.glob("*.deb"))

    def download_with_dependencies(self, packages):
        check_output("apt-get", *self.options, "install", "--download-only", "--yes",
                     "--no-install-recommends", *packages)
        return sorted(self.archives.glob("*.deb"))


def cached(name, fill):
    entry = CACHE / name
    if entry.exists():
        return entry
    with locked(CACHE), tempfile.TemporaryDirectory(dir=CACHE) as work:
        if not entry.exists():
            print(f"Fetching {entry}", file=sys.stderr)
            draft = Path(work, "draft")
            draft.mkdir()
            fill(Apt(Path(work, "apt")), draft)
            draft.rename(entry)
    return entry


def unpack(package, folder, *tar_options):
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as deb:
        check_output("tar", "-xC", folder, "--no-same-owner", "--keep-directory-symlink",
                     *tar_options, stdin=deb.stdout)


def make_links_relative(root):
    for link in root.glob("usr/**/*"):
        if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.lstrip("/"), link.parent))


def fill_sysroot(packages, apt, root):
    for name in ("bin", "lib", "sbin"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda deb: unpack(deb, root, "--exclude=./usr/share/doc"),
                      apt.download_with_dependencies(packages)))
    make_links_relative(root)


def fill_kernel(series, apt, folder):
    tree = apt.archives / "tree"
    tree.mkdir()
    unpack(apt.download(apt.newest_kernel(series)), tree)
    shutil.copy(next(tree.glob("boot/vmlinuz-*")), folder / "vmlinuz")
    (folder / "modules").mkdir()
    for order, name in enumerate(MODULES):
        for module in tree.glob(f"**/{name}.ko*"):
            code = module.read_bytes()
            if module.suffix == ".xz":
                code = lzma.decompress(code)
            (folder / "modules" / f"{order:02}-{name}.ko").write_bytes(code)


@functools.cache
def sysroot():
    """The root of an arm64 system with the packages of tools/packages/sysroot.txt."""
    text = (CHECKOUT / "tools/packages/sysroot.txt").read_text()
    packages = sorted(re.sub("#.*", "", text).split())
    return cached(f"sysroot-{digest(packages)}", functools.partial(fill_sysroot, packages))


def kernel(series):
    """A folder with vmlinuz and modules/, whose names sort in the order of loading."""
    return cached(f"linux-{series}-{digest(MODULES)}", functools.partial(fill_kernel, series))
