#include "providers/housekeeping.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "counters/cpu_counter.h"
#include "providers/registers.h"

enum { ARRIVING_TASK = 16 }; /* among sched_switch's arguments */

#define RESUMING_TRACEPOINT "sched_exit_tp" /* from Linux 6.15 */

static bool attach(struct catalog *catalog, struct site *site, GError **error)
{
    g_autoptr(GError) reason = NULL;
    if (catalog_attach_tracepoint(catalog, site, &reason) ||
        (reason->code == ENOENT && strcmp(site->name, RESUMING_TRACEPOINT) == 0))
        return true;
    g_propagate_error(error, g_steal_pointer(&reason));
    return false;
}

static const struct provider housekeeper = {.attach = attach};

static struct operand release_thread(struct site *site, struct ir *ir)
{
    (void)site;
    ir_call(ir, "thread_release", ir_get(ir, CONTEXT));
    return NUMBER(0);
}

static struct operand note_exec(struct site *site, struct ir *ir)
{
    ir_call(ir, "process_changed",
            ir_compute(ir, BPF_RSH, gen_process_ids(site->image, ir), NUMBER(32)));
    return NUMBER(0);
}

/*
 * A library may get the addresses of one that was closed. glibc's loader asks for its place with
 * MAP_DENYWRITE, which nothing else has a use for, or reserves it with PROT_NONE to align it.
 */
static struct operand note_library(struct site *site, struct ir *ir)
{
    static const int32_t arguments[] = SYSCALL_ARGUMENT_REGISTERS;
    unsigned done = ir_label(ir);
    unsigned loading = ir_label(ir);
    ir_jump_if(ir, BPF_JEQ, gen_user_register(ir, arguments[2]), NUMBER(PROT_NONE), loading);
    struct operand flags = gen_user_register(ir, arguments[3]);
    ir_jump_if(ir, BPF_JEQ, ir_compute(ir, BPF_AND, flags, NUMBER(MAP_DENYWRITE)), NUMBER(0), done);
    ir_place(ir, loading);
    note_exec(site, ir);
    ir_place(ir, done);
    return NUMBER(0);
}

static struct operand note_switch(struct site *site, struct ir *ir)
{
    struct operand block =
        ir_call(ir, "thread_counters_leave", ir_load(ir, CONTEXT, ARRIVING_TASK, sizeof(uint64_t)));
    for (unsigned counter = 0; counter < site->image->counter_count; counter++)
        ir_call(ir, "thread_counter_switch", block, NUMBER(counter));
    return NUMBER(0);
}

/* After a switch that was kept from us, what was counted since the last one is not this thread's.
 */
static struct operand note_resuming(struct site *site, struct ir *ir)
{
    unsigned expected = ir_label(ir);
    ir_jump_if(ir, BPF_JEQ, ir_call(ir, "thread_counters_resume", NO_OPERAND), NUMBER(0), expected);
    for (unsigned counter = 0; counter < site->image->counter_count; counter++)
        ir_call(ir, "thread_counter_switch", NUMBER(0), NUMBER(counter));
    ir_place(ir, expected);
    return NUMBER(0);
}

static void add_site(struct catalog *catalog, const char *tracepoint,
                     struct operand (*work)(struct site *, struct ir *))
{
    struct site_hooks hooks = {.leave = work};
    catalog_add_site(catalog, &housekeeper,
                     (struct site){.name = tracepoint,
                                   .kind.type = BPF_PROG_TYPE_RAW_TRACEPOINT,
                                   .hooks = arena_copy(catalog->arena, &hooks, sizeof hooks),
                                   .data = (void *)tracepoint});
}

bool housekeeping_plan(struct catalog *catalog, GError **error)
{
    const struct image *image = catalog->image;
    FOR_EACH(struct node, name, catalog->program->counters) {
        g_autoptr(GError) reason = NULL;
        struct cpu_counter *counter = cpu_counter_new(name->text, &reason);
        if (!counter) {
            program_fail(catalog->program, name->at, "D_CPCREAD", "%s", reason->message);
            return program_take_error(catalog->program, error);
        }
        g_ptr_array_add(catalog->counters,
                        catalog_keep(catalog, counter, (GDestroyNotify)cpu_counter_free));
    }
    /* A kernel may keep a program from running in some contexts; a new task must still start clean.
     */
    if (image->layout.thread_size) {
        add_site(catalog, "sched_process_free", release_thread);
        add_site(catalog, "task_newtask", release_thread);
    }
    if (image_names_user_addresses(image)) {
        add_site(catalog, "sched_process_exec", note_exec);
        add_site(catalog, "vm_unmapped_area", note_library);
    }
    if (image->counter_count) {
        add_site(catalog, "sched_switch", note_switch);
        add_site(catalog, RESUMING_TRACEPOINT, note_resuming);
    }
    return true;
}

bool housekeeping_open(struct catalog *catalog, GError **error)
{
    uint32_t cpus = catalog->image->machine.cpu_limit;
    if (!catalog->image->counter_count)
        return true;
    struct map_shape shape = {BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(uint32_t), sizeof(int),
                              catalog->image->counter_count * cpus, 0};
    int map = loader_map(catalog->loader, "COUNTERS", shape, error);
    if (map < 0)
        return false;
    FOR_EACH(struct cpu_counter, counter, catalog->counters) {
        if (!cpu_counter_open(counter, error))
            return false;
        for (uint32_t cpu = 0; cpu < cpus; cpu++) {
            uint32_t index = counter_index * cpus + cpu;
            int fd = cpu_counter_fd(counter, (int)cpu);
            if (fd >= 0 && bpf_map_update_elem(map, &index, &fd, BPF_ANY) != 0)
                return fail_errno(error, errno, "cannot give a counter to BPF");
        }
    }
    return true;
}
