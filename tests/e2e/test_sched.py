"""The sched provider."""

NAPS = 10
MILLISECOND = 1000000
REPORT = 'END { printa("%s=%@d\\n", @); }'

# Some kernels run no program for a few switches, and count no skip. on-cpu shows how many.
UNSEEN = """long next[int];
    BEGIN { @["unseen"] = sum(0); }
    sched:::off-cpu { next[cpu] = arg0; }
    sched:::on-cpu /next[cpu] != (long)curthread && progenyof($target)/ { @["unseen"] = sum(1); }"""

COUNTS = """self int in;
    BEGIN { @["preempt"] = sum(0); }
    syscall::getppid:entry /pid == $target/ {
        self->in = !self->in; watched = self->in ? (long)curthread : 0; }
    sched:::sleep, sched:::preempt, sched:::off-cpu, sched:::on-cpu /self->in/ {
        @[probename] = sum(1); }
    sched:::wakeup, sched:::enqueue, sched:::dequeue /arg0 == watched/ { @[probename] = sum(1); }
    sched:::dequeue /arg0 == watched && args[0]->pr_lwpid == $target/ {
        @["here"] = sum(args[2]->cpu_id == cpu); }"""

TIMES = """
    sched:::off-cpu /self->in/ { self->left = timestamp; }
    sched:::on-cpu /self->left/ {
        @["strangers"] = sum(pid != $target || execname != "naps" || (long)curthread != watched);
        @["away"] = sum(timestamp - self->left);
        self->left = 0; self->came = timestamp; }
    sched:::off-cpu /self->came/ { @["ran"] = sum(timestamp - self->came); self->came = 0; }
    syscall::getppid:entry /self->in/ { self->came = self->began = timestamp; }
    syscall::getppid:entry /self->began && !self->in/ {
        @["ran"] = sum(timestamp - self->came); @["whole"] = sum(timestamp - self->began);
        self->came = 0; }"""

TICKS = """
    sched:::tick { @["ticks"] = sum(1); @["others"] = sum(args[0]->pr_addr != (long)curthread); }"""


def test_switches_agree_with_the_kernels_counts_and_times_add_up(machine):
    script = UNSEEN + COUNTS + TIMES + (TICKS if machine.is_guest else "") + REPORT
    result = machine.trace(script, "-q", "-c", f"{machine.workload('naps')} {NAPS}").check()
    switches = result.number("off-cpu")
    assert result.number("sleep") + result.number("preempt") == switches
    assert 0 < result.number("sleep") <= min(result.number("voluntary"), result.number("wakeup"))
    # The workload takes its own counts just outside the window.
    assert 0 <= result.number("voluntary") + result.number("involuntary") - switches <= 2
    assert result.number("on-cpu") == switches
    for name in ("enqueue", "dequeue", "here"):
        assert 0 <= switches - result.number(name) <= result.number("unseen")

    assert result.number("strangers") == 0
    assert result.number("away") >= result.number("sleep") * MILLISECOND // 2
    assert result.number("ran") + result.number("away") == result.number("whole")
    if machine.is_guest:
        assert result.number("ticks") > 0 and result.number("others") == 0


def test_run_queues_balance_while_threads_change_cpu(host):
    result = host.trace(UNSEEN + """int queue[long];
        proc:::lwp-create /progenyof($target)/ { ours[arg0] = 1; queue[arg0] = 0; }
        proc:::lwp-exit { ours[(long)curthread] = 0; }
        sched:::enqueue /ours[arg0]/ {
            @["twice"] = sum(queue[arg0] != 0); queue[arg0] = args[2]->cpu_id + 1; }
        sched:::dequeue /ours[arg0]/ {
            @["astray"] = sum(queue[arg0] != args[2]->cpu_id + 1);
            @["taken"] = sum(1); queue[arg0] = 0; }
        """ + REPORT, "-q", "-c", f"{host.workload('lifecycle')} crowds 200").check()
    assert result.number("taken") >= 1600
    assert result.number("twice") + result.number("astray") <= 2 * result.number("unseen")


def test_a_probe_that_the_kernel_cannot_supply_says_why(guest):
    result = guest.trace("sched:::remain-cpu {}")
    assert result.status == 1
    assert "sched:::remain-cpu is not available: this kernel has no tracepoint" in result.stderr
