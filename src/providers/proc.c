/* proc: the making and ending of processes and threads, exec, and signals. */
#include <signal.h>
#include <sys/syscall.h>

#include "providers/derived.h"
#include "providers/registers.h"

enum {
    STATUS_SIGNAL = 0x7f,
    STATUS_CORE = 0x80,
    /* What signal_generate says became of a signal. */
    SIGNAL_IGNORED = 1,
    SIGNAL_QUEUE_FULL = 3,
};

/* The tracepoints' arguments. */
enum { TASK = 0, EXIT_IS_LAST = 1 };
enum { CALL_REGISTERS = 0, CALL_NUMBER = 1, CALL_RESULT = 1 };
enum { SIGNAL_NUMBER = 0, SIGNAL_INFO = 1, SIGNAL_TASK = 2, SIGNAL_ACTION = 2, SIGNAL_FATE = 4 };

static struct operand current_task(struct ir *ir)
{
    return ir_helper(ir, get_current_task, NO_OPERAND);
}

static void expect_leader(struct site *site, struct ir *ir, struct operand task, unsigned ignore)
{
    ir_jump_if(ir, BPF_JNE, task_member(site, ir, task, "group_leader"), task, ignore);
}

static void test_create(struct site *site, struct ir *ir, unsigned ignore)
{
    expect_leader(site, ir, traced(ir, TASK), ignore);
}

static struct operand new_task(struct site *site, struct ir *ir, unsigned argument)
{
    (void)site;
    (void)argument;
    return traced(ir, TASK);
}

/* A thread that has never left a CPU is on one for the first time. */
static void test_lwp_start(struct site *site, struct ir *ir, unsigned ignore)
{
    struct operand task = current_task(ir);
    ir_jump_if(ir, BPF_JNE, task_member(site, ir, task, "nvcsw"), NUMBER(0), ignore);
    ir_jump_if(ir, BPF_JNE, task_member(site, ir, task, "nivcsw"), NUMBER(0), ignore);
    if (site->kind.type == BPF_PROG_TYPE_RAW_TRACEPOINT)
        ir_jump_if(ir, BPF_JEQ, traced(ir, 0), NUMBER(false), ignore);
}

static void test_start(struct site *site, struct ir *ir, unsigned ignore)
{
    test_lwp_start(site, ir, ignore);
    expect_leader(site, ir, current_task(ir), ignore);
}

/* Lists of these end with a number of 0. */
struct call {
    unsigned number;
    bool is_32_bit;
    int32_t path_register;
};

#ifdef __x86_64__
static const struct call execs[] = {
    {SYS_execve, false, 112}, {SYS_execveat, false, 104}, {11, true, 40}, {358, true, 88}, {0}};
#else
static const struct call execs[] = {
    {SYS_execve, false, 0}, {SYS_execveat, false, 8}, {11, true, 0}, {387, true, 8}, {0}};
#endif
static const struct call signal_waits[] = {
    {SYS_rt_sigtimedwait, false, 0}, {177, true, 0}, {421, true, 0}, {0}};

static struct operand saved_register(struct ir *ir, int32_t offset, unsigned size)
{
    return ir_read_kernel(ir, traced(ir, CALL_REGISTERS), offset, size);
}

static void expect_call(struct ir *ir, struct operand number, const struct call *calls,
                        unsigned ignore)
{
    unsigned found = ir_label(ir);
    for (const struct call *call = calls; call->number; call++) {
        unsigned next = ir_label(ir);
        ir_jump_if(ir, BPF_JNE, number, NUMBER(call->number), next);
        jump_if_32_bit(ir, saved_register(ir, REGISTER_MODE, sizeof(uint16_t)),
                       call->is_32_bit ? found : next);
        if (!call->is_32_bit)
            ir_jump(ir, found);
        ir_place(ir, next);
    }
    ir_jump(ir, ignore);
    ir_place(ir, found);
}

static void test_exec(struct site *site, struct ir *ir, unsigned ignore)
{
    (void)site;
    expect_call(ir, traced(ir, CALL_NUMBER), execs, ignore);
}

static struct operand exec_path(struct site *site, struct ir *ir, unsigned argument)
{
    (void)site;
    (void)argument;
    struct operand path = ir_register(ir);
    ir_move(ir, path, NUMBER(0));
    for (const struct call *call = execs; call->number; call++) {
        unsigned next = ir_label(ir);
        ir_jump_if(ir, BPF_JNE, traced(ir, CALL_NUMBER), NUMBER(call->number), next);
        ir_move(ir, path, saved_register(ir, call->path_register, WORD));
        ir_place(ir, next);
    }
    return path;
}

static void test_exec_failure(struct site *site, struct ir *ir, unsigned ignore)
{
    (void)site;
    ir_jump_if(ir, BPF_JSGE, traced(ir, CALL_RESULT), NUMBER(0), ignore);
    expect_call(ir, saved_register(ir, REGISTER_SYSCALL, sizeof(uint32_t)), execs, ignore);
}

static struct operand exec_errno(struct site *site, struct ir *ir, unsigned argument)
{
    (void)site;
    (void)argument;
    return ir_compute(ir, BPF_SUB, NUMBER(0), traced(ir, CALL_RESULT));
}

/*
 * Before Linux 6.16 the tracepoint does not say which thread is the last. Several may find that
 * none is left, so the first to leave its process's mark has the firing.
 */
static void test_exit(struct site *site, struct ir *ir, unsigned ignore)
{
    if (traced_count(site) > EXIT_IS_LAST) {
        ir_jump_if(ir, BPF_JEQ, traced(ir, EXIT_IS_LAST), NUMBER(false), ignore);
        return;
    }
    struct operand task = traced(ir, TASK);
    struct operand process = task_member(site, ir, task, "signal");
    ir_jump_if(ir, BPF_JNE, read_member(site, ir, process, "signal_struct", "live.counter"),
               NUMBER(0), ignore);
    struct operand leader = task_member(site, ir, task, "group_leader");
    struct operand mark =
        ir_compute(ir, BPF_XOR, process, task_member(site, ir, leader, "start_time"));
    struct operand cell = probe_table_cell(site, ir, task_member(site, ir, task, "tgid"));
    ir_jump_if(ir, BPF_JEQ, ir_call(ir, "table_exchange", cell, mark), mark, ignore);
}

/* As wait() gives it, once the current process is ending. */
static struct operand exit_status(struct site *site, struct ir *ir)
{
    return read_member(site, ir, task_member(site, ir, current_task(ir), "signal"), "signal_struct",
                       "group_exit_code");
}

static struct operand has_bits(struct ir *ir, struct operand value, unsigned bits)
{
    return ir_compare(ir, BPF_JNE, ir_compute(ir, BPF_AND, value, NUMBER(bits)), NUMBER(0));
}

static struct operand exit_reason(struct site *site, struct ir *ir, unsigned argument)
{
    (void)argument;
    G_STATIC_ASSERT(CLD_KILLED == CLD_EXITED + 1 && CLD_DUMPED == CLD_EXITED + 2);
    struct operand status = exit_status(site, ir);
    struct operand steps = ir_compute(ir, BPF_ADD, has_bits(ir, status, STATUS_SIGNAL),
                                      has_bits(ir, status, STATUS_CORE));
    return ir_compute(ir, BPF_ADD, steps, NUMBER(CLD_EXITED));
}

static void test_send(struct site *site, struct ir *ir, unsigned ignore)
{
    (void)site;
    ir_jump_if(ir, BPF_JEQ, traced(ir, SIGNAL_FATE), NUMBER(SIGNAL_IGNORED), ignore);
    ir_jump_if(ir, BPF_JEQ, traced(ir, SIGNAL_FATE), NUMBER(SIGNAL_QUEUE_FULL), ignore);
}

static void test_discard(struct site *site, struct ir *ir, unsigned ignore)
{
    (void)site;
    ir_jump_if(ir, BPF_JNE, traced(ir, SIGNAL_FATE), NUMBER(SIGNAL_IGNORED), ignore);
}

static struct operand sent_signal(struct site *site, struct ir *ir, unsigned argument)
{
    (void)site;
    return traced(ir, argument < 2 ? SIGNAL_TASK : SIGNAL_NUMBER);
}

/*
 * Linux ends a process's threads with a SIGKILL of its own making, which has no siginfo. The status
 * tells which signal was the true cause, or gives 0 if that was exit() or exec in another thread.
 */
static struct operand handled_number(struct site *site, struct ir *ir)
{
    struct operand number = ir_register(ir);
    unsigned done = ir_label(ir);
    ir_move(ir, number, traced(ir, SIGNAL_NUMBER));
    ir_jump_if(ir, BPF_JNE, traced(ir, SIGNAL_INFO), NUMBER(0), done);
    ir_move(ir, number, ir_compute(ir, BPF_AND, exit_status(site, ir), NUMBER(STATUS_SIGNAL)));
    ir_place(ir, done);
    return number;
}

static void test_handle(struct site *site, struct ir *ir, unsigned ignore)
{
    ir_jump_if(ir, BPF_JEQ, handled_number(site, ir), NUMBER(0), ignore);
}

static struct operand handled_signal(struct site *site, struct ir *ir, unsigned argument)
{
    if (argument == SIGNAL_ACTION)
        return read_member(site, ir, traced(ir, SIGNAL_ACTION), "k_sigaction", "sa.sa_handler");
    return argument == SIGNAL_INFO ? traced(ir, SIGNAL_INFO) : handled_number(site, ir);
}

static void test_clear(struct site *site, struct ir *ir, unsigned ignore)
{
    (void)site;
    ir_jump_if(ir, BPF_JSLE, traced(ir, CALL_RESULT), NUMBER(0), ignore);
    ir_jump_if(ir, BPF_JSGE, traced(ir, CALL_RESULT), NUMBER(NSIG), ignore);
    expect_call(ir, saved_register(ir, REGISTER_SYSCALL, sizeof(uint32_t)), signal_waits, ignore);
}

static struct operand cleared_signal(struct site *site, struct ir *ir, unsigned argument)
{
    (void)site;
    (void)argument;
    return traced(ir, CALL_RESULT);
}

static const struct derived_probe probes[] = {
    {"create", {PSINFO(arg0)}, {{"task_newtask", {0}, test_create, new_task}}},
    {"lwp-create", {LWPSINFO(arg0), PSINFO(arg1)}, {{"task_newtask", {0}, NULL, new_task}}},
    {"start", {0}, {{"sched_exit_tp", {"schedule_tail"}, test_start, NULL}}},
    {"lwp-start", {0}, {{"sched_exit_tp", {"schedule_tail"}, test_lwp_start, NULL}}},
    {"exec", {"copyinstr(arg0)"}, {{"sys_enter", {0}, test_exec, exec_path}}},
    {"exec-success", {0}, {{"sched_process_exec", {0}, NULL, NULL}}},
    {"exec-failure", {"(int)arg0"}, {{"sys_exit", {0}, test_exec_failure, exec_errno}}},
    {"lwp-exit", {0}, {{"sched_process_exit", {0}, NULL, NULL}}},
    {"exit", {"(int)arg0"}, {{"sched_process_exit", {0}, test_exit, exit_reason}}},
    {"signal-send",
     {LWPSINFO(arg0), PSINFO(arg1), "(int)arg2"},
     {{"signal_generate", {0}, test_send, sent_signal}}},
    {"signal-discard",
     {LWPSINFO(arg0), PSINFO(arg1), "(int)arg2"},
     {{"signal_generate", {0}, test_discard, sent_signal}}},
    {"signal-handle",
     {"(int)arg0", "(siginfo_t *)arg1", "(void (*)(void))arg2"},
     {{"signal_deliver", {0}, test_handle, handled_signal}}},
    {"signal-clear", {"(int)arg0"}, {{"sys_exit", {0}, test_clear, cleared_signal}}},
    {0},
};

static bool provide(struct catalog *catalog, const struct description *description, GError **error)
{
    return derived_provide(catalog, &provider_proc, probes, description, error);
}

const struct provider provider_proc = {"proc", provide, derived_typed_argument, derived_plan,
                                       derived_attach};
