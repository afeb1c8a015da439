"""Programs as distributions ship them: stripped, and started through links."""

import re

from guest.common import check_output
from scripts import rows


def test_a_function_without_a_symbol_is_one_row_in_all_processes(host):
    named = host.workload("touch_pages")
    start = re.search(r"^0*(\w+) \w touch_pages$", check_output("nm", named), re.M)[1]
    check_output("strip", named, "-o", host.scratch / "app")
    output = host.trace("cpc:::page_faults-user-1 /ppid == $target/ { @[ufunc(arg1)] = count(); }",
                        "-q", "-c", "sh -c './app 1000; ./app 2000; true'").check().stdout
    assert rows(output)[-1] == [f"app`0x{start}", "3000"]


def test_naming_the_link_tells_the_programs_own_name(host):
    (host.scratch / "server").symlink_to(host.workload("touch_pages"))
    result = host.trace("pid$target:server:main:entry", "-c", "./server 1")
    assert result.status == 1 and "its program is a.out, or touch_pages" in result.stderr
