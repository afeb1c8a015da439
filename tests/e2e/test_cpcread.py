"""cpcread() apart from pid probes, which test_pid.py covers."""


def reading(event):
    return f'BEGIN {{ trace(cpcread("{event}")); exit(0); }}'


def test_what_cannot_be_counted_so_is_refused(machine):
    for event, text in [("cpu_clock-user", "leave out the mode"), ("page_fautls", "page_faults"),
                        ("context_switches-user", "mode")]:
        result = machine.trace(reading(event), "-e")
        assert result.status == 1 and text in result.stderr and "^" in result.stderr


def test_an_event_that_the_pmu_lacks_is_refused(guest):
    result = guest.trace(reading("cache_misses"), "-e")
    assert result.status == 1 and "cache_misses" in result.stderr


def test_a_counter_that_lies_is_pointed_out(guest):
    result = guest.trace(reading("stalled_cycles_backend"), "-q").check()
    assert result.stdout == "0\n" and "never moved" in result.stderr


def test_more_events_than_counters(guest):
    events = [f"{name}-{mode}" for name in ("instructions", "PAPI_tot_ins", "r08")
              for mode in ("user", "kernel", "all")]
    result = guest.trace("".join(map(reading, events)), "-q")
    assert (result.status, result.stdout) == (1, "") and "r08-user does not fit" in result.stderr
