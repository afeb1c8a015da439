"""Declarations, memory and control flow."""

from scripts import SEEK, assert_values, begin, rows, run_quietly, seeking


def test_structs_are_laid_out_as_in_c(host):
    assert_values(host, [
        ("sizeof(struct padded)", 24), ("offsetof(struct padded, l)", 8),
        ("sizeof(union both)", 8), ("sizeof(struct bits)", 8), ("sizeof(pair_t[3])", 12),
        ("offsetof(struct outer, inner)", 4), ("BLUE", 6), ("sizeof(int (*)[4])", 8),
    ], declarations="""
        struct padded { char c; long l; short s; };
        union both { char c[5]; int i; };
        struct bits { int a : 30; int b : 3; };
        typedef struct { short a, b; } pair_t;
        struct outer { char c; struct { int inner; }; };
        enum colour { RED, GREEN = 5, BLUE };""")


def test_members_elements_and_pointers(machine):
    assert_values(machine, [
        ("s.list[2]", 7), ("s.name", "abc"), ("copy.next.x", 5), ("*p", 7), ("p - s.list", 2),
        ("s.list[1]", 9), ("b.low", -1), ("b.middle", 1), ("b.high", 1000), ("u.bytes[1]", 0x12),
        ("table[1].list[2]", 7), ("table[2].next.x", 4), ("table[3].next.x", 0),
        ("self->own.list[i]", 3), ("(i ? s : table[2]).next.x", 6),
    ], declarations="""
        struct s { int list[4]; struct { long x; } next; string name; } s, copy, table[int];
        self struct s own;
        struct { int low : 3; unsigned middle : 2; long high : 40; } b;
        union { int whole; char bytes[4]; } u;""", setup="""
        i = 2; s.list[i] = 7; s.next.x = 5; s.name = "abc"; copy = s; s.next.x++;
        p = &s.list[2]; p[-1] = 9; b.low = 7; b.middle = 5; b.high = 1000; u.whole = 0x1234;
        table[1] = copy; table[2].next.x = 4; self->own.list[i] = 3""")


def test_inlines_and_translators(machine):
    assert_values(machine, [
        ("twice[HUNDRED + 1]", 202), ("xlate<struct out>(20).next", 21), ("view->name", "odd"),
        ("whole.name", "even"), ("whole.unset", 0),
    ], declarations="""
        inline int HUNDRED = 100;
        inline int twice[int n] = n + n;
        struct out { int next; string name; int unset; } whole;
        translator struct out < int n > { next = n + 1; name = n % 2 ? "odd" : "even"; };
        int three;
        inline struct out *view = xlate < struct out * > (three);""",
        setup="three = 3; whole = xlate<struct out>(three + 1)")


def test_kernel_types_describe_the_current_process(machine):
    assert_values(machine, [
        ("pid == $pid && tid == $pid && ppid == $ppid && uid == 0", 1), ("execname", "cpctrace"),
        ("curthread->comm", "cpctrace"), ("curthread->group_leader == curthread", 1),
        ("curpsinfo->pr_pid == pid && curlwpsinfo->pr_lwpid == tid", 1),
        ("curpsinfo->pr_pgid == $pgid && curpsinfo->pr_sid == $sid", 1),
        ("strstr(curpsinfo->pr_psargs, \"cpctrace \")", "cpctrace -qs script.d"),
        ("curlwpsinfo->pr_state == SONPROC", 1), ("curcpu->cpu_id == cpu", 1),
        ("progenyof($ppid) && progenyof(pid) && !progenyof(4194305)", 1),
        ("PIDTYPE_TGID", 1), ("sizeof(struct list_head)", 16), ("sizeof(atomic_t)", 4),
        ("uregs[R_SP] > uregs[R_PC]", 1), ("probeprov", "dtrace"), ("probename", "BEGIN"),
    ])


def test_kernel_symbols(machine):
    assert begin(machine, 'printf("%a %s", &`vfs_read, mod(&`vfs_read))') == (
        "vmlinux`vfs_read vmlinux")


def test_clocks(host):
    result = host.shell("""date +%s; cpctrace -qn 'BEGIN { t = timestamp; }
        BEGIN { printf("%d %d", walltimestamp / 1000000000, timestamp == t); exit(0); }'
        date +%s""").check()
    before, wall, is_constant, after = map(int, result.stdout.split())
    assert before <= wall <= after and is_constant


def test_if_and_else(host):
    assert begin(host, """
        x = 2;
        if (x == 1) { trace("one"); } else if (x == 2) { trace("two"); x++; } else trace("many");
        if (x != 3) trace("wrong");
        trace(x)""") == "two3"


def test_clause_variables_last_for_one_firing(machine):
    assert run_quietly(machine, f"""
        {SEEK} {{ this->n++; this->s = strjoin(this->s, "x"); }}
        {SEEK} {{ printf("%d %s\\n", ++this->n, this->s); }}
        this string s;""", *seeking(machine, 3)) == "2 x\n" * 3 + "\n"


def test_each_thread_has_its_own_variables(machine):
    output = run_quietly(machine, f"""
        {SEEK} {{ self->sum += arg1; self->seen[arg1 % 2]++; self->name = lltostr(arg2); }}
        syscall::lseek:return /self->seen[1] == 500/ {{
            printf("%s %d %d\\n", self->name, self->sum, self->seen[0]);
        }}""", *seeking(machine, 1000, threads=4))
    assert sorted(rows(output)) == [[str(thread), "499500", "500"] for thread in range(4)]


def test_a_new_thread_never_sees_an_old_ones_variables(host):
    loop = f"for i in $(seq 300); do {seeking(host, 1, threads=16)[1]}; done"
    output = run_quietly(host, """
        syscall::lseek:entry /progenyof($target) && arg0 == -1/ {
            @[++self->n, ++self->list[0]] = count();
        }""", "-c", f"sh -c '{loop}'")
    assert rows(output) == [["1", "1", "4800"]]


def test_counting_on_several_cpus_loses_nothing(host):
    output = run_quietly(host, f"""
        {SEEK} {{ n++; by_key[arg1 % 3] += 2; }}
        END {{ printf("%d %d", n, by_key[0] + by_key[1] + by_key[2]); }}""",
                         *seeking(host, 300000, threads=2))
    assert output == "600000 1200000\n"


def test_zero_gives_an_elements_room_back(host):
    body = "a[1] = 1; a[2] = 2; a[1] = 0; a[3]++; a[3]--; a[4] = 4; trace(a[2] + a[4])"
    assert begin(host, body, "-xdynvarsize=40") == "6"
    result = host.trace("BEGIN { a[1] = 1; a[2] = 2; a[3] = 3; exit(0); }", "-qxdynvarsize=40")
    assert "1 dynamic variable drop" in result.stderr


def test_speculation_shows_only_what_is_committed(machine):
    output = run_quietly(machine, f"""
        {SEEK} {{ self->id = speculation(); }}
        {SEEK} {{ speculate(self->id); printf("seek %d ", arg1); self->n = arg1; }}
        syscall::lseek:return /self->id/ {{ speculate(self->id); printf("failed\\n"); }}
        syscall::lseek:return /self->id/ {{
            if (self->n % 2) commit(self->id); else discard(self->id);
        }}""", "-xnspec=1", *seeking(machine, 4))
    assert output == "seek 1 failed\nseek 3 failed\n\n"


def test_speculations_that_do_not_fit_are_counted(host):
    result = host.trace("""
        BEGIN { s = speculation(); trace(speculation()); }
        BEGIN { speculate(s); trace(timestamp); }
        BEGIN { commit(s); }
        BEGIN { exit(0); }""", "-q", "-xnspec=1", "-xspecsize=8").check()
    assert result.stdout == "0\n"
    assert "1 speculation drop" in result.stderr and "1 speculative drop" in result.stderr


def test_exit_stops_later_clauses_but_not_end(host):
    result = host.trace('BEGIN { exit(3); trace("a"); } BEGIN { trace("b"); } END { trace("c"); }',
                        "-q")
    assert (result.status, result.stdout) == (3, "ac\n")


def test_a_bit_field_counts_as_an_int_if_it_fits(host):
    assert_values(host, [
        ("s.narrow - 8 < 0", 1), ("-s.narrow", -3), ("sizeof(s.wide + 1)", 4), ("-s.whole > 0", 1),
        ("(pid ? s.narrow : -1) - 8", -5), ("(s.narrow = 2) - 3", -1), ("s.narrow /= -1", 6),
        ("(unsigned)s.narrow - 8 < 0", 0), ("sizeof((uint64_t)s.wide + 1)", 8),
    ], setup="s.narrow = 3; s.whole = 1",
        declarations="struct { unsigned narrow : 3, whole : 32; uint64_t wide : 20; } s;")


def test_an_assignment_keeps_other_changes_to_its_element(host):
    assert_values(host, [("a[1].depth", 3), ("a[1].list[1]", 8), ("a[1].list[0]", 9)], setup="""
        a[1].list[a[1].depth++] = 7; a[1].list[a[1].depth++] = 8; a[1].list[0] += a[1].depth++""",
                  declarations="struct { int depth, list[4]; } a[int];")
