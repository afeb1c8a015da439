/*
 * sched: threads coming to and leaving CPUs and run queues.
 *
 * As in DTrace, a thread is on a run queue while it waits for a CPU. Linux also keeps the running
 * thread on its queue, so its own enqueue and dequeue functions mean something else.
 */
#include "providers/derived.h"

enum { STATES_OF_SLEEP = 3, ON_QUEUE_MIGRATING = 2, CPU_ARGUMENT = 2 };

/* The tracepoints' arguments. */
enum { SWITCH_IS_PREEMPTION, SWITCH_LEAVING, SWITCH_ARRIVING, SWITCH_STATE };
enum { TASK = 0, MIGRATION_TARGET = 1, EXIT_HAS_SWITCHED = 0 };

static void expect_not_idle(struct site *site, struct ir *ir, struct operand task, unsigned ignore)
{
    ir_jump_if(ir, BPF_JEQ, task_member(site, ir, task, "pid"), NUMBER(0), ignore);
}

/* Not the tracepoint's state: a signal or wake-up may have kept the thread runnable after all. */
static struct operand leaving_state(struct site *site, struct ir *ir)
{
    return task_member(site, ir, traced(ir, SWITCH_LEAVING), "__state");
}

static void test_sleep(struct site *site, struct ir *ir, unsigned ignore)
{
    ir_jump_if(ir, BPF_JNE, traced(ir, SWITCH_IS_PREEMPTION), NUMBER(false), ignore);
    ir_jump_if(ir, BPF_JEQ,
               ir_compute(ir, BPF_AND, traced(ir, SWITCH_STATE), NUMBER(STATES_OF_SLEEP)),
               NUMBER(0), ignore);
    ir_jump_if(ir, BPF_JEQ, leaving_state(site, ir), NUMBER(0), ignore);
}

static void test_preempt(struct site *site, struct ir *ir, unsigned ignore)
{
    unsigned is_runnable = ir_label(ir);
    ir_jump_if(ir, BPF_JNE, traced(ir, SWITCH_IS_PREEMPTION), NUMBER(false), is_runnable);
    ir_jump_if(ir, BPF_JNE, leaving_state(site, ir), NUMBER(0), ignore);
    ir_place(ir, is_runnable);
    expect_not_idle(site, ir, traced(ir, SWITCH_LEAVING), ignore);
}

/* A thread, its process, and the CPU whose queue it belongs to. */
static struct operand describe(struct site *site, struct ir *ir, unsigned traced_index,
                               unsigned argument)
{
    struct operand task = traced(ir, traced_index);
    return argument == CPU_ARGUMENT ? task_member(site, ir, task, "thread_info.cpu") : task;
}

static struct operand leaving(struct site *site, struct ir *ir, unsigned argument)
{
    return describe(site, ir, SWITCH_LEAVING, argument);
}

static struct operand arriving(struct site *site, struct ir *ir, unsigned argument)
{
    return describe(site, ir, SWITCH_ARRIVING, argument);
}

static struct operand subject(struct site *site, struct ir *ir, unsigned argument)
{
    return describe(site, ir, TASK, argument);
}

static struct operand migrated(struct site *site, struct ir *ir, unsigned argument)
{
    (void)site;
    return traced(ir, argument == CPU_ARGUMENT ? MIGRATION_TARGET : TASK);
}

static struct operand running(struct site *site, struct ir *ir, unsigned argument)
{
    (void)site;
    (void)argument;
    return ir_helper(ir, get_current_task, NO_OPERAND);
}

/* Without the tracepoint the place is finish_task_switch(), which only a switch reaches. */
static void test_on_cpu(struct site *site, struct ir *ir, unsigned ignore)
{
    if (site->kind.type == BPF_PROG_TYPE_RAW_TRACEPOINT)
        ir_jump_if(ir, BPF_JEQ, traced(ir, EXIT_HAS_SWITCHED), NUMBER(false), ignore);
}

static void test_remain(struct site *site, struct ir *ir, unsigned ignore)
{
    (void)site;
    ir_jump_if(ir, BPF_JNE, traced(ir, EXIT_HAS_SWITCHED), NUMBER(false), ignore);
}

/* A thread has its mark while it is queued, since a late wake-up may come for it even then. */
static struct operand mark_of(struct site *site, struct ir *ir, struct operand task)
{
    return probe_table_cell(site, ir, task_member(site, ir, task, "pid"));
}

static void test_requeue(struct site *site, struct ir *ir, unsigned ignore)
{
    struct operand next = traced(ir, SWITCH_ARRIVING);
    ir_call(ir, "table_clear", mark_of(site, ir, next), next);
    test_preempt(site, ir, ignore);
    struct operand previous = traced(ir, SWITCH_LEAVING);
    ir_call(ir, "table_exchange", mark_of(site, ir, previous), previous);
}

/* A wake-up may also find its thread still on a CPU. */
static void test_woken(struct site *site, struct ir *ir, unsigned ignore)
{
    struct operand task = traced(ir, TASK);
    ir_jump_if(ir, BPF_JNE, task_member(site, ir, task, "on_cpu"), NUMBER(0), ignore);
    ir_jump_if(ir, BPF_JEQ, ir_call(ir, "table_exchange", mark_of(site, ir, task), task), task,
               ignore);
}

/* Sleeping threads change CPU too, and since Linux 6.12 some do so while still on a queue. */
static void test_moved(struct site *site, struct ir *ir, unsigned ignore)
{
    struct operand task = traced(ir, TASK);
    ir_jump_if(ir, BPF_JNE, task_member(site, ir, task, "on_rq"), NUMBER(ON_QUEUE_MIGRATING),
               ignore);
    if (has_member(site, "task_struct", "se.sched_delayed"))
        ir_jump_if(ir, BPF_JNE, task_member(site, ir, task, "se.sched_delayed"), NUMBER(0), ignore);
}

static void test_chosen(struct site *site, struct ir *ir, unsigned ignore)
{
    expect_not_idle(site, ir, traced(ir, SWITCH_ARRIVING), ignore);
}

#define THREAD LWPSINFO(arg0), PSINFO(arg1)
#define QUEUE "(cpuinfo_t *)__cpus + arg2"

static const struct derived_probe probes[] = {
    {"wakeup", {THREAD}, {{"sched_waking", {0}, NULL, subject}}},
    {"sleep", {0}, {{"sched_switch", {0}, test_sleep, NULL}}},
    {"preempt", {0}, {{"sched_switch", {0}, test_preempt, NULL}}},
    {"dequeue",
     {THREAD, QUEUE},
     {{"sched_switch", {0}, test_chosen, arriving},
      {"sched_migrate_task", {0}, test_moved, subject}}},
    {"enqueue",
     {THREAD, QUEUE},
     {{"sched_switch", {0}, test_requeue, leaving},
      {"sched_wakeup", {0}, test_woken, subject},
      {"sched_wakeup_new", {0}, NULL, subject},
      {"sched_migrate_task", {0}, test_moved, migrated}}},
    {"off-cpu", {THREAD}, {{"sched_switch", {0}, NULL, arriving}}},
    /* Both places are after the switch, so the arriving thread is the current one. */
    {"on-cpu", {0}, {{"sched_exit_tp", {"finish_task_switch"}, test_on_cpu, NULL}}},
    {"remain-cpu", {0}, {{"sched_exit_tp", {0}, test_remain, NULL}}},
    {"tick", {THREAD}, {{NULL, {"sched_tick", "scheduler_tick"}, NULL, running}}},
    {0},
};

static bool provide(struct catalog *catalog, const struct description *description, GError **error)
{
    return derived_provide(catalog, &provider_sched, probes, description, error);
}

const struct provider provider_sched = {"sched", provide, derived_typed_argument, derived_plan,
                                        derived_attach};
