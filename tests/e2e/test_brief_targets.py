"""A command that ends before the processes of the machine have been read."""

from scripts import rows


def test_a_brief_command_keeps_its_names(host):
    output = host.run(
        "env", f"LD_PRELOAD={host.workload('slow_listing', '-shared', '-fPIC')}", host.cpctrace,
        "-qn", "cpc:::page_faults-user-1 /pid == $target/ { @[ufunc(arg1)] = count(); }",
        "-c", f"{host.workload('touch_pages')} 1000").check().stdout
    assert rows(output)[-1] == ["touch_pages`touch_pages", "1000"]
