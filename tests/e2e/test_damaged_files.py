"""A damaged ELF file costs names, lines or probes, and never crashes or hangs cpctrace."""

import random
import re
import shutil
import struct

import pytest

from jobs import IS_EXHAUSTIVE

SECTION_TABLE, SECTION_COUNT, SECTION_HEADER_SIZE = 0x28, 0x3c, 64
EXTREMES = (0, 1, 0x7f, 0xffff, 0x7fffffff, 2**32 - 1, 2**63, 2**64 - 1)
USES = {
    "pid": "-q -c ./app -n 'pid$target:a.out::entry, pid$target:a.out::return { @ = count(); }'",
    "usdt": "-q -c ./app -n 'shop$target::: { @[probename, arg0, arg1, arg7] = count(); }'",
    "ustack": """-q -c ./app -n 'cpc:::page_faults-user-1 /pid == $target/ {
        @[ustack(), ufunc(arg1), uline(arg1)] = count(); }'""",
    "funcstat": "funcstat -e time --no-probes -- ./app",
    "collect": "collect -o run.er -h page_faults,1 ./app",
    "report": "report -disasm main run.er",
}


class Elf(bytearray):
    def get(self, offset, code):
        return struct.unpack_from("<" + code, self, offset)[0]

    def put(self, offset, code, value):
        struct.pack_into("<" + code, self, offset, value % 256 ** struct.calcsize(code))

    def headers(self):
        """The offset of each section's header, by its name."""
        offsets = [self.get(SECTION_TABLE, "Q") + i * SECTION_HEADER_SIZE
                   for i in range(self.get(SECTION_COUNT, "H"))]
        names = self.get(offsets[self.get(SECTION_COUNT + 2, "H")] + 24, "Q")
        return {self[names + self.get(at, "I"):].partition(b"\0")[0].decode(): at for at in offsets}

    def address(self, name):
        return self.get(self.headers()[name] + 16, "Q")

    def extent(self, name):
        header = self.headers()[name]
        start = self.get(header + 24, "Q")
        return range(start, start + self.get(header + 32, "Q"))


def cut_short(elf, chance):
    del elf[chance.randrange(elf.extent(".comment").start, len(elf)):]


def spoil_headers(elf, chance):
    fields = [(header + at, code) for header in elf.headers().values()
              for at, code in ((0, "I"), (4, "I"), (8, "Q"), (16, "Q"), (24, "Q"), (32, "Q"),
                               (40, "I"), (48, "Q"), (56, "Q"))]
    fields += [(SECTION_TABLE, "Q"), *((SECTION_COUNT + at, "H") for at in (-2, 0, 2))]
    for offset, code in chance.sample(fields, 12):
        elf.put(offset, code, chance.choice((*EXTREMES, chance.randrange(len(elf)))))


def spoiling(pattern):
    def spoil(elf, chance):
        extents = [elf.extent(name) for name in elf.headers() if re.match(pattern, name)]
        for _ in range(chance.choice((2, 8, 40))):
            offset = chance.choice(chance.choice(extents))
            code = chance.choice("BBHI")
            elf.put(offset, code, chance.choice((*EXTREMES, chance.getrandbits(8))))
    return spoil


DAMAGE = {
    "length": cut_short,
    "headers": spoil_headers,
    "symbols": spoiling(r"\.symtab|\.(sh)?strtab"),
    "DWARF": spoiling(r"\.debug_"),
    "notes": spoiling(r"\.note\.(stapsdt|gnu\.build-id)"),
    "unwinding": spoiling(r"\.eh_frame"),
}


@pytest.fixture
def elf(host):
    shutil.copy(host.workload("marked"), host.scratch / "app")
    return Elf((host.scratch / "app").read_bytes())


def use(host, name):
    if name == "collect":
        (host.scratch / "run.er").unlink(missing_ok=True)
    return host.shell(f"DEBUGINFOD_URLS= cpctrace {USES[name]}; echo status=$?", timeout=60)


@pytest.mark.parametrize("seed", range(40 if IS_EXHAUSTIVE else 1))
@pytest.mark.parametrize("kind", DAMAGE)
def test_random_damage(host, elf, kind, seed):
    DAMAGE[kind](elf, random.Random(seed))
    (host.scratch / "app").write_bytes(elf)
    for name in USES:
        result = use(host, name)
        status = int(re.search(r"status=(\d+)\n$", result.stdout)[1])
        assert status == 0 or (status == 1 and "cpctrace: " in result.stderr)
        assert not re.search("killed by signal|Sanitizer|runtime error|CRITICAL", result.stderr)


@pytest.mark.parametrize("name", [name for name in USES if name != "report"])
def test_a_file_that_was_cut_short_is_named_as_the_cause(host, elf, name):
    (host.scratch / "app").write_bytes(elf[:-100])
    assert "/app is damaged: it ends before its section headers" in use(host, name).stderr


def test_damaged_dwarf_is_named_as_the_cause(host, elf):
    elf.put(elf.extent(".debug_info").start + 4, "H", 99)
    (host.scratch / "app").write_bytes(elf)
    assert re.search("the DWARF of .*/app is damaged", use(host, "collect").stderr)
    assert "main" in host.run(host.cpctrace, "report", "run.er").check().stdout


def test_a_damaged_debug_file_is_named_as_the_cause(host, elf):
    host.shell("objcopy --only-keep-debug app app.debug && strip app && "
               "objcopy --add-gnu-debuglink=app.debug app && truncate -s -100 app.debug").check()
    assert "/app.debug is damaged" in use(host, "ustack").stderr


@pytest.mark.parametrize("section", [".got", ".got.plt", ".init_array", ".dynamic", ".rodata"])
def test_a_semaphore_that_is_no_variable_is_left_alone(host, elf, section):
    # It comes just before the names.
    elf.put(elf.index(b"shop\0many\0") - 8, "Q", elf.address(section))
    (host.scratch / "app").write_bytes(elf)
    result = use(host, "usdt")
    assert "its probe shop:many has a semaphore that is no variable" in result.stderr
    assert result.number("semaphore") == 1 and "many" not in result.stdout


@pytest.mark.parametrize("name", ["pid", "funcstat"])
def test_a_symbol_inside_an_instruction_is_left_alone(host, elf, name):
    if host.arch != "x86_64":
        pytest.skip("the instructions are x86-64's")
    # main's call of sizes() has five bytes.
    listing = host.run("objdump", "-d", "--disassemble=main", "app").check().stdout
    call = int(re.search(r"(\w+):.*call.*<sizes>", listing)[1], 16)
    host.run("objcopy", f"--add-symbol=astray=.text:{call + 1 - elf.address('.text')},function",
             "app").check()
    result = use(host, name)
    assert result.number("status") == 0 and result.number("semaphore") == 0
    assert re.search("astray.*not at the start of an instruction", result.stdout + result.stderr)
