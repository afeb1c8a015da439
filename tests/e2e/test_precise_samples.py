"""args[2] of a cpc probe."""

import re

from scripts import assert_values, rows

FAULT = "cpc:::page_faults-user-1 /pid == $target/"


def test_a_fault_has_its_address_and_weight(machine):
    result = machine.trace(f"""self long page; {FAULT} {{
        this->page = args[2]->cpc_addr >> 12;
        @[ufunc(arg1), this->page - self->page, args[2]->cpc_periods] = count();
        self->page = this->page;
    }}""", "-q", "-c", f"{machine.workload('touch_pages')} 500").check()
    assert rows(result.stdout)[-1] == ["touch_pages`touch_pages", "1", "1", "499"]


def test_a_fault_has_its_page_size_where_the_kernel_tells_it(machine):
    result = machine.trace(f"""{FAULT} {{
        @[ufunc(arg1), args[2]->cpc_pagesize] = count();
    }}""", "-q", "-c", f"{machine.workload('touch_pages')} 500")
    release = tuple(map(int, re.findall(r"\d+", machine.run("uname", "-r").stdout)[:2]))
    if release < (6, 3):
        assert result.status == 1 and "needs Linux 6.3" in result.stderr
    else:
        assert rows(result.check().stdout)[-1] == ["touch_pages`touch_pages", "4096", "500"]


def test_a_field_that_the_event_cannot_supply_is_refused(machine):
    for probe, field in [("page_faults-user-1", "latency"), ("page_faults-user-1", "source"),
                         ("cpu_clock-all-1000000", "addr")]:
        result = machine.trace(f"cpc:::{probe} {{ trace(args[2]->cpc_{field}); }}", "-e")
        assert result.status == 1 and probe in result.stderr


def test_data_sources_get_their_names(host):
    """The values are laid out as linux/perf_event.h has them."""
    def source(flags=0, level=0, remote=0, hops=0):
        return f"__source_name[{flags << 5 | level << 33 | remote << 37 | hops << 43}]"

    hit, miss = 0x2, 0x4
    assert_values(host, [
        (source(hit | 0x8), "L1"), (source(hit | 0x10, 0xc), "fill buffer"), (source(0, 2), "L2"),
        (source(hit | 0x40, 3), "L3"), (source(hit | 0x80), "local DRAM"),
        (source(hit, 0xd), "local DRAM"), (source(hit, 0xd, remote=1), "remote DRAM"),
        (source(hit | 0x100, 3, remote=1), "remote DRAM"), (source(hit | 0x400), "remote cache"),
        (source(hit | 0x400, 0xb, remote=1, hops=1), "peer cache"), (source(hit, 9), "CXL"),
        (source(miss | 0x40, 3), "miss"), (source(0x1, 0xf), "unknown"),
    ], declarations="cpcinfo_t *unused;")
