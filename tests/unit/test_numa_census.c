/* Who is seen, and who is charged. */
#include "unit.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fake_numa.h"
#include "os/os.h"

static pid_t child;
static int (*plain_open)(const char *path);

static void let_child_run(void)
{
    kill(child, SIGCONT);
    waitpid(child, NULL, WUNTRACED);
    g_usleep(20000); /* until it has left its CPU */
}

/* The process runs another program just after its status has been read. */
static int open_and_rename(const char *path)
{
    int fd = plain_open(path);
    g_autofree char *status = g_strdup_printf("/proc/%d/stat", child);
    if (g_str_equal(path, status)) {
        os.open = plain_open;
        g_autoptr(GString) text = os_read_bytes(path);
        g_string_replace(text, "(before)", "(after)", 1);
        fake_machine_write(path, text->str);
        let_child_run();
    }
    return fd;
}

/* The census skips processes whose clocks stand still, so this needs a real one. */
static void a_change_during_the_first_reading_is_seen(void **state)
{
    (void)state;
    child = fork();
    while (!child)
        raise(SIGSTOP);
    waitpid(child, NULL, WUNTRACED);
    static struct fake_process process = {.name = "before", .threads = 1};
    process.pid = child;
    fake_numa_use("no-pmu", &process, 1);
    plain_open = os.open;
    os.open = open_and_rename;
    fake_numa_start();
    bool has_looked = survey_look(survey, NULL);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_true(has_looked);
    assert_string_equal(census_find(survey->census, child)->task.status.name, "after");
}

static unsigned unseen_ticks_in_next_interval(void)
{
    fake_numa_pass_interval();
    double ns = survey->census->nameless->task.meter.closed[0].of[QUANTITY_CPU_NS];
    return (unsigned)(ns / (double)ticks_to_ns(1));
}

static void only_unseen_time_is_charged_to_the_ended(void **state)
{
    (void)state;
    static struct fake_process family[] = {
        {FIRST_PID, "parent", .threads = 1, .reaped_ticks = 7000},
        {FIRST_PID + 1, "child", .threads = 1, .busy_percent = 50, .ticks = 3000},
        {FIRST_PID + 2, "unwaited", .threads = 1, .ticks = 9000},
    };
    struct fake_process *parent = &family[0];
    fake_numa_use("no-pmu", family, G_N_ELEMENTS(family));
    fake_numa_start();
    assert_int_equal(unseen_ticks_in_next_interval(), 0);

    /* The child goes just after its parent has been read, having used 20 ticks more. */
    unsigned lifetime = family[1].ticks + 20;
    fake_numa_end_process(&family[1]);
    assert_int_equal(unseen_ticks_in_next_interval(), 0);
    parent->reaped_ticks += lifetime;
    assert_int_equal(unseen_ticks_in_next_interval(), 20);

    /* Time that nobody takes over does not hide what comes later. */
    fake_numa_end_process(&family[2]);
    for (int i = 0; i < 2; i++)
        assert_int_equal(unseen_ticks_in_next_interval(), 0);
    parent->reaped_ticks += 30;
    assert_int_equal(unseen_ticks_in_next_interval(), 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_change_during_the_first_reading_is_seen, fake_numa_remove),
        cmocka_unit_test_teardown(only_unseen_time_is_charged_to_the_ended, fake_numa_remove),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
