#include "providers/step_faults.h"

#include "bpf/user_point.h"
#include "counters/cpu_counter.h"
#include "providers/registers.h"

enum {
    /* In struct bpf_perf_event_data, after the registers and the period. */
    FAULT_ADDRESS = SAMPLED_REGISTERS_SIZE + WORD,
#ifdef __x86_64__
    IS_STEPPING = 1 << 8,
#else
    IS_STEPPING = 1 << 21,
#endif
};

/* It is the fetch of an instruction that is being single-stepped. */
static struct operand discount(struct site *site, struct ir *ir)
{
    unsigned done = ir_label(ir);
    struct operand flags = ir_load(ir, CONTEXT, USER_FLAGS * WORD, WORD);
    ir_jump_if(ir, BPF_JEQ, ir_compute(ir, BPF_AND, flags, NUMBER(IS_STEPPING)), NUMBER(0), done);
    ir_jump_if(ir, BPF_JNE, ir_load(ir, CONTEXT, FAULT_ADDRESS, WORD),
               ir_load(ir, CONTEXT, REGISTER_PC, WORD), done);
    ir_call(ir, "thread_counter_discount", NUMBER(GPOINTER_TO_UINT(site->data)));
    ir_place(ir, done);
    return NUMBER(0);
}

static bool attach(struct catalog *catalog, struct site *site, GError **error)
{
    return cpu_counter_attach(catalog->counters->pdata[GPOINTER_TO_UINT(site->data)],
                              site->program_fd, error);
}

void step_faults_plan(struct catalog *catalog)
{
    static const struct site_hooks hooks = {.leave = discount};
    static const struct provider attacher = {.attach = attach};
    FOR_EACH(struct cpu_counter, counter, catalog->counters)
        if (cpu_counter_expose_faults(counter))
            catalog_add_site(catalog, &attacher,
                             (struct site){.name = "cpcread() of faults",
                                           .kind.type = BPF_PROG_TYPE_PERF_EVENT,
                                           .hooks = &hooks,
                                           .data = GUINT_TO_POINTER(counter_index)});
}
