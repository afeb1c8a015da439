#include "unit.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/os.h"
#include "programs.h"
#include "symbols/spaces.h"

size_t __sanitizer_get_current_allocated_bytes(void); /* NOLINT: GCC ships no header for it */

#define CC "gcc -O1 -D_GNU_SOURCE " SUBJECTS "subject.c "

static struct spaces *spaces;

static int build_subjects(void **state)
{
    assert_int_equal(scratch_enter(state), 0);
    shell(CC "-o alpha; " CC "-DNAME=gamma_ -o gamma");
    shell(CC "-no-pie -o fixed_alpha; " CC "-no-pie -DNAME=gamma_ -o fixed_gamma");
    shell(CC "-Wl,--build-id=none -o plain_alpha; " CC
             "-Wl,--build-id=none -DNAME=gamma_ -o plain_gamma");
    shell(CC "-shared -fPIC -o alpha.so; " CC "-shared -fPIC -DNAME=gamma_ -o gamma.so");
    return 0;
}

static int stop_watching(void **state)
{
    (void)state;
    g_clear_pointer(&spaces, spaces_free);
    return 0;
}

static void watch(void)
{
    g_autoptr(GError) error = NULL;
    spaces = spaces_watch(&error);
    if (error && error->code == EACCES) {
        g_clear_error(&error);
        require("false", "following all processes takes root");
    }
    assert_non_null(spaces);
}

static struct place resolve(struct sighting sighting)
{
    struct place place;
    spaces_resolve(spaces, sighting.pid, sighting.time, sighting.address, &place);
    return place;
}

static void assert_named(struct sighting sighting, const char *module, const char *function)
{
    struct place place = resolve(sighting);
    assert_string_equal(place.module ? place.module : "-", module);
    assert_string_equal(place.function ? place.function : "-", function);
}

static void assert_warned(const char *words)
{
    g_autofree char *warning = spaces_next_warning(spaces);
    assert_non_null(warning);
    assert_non_null(strstr(warning, words));
    assert_null(spaces_next_warning(spaces));
}

static struct sighting run(const char *command)
{
    struct program program = program_start(command);
    struct sighting sighting = program_next(&program);
    program_finish(&program);
    return sighting;
}

/* Takes in all records so far, and resolves nothing. */
static void catch_up(void)
{
    spaces_forget_before(spaces, 0);
}

static void names_outlive_the_process(void **state)
{
    (void)state;
    watch();
    struct sighting sighting = run("./alpha self");
    assert_named(sighting, "alpha", "alpha");
    assert_int_equal(resolve(sighting).offset, 1);
    sighting.time = os_now();
    assert_named(sighting, "alpha", "alpha");
    sighting.address = 4096;
    assert_named(sighting, "-", "-");
    assert_named(run("./fixed_alpha self"), "fixed_alpha", "alpha");
    assert_named(run("./plain_alpha self"), "plain_alpha", "alpha");
    assert_named(run("./alpha fork fork self"), "alpha", "alpha");
    assert_null(spaces_next_warning(spaces));
}

static void every_linker_lays_out_its_own_way(void **state)
{
    (void)state;
    watch();
    shell(CC "-fuse-ld=lld -o by_lld; " CC "-static-pie -o static 2>/dev/null");
    shell(CC "-shared -fPIC -Wl,-Ttext-segment=0x3000000000 -o prelinked.so");
    assert_named(run("./by_lld self"), "by_lld", "alpha");
    assert_named(run("./static self"), "static", "alpha");
    assert_named(run("./gamma open ./prelinked.so symbol alpha"), "prelinked.so", "alpha");
}

static void libc_and_the_vdso_have_their_usual_names(void **state)
{
    (void)state;
    watch();
    const char *names[] = {"malloc", "free", "read", "open", "puts", "raise", "pthread_create"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *command = g_strconcat("./alpha symbol ", names[i], NULL);
        assert_named(run(command), "libc.so.6", names[i]);
    }
#ifdef __x86_64__
    assert_named(run("./alpha open linux-vdso.so.1 symbol getcpu"), "[vdso]", "getcpu");
#endif
}

static void assert_address_changes_hands(const char *command, const char *first, const char *second)
{
    watch();
    struct program program = program_start(command);
    struct sighting before = program_next(&program), after = program_next(&program);
    program_finish(&program);
    assert_int_equal(before.pid, after.pid);
    assert_int_equal(before.address, after.address);
    assert_named(after, second, "gamma_");
    assert_named(before, first, "alpha");
}

static void exec_begins_anew(void **state)
{
    (void)state;
    assert_address_changes_hands("./fixed_alpha self exec ./fixed_gamma self", "fixed_alpha",
                                 "fixed_gamma");
}

static void a_library_takes_the_place_of_another(void **state)
{
    (void)state;
    assert_address_changes_hands(
        "./alpha open ./alpha.so symbol alpha close open ./gamma.so symbol gamma_", "alpha.so",
        "gamma.so");
}

static void generated_code_takes_the_place_of_a_file(void **state)
{
    (void)state;
    watch();
    struct program program = program_start("./alpha cover");
    assert_named(program_next(&program), "alpha", "-");
    assert_named(program_next(&program), "-", "-");
    program_finish(&program);
}

static void earlier_processes_are_known_though_their_files_are_deleted(void **state)
{
    (void)state;
    struct program program = program_start("cp alpha doomed; ./doomed self wait");
    struct program headless = program_start("./gamma self leave-a-thread");
    struct sighting sighting = program_next(&program), other = program_next(&headless);
    shell("cp gamma new; mv new doomed; until grep -q zombie /proc/%d/status; do :; done",
          other.pid);
    watch();
    sighting.time = other.time = os_now();
    assert_named(sighting, "doomed", "alpha");
    assert_named(other, "gamma", "gamma_");
    program_finish(&program);
    program_finish(&headless);
    assert_named(sighting, "doomed", "alpha");
}

static void each_build_keeps_its_own_names(void **state)
{
    (void)state;
    watch();
    for (const char *const *kind = (const char *[]){"", "plain_", NULL}; *kind; kind++) {
        shell("cp %salpha rebuilt", *kind);
        struct sighting old = run("./rebuilt self");
        catch_up();
        shell("rm rebuilt; cp %sgamma rebuilt", *kind);
        struct sighting new = run("./rebuilt self");
        catch_up();
        shell("rm rebuilt");
        assert_named(old, "rebuilt", "alpha");
        assert_named(new, "rebuilt", "gamma_");
    }
}

static void a_file_overwritten_in_place_gives_no_names(void **state)
{
    (void)state;
    watch();
    for (const char *const *kind = (const char *[]){"", "plain_", NULL}; *kind; kind++) {
        shell("cp -p %salpha victim", *kind);
        struct sighting old = run("./victim self");
        catch_up();
        shell("cp -p %sgamma victim", *kind);
        assert_named(old, "victim", "-");
        assert_warned("victim has been overwritten");
        assert_named(run("./victim self"), "victim", "gamma_");
    }
}

static void files_are_not_kept_open_when_descriptors_are_few(void **state)
{
    (void)state;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){255, limit.rlim_max});
    watch();
    setrlimit(RLIMIT_NOFILE, &limit);
    struct sighting kept = run("./alpha self"), lost = run("cp alpha brief; ./brief self");
    catch_up();
    shell("rm brief");
    assert_named(kept, "alpha", "alpha");
    assert_named(lost, "brief", "-");
    assert_warned("No such file");
}

static void require_namespaces(void)
{
    require("unshare -mpf true", "this machine allows no new namespaces");
}

static void a_container_has_files_and_debug_files_of_its_own(void **state)
{
    (void)state;
    require_namespaces();
    watch();
    shell("mkdir box; cp gamma box/app");
    struct program program = program_start(
        "unshare -mpf sh -ec 'mount -t tmpfs none box; objcopy --only-keep-debug alpha box/app.dbg;"
        "objcopy --strip-all --add-gnu-debuglink=box/app.dbg alpha box/app; box/app self wait'");
    struct sighting sighting = program_next(&program);
    catch_up();
    program_finish(&program);
    assert_named(sighting, "app", "alpha");
}

/* Stops the watcher with the rest of this process, for as long as the command runs. */
static struct program start_unwatched(const char *command)
{
    g_autofree char *script = g_strdup_printf(
        "kill -STOP $PPID; while grep -h ^State /proc/$PPID/task/*/status | grep -qv stopped; "
        "do :; done; trap 'kill -CONT $PPID' EXIT; %s",
        command);
    return program_start(script);
}

static int a_file_replaced_before_it_is_opened_gives_no_names(void)
{
    watch();
    struct program program =
        start_unwatched("for kind in '' plain_; do cp ${kind}alpha quick$kind; ./quick$kind self; "
                        "rm quick$kind; cp ${kind}gamma quick$kind; done");
    assert_named(program_next(&program), "quick", "-");
    assert_warned("replaced before it could be opened");
    assert_named(program_next(&program), "quickplain_", "-");
    assert_warned("replaced before it could be opened");
    program_finish(&program);
    return 0;
}

static int lost_records_are_reported_and_made_up_for(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    watch();
    struct program steady = program_start("./alpha self wait");
    struct program changing =
        program_start("mkfifo go done; ./fixed_alpha self wait storm exec /bin/sh -c "
                      "'exec ./fixed_gamma self wait <&3 >done' 3<&0 <go");
    shell("until test -p done; do :; done");
    FILE *go = fopen("go", "we");
    struct sighting constant = program_next(&steady), before = program_next(&changing);
    struct program trigger = start_unwatched("echo >go; head -1 done");
    struct sighting during = program_next(&trigger);
    program_finish(&trigger);
    catch_up();

    assert_named(before, "fixed_alpha", "alpha");
    assert_named(during, "-", "-");
    during.time = constant.time = os_now();
    assert_named(during, "fixed_gamma", "gamma_");
    assert_named(constant, "alpha", "alpha");
    assert_warned("were lost");
    fclose(go);
    program_finish(&changing);
    program_finish(&steady);
    return 0;
}

/* We are process 1, and /proc is still that of the namespace outside. */
static int pids_are_those_of_our_namespace(void)
{
    struct program early = program_start("exec ./alpha self wait");
    struct sighting before = program_next(&early);
    assert_int_not_equal(before.pid, early.pid);
    watch();
    struct program late = program_start("exec ./gamma self");
    struct sighting after = program_next(&late);
    program_finish(&late);
    before.pid = early.pid;
    before.time = os_now();
    after.pid = late.pid;
    assert_named(before, "alpha", "alpha");
    assert_named(after, "gamma", "gamma_");
    program_finish(&early);
    return 0;
}

/* These run in a process of their own: this program again, with the case's index. */
static int (*const apart[])(void) = {
    a_file_replaced_before_it_is_opened_gives_no_names,
    lost_records_are_reported_and_made_up_for,
    pids_are_those_of_our_namespace,
};

static void run_apart(const char *wrapper, int index)
{
    watch();
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    shell("CMOCKA_TEST_ABORT=1 %s %s %d", wrapper, self, index);
}

static void a_slow_watcher_takes_no_wrong_file(void **state)
{
    (void)state;
    run_apart("", 0);
}

static void a_stopped_watcher_recovers(void **state)
{
    (void)state;
    run_apart("", 1);
}

static void we_may_be_in_a_pid_namespace(void **state)
{
    (void)state;
    require_namespaces();
    run_apart("ASAN_OPTIONS=detect_leaks=0 unshare -pf", 2); /* the leak check trusts /proc */
}

static size_t memory_after_children(void)
{
    shell("./alpha children");
    spaces_forget_before(spaces, os_now());
    spaces_forget_before(spaces, os_now());
    return __sanitizer_get_current_allocated_bytes();
}

static void the_dead_are_forgotten(void **state)
{
    (void)state;
    watch();
    struct sighting dead = run("./alpha self");
    const char *name = resolve(dead).function;
    size_t first = memory_after_children();
    memory_after_children();
    /* The 4,000 would take over 2 MB; the margin is for the rest of the machine. */
    assert_in_range(memory_after_children(), 0, first + 500000);
    assert_named(dead, "-", "-");
    assert_string_equal(name, "alpha");
}

int main(int argc, char **argv)
{
    if (argc == 2)
        return apart[argv[1][0] - '0']() || stop_watching(NULL);
#define TEST(name) cmocka_unit_test_teardown(name, stop_watching)
    const struct CMUnitTest tests[] = {
        TEST(names_outlive_the_process),
        TEST(every_linker_lays_out_its_own_way),
        TEST(libc_and_the_vdso_have_their_usual_names),
        TEST(exec_begins_anew),
        TEST(a_library_takes_the_place_of_another),
        TEST(generated_code_takes_the_place_of_a_file),
        TEST(earlier_processes_are_known_though_their_files_are_deleted),
        TEST(each_build_keeps_its_own_names),
        TEST(a_file_overwritten_in_place_gives_no_names),
        TEST(files_are_not_kept_open_when_descriptors_are_few),
        TEST(a_container_has_files_and_debug_files_of_its_own),
        TEST(a_slow_watcher_takes_no_wrong_file),
        TEST(a_stopped_watcher_recovers),
        TEST(we_may_be_in_a_pid_namespace),
        TEST(the_dead_are_forgotten),
    };
    return cmocka_run_group_tests(tests, build_subjects, scratch_leave);
}
