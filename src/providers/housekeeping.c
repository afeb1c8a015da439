#include "providers/housekeeping.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "counters/cpu_counter.h"
#include "providers/registers.h"

static const struct provider housekeeper = {.attach = catalog_attach_tracepoint};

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
        ir_call(ir, "thread_find", ir_helper(ir, get_current_task, NO_OPERAND), NUMBER(true));
    for (unsigned counter = 0; counter < site->image->counter_count; counter++)
        ir_call(ir, "thread_counter_switch", block, NUMBER(counter));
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
    if (image->layout.thread_size)
        add_site(catalog, "sched_process_free", release_thread);
    if (image_names_user_addresses(image)) {
        add_site(catalog, "sched_process_exec", note_exec);
        add_site(catalog, "vm_unmapped_area", note_library);
    }
    if (image->counter_count)
        add_site(catalog, "sched_switch", note_switch);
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
