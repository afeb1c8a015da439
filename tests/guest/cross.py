"""Builds programs for the guest."""

import functools

from . import debian
from .common import BUILD, CHECKOUT, check_output, locked

FOLDER = BUILD / "arm64"


def compiler(cxx=False):
    """The start of a command line that compiles and links for the guest."""
    return ["clang++" if cxx else "clang", "--target=aarch64-linux-gnu",
            f"--sysroot={debian.sysroot()}", "-fuse-ld=lld", "-Qunused-arguments"]


@functools.cache
def cpctrace():
    """Brings build/arm64/cpctrace up to date."""
    with locked(FOLDER):
        # CMake remembers paths, so it gets one that outlives a change of the package list.
        sysroot = FOLDER / "sysroot"
        sysroot.unlink(missing_ok=True)
        sysroot.symlink_to(debian.sysroot())
        check_output("cmake", "-S", CHECKOUT, "-B", FOLDER, "-G", "Ninja",
                     f"-DCMAKE_TOOLCHAIN_FILE={CHECKOUT}/tools/arm64.cmake",
                     f"-DCMAKE_SYSROOT={sysroot}")
        check_output("cmake", "--build", FOLDER)
    return FOLDER / "cpctrace"
