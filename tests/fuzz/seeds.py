"""Usage: seeds.py TARGET FOLDER

Makes a target's first inputs (FOLDER/corpus) and its dictionary (FOLDER/words) from the project's
own scripts, tests and sources."""

import ast
import random
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
sys.path.append(str(CHECKOUT / "tests/e2e"))
from random_programs import Generator  # noqa: E402


def texts(*patterns):
    return [path.read_text() for pattern in patterns for path in sorted(CHECKOUT.glob(pattern))]


def quoted_words(*patterns):
    return {word for text in texts(*patterns) for word in re.findall(r'"([^\s"\\]{2,40})"', text)}


def strings_in_tests():
    return {node.value for text in texts("tests/e2e/test_*.py")
            for node in ast.walk(ast.parse(text))
            if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def for_d(folder):
    seeds = texts("scripts/*.d", "demo/*.d", "src/lang/library/*.d")
    for text in sorted(strings_in_tests()):
        if "{" in text:
            seeds.append(text.replace("$target", "$1"))
        elif re.search(r"\w\(.*\)|\w [-+*/<>=]+ \w", text):
            seeds.append(f"BEGIN {{ {text}; }}")
    seeds += [Generator(seed).program(2).replace("$target", "$1") for seed in range(60)]
    seeds = [f"/* all types */ {seed}" if re.search("(sdt|sched|proc):", seed) else seed
             for seed in seeds]
    limits = {"2147483648", "9223372036854775807", "0xffffffffffffffff", "65536", "1048576"}
    return seeds, quoted_words("src/lang/*.c") | limits


def for_events(folder):
    specifications = [
        "pcycles-user-10000", "pPAPI_tot_ins-all-0x10-5000", "ppage-faults-kernel-1",
        "pr01c2-user-umask_0x7-cmask_0x1-100000", "pinst_retired.any-all-99999", "etsc",
        "ecache-misses-user", "cpic0=EC_ref,pic1=EC_hit,sys", "ccycles,instructions,nouser\n+ipc",
        "cpic0=0xc0,umask0=0x1,cmask0=2,inv,sys1\npage_faults", "c+topdown\n+cache\n+tlb",
        "hon", "h0.5", "hdtlbm,hi,page_faults,1", "hcycles,on,mem_loads,1000", "hibs_op,lo",
        "mcycles:1000,page_faults:1",
    ]
    return ([f"{machine}{text}" for machine in range(6) for text in specifications],
            quoted_words("src/counters/*.c", "src/profile/plan.c"))


def for_experiment(folder):
    records = small_experiment(folder)
    packed = zlib.compress(records)
    file = b"cpctrace experiment\n" + struct.pack("<III", 1, len(packed), len(records)) + packed
    return [file, records], {"<Lost>", "<Truncated-stack>", "<Not-sampled>"}


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def small_experiment(folder):
    """One or two of each record of src/profile/format.h, about a real library."""
    library = small_library(folder, "touch_pages", "-g", "-Wl,--build-id=0x0123")
    entry = struct.unpack_from("<Q", library.read_bytes(), 24)[0]
    most = 2**63 - 1
    records = [
        (1, "app", "host", "x86_64", "6.1", 5, "method"),
        (2, "time", 1, 1000, "exact"), (2, "faults", 0, 1, "exact", 1, 1),
        (3, 0, "app", str(library), "0123"), (3, 1, "vmlinux"), (3, 3, "<Lost>"),
        (4, 1, entry), (4, 1, entry + 4, 1), (4, 2, most), (4, 3),
        (5, 0, 2), (5, 1, 1), (5, 1, 3), (5, 0, 4),
        (14, "app", 10), (14, "sh", 11),
        (6, 0, 2, 1000, 7, 1), (6, 1, 3, 1, 9, 2), (6, 0, 4, 2**32, 2**28),
        (7, "table", "[heap]", 4096), (8, 1, 1, 1, 9, 1),
        (9, "inlined", "app", "a.c", 1), (9, "main", "app", "a.c", 2),
        (10, "/a.c", "", "one\n\ttwo\r\nthree\n", 1),
        (11, 1, 1, 0, bytes([1, 1, 1, 2, 1, 3])), (11, 2, 1, 4, bytes([2, 1, 2])),
        (12, "note"), (13, 10**9, 1),
    ]
    return b"".join(field(kind, b"".join(field(*pair) for pair in enumerate(fields, 1)))
                    for kind, *fields in records)


def small_library(folder, workload, *flags):
    library = folder / f"{workload}.so"
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-nostartfiles", "-e", "main",
                    "-Wl,-z,noseparate-code,-z,norelro", *flags, "-o", library,
                    CHECKOUT / f"tests/workloads/{workload}.c"], check=True)
    return library


def for_unwind(folder):
    seeds = []
    for workload, *flags in [("marked",), ("descend", "-fcf-protection"), ("unwinding", "-s"),
                             ("touch_pages", "-g1", "-fno-asynchronous-unwind-tables")]:
        library, section = small_library(folder, workload, *flags), folder / "section"
        subprocess.run(["objcopy", "-O", "binary", "-j", ".eh_frame", library, section], check=True)
        seeds += [library.read_bytes(), section.read_bytes()]
    return seeds, quoted_words("src/symbols/unwind_table.c", "src/symbols/sdt_*.c")


def for_samples(folder):
    seeds = [random.Random(size).randbytes(size) for size in range(10, 2000, 50)]
    return seeds, {"[vdso]", "//anon"}


def main(target, folder):
    seeds, words = globals()[f"for_{target}"](folder)
    for number, seed in enumerate(seeds):
        content = seed if isinstance(seed, bytes) else seed.encode(errors="replace")
        (folder / "corpus" / f"seed-{number}").write_bytes(content)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in sorted(words)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
